"""Shows LIME in the report: for each explained row, a bar for the weight of each condition."""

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
    caveats="Depends on the sample and the kernel width. Neighbours ignore correlation, and a "
    "quartile hides what happens inside it.",
)


def panel(page: Page, case: Case, output: int) -> tuple[Chart, str]:
    """Return the chart for one row and output, and a caption that says how good the fit is."""
    explanations = {(stored.row, stored.output): stored for stored in page.record(Lime).cases}
    explanation = explanations[case.row, output]
    chart = bars(
        "LIME conditions",
        [_bar_label(page, case, condition) for condition in explanation.conditions],
        [condition.weight for condition in explanation.conditions],
        f"Weight on the {page.quantity(output)}",
        signed=True,
        title="LIME" if explanation.reliable else "LIME (unreliable)",
    )
    caption = (
        f"LIME's fit gives {wording.number(explanation.local_prediction)} where the model gives "
        f"{wording.number(case.prediction[output])}; its local R² is "
        f"{wording.fit(explanation.r2, 2)}, and {wording.percent(explanation.stability)} of its "
        "top conditions' weight recurs across seeds."
    )
    if not explanation.reliable:
        caption += " Do not rely on it."
    return chart, caption


def _bar_label(page: Page, case: Case, condition: LimeCondition) -> str:
    """Return the condition as text. A range is followed by the row's value in it."""
    name = condition.feature
    if page.is_masked(name):
        return f"{page.label(name)} {HIDDEN}"
    value = case.values[name]
    label = page.relabel(name, condition.text)
    already_shows_value = condition.text.endswith(f" = {show(value)}")
    if already_shows_value:
        return label
    return f"{label} (is {page.cell(name, value)})"


def note(page: Page) -> str:
    """Return a sentence on how many neighbours and seeds the fits rest on."""
    lime = page.record(Lime)
    return f"LIME fits {lime.samples:,} neighbours, under {lime.seeds} seeds."
