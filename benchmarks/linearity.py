"""The linearity audit beside the same passes in plain numpy, on a generated data set of MOT17's size.

Give a MOTChallenge folder as an argument to measure on that instead.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Row, best_time

import gprf
from gprf.linearity.audit import TOLERANCES

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "linearity"))
from drawn import annotated, write_mot, written


def plain_numpy(folder: Path, dtype: type = float) -> list[float]:
    """The mean linear share at eight tolerances and by the rounding test, with no loop over tracks."""
    shares = []
    for path in sorted(folder.glob("*/gt/gt.txt")):
        rows = np.loadtxt(path, delimiter=",", usecols=range(6), dtype=dtype)
        rows = rows[np.lexsort((rows[:, 0], rows[:, 1]))]
        rows[:, 4:] += rows[:, 2:4]
        steps = np.diff(rows, axis=0)
        follows = (steps[:, 0] == 1) & (steps[:, 1] == 0)
        dx, dy = steps[:, 2::2], steps[:, 3::2]
        moves = follows & ((dx != 0) | (dy != 0)).all(axis=1)
        with np.errstate(all="ignore"):
            differences = np.abs(np.diff(dy / dx, axis=0))
        differences[(dx[1:] == 0) & (dx[:-1] == 0)] = 0
        worst = differences.max(axis=1)
        sides = np.abs(dx) + np.abs(dy)
        longest = np.maximum(
            np.maximum(sides[1:], sides[:-1]), np.abs(dx[1:] + dx[:-1]) + np.abs(dy[1:] + dy[:-1])
        )
        rounding = (np.abs(dx[1:] * dy[:-1] - dy[1:] * dx[:-1]) <= longest).all(axis=1)
        starts = np.flatnonzero(np.r_[True, steps[:, 1] != 0])
        passes = []
        for linear in [*(worst <= tolerance for tolerance in TOLERANCES), rounding]:
            middles = np.pad(linear & moves[1:] & moves[:-1], 2)
            points = middles[2:] | middles[1:-1] | middles[:-2]
            passes.append(np.add.reduceat(points, starts, dtype=int) / np.diff(starts, append=len(rows)))
        shares.append(passes)
    return list(np.hstack(shares).mean(axis=1))


def nine_passes(folder: Path) -> list[float]:
    audit = gprf.audit_linearity(folder)
    return [measure["mean"] for measure in (*audit.slope.values(), audit.rounding)]


def passes_rows(folder: Path, name: str) -> list[Row]:
    np.testing.assert_allclose(nine_passes(folder), plain_numpy(folder))
    work, ours = f"`linearity`, {name}, loading and nine passes", best_time(lambda: nine_passes(folder), 15)
    # Most of numpy's time is parsing decimals, which it is spared if told that the boxes are whole numbers.
    whole = best_time(lambda: plain_numpy(folder, int), 15)
    return [
        Row(work, "plain numpy", ours, best_time(lambda: plain_numpy(folder), 15), target=2),
        Row(work, "numpy for whole numbers only", ours, whole),
    ]


def keyframes_row(name: str, gaps: tuple[int, int]) -> Row:
    def seconds(frames: int) -> float:
        tracks = gprf.read_tracks(written(annotated(tracks=1, frames=frames, gaps=gaps), np.round))
        return best_time(lambda: gprf.audit_linearity(tracks).keyframes, 3)

    work = f"keyframes of one track of 100,000 frames, {name}"
    return Row(work, "10,000 frames", seconds(100_000), seconds(10_000), target=12, at_most=True)


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        for seed in range(7):
            boxes = annotated(seed, tracks=114, frames=266, swerve=0.7, whole_keyframes=True)
            write_mot(written(boxes, np.floor), Path(name, f"walk-{seed}"))
        passes = passes_rows(Path(name), "7 sequences of 29,000 boxes")
    return [
        *passes,
        keyframes_row("5 to 30 frames apart", (5, 30)),
        keyframes_row("2,000 to 5,000 frames apart", (2000, 5000)),
    ]


if __name__ == "__main__":
    print(*(passes_rows(Path(sys.argv[1]), Path(sys.argv[1]).name) if sys.argv[1:] else measure()), sep="\n")
