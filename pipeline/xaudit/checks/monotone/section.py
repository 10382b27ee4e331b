"""The report's section on the directions in which the prediction is declared to move."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Figure, Table, Text
from xaudit.analysis.display.chart import Axis, Chart
from xaudit.analysis.display.colours import ORANGE
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.checks import limit_chart
from xaudit.checks.monotone.records import NONE_DECLARED, Monotone, Violation
from xaudit.core.wording import number

_LINE_WIDTH = 1.2
_CHART_HEIGHT = 180


def blocks(page: Page) -> Iterator[Block]:
    """Yield a table of the directions, and charts of the rows that go furthest against them."""
    monotone = page.find(Monotone)
    if monotone is None:
        note = Text(f"{NONE_DECLARED} Declare any under `checks.monotone`.", "note")
        yield from page.why_absent("monotone") or [note]
        return
    yield from limit_chart.figures(page, "monotone")
    yield _table(page, monotone)
    charts = [
        _worst_curves(page, name, violation)
        for name, violation in monotone.features.items()
        if violation.worst
    ]
    if charts:
        caption = (
            "Each line is one row's prediction as the feature rises (its ICE curve). These rows go "
            "furthest against the declared direction."
        )
        yield Figure(charts, caption)


def _table(page: Page, monotone: Monotone) -> Table:
    """Return a table with a line for each feature that has a declared direction."""
    head = (
        "Feature",
        "The prediction must be",
        "Rows against it",
        "Tolerance",
        "Largest move against it",
    )
    rows = [
        (
            page.label(name),
            violation.direction,
            f"{violation.rows:,} of {violation.probed_rows:,}",
            number(violation.tolerance, 2),
            number(violation.largest, 2),
        )
        for name, violation in monotone.features.items()
    ]
    return Table(head, rows, figures_from=2)


def _worst_curves(page: Page, name: str, violation: Violation) -> Chart:
    """Return a chart of how the worst rows' predictions move as one feature rises."""
    scale = Scale.of(page, name, violation.values)
    marks = scale.curves(violation.values, violation.worst, ORANGE, _LINE_WIDTH)
    description = f"Curves along {page.label(name)}"
    return Chart(description, scale.axis, Axis("Prediction"), marks, height=_CHART_HEIGHT)
