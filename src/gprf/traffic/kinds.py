"""Who keeps to the carriageway, and who may cross it."""

import polars as pl

from gprf.space import Ints

MOTOR, CYCLE, FOOT = range(3)
_CYCLE = r"(?i)^(e-?)?(bi|tri)?(cycle|cyclist|ker?|bike|biker|scooter)"
_FOOT = r"(?i)^(ped|person$|persons$|people|walker|skater|static person|person_sitting)"


def kinds_of(classes: pl.Series) -> Ints:
    """The kind of each class. What is unknown counts as motor traffic."""
    name = pl.lit(classes.cast(pl.String))
    kind = pl.when(name.str.contains(_FOOT)).then(FOOT).when(name.str.contains(_CYCLE)).then(CYCLE)
    return pl.select(kind.otherwise(MOTOR).cast(pl.Int64)).to_series().to_numpy(writable=True)
