"""Shows LIME in the report: for each explained row, a bar for the weight of each condition."""

import math

from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.core import wording
from xaudit.data.records import show
from xaudit.explainers.lime.compute import Lime, LimeCondition

SHEET = LocalSheet(
    name="LIME",
    form="weighted conditions",
    caveats="Holds only near the row, and only as far as its R² says. Neighbours ignore "
    "correlation, and features that act together are beyond it.",
)


def panel(page: Page, case: Case, output: int) -> tuple[Chart | None, str]:
    """Return the chart for one row and output, and a caption that says how good the fit is.

    A fit that is not reliable has no chart.
    """
    lime = page.record(Lime)
    explanations = {(stored.row, stored.output): stored for stored in lime.cases}
    explanation = explanations[case.row, output]
    if math.isnan(explanation.r2):
        return None, "Near this row the prediction does not change, so LIME has nothing to show."
    fit = wording.fit(explanation.r2, 2)
    if not explanation.reliable:
        fault = f"its R² is {fit}" if explanation.r2 < lime.min_r2 else "it changes with the seed"
        return None, f"LIME is not drawn, since no simple fit holds near this row: {fault}."
    scale = f"in {page.scale_name(lime.unit)}" if lime.unit else f"on the {page.quantity(output)}"
    chart = bars(
        "LIME conditions",
        [_bar_label(page, case, condition) for condition in explanation.conditions],
        [condition.weight for condition in explanation.conditions],
        f"Weight {scale}",
        signed=True,
        title="LIME",
    )
    caption = (
        f"LIME shows what each fact adds, compared with similar rows. It fits with an R² of {fit}."
    )
    return chart, caption


def _bar_label(page: Page, case: Case, condition: LimeCondition) -> str:
    """Return the condition as text, with the row's value unless that ends it already."""
    name = condition.feature
    if page.is_masked(name):
        return f"{page.label(name)} {HIDDEN}"
    value = case.values[name]
    label = page.relabel(name, condition.text)
    if condition.text.endswith(f" {show(value)}"):
        return label
    return f"{label} (is {page.cell(name, value)})"


def note(page: Page) -> str:
    """Return a sentence on how many neighbours and seeds the fits rest on."""
    lime = page.record(Lime)
    text = f"LIME was fitted to {lime.samples:,} similar rows, with {lime.seeds} random seeds."
    return f"{text} Its R² was measured on further such rows." if lime.unit else text
