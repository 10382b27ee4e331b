"""Path-dependent SHAP values and interactions, at any depth.

Take a leaf, and a feature on its path. Let o be 1 if the row meets the path's conditions on that
feature, and else 0. Let z be the share of the training cover that meets them. The feature's factor
is then o t + z (1 - t). Feature i gets the leaf's value, times (o_i - z_i), times the integral over
t in [0, 1] of the product of the other features' factors.

That product is a polynomial in t, so Gauss-Legendre quadrature with half as many points as the path
has features is exact, and it avoids the cancellation of classic TreeSHAP on long paths.

Products of all factors go down the tree, and their sums over the leaves come up it. An edge turns
such a sum into its feature's share by a coefficient, (o - z) over the factor. So the work is per
edge, and not per leaf and feature. It is done for 64 rows at once, one in each lane of a vector.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.patterns import Patterns
from xaudit.models.trees.simd import LANES, at_most, load, nonzero, store, where

_ROWS_PER_INTERACTION_BLOCK = 2 * LANES
_TREE_GROUPS = 4
_MIN_TREES_PER_GROUP = 16
_CELLS_PER_BLOCK = 2**21
# An edge has four terms at each quadrature point: a factor and a coefficient, which start at these
# positions. Each is first given for a row that fails at the edge, and then for one that passes it.
_FACTOR = 0
_COEFFICIENT = 2


class _Task(NamedTuple):
    """One thread's piece of work."""

    rows: slice
    bins: np.ndarray  # [feature, row], for those rows
    trees: slice


def base(forest: Forest) -> np.ndarray:
    """Return the base value by output: the margin averaged over each tree's training cover."""
    nodes = forest.nodes
    share_of_root = np.ones(len(nodes.cover))
    for depth in range(1, nodes.depth.max() + 1):
        level = np.flatnonzero(nodes.depth == depth)
        share_of_root[level] = share_of_root[nodes.parent[level]] * _cover_shares(nodes, level)
    weighted_leaves = np.where(nodes.feature == LEAF, share_of_root * nodes.value, 0)
    by_tree = np.add.reduceat(weighted_leaves, nodes.roots[:-1])
    return forest.margin(np.bincount(nodes.output, by_tree, forest.outputs))


def values(forest: Forest, X: np.ndarray, threads: int) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the margin."""
    result = np.zeros((*X.shape, forest.outputs))
    quadrature = _Quadrature(forest)

    def explain(task: _Task) -> np.ndarray:
        shap = np.zeros((forest.outputs, *task.bins.shape))
        for tree in range(task.trees.start, task.trees.stop):
            patterns = Patterns.of(forest, tree, task.bins)
            if len(patterns.features):
                by_pattern = quadrature.values(tree, patterns, feature_count=X.shape[1])
                patterns.add_to(shap[forest.nodes.output[tree]], by_pattern)
        return shap

    # Patterns repeat more often in large blocks of rows, so the threads divide the trees first,
    # and the rows only if threads are left over. No row's values depend on its block.
    tree_count = len(forest.nodes.output)
    trees_per_group = max(math.ceil(tree_count / _TREE_GROUPS), _MIN_TREES_PER_GROUP)
    tree_groups = arrays.blocks(tree_count, trees_per_group)
    blocks_at_once = math.ceil(threads / len(tree_groups))
    max_block_rows = _CELLS_PER_BLOCK // (X.shape[1] * forest.outputs)
    row_blocks = arrays.blocks(len(X), min(math.ceil(len(X) / blocks_at_once), max_block_rows))
    for batch in arrays.blocks(len(row_blocks), blocks_at_once):
        binned = [(rows, forest.bins(X[rows])) for rows in row_blocks[batch]]
        tasks = [_Task(rows, bins, trees) for rows, bins in binned for trees in tree_groups]
        for task, shap in zip(tasks, arrays.in_threads(explain, tasks, threads)):
            result[task.rows] += shap.T
    result /= forest.ensemble.divisor
    return result


def interactions(forest: Forest, X: np.ndarray, among: list[int], threads: int) -> np.ndarray:
    """Return the interaction values [row, feature, feature, output] of the features `among`.

    A pair's interaction is split between its two cells, and the diagonal holds the main effects.
    """
    count = len(among)
    quadrature = _Quadrature(forest)
    result_position = np.full(X.shape[1], count)  # All other features share one spare position.
    result_position[among] = np.arange(count)
    diagonal = np.arange(count + 1)
    result = np.zeros((len(X), count, count, forest.outputs))

    def explain(rows: slice) -> None:
        bins = forest.bins(X[rows])
        matrix = quadrature.pairs(bins, result_position, count + 1)
        shap = matrix[:, diagonal, diagonal]
        matrix[:, diagonal, diagonal] = 0
        matrix = (matrix + matrix.swapaxes(1, 2)) / 2
        matrix[:, diagonal, diagonal] = shap - matrix.sum(axis=2)
        result[rows] = matrix[:, :count, :count, : bins.shape[1]].T / forest.ensemble.divisor

    list(arrays.in_threads(explain, arrays.blocks(len(X), _ROWS_PER_INTERACTION_BLOCK), threads))
    return result


def _cover_shares(nodes: Nodes, children: np.ndarray) -> np.ndarray:
    """Return each child's share of its own and its sibling's cover.

    The parent's cover is not used, since in float32 it need not equal their sum.
    """
    parents = nodes.parent[children]
    return nodes.cover[children] / (nodes.cover[parents + 1] + nodes.cover[nodes.right[parents]])


@cache
def _gauss_legendre_rules(max_points: int) -> np.ndarray:
    """Return the points and the weights on [0, 1], each as [number of points, point]."""
    rules = np.zeros((2, max_points + 1, max_points))
    for count in range(1, max_points + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[0, count, :count] = (points + 1) / 2
        rules[1, count, :count] = weights / 2
    return rules


class _Quadrature:
    """The kernel, with what it needs to know of one forest. Its results are padded to 64 rows."""

    def __init__(self, forest: Forest) -> None:
        nodes = forest.nodes
        self._nodes = nodes
        self._outputs = forest.outputs
        children = np.flatnonzero(nodes.depth > 0)
        self._cover_shares = np.ones(len(nodes.cover))
        self._cover_shares[children] = _cover_shares(nodes, children)
        self._point_counts = (np.maximum.reduceat(nodes.slot_count, nodes.roots[:-1]) + 1) // 2
        self._rules = _gauss_legendre_rules(int(self._point_counts.max()))
        self._levels = nodes.depth.max() + 1
        self._max_nodes = np.diff(nodes.roots).max()

    def values(self, tree: int, patterns: Patterns, feature_count: int) -> np.ndarray:
        """Return one tree's SHAP values, laid out like the patterns' bins."""
        positions = patterns.positions(feature_count)
        shape = (1, 1, len(patterns.features))
        trees = range(tree, tree + 1)
        return self._run(trees, patterns.bins, positions, positions, shape, pairs=False)[0, 0]

    def pairs(self, bins: np.ndarray, result_position: np.ndarray, size: int) -> np.ndarray:
        """Return all trees' sums [output, position, position, row], with `size` positions.

        The diagonal holds SHAP values. A pair's interaction is the sum of its two cells.
        """
        shape = (self._outputs, size, size)
        trees = range(len(self._nodes.output))
        return self._run(trees, bins, np.arange(len(bins)), result_position, shape, pairs=True)

    def _run(
        self,
        trees: range,
        bins: np.ndarray,
        bins_position: np.ndarray,
        result_position: np.ndarray,
        shape_per_row: tuple[int, int, int],
        pairs: bool,
    ) -> np.ndarray:
        """Allocate the kernel's arrays, call it, and return its result."""
        padded_rows = math.ceil(bins.shape[1] / LANES) * LANES
        padded_bins = np.zeros((len(bins), padded_rows), np.uint32)
        padded_bins[:, : bins.shape[1]] = bins
        result = arrays.aligned((*shape_per_row, padded_rows), np.float64)
        max_points = self._rules.shape[2]
        edge_terms = np.empty((self._max_nodes, max_points, 4))
        z_by_edge = np.empty(self._max_nodes)
        vector_stacks = arrays.aligned((2, self._levels, max_points, LANES), np.float64)
        bit_stacks = np.empty((2, self._levels + 1), np.uint64)
        _accumulate(
            self._nodes, trees.start, trees.stop, self._cover_shares, self._point_counts,
            self._rules, padded_bins, bins_position, result_position, result, pairs,
            edge_terms, z_by_edge, vector_stacks, bit_stacks,
        )  # fmt: skip
        return result


@kernel
def _accumulate(
    nodes: Nodes,
    first_tree: int,
    end_tree: int,
    cover_shares: np.ndarray,
    point_counts: np.ndarray,
    rules: np.ndarray,
    bins: np.ndarray,
    bins_position: np.ndarray,
    result_position: np.ndarray,
    result: np.ndarray,
    pairs: bool,
    edge_terms: np.ndarray,
    z_by_edge: np.ndarray,
    vector_stacks: np.ndarray,
    bit_stacks: np.ndarray,
) -> None:
    """Add these trees' SHAP values, and with `pairs` their interactions, to `result`.

    A feature's bins are at its `bins_position`, and its values go to its `result_position`. The
    last four arrays are scratch. The stacks hold the state along the current path, by depth.
    """
    parent = nodes.parent
    depth = nodes.depth
    previous_edge = nodes.previous_edge
    feature = nodes.feature
    products = vector_stacks[0]  # [depth, point]: the product of the factors down to here
    sums = vector_stacks[1]  # [depth, point]: the sum of value times product over the leaves below
    passing = bit_stacks[0]  # [depth]: the rows that meet all conditions on the edge's feature
    going_left = bit_stacks[1]  # [depth]: the rows that go left at the split above
    block_count = bins.shape[1] // LANES
    positions = result.shape[2]
    max_points = vector_stacks.shape[2]
    no_rows = np.uint64(0)
    zeros = where(no_rows, 0.0, 0.0)
    passing[0] = ~no_rows

    def term_by_row(edge: int, terms: np.ndarray, kind: int, if_failed_above: float) -> Any:
        """Return an edge's factor or coefficient for each of the 64 rows."""
        if_failing = where(passing[depth[previous_edge[edge]]], terms[kind], if_failed_above)
        return where(passing[depth[edge]], terms[kind + 1], if_failing)

    for tree in range(first_tree, end_tree):
        root = nodes.roots[tree]
        end = nodes.roots[tree + 1]
        point_count = point_counts[tree]
        output = nodes.output[tree] if pairs else 0

        # Work out the terms, which depend on no row. Where a feature recurs on a path, an edge
        # replaces what it had further up: it divides by that factor and subtracts that coefficient.
        # The factor of an edge to a leaf also holds the leaf's value.
        z_by_edge[0] = 1
        for node in range(root + 1, end):
            z_above = z_by_edge[previous_edge[node] - root]
            z = z_above * cover_shares[node]
            z_by_edge[node - root] = z
            scale = nodes.value[node] if feature[node] == LEAF else 1.0
            for point in range(point_count):
                t = rules[0, point_count, point]
                factor_above = t + z_above * (1 - t)
                factor = t + z * (1 - t)
                coefficient_above = (1 - z_above) / factor_above
                terms = edge_terms[node - root, point]
                terms[_FACTOR] = scale * z * (1 - t) / factor_above
                terms[_FACTOR + 1] = scale * factor / factor_above
                terms[_COEFFICIENT] = -1 / (1 - t) - coefficient_above
                terms[_COEFFICIENT + 1] = (1 - z) / factor - coefficient_above
        for point in range(point_count):  # The products start from the quadrature's weights.
            store(products, point, where(no_rows, 0.0, rules[1, point_count, point]))

        for block in range(block_count):
            for node in range(root + 1, end):
                # Go down the edge to this node.
                split = parent[node]
                level = depth[node]
                is_leaf = feature[node] == LEAF
                is_left = node == split + 1
                if is_left:
                    split_bins = bins[bins_position[feature[split]]]
                    going_left[level] = _going_left(nodes, split, split_bins, block)
                taking_edge = going_left[level] if is_left else ~going_left[level]
                passing[level] = passing[depth[previous_edge[node]]] & taking_edge
                destination = sums if is_leaf else products
                if_failed_above = cover_shares[node] * (nodes.value[node] if is_leaf else 1.0)
                for point in range(point_count):
                    above = load(products, (level - 1) * max_points + point)
                    terms = edge_terms[node - root, point]
                    factors = term_by_row(node, terms, _FACTOR, if_failed_above)
                    store(destination, level * max_points + point, above * factors)

                # From a leaf, go back up every edge whose subtree is now complete.
                edge = node if is_leaf else root
                while edge != root:
                    split = parent[edge]
                    level = depth[edge]
                    is_right = edge != split + 1
                    position = result_position[feature[split]]
                    total = zeros
                    for point in range(point_count):
                        here = level * max_points + point
                        up = (level - 1) * max_points + point
                        below = load(sums, here)
                        store(sums, up, below + load(sums, up) if is_right else below)
                        terms = edge_terms[edge - root, point]
                        share = below * term_by_row(edge, terms, _COEFFICIENT, 0.0)
                        total = total + share
                        if pairs:
                            store(sums, here, share)
                    matrix_row = (output * positions + position) * positions if pairs else 0
                    cell = (matrix_row + position) * block_count + block
                    store(result, cell, load(result, cell) + total)

                    # An interaction is that share times the coefficient of an edge further up.
                    upper_edge = split if pairs else root
                    while upper_edge != root:
                        other_position = result_position[feature[parent[upper_edge]]]
                        if other_position != position:
                            total = zeros
                            for point in range(point_count):
                                terms = edge_terms[upper_edge - root, point]
                                weights = term_by_row(upper_edge, terms, _COEFFICIENT, 0.0)
                                total = total + load(sums, level * max_points + point) * weights
                            cell = (matrix_row + other_position) * block_count + block
                            store(result, cell, load(result, cell) + total)
                        upper_edge = parent[upper_edge]
                    edge = split if is_right else root


@helper
def _going_left(nodes: Nodes, split: int, bins: np.ndarray, block: int) -> np.uint64:
    """Return a bit for each of a block's 64 rows, which is set if the row goes left."""
    if nodes.table_start[split] < 0:
        block_bins = load(bins, block)
        left = at_most(block_bins, nodes.high[split])
        missing_goes_right = nodes.low[split] > 0
        return left & nonzero(block_bins) if missing_goes_right else left
    table = nodes.tables[nodes.table_start[split] :]
    left = np.uint64(0)
    for lane in range(LANES):
        left |= np.uint64(table[bins[block * LANES + lane]]) << np.uint64(lane)
    return left
