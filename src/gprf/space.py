"""What a track's position means, and the way between the input's coordinates and the ground."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]


@dataclass(frozen=True)
class Space:
    """Models work on the ground; results go back to the input's coordinates.

    The two are the same unless the input is in degrees or a homography is given.
    """

    unit: Literal["m", "ft", "px"] | None = None
    """The unit of ground coordinates, where known."""
    y_axis: Literal["up", "down"] | None = None
    """Which way ground y points on a map or picture, where known."""
    north: float | None = None
    """Degrees clockwise from the top of that map, where the coordinates settle it."""
    origin: tuple[float, float] | None = None
    """For input in degrees: the longitude and latitude at which ground x and y are zero."""
    homography: tuple[float, ...] | None = None
    """Picture to ground: nine numbers, row by row."""

    def to_ground(self, xy: Floats) -> Floats:
        if self.origin is not None:
            return np.column_stack(self._projection(xy[:, 0], xy[:, 1]))
        if self.homography is not None:
            return _warp(np.reshape(self.homography, (3, 3)), xy)
        return xy

    def from_ground(self, xy: Floats) -> Floats:
        if self.origin is not None:
            return np.column_stack(self._projection(xy[:, 0], xy[:, 1], inverse=True))
        if self.homography is not None:
            return _warp(np.linalg.inv(np.reshape(self.homography, (3, 3))), xy)
        return xy

    @cached_property
    def _projection(self) -> Any:
        from pyproj import Proj

        assert self.origin is not None
        return Proj(proj="aeqd", lon_0=self.origin[0], lat_0=self.origin[1], ellps="WGS84")


def _warp(matrix: Floats, xy: Floats) -> Floats:
    mapped = xy @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:]
