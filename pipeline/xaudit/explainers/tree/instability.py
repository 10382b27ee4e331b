"""Measures how often a tree's top splits come back when it is grown again on resampled rows.

Trees are grown greedily, so a small change in the data can change their whole structure. The top
two levels are therefore refitted on bootstrap resamples. A split *recurs* if a refit tests the same
feature at the same place, whatever its threshold. For a feature with levels, it must also set the
same level apart.

An *input* is a column as the estimator gets it, such as the 0/1 column of one level, and `design`
is the matrix [row, input].
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xaudit.core import seeds
from xaudit.explainers.tree.records import Recurrence
from xaudit.explainers.tree.view import NO_NODE, ROOT, TreeView
from xaudit.metrics import bootstrap
from xaudit.models.trees.flat import LEAF

_MAX_DESIGN_CELLS = 2**22  # The refits use a sample of the rows if all would make more cells.
_REFITTED_DEPTH = 2
_PLACE_NAMES = ("First split", "Second split, left", "Second split, right")


class TopSplits(NamedTuple):
    """The inputs that a tree tests at its root and at its two children, or `LEAF` for no test."""

    root: int
    left: int
    right: int


@dataclass(frozen=True)
class Instability:
    """What the refits have in common with the tree."""

    rows: int  # how many rows were resampled
    recurrences: list[Recurrence]
    root_features: dict[str, float]  # by feature: the share of the refits that split on it first


def measure(view: TreeView, refit_count: int, seed: int) -> Instability:
    """Return how often the tree's top splits recur in `refit_count` bootstrap refits."""
    inputs = view.encoder.inputs
    positions = seeds.sample(len(view.rows), _MAX_DESIGN_CELLS // len(inputs), seed, "refits")
    rows = view.rows.take(positions)
    design = view.encoder(rows.X).astype(np.float32)
    targets = view.targets[positions]

    generator = seeds.generator(seed, "instability")
    refits = []
    for batch in bootstrap.weights(rows, refit_count, generator):
        for weights in batch:
            refits.append(refit_top(view.estimator, design, targets, weights, generator))

    root_counts = Counter(inputs[refit.root].feature for refit in refits if refit.root != LEAF)
    return Instability(
        rows=len(rows),
        recurrences=_recurrences(view, design, refits),
        root_features={name: times / refit_count for name, times in root_counts.most_common()},
    )


def refit_top(
    tree: Any,
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> TopSplits:
    """Return the top splits of a new tree with the settings of the scikit-learn estimator `tree`.

    The generator seeds the new tree, and so breaks the ties between equally good splits.
    """
    parameters = tree.get_params()
    parameters["max_depth"] = min(tree.max_depth or _REFITTED_DEPTH, _REFITTED_DEPTH)
    parameters["random_state"] = int(generator.integers(2**31))
    nodes = type(tree)(**parameters).fit(design, targets, sample_weight=weights).tree_

    def tested_input(node: int) -> int:
        if node == NO_NODE or nodes.children_left[node] == NO_NODE:
            return LEAF
        return nodes.feature[node]

    return TopSplits(
        root=tested_input(ROOT),
        left=tested_input(nodes.children_left[ROOT]),
        right=tested_input(nodes.children_right[ROOT]),
    )


def _recurrences(view: TreeView, design: np.ndarray, refits: list[TopSplits]) -> list[Recurrence]:
    """Return, for each of the tree's splits in its top two levels, how many refits share it."""
    if not view.splits:
        return []
    refits = _aligned_with_tree(view, design, refits)
    passes_node = view.estimator.decision_path(design)  # a sparse matrix [row, node]
    top_nodes = (ROOT, view.left[ROOT], view.right[ROOT])  # in the order of `TopSplits`
    recurrences = []
    for place, node in enumerate(top_nodes):
        if node not in view.splits:
            continue
        rows_at_node, _ = passes_node[:, [node]].nonzero()
        equivalent = _equivalent_inputs(view, node, design, rows_at_node)
        left, _ = view.branches(node)
        recurrence = Recurrence(
            place=_PLACE_NAMES[place],
            split=view.with_text(left.clause).text,
            share=sum(refit[place] in equivalent for refit in refits) / len(refits),
        )
        recurrences.append(recurrence)
    return recurrences


def _aligned_with_tree(
    view: TreeView, design: np.ndarray, refits: list[TopSplits]
) -> list[TopSplits]:
    """Return the refits, with left and right swapped in those whose root mirrors the tree's root.

    If a feature has two levels, a test of either level divides the rows alike, but with the sides
    swapped.
    """
    root_input = view.nodes.feature[ROOT]
    if view.encoder.inputs[root_input].role != "level":
        return refits
    mirrored_inputs = _equivalent_inputs(view, ROOT, design, np.arange(len(design))) - {root_input}
    aligned = []
    for refit in refits:
        if refit.root in mirrored_inputs:
            aligned.append(TopSplits(refit.root, left=refit.right, right=refit.left))
        else:
            aligned.append(refit)
    return aligned


def _equivalent_inputs(
    view: TreeView, split: int, design: np.ndarray, rows: np.ndarray
) -> set[int]:
    """Return the inputs whose test counts as the same as that of a split, which `rows` reach."""
    inputs = view.encoder.inputs
    tested = view.nodes.feature[split]
    feature = inputs[tested].feature
    same_feature = {index for index, encoded in enumerate(inputs) if encoded.feature == feature}
    if inputs[tested].role != "level":
        return same_feature
    # Another level counts only if it is the exact opposite of the tested one in these rows.
    tested_values = design[rows, tested]
    complements = {index for index in same_feature if (design[rows, index] != tested_values).all()}
    return {tested} | complements
