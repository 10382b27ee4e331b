"""Draws a Chart as SVG. Margins come from the text, which is far faster than auto-layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.path import Path

from xaudit.report import lettering, ticks
from xaudit.report.canvas import FONT, LINE_HEIGHT, Canvas, styled
from xaudit.report.chart import Axis, Band, Boxes, Chart, Dots, Guide, Line, Mark, Note, span
from xaudit.report.colours import GREY, INK

_GRID = "#e7eaee"
_CROWD_FROM = 120
_MARKERS = {
    "o": Path.circle(radius=0.5),
    "D": Path([(0.7, 0), (0, 0.7), (-0.7, 0), (0, -0.7), (0, 0)], closed=True),
}


@dataclass(frozen=True)
class _Frame:
    """The plot's place in pixels, and the values at its ends. Pairs are (across, down)."""

    start: tuple[float, float]
    end: tuple[float, float]
    first: tuple[float, float]
    last: tuple[float, float]
    turned: bool

    def pixel(self, value: Any, way: int) -> Any:
        scale = np.divide(self.end[way] - self.start[way], self.last[way] - self.first[way])
        return self.start[way] + (value - self.first[way]) * scale

    def pixels(self, across: Any, down: Any) -> np.ndarray:
        points = np.empty((*np.broadcast(across, down).shape, 2))
        points[..., 0] = self.pixel(np.asarray(across), 0)
        points[..., 1] = self.pixel(np.asarray(down), 1)
        return points

    def place(self, x: Any, y: Any) -> np.ndarray:
        return self.pixels(y, x) if self.turned else self.pixels(x, y)

    def ends(self, of_y: bool) -> tuple[float, float]:
        return self.first[of_y != self.turned], self.last[of_y != self.turned]


def draw(charts: Sequence[Chart]) -> list[bytes]:
    with styled():
        return list(map(_draw, charts))


def _draw(chart: Chart) -> bytes:
    turned = chart.x.kind == "levels"
    across, down = (chart.y, chart.x) if turned else (chart.x, chart.y)
    x_ends, y_ends = _limits(chart.x, chart.marks, 0), _limits(chart.y, chart.marks, 1)
    across_ends, down_ends = (y_ends, x_ends[::-1]) if turned else (x_ends, y_ends)

    side = _wrapped(ticks.along(down, down_ends, 6), 0.4 * chart.width, 2)
    side_label = "" if turned else lettering.wrap(down.label, chart.height - 20, FONT, 2)
    left = max((lettering.width(text, FONT) for _, text in side), default=0)
    left += _height(side_label) + 14
    right, top = (chart.width - 18, 8) if across.kind != "hidden" else (chart.width - 2, 2)
    foot = ticks.along(across, across_ends, int((right - left) / 52))
    if across.kind == "levels":
        foot = _wrapped(foot, (right - left) / len(foot), 3)
    foot_label = lettering.wrap(across.label, chart.width - 24, FONT, 2)
    bottom = max((_height(text) for _, text in foot), default=-8) + 12 + _height(foot_label)
    height = chart.height
    if turned:
        line = max(max((_height(text) for _, text in side), default=0) + 4, 20)
        height = round(max(len(side) * line, 0.4 * chart.height) + top + bottom)

    first, last = zip(across_ends, down_ends)
    frame = _Frame((left, bottom), (right, height - top), first, last, turned)
    canvas = Canvas(chart.width, height, (*frame.start, *frame.end))
    rules = [frame.pixels(across_ends, at) for at, _ in side if down.kind != "levels"]
    rules += [frame.pixels(at, down_ends) for at, _ in foot if across.kind != "levels"]
    if rules:
        canvas.line(np.vstack([(*rule, (np.nan, np.nan)) for rule in rules]), _GRID, 0.8)
    for mark in chart.marks:
        _draw_mark(canvas, frame, mark)

    for at, text in side:
        canvas.text(left - 6, frame.pixel(at, 1), text, INK, "right")
    taken_from = chart.width + 4.0
    for at, text in reversed(foot):
        half = lettering.width(text, FONT) / 2
        x = min(frame.pixel(at, 0), chart.width - half - 1)
        if across.kind == "levels" or x + half + 4 <= taken_from:  # or it would touch the next
            canvas.text(x, bottom - 3 - _height(text) / 2, text, INK)
            taken_from = x - half
    middle = min((left + right) / 2, chart.width - lettering.width(foot_label, FONT) / 2 - 4)
    canvas.text(middle, 2 + _height(foot_label) / 2, foot_label, INK)
    middle = min((bottom + height - top) / 2, height - lettering.width(side_label, FONT) / 2 - 2)
    canvas.text(2 + _height(side_label) / 2, middle, side_label, INK, upright=False)
    return canvas.finish()


def _wrapped(found: ticks.Ticks, room: float, lines: int) -> ticks.Ticks:
    return [(at, lettering.wrap(text, room, FONT, lines)) for at, text in found]


def _height(text: str) -> float:
    return LINE_HEIGHT * (text.count("\n") + 1) if text else 0


def _draw_mark(canvas: Canvas, frame: _Frame, mark: Mark) -> None:
    match mark:
        case Line() if len(mark.x):
            points = frame.place(mark.x, mark.y)
            canvas.line(points, mark.colour, mark.width, mark.dashed, mark.alpha)
        case Guide():
            canvas.line(frame.place(frame.ends(of_y=False), mark.y), GREY, 0.9, mark.dashed)
        case Band() if len(mark.x):
            outline = frame.place(np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]])
            canvas.shapes(outline[None], mark.colour, alpha=0.18)
        case Boxes() if len(mark.corners):
            corners = np.array(mark.corners, float)
            x, y = corners[:, [0, 1, 1, 0]], corners[:, [2, 2, 3, 3]]
            if mark.strip:
                low, high = frame.ends(of_y=True)
                y = low + y * (high - low)
            outlines, colours = frame.place(x, y), np.broadcast_to(mark.colours, len(x))
            for colour in dict.fromkeys(colours.tolist()):
                canvas.shapes(outlines[colours == colour], colour, mark.edge)
        case Dots() if len(mark.x):
            points, edge = frame.place(mark.x, mark.y), INK if mark.outlined else "none"
            on_axis = np.isfinite(points).all(axis=1)
            points, colours = points[on_axis], np.broadcast_to(mark.colours, len(points))[on_axis]
            if len(points) > _CROWD_FROM and mark.marker == "o":
                canvas.crowd(points, mark.size, colours.tolist(), mark.alpha, edge)
                return
            for colour in dict.fromkeys(colours.tolist()):
                own = points[colours == colour]
                canvas.dots(own, _MARKERS[mark.marker], mark.size, colour, mark.alpha, edge)
        case Note():
            x, y = frame.place(mark.x, mark.y)
            canvas.text(x, y, mark.text, mark.colour, mark.align, mark.size)


def _limits(axis: Axis, marks: Any, which: int) -> tuple[float, float]:
    if axis.kind == "levels":
        return -0.55, len(axis.levels) - 0.45
    if axis.limits:
        return axis.limits
    values: list[Any] = []
    for mark in marks:
        match mark:
            case Line() | Dots():
                values.append((mark.x, mark.y)[which])
            case Band():
                values += [mark.low, mark.high] if which else [mark.x]
            case Boxes() if not mark.strip:
                values += [corner[2 * which : 2 * which + 2] for corner in mark.corners]
            case Guide() if which:
                values.append(mark.y)
    return span(*values)
