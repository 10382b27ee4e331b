"""LIME: explains one row's prediction by a few weighted conditions, such as "Income ≤ 90"."""

from xaudit.explainers.base import CaseContribution, Explainer, settings_only
from xaudit.explainers.lime import compute, section
from xaudit.explainers.lime.compute import Lime, LimeSettings

LIME = Explainer(
    name="lime",
    record=Lime,
    compute=compute.explain,
    arguments=settings_only,
    local=True,
    settings=LimeSettings,
    in_cases=CaseContribution("LIME", section.SHEET, panel=section.panel, note=section.note),
)
