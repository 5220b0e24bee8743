import numpy as np
import polars as pl

from gprf.clock import Clock
from gprf.space import Space
from gprf.tracks import Reading, Tracks


def read(source, options):
    if isinstance(source, Tracks):
        return source
    if isinstance(source, list | tuple):
        (source,) = source
    space, dated = Space(options.unit, options.y_axis), False
    if isinstance(source, pl.DataFrame):
        table = source
    else:
        table = (
            pl.read_parquet(source)
            if str(source).endswith("parquet")
            else pl.read_csv(source, try_parse_dates=True)
        )
    if "center_easting" in table.columns:
        names = [c for c in table.columns if c.startswith("classifications_")]
        kinds = pl.Series([n[16:] for n in names]).gather(table.select(names).to_numpy().argmax(1))
        table = table.rename(
            {"id": "track_id", "timestamp": "t", "center_easting": "x", "center_northing": "y"}
        )
        table, space, dated = table.with_columns(kinds.alias("class")), Space("m", "up", 0.0), True
    time = "t" if "t" in table.columns else "frame"
    table = table.sort("track_id", time)
    sizes = table["track_id"].rle().struct.field("len").to_numpy()
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    return Tracks(
        table=table,
        keys=table.select("track_id")[offsets[:-1]],
        offsets=offsets,
        t=table[time].dt.epoch("us").to_numpy() / 1e6 if dated else table[time].to_numpy().astype(float),
        xy=table.select("x", "y").to_numpy(order="c").astype(float),
        space=space,
        clock=Clock("s" if time == "t" else "frames", dated, "UTC" if dated else None),
        reading=Reading(rows=len(table)),
    )
