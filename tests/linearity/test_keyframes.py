"""Keyframes and verdicts, on tracks whose making is known."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linearity.drawn import annotated, as_points, measured, precision_and_recall, written

import gprf
from gprf.linearity import interpolation_notice

WRITERS = {
    "unrounded": lambda boxes: boxes,
    "single precision": lambda boxes: boxes.astype(np.float32).astype(float),
    "two decimals": lambda boxes: boxes.round(2),
    "shares of the picture": lambda boxes: (boxes / 3000).round(6),
    "pixels": np.round,
    "truncated": np.floor,
    "resized": lambda boxes: np.round(np.round(boxes) * 1.5),
}


def audit(table):
    return gprf.audit_linearity(table.drop("truth", strict=False))


def told(table):
    return audit(table).summary["sequences"][0]


@pytest.mark.parametrize("writer", WRITERS)
def test_keyframes_are_recovered_however_the_boxes_were_written(writer):
    table = written(annotated(), WRITERS[writer])
    found = audit(table)
    assert found.verdicts == {"tracks": "interpolated"}
    assert min(precision_and_recall(found.keyframes, table)) >= 0.98
    assert found.summary["interpolated"] == pytest.approx(1 - table["truth"].mean(), abs=0.005)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("making", [{}, {"smoothing": 0.9}, {"noise": 0}])
def test_measured_motion_is_not_interpolated(writer, making):
    found = told(written(measured(tracks=10, **making), WRITERS[writer]))
    assert (found["verdict"], found["interpolated"], found["interval"]) == ("not interpolated", 0, None)


def test_the_tolerance_comes_from_the_data():
    table = written(annotated(), lambda boxes: np.floor(np.floor(boxes / 2.7) * 2.7))
    found = audit(table)
    assert found.summary["sequences"][0]["grid"]["tolerances"] == pytest.approx([1.35] * 4, abs=0.01)
    assert min(precision_and_recall(found.keyframes, table, frames_off=2)) >= 0.95


def test_plain_points_have_keyframes_too():
    table = as_points(written(annotated(), lambda boxes: boxes.round(2)))
    assert min(precision_and_recall(audit(table).keyframes, table)) >= 0.99


def test_without_frames_keyframes_are_given_by_time():
    table = as_points(annotated(tracks=3)).with_columns(t=pl.col("frame") / 25).drop("frame")
    assert audit(table).keyframes.rows() == table.filter("truth").select("track_id", "t").rows()


@pytest.mark.parametrize(("every", "late"), [(10, False), (10, True), (3, False), (24, True)])
def test_a_regular_interval_is_found(every, late):
    found = told(written(annotated(gaps=(every, every), late=late), np.round))
    assert found["interval"]["frames"] == every
    assert found["interval"]["share"] > 0.95
    assert late or f"fall on frames 1, {1 + every}, " in found["evidence"][-1]


@given(st.integers(0, 1000))
def test_irregular_keyframes_have_no_interval(seed):
    assert told(written(annotated(seed, tracks=6), np.round))["interval"] is None


def test_standing_still_is_no_evidence():
    parked = written(measured(), lambda boxes: np.broadcast_to([100.0, 100, 150, 200], boxes.shape))
    alone = told(parked)
    assert (alone["verdict"], alone["interpolated"]) == ("inconclusive", 0)
    assert alone["still"] > 0.99
    walkers = written(measured(tracks=2), np.round).with_columns(pl.col("track_id") + 100)
    assert told(pl.concat([parked, walkers]))["verdict"] == "not interpolated"


def test_a_few_drawn_tracks_among_measured_ones_are_partly_interpolated():
    drawn = annotated(tracks=4).drop("truth").with_columns(pl.col("track_id") + 100)
    found = audit(written(pl.concat([measured(tracks=16), drawn]), lambda boxes: boxes.round(2)))
    assert found.verdicts == {"tracks": "partly interpolated"}
    assert found.per_track.filter(pl.col("interpolated") > 0)["track_id"].to_list() == [100, 101, 102, 103]


def test_rows_of_an_inconclusive_sequence_are_marked_uncertain():
    found = told(written(measured(noise=0.1, swerve=0.1), np.round))
    assert found["verdict"] == "inconclusive"
    assert found["uncertain"] == found["interpolated"] > 0


def test_no_piece_spans_a_gap():
    frames = np.r_[0:40, 60:100]
    line = pl.DataFrame({"track_id": 1, "frame": frames, "x": frames * 3.25, "y": frames * 1.5})
    assert audit(line).keyframes["frame"].to_list() == [0, 39, 60, 99]


def test_a_very_long_track_keeps_its_keyframes():
    table = written(annotated(tracks=1, frames=100_000, gaps=(2000, 5000)), lambda boxes: boxes.round(2))
    assert precision_and_recall(audit(table).keyframes, table) == (1, 1)


def test_the_order_of_rows_changes_nothing():
    table = written(annotated(tracks=5), np.round)
    shuffled = audit(table.sample(fraction=1, shuffle=True, seed=0)).keyframes
    assert shuffled.sort("track_id", "frame").equals(audit(table).keyframes)


def test_the_notice_is_given_only_for_drawn_tracks():
    drawn, real = (gprf.read_tracks(written(make(tracks=100), np.round)) for make in (annotated, measured))
    assert "look interpolated" in interpolation_notice(drawn)
    assert interpolation_notice(real) is None
    assert interpolation_notice(real.take([])) is None
