"""Permutation importance: how much the model's loss rises when a feature's column is shuffled."""

from collections.abc import Iterator

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
from xaudit.explainers.base import IMPORTANCE, Explainer, settings_only
from xaudit.explainers.permutation import compute, section
from xaudit.explainers.permutation.compute import Permutation, PermutationSettings
from xaudit.metrics.catalog import METRICS

# The other losses, the squared and the absolute error, can be computed for any target.
_LOSSES_FOR_SOME_TARGETS = ("log_loss", "brier", "deviance")


def _problems(context: PlanningContext[PermutationSettings]) -> Iterator[Problem]:
    """Yield a problem if the configured loss does not suit the target."""
    loss = context.settings.loss
    if loss in _LOSSES_FOR_SOME_TARGETS and not METRICS[loss].suits(context.data.rules):
        yield context.unsuited_problem("explain", "permutation", "loss")


PERMUTATION = Explainer(
    name="permutation",
    record=Permutation,
    compute=compute.explain,
    arguments=settings_only,
    needs_probabilities=True,
    settings=PermutationSettings,
    problems=_problems,
    section=ReportSection(IMPORTANCE.id, IMPORTANCE.title, section.blocks),
)
