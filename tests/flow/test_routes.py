"""Routes, scores and forecasts against what SUMO was told to drive."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulate import damage, inject_incidents, simulate

import gprf


def test_each_movement_is_found_and_named(found, others):
    tracks = gprf.read_tracks(others)
    assert sorted(found.routes) == sorted(others["route"].unique())
    assert (found.score(tracks)["route"] == tracks.per_track("route")).all()


def test_unlabelled_learning_never_reads_the_labels(known, others):
    misled = known.with_columns(route=pl.col("track_id") % 3)
    assert_frame_equal(gprf.learn(misled).score(others), gprf.learn(known.drop("route")).score(others))


def test_a_fragment_that_begins_mid_route_gets_its_route(labelled, others):
    middles = gprf.read_tracks(others.filter(pl.col("x") ** 2 + pl.col("y") ** 2 < 16**2))
    scores = labelled.score(middles)
    assert (scores["route"] == middles.per_track("route")).mean() > 0.99
    assert scores["anomalous"].mean() < 0.01


def test_waiting_at_red_is_ordinary(found, others):
    waited = others.group_by("track_id").len().filter(pl.col("len") > 5 * 40)
    assert len(waited) > 50
    assert not found.score(others).join(waited, "track_id")["anomalous"].any()


def test_cyclists_and_pedestrians_get_routes_of_their_own():
    tracks = gprf.read_tracks(simulate(seconds=1800, rate=4, people=True))
    kinds = gprf.learn(tracks).score(tracks).select("route", tracks.classes.replace(["bus", "truck"], "car"))
    commonest = pl.col("class").mode().first().over("route")
    assert kinds.select((pl.col("class") == commonest).mean()).item() > 0.98
    assert set(kinds.select(commonest)["class"]) == {"car", "bicycle", "pedestrian"}


def test_incidents_in_the_training_tracks_are_still_odd(known):
    table, truth = inject_incidents(known, each=3)
    scores = gprf.learn(table).score(table).join(truth, "track_id")
    odd, ordinary = (scores.filter(pl.col("incident").is_null() == normal) for normal in (False, True))
    assert odd["anomalous"].mean() > 0.85 and odd["reason"].filter(odd["anomalous"]).null_count() == 0
    assert ordinary["anomalous"].mean() < 0.01


def test_the_score_is_the_log_of_how_rare_such_a_track_is(found, others):
    assert (found.score(others)["anomaly_score"] > 1).mean() == pytest.approx(0.1, abs=0.06)


def test_a_poor_tracker_and_parked_cars_raise_few_alerts(found, others):
    table, truth = damage(others)
    alerted = found.alerts(table).join(truth, "track_id")
    assert alerted["vehicle"].n_unique() < 0.01 * truth["vehicle"].n_unique()
    assert "parked" not in alerted["kind_right"]


def test_probabilities_under_way_are_calibrated(labelled, others):
    tracks, shares = gprf.read_tracks(others), np.arange(0.1, 1, 0.1)
    scores = pl.concat(labelled.score(tracks.heads(share), partial=True) for share in shares)
    miss = scores["probability"] - (scores["route"] == pl.concat([tracks.per_track("route")] * len(shares)))
    tenths = (scores["probability"] * 10).floor().clip(0, 9).cast(int)
    assert np.abs(np.bincount(tenths, miss)).sum() / len(scores) < 0.05


def test_forecast_regions_hold_nine_outcomes_in_ten(found, others):
    tracks = gprf.read_tracks(others)
    heads = tracks.heads(0.6)
    later = heads.table.group_by("track_id").agg((pl.max("t") + 3).round(3))
    outcomes = later.join(others.with_columns(pl.col("t").round(3)), ["track_id", "t"])
    futures = found.forecast(heads, [3])
    np.testing.assert_allclose(futures.group_by("track_id").agg(pl.sum("probability"))["probability"], 1)
    dx, dy = pl.col("x_right") - pl.col("x"), pl.col("y_right") - pl.col("y")
    a, b, c = pl.col("var_x"), pl.col("cov_xy"), pl.col("var_y")
    inside = (c * dx**2 - 2 * b * dx * dy + a * dy**2) / (a * c - b**2) < -2 * np.log(0.1)
    held = futures.join(outcomes, "track_id").group_by("track_id").agg(held=inside.any())["held"]
    assert 0.85 <= held.mean() <= 0.96


def test_routes_that_still_share_a_path_give_one_future(found, others):
    entering = gprf.read_tracks(others.filter(pl.int_range(pl.len()).over("track_id") < 5))
    assert (found.score(entering, partial=True)["probability"] < 0.9).mean() > 0.5
    assert len(found.forecast(entering, [0.5])) < 1.1 * len(entering)


def timed(pattern, seed):
    """One straight path, driven through, with a stop on the way, or to a halt."""
    random, t = np.random.default_rng(seed), np.arange(0, 20, 0.2)
    knots = {"through": [10, 10, 10, 10, 10], "stop": [10, 10, 0, 0, 10], "park": [10, 4, 2, 0, 0]}[pattern]
    x = np.cumsum(np.interp(t, [0, 3, 6, 10, 13], knots) * random.normal(0.2, 0.01))
    return pl.DataFrame({"track_id": seed, "t": t, "x": x, "y": random.normal(0, 0.2), "route": pattern})[
        : (x < 100).sum()
    ]


def test_patterns_that_differ_only_in_timing_are_told_apart_as_the_vehicle_slows():
    table = pl.concat(timed(("through", "stop", "park")[seed % 3], seed) for seed in range(60))
    scene = gprf.learn(table.filter(pl.col("track_id") < 30), label="route")
    slowing = gprf.read_tracks(table.filter(pl.col("track_id") >= 30, pl.col("t") < 5.5))
    assert (scene.score(slowing, partial=True)["route"] == slowing.per_track("route")).all()


def test_a_wild_point_does_not_spoil_its_route(known, others):
    lost = (pl.int_range(pl.len()) % 5000 == 0) | (pl.int_range(pl.len()) == pl.len() - 1)
    scene = gprf.learn(
        known.with_columns(pl.when(~lost).then(pl.col("x", "y")).otherwise(-6e5)), label="route"
    )
    tracks = gprf.read_tracks(others)
    assert (scene.score(tracks)["route"] == tracks.per_track("route")).all()
    assert max(np.abs(lane.centre).max() for lane in scene.flow.lanes) < 70
