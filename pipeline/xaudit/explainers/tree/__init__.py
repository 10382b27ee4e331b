"""A single decision tree as diagram, rules, text and code: the model itself, or a surrogate."""

from xaudit.analysis.declaration import Situation
from xaudit.analysis.performance import FAST_PATH
from xaudit.explainers.base import STRUCTURE, Explainer
from xaudit.explainers.tree import describe, section
from xaudit.explainers.tree.records import OwnTree, TreeSettings


def is_tree(s: Situation) -> bool:
    return bool(s.model.fast_path and s.model.fast_path.single_tree)


TREE = Explainer(
    "tree",
    OwnTree,
    describe.explain,
    lambda s: (s.settings(TreeSettings),) if is_tree(s) else None,
    needs=(FAST_PATH,),
    settings=TreeSettings,
    shown=(STRUCTURE, section.blocks),
)
