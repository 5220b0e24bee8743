"""What a camera and a tracker make of a simulated scene."""

import numpy as np
import polars as pl

CLASS_MISTAKES = {
    "car": "truck",
    "truck": "car",
    "bus": "truck",
    "bicycle": "pedestrian",
    "pedestrian": "bicycle",
}
SIZES = {"car": (3, 1.5), "truck": (5, 3), "bus": (7, 3), "bicycle": (1.2, 1.7), "pedestrian": (0.6, 1.7)}
"""Apparent width and height in metres."""
PICTURE = (1920, 1080)


def damage(
    table: pl.DataFrame,
    seed: int = 0,
    noise: float = 0.15,
    missed: float = 0.05,
    cuts: float = 0.3,
    doubled: float = 0.05,
    flicker: float = 0.1,
    parked: int = 3,
    swaps: int = 0,
    blind: tuple[float, float, float] | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tracks as a poor tracker gives them, under new ids, and the truth about each new id.

    `noise` is in metres. `missed` and `flicker` are shares of the points, `cuts` and `doubled` shares of the
    vehicles. `parked` cars are each found and lost several times. Up to `swaps` pairs that pass close by
    exchange their ids. `blind` is the x, y and radius of a spot in which every track is lost.

    Each point keeps its true `vehicle` and `route`. The truth has `track_id, vehicle, route, class, kind`,
    where the kind is "whole", "fragment", "swapped" (mostly that vehicle), "double" or "parked".
    """
    random = np.random.default_rng(seed)
    table = table.with_columns(vehicle="track_id", true_class="class", kind=pl.lit("whole"))
    pieces = []
    for own in _swap_ids(table, swaps, random).sort("track_id", "t").partition_by("track_id"):
        pieces += _cut(own, random.random() < cuts, blind, random)
        if random.random() < doubled:
            length = max(2, round(len(own) * random.uniform(0.1, 0.4)))
            ghost = own.slice(random.integers(max(1, len(own) - length)), length)
            dx, dy = random.normal(0, 0.4, 2)
            ghost = ghost.with_columns(pl.col("x") + dx, pl.col("y") + dy, kind=pl.lit("double"))
            pieces += [
                piece.with_columns(kind=pl.lit("double")) for piece in _cut(ghost, False, blind, random)
            ]
    for _ in range(parked):
        pieces += _parked_car(table, random)
    pieces.sort(key=lambda piece: piece["t"][0])
    ids = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    points = pl.concat(pieces).with_columns(track_id=pl.Series(ids))
    size = len(points)
    mistaken = pl.lit(pl.Series(random.random(size) < flicker))
    points = points.with_columns(
        (pl.col("x") + random.normal(0, noise, size)).round(3),
        (pl.col("y") + random.normal(0, noise, size)).round(3),
        pl.when(mistaken).then(pl.col("class").replace(CLASS_MISTAKES)).otherwise("class").alias("class"),
    ).filter(random.random(size) >= missed)
    truth = (
        points.group_by("track_id", "vehicle", "route", pl.col("true_class").alias("class"), "kind")
        .len()
        .sort("track_id", "len", "vehicle")
        .unique("track_id", keep="last", maintain_order=True)
    )
    return points.drop("true_class", "kind"), truth.drop("len")


def through_camera(
    table: pl.DataFrame, height: float = 35, distance: float = 75, bearing: float = 200, boxes: bool = False
) -> tuple[pl.DataFrame, np.ndarray]:
    """The tracks in a 1920 by 1080 picture, y down, and the homography from that picture to the ground.

    The camera stands at `bearing` degrees from the centre, `distance` away and `height` up, and looks at the
    centre. `boxes` replaces `x, y` by `x_min, y_min, x_max, y_max`, with the ground point at bottom centre.
    """
    angle = np.radians(bearing)
    eye = np.array([distance * np.sin(angle), distance * np.cos(angle), height])
    forward = -eye / np.linalg.norm(eye)
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    rotation = np.array([right, np.cross(forward, right), forward])
    focal = 1100
    lens = np.array([[focal, 0, PICTURE[0] / 2], [0, focal, PICTURE[1] * 0.4], [0, 0, 1]])
    to_picture = lens @ np.column_stack([rotation[:, :2], -rotation @ eye])
    u, v, depth = to_picture @ table.select("x", "y", one=1.0).to_numpy().T
    seen = table.with_columns(x=u / depth, y=v / depth, scale=focal / depth).filter(
        pl.col("scale") > 0, pl.col("x").is_between(0, PICTURE[0]), pl.col("y").is_between(0, PICTURE[1])
    )
    if boxes:
        wide, tall = (
            pl.col("class").replace_strict({name: float(size[i]) for name, size in SIZES.items()})
            * pl.col("scale")
            for i in (0, 1)
        )
        x, y = pl.col("x"), pl.col("y")
        seen = seen.with_columns(x_min=x - wide / 2, y_min=y - tall, x_max=x + wide / 2, y_max=y).drop(
            "x", "y"
        )
    to_ground = np.linalg.inv(to_picture)
    return seen.drop("scale"), to_ground / to_ground[2, 2]


def _cut(
    own: pl.DataFrame, once: bool, blind: tuple[float, float, float] | None, random: np.random.Generator
) -> list[pl.DataFrame]:
    t, x, y = own.select("t", "x", "y").to_numpy().T
    hidden = np.zeros(len(own), bool)
    if once:
        lost = t[0] + random.uniform(0.1, 0.9) * (t[-1] - t[0])
        hidden |= (t >= lost) & (t < lost + random.uniform(0.3, 2.5))
    if blind:
        hidden |= np.hypot(x - blind[0], y - blind[1]) < blind[2]
    if not hidden.any():
        return [own]
    own = own.with_columns(pl.col("kind").replace("whole", "fragment"), piece=np.cumsum(hidden))
    return own.filter(~hidden).partition_by("piece", include_key=False)


def _swap_ids(table: pl.DataFrame, swaps: int, random: np.random.Generator) -> pl.DataFrame:
    if not swaps:
        return table
    speed = ((pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt() / pl.col("t").diff()).over("track_id")
    inside = (pl.int_range(pl.len()) / pl.len()).over("track_id").is_between(0.15, 0.85)
    moving = table.filter(speed > 3, inside).select("track_id", "t", "x", "y", "route")
    meetings = moving.join(moving, on="t", suffix="_b").filter(
        pl.col("track_id") < pl.col("track_id_b"),
        pl.col("route") != pl.col("route_b"),
        (pl.col("x") - pl.col("x_b")) ** 2 + (pl.col("y") - pl.col("y_b")) ** 2 < 4.5**2,
    )
    meetings = meetings.group_by("track_id", "track_id_b").agg(pl.col("t").median()).sort(pl.all())
    used: set[int] = set()
    for a, b, when in meetings[random.permutation(len(meetings))].rows():
        if len(used) < 2 * swaps and not used & {a, b}:
            used |= {a, b}
            track_id = pl.col("track_id")
            table = table.with_columns(
                track_id=pl.when(pl.col("t") > when).then(track_id.replace({a: b, b: a})).otherwise(track_id)
            )
    swapped = pl.col("track_id").is_in(sorted(used))
    return table.with_columns(kind=pl.when(swapped).then(pl.lit("swapped")).otherwise("kind"))


def _parked_car(table: pl.DataFrame, random: np.random.Generator) -> list[pl.DataFrame]:
    """A car beside one of the legs, which gets a new id each time that something has hidden it."""
    out, aside = random.uniform(25, 50), random.choice([-1, 1]) * random.uniform(10, 12)
    x, y = [(out, aside), (-out, aside), (aside, -out)][random.integers(3)]
    times = table["t"].unique().sort()
    return [
        table[[0] * len(own)].with_columns(
            pl.lit("car").alias("class"),
            t=own,
            x=pl.lit(x),
            y=pl.lit(y),
            route=pl.lit(None, pl.String),
            vehicle=pl.lit(None, table["vehicle"].dtype),
            true_class=pl.lit("car"),
            kind=pl.lit("parked"),
        )
        for start in np.arange(4) * len(times) // 4
        if len(own := times.slice(start, min(len(times) // 5, round(random.uniform(300, 1500)))))
    ]
