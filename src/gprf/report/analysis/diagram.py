"""The turning-movement diagram; and for a place that is no junction, the movements on the map."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gprf.report.analysis.counts import Pick, Sheet
from gprf.report.analysis.maps import Frame, Pin, angle_of
from gprf.space import Floats
from gprf.traffic.counts import Tally
from gprf.traffic.layout import Layout, Movement
from gprf.traffic.naming import bearings

_MOST_LEGS = 6
_CHIP = np.array([50, 39])
"""The room that a movement's name and count take."""
_WIDEST = 20
_ARM = 112
_MOST_LABELS = 16


class Ribbon(NamedTuple):
    name: str
    count: int
    line: str
    width: float
    head: Pin
    chip: Pin | None


@dataclass
class Diagram:
    period: Pick
    north: bool
    road: str = ""
    ribbons: list[Ribbon] = field(default_factory=list)
    crossings: list[Ribbon] = field(default_factory=list)
    legs: list[dict[str, Any]] = field(default_factory=list)
    view: str = ""


def is_junction(tally: Tally) -> bool:
    """Whether a schematic drawing would be a fair picture: a few legs, which most of the traffic keeps to."""
    lost = int((tally.trips["status"] == "unassigned").sum())
    return 2 <= len(tally.layout.legs) <= _MOST_LEGS and len(tally.counted) > 2 * lost


def draw_diagram(sheet: Sheet, period: Pick, y_up: bool) -> Diagram:
    """Each leg is an arm with a lane for each movement that enters by it. North is up where it is known."""
    layout = sheet.tally.layout
    counts = dict(zip(sheet.places, sheet.sums(period.trips)[:, 0].tolist(), strict=True))
    movements = _one_for_each_name(sheet)
    driven = [m for m in movements if not m.crossing]
    angles = _angles(layout, y_up)
    outward = np.column_stack([np.sin(np.radians(angles)), -np.cos(np.radians(angles))])
    hand = 1 if _keeps_right(layout, y_up) else -1
    entering = hand * np.column_stack([outward[:, 1], -outward[:, 0]])
    most = max([1, *(counts[m.name] for m in driven)])
    widths = {m.name: 1.5 + (_WIDEST - 1.5) * counts[m.name] / most for m in driven}
    # From the middle of the road to its edge: U-turns, turns across the traffic, straight on, then the rest.
    driven.sort(key=lambda m: hand * (angles[m.exit] - angles[m.entry]) % 360)

    entry_at, exit_at, halves = {}, {}, []
    for leg, across in enumerate(entering):
        pitch = float(np.min(_CHIP / np.maximum(np.abs(across), 1e-9)))
        lanes, leaving = [m for m in driven if m.entry == leg], [m for m in driven if m.exit == leg]
        room = np.array([widths[m.name] + 11 for m in leaving])
        half = max((pitch * len(lanes) + room.sum()) / 2 + 10, 34)
        middle = (room.sum() - pitch * len(lanes)) / 2
        entry_at |= {m.name: middle + 3 + pitch * (lane + 0.5) for lane, m in enumerate(lanes)}
        exit_at |= dict(zip((m.name for m in leaving), middle - 3 - np.cumsum(room) + room / 2, strict=True))
        halves.append(half)
    inner = _inner_radii(angles, np.array(halves))

    def at(leg: int, out: float, across: float) -> Floats:
        return outward[leg] * (inner[leg] + out) + entering[leg] * across

    diagram, corners = Diagram(period, layout.north is not None), []
    for m in sorted(driven, key=lambda m: -counts[m.name]):
        start, enter = (at(m.entry, out, entry_at[m.name]) for out in (_ARM - 28, 0))
        leave, end = (at(m.exit, out, exit_at[m.name]) for out in (0, _ARM - 34))
        before, after = _handles(enter, -outward[m.entry], leave, outward[m.exit])
        line = "M{} L{} C{} {} {} L{}".format(*map(_point, (start, enter, before, after, leave, end)))
        head = Pin(*np.rint(end).astype(int), angle=round(angle_of(outward[m.exit])))
        chip = Pin(*np.rint(start).astype(int), text=_short(m))
        diagram.ribbons.append(Ribbon(m.name, counts[m.name], line, round(widths[m.name], 1), head, chip))
    for m in (m for m in movements if m.crossing):
        half = halves[m.entry]
        line = f"M{_point(at(m.entry, 38, -half))} L{_point(at(m.entry, 38, half))}"
        chip = Pin(*np.rint(at(m.entry, 44, -half - 30)).astype(int), text="cross")
        diagram.crossings.append(Ribbon(m.name, counts[m.name], line, 14, chip, chip))
        corners.append(np.array(chip[:2]) * 1.1)
    edge = []
    for leg in np.argsort(angles):
        sides = (hand * halves[leg], -hand * halves[leg])
        edge += [at(leg, 0, sides[0]), at(leg, _ARM, sides[0]), at(leg, _ARM, sides[1]), at(leg, 0, sides[1])]
        flows = [[m.name for m in driven if m.entry == leg], [m.name for m in driven if m.exit == leg]]
        label = at(leg, _ARM + 30 + 8 * abs(outward[leg, 0]), 0)
        corners += [label + (48, 30), label - (48, 30)]
        diagram.legs.append(
            {
                "label": Pin(*np.rint(label).astype(int), text=layout.legs[leg].name),
                "sideways": abs(outward[leg, 0]) > 0.5,
                "flows": [(names, sum(counts[name] for name in names)) for names in flows],
            }
        )
    diagram.road = "M" + " L".join(map(_point, edge)) + "Z"
    low, high = np.min([*edge, *corners], axis=0) - 6, np.max([*edge, *corners], axis=0) + 6
    spare = np.maximum((560, 0) - (high - low), 0) / 2
    diagram.view = f"{_point(low - spare)} {_point(high - low + 2 * spare)}"
    return diagram


def desire_lines(sheet: Sheet, frame: Frame) -> list[Ribbon]:
    """Each movement's most typical path, as wide as it is busy. The busiest carry their counts."""
    counts = dict(zip(sheet.places, sheet.sums(sheet.headline)[:, 0].tolist(), strict=True))
    listed = {name for names in sheet.columns.values() for name in names}
    taken = [m for m in _one_for_each_name(sheet) if m.path and counts[m.name] and m.name in listed]
    ribbons: list[Ribbon] = []
    labels = [pin[:2] for pin in frame.legs(sheet.tally.layout)]
    for rank, m in enumerate(sorted(taken, key=lambda m: -counts[m.name])):
        xy, chip = np.array(m.path), None
        places = frame.place(xy[len(xy) // 6 : len(xy) - len(xy) // 6])
        room = np.linalg.norm(places[:, None] - np.array(labels), axis=2).min(axis=1)
        if rank < _MOST_LABELS and room.max() > frame.width / 22:
            chip = Pin(*np.rint(places[room.argmax()]).astype(int))
            labels.append(chip[:2])
        width = round(1.2 + 9 * counts[m.name] / max(counts.values()), 1)
        ribbons.append(Ribbon(m.name, counts[m.name], frame.line(xy), width, frame.arrowhead(xy), chip))
    return ribbons


def _one_for_each_name(sheet: Sheet) -> list[Movement]:
    """Of movements that were merged under one name, the busiest stands for all."""
    named = {m.name: m for m in sorted(sheet.tally.layout.movements, key=lambda m: m.trips)}
    return [named[name] for name in sheet.places if name in named]


def _angles(layout: Layout, y_up: bool) -> Floats:
    """Degrees clockwise from the top: on the compass points if that fits, and never crowded."""
    real = bearings(np.array([leg.direction for leg in layout.legs]), y_up) - (layout.north or 0)
    around = bearings(np.array([leg.position for leg in layout.legs]) - layout.centre, y_up) - (
        layout.north or 0
    )
    for angles in (np.round(real / 90) * 90, np.round(real / 45) * 45):
        in_order = np.argsort((angles - angles[0]) % 360) == np.argsort((around - around[0]) % 360)
        if in_order.all() and _gaps(angles).min() >= (90 if len(angles) <= 4 else 45):
            return angles % 360
    even = 360 / len(real) * np.argsort(np.argsort(around % 360))
    turned = np.angle(np.exp(1j * np.radians(around - even)).sum(), deg=True)
    return (even + turned) % 360


def _gaps(angles: Floats) -> Floats:
    ordered = np.sort(angles % 360)
    return np.diff(ordered, append=ordered[0] + 360)


def _inner_radii(angles: Floats, halves: Floats) -> Floats:
    """How far from the centre each arm must begin to be clear of the others."""
    apart = np.radians(np.abs((angles[:, None] - angles + 180) % 360 - 180)).clip(None, np.pi / 2)
    np.fill_diagonal(apart, np.pi / 2)
    return ((halves + halves[:, None] * np.cos(apart)) / np.sin(apart)).max(axis=1) + 12


def _keeps_right(layout: Layout, y_up: bool) -> bool:
    """Whether traffic enters on its right of where traffic leaves."""
    lead = 0.0
    for number, leg in enumerate(layout.legs):
        driven = [m for m in layout.movements if m.path and not m.crossing]
        starts = [m.path[0] for m in driven if m.entry == number]
        ends = [m.path[-1] for m in driven if m.exit == number]
        if starts and ends:
            x, y = np.mean(starts, axis=0) - np.mean(ends, axis=0)
            lead += np.sign(leg.direction[0] * y - leg.direction[1] * x)
    return lead * (1 if y_up else -1) >= 0


def _handles(start: Floats, heading: Floats, end: Floats, onward: Floats) -> tuple[Floats, Floats]:
    """The control points of a smooth curve between two points and directions."""
    gap = end - start
    reach = np.maximum(0.56 * np.array([gap @ heading, gap @ onward]), 0.3 * np.linalg.norm(gap))
    if heading @ onward < -0.99:
        reach[:] = 44
    return start + reach[0] * heading, end - reach[1] * onward


def _short(movement: Movement) -> str:
    name = movement.name if len(movement.name) <= 5 else movement.code or movement.name
    return name if len(name) <= 6 else f"{name[:5]}\N{HORIZONTAL ELLIPSIS}"


def _point(xy: Floats) -> str:
    return f"{xy[0]:.0f} {xy[1]:.0f}"
