"""`read_tracks` beside `polars.read_csv` of the same clean file, on all cores.

polars only parses, and leaves dates as text. `read_tracks` also checks the rows and sorts them into tracks.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, best_time

import gprf

ROWS, POINTS_PER_TRACK = 2_000_000, 250


def road() -> pl.DataFrame:
    """Ten points a second, with about eight road users in view, in order of track."""
    random = np.random.default_rng(0)
    track, step = np.divmod(np.arange(ROWS), POINTS_PER_TRACK)
    noise = random.normal(0, 0.05, (2, ROWS))
    return pl.DataFrame(
        {
            "track_id": track,
            "t": (track * 30 + step) / 10,
            "x": (step * 0.4 + noise[0]).round(2),
            "y": (track % 4 * 3.5 + noise[1]).round(2),
            "class": pl.Series(["car", "car", "car", "truck", "bicycle"])[track % 5],
        }
    )


def measure() -> list[Row]:
    by_track = road()
    by_time = by_track.sort("t", maintain_order=True)
    dates = (pl.col("t") * 1000 + 1.75e12).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    cases = {
        "in order of track": by_track,
        "in order of time": by_time,
        "in order of time, with date-times": by_time.with_columns(dates),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tracks.csv")
        for case, table in cases.items():
            table.write_csv(path)
            assert len(gprf.read_tracks(path)) == ROWS // POINTS_PER_TRACK
            ours = best_time(partial(gprf.read_tracks, path))
            theirs = best_time(partial(pl.read_csv, path))
            work = f"`read_tracks`, CSV of 2 M rows {case}"
            rows.append(Row(work, "`polars.read_csv`", ours, theirs, 3, at_most=True))
    return rows
