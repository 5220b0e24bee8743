"""`Scene.score` beside extra trees on six resampled points, on one thread."""

import numpy as np
from harness import Row, best_time
from simulate import simulate
from sklearn.ensemble import ExtraTreesClassifier

import gprf


def features(tracks: gprf.Tracks) -> np.ndarray:
    """Six points evenly spaced along each track, and its last velocity and heading."""
    rows = []
    for own in map(tracks.rows, range(len(tracks))):
        t, xy = tracks.t[own], tracks.xy[own]
        along = np.r_[0, np.cumsum(np.hypot(*np.diff(xy, axis=0).T))]
        wanted = np.linspace(0, along[-1], 6)
        x, y = np.interp(wanted, along, xy[:, 0]), np.interp(wanted, along, xy[:, 1])
        back = max(len(t) - 4, 0)
        rows.append([*x, *y, *(xy[-1] - xy[back]) / (t[-1] - t[back]), x[5] - x[4], y[5] - y[4]])
    return np.array(rows)


def compared(kind: str, rate: int, seen: float = 1) -> Row:
    known, others = (gprf.read_tracks(simulate(kind, 1800, rate, seed)) for seed in (0, 1))
    scene, others = gprf.learn(known, label="route"), others.heads(seen)
    # For tracks under way the trees learn from beginnings of every length, as they must.
    examples = [known.heads(share) for share in ([1] if seen == 1 else np.linspace(0.1, 1, 10))]
    trees = ExtraTreesClassifier(random_state=0)
    trees.fit(np.vstack(list(map(features, examples))), np.tile(known.per_track("route"), len(examples)))
    ours = best_time(lambda: scene.score(others, partial=seen < 1), 15)
    theirs = best_time(lambda: trees.predict(features(others)), 15)
    work = f"`score`, {kind}, {len(others)} tracks of {len(others.t) // len(others)} points"
    return Row(work + ", under way" * (seen < 1), "extra trees", ours, theirs, target=2)


def measure() -> list[Row]:
    cases = ("junction", 4), ("junction", 25), ("roundabout", 10), ("junction", 4, 0.5)
    return [compared(*case) for case in cases]
