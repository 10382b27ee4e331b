"""Works out a chart's size, its margins and its labels, and where each value lies in pixels.

The horizontal and vertical axes are those on the page. They are the chart's x and y, unless x has
levels: such a chart is turned, so that the levels' names can be read down its side. Levels are
the categories of an axis. The side is the image's left margin, and the foot is its bottom margin.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
_LEVEL_AXIS_MARGIN = 0.55  # The room beyond the first and the last level, which are 1 apart.
_MAX_SHARE_FOR_SIDE_TICKS = 0.4  # The share of the width that the texts at the side may take.
_MIN_SHARE_FOR_LEVELS = 0.4  # The least share of its stated height that a turned plot keeps.

# Margins and paddings, in pixels. A chart is bare if its horizontal axis is hidden.
_BARE_MARGIN = 2
_TOP_MARGIN = 8
_RIGHT_MARGIN = 18
_SIDE_PADDING = 14
_FOOT_LABEL_PADDING = 4
_FOOT_TICK_PADDING = 8
_LEVEL_PADDING = 4
# How much shorter than the image each axis's label must be.
_SIDE_LABEL_CLEARANCE = 20
_FOOT_LABEL_CLEARANCE = 24


@dataclass(frozen=True)
class PlacedAxis:
    """An axis on the page, with its texts wrapped to fit."""

    limits: tuple[float, float]  # The values at its two ends.
    start: float  # The pixel of the first limit, from the left or from the bottom.
    end: float  # The pixel of the second limit.
    ticks: list[Tick]
    label: str
    has_levels: bool  # Whether it shows categories, and not numbers.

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
        if is_turned:
            # The limits are reversed to put the first level at the top. Levels need no label.
            vertical = _unplaced_vertical_axis(replace(chart.x, label=""), x_limits[::-1], chart)
            horizontal = _place_horizontal_axis(chart.y, y_limits, chart, vertical)
            is_bare = chart.y.kind == "hidden"
        else:
            vertical = _unplaced_vertical_axis(chart.y, y_limits, chart)
            horizontal = _place_horizontal_axis(chart.x, x_limits, chart, vertical)
            is_bare = chart.x.kind == "hidden"

        top_margin = _BARE_MARGIN if is_bare else _TOP_MARGIN
        bottom_margin = text_height(horizontal.label) + _FOOT_LABEL_PADDING
        if horizontal.ticks:
            bottom_margin += _tallest(horizontal.ticks) + _FOOT_TICK_PADDING
        height = chart.height
        if is_turned:
            height = round(_height_of_levels(vertical.ticks, chart) + top_margin + bottom_margin)
        vertical = replace(vertical, start=bottom_margin, end=height - top_margin)
        return cls(chart.width, height, horizontal, vertical, is_turned)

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


def _unplaced_vertical_axis(axis: Axis, limits: tuple[float, float], chart: Chart) -> PlacedAxis:
    """Return the vertical axis with its texts. Its pixels are not known yet, and are left at 0."""
    axis_ticks = ticks.along(axis, limits, _VERTICAL_TICKS)
    return PlacedAxis(
        limits=limits,
        start=0,
        end=0,
        ticks=_wrapped(axis_ticks, room=_MAX_SHARE_FOR_SIDE_TICKS * chart.width, lines=2),
        label=lettering.wrap(axis.label, chart.height - _SIDE_LABEL_CLEARANCE, FONT_SIZE, lines=2),
        has_levels=axis.kind == "levels",
    )


def _place_horizontal_axis(
    axis: Axis, limits: tuple[float, float], chart: Chart, vertical: PlacedAxis
) -> PlacedAxis:
    """Return the horizontal axis, which starts where the texts of the vertical one end."""
    tick_widths = [lettering.width(tick.text, FONT_SIZE) for tick in vertical.ticks]
    left = max(tick_widths, default=0) + text_height(vertical.label) + _SIDE_PADDING
    right = chart.width - (_BARE_MARGIN if axis.kind == "hidden" else _RIGHT_MARGIN)
    axis_ticks = ticks.along(axis, limits, int((right - left) / _PIXELS_PER_HORIZONTAL_TICK))
    has_levels = axis.kind == "levels"
    if has_levels:
        axis_ticks = _wrapped(axis_ticks, room=(right - left) / len(axis_ticks), lines=3)
    label = lettering.wrap(axis.label, chart.width - _FOOT_LABEL_CLEARANCE, FONT_SIZE, lines=2)
    return PlacedAxis(limits, left, right, axis_ticks, label, has_levels)


def _height_of_levels(levels: list[Tick], chart: Chart) -> float:
    """Return the height of a turned chart's plot, which grows with the number of its levels."""
    level_height = max(_tallest(levels) + _LEVEL_PADDING, _MIN_PIXELS_PER_LEVEL)
    return max(len(levels) * level_height, _MIN_SHARE_FOR_LEVELS * chart.height)


def _tallest(axis_ticks: list[Tick]) -> float:
    """Return the height of the ticks' tallest text in pixels."""
    return max((text_height(tick.text) for tick in axis_ticks), default=0)


def _wrapped(axis_ticks: list[Tick], room: float, lines: int) -> list[Tick]:
    """Return the ticks with their texts wrapped to `room` pixels, in at most `lines` lines."""
    return [Tick(value, lettering.wrap(text, room, FONT_SIZE, lines)) for value, text in axis_ticks]


def _limits(axis: Axis, values: list[Any]) -> tuple[float, float]:
    """Return limits that hold the axis's levels, or else its stated ones, or else the values."""
    if axis.kind == "levels":
        return -_LEVEL_AXIS_MARGIN, len(axis.levels) - 1 + _LEVEL_AXIS_MARGIN
    return axis.limits or span(*values)


def _x_values(marks: Sequence[Mark]) -> list[Any]:
    """Return the numbers and arrays that the x axis has to hold."""
    values: list[Any] = []
    for mark in marks:
        match mark:
            case Line() | Dots() | Ribbon():
                values.append(mark.x)
            case Boxes() if not mark.strip:  # A strip, along the plot's foot, sets no limits.
                values += [(x0, x1) for x0, x1, _, _ in mark.corners]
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
            case Boxes() if not mark.strip:  # A strip's y is a share of the plot's height.
                values += [(y0, y1) for _, _, y0, y1 in mark.corners]
    return values
