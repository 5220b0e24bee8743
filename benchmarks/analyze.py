"""`gprf analyze` as a whole process, beside `polars.read_csv` of the same file (on Linux or macOS)."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import GPRF, Row
from simulate import damage, simulate

ROWS = 10_000_000
WEEK = 7 * 24


def write_camera(path: Path, rows: float = np.inf, hours: int = WEEK) -> int:
    """Hour after hour of 1,200 vehicles as a poor tracker gives them, in order of time. Gives the rows."""
    hour = damage(simulate("junction", 3600))[0].select("track_id", "t", "x", "y", "class").sort("t")
    random, written = np.random.default_rng(0), 0
    with path.open("wb") as file:
        for number in range(hours):
            own = hour.head(int(min(len(hour), rows - written)))
            nudge = random.normal(0, 0.1, (2, hour["track_id"].max() + 1))[:, own["track_id"]]
            own.with_columns(
                pl.col("track_id") + 10_000 * number,
                (pl.col("t") + 3600 * number).round(1),
                (pl.col("x") + nudge[0]).round(3),
                (pl.col("y") + nudge[1]).round(3),
            ).write_csv(file, include_header=not number)
            written += len(own)
    return written


def cost(*command: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes. A small process starts it, since a child's peak begins at its parent's."""
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", starter, *command]))
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        small, large = Path(name) / "small.csv", Path(name) / "large.csv"
        write_camera(small, ROWS // 10)
        write_camera(large, ROWS)
        read = sys.executable, "-c", "import sys, polars; polars.read_csv(sys.argv[1])", large
        analyses = [(*GPRF, "analyze", path, "-o", path.with_suffix("")) for path in (small, large)]
        theirs, tenth, ours = (min(cost(*command) for _ in range(2)) for command in (read, *analyses))
    work, peer = "`analyze`, 10 M rows, whole process", "`polars.read_csv`"
    return [
        Row(f"{work}: time", peer, ours[0], theirs[0], 25, at_most=True),
        Row(f"{work}: memory", peer, ours[1], theirs[1], 3, "MB", at_most=True),
        Row("`analyze`, ten times the input: time", "1 M rows", ours[0], tenth[0], 12, at_most=True),
        Row("`analyze`, ten times the input: memory", "1 M rows", ours[1], tenth[1], 10, "MB", at_most=True),
    ]


def week() -> None:
    with TemporaryDirectory() as name:
        tracks, results = Path(name) / "week.csv", Path(name) / "results"
        rows = write_camera(tracks)
        seconds, megabytes = cost(*GPRF, "analyze", tracks, "-o", results)
        report = (results / "report.html").stat().st_size
        print(
            f"{rows:,} rows, {tracks.stat().st_size / 1e9:.1f} GB, {os.cpu_count()} cores: {seconds:.0f} s, "
            f"{megabytes:.0f} MB of memory, a report of {report / 1e6:.1f} MB"
        )
