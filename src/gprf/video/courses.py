"""What is known of one tracked box: whether it travels, stands, or is only part of another."""

import math
from dataclasses import dataclass

import numpy as np

from gprf.video.boxes import area, share_inside

STANDING_SECONDS = 1.5


@dataclass
class Course:
    """Where a track began and was last seen."""

    origin: list[float]
    box: list[float]
    rest: list[float]
    """Where it has been, give or take a little, since `rest_began`."""
    rest_began: float
    began: float
    t: float
    velocity: tuple[float, float] = (0.0, 0.0)
    step: float = 0.0
    travelled: float = 0.0
    """The furthest that its centre has been from its origin."""
    top_speed: float = 0.0
    was_part: bool = False
    alone_from: list[float] | None = None
    """Its box when last close to an earlier track, or None once it has gone some way alone."""

    @property
    def moves(self) -> bool:
        return self.t - self.began >= 0.2 and self.travelled > 0.25 * self.girth

    @property
    def may_be_part(self) -> bool:
        """The last part of a car to leave the picture is alone too, but not for long."""
        return self.was_part and self.alone_from is not None

    @property
    def girth(self) -> float:
        left, top, right, bottom = self.box
        return min(right - left, bottom - top)

    @property
    def stands(self) -> bool:
        return self.t - self.rest_began >= STANDING_SECONDS

    def move(self, box: list[float], t: float) -> None:
        elapsed = t - self.t
        weight = min(1.0, elapsed / min(0.2, t - self.began))
        vx, vy = ((box[i] + box[i + 2] - self.box[i] - self.box[i + 2]) / 2 / elapsed for i in (0, 1))
        self.velocity = (
            self.velocity[0] + weight * (vx - self.velocity[0]),
            self.velocity[1] + weight * (vy - self.velocity[1]),
        )
        step = math.hypot(vx, vy) * elapsed
        # Where a patch splits, one side hops and the other does not.
        least = math.hypot(*(min(abs(box[k] - self.box[k]) for k in (i, i + 2)) for i in (0, 1)))
        self.top_speed = max(self.top_speed, min(least / elapsed, math.hypot(*self.velocity)))
        if step > 3 * self.step + 2:
            # A sudden hop is from one patch to another, and is no travel.
            self.origin = [
                first + now - last for first, now, last in zip(self.origin, box, self.box, strict=True)
            ]
        self.box, self.t, self.step = box, t, step
        if any(abs(box[i] - self.rest[i]) > 0.15 * (box[2 + i % 2] - box[i % 2]) for i in range(4)):
            self.rest, self.rest_began = box, t
        gone = math.hypot(*(box[i] + box[i + 2] - self.origin[i] - self.origin[i + 2] for i in (0, 1))) / 2
        self.travelled = max(self.travelled, gone)

    def is_part_of(self, other: "Course") -> bool:
        """Whether the two go alike, and closer in line than two road users would at their speed."""
        boxes, speed = np.array([self.box, other.ahead(self.t)]), math.hypot(*other.velocity)
        if math.dist(self.velocity, other.velocity) > 0.5 * speed + 0.5 * self.girth:
            return False
        way = np.divide(other.velocity, max(speed, 1e-9))
        width = ((boxes[:, 2:] - boxes[:, :2]) @ np.abs(way[::-1])).max()
        # Walkers may keep in file, but are slower.
        if other.top_speed < 2 * width:
            return False
        shifted = boxes[0] + np.outer(np.linspace(-2, 2, 15) * width, np.tile(way, 2))
        return bool(share_inside(shifted, boxes[1:]).max() * area(boxes[1]) > 0.3 * area(boxes).min())

    def ahead(self, t: float) -> list[float]:
        return [side + self.velocity[i % 2] * (t - self.t) for i, side in enumerate(self.box)]
