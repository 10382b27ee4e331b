"""The report's section on two-way partial dependence, with a heat map for each pair of features."""

from typing import NamedTuple

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart
from xaudit.analysis.display.colours import SEQUENTIAL, shades
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, number
from xaudit.data.records import Value, show
from xaudit.explainers.effects.records import PartialDependence, Surface

_ROUNDING_NOISE = 1e-9  # An interaction below this share of a surface's range is none at all.
_MAX_TICK_LENGTH = 6  # A longer number is rounded.
_HEAT_MAP_WIDTH = 560


class _HeatMapAxis(NamedTuple):
    """The feature along one side of a heat map, with a text for each of its grid points."""

    feature: str
    ticks: list[str]

    @property
    def text_length(self) -> int:
        """Return how many characters the ticks have in all."""
        return sum(len(tick) for tick in self.ticks)


def section(page: Page, pdp: PartialDependence) -> Section:
    """Return the section on the pairs of features that interact. `pdp` must have a surface."""
    is_named = not pdp.pairs_screened
    interacting = [surface for surface in pdp.surfaces if is_named or _has_interaction(surface)]
    blocks: list[Block] = []
    other_classes = []
    for surface in interacting:
        if not page.withheld.isdisjoint(surface.features):
            continue  # The ticks would show values that could name people.
        figures = [_figure(page, surface, output) for output in page.most_moved(surface.mean)]
        blocks.append(figures[0])
        other_classes.extend(figures[1:])
    if other_classes:
        blocks.append(Fold("The other classes", other_classes))
    if not interacting:
        blocks.append(Text("In the pairs that were examined, the two effects simply add up."))

    largest_error = max(surface.sampling_error or 0 for surface in pdp.surfaces)
    note = page.basis(pdp, pdp.surface_rows, error=largest_error)
    if not is_named:
        note = f"The least additive of {count(pdp.pairs_screened, 'pair')}. {note}"
    blocks.append(Text(note, "note"))
    return Section("pairs", "Two features together", blocks)


def _has_interaction(surface: Surface) -> bool:
    return bool(surface.strength > _ROUNDING_NOISE * np.ptp(surface.mean))


def _figure(page: Page, surface: Surface, output: int) -> Figure:
    """Return the heat map of one output, with its caption and legend."""
    mean = surface.mean[..., output]
    side = _HeatMapAxis(surface.features[0], [_tick_text(value) for value in surface.values[0]])
    bottom = _HeatMapAxis(surface.features[1], [_tick_text(value) for value in surface.values[1]])
    if bottom.text_length > side.text_length:
        # The longer ticks go down the side, where there is room for them.
        side, bottom = bottom, side
        mean = mean.T

    def describe_cell(flat_index: np.intp) -> str:
        """Return a cell's value, with the values of both features there."""
        row, column = np.unravel_index(flat_index, mean.shape)
        return (
            f"{number(mean[row, column])} ({page.label(side.feature)} {side.ticks[row]}, "
            f"{page.label(bottom.feature)} {bottom.ticks[column]})"
        )

    has_several_outputs = surface.mean.shape[-1] > 1
    on_average = "on average over all classes" if has_several_outputs else "on average"
    caption = (
        f"The average {page.quantity(output)} ranges from {describe_cell(mean.argmin())} to "
        f"{describe_cell(mean.argmax())}. It departs from the sum of the two separate effects by "
        f"{number(surface.strength, 2)} {on_average}."
    )
    key = Key(f"{number(mean.min())} to {number(mean.max())}", SEQUENTIAL, "box")
    return Figure([_heat_map(page, mean, side, bottom)], caption, [key])


def _heat_map(page: Page, mean: np.ndarray, side: _HeatMapAxis, bottom: _HeatMapAxis) -> Chart:
    """Return a chart with a coloured cell for each value of `mean` [side, bottom]."""
    corners = [
        (row - 0.5, row + 0.5, column - 0.5, column + 0.5) for row, column in np.ndindex(mean.shape)
    ]
    value_range = np.ptp(mean) or 1
    colours = shades((mean.ravel() - mean.min()) / value_range, SEQUENTIAL)
    side_label = page.with_unit(side.feature)
    bottom_label = page.with_unit(bottom.feature)
    # A chart with levels on x is drawn turned, so that x runs down the side.
    return Chart(
        alt=f"Two-way partial dependence on {side_label} and {bottom_label}",
        x=Axis(side_label, kind="levels", levels=side.ticks),
        y=Axis(bottom_label, kind="levels", levels=bottom.ticks),
        marks=[Boxes(corners, colours, edge="white")],
        width=_HEAT_MAP_WIDTH,
        title=f"{side_label}, down the side, and {bottom_label}",
    )


def _tick_text(value: Value) -> str:
    """Return a grid point as a short text."""
    if value is None:
        return "missing"
    text = show(value)
    if isinstance(value, float) and len(text) > _MAX_TICK_LENGTH:
        return number(value)
    return text
