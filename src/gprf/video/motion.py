"""The detector that needs no download: whatever differs from the background of a fixed camera."""

from collections.abc import Sequence

import cv2
import numpy as np
import supervision as sv

from gprf.space import Floats
from gprf.video.background import Background, Mask
from gprf.video.boxes import area, share_inside, union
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

    def detect(self, frames: Sequence[Frame], expected: Floats) -> list[sv.Detections]:
        return [self._detect(frame, expected / self._shrink) for frame in frames]

    def _detect(self, frame: Frame, expected: Floats) -> sv.Detections:
        picture = self._video.picture(frame.raw, self._shrink)
        background = self._background
        changed = cv2.medianBlur(background.changed(picture), 3)
        changed = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _SQUARE)
        covered, held = np.zeros_like(changed), np.zeros_like(changed)
        patches = []
        for outline in cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, width, height = cv2.boundingRect(outline)
            if cv2.contourArea(outline) >= LEAST_AREA:
                patches.append(_Patch(outline, (left, top, left + width, top + height), changed.shape))
        boxes = []
        owners = share_inside(np.array([patch.box for patch in patches], float).reshape(-1, 4), expected)
        for patch, own in zip(patches, owners > 0.5, strict=True):
            if not own.any() and patch.is_ghost(picture, background.lit):
                background.accept(picture, patch.window, cv2.dilate(patch.mask, _SQUARE, iterations=2))
                continue
            cv2.drawContours(covered, [patch.outline], 0, 255, cv2.FILLED)
            boxes.extend(patch.split(expected[own]) if own.sum() > 1 else [patch.box])
        for left, top, right, bottom in expected.clip(0).round().astype(int).tolist():
            held[top:bottom, left:right] = 255
        background.learn(picture, frame.t, covered, held)
        found = _join(_without_specks(np.array(boxes, float).reshape(-1, 4), expected), expected)
        return sv.Detections(found * self._shrink)


class _Patch:
    """One connected region of change."""

    def __init__(self, outline: np.ndarray, box: tuple[int, int, int, int], shape: tuple[int, ...]) -> None:
        self.outline, self.box = outline, box
        self.left, self.top = max(box[0] - 3, 0), max(box[1] - 3, 0)
        self.window = slice(self.top, min(box[3] + 3, shape[0])), slice(self.left, min(box[2] + 3, shape[1]))

    @property
    def mask(self) -> Mask:
        mask = np.zeros([side.stop - side.start for side in self.window], np.uint8)
        return cv2.drawContours(mask, [self.outline], 0, 255, cv2.FILLED, offset=(-self.left, -self.top))

    def is_ghost(self, picture: Picture, background: Picture) -> bool:
        rim = cv2.morphologyEx(self.mask, cv2.MORPH_GRADIENT, _SQUARE)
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
