"""Each command and public function on a small, a usual and a tenfold input, and on two awkward shapes."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import GPRF, Row, best_time, run
from simulate import damage, simulate

import gprf

VEHICLES = (60, 1200, 12_000)


def junction(vehicles: int) -> pl.DataFrame:
    """An hour of broken tracks, cut short or repeated with a nudge."""
    hour = damage(simulate("junction", 3600))[0].drop("vehicle")
    random, ids = np.random.default_rng(0), hour["track_id"]
    hours = [
        hour.with_columns(
            pl.col("track_id") + 10_000 * number,
            (pl.col("t") + 3700 * number).round(1),
            *((pl.col(axis) + random.normal(0, 0.1, ids.max() + 1)[ids]).round(3) for axis in "xy"),
        )
        for number in range(-(-vehicles // 1200))
    ]
    return pl.concat(hours).filter(pl.col("t") < 3700 * vehicles / 1200).sort("t")


def arcs(routes: int, tracks: int, points: int) -> pl.DataFrame:
    """Bowed paths between places on a circle."""
    random = np.random.default_rng(0)
    start, turn = random.uniform(0, 2 * np.pi, routes), random.uniform(1.5, 4.8, routes)
    track, step = np.divmod(np.arange(tracks * points), points)
    a, b, s = np.exp(1j * start)[track % routes], np.exp(1j * (start + turn))[track % routes], step / points
    z = 100 * (a * (1 - s) ** 2 + b * s**2) + random.normal(0, 0.5, (tracks, 2)).view(complex)[track, 0]
    return pl.DataFrame({"track_id": track, "t": 5.0 * track + 20 * s, "x": z.real, "y": z.imag})


def works(table: pl.DataFrame, folder: Path) -> dict[str, Callable[[], object]]:
    path, saved = folder / "tracks.csv", folder / "scene.gprf"
    table.write_csv(path)
    tracks = gprf.read_tracks(path)
    scene, heads = gprf.analyze(tracks).scene, tracks.heads(0.5)
    scene.save(saved)
    return {
        "`read_tracks`": lambda: gprf.read_tracks(path),
        "`learn`": lambda: gprf.learn(tracks),
        "`Scene.score`": lambda: scene.score(tracks),
        "`Scene.forecast`": lambda: scene.forecast(heads),
        "`Scene.alerts`": lambda: scene.alerts(tracks),
        "`analyze`": lambda: gprf.analyze(tracks),
        "`audit_linearity`, with keyframes": lambda: gprf.audit_linearity(tracks).keyframes,
        "`gprf info`": lambda: run(*GPRF, "info", path),
        "`gprf learn`": lambda: run(*GPRF, "learn", path, "-o", folder / "learned.gprf"),
        "`gprf score`": lambda: run(*GPRF, "score", saved, path),
        "`gprf routes`": lambda: run(*GPRF, "routes", saved),
        "`gprf analyze`": lambda: run(*GPRF, "analyze", path, "-o", folder / "out"),
        "`gprf evaluate`": lambda: run(*GPRF, "evaluate", path, "--label", "route"),
        "`gprf linearity`": lambda: run(*GPRF, "linearity", path),
        "`gprf watch`": lambda: run(*GPRF, "watch", saved, path, "--replay", "inf"),
    }


def measure() -> list[Row]:
    times: dict[str, list[float]] = {}
    for vehicles in VEHICLES:
        with TemporaryDirectory() as name:
            for work, do in works(junction(vehicles), Path(name)).items():
                times.setdefault(work, []).append(do() if work.startswith("`gprf") else best_time(do, 2))
    rows = [
        Row(f"{work}, 12,000 vehicles (60: {small:.2g} s)", "1,200", large, usual, 12, at_most=True)
        for work, (small, usual, large) in times.items()
    ]
    shapes = {
        "300 routes": ("30 routes", (30, 600, 100), (300, 6000, 100)),
        "tracks of 100,000 points": ("10,000 points", (4, 40, 10_000), (4, 40, 100_000)),
    }
    for shape, (peer, *sizes) in shapes.items():
        usual, large = (best_time(lambda size=size: gprf.analyze(arcs(*size)), 1) for size in sizes)
        rows.append(Row(f"`analyze`, {shape}", peer, large, usual, 12, at_most=True))
    return rows
