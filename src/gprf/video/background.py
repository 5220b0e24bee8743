"""Background subtraction that follows the exposure and does not learn from waiting vehicles.

OpenCV's ready-made subtractors learn every pixel at one rate: a queue melts into the road, and a change of
exposure turns the whole picture into foreground. This one is put together from OpenCV's image operations.
"""

import math
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from gprf.video.decoding import Picture

Mask = NDArray[np.uint8]

LEAST_CONTRAST = 14.0
"""Of 255. Compression alone moves a still pixel by less."""
FAINT_CONTRAST = 3.0
CLEAR_CONTRAST = 15.0
"""A road user stands out by so much more somewhere, if only at its windows or wheels."""
NOISE_FACTOR = 2.0
FIRST_NOISE = 4.0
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
UPSET_SHARE, UPSET_SECONDS = 0.6, 1.0
"""With so much changed for so long, the camera was turned or went over to infrared."""

_SQUARE = np.ones((3, 3), np.uint8)
_BRIDGE = np.ones((17, 17), np.uint8)


class Cover(IntEnum):
    """What hides the background at a pixel."""

    FREE = 0
    GHOST = 1
    """Nothing: it is the background that holds a vehicle, which has left."""
    STRAY = 2
    """A change that did not travel there, such as a patch of sun."""
    ROAD_USER = 3


PATIENCE_SECONDS = {Cover.GHOST: 1.0, Cover.STRAY: 10.0, Cover.ROAD_USER: 300.0}
"""After so long, the cover joins the background."""


class Background:
    _mean: NDArray[np.float32]
    _noise: NDArray[np.float32]
    _age: NDArray[np.float32]
    _bytes: Picture
    _burnt: Picture
    _threshold: Mask
    _learned_at: float

    def __init__(self, picture: Picture) -> None:
        self._start_from(picture)

    def changed(self, picture: Picture) -> Mask:
        """255 where `picture` shows something else than the background, in whatever light."""
        self._gain = self._exposure(picture)
        self.lit = cv2.transform(self._bytes, np.diag(self._gain))
        brighter = cv2.addWeighted(picture, 1 - GLARE, cv2.max(self.lit, self._burnt), -1, 0)
        darker = cv2.addWeighted(self.lit, 1 - SHADOW, picture, -1, 0)
        difference = _strongest(cv2.max(brighter, darker))
        self._apart = apart = _strongest(cv2.absdiff(picture, self.lit))
        self.clear = cv2.compare(apart, cv2.add(self._threshold, CLEAR_CONTRAST), cv2.CMP_GT)
        # A soft shadow has no sharp edge, and a car the colour of the road has little else.
        sharp = cv2.subtract(apart, cv2.erode(apart, _SQUARE))
        changed = cv2.compare(cv2.max(difference, sharp), self._threshold, cv2.CMP_GT)
        changed = cv2.medianBlur(changed, 3)
        # What is faint counts only next to what is plain, and holds such a car's parts together.
        faint = cv2.compare(cv2.add(apart, LEAST_CONTRAST - FAINT_CONTRAST), self._threshold, cv2.CMP_GT)
        solid = cv2.dilate(cv2.erode(changed, _BRIDGE), _BRIDGE, iterations=2)
        between = cv2.morphologyEx(cv2.subtract(changed & self.clear, solid), cv2.MORPH_CLOSE, _BRIDGE)
        return cv2.morphologyEx(changed | (faint & between), cv2.MORPH_CLOSE, _SQUARE)

    def is_upset(self, picture: Picture, t: float, changed: Mask) -> bool:
        """Whether too much has changed to tell road users apart. If that lasts, start afresh."""
        if cv2.countNonZero(changed) < UPSET_SHARE * changed.size:
            self._upset_at = math.inf
            return False
        self._upset_at = min(self._upset_at, t)
        if t - self._upset_at > UPSET_SECONDS:
            self._start_from(picture)
        return True

    def learn(self, picture: Picture, t: float, cover: Mask) -> None:
        """Learn from the free pixels, and from those that have had their `Cover` for long enough."""
        self._learned_at = min(self._learned_at, t)
        elapsed = min(t - self._learned_at, MEMORY_SECONDS / 2)
        if elapsed < LESSON_SECONDS:
            return
        self._learned_at = t
        # Covered pixels too go over to the present light, so that they fit when the vehicle has left.
        self._mean = cv2.transform(self._mean, np.diag(self._gain))
        free = cv2.compare(cv2.dilate(cover, _SQUARE, iterations=2), Cover.FREE, cv2.CMP_EQ)
        cv2.accumulateWeighted(picture, self._mean, elapsed / MEMORY_SECONDS, free)
        # Leaves in the wind are strays for ever, and must raise the threshold where they are.
        restless = free | cv2.compare(cover, Cover.STRAY, cv2.CMP_EQ)
        noise = cv2.min(self._apart, self._threshold)
        cv2.accumulateWeighted(noise, self._noise, elapsed / MEMORY_SECONDS, restless)
        ageing = np.zeros(256, np.float32)
        ageing[list(PATIENCE_SECONDS)] = [elapsed / seconds for seconds in PATIENCE_SECONDS.values()]
        self._age = cv2.copyTo(self._age + cv2.LUT(cover, ageing), cover)
        if self._age.max() > 1:
            due = cv2.dilate(cv2.compare(self._age, 1.0, cv2.CMP_GT), _SQUARE)
            cv2.accumulateWeighted(picture, self._mean, 1.0, due)
        self._refresh()

    def _start_from(self, picture: Picture) -> None:
        self._mean = picture.astype(np.float32)
        self._noise = np.full(picture.shape[:2], FIRST_NOISE, np.float32)
        self._age = np.zeros(picture.shape[:2], np.float32)
        self._learned_at = self._upset_at = math.inf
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
