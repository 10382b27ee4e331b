"""The cheapest change to a row that reaches a goal."""

from collections.abc import Iterator
from typing import Any

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
from xaudit.explainers.base import CaseContribution, Explainer
from xaudit.explainers.counterfactuals import section
from xaudit.explainers.counterfactuals.records import Counterfactuals, CounterfactualSettings


def _explain(subject: ModelUnderAudit, *arguments: Any) -> Counterfactuals:
    from xaudit.explainers.counterfactuals.search import explain

    return explain(subject, *arguments)


def _arguments(s: PlanningContext[CounterfactualSettings]) -> tuple:
    """Return the settings, with the protected columns held fixed, and the adverse class."""
    settings, features = s.settings, s.data.features
    protected = [] if settings.change_protected else s.setup.protected
    held = [n for name in protected if name in features for n in features[name].made_of or [name]]
    immutable = list(dict.fromkeys([*settings.immutable, *held]))
    return settings.model_copy(update={"immutable": immutable}), s.setup.adverse


def _problems(s: PlanningContext[CounterfactualSettings]) -> Iterator[Problem]:
    settings, at = s.settings, ("explain", "counterfactuals")
    goals = {"multiclass": ["to_class"], "regression": ["change", "percent", "range"]}
    for task, keys in goals.items():
        given = [key for key in keys if getattr(settings, key) is not None]
        yield from (s.unsuited_problem(*at, key) for key in given if task != s.data.task)
    yield from s.class_problems(settings.to_class, *at, "to_class")
    features = [
        name for name in settings.immutable if name in s.data.features
    ]  # others cannot move
    yield from s.feature_problems(features, *at, "immutable")
    yield from s.feature_problems(settings.bounds, *at, "bounds", ordered=True)
    yield from s.feature_problems(settings.direction, *at, "direction", ordered=True)


COUNTERFACTUALS = Explainer(
    "counterfactuals",
    Counterfactuals,
    _explain,
    _arguments,
    local=True,
    settings=CounterfactualSettings,
    problems=_problems,
    in_cases=CaseContribution(
        "counterfactuals", section.SHEET, details=section.blocks, note=section.note
    ),
)
