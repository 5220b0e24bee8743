"""From a video to its report with the motion detector, as a whole process."""

from pathlib import Path
from tempfile import TemporaryDirectory

import av
from film import film
from harness import GPRF, Row, best_time, run
from simulate import simulate

FPS = 25


def decode(path: Path) -> int:
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        path = Path(name, "junction.mp4")
        film(simulate(seconds=120, rate=FPS), path, FPS)
        ours = best_time(lambda: run(*GPRF, "analyze", path, "-o", Path(name, "out")), 1)
        work = "`analyze`, a junction in 720p at 25 frames a second"
        return [
            Row(work, "its length", ours, decode(path) / FPS, target=3),
            Row(work, "decoding alone", ours, best_time(lambda: decode(path), 1), at_most=True),
        ]
