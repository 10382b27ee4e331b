"""Curves that show how the prediction changes along one feature.

- Partial dependence (PDP) gives every row the same value, and averages the predictions.
- Individual conditional expectation (ICE) shows those predictions row by row.
- Accumulated local effects (ALE) move each row only to neighbouring values.

The three share their grids and one section of the report, which `PDP` declares for all of them.
"""

from collections.abc import Iterator

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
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


def _pdp_problems(context: PlanningContext[PdpSettings]) -> Iterator[Problem]:
    """Yield a problem for each configured grid that does not suit its feature."""
    return context.feature_problems(context.settings.grid, "explain", "pdp", "grid")


def _ale_problems(context: PlanningContext[AleSettings]) -> Iterator[Problem]:
    """Yield a problem for each configured list of bin edges that does not suit its feature."""
    edges = context.settings.edges
    return context.feature_problems(edges, "explain", "ale", "edges", ordered=True)


def _ice_problems(context: PlanningContext[IceSettings]) -> Iterator[Problem]:
    """Yield a problem if a configured row lies beyond the end of the external test."""
    return context.position_problems(context.settings, "explain", "ice")


def _ice_arguments(context: PlanningContext[IceSettings]) -> tuple:
    """Return the arguments of `ice.explain`. Every row given to `xaudit explain` gets a curve."""
    settings = context.settings
    if context.new_rows:
        settings = settings.model_copy(update={"positions": list(range(context.new_rows))})
    return (settings,)


PDP = Explainer(
    name="pdp",
    record=PartialDependence,
    compute=pdp.explain,
    arguments=settings_only,
    settings=PdpSettings,
    problems=_pdp_problems,
    section=ReportSection(
        "effects", "How each feature moves the prediction", section.blocks, lead=section.lead
    ),
)
ALE = Explainer(
    name="ale",
    record=LocalEffects,
    compute=ale.explain,
    arguments=settings_only,
    settings=AleSettings,
    problems=_ale_problems,
)
ICE = Explainer(
    name="ice",
    record=Ice,
    compute=ice.explain,
    arguments=_ice_arguments,
    local=True,
    settings=IceSettings,
    problems=_ice_problems,
)
