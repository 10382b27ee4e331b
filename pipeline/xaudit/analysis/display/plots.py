"""The kinds of chart that several sections draw: curves over a feature's values, and bars.

A feature has either levels (categories), which stand at the positions 0, 1, 2 and so on, or
numbers. Dates are treated as numbers. `None` is a missing value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from xaudit.analysis.display.chart import (
    Axis,
    Boxes,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    Note,
    Numbers,
    join_lines,
    span,
)
from xaudit.analysis.display.colours import BLUE, INK, ORANGE
from xaudit.analysis.display.page import Page
from xaudit.core import wording
from xaudit.data.records import Feature, Value, show

_BAR_HALF_WIDTH = 0.34  # Neighbouring bars are 1 apart.
# The room before and after the place of missing values, as shares of the range of the numbers.
_ROOM_BEFORE_MISSING = 0.12
_ROOM_AFTER_MISSING = 0.09
# The share of a plot's width that the texts at its side take: for each character, and at most.
_ROOM_PER_CHARACTER = 0.032
_MAX_ROOM_FOR_TEXTS = 0.4


@dataclass(frozen=True)
class Scale:
    """An axis for one feature's values. A missing number has a place of its own, at the end."""

    feature: Feature
    axis: Axis
    levels: list[Value]  # The levels on the axis. It is empty for a number or a date.
    # If the model is a single tree, these are its thresholds, and its curves are drawn as steps.
    cuts: Sequence[float] | None = None

    @classmethod
    def of(cls, page: Page, name: str, values: Sequence[Value]) -> "Scale":
        """Return a scale for the named feature that holds these values."""
        feature = page.data.features[name]
        label = page.with_unit(name)
        if feature.has_levels:
            levels = list(dict.fromkeys(values))
            axis = Axis(label, kind="levels", levels=[show(level) for level in levels])
            return cls(feature, axis, levels)
        low, high = span([feature.code(value) for value in values])
        axis = Axis(label, (low, high), ticks_until=high)
        if feature.kind == "date":
            axis = replace(axis, kind="date")
        elif feature.integer:
            axis = replace(axis, kind="whole")
        if None in values:
            missing_at = high + _ROOM_BEFORE_MISSING * (high - low)
            limits = (low, missing_at + _ROOM_AFTER_MISSING * (high - low))
            axis = replace(axis, limits=limits, missing_at=missing_at)
        return cls(feature, axis, [])

    def place(self, values: Sequence[Value]) -> np.ndarray:
        """Return each value's position on the axis, or NaN for one that lies off it."""
        if self.feature.has_levels:
            positions = {level: position for position, level in enumerate(self.levels)}
            return np.array([positions.get(value, np.nan) for value in values])
        low, high = self.ends
        codes = np.array([self.feature.code(value) for value in values])
        on_axis = np.where((low <= codes) & (codes <= high), codes, np.nan)
        missing_at = np.nan if self.axis.missing_at is None else self.axis.missing_at
        return np.where(np.isnan(codes), missing_at, on_axis)

    @property
    def ends(self) -> tuple[float, float]:
        """Return the ends of the part of the axis that holds numbers."""
        assert self.axis.limits is not None and self.axis.ticks_until is not None
        return self.axis.limits[0], self.axis.ticks_until

    def clip(self, values: Sequence[Value], y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y of a curve, without its missing value and cut at the axis's ends."""
        known = [index for index, value in enumerate(values) if value is not None]
        x = np.array([self.feature.code(values[index]) for index in known])
        if not len(x):
            return x, x
        clipped = np.unique(np.clip(x, *self.ends))
        return clipped, np.interp(clipped, x, y[known])

    def curves(
        self,
        values: Sequence[Value],
        ys: Sequence[np.ndarray] | np.ndarray,
        colour: str,
        width: float = 1.8,
        alpha: float = 1,
        shift: float = 0,
        marker: str = "o",
    ) -> list[Mark]:
        """Return the marks for curves `ys` over the same values.

        Numbers are joined by lines. Levels and missing values have no neighbours, and get dots.
        `shift` moves the dots of levels aside, so that two sets of them can be told apart.
        """
        marks: list[Mark] = []
        if self.feature.has_levels:
            dotted = list(range(len(values)))
            positions = self.place(values) + shift
        else:
            dotted = [index for index, value in enumerate(values) if value is None]
            positions = self.place([None] * len(dotted))
            line_xs, line_ys = zip(*(self._line(values, y) for y in ys))
            marks.append(Line(*join_lines(line_xs, line_ys), colour, width, alpha=alpha))
        heights = np.ravel([y[dotted] for y in ys])
        dot_size = 3 + 1.8 * width
        marks.append(Dots(np.tile(positions, len(ys)), heights, colour, dot_size, alpha, marker))
        return marks

    def _line(self, values: Sequence[Value], y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y of the line through a curve's points.

        A tree's line is horizontal, and jumps between two points: at the tree's own threshold if
        one lies there, and otherwise halfway.
        """
        x, y = self.clip(values, y)
        if self.cuts is None or len(x) < 2:
            return x, y
        steps = []
        for left, right in pairwise(x):
            cuts = [cut for cut in self.cuts if left <= cut < right]
            steps.append(cuts[len(cuts) // 2] if cuts else (left + right) / 2)
        # Each point gives a horizontal segment. With x = [1, 3], y = [5, 7] and a step at 2, the
        # line runs through (1, 5), (2, 5), (2, 7) and (3, 7).
        return np.r_[x[0], np.repeat(steps, 2), x[-1]], np.repeat(y, 2)


def bars(
    alt: str,
    names: Sequence[str],
    values: Numbers,
    label: str,
    intervals: Sequence[Numbers] = (),
    signed: bool = False,
    title: str = "",
    limit: float | None = None,
) -> Chart:
    """Return a chart of horizontal bars, each with its value written at the side.

    `alt` describes the chart to readers who cannot see it, and `label` names the values' axis.
    `intervals` gives each bar's low and high end. With `signed`, a positive bar has another colour
    and a plus sign. `limit` is drawn as a dashed line.
    """
    corners = [
        (position - _BAR_HALF_WIDTH, position + _BAR_HALF_WIDTH, 0, value)
        for position, value in enumerate(values)
    ]
    colours = [ORANGE if signed and value > 0 else BLUE for value in values]
    marks: list[Mark] = [Boxes(corners, colours), Guide(0)]
    if intervals:
        positions = [[position, position] for position in range(len(values))]
        marks.append(Line(*join_lines(positions, intervals), INK, 1.1))
    if limit is not None:
        marks.append(Guide(limit, dashed=True, is_limit=True))
    as_text = wording.signed if signed else wording.number
    texts = [as_text(value, 2) for value in values]
    axis, notes = side_notes(label, texts, 0, limit or 0, values, *intervals)
    return Chart(alt, Axis(kind="levels", levels=names), axis, [*marks, *notes], title=title)


def side_notes(
    label: str, texts: Sequence[str], *values: Numbers | float
) -> tuple[Axis, list[Note]]:
    """Return an axis for the values with room on its right, and a text there for each level."""
    low, high = span(*values)
    longest_text = max(map(len, texts), default=0)
    share_for_texts = min(_ROOM_PER_CHARACTER * longest_text, _MAX_ROOM_FOR_TEXTS)
    # If the texts take 20% of the whole axis, it grows by 0.2 / 0.8 of the values' range.
    end = high + (high - low) * share_for_texts / (1 - share_for_texts)
    notes = [Note(position, end, text, "right", size=10) for position, text in enumerate(texts)]
    return Axis(label, (low, end), ticks_until=high), notes
