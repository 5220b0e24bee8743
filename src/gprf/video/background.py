"""Background subtraction that follows the exposure and does not learn from waiting vehicles.

OpenCV's ready-made subtractors learn every pixel at one rate: a queue melts into the road, and a change of
exposure turns the whole picture into foreground. This one is put together from OpenCV's image operations.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from gprf.video.decoding import Picture

Mask = NDArray[np.uint8]

LEAST_CONTRAST = 16.0
"""Of 255. Compression alone moves a still pixel by less."""
NOISE_FACTOR = 3.0
EDGE_FACTOR = 0.3
"""The share of a background edge's height that a trembling camera may move."""
SHADOW = 0.25
"""The share of its light that a pixel may lose to a soft shadow."""
GLARE = 0.06
"""The share of its light that a pixel may owe to a thinner cloud."""
BURNT = 245
"""A pixel this bright may be brighter than the camera can show, and does not follow the exposure."""
LESSON_SECONDS = 0.2
MEMORY_SECONDS = 5.0
PARKED_SECONDS = 300.0
"""A road user that has covered a pixel for this long joins the background."""
STRAY_SECONDS = 10.0
"""The same for a change that did not travel there, such as a patch of sun."""
UPSET_SHARE, UPSET_SECONDS = 0.6, 1.0
"""With so much changed for so long, the camera was turned or went over to infrared."""

_SQUARE = np.ones((3, 3), np.uint8)


class Background:
    def __init__(self, picture: Picture) -> None:
        self._start_from(picture)

    def changed(self, picture: Picture) -> Mask:
        """255 where `picture` shows something else than the background, in whatever light."""
        self._gain = self._exposure(picture)
        self.lit = cv2.transform(self._bytes, np.diag(self._gain))
        brighter = cv2.addWeighted(picture, 1 - GLARE, cv2.max(self.lit, self._burnt), -1, 0)
        darker = cv2.addWeighted(self.lit, 1 - SHADOW, picture, -1, LEAST_CONTRAST / 4)
        self._difference = _strongest(cv2.max(brighter, darker))
        return cv2.compare(self._difference, self._threshold, cv2.CMP_GT)

    def learn(self, picture: Picture, t: float, covered: Mask, held: Mask) -> None:
        """Learn from the pixels that are not `covered`. Those `held` by a road user wait the longest."""
        if self._learned_at is None:
            self._learned_at = self._calm_at = t
        elapsed = t - self._learned_at
        if elapsed < LESSON_SECONDS:
            return
        self._learned_at = t
        if cv2.countNonZero(covered) < UPSET_SHARE * covered.size:
            self._calm_at = t
        elif t - self._calm_at > UPSET_SECONDS:
            self._start_from(picture)
            return
        rate = min(0.5, elapsed / MEMORY_SECONDS)
        # Covered pixels too go over to the present light, so that they fit when the vehicle has left.
        self._mean = cv2.transform(self._mean, np.diag(self._gain))
        free = cv2.bitwise_not(cv2.dilate(covered, _SQUARE, iterations=2))
        cv2.accumulateWeighted(picture, self._mean, rate, free)
        cv2.accumulateWeighted(self._difference, self._noise, rate, free)
        self._age += np.where(held, np.float32(elapsed / PARKED_SECONDS), np.float32(elapsed / STRAY_SECONDS))
        self._age *= covered > 0
        if self._age.max() > 1:
            self._mean[self._age > 1] = picture[self._age > 1]
        self._refresh()

    def accept(self, picture: Picture, window: tuple[slice, slice], where: Mask) -> None:
        """Take part of `picture` as the background at once."""
        chosen = where > 0
        self._mean[window][chosen] = picture[window][chosen] / self._gain
        self._bytes[window] = cv2.convertScaleAbs(self._mean[window])

    def _start_from(self, picture: Picture) -> None:
        self._mean = picture.astype(np.float32)
        self._noise = np.zeros(picture.shape[:2], np.float32)
        self._age = np.zeros(picture.shape[:2], np.float32)
        self._learned_at: float | None = None
        self._refresh()

    def _refresh(self) -> None:
        self._bytes = cv2.convertScaleAbs(self._mean)
        self._burnt = cv2.threshold(self._bytes, BURNT, 255, cv2.THRESH_BINARY)[1]
        edges = cv2.morphologyEx(cv2.cvtColor(self._bytes, cv2.COLOR_BGR2GRAY), cv2.MORPH_GRADIENT, _SQUARE)
        noise = cv2.convertScaleAbs(self._noise, alpha=NOISE_FACTOR)
        self._threshold = cv2.addWeighted(edges, EDGE_FACTOR, noise, 1, LEAST_CONTRAST)

    def _exposure(self, picture: Picture) -> NDArray[np.float32]:
        """Each colour's gain: the median over a grid, so that traffic has no say in it."""
        step = max(1, max(picture.shape) // 40)
        now, before = picture[::step, ::step].reshape(-1, 3), self._mean[::step, ::step].reshape(-1, 3)
        telling = (before.min(axis=1) > 10) & (before.max(axis=1) < BURNT)
        if not telling.any():
            return np.ones(3, np.float32)
        ratios = np.maximum(now[telling], 1) / before[telling]
        return np.partition(ratios, len(ratios) // 2, axis=0)[len(ratios) // 2]


def _strongest(colours: Picture) -> Mask:
    blue, green, red = cv2.split(colours)
    return cv2.max(cv2.max(blue, green), red)
