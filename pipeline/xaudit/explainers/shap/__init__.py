"""SHAP: each feature's additive share of a prediction."""

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.explainers.base import IMPORTANCE, CaseContribution, Explainer
from xaudit.explainers.shap import section
from xaudit.explainers.shap.records import Shap, ShapSettings


def _explain(subject: ModelUnderAudit, settings: ShapSettings) -> Shap:
    from xaudit.explainers.shap.compute import explain

    return explain(subject, settings)


def _arguments(s: PlanningContext[ShapSettings]) -> tuple:
    brief = {"interaction_rows": 0, "budget": 1000} if s.new_rows else {}
    return (s.settings.model_copy(update=brief),)


SHAP = Explainer(
    "shap",
    Shap,
    _explain,
    _arguments,
    local=True,
    settings=ShapSettings,
    section=ReportSection(*IMPORTANCE, section.blocks),
    in_cases=CaseContribution("SHAP", section.SHEET, panel=section.waterfall),
)
