"""Errors on simulated scenes, for docs/accuracy.md. The tests hold the quick ones to those figures."""

import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import gprf

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from simulate import damage, inject_incidents, simulate, through_camera


class Case(NamedTuple):
    kind: str = "junction"
    rate: float = 10
    vehicles: int = 400
    camera: bool = False


CASES = {
    "junction": Case(),
    "roundabout": Case("roundabout"),
    "T-junction": Case("tee"),
    "camera's perspective": Case(camera=True),
    "2 frames a second": Case(rate=2),
    "30 frames a second": Case(rate=30),
    "50 tracks": Case(vehicles=50),
    "50,000 tracks": Case(rate=2, vehicles=50_000),
}
COLUMNS = {
    "half": "Wrong route, half seen",
    "whole": "Whole",
    "mixed": "In another movement's route, no labels",
    "miscount": "Miscount, broken tracks",
    "blind": "And a blind spot",
    "missed": "Incidents missed",
    "false": "Normal vehicles alerted",
    "forecast": "Forecast error, of constant velocity's",
}


def errors(case: Case, seed: int = 10) -> dict[str, float]:
    """Each is a share. Everything but the counts is learned from one run and tested on another."""
    per_hour = 800 if case.kind != "junction" else 1200
    known, others = (
        simulate(case.kind, 3600 * case.vehicles / per_hour, case.rate, seed + k, per_hour) for k in (0, 1)
    )

    def seen(table: pl.DataFrame) -> gprf.Tracks:
        table = table.drop("vehicle", strict=False)
        if case.camera:
            return gprf.read_tracks(through_camera(table, boxes=True)[0])
        return gprf.read_tracks(table, y_axis="up")

    first, second = seen(known), seen(others)
    true, labelled, scene = second.per_track("route"), gprf.learn(first, label="route"), gprf.learn(first)
    groups = scene.score(second).select("route", true=true).group_by("route", "true").len()
    odd, truth = inject_incidents(others, each=min(5, case.vehicles // 25), seed=seed)
    alerts = scene.alerts(seen(odd)).join(truth, "track_id")
    incidents = truth["incident"].count()
    return {
        "half": labelled.score(second.heads(0.5), partial=True)["route"].ne_missing(true).mean(),
        "whole": labelled.score(second)["route"].ne_missing(true).mean(),
        "mixed": 1 - groups.drop_nulls().group_by("route").agg(pl.max("len"))["len"].sum() / len(second),
        "miscount": miscount(seen(damage(known, seed, swaps=5)[0]), first),
        "blind": miscount(seen(damage(known, seed, blind=(8, -8, 9))[0]), first),
        "missed": 1 - alerts.filter(kind=pl.col("incident"))["track_id"].n_unique() / incidents,
        "false": alerts.filter(pl.col("incident").is_null())["track_id"].n_unique()
        / (len(truth) - incidents),
        "forecast": forecast_ratio(scene, second),
    }


def miscount(tracks: gprf.Tracks, whole: gprf.Tracks) -> float:
    """The movements' names must be right too. In a picture, north is as the camera sees it."""
    north = 0 if whole.space.y_axis == "up" else -35
    trips = gprf.analyze(tracks, north=north).trips.filter(status="counted")
    true, counted = Counter(whole.per_track("route")), Counter(trips["movement"])
    return ((true - counted).total() + (counted - true).total()) / true.total()


def forecast_ratio(scene: gprf.Scene, tracks: gprf.Tracks, horizon: float = 3) -> float:
    heads = tracks.heads(0.6)
    best = scene.forecast(heads, [horizon]).unique("track_id", keep="first", maintain_order=True)
    misses = []
    for track, guess in enumerate(best.select("x", "y").to_numpy()):
        own, now = tracks.rows(track), heads.t[heads.rows(track)][-1]
        if now + horizon <= tracks.t[own][-1]:
            times = [now - 0.5, now, now + horizon]
            before, here, then = np.transpose([np.interp(times, tracks.t[own], v) for v in tracks.xy[own].T])
            misses.append(np.linalg.norm([guess - then, here + 2 * horizon * (here - before) - then], axis=1))
    return float(np.divide(*np.mean(misses, axis=0)))


if __name__ == "__main__":
    print(f"| Scene | {' | '.join(COLUMNS.values())} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name, case in CASES.items():
        found = errors(case, *map(int, sys.argv[1:]))
        print(f"| {name} | " + " | ".join(f"{100 * found[column]:.1f}" for column in COLUMNS) + " |")
