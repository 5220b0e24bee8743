"""Whatever the user gives, from recognising it to `Tracks`."""

import glob
import os
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gprf import progress
from gprf.errors import InputError
from gprf.readers import assembly, dates, folders, standard, tables
from gprf.readers.formats import read_source, ultralytics
from gprf.readers.ground import settle_space
from gprf.readers.joining import join
from gprf.readers.options import Options
from gprf.readers.recording import NotTracksError, Recording, listed
from gprf.readers.source import open_source
from gprf.readers.standard import standardise
from gprf.tracks import Tracks

_UNEXPECTED = (standard.NO_TIME, standard.NO_POSITION, assembly.SAME_TIME)
"""Reasons for leaving rows out that the user may not know of, and is told at once."""


def read(given: Any, options: Options) -> Tracks:
    if isinstance(given, Tracks):
        return given
    if options.time_zone is not None:
        dates.check_zone(options.time_zone)
    items = (
        [given]
        if _is_table(given)
        or isinstance(given, str | os.PathLike | dict | bytes)
        or not hasattr(given, "__iter__")
        else list(given)
    )
    if len(items) == 1 and isinstance(items[0], Tracks):
        return items[0]
    if not items:
        raise InputError("no track files were given")
    if all(map(_is_table, items)):
        recordings = [
            standardise(tables.from_frame(item, options), options, from_text=False) for item in items
        ]
        for number, recording in enumerate(recordings, 1):
            recording.name = f"table {number}"
        sources: tuple[str, ...] = ()
    elif all(isinstance(item, str | os.PathLike) for item in items):
        recordings = _read_paths([Path(item).expanduser() for item in items], options)
        sources = tuple(dict.fromkeys(recording.path for recording in recordings))
    else:
        raise InputError(f"expected paths, or polars or pandas frames; found {type(items[0]).__name__}")

    if options.homography is not None and len(recordings) > 1:
        # Rows are left out before joining, which remembers where each file's rows begin.
        for recording in recordings:
            if len(recording.table):
                settle_space(recording, options)
    whole, seams = join(recordings)
    recordings.clear()
    _require_points(whole)
    space = settle_space(whole, options)
    _require_points(whole)
    whole.inferred = list(dict.fromkeys(whole.inferred))
    tracks = assembly.assemble(whole, space, options, sources, seams)
    if unexpected := {reason: count for reason, count in whole.left_out.items() if reason in _UNEXPECTED}:
        progress.note(f"rows left out, of {tracks.reading.rows:,}: {_counts(unexpected)}")
    return tracks


def _is_table(item: Any) -> bool:
    return isinstance(item, pl.DataFrame | pl.LazyFrame | np.ndarray) or (
        hasattr(item, "reset_index") and hasattr(item, "columns")
    )


def _read_paths(given: list[Path], options: Options) -> list[Recording]:
    is_named: dict[Path, bool] = {}
    for path in given:
        # Windows' shells leave patterns to the program.
        matches = [] if os.path.lexists(path) else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
        for match in matches or [path]:
            is_folder = os.path.isdir(match)  # noqa: PTH112
            is_named |= dict.fromkeys(folders.track_files(match), False) if is_folder else {match: True}
    paths = list({os.path.realpath(path): path for path in is_named}.values())
    paths, copied = folders.without_copies(paths)

    recordings: list[Recording] = []
    passed_over: dict[Path, NotTracksError] = {}
    done = 0
    for _, neighbours in groupby(paths, key=lambda path: path.parent):
        files = list(neighbours)
        frames = ultralytics.label_files(files, options)
        recordings += [standardise(recording, options) for recording in ultralytics.read_frames(frames)]
        for path in sorted(set(files) - set(frames)):
            progress.stage("Reading", done := done + 1, len(paths) + 1)
            try:
                recording = read_source(open_source(path), options)
                recordings.append(standardise(recording, options, from_text=recording.format != "parquet"))
                recording.name = copied.get(path, recording.name)
            except NotTracksError as error:
                if is_named[path]:
                    raise
                passed_over[path] = error
    progress.stage("Reading", 1, 1)
    if not recordings:
        reason = f": {next(iter(passed_over.values()))}" if passed_over else ""
        raise InputError(f"found no tracks in {listed([str(path) for path in given], 3, 200)}{reason}")
    if copied:
        recordings[0].inferred.append(
            f"{len(copied)} sequence(s) are there once per detector, and are counted once."
        )
    if passed_over:
        sentence = f"passed over {len(passed_over):,} file(s) that hold no tracks: {listed([path.name for path in passed_over], 5)}"
        progress.note(sentence)
        recordings[0].inferred.append(f"P{sentence[1:]}.")
    return recordings


def _require_points(recording: Recording) -> None:
    if len(recording.table):
        return
    if not recording.left_out:
        raise InputError(f"{recording.path} has no rows of data")
    advice = ""
    if set(recording.left_out) <= {standard.NO_ID, standard.NO_TRACK}:
        advice = ". These are detections, not tracks: run a tracker on them first"
    raise InputError(f"{recording.path} has no usable rows: {_counts(recording.left_out)}{advice}")


def _counts(left_out: dict[str, int]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
