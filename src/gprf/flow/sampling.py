"""Choosing the tracks to learn from, so that learning takes bounded time and keeps the rare routes."""

import numpy as np

from gprf.space import Floats, Ints
from gprf.tracks import Tracks

MOST_TRACKS = 2500
MOST_POINTS = 1_500_000
_CELLS = 5


def sample(tracks: Tracks, labels: Ints | None) -> tuple[Ints, Floats]:
    """Positions of the chosen tracks, and how many each stands for.

    They come in order of time, so that nothing learned depends on the ids or on the order of the rows.
    """
    first, last = tracks.offsets[:-1], tracks.offsets[1:] - 1
    reach = np.hypot(*(tracks.xy[last] - tracks.xy[first]).T)
    order = np.lexsort((reach, tracks.t[last], tracks.t[first]))
    most = int(np.clip(MOST_POINTS / np.median(tracks.sizes), 300, MOST_TRACKS))
    if len(tracks) <= most:
        return order, np.ones(len(tracks))

    if labels is None:
        ends = np.hstack([tracks.xy[first], tracks.xy[last]])
        low, high = np.quantile(ends.reshape(-1, 2), [0.005, 0.995], axis=0)
        cells = (ends - np.tile(low, 2)) / max((high - low).max(), 1e-300) * _CELLS
        labels = np.clip(cells, 0, _CELLS - 1).astype(np.int64) @ _CELLS ** np.arange(4)
    _, stratum, sizes = np.unique(labels[order], return_inverse=True, return_counts=True)
    # Shares go by the square root of size: common routes stay common, and rare ones keep enough tracks.
    quota = np.minimum(sizes, np.ceil(np.sqrt(sizes) * most / np.sqrt(sizes).sum())).astype(np.int64)
    rank = np.empty(len(order), np.int64)
    rank[np.argsort(stratum, kind="stable")] = np.arange(len(order)) - np.repeat(
        np.cumsum(sizes) - sizes, sizes
    )
    chosen = (rank * quota[stratum]) % sizes[stratum] < quota[stratum]  # evenly spread in time
    return order[chosen], (sizes / quota)[stratum[chosen]]
