"""LIME: weighted conditions around one row."""

from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.core.wording import fit, number, percent
from xaudit.data.records import show
from xaudit.explainers.base import CaseContribution, Explainer, settings_only
from xaudit.explainers.lime import compute
from xaudit.explainers.lime.compute import Lime, LimeSettings

_SHEET = LocalSheet(
    name="LIME",
    form="weighted conditions",
    caveats="Depends on the sample and the kernel width. Neighbours ignore correlation, and a "
    "quartile hides what happens inside it.",
)


def _panel(page: Page, case: Case, output: int) -> tuple[Chart, str]:
    local = next(c for c in page.record(Lime).cases if (c.row, c.output) == (case.row, output))
    names = []
    for condition in local.conditions:
        name, value = condition.feature, case.values[condition.feature]
        text = page.relabel(name, condition.text)
        if not condition.text.endswith(f" = {show(value)}"):
            text += f" (is {page.cell(name, value)})"
        names.append(f"{page.label(name)} {HIDDEN}" if page.is_masked(name) else text)
    title = "LIME" if local.reliable else "LIME (unreliable)"
    weights, axis = [c.weight for c in local.conditions], f"Weight on the {page.quantity(output)}"
    return bars("LIME conditions", names, weights, axis, signed=True, title=title), (
        f"LIME's fit gives {number(local.local_prediction)} where the model gives "
        f"{number(case.prediction[output])}; its local R² is {fit(local.r2, 2)}, and "
        f"{percent(local.stability)} of its top conditions' weight recurs across seeds."
        + " Do not rely on it."
        * (not local.reliable)
    )


def _note(page: Page) -> str:
    found = page.record(Lime)
    return f"LIME fits {found.samples:,} neighbours, under {found.seeds} seeds."


LIME = Explainer(
    "lime",
    Lime,
    compute.explain,
    settings_only,
    local=True,
    settings=LimeSettings,
    in_cases=CaseContribution("LIME", _SHEET, panel=_panel, note=_note),
)
