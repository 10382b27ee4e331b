"""Curves that show how the prediction changes along one feature.

- Partial dependence (PDP) gives every row the same value, and averages the predictions.
- Individual conditional expectation (ICE) shows those predictions row by row.
- Accumulated local effects (ALE) move each row only to neighbouring values.

The three share their grids and one section of the report, which `PDP` declares for all of them. It
also shows the decomposition, the regional effects, and the curves' stability over refits. Its
sentences come from the claims in `claims.py`.
"""

from collections.abc import Iterator

from xaudit.analysis import refitting
from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
from xaudit.explainers.base import Explainer, settings_only
from xaudit.explainers.decomposition import DECOMPOSITION
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects import ale, ice, pdp, section, stability
from xaudit.explainers.effects.records import (
    AleSettings,
    Ice,
    IceSettings,
    LocalEffects,
    PartialDependence,
    PdpSettings,
    Stability,
    StabilitySettings,
)


def _pdp_problems(context: PlanningContext[PdpSettings]) -> Iterator[Problem]:
    """Yield a problem for each configured grid or pair that does not suit its features."""
    yield from context.feature_problems(context.settings.grid, "explain", "pdp", "grid")
    pairs = context.settings.pairs
    for position, pair in enumerate([] if isinstance(pairs, int) else pairs):
        path = ("explain", "pdp", "pairs", position)
        yield from ((path, text) for _, text in context.feature_problems(pair))
        if pair[0] == pair[1]:
            yield path, "a pair needs two different features."


def _pdp_arguments(context: PlanningContext[PdpSettings]) -> tuple:
    """Return the settings, and the pairs that the decomposition has found to interact."""
    decomposition = context.model.find(Decomposition)
    pairs = decomposition.leading_pairs if decomposition else []
    return context.settings, [term.features for term in pairs]


def _stability_arguments(context: PlanningContext[StabilitySettings]) -> tuple | None:
    """Return the recipe and the curves, or None if there is no curve or refits are not cheap."""
    recipe = refitting.cheap_recipe(context)
    curves = context.model.find(PartialDependence)
    return (recipe, curves) if recipe and curves and curves.effects else None


def _ale_problems(context: PlanningContext[AleSettings]) -> Iterator[Problem]:
    """Yield a problem for each configured list of bin edges that does not suit its feature."""
    edges = context.settings.edges
    return context.feature_problems(edges, "explain", "ale", "edges", ordered=True)


def _ice_problems(context: PlanningContext[IceSettings]) -> Iterator[Problem]:
    """Yield a problem if a configured row lies beyond the end of the test set."""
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
    arguments=_pdp_arguments,
    needs=(DECOMPOSITION,),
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
STABILITY = Explainer(
    name="stability",
    record=Stability,
    compute=stability.explain,
    arguments=_stability_arguments,
    needs=(PDP,),
    settings=StabilitySettings,
)
