"""Draws a quantity over the values of two features, as a grid of coloured cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from xaudit.analysis.display.blocks import Key
from xaudit.analysis.display.chart import Axis, Boxes, Chart
from xaudit.analysis.display.colours import SEQUENTIAL, shades
from xaudit.analysis.display.page import Page
from xaudit.core.wording import number
from xaudit.data.records import Value, show

_MAX_TICK_LENGTH = 6  # A longer number is rounded.
_WIDTH = 560


class _Edge(NamedTuple):
    """The feature along one side of a heat map, with a text for each of its grid points."""

    label: str
    label_with_unit: str
    ticks: list[str]

    @property
    def text_length(self) -> int:
        """Return how many characters the ticks have in all."""
        return sum(len(tick) for tick in self.ticks)


@dataclass(frozen=True)
class HeatMap:
    """The `heights` [side, bottom] of a quantity."""

    heights: np.ndarray
    side: _Edge
    bottom: _Edge

    @classmethod
    def of(
        cls, page: Page, features: Sequence[str], values: Sequence[list[Value]], heights: np.ndarray
    ) -> Self:
        """Return the map of `heights` [value of the first feature, value of the second]."""
        first, second = (
            _Edge(page.label(name), page.with_unit(name), list(map(_tick_text, points)))
            for name, points in zip(features, values)
        )
        # The longer ticks go down the side, where there is room for them.
        if second.text_length > first.text_length:
            return cls(heights.T, second, first)
        return cls(heights, first, second)

    @property
    def key(self) -> Key:
        """Return the legend's entry for the colours."""
        return Key(
            f"{number(self.heights.min())} to {number(self.heights.max())}", SEQUENTIAL, "box"
        )

    def range_in_words(self) -> str:
        """Return "from ... to ...", with the values of both features at each extreme."""
        return f"from {self._cell(self.heights.argmin())} to {self._cell(self.heights.argmax())}"

    def chart(self, quantity: str) -> Chart:
        """Return the chart. `quantity` names what it shows, for readers who cannot see it."""
        heights = self.heights
        corners = [
            (row - 0.5, row + 0.5, column - 0.5, column + 0.5)
            for row, column in np.ndindex(heights.shape)
        ]
        colours = shades((heights.ravel() - heights.min()) / (np.ptp(heights) or 1), SEQUENTIAL)
        side = self.side.label_with_unit
        bottom = self.bottom.label_with_unit
        # A chart with levels on x is drawn turned, so that x runs down the side.
        return Chart(
            alt=f"{quantity} on {side} and {bottom}",
            x=Axis(side, kind="levels", levels=self.side.ticks),
            y=Axis(bottom, kind="levels", levels=self.bottom.ticks),
            marks=[Boxes(corners, colours, edge="white")],
            width=_WIDTH,
            title=f"{side}, down the side, and {bottom}",
        )

    def _cell(self, flat_index: np.intp) -> str:
        row, column = np.unravel_index(flat_index, self.heights.shape)
        return (
            f"{number(self.heights[row, column])} ({self.side.label} {self.side.ticks[row]}, "
            f"{self.bottom.label} {self.bottom.ticks[column]})"
        )


def _tick_text(value: Value) -> str:
    """Return a grid point as a short text."""
    if value is None:
        return "missing"
    text = show(value)
    if isinstance(value, float) and len(text) > _MAX_TICK_LENGTH:
        return number(value)
    return text
