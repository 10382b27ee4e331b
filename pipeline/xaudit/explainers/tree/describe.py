"""Builds the description of a whole decision tree: diagram, rules, importance and instability.

The diagram shows the tree pruned to a few leaves. A pruned tree is given as `splits`, the set of
the nodes that still split; every other node that they lead to counts as a leaf.
"""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.data.rows import Rows
from xaudit.explainers.tree import instability, partition, writing
from xaudit.explainers.tree.records import (
    DiagramNode,
    LeafRule,
    ModelTree,
    Pruning,
    TreeDescription,
    TreeSettings,
)
from xaudit.explainers.tree.view import NO_NODE, ROOT, TreeView, tone_of
from xaudit.metrics.performance import default_score, plain_metric

# For a larger tree, the rules, the text and the code are those of the pruned tree.
_MAX_WRITTEN_LEAVES = 1000
_MAX_DIAGRAM_DEPTH = 5  # A deeper diagram would be wider than the page.
# By scikit-learn's `criterion`. Its other criteria are forms of the mean squared error.
_IMPURITY_NAMES = {
    "gini": "Gini impurity",
    "entropy": "entropy",
    "log_loss": "entropy",
    "absolute_error": "mean absolute error",
    "poisson": "Poisson deviance",
}


class _CandidateSplit(NamedTuple):
    """A split that pruning may keep next. The one with the largest gain sorts first."""

    negated_gain: float
    node: int
    depth: int


def explain(subject: ModelUnderAudit, settings: TreeSettings) -> ModelTree:
    """Return the description of an audited model that is a single tree."""
    tree = describe(view_of_model(subject), subject.test, settings, subject.seed)
    return ModelTree(path="the tree itself", tree=tree)


def view_of_model(subject: ModelUnderAudit) -> TreeView:
    """Return the view of an audited model that is a single tree."""
    model = subject.model
    assert model is not None
    rows = subject.fitted
    return TreeView(
        schema=subject.data,
        estimator=model.estimator,
        encoder=model.encoder,
        rows=rows,
        targets=rows.y.astype(int) if subject.data.classes else rows.y,
        threshold=subject.threshold,
        class_order=model.card.class_order,
    )


def describe(view: TreeView, held_out: Rows, settings: TreeSettings, seed: int) -> TreeDescription:
    """Return the description of a tree.

    `held_out` are labelled rows that it was not grown on. They show what the pruning costs.
    """
    view.keep_texts_exact_for(held_out.X)
    shown_splits = prune(view, settings.leaves)
    leaf_count = len(view.splits) + 1
    is_complete = leaf_count <= _MAX_WRITTEN_LEAVES
    written_splits = view.splits if is_complete else shown_splits
    importance = _importance(view)
    refits = instability.measure(view, settings.refits, seed)
    return TreeDescription(
        kind=view.kind,
        impurity=_IMPURITY_NAMES.get(view.estimator.criterion, "mean squared error"),
        importance=importance,
        diagram=_diagram(view, shown_splits),
        pruning=_pruning_cost(view, shown_splits, held_out),
        complete=is_complete,
        rules=_rules(view, written_splits),
        text=writing.as_text(view, written_splits),
        code=writing.as_code(view, written_splits),
        partition=partition.partition(view, shown_splits, importance, seed),
        tone_range=(0, 1) if view.schema.classes else (view.values.min(), view.values.max()),
        cuts=_thresholds_by_feature(view, written_splits),
        refits=settings.refits,
        refit_rows=refits.rows,
        recurrences=refits.recurrences,
        root_features=refits.root_features,
    )


def prune(view: TreeView, max_leaves: int) -> set[int]:
    """Return the splits to keep, chosen from the root by the largest decrease in impurity."""
    kept: set[int] = set()
    candidates = []
    if ROOT in view.splits:
        candidates.append(_CandidateSplit(-view.gains[ROOT], ROOT, depth=0))
    max_splits = max_leaves - 1
    while candidates and len(kept) < max_splits:
        best = heapq.heappop(candidates)
        kept.add(best.node)
        child_depth = best.depth + 1
        for child in (int(view.left[best.node]), int(view.right[best.node])):
            if child in view.splits and child_depth < _MAX_DIAGRAM_DEPTH:
                heapq.heappush(candidates, _CandidateSplit(-view.gains[child], child, child_depth))
    return kept


def _importance(view: TreeView) -> dict[str, float]:
    """Return each feature's share of the whole tree's decrease in impurity."""
    gain_by_column = np.zeros(len(view.schema.names))
    for split in view.splits:
        gain_by_column[view.column(split)] += view.gains[split]
    total_gain = gain_by_column.sum() or 1
    return dict(zip(view.schema.names, gain_by_column / total_gain))


def _diagram(view: TreeView, splits: set[int]) -> list[DiagramNode]:
    """Return the boxes of the pruned tree, in the order of the nodes' indices."""
    nodes = [ROOT]
    for split in splits:
        nodes += [int(view.left[split]), int(view.right[split])]
    nodes.sort()

    boxes = []
    for node in nodes:
        rows = view.nodes.n_node_samples[node]
        tone = tone_of(view.values[node])
        if node in splits:
            yes_branch, no_branch = view.branches(node)
            if yes_branch.clause.negated:  # Ask the question that has no "not" in it.
                yes_branch, no_branch = no_branch, yes_branch
            box = DiagramNode(
                text=view.with_text(yes_branch.clause).text,
                rows=rows,
                yes=nodes.index(yes_branch.child),
                no=nodes.index(no_branch.child),
                tone=tone,
            )
        elif node in view.splits:
            box = DiagramNode(text=f"{view.outcome(node)} (pruned)", rows=rows, tone=tone)
        else:
            box = DiagramNode(text=view.outcome(node), rows=rows, tone=tone)
        boxes.append(box.model_copy(update={"impurity": float(view.nodes.impurity[node])}))
    return boxes


def _pruning_cost(view: TreeView, splits: set[int], rows: Rows) -> Pruning:
    """Return the scores of the whole tree and of the pruned tree on these rows."""
    # For each node of the whole tree, this is the node at which its rows stop in the pruned tree.
    pruned_node = np.arange(view.nodes.node_count)
    for node, parent in enumerate(view.parent):  # A parent always comes before its children.
        if parent != NO_NODE and parent not in splits:
            pruned_node[node] = pruned_node[parent]
    leaf_of_row = view.leaf_of(rows.X)
    return Pruning(
        leaves=len(view.splits) + 1,
        shown_leaves=len(splits) + 1,
        metric=plain_metric(view.schema),
        score=default_score(view.schema, rows, view.values[leaf_of_row]),
        shown_score=default_score(view.schema, rows, view.values[pruned_node[leaf_of_row]]),
    )


def _rules(view: TreeView, splits: set[int]) -> list[LeafRule]:
    """Return a rule for each leaf, from left to right."""
    node_weights = view.nodes.weighted_n_node_samples
    return [
        LeafRule(
            leaf=leaf,
            clauses=[view.with_text(clause) for clause in clause_by_feature.values()],
            rows=view.nodes.n_node_samples[leaf],
            share=node_weights[leaf] / node_weights[ROOT],
            value=view.values[leaf],
            outcome=view.outcome(leaf),
        )
        for leaf, clause_by_feature in view.leaves(splits)
    ]


def _thresholds_by_feature(view: TreeView, splits: set[int]) -> dict[str, list[float]]:
    """Return the rising thresholds of each numeric feature that the tree splits on."""
    thresholds: dict[str, set[float]] = defaultdict(set)
    for split in splits:
        left, _ = view.branches(split)
        if left.clause.up_to is not None:
            thresholds[left.clause.feature].add(left.clause.up_to)
    return {name: sorted(thresholds[name]) for name in view.schema.names if name in thresholds}
