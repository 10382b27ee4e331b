"""Interventional SHAP for few rows, each of which walks the trees beside each background row.

A hybrid of an explained row and a background row takes each feature from one of the two. Where they
take different sides of a split on a feature that is still undecided, the walk forks: first with the
feature from the explained row, and then with it from the background row. So the walk visits just
the leaves that some hybrid reaches, which are a small part of a large tree.

A leaf that needs u features from the explained row, and w from the background row, adds its value
times `shapley_weights[u, w]` to each of the u, and takes its value times `shapley_weights[w, u]`
from each of the w.
"""

import math
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes, child_for

# The trees are divided into up to this many tasks, whatever the number of threads. Sums are then
# always added in the same order, and are rounded in the same way.
_TASKS = 8
_PADDING = 16  # This many spare elements keep threads from sharing a cache line.
# The current hybrid takes each feature from one of these.
_UNDECIDED = 0
_EXPLAINED = 1
_BACKGROUND = 2


class _Forks(NamedTuple):
    """The kernel's scratch arrays. All but the first are a stack of the forks that are open."""

    taken_from: np.ndarray  # by feature: _UNDECIDED, _EXPLAINED or _BACKGROUND
    feature: np.ndarray
    second_branch: np.ndarray  # the node to which the background row goes
    total_at_entry: np.ndarray  # the running total when the walk entered the current branch


def values(
    forest: Forest,
    X: np.ndarray,
    background: np.ndarray,
    background_shares: np.ndarray,
    shapley_weights: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the leaves' sum, before any divisor.

    `background_shares` are the background rows' weights, and sum to 1.
    """
    explained_bins = np.ascontiguousarray(forest.bins(X).T)
    background_bins = np.ascontiguousarray(forest.bins(background).T)
    feature_count = X.shape[1]
    stack_shape = (feature_count + _PADDING,)

    def explain(trees: slice) -> np.ndarray:
        """Return these trees' values [row, output, feature]."""
        shap = np.zeros((len(X), forest.outputs, feature_count))
        forks = _Forks(
            taken_from=arrays.aligned(stack_shape, np.int64),
            feature=arrays.aligned(stack_shape, np.int64),
            second_branch=arrays.aligned(stack_shape, np.int64),
            total_at_entry=arrays.aligned(stack_shape, np.float64),
        )
        _add_trees(
            forest.nodes,
            trees.start,
            trees.stop,
            explained_bins,
            background_bins,
            background_shares,
            shapley_weights,
            forks,
            shap,
        )
        return shap

    tree_count = len(forest.nodes.output)
    tasks = arrays.blocks(tree_count, math.ceil(tree_count / _TASKS))
    shap_by_task = list(arrays.in_threads(explain, tasks, threads))
    return np.sum(shap_by_task, axis=0).swapaxes(1, 2)


@kernel
def _add_trees(
    nodes: Nodes,
    first_tree: int,
    end_tree: int,
    explained_bins: np.ndarray,
    background_bins: np.ndarray,
    background_shares: np.ndarray,
    shapley_weights: np.ndarray,
    forks: _Forks,
    shap: np.ndarray,
) -> None:
    """Add these trees' values to `shap` [row, output, feature]. The bins are [row, feature]."""
    for tree in range(first_tree, end_tree):
        for row in range(len(explained_bins)):
            for background_row in range(len(background_bins)):
                _walk_pair(
                    nodes,
                    nodes.roots[tree],
                    explained_bins[row],
                    background_bins[background_row],
                    background_shares[background_row],
                    shapley_weights,
                    forks,
                    shap[row, nodes.output[tree]],
                )


@helper
def _walk_pair(
    nodes: Nodes,
    root: int,
    explained_bins: np.ndarray,
    background_bins: np.ndarray,
    background_share: float,
    shapley_weights: np.ndarray,
    forks: _Forks,
    shap: np.ndarray,
) -> None:
    """Add one tree's values for one pair of rows to `shap`. Like the bins, it goes by feature.

    `gained` and `lost` are running totals over the leaves visited, so no leaf has to loop over its
    features. A fork's feature gets what `gained` grows by in the fork's first branch, and gives up
    what `lost` grows by in its second.
    """
    taken_from = forks.taken_from
    node = root
    open_forks = 0
    from_explained = 0
    gained = 0.0
    lost = 0.0
    while True:
        # Walk down to a leaf, and open a fork wherever the two rows part on an undecided feature.
        while nodes.feature[node] != LEAF:
            feature = nodes.feature[node]
            explained_child = child_for(nodes, node, explained_bins[feature])
            background_child = child_for(nodes, node, background_bins[feature])
            if explained_child != background_child and taken_from[feature] == _UNDECIDED:
                taken_from[feature] = _EXPLAINED
                forks.feature[open_forks] = feature
                forks.second_branch[open_forks] = background_child
                forks.total_at_entry[open_forks] = gained
                open_forks += 1
                from_explained += 1
            node = background_child if taken_from[feature] == _BACKGROUND else explained_child

        value = nodes.value[node] * background_share
        from_background = open_forks - from_explained
        gained += value * shapley_weights[from_explained, from_background]
        lost += value * shapley_weights[from_background, from_explained]

        # Close the forks whose second branch is done.
        while open_forks and taken_from[forks.feature[open_forks - 1]] == _BACKGROUND:
            open_forks -= 1
            shap[forks.feature[open_forks]] -= lost - forks.total_at_entry[open_forks]
            taken_from[forks.feature[open_forks]] = _UNDECIDED
        if not open_forks:
            return

        # Move on to the second branch of the innermost fork that is left.
        fork = open_forks - 1
        shap[forks.feature[fork]] += gained - forks.total_at_entry[fork]
        taken_from[forks.feature[fork]] = _BACKGROUND
        forks.total_at_entry[fork] = lost
        from_explained -= 1
        node = forks.second_branch[fork]
