"""Partial dependence, ALE and ICE: curves over one feature, which share grids and figures."""

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.explainers.base import Explainer, settings_only
from xaudit.explainers.effects import ale, ice, pdp, section
from xaudit.explainers.effects.records import (
    AleSettings,
    Ice,
    IceSettings,
    LocalEffects,
    PartialDependence,
    PdpSettings,
)


def _ice_arguments(s: PlanningContext[IceSettings]) -> tuple:
    every_row = {"positions": list(range(s.new_rows))} if s.new_rows else {}
    return (s.settings.model_copy(update=every_row),)


PDP = Explainer(
    "pdp",
    PartialDependence,
    pdp.explain,
    settings_only,
    settings=PdpSettings,
    problems=lambda s: s.feature_problems(s.settings.grid, "explain", "pdp", "grid"),
    section=ReportSection("effects", "How each feature moves the prediction", section.blocks),
)
ALE = Explainer(
    "ale",
    LocalEffects,
    ale.explain,
    settings_only,
    settings=AleSettings,
    problems=lambda s: s.feature_problems(
        s.settings.edges, "explain", "ale", "edges", ordered=True
    ),
)
ICE = Explainer(
    "ice",
    Ice,
    ice.explain,
    _ice_arguments,
    local=True,
    settings=IceSettings,
    problems=lambda s: s.position_problems(s.settings, "explain", "ice"),
)
