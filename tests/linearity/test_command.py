import json
import shutil

import numpy as np
import polars as pl
import pytest
from linearity.drawn import annotated, measured, precision_and_recall, write_mot, written

import gprf

DRAWN = written(annotated(tracks=8, gaps=(10, 10), whole_keyframes=True, late=False), np.floor)


@pytest.fixture(scope="module")
def data_set(tmp_path_factory):
    """A drawn sequence, there once per detector as in MOT17, and a measured one."""
    folder = tmp_path_factory.mktemp("data")
    for detector in ("DPM", "FRCNN", "SDP"):
        write_mot(DRAWN, folder / "train" / f"drawn-{detector}", classes=1 + 2 * (pl.col("track_id") >= 6))
    write_mot(written(measured(tracks=5), np.round), folder / "train" / "measured")
    return folder


def test_the_table_gives_each_sequence_its_verdict_and_evidence(gprf_command, data_set):
    code, out, _ = gprf_command("linearity", data_set)
    rows = [line.split() for line in out.splitlines()[1:4]]
    assert code == 0
    assert [row[:2] for row in rows] == [["drawn", "8"], ["measured", "5"], ["all", "13"]]
    assert "\ndrawn: interpolated\n" in out and "\nmeasured: not interpolated\n" in out
    assert "fall on frames 1, 11, 21" in out


def test_json_holds_the_measures_overall_and_per_sequence(gprf_command, data_set):
    found = json.loads(gprf_command("linearity", data_set, "--json", "--tolerance", 0.15)[1])
    per_track = gprf.audit_linearity(data_set).per_track
    assert (found["tracks"], found["points"]) == (13, len(DRAWN) + 1500)
    assert list(found["slope"]) == list(found["random_walk"]) and "0.15" in found["slope"]
    shares = per_track["slope_0.1"].to_numpy()
    pooled = np.average(shares, weights=per_track["points"])
    assert found["slope"]["0.1"] == pytest.approx(
        {"mean": shares.mean(), "std": shares.std(), "pooled": pooled}
    )
    alone = gprf.audit_linearity(data_set / "train" / "measured").summary
    assert found["sequences"][1]["rounding"] == alone["rounding"]


def test_the_class_filter(gprf_command, data_set):
    assert json.loads(gprf_command("linearity", data_set, "--json", "--class", "Car")[1])["tracks"] == 2
    code, _, error = gprf_command("linearity", data_set, "--class", "horse")
    assert code == 2 and "the classes are car, pedestrian" in error


def test_keyframes_are_written_with_the_users_ids(gprf_command, data_set, tmp_path):
    gprf_command("linearity", data_set / "train" / "drawn-SDP", "--keyframes", tmp_path / "keyframes.csv")
    found = pl.read_csv(tmp_path / "keyframes.csv")
    assert found.columns == ["track_id", "frame"]
    assert min(precision_and_recall(found, DRAWN)) > 0.98


def test_the_report_holds_every_figure_and_names_stay_text(gprf_command, tmp_path):
    DRAWN.filter(track_id=0).with_columns(track_id=pl.lit("=<b>$x^$")).write_csv(tmp_path / "boxes.csv")
    assert gprf_command("linearity", tmp_path / "boxes.csv", "-o", tmp_path / "audit")[0] == 0
    page = (tmp_path / "audit" / "report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == 7
    assert "track =&lt;b&gt;$x^$" in page
    assert pl.read_csv(tmp_path / "audit" / "tracks.csv")["track_id"].to_list() == ["'=<b>$x^$"]
    assert pl.read_csv(tmp_path / "audit" / "sequences.csv")["verdict", "interval"].row(0) == (
        "interpolated",
        10,
    )


def test_a_single_point_gives_a_report_which_may_be_written_again(gprf_command, tmp_path):
    (tmp_path / "one.csv").write_text("track_id,frame,x,y\n1,1,5,5\n")
    for seed in (0, 1):
        code, out, _ = gprf_command("linearity", tmp_path / "one.csv", "-o", tmp_path, "--seed", seed)
        assert code == 0 and "inconclusive" in out
    assert "seed 1" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_users_files_are_never_replaced(gprf_command, tmp_path):
    mine = tmp_path / "tracks.csv"
    DRAWN.write_csv(mine)
    other = shutil.copy(mine, tmp_path / "other.csv")
    for arguments in ([mine, "-o", tmp_path], [other, "-o", tmp_path], [mine, "--keyframes", mine]):
        code, _, error = gprf_command("linearity", *arguments)
        assert code == 2 and "tracks.csv" in error
    assert mine.read_bytes() == other.read_bytes()


@pytest.mark.parametrize("option", ["--p=-1", "--p=nan", "--tolerance=inf", "--seed=-1"])
def test_senseless_options_are_refused(gprf_command, data_set, option):
    code, _, error = gprf_command("linearity", data_set, option)
    assert code == 2 and "expected a number, 0 or more" in error
