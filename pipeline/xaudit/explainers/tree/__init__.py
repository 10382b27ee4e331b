"""Shows a single decision tree as a diagram, rules, text and code.

The explainer declared here describes an audited model that is itself one tree. The surrogate tree
is described by the same modules.
"""

from dataclasses import replace

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.results import ModelResults
from xaudit.explainers.base import STRUCTURE, Explainer
from xaudit.explainers.tree import describe, section
from xaudit.explainers.tree.records import ModelTree, TreeSettings


def is_single_tree(model: ModelResults) -> bool:
    """Return whether the model is one decision tree, whose leaves hold its predictions."""
    return model.fast_path is not None and model.fast_path.single_tree


def with_tree_steps(page: Page, scale: Scale) -> Scale:
    """Return a feature's axis, set to draw curves as steps if the model is a single tree.

    The steps fall at the tree's thresholds. If those were not stored, they fall between the points.
    """
    if not is_single_tree(page.model):
        return scale
    model_tree = page.find(ModelTree)
    cuts_by_feature = model_tree.tree.cuts if model_tree else {}
    return replace(scale, cuts=cuts_by_feature.get(scale.feature.name, []))


def _arguments(context: PlanningContext[TreeSettings]) -> tuple | None:
    """Return the arguments of `describe.explain`, or None if the model is not a single tree."""
    return (context.settings,) if is_single_tree(context.model) else None


TREE = Explainer(
    name="tree",
    record=ModelTree,
    compute=describe.explain,
    arguments=_arguments,
    needs=(FAST_PATH,),
    settings=TreeSettings,
    section=ReportSection(STRUCTURE.id, STRUCTURE.title, section.blocks),
)
