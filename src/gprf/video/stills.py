"""A picture of the scene without its traffic."""

import itertools

import cv2
import numpy as np

from gprf.video.decoding import Picture, Video

SAMPLES = 15
SPAN_SECONDS = 300.0
"""Longer than a few cycles of a signal, and too short for the daylight to change much."""
SHORT_SPAN_SECONDS = 20.0
"""The span where frames must be decoded one by one, because there are few keyframes to seek to."""


def empty_scene(video: Video, shrink: int = 1) -> Picture:
    """Each pixel's median over frames from the first minutes. It opens the file anew."""
    span = min(video.duration or 0.0, SPAN_SECONDS)
    with Video(video.source) as again:
        times = np.linspace(0, span, SAMPLES, endpoint=False).tolist()
        samples = [again.picture(raw, shrink) for raw in again.keyframes(times)]
    if len(samples) < SAMPLES // 2:
        stride = max(1, int(min(span or np.inf, SHORT_SPAN_SECONDS) * video.fps / SAMPLES))
        with Video(video.source) as again:
            frames = itertools.islice(again.frames(stride), SAMPLES)
            samples = [again.picture(frame.raw, shrink) for frame in frames]
    return _median(samples)


def as_jpeg(picture: Picture) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _median(pictures: list[Picture]) -> Picture:
    """Half a bubble sort of whole pictures: ten times as fast as `np.median`, and in place."""
    for end in range(len(pictures) - 1, len(pictures) // 2 - 1, -1):
        for low, high in itertools.pairwise(pictures[: end + 1]):
            least = np.minimum(low, high)
            np.maximum(low, high, out=high)
            low[:] = least
    return pictures[len(pictures) // 2]
