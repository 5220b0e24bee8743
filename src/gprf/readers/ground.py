"""The ground that tracks are modelled on: the input's plane, a map projection, or a homography's image."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from gprf.errors import InputError
from gprf.readers.options import Options
from gprf.readers.recording import Recording
from gprf.readers.source import open_source
from gprf.space import Floats, Space

BEYOND_HORIZON = "beyond the homography's horizon"
_EXPECTED = "expected a 3x3 matrix, or four or more rows of picture x, picture y, ground x, ground y"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_METRES_IN = {"cm": 100, "mm": 1000}
_WORST_FIT = 0.1
"""Pairs that the best homography misses by more than this share of their spread hold a mistake."""


def settle_space(recording: Recording, options: Options) -> Space:
    """The space of the recording's points."""
    if options.homography is not None:
        return _rectified(recording, options)
    if recording.unit == "degrees":
        recording.inferred.append(
            "Longitude and latitude are projected to metres; results are given in degrees."
        )
        return _projected(*(recording.table[name].to_numpy() for name in "xy"))
    assert recording.unit not in ("cm", "mm")
    return Space(recording.unit, recording.y_axis, recording.north)


def leave_out_beyond_horizon(recording: Recording, space: Space) -> None:
    if space.homography is not None:
        a, b, c = space.homography[6:]
        depth = a * recording.table["x"] + b * recording.table["y"] + c
        recording.leave_out((depth <= 0).to_numpy(), BEYOND_HORIZON)


def _projected(longitude: Floats, latitude: Floats) -> Space:
    # The mean direction is right on both sides of the date line. Rounding frees it from the rows' order.
    middle = np.angle(np.exp(1j * np.radians(longitude)).sum(), deg=True)
    return Space("m", "up", 0.0, origin=(round(float(middle), 3), round(float(latitude.mean()), 3)))


def _rectified(recording: Recording, options: Options) -> Space:
    if recording.unit == "degrees":
        raise InputError(
            f"{recording.path} is in degrees already; a homography is for positions in a picture"
        )
    name, numbers = _numbers(options.homography)
    picture = recording.table.select("x", "y").to_numpy()
    north = None
    if numbers.shape == (3, 3):
        if options.unit == "degrees":
            raise InputError(f"{name} is a matrix; for ground in degrees, give point pairs")
        matrix, seen = numbers, picture
    else:
        seen, ground = numbers[:, :2], numbers[:, 2:]
        if options.unit == "degrees":
            if (np.abs(ground) > (360, 90)).any():
                raise InputError(
                    f"{name}: with --unit degrees, a row is picture x, picture y, longitude, latitude"
                )
            ground, north = _projected(*ground.T).to_ground(ground), 0.0
        matrix = fit_homography(seen, ground, name)
    scaled = matrix / np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-300)
    if np.linalg.matrix_rank(scaled) < 3:
        raise InputError(f"{name} maps the whole picture onto a line; check its numbers")
    # With the sign that makes depth positive on the ground's side, the determinant tells whether it mirrors.
    matrix = matrix * (1 if np.median(seen @ matrix[2, :2] + matrix[2, 2]) > 0 else -1)
    matrix[:2] /= _METRES_IN.get(options.unit or "", 1)
    y_axis = "up" if np.linalg.det(matrix) < 0 else recording.y_axis or "down"
    if north is not None and y_axis == "down":
        raise InputError(f"{name} mirrors the scene; the longitude comes before the latitude")
    if options.unit is None:
        recording.inferred.append("The homography's ground is taken to be in metres (--unit).")
    unit = options.unit if options.unit in ("ft", "px") else "m"
    return Space(unit, y_axis, north, homography=tuple(matrix.ravel().tolist()))


def fit_homography(picture: Floats, ground: Floats, name: str = "the homography") -> Floats:
    """The normalised direct linear transform (Hartley and Zisserman, algorithm 4.2)."""
    in_line = InputError(
        f"{name}: the points do not fix a homography; four are needed, no three of them in a line"
    )
    if not (np.ptp(picture, axis=0).all() and np.ptp(ground, axis=0).all()):
        raise in_line
    (source, from_picture), (target, from_ground) = _normalised(picture), _normalised(ground)
    zeros = np.zeros_like(source)
    equations = np.block(
        [[source, zeros, -target[:, :1] * source], [zeros, source, -target[:, 1:2] * source]]
    )
    _, strengths, directions = np.linalg.svd(np.vstack([equations, np.zeros(9)]), full_matrices=False)
    fitted = directions[-1].reshape(3, 3)
    if strengths[7] < 1e-6 * strengths[0] or np.linalg.cond(fitted) > 1e6:
        raise in_line
    mapped = source @ fitted.T
    if not ((mapped[:, 2] > 0).all() or (mapped[:, 2] < 0).all()):
        raise InputError(f"{name}: no camera sees these points so; check that each row pairs the same spot")
    misses = np.hypot(*(mapped[:, :2] / mapped[:, 2:] - target[:, :2]).T)
    if misses.max() > _WORST_FIT * 2**0.5:
        raise InputError(f"{name}: the pairs disagree, pair {misses.argmax() + 1} the most; check them")
    return np.linalg.inv(from_ground) @ fitted @ from_picture


def _normalised(points: Floats) -> tuple[Floats, Floats]:
    centre = points.mean(axis=0)
    scale = 2**0.5 / np.hypot(*(points - centre).T).mean()
    transform = np.array([[scale, 0, -scale * centre[0]], [0, scale, -scale * centre[1]], [0, 0, 1]])
    return np.column_stack([(points - centre) * scale, np.ones(len(points))]), transform


def _numbers(given: Any) -> tuple[str, Floats]:
    name = "the homography"
    if isinstance(given, str | os.PathLike):
        name, given = str(given), _file_rows(Path(given))
    try:
        numbers = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} has rows of unequal length, or text; {_EXPECTED}") from error
    if numbers.size == 9:
        numbers = numbers.reshape(3, 3)
    elif numbers.ndim == 3 and numbers.shape[1:] == (2, 2):
        numbers = numbers.reshape(-1, 4)
    elif numbers.ndim == 3 and numbers.shape[::2] == (2, 2):
        numbers = np.hstack(list(numbers))
    is_pairs = numbers.ndim == 2 and numbers.shape[1] == 4 and len(numbers) >= 4
    if not (is_pairs or numbers.shape == (3, 3)) or not (np.abs(numbers) < 1e15).all():
        raise InputError(f"{name} has {' by '.join(map(str, numbers.shape)) or 'no'} numbers; {_EXPECTED}")
    return name, numbers


def _file_rows(path: Path) -> Any:
    source = open_source(path)
    if source.data.lstrip().startswith((b"[[", b"[\n", b"[ ")) and b"," in source.data:
        from gprf.readers.records import load

        return load(source)
    rows = []
    for line in source.data.decode(errors="replace").replace("\N{MINUS SIGN}", "-").splitlines():
        line = line.partition("#")[0]
        if ";" in line.strip(" ;") or ("." not in line and re.search(r"\d,\d+\s+[+-]?\d", line)):
            line = line.replace(",", ".")
        # Names of points, and a header, are words; they may hold digits, as P1 does.
        numbers = [float(cell) for cell in re.split(r"[\s,;\[\]\"]+", line) if re.fullmatch(_NUMBER, cell)]
        if len(numbers) >= 3:
            rows.append(numbers)
    return rows
