"""Film simulated tracks. Run this file to make junction.mp4, which needs the video extra and SUMO."""

from pathlib import Path

import av
import cv2
import numpy as np
import polars as pl

BODIES = {"car": (4.5, 1.8, 1.4), "truck": (8, 2.4, 3), "bus": (12, 2.5, 3.1)}
"""Length, width and height in metres."""
PAINTS = [(grey,) * 3 for grey in range(25, 240, 30)] + [(40, 40, 175), (150, 75, 30), (60, 95, 45)]
"""Blue, green, red. Most cars are some grey, and some of those are close to the road's."""
GLASS, TYRES, ROAD = (52, 44, 38), (30, 30, 30), (104, 102, 100)
CORNERS = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2
VIEW_METRES = 84
"""Across the middle of the picture."""


class Camera:
    """It looks north at the centre from `height` up and `distance` back."""

    def __init__(self, size: tuple[int, int], height: float, distance: float) -> None:
        self.size, self.eye = size, np.array([0, -distance, height])
        reach = np.linalg.norm(self.eye)
        forward = -self.eye / reach
        self._axes = np.array([[1, 0, 0], np.cross(forward, [1, 0, 0]), forward])
        self._focal = size[0] * reach / VIEW_METRES

    def project(self, ground: np.ndarray, z: float = 0) -> np.ndarray:
        # What lies behind the camera is moved up to a line below the picture.
        ground = np.maximum(ground, [-np.inf, self.eye[1] - self.eye[2] / 2])
        seen = (np.column_stack([ground, np.full(len(ground), z)]) - self.eye) @ self._axes.T
        return self._focal * seen[:, :2] / seen[:, 2:] + np.divide(self.size, 2)


def film(
    table: pl.DataFrame,
    path: Path,
    fps: int,
    size: tuple[int, int] = (1280, 720),
    height: float = 60,
    distance: float = 25,
    seed: int = 0,
) -> Camera:
    """Write `table` (from `simulate` at the rate `fps`) as H.264, with shadows, noise and drifting light."""
    random, camera = np.random.default_rng(seed), Camera(size, height, distance)
    ground = _ground(camera, random)
    noises = [random.integers(0, 7, ground.shape, np.uint8) for _ in range(7)]
    paints = {track: PAINTS[random.integers(len(PAINTS))] for track in table["track_id"].unique().sort()}
    vehicles = _with_headings(table).with_columns(frame=(pl.col("t") * fps).round().cast(int))
    by_frame = vehicles.select("frame", "track_id", "class", "x", "y", "heading").rows_by_key("frame")
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, options={"preset": "superfast", "threads": "1"})
        stream.cctx.width, stream.cctx.height, stream.cctx.gop_size = *size, 4 * fps
        for frame in range(max(by_frame) + 1):
            picture = ground.copy()
            far_first = sorted(by_frame.get(frame, []), key=lambda v: -np.hypot(v[2], v[3] + distance))
            for track, kind, x, y, heading in far_first:
                _draw_vehicle(picture, camera, BODIES[kind], np.array([x, y]), heading, paints[track])
            light = 0.9 + 0.15 * np.sin(frame / fps / 7)
            picture = cv2.addWeighted(picture, light, noises[frame % len(noises)], 1, -3)
            planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    return camera


def _with_headings(table: pl.DataFrame) -> pl.DataFrame:
    dx, dy = pl.col("x").diff(), pl.col("y").diff()
    heading = pl.when(dx**2 + dy**2 > 0.05**2).then(pl.arctan2(dy, dx))
    return table.with_columns(heading=heading.forward_fill().backward_fill().over("track_id").fill_null(0))


def _ground(camera: Camera, random: np.random.Generator) -> np.ndarray:
    picture = np.full((*camera.size[::-1], 3), (80, 125, 95), np.uint8)
    _fill(picture, camera.project(CORNERS[:, ::-1] * 26), ROAD)
    for turn in (slice(None), slice(None, None, -1)):
        _fill(picture, camera.project((CORNERS * [130, 15])[:, turn]), ROAD)
    for turn in (slice(None), slice(None, None, -1)):
        for along in [*range(-62, -15, 5), *range(17, 64, 5)]:
            for aside in (-3.2, 0, 3.2):
                _fill(picture, camera.project((CORNERS * [3, 0.15] + [along, aside])[:, turn]), (215,) * 3)
    stains = cv2.resize(random.normal(1, 0.05, (40, 60)), camera.size, interpolation=cv2.INTER_CUBIC)
    return cv2.convertScaleAbs(picture * stains[..., None])


def _draw_vehicle(picture, camera, body, centre, heading, paint) -> None:
    length, width, tall = body
    turn = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
    outline = (CORNERS * [length, width]) @ turn + centre
    base, sill, roof = (camera.project(outline, z) for z in (0, 0.4, tall))
    _fill(picture, camera.project(outline + np.array([0.2, 0.15]) * tall), np.multiply(ROAD, 0.6))
    for low, high, colour in ((base, sill, TYRES), (sill, roof, np.multiply(paint, 0.7))):
        _fill(picture, cv2.convexHull(np.vstack([low, high]).astype(np.float32)), colour)
    _fill(picture, roof, paint)
    for along in (0.2, -0.3):
        window = (CORNERS * [0.6, 0.85 * width] + [along * length, 0]) @ turn + centre
        _fill(picture, camera.project(window, tall), GLASS)


def _fill(picture, polygon, colour) -> None:
    cv2.fillConvexPoly(picture, (polygon * 16).astype(np.int32), [int(c) for c in colour], cv2.LINE_AA, 4)


if __name__ == "__main__":
    from sumo_scenes import simulate

    film(simulate("junction", 300, rate=10), Path("junction.mp4"), 10, (960, 540))
