"""Interventional SHAP for few rows: each walks the trees beside each background row.

A hybrid of the two takes each feature from one of them. Where they take different sides of a split
on a feature that is still undecided, the walk forks: first with the feature from the explained row,
and then with it from the background row. So a pair sees only a small part of a large tree.

A leaf that needs u features from the explained row, and w from the background row, adds its value
times `shapley_weights[u, w]` to each of the u, and takes its value times `shapley_weights[w, u]`
from each of the w.
"""

import math

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import kernel

_TREE_GROUPS = 8
_PADDING = 16  # So many spare elements keep threads from sharing a cache line.
# The current hybrid takes each feature from one of these.
_UNDECIDED = 0
_EXPLAINED = 1
_BACKGROUND = 2


def values(
    forest: Forest,
    X: np.ndarray,
    background: np.ndarray,
    background_shares: np.ndarray,
    shapley_weights: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the leaves' sum, before any divisor."""
    explained_bins = np.ascontiguousarray(forest.bins(X).T)
    background_bins = np.ascontiguousarray(forest.bins(background).T)
    feature_count = X.shape[1]

    def explain(trees: slice) -> np.ndarray:
        shap = np.zeros((len(X), forest.outputs, feature_count))
        stacks = arrays.aligned((3, feature_count + _PADDING), np.int64)
        total_at_fork = arrays.aligned((feature_count + _PADDING,), np.float64)
        _walk(
            forest.nodes, trees.start, trees.stop, explained_bins, background_bins,
            background_shares, shapley_weights, stacks, total_at_fork, shap,
        )  # fmt: skip
        return shap

    tree_count = len(forest.nodes.output)
    groups = arrays.blocks(tree_count, math.ceil(tree_count / _TREE_GROUPS))
    return np.sum(list(arrays.in_threads(explain, groups, threads)), axis=0).swapaxes(1, 2)


@kernel
def _walk(
    nodes: Nodes,
    first_tree: int,
    end_tree: int,
    explained_bins: np.ndarray,
    background_bins: np.ndarray,
    background_shares: np.ndarray,
    shapley_weights: np.ndarray,
    stacks: np.ndarray,
    total_at_fork: np.ndarray,
    shap: np.ndarray,
) -> None:
    """Add the SHAP values of these trees to `shap` [row, output, feature].

    `gained` and `lost` are running totals over the leaves visited. What a branch of a fork gives
    to the fork's feature is how much the total has moved since the walk entered that branch.
    """
    taken_from = stacks[0]  # by feature
    fork_feature = stacks[1]  # by open fork
    second_branch = stacks[2]  # by open fork
    feature = nodes.feature
    right = nodes.right
    low = nodes.low
    high = nodes.high
    table_start = nodes.table_start
    tables = nodes.tables

    def child(node: int, bin_: int) -> int:
        if table_start[node] >= 0:
            goes_left = tables[table_start[node] + bin_] > 0
        else:
            goes_left = (low[node] <= bin_) & (bin_ <= high[node])
        return node + 1 if goes_left else right[node]

    for tree in range(first_tree, end_tree):
        for pair in range(len(explained_bins) * len(background_bins)):
            row = pair // len(background_bins)
            background_row = pair % len(background_bins)
            row_shap = shap[row, nodes.output[tree]]
            node = nodes.roots[tree]
            open_forks = 0
            from_explained = 0
            gained = 0.0
            lost = 0.0
            while True:
                while feature[node] != LEAF:
                    tested = feature[node]
                    explained_child = child(node, explained_bins[row, tested])
                    background_child = child(node, background_bins[background_row, tested])
                    if explained_child != background_child and taken_from[tested] == _UNDECIDED:
                        taken_from[tested] = _EXPLAINED
                        fork_feature[open_forks] = tested
                        second_branch[open_forks] = background_child
                        total_at_fork[open_forks] = gained
                        open_forks += 1
                        from_explained += 1
                    follows_background = taken_from[tested] == _BACKGROUND
                    node = background_child if follows_background else explained_child

                value = nodes.value[node] * background_shares[background_row]
                from_background = open_forks - from_explained
                gained += value * shapley_weights[from_explained, from_background]
                lost += value * shapley_weights[from_background, from_explained]

                # Close the forks whose second branch is done.
                while open_forks and taken_from[fork_feature[open_forks - 1]] == _BACKGROUND:
                    open_forks -= 1
                    row_shap[fork_feature[open_forks]] -= lost - total_at_fork[open_forks]
                    taken_from[fork_feature[open_forks]] = _UNDECIDED
                if not open_forks:
                    break

                # Move on to the second branch of the innermost fork that is left.
                fork = open_forks - 1
                row_shap[fork_feature[fork]] += gained - total_at_fork[fork]
                taken_from[fork_feature[fork]] = _BACKGROUND
                total_at_fork[fork] = lost
                from_explained -= 1
                node = second_branch[fork]
