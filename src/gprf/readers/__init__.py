"""Files and frames to `Tracks`."""

from typing import Any, Literal

import numpy as np
import polars as pl

from gprf.clock import Clock
from gprf.space import Space
from gprf.tracks import Reading, Tracks


def read_tracks(source: Any, *, y_axis: Literal["up", "down"] | None = None) -> Tracks:
    """Read a polars frame or Parquet file with `track_id`, `t` or `frame`, `x` and `y`."""
    table = source if isinstance(source, pl.DataFrame) else pl.read_parquet(source)
    time = "t" if "t" in table.columns else "frame"
    table = table.sort("track_id", time)
    sizes = table["track_id"].rle().struct.field("len").to_numpy()
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    return Tracks(
        table=table,
        keys=table.select("track_id")[offsets[:-1]],
        offsets=offsets,
        t=table[time].to_numpy().astype(float),
        xy=table.select("x", "y").to_numpy(order="c").astype(float),
        space=Space(y_axis=y_axis),
        clock=Clock("s" if time == "t" else "frames"),
        reading=Reading(rows=len(table)),
    )
