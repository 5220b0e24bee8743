"""The detector that needs no download: whatever differs from the background of a fixed camera."""

from collections.abc import Sequence

import cv2
import numpy as np
import supervision as sv

from gprf.space import Floats
from gprf.video.background import Background, Cover, Mask
from gprf.video.boxes import Expected, area, share_inside, union
from gprf.video.decoding import Frame, Picture, Video
from gprf.video.stills import empty_scene

WORKING_SIDE = 960
"""Pictures are shrunk by a whole factor until their longer side is at most this."""
LEAST_AREA = 20
"""In working pixels. Anything smaller cannot be told from the noise of compression."""
GHOST_RATIO = 0.5
"""A patch whose outline is this much fainter in the picture than in the background is one that was left."""

_SQUARE = np.ones((3, 3), np.uint8)


class MotionDetector:
    batch = 1
    knows_road_users = False

    def __init__(self, video: Video) -> None:
        self._video, self._shrink = video, video.shrink_to(WORKING_SIDE)
        # A camera cannot be read ahead: its first frame serves, and the ghosts of its traffic heal.
        first = video.first_picture(self._shrink) if video.live else empty_scene(video, self._shrink)
        self._background = Background(first)

    def detect(self, frames: Sequence[Frame], expected: Expected) -> list[sv.Detections]:
        moving, standing = (boxes / self._shrink for boxes in expected)
        return [self._detect(frame, moving, standing) for frame in frames]

    def _detect(self, frame: Frame, expected: Floats, standing: Floats) -> sv.Detections:
        picture = self._video.picture(frame.raw, self._shrink)
        background = self._background
        changed = cv2.morphologyEx(cv2.medianBlur(background.changed(picture), 3), cv2.MORPH_CLOSE, _SQUARE)
        if background.is_upset(picture, frame.t, changed):
            return sv.Detections(np.empty((0, 4)))
        cover = np.zeros_like(changed)
        waiting = _take_out(standing, changed, cover)
        outlines = cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        patches = [_Patch(outline) for outline in outlines if cv2.contourArea(outline) >= LEAST_AREA]
        patches = [patch for patch in patches if patch.is_clear(background.clear)]
        overlaps = share_inside(np.reshape([patch.box for patch in patches], (-1, 4)), expected)
        boxes: list[Floats] = []
        for patch, own in zip(patches, overlaps > 0.5, strict=True):
            ghost = not own.any() and patch.is_ghost(picture, background.lit)
            cv2.drawContours(cover, [patch.outline], 0, Cover.GHOST if ghost else Cover.STRAY, cv2.FILLED)
            if not ghost:
                boxes.extend(patch.split(expected[own]) if own.sum() > 1 else [patch.box])
        for left, top, right, bottom in expected.round().astype(int).tolist():
            within = cover[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
            within[within == Cover.STRAY] = Cover.ROAD_USER
        background.learn(picture, frame.t, cover)
        found = _join(_without_specks(np.reshape(boxes, (-1, 4)), expected), expected)
        return sv.Detections(np.vstack([waiting, found]) * self._shrink)


class _Patch:
    """One connected region of change."""

    def __init__(self, outline: np.ndarray) -> None:
        left, top, width, height = cv2.boundingRect(outline)
        self.outline, self.box = outline, np.array([left, top, left + width, top + height], float)
        self.left, self.top = max(left - 2, 0), max(top - 2, 0)
        self.window = slice(self.top, top + height + 2), slice(self.left, left + width + 2)

    @property
    def mask(self) -> Mask:
        mask = np.zeros([side.stop - side.start for side in self.window], np.uint8)
        return cv2.drawContours(mask, [self.outline], 0, 255, cv2.FILLED, offset=(-self.left, -self.top))

    def is_clear(self, clear: Mask) -> bool:
        return cv2.countNonZero(clear[self.window]) > max(LEAST_AREA / 2, 0.1 * cv2.contourArea(self.outline))

    def is_ghost(self, picture: Picture, background: Picture) -> bool:
        height, width = picture[self.window].shape[:2]
        rim = cv2.morphologyEx(self.mask[:height, :width], cv2.MORPH_GRADIENT, _SQUARE)
        now, before = (
            sum(cv2.mean(cv2.morphologyEx(image[self.window], cv2.MORPH_GRADIENT, _SQUARE), rim))
            for image in (picture, background)
        )
        return now < GHOST_RATIO * before

    def split(self, expected: Floats) -> list[Floats]:
        """Share the patch among road users that came apart and now touch: each pixel goes to the nearest."""
        points = cv2.findNonZero(self.mask).reshape(-1, 2) + np.array([self.left, self.top])
        centres, sizes = (expected[:, :2] + expected[:, 2:]) / 2, expected[:, 2:] - expected[:, :2]
        across = np.abs(points[:, :1] + 0.5 - centres[:, 0]) / sizes[:, 0]
        down = np.abs(points[:, 1:] + 0.5 - centres[:, 1]) / sizes[:, 1]
        nearest = np.maximum(across, down).argmin(axis=1)
        parts = (points[nearest == index] for index in range(len(expected)))
        return [
            np.r_[part.min(axis=0), part.max(axis=0) + 1] for part in parts if len(part) >= LEAST_AREA / 2
        ]


def _take_out(standing: Floats, changed: Mask, cover: Mask) -> Floats:
    """The boxes of those who wait. Their pixels leave `changed`, so that nobody who passes merges with them."""
    boxes = []
    for left, top, right, bottom in standing.astype(int).tolist():
        own = changed[top:bottom, left:right]
        x, y, width, height = cv2.boundingRect(own)
        if width * height >= LEAST_AREA:
            boxes.append([left + x, top + y, left + x + width, top + y + height])
    for left, top, right, bottom in boxes:
        window = np.s_[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
        cover[window], changed[window] = Cover.ROAD_USER, 0
    return np.reshape(boxes, (-1, 4))


def _without_specks(boxes: Floats, expected: Floats) -> Floats:
    """Drop a mirror or a wheel: a box within a larger one, where no road user of its size is expected."""
    within = (share_inside(boxes, boxes) > 0.8) & (area(boxes)[:, None] > area(boxes))
    return boxes[~within.any(axis=0) | (share_inside(boxes, expected) > 0.5).any(axis=1)]


def _join(boxes: Floats, expected: Floats) -> Floats:
    """Put together the pieces of a road user that is partly the colour of the road."""
    keep = np.ones(len(boxes), bool)
    inside = share_inside(expected, boxes) > 0.6
    inside &= inside.sum(axis=0) == 1
    for pieces in inside[inside.sum(axis=1) > 1]:
        first, *others = sorted(np.flatnonzero(pieces), key=lambda piece: -area(boxes[piece]))
        for other in others:
            pair = boxes[[first, other]]
            # Two road users that came as one and now part leave their common box ever emptier.
            if area(pair).sum() > 0.85 * area(union(pair)):
                boxes[first], keep[other] = union(pair), False
    return boxes[keep]
