"""Exact path-dependent SHAP values and interaction values of a tree ensemble.

Path-dependent SHAP needs no background rows. At a split on a feature that is not in a
coalition, it follows both children, each in proportion to its cover: the weight of the training
rows that reached it. The values explain the margin, which is the model's raw score.

This module divides the work among threads, and `quadrature.py` has the method.
"""

import math
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.patterns import find_patterns
from xaudit.models.trees.quadrature import Quadrature, cover_shares
from xaudit.models.trees.simd import LANES

# The trees are divided into up to this many groups, whatever the number of threads. Sums are then
# always added in the same order, and are rounded in the same way.
_TREE_GROUPS = 4
_MIN_TREES_PER_GROUP = 16
_CELLS_PER_BLOCK = 2**21  # One task's result then takes up to 16 MiB.
_ROWS_PER_INTERACTION_BLOCK = 2 * LANES  # Each row has a whole matrix, so these blocks are small.
# With fewer rows, it takes longer to find a tree's patterns than they save.
_FEWEST_ROWS_FOR_PATTERNS = 4 * LANES


class _Task(NamedTuple):
    """One thread's piece of work: some trees, for some rows."""

    rows: slice
    bins: np.ndarray  # [feature, row], for those rows
    trees: slice


def base_value(forest: Forest) -> np.ndarray:
    """Return the base value by output: the margin with each tree's leaves averaged by cover."""
    nodes = forest.nodes
    share_of_parent = cover_shares(nodes)
    share_of_root = np.ones(len(nodes.cover))
    for depth in range(1, nodes.depth.max() + 1):
        level = np.flatnonzero(nodes.depth == depth)
        share_of_root[level] = share_of_root[nodes.parent[level]] * share_of_parent[level]
    weighted_leaves = np.where(nodes.feature == LEAF, share_of_root * nodes.value, 0)
    mean_by_tree = np.add.reduceat(weighted_leaves, nodes.roots[:-1])
    return forest.margin(np.bincount(nodes.output, mean_by_tree, minlength=forest.outputs))


def values(forest: Forest, X: np.ndarray, threads: int) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the rows X [row, feature]."""
    row_count, feature_count = X.shape
    quadrature = Quadrature(forest)

    def explain(task: _Task) -> np.ndarray:
        """Return the values [output, feature, row] for the task's trees and rows."""
        shap = np.zeros((forest.outputs, *task.bins.shape))
        block_rows = task.bins.shape[1]
        cells_by_tree = (
            (task.trees.stop - task.trees.start) * feature_count * max(block_rows, LANES)
        )
        if block_rows < _FEWEST_ROWS_FOR_PATTERNS and cells_by_tree <= _CELLS_PER_BLOCK:
            # The trees are added up one by one here too, so the rounding is the same.
            by_tree = quadrature.values_by_tree(task.trees, task.bins)
            for output, of_tree in zip(forest.nodes.output[task.trees], by_tree):
                shap[output] += of_tree[:, :block_rows]
            return shap
        for tree in range(task.trees.start, task.trees.stop):
            # Rows that the tree treats alike have the same pattern, and are explained as one.
            patterns = find_patterns(forest, tree, task.bins)
            if len(patterns.features):  # A tree that is a single leaf tests no feature.
                by_pattern = quadrature.values(tree, patterns, feature_count)
                patterns.add_to_rows(shap[forest.nodes.output[tree]], by_pattern)
        return shap

    # Patterns repeat more often in large blocks of rows, so the threads divide the trees first,
    # and the rows only if threads are left over. No row's values depend on its block.
    tree_count = len(forest.nodes.output)
    trees_per_group = max(math.ceil(tree_count / _TREE_GROUPS), _MIN_TREES_PER_GROUP)
    tree_groups = arrays.blocks(tree_count, trees_per_group)
    blocks_at_once = math.ceil(threads / len(tree_groups))
    max_block_rows = _CELLS_PER_BLOCK // (feature_count * forest.outputs)
    block_rows = min(math.ceil(row_count / blocks_at_once), max_block_rows)
    row_blocks = arrays.blocks(row_count, block_rows)

    result = np.zeros((row_count, feature_count, forest.outputs))
    for batch in arrays.blocks(len(row_blocks), blocks_at_once):
        tasks = []
        for rows in row_blocks[batch]:
            bins = forest.bins(X[rows])
            tasks += [_Task(rows, bins, trees) for trees in tree_groups]
        for task, shap in zip(tasks, arrays.in_threads(explain, tasks, threads)):
            result[task.rows] += shap.T
    result /= forest.ensemble.divisor
    return result


def interactions(forest: Forest, X: np.ndarray, among: list[int], threads: int) -> np.ndarray:
    """Return the interaction values [row, feature, feature, output] of the features `among`.

    A pair's interaction is split equally between its two cells. The diagonal holds the main
    effects, which are the SHAP values less the interactions with all other features.
    """
    count = len(among)
    quadrature = Quadrature(forest)
    result_position = np.full(X.shape[1], count)  # All other features share one spare position.
    result_position[among] = np.arange(count)
    diagonal = np.arange(count + 1)
    result = np.empty((forest.outputs, count, count, len(X)))

    def explain(rows: slice) -> None:
        """Write these rows' values to `result`."""
        bins = forest.bins(X[rows])
        matrix = quadrature.interaction_sums(bins, result_position, count + 1)
        shap = matrix[:, diagonal, diagonal]
        matrix[:, diagonal, diagonal] = 0
        matrix = (matrix + matrix.swapaxes(1, 2)) / 2
        matrix[:, diagonal, diagonal] = shap - matrix.sum(axis=2)
        without_padding = matrix[:, :count, :count, : bins.shape[1]]
        result[..., rows] = without_padding / forest.ensemble.divisor

    row_blocks = arrays.blocks(len(X), _ROWS_PER_INTERACTION_BLOCK)
    list(arrays.in_threads(explain, row_blocks, threads))  # The list waits for every block.
    return result.T
