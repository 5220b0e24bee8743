"""`gprf analyze`: the main job."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from gprf import video
from gprf.cli.filming import VIDEO_DEFAULTS, VideoOptions
from gprf.cli.reading import DEFAULTS, ReadOptions
from gprf.errors import InputError

if TYPE_CHECKING:
    from gprf.analysis import Analysis

_Repeated = Annotated[list[str] | None, Parameter(negative=())]


def analyze(
    paths: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    scene: Path | None = None,
    north: float | None = None,
    interval: float | None = None,
    recorded: _Repeated = None,
    title: str | None = None,
    background: Path | None = None,
    compare: Path | None = None,
    utdf: int | None = None,
    sumo: _Repeated = None,
    annotate: Path | None = None,
    label: str | None = None,
    method: Literal["flow", "paper"] = "flow",
    false_alarm_rate: float | None = None,
    reading: ReadOptions = DEFAULTS,
    filming: VideoOptions = VIDEO_DEFAULTS,
) -> None:
    """Find routes, counts and alerts in tracks or a video, and write a report.

    Parameters
    ----------
    paths
        Files of tracks, or videos, from one place.
    output
        The folder for report.html, scene.gprf, the tables and the workbook.
    scene
        Apply this scene, with the names given to it, instead of learning one.
    north
        Where north is, in degrees clockwise from the top of the picture (from +y on the ground). Movements
        are then named NBL, NBT and so on.
    interval
        The length of a counting interval in minutes (default 15), or in frames where there is no frame rate.
    recorded
        FROM/TO: when the camera was running; repeat for each period. By default it is inferred.
    title
        The site's name, for the report and the workbook.
    background
        A PNG or JPEG still of the scene, whose pixels are the tracks' coordinates.
    compare
        A manual count to set beside this one, as CSV or a workbook.
    utdf
        Also write UTDF volumes, for the intersection with this number.
    sumo
        LEG=IN,OUT, once for each leg: also write SUMO turn counts, with these edge ids.
    annotate
        For a video: also write this .mp4 file, with tracks, routes and alerts drawn in.
    label
        A column that names each track's route. By default the routes are found.
    method
        The default model, or the published one.
    false_alarm_rate
        The share of normal tracks that may be called anomalous (default 0.002).
    """
    from gprf import analysis, results
    from gprf.scene import FALSE_ALARM_RATE, load
    from gprf.traffic.compare import compare as set_beside
    from gprf.traffic.compare import read_manual_count

    # Whatever can be refused is refused before the long work.
    inputs = [path for path in (*paths, compare, background) if path is not None]
    names = results.RESULT_FILES[scene is not None :]
    results.check_folder(output, [*names, *(["comparison.csv"] if compare else [])], inputs)
    known = None if scene is None else load(scene)
    manual = None if compare is None else read_manual_count(compare)
    still = None if background is None else _picture(background)
    if annotate is not None:
        video.check_annotation(paths, annotate)

    if any(map(video.is_video, paths)):
        tracks = filming.track(paths, reading, output / "video-tracks.parquet")
        still = still or video.still(paths[0])
    else:
        tracks = reading.read(paths)
    result = analysis.analyze(
        tracks,
        known,
        north,
        label=label,
        method=method,
        false_alarm_rate=FALSE_ALARM_RATE if false_alarm_rate is None else false_alarm_rate,
        interval=interval,
        recorded=recorded or (),
        background=still,
    )
    comparison = None if manual is None else set_beside(result.tally, manual)
    result.write(output, title=title, comparison=comparison, utdf=utdf, sumo=sumo or ())
    print("\n".join(_summary(result)))
    if comparison is not None:
        print(comparison.summary)
    print(f"Report: {output / 'report.html'}")
    if annotate is not None:
        video.annotate(paths[0], tracks, annotate, scene=result.scene, alerts=result.alerts)
        print(f"Annotated video: {annotate}")


def _picture(path: Path) -> bytes:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(path, formats=["PNG", "JPEG"]) as picture:
            picture.load()
        return path.read_bytes()
    except UnidentifiedImageError as error:
        raise InputError(f"{path} is not a PNG or JPEG picture") from error
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _summary(result: "Analysis") -> list[str]:
    tally, statuses = result.tally, dict(result.trips["status"].value_counts().rows())
    others = ", ".join(f"{statuses[s]:,} {s}" for s in ("unassigned", "parked", "duplicate") if s in statuses)
    lines = [
        f"Tracks: {len(result.tracks):,}, on {len(set(result.scene.names)):,} routes",
        f"Trips counted: {len(tally.counted):,}, of which {tally.counted['repaired'].sum():,} repaired and "
        f"{tally.counted['doubtful'].sum():,} doubtful" + (f"; not counted: {others}" if others else ""),
    ]
    totals = dict(tally.counted["movement"].value_counts().rows())
    width = max(map(len, tally.approaches), default=0)
    for approach, movements in tally.approaches.items():
        lines.append(f"  {approach:<{width}}" + "".join(f"   {m} {totals.get(m, 0):>5,}" for m in movements))
    for peak in tally.peaks[:1]:
        factor = "" if peak.factor is None else f", factor {peak.factor:.2f}"
        lines.append(
            f"Peak hour: {tally.span_label(peak.start, peak.end)}, {peak.volume:,} {tally.subject}{factor}"
        )
    kinds = result.alerts["kind"].cast(str).value_counts().sort("count", "kind", descending=[True, False])
    lines.append(f"Anomalous tracks: {result.scores['anomalous'].sum():,}")
    lines.append("Alerts: " + (", ".join(f"{count:,} {kind}" for kind, count in kinds.rows()) or "none"))
    return lines
