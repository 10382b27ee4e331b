"""Explains single rows by their path through a tree: the audited model, or else its surrogate.

This explainer has no settings of its own. It runs when the explainer `tree` is switched on, and it
reads the settings for counterfactuals and for the surrogate.
"""

from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.fields import ConfigSection
from xaudit.explainers.base import CaseContribution, Explainer
from xaudit.explainers.counterfactuals import search_arguments
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.surrogate import SURROGATE
from xaudit.explainers.surrogate.compute import Surrogates, SurrogateSettings
from xaudit.explainers.tree import is_single_tree
from xaudit.explainers.tree_cases import compute, section
from xaudit.explainers.tree_cases.compute import TreeCases


class BorrowedSettings(ConfigSection):
    """The two sections under `explain` that this explainer reads, though they belong to others."""

    counterfactuals: CounterfactualSettings
    surrogate: SurrogateSettings


def _arguments(context: PlanningContext[BorrowedSettings]) -> tuple | None:
    """Return the arguments of `compute.explain`, or None if there is no tree to explain rows by."""
    settings = context.settings
    for_search = search_arguments(context, settings.counterfactuals)
    if is_single_tree(context.model):
        return for_search
    if context.new_rows:
        # The surrogate would have to be grown again on the audit's test set, which is not at
        # hand when `xaudit explain` is given new rows.
        return None
    surrogates = context.model.find(Surrogates)
    if surrogates and any(fit.kind == "tree" and fit.usable for fit in surrogates.fits):
        return (*for_search, settings.surrogate)
    return None


TREE_CASES = Explainer(
    name="tree_cases",
    record=TreeCases,
    compute=compute.explain,
    arguments=_arguments,
    needs=(FAST_PATH, SURROGATE),
    local=True,
    settings=BorrowedSettings,
    settings_at=("explain",),
    switch="tree",
    in_cases=CaseContribution(details=section.details),
)
