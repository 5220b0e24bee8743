"""Who keeps to the carriageway, and who may cross it."""

import polars as pl

from gprf.kinds import CYCLIST, PEDESTRIAN, kind_of
from gprf.space import Ints

MOTOR, CYCLE, FOOT = range(3)


def kinds_of(classes: pl.Series) -> Ints:
    """The kind of each class. What is unknown counts as motor traffic."""
    names = classes.cast(pl.String).fill_null("")
    kinds = {name: {CYCLIST: CYCLE, PEDESTRIAN: FOOT}.get(kind_of(name), MOTOR) for name in names.unique()}
    return names.replace_strict(kinds, default=MOTOR, return_dtype=pl.Int64).to_numpy(writable=True)
