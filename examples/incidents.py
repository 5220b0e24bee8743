"""Turn some of a simulated scene's vehicles into incidents."""

import numpy as np
import polars as pl

KINDS = ("wrong_way", "u_turn", "stopped", "weaving", "off_route", "speeding")
KEEP_THEIR_ROUTE = ("stopped", "weaving", "speeding")
CRUISE = 9.0
"""Metres a second."""


def inject_incidents(
    table: pl.DataFrame, each: int = 3, seed: int = 0, kinds: tuple[str, ...] = KINDS
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tracks with `each` cars changed for every kind, and the truth: `track_id, incident, onset`.

    The truth has a row per track, with nulls for the normal ones. Other vehicles do not react.
    """
    random = np.random.default_rng(seed)
    cars = table.filter(pl.col("class") == "car")["track_id"].unique().sort().to_numpy()
    chosen = random.choice(cars, each * len(kinds), replace=False)
    changed, incidents = [], []
    for track_id, kind in zip(chosen.tolist(), kinds * each, strict=True):
        own = table.filter(pl.col("track_id") == track_id)
        t, xy = own["t"].to_numpy(), own.select("x", "y").to_numpy()
        step = float(np.median(np.diff(t)))
        path, onset = _drive(kind, xy, step, random)
        changed.append(
            own[[0] * len(path)].with_columns(
                t=pl.Series((t[0] + np.arange(len(path)) * step).round(6)),
                x=pl.Series(path[:, 0].round(3)),
                y=pl.Series(path[:, 1].round(3)),
                route=pl.when(kind in KEEP_THEIR_ROUTE).then("route"),
            )
        )
        incidents.append((track_id, kind, round(t[0] + onset * step, 6)))
    tracks = pl.concat([table.filter(~pl.col("track_id").is_in(chosen.tolist())), *changed])
    schema = {"track_id": table["track_id"].dtype, "incident": pl.String, "onset": pl.Float64}
    truth = table.select(pl.col("track_id").unique().sort()).join(
        pl.DataFrame(incidents, schema, orient="row"), on="track_id", how="left", maintain_order="left"
    )
    return tracks.sort("track_id", "t"), truth


def _drive(kind: str, xy: np.ndarray, step: float, random: np.random.Generator) -> tuple[np.ndarray, int]:
    """The changed positions, one every `step` seconds, and the index of the first that is odd."""
    along = _travelled(xy)
    length = along[-1]
    if kind == "wrong_way":
        return _at_speed(xy[::-1], CRUISE * step), 0
    if kind == "speeding":
        return _at_speed(xy, random.uniform(26, 32) * step), 0
    if kind == "stopped":
        # On the way out, where nobody queues.
        halt = int(np.searchsorted(along, random.uniform(0.75, 0.85) * length))
        braking = 1 - np.arange(0, 1, step / 3)
        halt = min(halt, len(xy) - 2 - int(braking.sum()))
        pace = np.concatenate([np.ones(halt), braking, np.zeros(round(45 / step)), braking[::-1]])
        index = np.cumsum(np.concatenate([pace, np.ones(len(xy))]))
        index = index[index <= len(xy) - 1]
        return _interpolate(index, np.arange(len(xy)), xy), halt + len(braking)
    left = _left(xy, along)
    if kind == "weaving":
        since = np.maximum(along - 0.15 * length, 0)
        sway = random.uniform(1.3, 1.8) * np.sin(2 * np.pi * since / random.uniform(20, 28))
        return xy + left * sway[:, None], int(np.argmax(since > 0))
    if kind == "off_route":
        since = np.maximum(along - random.uniform(0.6, 0.7) * length, 0)
        veer = 0.6 * (np.hypot(since, 6) - 6)
        return xy - left * veer[:, None], int(np.argmax(since > 0))
    if kind == "u_turn":
        turn = int(np.searchsorted(along, random.uniform(0.2, 0.28) * length))
        radius, side = 3.5, left[turn]
        ahead = np.array([side[1], -side[0]])
        angles = np.arange(0, np.pi, 3.5 * step / radius)[1:, None]
        arc = xy[turn] + radius * (np.sin(angles) * ahead + (1 - np.cos(angles)) * side)
        since = np.arange(0, along[turn] / 3.5, step)
        away = 3.5 * since + 0.8 * since**2
        back = xy[turn] + 2 * radius * side - away[away < along[turn], None] * ahead
        return np.vstack([xy[: turn + 1], arc, back]), turn
    raise ValueError(f"the kind is {kind!r}; expected one of {KINDS}")


def _travelled(xy: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(xy, axis=0).T))])


def _interpolate(wanted: np.ndarray, known: np.ndarray, xy: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(wanted, known, values) for values in xy.T])


def _at_speed(xy: np.ndarray, stride: float) -> np.ndarray:
    along = _travelled(xy)
    return _interpolate(np.arange(0, along[-1], stride), along, xy)


def _left(xy: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Unit vectors to the driver's left, which hold steady while the vehicle stands."""
    ahead = _interpolate(along + 2, along, xy) - _interpolate(along - 2, along, xy)
    return ahead[:, ::-1] * [-1, 1] / np.hypot(*ahead.T)[:, None]
