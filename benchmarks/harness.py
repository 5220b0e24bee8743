"""What every benchmark shares: timers, and the row of the speed table."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

GPRF = (sys.executable, "-m", "gprf")


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    unit: str = "s"
    at_most: bool = False
    """The target caps ours / theirs. Otherwise it is the least speed-up, theirs / ours."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.at_most else self.theirs / self.ours

    @property
    def holds(self) -> bool:
        if self.target is None:
            return True
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target

    def __str__(self) -> str:
        ratio = f"{self.ratio:.{1 if self.ratio > 0.1 else 2}f}x " + ("of it" if self.at_most else "as fast")
        target = (
            "" if self.target is None else f"{'at most' if self.at_most else 'at least'} {self.target:g}x"
        )
        figures = [f"{float(f'{value:.3g}'):g} {self.unit}" for value in (self.ours, self.theirs)]
        verdict = target + ("" if self.holds else ", missed")
        return f"| {self.work} | {figures[0]} | {self.peer}: {figures[1]} | {ratio} | {verdict} |"


def run(*command: object, env: dict[str, str] | None = None) -> float:
    """Run a command to its end, and give the seconds that it took."""
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=env)
    return time.perf_counter() - start


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """The fastest of several runs, after one to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
