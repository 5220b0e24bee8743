"""The main job: from tracks to routes, trips, counts and alerts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gprf import progress
from gprf.errors import InputError
from gprf.files import PathLike, write_csv
from gprf.results import RESULT_FILES, check_folder, writing_together
from gprf.scene import FALSE_ALARM_RATE, Method, Scene, learn, load
from gprf.tracks import Tracks
from gprf.traffic.assignment import Assignment, Movements
from gprf.traffic.counts import Tally, count_trips
from gprf.traffic.kinds import kinds_of
from gprf.traffic.motion import Outlines, norm
from gprf.traffic.naming import checked_north, oriented
from gprf.traffic.repair import Repair, repair
from gprf.traffic.survey import offset_from
from gprf.traffic.trips import fitting_routes, trips_table

if TYPE_CHECKING:
    from gprf.traffic.compare import Comparison

_MANY_UNASSIGNED = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    scene: Scene
    tracks: Tracks
    """The input, on the scene's ground."""
    scores: pl.DataFrame
    """A row per track, as `Scene.score` gives it."""
    trips: pl.DataFrame
    paths: Tracks
    """The points of the trips: track `i` is row `i` of `trips`."""
    tally: Tally
    alerts: pl.DataFrame
    notes: tuple[str, ...]
    """What a reader of the counts should know."""

    @property
    def counts(self) -> pl.DataFrame:
        return self.tally.counts

    def __repr__(self) -> str:
        counted, movements = len(self.tally.counted), self.tally.counted["movement"].n_unique()
        return f"<Analysis: {counted:,} trips counted on {movements} movements, {len(self.alerts):,} alerts>"

    def write(
        self,
        folder: PathLike,
        *,
        title: str | None = None,
        comparison: Comparison | None = None,
        utdf: int | None = None,
        sumo: Sequence[str] = (),
    ) -> list[Path]:
        """Write the report, the scene, the tables and the workbook: all of them, or on failure none.

        `comparison` comes from `gprf.traffic.compare.compare`. `utdf` is the intersection's number for UTDF
        volumes, and `sumo` holds LEG=IN,OUT for each leg, with SUMO's edge ids, for its turn counts.
        """
        from gprf.report.analysis import write_report
        from gprf.traffic.exports import write_sumo, write_utdf
        from gprf.traffic.workbook import write_workbook

        progress.stage("writing the results")
        check_folder(folder, RESULT_FILES[1:], self.tracks.reading.sources)
        tables = {"tracks": self.scores, "trips": self.trips, "counts": self.counts, "alerts": self.alerts}
        if comparison is not None:
            tables["comparison"] = comparison.table
        with writing_together(folder) as (scratch, written):
            if utdf is not None:
                write_utdf(self.tally, scratch / "counts.utdf.csv", utdf)
            if sumo:
                write_sumo(self.tally, scratch / "counts.sumo.xml", sumo)
            self.scene.save(scratch / "scene.gprf")
            for name, table in tables.items():
                write_csv(table, scratch / f"{name}.csv")
            write_workbook(self.tally, scratch / "counts.xlsx", title, comparison)
            write_report(self, scratch / "report.html", title, comparison)
        return written


def analyze(
    tracks: Tracks,
    scene: Scene | PathLike | None = None,
    north: float | None = None,
    *,
    label: str | None = None,
    method: Method = "flow",
    false_alarm_rate: float = FALSE_ALARM_RATE,
    interval: float | None = None,
    recorded: Sequence[str] = (),
    background: bytes | None = None,
) -> Analysis:
    """Repair the tracks into trips, learn the scene from them unless one is given, and count.

    `north` is in degrees clockwise from the top of the picture, and gives movements names such as NBL.
    `label` and `method` are as for `learn`. `interval` is in minutes (15), or in frames where there is no
    frame rate. `recorded` gives the periods of recording as FROM/TO. `background` is a PNG or JPEG still.
    """
    if not isinstance(tracks, Tracks):
        raise InputError(f"analyze takes Tracks, not {type(tracks).__name__}; use gprf.read_tracks first")
    if not 0 < false_alarm_rate < 1:
        raise InputError(f"the false alarm rate is {false_alarm_rate}; expected a share between 0 and 1")
    if not len(tracks):
        raise InputError("there are no tracks to analyze")
    progress.stage("joining broken tracks")
    if scene is None:
        checked_north(north, tracks.space)
        repaired = repair(tracks)
        learned = learn(_teachers(repaired, label), label, method, north=north)
    else:
        if label is not None or method != "flow":
            raise InputError("a label column or a method is for learning, but a scene was given; drop one")
        learned = _turned(scene if isinstance(scene, Scene) else load(scene), north, tracks)
        tracks = learned.adopt(tracks)
        repaired = repair(tracks, learned.layout)
    if background is not None:
        learned = replace(learned, background=background)

    progress.stage("counting")
    paths, layout = repaired.paths, learned.layout
    movements, outlines, kinds = Movements(layout), repaired.outlines(layout.step), kinds_of(paths.classes)
    found = movements.assign(paths, outlines, kinds)
    scores = learned.score(tracks, false_alarm_rate=false_alarm_rate)
    trips = trips_table(repaired, outlines, movements, found, _routes(learned, repaired, scores, found))
    tally = count_trips(trips, tracks, layout, interval, recorded)
    notes = (*_notes(learned, trips, outlines, kinds, scene is not None), *tally.notes)
    for note in notes:
        progress.note(note)
    return Analysis(learned, tracks, scores, trips, paths, tally, _alerts(learned, repaired, trips), notes)


def _turned(scene: Scene, north: float | None, tracks: Tracks) -> Scene:
    """The scene, with compass names for this north if one is given."""
    if north is None:
        return scene
    space = replace(scene.space, y_axis=scene.space.y_axis or tracks.space.y_axis)
    layout = oriented(scene.layout, checked_north(north, space), space.y_axis == "up")
    return replace(scene, space=space, layout=layout)


def _teachers(repaired: Repair, label: str | None) -> Tracks:
    """The trips to learn from: without second boxes, and without what only stood about."""
    if label is not None and label not in repaired.tracks.table.columns:
        repaired.tracks.per_track(label)  # names the columns that there are
    paths = repaired.paths
    reach = norm(
        np.maximum.reduceat(paths.xy, paths.offsets[:-1]) - np.minimum.reduceat(paths.xy, paths.offsets[:-1])
    )
    chosen = ~repaired.duplicate & (reach >= 0.05 * np.quantile(reach, 0.9))
    return repaired.take(np.flatnonzero(chosen), () if label is None else (label,))


def _routes(scene: Scene, repaired: Repair, scores: pl.DataFrame, found: Assignment) -> pl.Series:
    """Each trip's likeliest route."""
    routes = scores["route"].gather(repaired.pieces.track[repaired.first_piece])
    changed = np.flatnonzero(repaired.repaired)
    if len(changed):
        routes = routes.scatter(changed, scene.score(repaired.take(changed))["route"])
    return fitting_routes(scene.layout, routes, found)


def _alerts(scene: Scene, repaired: Repair, trips: pl.DataFrame) -> pl.DataFrame:
    """Alerts on the trips, so that a tracker's faults raise none, under the id that each had at the time."""
    alerts = scene.alerts(repaired.paths)
    trip = alerts["track_id"].to_numpy()
    real = trips["status"].is_in(["counted", "unassigned"]).to_numpy()[trip]
    moments = alerts["t"].dt.epoch("us") / 1e6 if scene.clock.dated else alerts["t"]
    keys = repaired.tracks.keys[repaired.track_at(trip, moments.to_numpy())]
    columns = alerts.drop(repaired.paths.keys.columns).with_columns(trip_id=pl.Series(trip, dtype=pl.Int64))
    return keys.hstack(columns).filter(real)


def _notes(
    scene: Scene, trips: pl.DataFrame, outlines: Outlines, kinds: np.ndarray, reused: bool
) -> list[str]:
    layout, notes = scene.layout, []
    if not layout.legs:
        return ["No entries and exits were found, so nothing is counted: too few tracks cross the scene."]
    long = outlines.sizes * layout.step > 0.25 * layout.length
    lost = int((trips["status"].to_numpy()[long] == "unassigned").sum())
    offset = offset_from(layout, outlines, kinds) if reused else 0.0
    if (
        offset is None
        or offset > max(3 * layout.offset, layout.length / 100)
        or (reused and lost > max(2, 0.5 * long.sum()))
    ):
        notes.append(
            "The scene no longer fits: these tracks do not lie on its lanes. If the camera has moved, the "
            "counts and alerts may be wrong; run again without the scene to learn a new one."
        )
    elif lost > _MANY_UNASSIGNED * long.sum():
        notes.append(
            f"{lost:,} of {long.sum():,} longer trips could not be given a movement, so the counts are too "
            "low. trips.csv gives the reason for each."
        )
    for name in dict.fromkeys(movement.name for movement in layout.movements if movement.forbidden):
        if count := int((trips["movement"] == name).sum()):
            notes.append(f"{name} is forbidden, and was made {count:,} time{'s' * (count != 1)}.")
    return notes
