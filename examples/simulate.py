"""Simulated scenes for the tests and benchmarks. Run this file to make the example beside it again."""

import gzip
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from incidents import KINDS, inject_incidents
from sumo_scenes import build_network, simulate
from tracker import damage, through_camera

__all__ = ["KINDS", "build_network", "damage", "example", "inject_incidents", "simulate", "through_camera"]

START = datetime(2026, 5, 12, 7, 30)
SECONDS = 3600


def example() -> tuple[pl.DataFrame, pl.DataFrame]:
    """A morning hour at a signalised junction with one incident of each kind, and the truth per track."""
    table = simulate("junction", SECONDS, rate=4, seed=1, per_hour=780, people=True)
    table = table.filter(pl.col("t").max().over("track_id") < SECONDS)
    table, incidents = inject_incidents(table, each=1, seed=1)
    jitter = np.random.default_rng(1).normal(0, 0.03, (2, len(table)))
    tracks = table.select(
        "track_id",
        time=_on_the_clock("t"),
        easting=(pl.col("x") + jitter[0]).round(2),
        northing=(pl.col("y") + jitter[1]).round(2),
        **{name: name for name in ("class", "route")},
    )
    truth = table.select("track_id", "class", "route").unique(maintain_order=True)
    truth = truth.join(incidents, on="track_id", maintain_order="left")
    return tracks, truth.with_columns(onset=_on_the_clock("onset"))


def _on_the_clock(seconds: str) -> pl.Expr:
    moment = START + pl.duration(milliseconds=(pl.col(seconds) * 1000).round())
    return moment.dt.to_string("%Y-%m-%d %H:%M:%S%.3f")


if __name__ == "__main__":
    folder = Path(__file__).parent
    tracks, truth = example()
    (folder / "junction.csv.gz").write_bytes(gzip.compress(tracks.write_csv().encode(), mtime=0))
    truth.write_csv(folder / "junction.truth.csv")
