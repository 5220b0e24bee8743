"""What the figures share: colours, labels and the map behind a track."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from gprf.scene import Scene
from gprf.space import Floats

NORMAL, STRANGE = "#18946a", "#c93a5b"


def route_colour(route: int) -> tuple[float, float, float, float]:
    """Ten strong colours, then their ten pale ones."""
    return colormaps["tab20"](2 * route % 20 + route // 10 % 2)


def literal(text: object) -> str:
    """The user's text, which matplotlib would otherwise take for a formula between dollar signs."""
    return str(text).replace("$", r"\$")


def with_unit(name: str, scene: Scene) -> str:
    return f"{name} ({scene.space.unit})" if scene.space.unit else name


def bounds(scene: Scene) -> tuple[Floats, Floats]:
    """Opposite corners of a box around the routes, with a margin."""
    centres = np.vstack([lane.centre for lane in scene.model.lanes])
    margin = 0.08 * np.ptp(centres, axis=0).max() or 1.0
    return centres.min(axis=0) - margin, centres.max(axis=0) + margin


def draw_map(axes: Axes, scene: Scene) -> None:
    for lane in scene.model.lanes:
        axes.plot(*lane.centre.T, color="#d3d8e0", linewidth=1.2, zorder=0)
    axes.set_aspect("equal", adjustable="datalim")
    axes.yaxis.set_inverted(scene.space.y_axis == "down")
