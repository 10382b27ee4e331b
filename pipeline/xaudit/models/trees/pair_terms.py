"""Computes a forest's exact partial dependence on every feature and every pair, at each row.

A leaf adds its value to the rows that meet its path's condition on every feature. So if one feature
is set to a row's value, the leaf adds its value, if that row meets the feature's condition, times
the share of the rows that meet all the other conditions. The same holds for two features. Only the
features on one path can interact, so each leaf adds to only a few pairs.

A feature's *term* is its partial dependence. A pair's term is its partial dependence less those of
its two features. Both are given up to a constant.
"""

from typing import NamedTuple

import numpy as np

from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes, goes_left


class _Scratch(NamedTuple):
    """The kernel's intermediate results, for the path to the present node."""

    # [depth, row]: 1 where the row meets all of the path's tests, down to that depth, on the
    # feature that the edge at that depth tests. Line 0 is all ones.
    meets: np.ndarray
    depth_of_slot: np.ndarray  # the line of `meets` with each slot's whole condition
    feature_of_slot: np.ndarray
    failures: np.ndarray  # by row: how many of a leaf's conditions it fails
    weights_by_failure: np.ndarray  # [slot, slot]: of the rows that fail just these one or two


def pairs_on_a_path(forest: Forest) -> list[tuple[int, int]]:
    """Return the pairs of features that some path tests both of. No other pair can interact."""
    nodes = forest.nodes
    below = np.flatnonzero(nodes.feature != LEAF)
    above = below
    width = len(forest.widths)
    codes = [np.empty(0, int)]
    while len(below):
        has_parent = nodes.depth[above] > 0
        below = below[has_parent]
        above = nodes.parent[above[has_parent]]
        low, high = np.sort([nodes.feature[below], nodes.feature[above]], axis=0).astype(int)
        codes.append(np.unique((low * width + high)[low < high]))
    return [divmod(code, width) for code in np.unique(np.concatenate(codes)).tolist()]


def steps_per_row(forest: Forest) -> int:
    """Return how many additions `terms` makes for each row, which is what its time goes by."""
    slots = forest.nodes.slot_count[forest.nodes.feature == LEAF].astype(int)
    return int(np.sum(slots * (slots + 3) // 2)) + 2 * len(forest.nodes.feature)


def terms(
    forest: Forest, X: np.ndarray, weights: np.ndarray, pairs: list[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms of the margin as [feature, row, output] and [pair, row, output].

    The rows X are also those that are averaged over. `pairs` must come from `pairs_on_a_path`.
    """
    row_count, feature_count = X.shape
    position_of_pair = np.zeros((feature_count, feature_count), np.uint32)
    for position, (first, second) in enumerate(pairs):
        position_of_pair[first, second] = position_of_pair[second, first] = position
    most_slots = int(forest.most_path_features.max())
    scratch = _Scratch(
        meets=np.ones((int(forest.nodes.depth.max()) + 1, row_count), np.uint8),
        depth_of_slot=np.zeros(most_slots, np.int64),
        feature_of_slot=np.zeros(most_slots, np.int64),
        failures=np.zeros(row_count, np.uint16),
        weights_by_failure=np.zeros((most_slots, most_slots)),
    )
    singles = np.zeros((forest.outputs, feature_count, row_count))
    of_pairs = np.zeros((forest.outputs, len(pairs), row_count))
    shares = weights / weights.sum() / forest.ensemble.divisor
    _add_leaves(forest.nodes, forest.bins(X), shares, position_of_pair, scratch, singles, of_pairs)
    return np.moveaxis(singles, 0, -1), np.moveaxis(of_pairs, 0, -1)


@kernel
def _add_leaves(
    nodes: Nodes,
    bins: np.ndarray,
    shares: np.ndarray,
    position_of_pair: np.ndarray,
    scratch: _Scratch,
    singles: np.ndarray,
    of_pairs: np.ndarray,
) -> None:
    """Walk every tree, and add each leaf's part to `singles` and `of_pairs` [output, term, row]."""
    for tree in range(len(nodes.output)):
        output = nodes.output[tree]
        for node in range(np.int64(nodes.roots[tree]) + 1, np.int64(nodes.roots[tree + 1])):
            _test_edge(nodes, node, bins, scratch.meets)
            if nodes.feature[node] == LEAF:
                slots = np.int64(nodes.slot_count[node])
                _find_slots(nodes, node, scratch)
                meets_all = _weigh_failures(slots, shares, scratch)
                value = nodes.value[node]
                _add_to_singles(value, slots, meets_all, scratch, singles[output])
                _add_to_pairs(value, slots, meets_all, position_of_pair, scratch, of_pairs[output])


@helper
def _test_edge(nodes: Nodes, node: int, bins: np.ndarray, meets: np.ndarray) -> None:
    """Fill in the line of `meets` for the edge that leads to a node."""
    split = np.int64(nodes.parent[node])
    is_left = node == split + 1
    row_bins = bins[nodes.feature[split]]
    before = meets[nodes.depth[nodes.previous_edge[node]]]
    line = meets[nodes.depth[node]]
    if nodes.table_start[split] >= 0:
        for row in range(len(line)):
            line[row] = before[row] & (goes_left(nodes, split, row_bins[row]) == is_left)
        return
    # A test of a range has a loop of its own, which the compiler can vectorise.
    low = nodes.low[split]
    high = nodes.high[split]
    for row in range(len(line)):
        line[row] = before[row] & (((low <= row_bins[row]) & (row_bins[row] <= high)) == is_left)


@helper
def _find_slots(nodes: Nodes, leaf: int, scratch: _Scratch) -> None:
    """Fill in each slot's feature, and the depth of the lowest edge that tests it."""
    for slot in range(np.int64(nodes.slot_count[leaf])):
        scratch.depth_of_slot[slot] = 0
    edge = leaf
    while nodes.depth[edge] > 0:
        split = int(np.int64(nodes.parent[edge]))
        if scratch.depth_of_slot[nodes.slot[edge]] == 0:
            scratch.depth_of_slot[nodes.slot[edge]] = nodes.depth[edge]
            scratch.feature_of_slot[nodes.slot[edge]] = nodes.feature[split]
        edge = split


@helper
def _weigh_failures(slots: int, shares: np.ndarray, scratch: _Scratch) -> float:
    """Fill in `weights_by_failure`, and return the share of the rows that meet all conditions."""
    failures = scratch.failures
    for row in range(len(failures)):
        failures[row] = slots
    for slot in range(slots):
        line = scratch.meets[scratch.depth_of_slot[slot]]
        for row in range(len(failures)):
            failures[row] -= line[row]
        for other in range(slots):
            scratch.weights_by_failure[slot, other] = 0

    meets_all = 0.0
    for row in range(len(failures)):
        if failures[row] == 0:
            meets_all += shares[row]
        elif failures[row] <= 2:
            first = slots
            last = 0
            for slot in range(slots):
                fails = scratch.meets[scratch.depth_of_slot[slot], row] == 0
                first = min(first, slot if fails else slots)
                last = slot if fails else last
            scratch.weights_by_failure[first, last] += shares[row]
    return meets_all


@helper
def _add_to_singles(
    value: float, slots: int, meets_all: float, scratch: _Scratch, singles: np.ndarray
) -> None:
    for slot in range(slots):
        amount = value * (meets_all + scratch.weights_by_failure[slot, slot])
        line = scratch.meets[scratch.depth_of_slot[slot]]
        term = singles[scratch.feature_of_slot[slot]]
        for row in range(len(term)):
            term[row] += amount * line[row]


@helper
def _add_to_pairs(
    value: float,
    slots: int,
    meets_all: float,
    position_of_pair: np.ndarray,
    scratch: _Scratch,
    of_pairs: np.ndarray,
) -> None:
    failing = scratch.weights_by_failure
    for first in range(slots):
        for second in range(first + 1, slots):
            for_first = value * (meets_all + failing[first, first])
            for_second = value * (meets_all + failing[second, second])
            for_both = for_first + value * (failing[second, second] + failing[first, second])
            meets_first = scratch.meets[scratch.depth_of_slot[first]]
            meets_second = scratch.meets[scratch.depth_of_slot[second]]
            features = scratch.feature_of_slot
            term = of_pairs[position_of_pair[features[first], features[second]]]
            for row in range(len(term)):
                added = meets_first[row] * (for_both * meets_second[row] - for_first)
                term[row] += added - for_second * meets_second[row]
