"""Everything global that a tree says about itself."""

import heapq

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
from xaudit.explainers.tree.view import TreeView
from xaudit.metrics.performance import default_score, plain_metric

MAX_WRITTEN_LEAVES = 1000
_DIAGRAM_DEPTH = 5
_IMPURITIES = {"gini": "Gini impurity", "entropy": "entropy", "log_loss": "entropy"}
_IMPURITIES |= {"absolute_error": "mean absolute error", "poisson": "Poisson deviance"}


def explain(subject: ModelUnderAudit, settings: TreeSettings) -> ModelTree:
    tree = describe(view_of_model(subject), subject.test, settings, subject.seed)
    return ModelTree(path="the tree itself", tree=tree)


def view_of_model(subject: ModelUnderAudit) -> TreeView:
    assert subject.model is not None
    model, rows = subject.model, subject.fitted
    targets = rows.y.astype(int) if subject.data.classes else rows.y
    return TreeView(
        subject.data, model.estimator, model.encoder, rows, targets, subject.threshold,
        model.card.class_order,
    )  # fmt: skip


def describe(view: TreeView, unseen: Rows, settings: TreeSettings, seed: int) -> TreeDescription:
    """`unseen` are labelled rows that the tree was not grown on; they price the pruning."""
    view.also_divide(unseen.X)
    shown = prune(view, settings.leaves)
    complete = len(view.splits) < MAX_WRITTEN_LEAVES
    written = view.splits if complete else shown
    by_feature = np.zeros(len(view.schema.names))
    for node in view.splits:
        by_feature[view.column(node)] += view.gains[node]
    importance = dict(zip(view.schema.names, by_feature / (by_feature.sum() or 1)))
    unsteady = instability.measure(view, settings.refits, seed)
    weight = view.nodes.weighted_n_node_samples
    regression = view.kind == "regression"
    return TreeDescription(
        kind=view.kind,
        impurity=_IMPURITIES.get(view.estimator.criterion, "mean squared error"),
        importance=importance,
        diagram=_diagram(view, shown),
        pruning=_pruning(view, shown, unseen),
        complete=complete,
        rules=[
            LeafRule(
                leaf=node,
                clauses=[view.worded(clause) for clause in merged.values()],
                rows=view.nodes.n_node_samples[node],
                share=weight[node] / weight[0],
                value=view.values[node],
                outcome=view.outcome(node),
            )
            for node, merged in view.leaves(written)
        ],
        text=writing.text(view, written),
        code=writing.code(view, written),
        partition=partition.partition(view, shown, importance, seed),
        tone_range=(view.values.min(), view.values.max()) if regression else (0, 1),
        cuts=_cuts(view, written),
        refits=settings.refits,
        refit_rows=unsteady.rows,
        recurrences=unsteady.recurrences,
        root_features=unsteady.root_features,
    )


def prune(view: TreeView, leaves: int) -> set[int]:
    """The splits to keep: from the root, always the one that lowers impurity most."""
    kept: set[int] = set()
    frontier = [(0.0, 0, 0)] if view.splits else []
    while frontier and len(kept) + 1 < leaves:
        _, node, depth = heapq.heappop(frontier)
        kept.add(node)
        for child in (int(view.left[node]), int(view.right[node])):
            if child in view.splits and depth + 1 < _DIAGRAM_DEPTH:
                heapq.heappush(frontier, (-view.gains[child], child, depth + 1))
    return kept


def _cuts(view: TreeView, splits: set[int]) -> dict[str, list[float]]:
    cuts: dict[str, set[float]] = {}
    for node in splits:
        if (cut := view.sides(node)[0].up_to) is not None and np.isfinite(cut):
            cuts.setdefault(view.schema.names[view.column(node)], set()).add(float(cut))
    return {name: sorted(cuts[name]) for name in view.schema.names if name in cuts}


def _pruning(view: TreeView, shown: set[int], rows: Rows) -> Pruning:
    ends = np.arange(view.nodes.node_count)
    for node, parent in enumerate(view.parent):  # a parent always comes before its children
        if parent >= 0 and parent not in shown:
            ends[node] = ends[parent]
    metric, leaves = plain_metric(view.schema), view.leaf_of(rows.X)

    return Pruning(
        leaves=len(view.splits) + 1,
        shown_leaves=len(shown) + 1,
        metric=metric,
        score=default_score(view.schema, rows, view.values[leaves]),
        shown_score=default_score(view.schema, rows, view.values[ends[leaves]]),
    )


def _diagram(view: TreeView, shown: set[int]) -> list[DiagramNode]:
    order = sorted({0, *(int(c[n]) for n in shown for c in (view.left, view.right))})
    nodes = []
    for node in order:
        text, yes, no = view.outcome(node) + " (pruned)" * (node in view.splits), None, None
        if node in shown:
            # Ask the question that has no "not" in it.
            sides = list(zip(view.sides(node), (view.left[node], view.right[node])))
            (clause, first), (_, second) = sorted(sides, key=lambda side: side[0].negated)
            text, yes, no = view.worded(clause).text, order.index(first), order.index(second)
        rows = view.nodes.n_node_samples[node]
        nodes.append(DiagramNode(text=text, rows=rows, yes=yes, no=no, tone=view.tone(node)))
    return nodes
