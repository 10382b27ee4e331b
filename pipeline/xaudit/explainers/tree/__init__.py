"""A single decision tree as diagram, rules, text and code: the model itself, or a surrogate."""

from dataclasses import replace

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.planning_context import PlanningContext
from xaudit.explainers.base import STRUCTURE, Explainer
from xaudit.explainers.tree import describe, section
from xaudit.explainers.tree.records import ModelTree, TreeSettings


def is_tree(s: PlanningContext) -> bool:
    return bool(s.model.fast_path and s.model.fast_path.single_tree)


def with_tree_steps(page: Page, scale: Scale) -> Scale:
    """The same scale, on which a single tree's curves are drawn as steps."""
    if not (page.model.fast_path and page.model.fast_path.single_tree):
        return scale
    found = page.find(ModelTree)
    return replace(scale, cuts=found.tree.cuts.get(scale.feature.name, []) if found else [])


TREE = Explainer(
    "tree",
    ModelTree,
    describe.explain,
    lambda s: (s.settings,) if is_tree(s) else None,
    needs=(FAST_PATH,),
    settings=TreeSettings,
    section=ReportSection(*STRUCTURE, section.blocks),
)
