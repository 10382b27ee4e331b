"""The report's section on two-way partial dependence, with a heat map for each pair of features."""

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Section, Text
from xaudit.analysis.display.heat_map import HeatMap
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, number
from xaudit.explainers.effects.records import PartialDependence, Surface

_ROUNDING_NOISE = 1e-9  # An interaction below this share of a surface's range is none at all.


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
        note = f"Of {count(pdp.pairs_screened, 'pair')}, these interact most. {note}"
    blocks.append(Text(note, "note"))
    return Section("pairs", "Two features together", blocks)


def _has_interaction(surface: Surface) -> bool:
    return bool(surface.strength > _ROUNDING_NOISE * np.ptp(surface.mean))


def _figure(page: Page, surface: Surface, output: int) -> Figure:
    """Return the heat map of one output, with its caption and legend."""
    heat = HeatMap.of(page, surface.features, surface.values, surface.mean[..., output])
    has_several_outputs = surface.mean.shape[-1] > 1
    on_average = "on average over all classes" if has_several_outputs else "on average"
    caption = (
        f"The average {page.quantity(output)} ranges {heat.range_in_words()}. "
        "The two interact: their joint effect differs from the sum of their separate ones by "
        f"{number(surface.strength, 2)} {on_average}."
    )
    return Figure([heat.chart("Two-way partial dependence")], caption, [heat.key])
