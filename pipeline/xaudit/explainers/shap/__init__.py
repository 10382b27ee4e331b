"""SHAP values: each feature's additive share of the gap between a prediction and a base value.

This file declares the explainer. `attribution.py` computes the values, `rows.py` decides for which
rows, and `compute.py` sums them up in the stored record.
"""

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.explainers.base import IMPORTANCE, CaseContribution, Explainer
from xaudit.explainers.shap import section
from xaudit.explainers.shap.records import Shap, ShapSettings
from xaudit.explainers.shap.waterfall import waterfall

# `xaudit explain` shows only single rows, so it spends little on the summary over all rows.
_SETTINGS_FOR_NEW_ROWS = {"interaction_rows": 0, "budget": 1000}


def _explain(subject: ModelUnderAudit, settings: ShapSettings) -> Shap:
    """Return the model's SHAP values."""
    # The computation loads numba, which reading a stored run does not need.
    from xaudit.explainers.shap import compute

    return compute.explain(subject, settings)


def _arguments(context: PlanningContext[ShapSettings]) -> tuple[ShapSettings]:
    """Return the settings with which `_explain` is called."""
    if context.new_rows:
        return (context.settings.model_copy(update=_SETTINGS_FOR_NEW_ROWS),)
    return (context.settings,)


SHAP = Explainer(
    name="shap",
    record=Shap,
    compute=_explain,
    arguments=_arguments,
    local=True,
    settings=ShapSettings,
    section=ReportSection(*IMPORTANCE, section.blocks),
    in_cases=CaseContribution("SHAP", section.SHEET, panel=waterfall),
)
