"""Two-way partial dependence."""

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart
from xaudit.analysis.display.colours import SEQUENTIAL, shades
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, number
from xaudit.data.records import Value, show
from xaudit.explainers.effects.records import PartialDependence, Surface


def section(page: Page, pdp: PartialDependence) -> Section:
    joint = [s for s in pdp.surfaces if s.strength > 1e-9 * np.ptp(s.mean)]
    shown = [surface for surface in joint if page.withheld.isdisjoint(surface.features)]
    figures = [[_figure(page, s, output) for output in page.most_moved(s.mean)] for s in shown]
    blocks: list[Block] = [own[0] for own in figures]
    if others := [figure for own in figures for figure in own[1:]]:
        blocks.append(Fold("The other classes", others))
    if not joint:
        blocks.append(Text("In each pair, the two effects simply add up."))
    error = max(surface.sampling_error or 0 for surface in pdp.surfaces)
    note = (
        f"The least additive of {count(pdp.pairs_screened, 'pair')} among the leading features. "
        f"{page.basis(pdp, pdp.surface_rows, error=error)}"
    )
    return Section("pairs", "Two features together", [*blocks, Text(note, "note")])


def _short(value: Value) -> str:
    text = "missing" if value is None else show(value)
    return number(value) if isinstance(value, float) and len(text) > 6 else text


def _figure(page: Page, surface: Surface, output: int) -> Figure:
    mean, names = surface.mean[..., output], list(surface.features)
    texts = [[_short(value) for value in values] for values in surface.values]
    # The longer labels go down the side, where there is room.
    if sum(map(len, texts[1])) > sum(map(len, texts[0])):
        mean, names, texts = mean.T, names[::-1], texts[::-1]
    cells = list(np.ndindex(mean.shape))
    corners = [(row - 0.5, row + 0.5, column - 0.5, column + 0.5) for row, column in cells]
    colours = shades((mean.ravel() - mean.min()) / (np.ptp(mean) or 1), SEQUENTIAL)
    down, across = (page.with_unit(name) for name in names)
    chart = Chart(
        f"Two-way partial dependence on {down} and {across}",
        Axis(down, kind="levels", levels=texts[0]),
        Axis(across, kind="levels", levels=texts[1]),
        [Boxes(corners, colours, edge="white")],
        width=560,
        title=f"{down}, down the side, and {across}",
    )

    def cell(at: int) -> str:
        row, column = cells[at]
        return (
            f"{number(mean.item(row, column))} ({page.label(names[0])} {texts[0][row]}, "
            f"{page.label(names[1])} {texts[1][column]})"
        )

    caption = (
        f"The average {page.quantity(output)} ranges from {cell(int(mean.argmin()))} to "
        f"{cell(int(mean.argmax()))}. It departs from the sum of the two separate effects by "
        f"{number(surface.strength, 2)} on "
        f"average{' over all classes' * (mean.size < surface.mean.size)}."
    )
    return Figure(
        [chart], caption, [Key(f"{number(mean.min())} to {number(mean.max())}", SEQUENTIAL, "box")]
    )
