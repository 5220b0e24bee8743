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


def measure() -> list[Row]:
    rows = []
    for kind, rate in (("junction", 4), ("junction", 25), ("roundabout", 10)):
        known, others = (gprf.read_tracks(simulate(kind, 1800, rate, seed)) for seed in (0, 1))
        scene = gprf.learn(known, label="route")
        trees = ExtraTreesClassifier(random_state=0).fit(features(known), known.per_track("route"))
        ours = best_time(lambda scene=scene, others=others: scene.score(others), 15)
        theirs = best_time(lambda trees=trees, others=others: trees.predict(features(others)), 15)
        work = f"`score`, {kind}, {len(others)} tracks of {len(others.t) // len(others)} points"
        rows.append(Row(work, "extra trees", ours, theirs, target=2))
    return rows
