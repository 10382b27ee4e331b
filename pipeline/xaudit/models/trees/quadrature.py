"""The kernel for path-dependent SHAP values and interactions, which is exact at any depth.

Take a leaf, and a feature on its path. Let o be 1 if the row meets the path's conditions on that
feature, and else 0. Let z be the share of the training rows' weight (the cover) that meets them.
The feature's factor is then o t + z (1 - t). Feature i gets the leaf's value, times (o_i - z_i),
times the integral over t in [0, 1] of the product of the other features' factors.

That product is a polynomial in t, so Gauss-Legendre quadrature with half as many points as the path
has features is exact, and it avoids the cancellation of classic TreeSHAP on long paths.

One depth-first walk does this for all leaves. Products of all factors go down the tree, and their
sums over the leaves come up it. An edge turns such a sum into its feature's share by multiplying it
with a coefficient, (o - z) over the factor. So the work is per edge, and not per leaf and feature.
It is done for a block of 64 rows at once, one in each lane of a vector (see `simd.py`).

A row passes an edge if it meets all of the path's conditions on that edge's feature, down to and
including the edge. An edge has the number of the child that it leads to. Its `previous_edge` is the
nearest edge above on the same feature, or the root if there is none (see `nodes.py`).
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes
from xaudit.models.trees.patterns import Patterns
from xaudit.models.trees.simd import LANES, at_most, load, nonzero, store, where

# An edge has these four terms at each quadrature point, for a row that fails or passes at the edge.
_FACTOR_IF_FAILING = 0
_FACTOR_IF_PASSING = 1
_COEFFICIENT_IF_FAILING = 2
_COEFFICIENT_IF_PASSING = 3
_TERM_COUNT = 4
_NO_ROWS = np.uint64(0)  # A set of a block's rows has one bit for each row.


class _Rules(NamedTuple):
    """Gauss-Legendre rules on [0, 1]. Line n of each array has the rule with n points."""

    points: np.ndarray
    weights: np.ndarray


class _Job(NamedTuple):
    """The rows that the kernel explains, and where it puts their values."""

    bins: np.ndarray  # [position, row], padded to whole blocks of rows
    bins_position: np.ndarray  # by feature: its position in `bins`
    result_position: np.ndarray  # by feature: its position in `result`
    # [output, position, position, row] with interactions, and else [tree, 1, position, row]
    result: np.ndarray
    with_interactions: bool


class _PathScratch(NamedTuple):
    """The kernel's scratch arrays. Those by depth hold the state along the current path."""

    edge_terms: np.ndarray  # [edge, point, term], with edges counted from the tree's root
    z: np.ndarray  # [edge], counted likewise
    products: np.ndarray  # [depth, point, row]: the product of the factors down to here
    sums: np.ndarray  # [depth, point, row]: the sum of value times product over the leaves below
    passing: np.ndarray  # [depth]: the set of rows that pass the edge
    going_left: np.ndarray  # [depth]: the set of rows that go left at the split above


def cover_shares(nodes: Nodes) -> np.ndarray:
    """Return each node's share of its own and its sibling's cover, and 1 for a root.

    The parent's cover is not used, since in float32 it need not equal their sum.
    """
    children = np.flatnonzero(nodes.depth > 0)
    parents = nodes.parent[children]
    cover_of_both = nodes.cover[parents + 1] + nodes.cover[nodes.right[parents]]
    shares = np.ones(len(nodes.cover))
    shares[children] = nodes.cover[children] / cover_of_both
    return shares


@cache
def _gauss_legendre_rules(max_points: int) -> _Rules:
    """Return the rules with 1 to `max_points` points."""
    shape = (max_points + 1, max_points)
    rules = _Rules(points=np.zeros(shape), weights=np.zeros(shape))
    for count in range(1, max_points + 1):
        points, weights = np.polynomial.legendre.leggauss(count)  # These are for [-1, 1].
        rules.points[count, :count] = (points + 1) / 2
        rules.weights[count, :count] = weights / 2
    return rules


class Quadrature:
    """The kernel, prepared for one forest. Its results are padded to a multiple of 64 rows."""

    def __init__(self, forest: Forest) -> None:
        """Work out what the kernel needs to know of the forest, whatever the rows."""
        nodes = forest.nodes
        self._nodes = nodes
        self._outputs = forest.outputs
        self._cover_shares = cover_shares(nodes)
        self._point_counts = (forest.most_path_features + 1) // 2  # by tree
        self._max_points = int(self._point_counts.max())
        self._rules = _gauss_legendre_rules(self._max_points)
        self._levels = nodes.depth.max() + 1
        self._max_nodes = np.diff(nodes.roots).max()

    def values(self, tree: int, patterns: Patterns, feature_count: int) -> np.ndarray:
        """Return one tree's SHAP values for its patterns, laid out like their bins."""
        bins = _padded(patterns.bins)
        positions = patterns.positions(feature_count)
        result = arrays.aligned((1, 1, *bins.shape), np.float64)
        self._run(tree, tree + 1, _Job(bins, positions, positions, result, with_interactions=False))
        return result[0, 0]

    def values_by_tree(self, trees: slice, bins: np.ndarray) -> np.ndarray:
        """Return some trees' SHAP values [tree, feature, row], for `bins` [feature, row]."""
        bins = _padded(bins)
        positions = np.arange(len(bins))
        result = arrays.aligned((trees.stop - trees.start, 1, *bins.shape), np.float64)
        job = _Job(bins, positions, positions, result, with_interactions=False)
        self._run(trees.start, trees.stop, job)
        return result[:, 0]

    def interaction_sums(
        self, bins: np.ndarray, result_position: np.ndarray, position_count: int
    ) -> np.ndarray:
        """Return sums over all trees [output, position, position, row], for `bins` [feature, row].

        Each feature's values go to its `result_position`. The diagonal holds SHAP values, and a
        pair's whole interaction is the sum of its two cells, which are not equal.
        """
        bins = _padded(bins)
        feature_count, padded_rows = bins.shape
        shape = (self._outputs, position_count, position_count, padded_rows)
        result = arrays.aligned(shape, np.float64)
        job = _Job(bins, np.arange(feature_count), result_position, result, with_interactions=True)
        self._run(0, len(self._nodes.output), job)
        return result

    def _run(self, first_tree: int, end_tree: int, job: _Job) -> None:
        """Allocate the scratch arrays, and call the kernel for a range of trees."""
        products, sums = arrays.aligned((2, self._levels, self._max_points, LANES), np.float64)
        scratch = _PathScratch(
            edge_terms=np.empty((self._max_nodes, self._max_points, _TERM_COUNT)),
            z=np.empty(self._max_nodes),
            products=products,
            sums=sums,
            passing=np.empty(self._levels, np.uint64),
            going_left=np.empty(self._levels, np.uint64),
        )
        _add_trees(
            self._nodes,
            first_tree,
            end_tree,
            self._cover_shares,
            self._point_counts,
            self._rules,
            job,
            scratch,
        )


def _padded(bins: np.ndarray) -> np.ndarray:
    """Return bins [feature, row] with rows of 0 added, up to a multiple of 64 rows."""
    feature_count, row_count = bins.shape
    padded = np.zeros((feature_count, math.ceil(row_count / LANES) * LANES), np.uint32)
    padded[:, :row_count] = bins
    return padded


@kernel
def _add_trees(
    nodes: Nodes,
    first_tree: int,
    end_tree: int,
    cover_share: np.ndarray,
    point_counts: np.ndarray,
    rules: _Rules,
    job: _Job,
    scratch: _PathScratch,
) -> None:
    """Add the values of these trees to `job.result`, in one walk for each block of rows."""
    scratch.passing[0] = ~_NO_ROWS  # At the root, no row has failed on any feature yet.
    for tree in range(first_tree, end_tree):
        root = nodes.roots[tree]
        end = nodes.roots[tree + 1]
        point_count = point_counts[tree]
        layer = nodes.output[tree] if job.with_interactions else tree - first_tree
        _compute_edge_terms(nodes, root, end, cover_share, rules, point_count, scratch)
        for point in range(point_count):  # The products start from the quadrature's weights.
            store(scratch.products, point, _in_every_lane(rules.weights[point_count, point]))

        for block in range(job.bins.shape[1] // LANES):
            for node in range(root + 1, end):
                _find_passing_rows(nodes, node, block, job, scratch)
                _multiply_down(nodes, root, node, cover_share[node], point_count, scratch)
                if nodes.feature[node] != LEAF:
                    continue
                # Go back up every edge whose subtree is complete with this leaf.
                edge = node
                while edge != root:
                    shap = _sum_up(nodes, root, edge, point_count, job.with_interactions, scratch)
                    position = job.result_position[nodes.feature[nodes.parent[edge]]]
                    _add_to_result(job, layer, position, position, block, shap)
                    if job.with_interactions:
                        _add_interactions(nodes, tree, edge, block, point_count, job, scratch)
                    if edge == nodes.parent[edge] + 1:  # The right sibling is still to come.
                        break
                    edge = nodes.parent[edge]


@helper
def _compute_edge_terms(
    nodes: Nodes,
    root: int,
    end: int,
    cover_share: np.ndarray,
    rules: _Rules,
    point_count: int,
    scratch: _PathScratch,
) -> None:
    """Fill in `scratch.edge_terms`, which depend on no row, for the tree from `root` up to `end`.

    Where a feature recurs on a path, an edge replaces what the feature had further up: it divides
    by that factor and subtracts that coefficient. The factor of an edge to a leaf also holds the
    leaf's value. The terms are for rows that passed the feature's edges further up.
    """
    scratch.z[0] = 1  # The root's entry is the z of a feature that no edge further up tests.
    for edge in range(root + 1, end):
        z_above = scratch.z[nodes.previous_edge[edge] - root]
        z = z_above * cover_share[edge]
        scratch.z[edge - root] = z
        leaf_value = _leaf_value_or_one(nodes, edge)
        for point in range(point_count):
            t = rules.points[point_count, point]
            factor_above = t + z_above * (1 - t)
            factor = t + z * (1 - t)
            coefficient_above = (1 - z_above) / factor_above
            terms = scratch.edge_terms[edge - root, point]
            terms[_FACTOR_IF_FAILING] = leaf_value * z * (1 - t) / factor_above
            terms[_FACTOR_IF_PASSING] = leaf_value * factor / factor_above
            terms[_COEFFICIENT_IF_FAILING] = -1 / (1 - t) - coefficient_above
            terms[_COEFFICIENT_IF_PASSING] = (1 - z) / factor - coefficient_above


@helper
def _find_passing_rows(
    nodes: Nodes, edge: int, block: int, job: _Job, scratch: _PathScratch
) -> None:
    """Set `scratch.passing` at the edge's depth to the rows of the block that pass the edge."""
    split = nodes.parent[edge]
    depth = nodes.depth[edge]
    if edge == split + 1:  # The left edge comes first, and leaves `going_left` for the right one.
        bins = job.bins[job.bins_position[nodes.feature[split]]]
        scratch.going_left[depth] = _rows_going_left(nodes, split, bins, block)
        taking_edge = scratch.going_left[depth]
    else:
        taking_edge = ~scratch.going_left[depth]
    passing_above = scratch.passing[nodes.depth[nodes.previous_edge[edge]]]
    scratch.passing[depth] = passing_above & taking_edge


@helper
def _rows_going_left(nodes: Nodes, split: int, bins: np.ndarray, block: int) -> np.uint64:
    """Return the set of a block's rows that go left, given every row's bin of the feature."""
    # A split without a table sends the bins from `low` to `high` left. Bin 0 is a missing value.
    if nodes.table_start[split] < 0:
        block_bins = load(bins, block)
        left = at_most(block_bins, nodes.high[split])
        missing_goes_right = nodes.low[split] > 0
        return left & nonzero(block_bins) if missing_goes_right else left
    table = nodes.tables[nodes.table_start[split] :]
    left = _NO_ROWS
    for lane in range(LANES):
        left |= np.uint64(table[bins[block * LANES + lane]]) << np.uint64(lane)
    return left


@helper
def _multiply_down(
    nodes: Nodes, root: int, edge: int, cover_share: float, point_count: int, scratch: _PathScratch
) -> None:
    """Multiply the products at the edge's split by the edge's factors, and store them below it.

    Below an edge to a leaf there is only that leaf, so its products are stored as sums.
    """
    depth = nodes.depth[edge]
    max_points = scratch.products.shape[1]
    destination = scratch.sums if nodes.feature[edge] == LEAF else scratch.products
    # A row that failed further up has the factor z (1 - t) already, so only its z shrinks.
    if_failed_above = cover_share * _leaf_value_or_one(nodes, edge)
    for point in range(point_count):
        terms = scratch.edge_terms[edge - root, point]
        if_passing = terms[_FACTOR_IF_PASSING]
        if_failing = terms[_FACTOR_IF_FAILING]
        factors = _choose_by_row(nodes, edge, scratch, if_passing, if_failing, if_failed_above)
        products_above = load(scratch.products, (depth - 1) * max_points + point)
        store(destination, depth * max_points + point, products_above * factors)


@helper
def _sum_up(
    nodes: Nodes, root: int, edge: int, point_count: int, keep_shares: bool, scratch: _PathScratch
) -> Any:
    """Add the sums below an edge to those of its split, and return the edge's SHAP value by row.

    With `keep_shares`, the sums below are replaced by each quadrature point's share of that value.
    """
    sums = scratch.sums
    depth = nodes.depth[edge]
    max_points = sums.shape[1]
    is_right_edge = edge != nodes.parent[edge] + 1
    shap = _in_every_lane(0.0)
    for point in range(point_count):
        below = depth * max_points + point
        above = (depth - 1) * max_points + point
        sums_below = load(sums, below)
        if is_right_edge:
            store(sums, above, sums_below + load(sums, above))
        else:
            store(sums, above, sums_below)
        share = sums_below * _coefficients(nodes, root, edge, point, scratch)
        shap = shap + share
        if keep_shares:
            store(sums, below, share)
    return shap


@helper
def _add_interactions(
    nodes: Nodes,
    tree: int,
    edge: int,
    block: int,
    point_count: int,
    job: _Job,
    scratch: _PathScratch,
) -> None:
    """Add the interactions of the edge's feature with the features further up the path.

    Each is the sum of the shares that `_sum_up` kept, times the coefficients of the upper edge.
    """
    root = nodes.roots[tree]
    first_share = nodes.depth[edge] * scratch.sums.shape[1]
    position = job.result_position[nodes.feature[nodes.parent[edge]]]
    upper_edge = nodes.parent[edge]
    while upper_edge != root:
        upper_position = job.result_position[nodes.feature[nodes.parent[upper_edge]]]
        if upper_position != position:
            interaction = _in_every_lane(0.0)
            for point in range(point_count):
                coefficients = _coefficients(nodes, root, upper_edge, point, scratch)
                interaction = interaction + load(scratch.sums, first_share + point) * coefficients
            _add_to_result(job, nodes.output[tree], position, upper_position, block, interaction)
        upper_edge = nodes.parent[upper_edge]


@helper
def _coefficients(nodes: Nodes, root: int, edge: int, point: int, scratch: _PathScratch) -> Any:
    """Return the edge's coefficient at a quadrature point, for each row of the block."""
    terms = scratch.edge_terms[edge - root, point]
    if_passing = terms[_COEFFICIENT_IF_PASSING]
    if_failing = terms[_COEFFICIENT_IF_FAILING]
    # A row that failed further up keeps the coefficient that it got there, so this edge adds 0.
    return _choose_by_row(nodes, edge, scratch, if_passing, if_failing, 0.0)


@helper
def _choose_by_row(
    nodes: Nodes,
    edge: int,
    scratch: _PathScratch,
    if_passing: float,
    if_failing: float,
    if_failed_above: float,
) -> Any:
    """Return a vector that has one of three values for each row of the block.

    A row passes the edge, or fails at it, or has failed on the same feature further up.
    """
    passing_above = scratch.passing[nodes.depth[nodes.previous_edge[edge]]]
    if_not_passing = where(passing_above, if_failing, if_failed_above)
    return where(scratch.passing[nodes.depth[edge]], if_passing, if_not_passing)


@helper
def _add_to_result(
    job: _Job, layer: int, first_position: int, second_position: int, block: int, values: Any
) -> None:
    """Add a vector of values to one cell of `job.result`, for a block of rows.

    `layer` is the place on the first axis. A result without interactions has no first position.
    """
    line = layer * job.result.shape[1] + (first_position if job.with_interactions else 0)
    cell = line * job.result.shape[2] + second_position
    vector = cell * (job.result.shape[3] // LANES) + block
    store(job.result, vector, load(job.result, vector) + values)


@helper
def _leaf_value_or_one(nodes: Nodes, node: int) -> float:
    """Return a leaf's value, or 1 for a split."""
    return nodes.value[node] if nodes.feature[node] == LEAF else 1.0


@helper
def _in_every_lane(value: float) -> Any:
    """Return a vector that has this value for each row of a block."""
    return where(_NO_ROWS, value, value)
