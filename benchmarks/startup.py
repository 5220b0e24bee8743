"""Short commands as whole processes, beside importing polars."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import GPRF, Row, best_time, run
from simulate import simulate


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        tracks, scene = Path(name, "tracks.csv"), Path(name, "scene.gprf")
        simulate(seconds=300).write_csv(tracks)
        run(*GPRF, "learn", tracks, "-o", scene)
        theirs = best_time(lambda: run(sys.executable, "-c", "import polars"), 10)
        helping = best_time(lambda: run(*GPRF, "--help"), 10)
        scoring = best_time(lambda: run(*GPRF, "score", scene, tracks), 10)
        cold = os.environ | {"NUMBA_CACHE_DIR": str(Path(name, "cache"))}
        first, second = (run(*GPRF, "analyze", tracks, "-o", Path(name, "out"), env=cold) for _ in range(2))
    peer = "`import polars`"
    return [
        Row("`gprf --help`", peer, helping, theirs, 1.5, at_most=True),
        Row("`gprf score`, 100 tracks", peer, scoring, theirs, 8, at_most=True),
        Row(
            "`gprf analyze`, 100 tracks, first run",
            "later runs",
            first,
            second,
            at_most=True,
        ),
    ]
