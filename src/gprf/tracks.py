"""The one data type in the middle: every reader makes it, and every analysis takes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gprf.clock import Clock
from gprf.errors import InputError
from gprf.space import Floats, Ints, Space

BOX_COLUMNS = ("x_min", "y_min", "x_max", "y_max")


@dataclass(frozen=True)
class Reading:
    """The account of a read: `rows` is the points kept plus all that were left out."""

    sources: tuple[str, ...] = ()
    format: str = "table"
    rows: int = 0
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Rows by the reason for leaving them out."""
    inferred: tuple[str, ...] = ()
    """A sentence for each thing that the input did not state."""


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Points in flat arrays. Track `i` is rows `offsets[i]:offsets[i + 1]`, in strictly rising time."""

    table: pl.DataFrame
    """A row per point: the key columns, `t` or `frame` or both, `x`, `y`, and the input's others."""
    keys: pl.DataFrame
    """A row per track: `track_id`, then `source` and `journey` where one id is several tracks."""
    offsets: Ints
    t: Floats
    """Each point's time, as `clock` describes it."""
    xy: Floats
    """Each point's ground position, as `space` describes it."""
    space: Space = field(default_factory=Space)
    clock: Clock = field(default_factory=Clock)
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Tracks: {len(self):,} tracks, {len(self.t):,} points>"

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def track_of_point(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    def rows(self, track: int) -> slice:
        return slice(self.offsets[track], self.offsets[track + 1])

    def take(self, tracks: ArrayLike) -> Tracks:
        """The tracks at these positions (or where this mask is true), in that order."""
        chosen = np.arange(len(self))[np.asarray(tracks)] if np.size(tracks) else np.empty(0, np.int64)
        return self._cut(chosen, self.sizes[chosen])

    def heads(self, share: float) -> Tracks:
        """The first `share` of each track's points, and at least two where it has them."""
        sizes = np.maximum(2, np.round(self.sizes * share)).astype(np.int64)
        return self._cut(np.arange(len(self)), np.minimum(sizes, self.sizes))

    def in_space(self, space: Space) -> Tracks:
        """The same tracks on the ground of `space`."""
        if (space.origin, space.homography) == (self.space.origin, self.space.homography):
            return self
        positions = self.table.select("x", "y").to_numpy(order="c").astype(float)
        return replace(self, xy=space.to_ground(positions), space=space)

    def per_track(self, column: str) -> pl.Series:
        """Each track's commonest value in `column`, as text; null where it has none."""
        if column not in self.table.columns:
            raise InputError(
                f'there is no column "{column}"; the columns are {", ".join(self.table.columns)}'
            )
        runs = pl.DataFrame({"track": self.track_of_point, "value": self.table[column]}).drop_nulls()
        winners = (
            runs.group_by("track", "value")
            .len()
            .sort("len", "value", descending=[True, False])
            .unique("track", keep="first")
        )
        every = pl.DataFrame({"track": np.arange(len(self))})
        values = every.join(winners, on="track", how="left", maintain_order="left")["value"]
        return values.cast(pl.String).alias(column)

    @cached_property
    def classes(self) -> pl.Series:
        """Each track's commonest class; null where the input gives none."""
        if "class" in self.table.columns:
            return self.per_track("class")
        return pl.repeat(None, len(self), dtype=pl.String, eager=True).alias("class")

    def _cut(self, chosen: Ints, sizes: Ints) -> Tracks:
        offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
        rows = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return replace(
            self,
            table=self.table[rows],
            keys=self.keys[chosen],
            offsets=offsets,
            t=self.t[rows],
            xy=self.xy[rows],
        )
