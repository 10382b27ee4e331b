"""Counterfactuals: the cheapest change to a row with which its prediction reaches a goal.

This file declares the explainer. `goal.py` and `problem.py` define what is searched for, and
`search.py` chooses among the three searches: `tree_proof.py`, `linear_proof.py` and `heuristic.py`.
`within_relations.py` keeps the two proofs to rows that can exist.
"""

from collections.abc import Iterator
from typing import Any

from xaudit.analysis import refitting
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
from xaudit.explainers.base import CaseContribution, Explainer
from xaudit.explainers.counterfactuals import section
from xaudit.explainers.counterfactuals.records import (
    Counterfactuals,
    CounterfactualSettings,
    SearchSettings,
)
from xaudit.models.refits import Recipe

_CONFIG_PATH = ("explain", "counterfactuals")
# These settings state a goal that makes sense for only one kind of task.
_TASK_OF_GOAL_KEY = {
    "to_class": "multiclass",
    "change": "regression",
    "percent": "regression",
    "range": "regression",
}


def _explain(
    subject: ModelUnderAudit,
    settings: CounterfactualSettings,
    adverse: int | None,
    recipe: Recipe | None,
) -> Counterfactuals:
    """Return the counterfactuals of the picked rows. With a `recipe`, they are tried on refits."""
    # The search loads numba, which reading a stored run does not need.
    from xaudit.explainers.counterfactuals import search

    refits = refitting.on_resamples(subject, recipe) if recipe else []
    return search.explain(subject, settings, adverse, refits)


def _arguments(context: PlanningContext[CounterfactualSettings]) -> tuple:
    return *search_arguments(context, context.settings), refitting.cheap_recipe(context)


def search_arguments(
    context: PlanningContext, settings: CounterfactualSettings
) -> tuple[CounterfactualSettings, int | None]:
    """Return the settings, with protected columns and declared directions, and the adverse class.

    Every explainer that proposes changes to a row must search with these.
    """
    immutable = list(settings.immutable)
    if not settings.change_protected:
        for name in context.setup.protected:
            if name in context.data.features:
                # A derived feature stays fixed only if all the features that it is made of do.
                immutable += context.data.features[name].made_of or [name]
    without_repeats = list(dict.fromkeys(immutable))
    fields: dict[str, Any] = dict(settings)
    fields |= {"immutable": without_repeats, "declared": context.setup.directions}
    return SearchSettings.model_construct(**fields), context.setup.adverse


def _problems(context: PlanningContext[CounterfactualSettings]) -> Iterator[Problem]:
    """Yield a config problem for each setting that does not suit the data."""
    settings = context.settings
    for key, task in _TASK_OF_GOAL_KEY.items():
        if getattr(settings, key) is not None and context.data.task != task:
            yield context.unsuited_problem(*_CONFIG_PATH, key)
    yield from context.class_problems(settings.to_class, *_CONFIG_PATH, "to_class")

    # A column that is not a feature never changes, so it does no harm to list it as immutable.
    immutable_features = [name for name in settings.immutable if name in context.data.features]
    yield from context.feature_problems(immutable_features, *_CONFIG_PATH, "immutable")
    yield from context.feature_problems(settings.curves, *_CONFIG_PATH, "curves")
    yield from context.feature_problems(settings.bounds, *_CONFIG_PATH, "bounds", ordered=True)
    yield from context.feature_problems(
        settings.direction, *_CONFIG_PATH, "direction", ordered=True
    )


COUNTERFACTUALS = Explainer(
    name="counterfactuals",
    record=Counterfactuals,
    compute=_explain,
    arguments=_arguments,
    local=True,
    settings=CounterfactualSettings,
    problems=_problems,
    in_cases=CaseContribution(
        "counterfactuals", section.SHEET, details=section.blocks, note=section.note
    ),
)
