"""The paper's claims, and its method through a scene, on the simulated junction."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulate import inject_incidents

import gprf
from gprf.paper import PaperModel


def learned(table, **settings):
    tracks = gprf.read_tracks(table)
    return PaperModel.learn(tracks, tracks.per_track("route"), **settings)


def on(table, *routes):
    return table.filter(pl.col("route").is_in(routes))


def test_most_tracks_get_their_route_and_few_are_anomalous(paper_scene, unseen):
    scores = paper_scene.score(unseen)
    assert (scores["route"] == unseen.per_track("route")).mean() >= 0.95
    assert scores["anomalous"].mean() <= 0.03
    assert (scores["reason"].is_not_null() == scores["anomalous"]).all()


@pytest.mark.parametrize("seen", [1, 0.5])
def test_halving_the_frame_rate_leaves_decisions_unchanged(paper_scene, unseen, seen):
    full = unseen.heads(seen)
    halved = gprf.read_tracks(full.table.filter(pl.int_range(pl.len()).over("track_id") % 2 == 0))
    before, after = (paper_scene.score(tracks, partial=seen < 1) for tracks in (full, halved))
    same = before["route"].eq_missing(after["route"]) & (before["anomalous"] == after["anomalous"])
    assert same.mean() >= 0.95


def test_stop_and_go_is_told_from_driving_through_on_the_same_path(morning, evening):
    def by_manner(table):
        speed = 10 * (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt()
        stops, flows = ((speed < 0.3).sum() > 20).over("track_id"), (speed.min() > 6).over("track_id")
        manner = pl.when(stops).then(pl.lit(" stop")).when(flows).then(pl.lit(" go"))
        return on(table, "EBT", "WBT", "NBT", "SBT").with_columns(pl.col("route") + manner).drop_nulls()

    model, tracks = learned(by_manner(morning)), gprf.read_tracks(by_manner(evening))
    truth = tracks.per_track("route")
    right = pl.Series(model.names).gather(model.match(tracks).route) == truth
    for manner in ("stop", "go"):
        own = right.filter(truth.str.ends_with(manner))
        assert len(own) >= 25
        assert own.mean() >= 0.9


@pytest.mark.parametrize("routes", [["EBT"], ["EBT", "WBT"], ["EBT", "EBL", "NBT"]], ids=len)
def test_anomalies_are_found_among_few_classes(morning, evening, routes):
    table, truth = inject_incidents(on(evening, *routes), each=3, kinds=("wrong_way",))
    anomalous = learned(on(morning, *routes)).score(gprf.read_tracks(table), False, 0)["anomalous"]
    assert anomalous.filter(truth["incident"].is_not_null()).all()
    assert anomalous.filter(truth["incident"].is_null()).mean() <= 0.03


@pytest.mark.parametrize("partial", [False, True])
def test_a_track_far_from_every_class_has_no_route(paper_scene, unseen, partial):
    far = gprf.read_tracks(unseen.take([0, 1]).table.with_columns(pl.col("x") + 5000))
    scores = paper_scene.score(far, partial)
    assert scores.select("route", "anomalous", "reason").rows() == [(None, True, "far from every route")] * 2
    assert scores["anomaly_score"].is_finite().all()


def test_point_by_point_and_live_equal_scoring_each_beginning(paper_scene, unseen):
    model, track = paper_scene.paper, unseen.take([3])
    along, (chances, _) = model.score_along(track), model.along(track)
    for size in (1, 2, 40, len(track.t)):
        head = gprf.read_tracks(track.table.head(size))
        assert_frame_equal(along[size - 1], model.score(head, True, 0), rel_tol=1e-3)
        live, *verdict = model.so_far(track.t[:size], track.xy[:size])
        np.testing.assert_allclose(live, chances[size - 1], atol=1e-4)
        expected = along.select("normality", "anomaly_score", "anomalous").row(size - 1)
        assert verdict == pytest.approx(expected, rel=1e-3)


def test_ordinary_tracks_are_seldom_anomalous_on_the_way(paper_scene, unseen):
    some = unseen.take(np.arange(100))
    scores = [paper_scene.score(some.heads(seen), partial=True) for seen in (0.1, 0.6, 0.95, 1)]
    assert pl.concat(scores)["anomalous"].mean() <= 0.03


def test_save_and_load_change_nothing(paper_scene, unseen, tmp_path):
    paper_scene.save(tmp_path / "paper.gprf")
    loaded, some = gprf.load(tmp_path / "paper.gprf"), unseen.take(np.arange(30))
    assert loaded.method == "paper"
    for partial in (False, True):
        assert_frame_equal(loaded.score(some, partial), paper_scene.score(some, partial), check_exact=True)
    np.testing.assert_array_equal(loaded.model.lanes[2].speed, paper_scene.model.lanes[2].speed)


def test_the_commands(gprf_command, morning, tmp_path):
    tracks, scene = tmp_path / "tracks.csv", tmp_path / "scene.gprf"
    on(morning, "EBL", "NBR").write_csv(tracks)
    assert gprf_command("learn", tracks, "-o", scene, "--label", "route", "--method", "paper")[0] == 0
    code, printed, _ = gprf_command("score", scene, tracks)
    scores = pl.read_csv(io.StringIO(printed))
    assert code == 0
    assert scores["route"].to_list() == gprf.read_tracks(tracks).per_track("route").to_list()
    assert {"likelihood", "dominance", "similarity", "kurtosis", "normality", "gamma"} <= set(scores.columns)


def test_without_labels_it_learns_the_routes_that_are_found(morning):
    tracks = gprf.read_tracks(on(morning, "EBT", "NBT", "WBL"))
    found = gprf.learn(tracks, method="paper").score(tracks)["route"]
    assert len(set(zip(found, tracks.per_track("route"), strict=True))) == found.n_unique() == 3


def test_a_label_with_one_point_does_not_shift_the_names(morning):
    table = on(morning, "EBL", "NBR")
    speck = table.head(1).with_columns(pl.col("track_id") + 9999, pl.col("y") + 40, route=pl.lit("A speck"))
    scene, tracks = (
        gprf.learn(gprf.read_tracks(pl.concat([table, speck])), "route", "paper"),
        gprf.read_tracks(table),
    )
    assert scene.score(tracks)["route"].to_list() == tracks.per_track("route").to_list()


def test_units_origin_and_order_do_not_matter_but_the_seed_does(morning):
    tracks = gprf.read_tracks(on(morning, "EBL", "EBT", "NBR", "WBT"))
    moved = replace(tracks, xy=tracks.xy * 37 + (6e5, 5.8e6), t=tracks.t * 25 + 1e6)
    backwards = moved.take(np.arange(len(tracks))[::-1])

    def likelihood(known, scored, **settings):
        return PaperModel.learn(known, known.per_track("route"), **settings).match(scored).likelihood

    expected = likelihood(tracks, tracks)
    np.testing.assert_allclose(likelihood(backwards, moved), expected, atol=1e-3)
    assert abs(likelihood(tracks, tracks, seed=1) - expected).max() > 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frame": 10}, 'no option "frame"'),
        ({"frames": 2.5}, "whole number from 4"),
        ({"recency": float("nan")}, "recency is nan"),
        ({"frames": 500}, "at most 1000"),
    ],
)
def test_bad_settings_are_named(unseen, settings, message):
    with pytest.raises(gprf.InputError, match=message):
        PaperModel.learn(unseen, unseen.per_track("route"), **settings)


def test_tracks_that_never_move_are_refused(morning):
    with pytest.raises(gprf.InputError, match="moves"):
        learned(on(morning, "EBL").with_columns(x=1.0, y=2.0))
