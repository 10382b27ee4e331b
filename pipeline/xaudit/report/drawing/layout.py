"""Works out a chart's size, its margins and its labels, and where each value lies in pixels.

The horizontal and vertical axes are those on the page. They are the chart's x and y, unless x has
levels: such a chart is turned, so that the levels' names can be read down its side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaudit.analysis.display import lettering
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Guide, Line, Mark, Ribbon, span
from xaudit.report.drawing import ticks
from xaudit.report.drawing.canvas import FONT_SIZE, LINE_HEIGHT
from xaudit.report.drawing.ticks import Tick

_VERTICAL_TICKS = 6
_PIXELS_PER_HORIZONTAL_TICK = 52
_MIN_PIXELS_PER_LEVEL = 20


@dataclass(frozen=True)
class PlacedAxis:
    """An axis on the page, with its texts wrapped to fit."""

    limits: tuple[float, float]  # the values at its two ends
    start: float  # the pixel of the first limit, from the left or from the bottom
    end: float
    ticks: list[Tick]
    label: str
    has_levels: bool

    def pixel(self, value: Any) -> Any:
        """Return the position of a value, or of an array of them."""
        first, last = self.limits
        return self.start + (value - first) * np.divide(self.end - self.start, last - first)


@dataclass(frozen=True)
class Layout:
    """A chart's two axes on an image of this size."""

    width: float
    height: float
    horizontal: PlacedAxis
    vertical: PlacedAxis
    is_turned: bool

    @classmethod
    def of(cls, chart: Chart) -> "Layout":
        """Return the chart's layout, with margins that are just wide enough for its texts."""
        x_limits = _limits(chart.x, _x_values(chart.marks))
        y_limits = _limits(chart.y, _y_values(chart.marks))
        is_turned = chart.x.kind == "levels"
        horizontal = chart.y if is_turned else chart.x
        vertical = chart.x if is_turned else chart.y
        horizontal_limits = y_limits if is_turned else x_limits
        vertical_limits = x_limits[::-1] if is_turned else y_limits  # Levels start at the top.

        side_ticks = ticks.along(vertical, vertical_limits, _VERTICAL_TICKS)
        side_ticks = _wrapped(side_ticks, room=0.4 * chart.width, lines=2)
        side_label = ""
        if not is_turned:
            side_label = lettering.wrap(vertical.label, chart.height - 20, FONT_SIZE, lines=2)
        widest_tick = max((lettering.width(tick.text, FONT_SIZE) for tick in side_ticks), default=0)
        left = widest_tick + text_height(side_label) + 14
        right = chart.width - (2 if horizontal.kind == "hidden" else 18)
        top_margin = 2 if horizontal.kind == "hidden" else 8

        room_for_ticks = int((right - left) / _PIXELS_PER_HORIZONTAL_TICK)
        foot_ticks = ticks.along(horizontal, horizontal_limits, room_for_ticks)
        if horizontal.kind == "levels":
            foot_ticks = _wrapped(foot_ticks, room=(right - left) / len(foot_ticks), lines=3)
        foot_label = lettering.wrap(horizontal.label, chart.width - 24, FONT_SIZE, lines=2)
        bottom = text_height(foot_label) + 4
        if foot_ticks:
            bottom += _tallest(foot_ticks) + 8

        height = chart.height
        if is_turned:  # The image grows with the number of levels.
            level_height = max(_tallest(side_ticks) + 4, _MIN_PIXELS_PER_LEVEL)
            plot_height = max(len(side_ticks) * level_height, 0.4 * chart.height)
            height = round(plot_height + top_margin + bottom)
        top = height - top_margin
        return cls(
            chart.width,
            height,
            PlacedAxis(
                horizontal_limits, left, right, foot_ticks, foot_label, horizontal.kind == "levels"
            ),
            PlacedAxis(
                vertical_limits, bottom, top, side_ticks, side_label, vertical.kind == "levels"
            ),
            is_turned,
        )

    @property
    def plot_area(self) -> tuple[float, float, float, float]:
        """Return the left, bottom, right and top of the area between the axes."""
        return self.horizontal.start, self.vertical.start, self.horizontal.end, self.vertical.end

    @property
    def x_limits(self) -> tuple[float, float]:
        """Return the ends of the chart's x axis, wherever that is on the page."""
        return self.vertical.limits if self.is_turned else self.horizontal.limits

    @property
    def y_limits(self) -> tuple[float, float]:
        """Return the ends of the chart's y axis, wherever that is on the page."""
        return self.horizontal.limits if self.is_turned else self.vertical.limits

    def pixels(self, horizontal: Any, vertical: Any) -> np.ndarray:
        """Return the pixels [..., 2] of values on the page's axes, which are broadcast together."""
        points = np.empty((*np.broadcast(horizontal, vertical).shape, 2))
        points[..., 0] = self.horizontal.pixel(np.asarray(horizontal))
        points[..., 1] = self.vertical.pixel(np.asarray(vertical))
        return points

    def place(self, x: Any, y: Any) -> np.ndarray:
        """Return the pixels [..., 2] of a mark's x and y."""
        return self.pixels(y, x) if self.is_turned else self.pixels(x, y)


def text_height(text: str) -> float:
    """Return the height of a text's lines in pixels, which is 0 for an empty text."""
    return LINE_HEIGHT * (text.count("\n") + 1) if text else 0


def _tallest(axis_ticks: list[Tick]) -> float:
    return max((text_height(tick.text) for tick in axis_ticks), default=0)


def _wrapped(axis_ticks: list[Tick], room: float, lines: int) -> list[Tick]:
    return [Tick(value, lettering.wrap(text, room, FONT_SIZE, lines)) for value, text in axis_ticks]


def _limits(axis: Axis, values: list[Any]) -> tuple[float, float]:
    """Return limits that hold the axis's levels, or else its stated ones, or else the values."""
    if axis.kind == "levels":
        return -0.55, len(axis.levels) - 0.45
    return axis.limits or span(*values)


def _x_values(marks: Sequence[Mark]) -> list[Any]:
    """Return the numbers and arrays that the x axis has to hold."""
    values: list[Any] = []
    for mark in marks:
        match mark:
            case Line() | Dots() | Ribbon():
                values.append(mark.x)
            case Boxes() if not mark.strip:
                values += [box[:2] for box in mark.corners]
    return values


def _y_values(marks: Sequence[Mark]) -> list[Any]:
    """Return the numbers and arrays that the y axis has to hold."""
    values: list[Any] = []
    for mark in marks:
        match mark:
            case Line() | Dots() | Guide():
                values.append(mark.y)
            case Ribbon():
                values += [mark.low, mark.high]
            case Boxes() if not mark.strip:
                values += [box[2:] for box in mark.corners]
    return values
