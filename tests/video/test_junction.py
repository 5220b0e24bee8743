"""The whole way from a film of the simulated junction to its counts."""

from collections import Counter

import av
import polars as pl
import pytest
from film import film
from simulate import simulate

from gprf.cli import main

FPS = 10


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("filmed"), simulate("junction", 150, rate=FPS)
    film(table, folder / "junction.mp4", FPS, (960, 540))
    assert main(["analyze", str(folder / "junction.mp4"), "--north", "0", "-o", str(folder)]) == 0
    return folder, table


def test_counts_are_within_five_percent(filmed):
    folder, table = filmed
    waits = table.filter(pl.col("x").diff().abs() + pl.col("y").diff().abs() < 0.01)[
        "track_id"
    ].value_counts()
    assert (waits["count"] > 10 * FPS).sum() > 15, "the film should have queues"
    true = Counter(table.unique("track_id")["route"])
    counted = Counter(pl.read_csv(folder / "trips.csv").filter(status="counted")["movement"])
    assert (true - counted).total() + (counted - true).total() <= 0.05 * true.total(), (true, counted)
    assert "data:image/jpeg" in (folder / "report.html").read_text()


def test_the_annotated_video_is_one_that_browsers_play(clip, gprf_command, tmp_path):
    assert gprf_command("analyze", clip, "-o", tmp_path, "--annotate", tmp_path / "a.mp4")[0] == 0
    with av.open(tmp_path / "a.mp4") as drawn, av.open(clip) as plain:
        stream = drawn.streams.video[0]
        assert (stream.cctx.name, stream.cctx.pix_fmt) == ("h264", "yuv420p")
        ours, theirs = (
            [f.to_ndarray(width=320, height=180, format="rgb24") for f in v.decode()] for v in (drawn, plain)
        )
    assert len(ours) == len(theirs)
    assert (abs(ours[25].astype(int) - theirs[25]).max(axis=2) > 60).sum() > 200
    data = (tmp_path / "a.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
