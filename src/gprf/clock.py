"""What a track's time means."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Clock:
    unit: Literal["s", "frames"] = "s"
    dated: bool = False
    """Times are Unix seconds, and results give date-times."""
    time_zone: str | None = None
    """The zone of dated results. None stands for local times of no known zone, counted as if UTC."""

    def show(self, t: ArrayLike) -> pl.Series:
        """Times as result tables give them: date-times if dated, otherwise numbers. NaN becomes null."""
        times = pl.Series(np.asarray(t, dtype=float)).fill_nan(None)
        if not self.dated:
            return times
        return (times * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", self.time_zone))
