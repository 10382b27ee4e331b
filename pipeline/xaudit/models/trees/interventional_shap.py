"""Interventional SHAP against a whole background set, at any depth.

A hybrid takes some features from an explained row, and the rest from a background row. It reaches a
leaf if it meets the path's conditions on every feature. So at a leaf, a row matters only through
the set of path features on which it fails. Rows with equal sets form a class.

Explained rows and background rows go down each tree together in such classes. Each leaf then pairs
classes and not rows, so the cost grows with the rows plus the background, not with their product.
Where a pair of classes fails on no common feature, those that the background fails must come from
the explained row, and gain; those that the explained row fails must not, and lose.

A set is stored as bits, by the features' slots on the path, in as many 64-bit words as it takes.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from xaudit.core import arrays
from xaudit.models.trees import pairwise_shap, work
from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.patterns import Patterns

_TREE_GROUPS = 8
_CELLS_PER_BLOCK = 2**22
_MIN_BLOCK_ROWS = 1024
_ONE = np.uint64(1)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Weights are kept apart for these two sides. Of the explained side's, it only matters if it is 0.
_EXPLAINED = 0
_BACKGROUND = 1


class Classes(NamedTuple):
    """The kernel's scratch arrays, which describe the classes along the current path.

    At a split, a row's key is twice its class, plus 1 if it goes left. Its key decides its class
    at either child, so only keys, and not rows, have to be followed down an edge.
    """

    keys: np.ndarray  # [depth, row]
    key_weights: np.ndarray  # [depth, side, key]
    class_count: np.ndarray  # [depth]
    failed: np.ndarray  # [depth, class, word]: the set of features on which the class fails
    class_of_key: np.ndarray  # the class at the current node, by the key at its parent
    class_weights: np.ndarray  # [side, class], at the current node
    hash_table: np.ndarray  # This finds a class by its set. An empty place holds -1.


def work_of(forest: Forest, rows: int, background: int) -> float:
    """Return the estimated nanoseconds for so many rows, by the cheaper of the two kernels."""
    return min(_work_by_pairs(forest, rows, background), _work_by_classes(forest, rows, background))


def values(
    forest: Forest, X: np.ndarray, background: np.ndarray, weights: np.ndarray, threads: int
) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the margin, for a weighted background."""
    background, position = arrays.distinct_rows(background)
    background_shares = np.bincount(position, weights) / weights.sum()
    shapley_weights = _shapley_weights(int(forest.nodes.slot_count.max()))
    sizes = forest, len(X), len(background)
    pairs_are_cheaper = _work_by_pairs(*sizes) < _work_by_classes(*sizes)
    method = pairwise_shap.values if pairs_are_cheaper else _values_by_classes
    sums = method(forest, X, background, background_shares, shapley_weights, threads)
    return sums / forest.ensemble.divisor


def _work_by_pairs(forest: Forest, rows: int, background: int) -> float:
    return work.of_pairs(forest) * rows * background


def _work_by_classes(forest: Forest, rows: int, background: int) -> float:
    return work.of_classes(forest) * (rows + background)


def _shapley_weights(max_features: int) -> np.ndarray:
    """Return the table [u, w] of (u - 1)! w! / (u + w)!.

    That is the Shapley value of each of u features, in a game that is won when all of them are
    present, and w others are absent.
    """
    u, w = np.ogrid[: max_features + 1, : max_features + 1]
    return np.exp(gammaln(np.maximum(u, 1)) + gammaln(w + 1) - gammaln(u + w + 1))


def _values_by_classes(
    forest: Forest,
    X: np.ndarray,
    background: np.ndarray,
    background_shares: np.ndarray,
    shapley_weights: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the leaves' sum, before any divisor."""
    nodes = forest.nodes
    background_bins = forest.bins(background)
    max_slots = len(shapley_weights) - 1
    levels = nodes.depth.max() + 1

    def add_tree(tree: int, bins: np.ndarray, shap: np.ndarray) -> None:
        explained = Patterns.of(forest, tree, bins)
        reference = Patterns.of(forest, tree, background_bins, mixed_with=explained)
        # The kernel's rows are these patterns, with the explained ones first.
        all_bins = np.hstack([explained.bins, reference.bins])
        row_weights = np.append(
            np.ones(explained.bins.shape[1]), reference.total_weights(background_shares)
        )
        max_classes = min(len(row_weights), 2**max_slots)
        classes = Classes(
            keys=np.empty((levels, len(row_weights)), np.uint32),
            key_weights=np.empty((levels, 2, 2 * max_classes)),
            class_count=np.ones(levels, np.int64),
            failed=np.zeros((levels, max_classes, max_slots // 64 + 1), np.uint64),
            class_of_key=np.zeros(2 * max_classes, np.uint32),
            class_weights=np.empty((2, max_classes)),
            hash_table=np.empty(8 * max_classes + 8, np.int64),
        )
        leaf_shares = np.empty((max_slots + 1, 3 * max_classes))
        pairing_scratch = np.empty((2, max_classes), np.int64)
        by_pattern = np.zeros(explained.bins.shape)
        _accumulate(
            nodes, tree, all_bins, explained.positions(len(bins)), row_weights, shapley_weights,
            classes, leaf_shares, pairing_scratch, by_pattern,
        )  # fmt: skip
        explained.add_to(shap[nodes.output[tree]], by_pattern)

    def explain(bins: np.ndarray, trees: slice) -> np.ndarray:
        shap = np.zeros((forest.outputs, *bins.shape))
        for tree in range(trees.start, trees.stop):
            add_tree(tree, bins, shap)
        return shap

    result = np.zeros((*X.shape, forest.outputs))
    tree_groups = arrays.blocks(len(nodes.output), math.ceil(len(nodes.output) / _TREE_GROUPS))
    block_rows = max(_CELLS_PER_BLOCK // result[0].size, _MIN_BLOCK_ROWS)
    for rows in arrays.blocks(len(X), block_rows):
        explain_block = partial(explain, forest.bins(X[rows]))
        for shap in arrays.in_threads(explain_block, tree_groups, threads):
            result[rows] += shap.T
    return result


@kernel
def _accumulate(
    nodes: Nodes,
    tree: int,
    bins: np.ndarray,
    position: np.ndarray,
    row_weights: np.ndarray,
    shapley_weights: np.ndarray,
    classes: Classes,
    leaf_shares: np.ndarray,
    pairing_scratch: np.ndarray,
    shap: np.ndarray,
) -> None:
    """Add one tree's SHAP values to `shap` [position, explained row].

    `bins` is [position, row], with the explained rows first, and `position` goes by feature.
    """
    explained_count = shap.shape[1]
    row_count = len(row_weights)
    keys = classes.keys
    class_of_key = classes.class_of_key
    key_weights = classes.key_weights
    tables = nodes.tables
    root = nodes.roots[tree]
    for node in range(root, nodes.roots[tree + 1]):
        depth = nodes.depth[node]
        if depth:
            _descend(classes, depth, nodes.slot[node], node == nodes.parent[node] + 1)
        parent_keys = keys[max(depth - 1, 0)]

        if nodes.feature[node] != LEAF:
            # Give each row its key at this split, and each key the weights of its rows.
            column = bins[position[nodes.feature[node]]]
            table_start = nodes.table_start[node]
            low = nodes.low[node]
            high = nodes.high[node]
            row_keys = keys[depth]
            if table_start >= 0:
                for row in range(row_count):
                    row_keys[row] = tables[np.uint64(table_start) + column[row]]
            else:
                for row in range(row_count):
                    row_keys[row] = (low <= column[row]) & (column[row] <= high)
            if depth:
                for row in range(row_count):
                    row_keys[row] += 2 * class_of_key[parent_keys[row]]
            for key in range(2 * classes.class_count[depth]):
                key_weights[depth, _EXPLAINED, key] = 0
                key_weights[depth, _BACKGROUND, key] = 0
            for row in range(explained_count):
                key_weights[depth, _EXPLAINED, row_keys[row]] = 1
            for row in range(np.uint64(explained_count), np.uint64(row_count)):
                key_weights[depth, _BACKGROUND, row_keys[row]] += row_weights[row]

        elif depth:
            # Hand out this leaf's value to the features on its path, by key and then by row.
            slot_count = nodes.slot_count[node]
            _pair_classes(classes, depth, slot_count, shapley_weights, leaf_shares, pairing_scratch)
            by_key = leaf_shares[len(leaf_shares) - 1]  # The last line is spare.
            edge = node
            while edge != root:
                if nodes.previous_edge[edge] == root:  # Each feature counts at its first edge.
                    for key in range(2 * classes.class_count[depth - 1]):
                        share = leaf_shares[nodes.slot[edge], class_of_key[key]]
                        by_key[key] = nodes.value[node] * share
                    feature_shap = shap[position[nodes.feature[nodes.parent[edge]]]]
                    for row in range(explained_count):
                        feature_shap[row] += by_key[parent_keys[row]]
                edge = nodes.parent[edge]


@helper
def _descend(classes: Classes, depth: int, slot: int, is_left: bool) -> None:
    """Form the classes at a node from the keys at its parent, whose feature has this slot.

    A key that goes the other way adds the slot to its class's set. Equal sets are then merged.
    """
    failed = classes.failed
    hash_table = classes.hash_table
    class_weights = classes.class_weights
    key_weights = classes.key_weights
    key_count = 2 * classes.class_count[depth - 1]
    word_count = failed.shape[2]
    table_size = 4
    while table_size < 2 * key_count:
        table_size *= 2
    for place in range(table_size):
        hash_table[place] = -1

    class_count = 0
    for key in range(key_count):
        classes.class_of_key[key] = 0
        explained_weight = key_weights[depth - 1, _EXPLAINED, key]
        background_weight = key_weights[depth - 1, _BACKGROUND, key]
        if explained_weight == 0 and background_weight == 0:
            continue
        parent_class = key >> 1
        new_failure = np.uint64((key & 1) != is_left) << np.uint64(slot & 63)

        # Look the key's set up by linear probing.
        set_hash = np.uint64(0)
        for word in range(word_count):
            added = new_failure if word == slot >> 6 else np.uint64(0)
            bits = failed[depth - 1, parent_class, word] | added
            set_hash = (set_hash ^ bits) * _HASH_MULTIPLIER
        place = int(np.int64(set_hash >> np.uint64(32))) & (table_size - 1)
        while hash_table[place] >= 0:
            is_equal = True
            for word in range(word_count):
                added = new_failure if word == slot >> 6 else np.uint64(0)
                bits = failed[depth - 1, parent_class, word] | added
                is_equal &= bits == failed[depth, hash_table[place], word]
            if is_equal:
                break
            place = (place + 1) & (table_size - 1)

        if hash_table[place] < 0:  # The set is new, so it starts a class.
            hash_table[place] = class_count
            for word in range(word_count):
                failed[depth, class_count, word] = failed[depth - 1, parent_class, word]
            failed[depth, class_count, slot >> 6] |= new_failure
            class_weights[_EXPLAINED, class_count] = 0
            class_weights[_BACKGROUND, class_count] = 0
            class_count += 1
        key_class = hash_table[place]
        classes.class_of_key[key] = key_class
        class_weights[_EXPLAINED, key_class] += explained_weight
        class_weights[_BACKGROUND, key_class] += background_weight
    classes.class_count[depth] = class_count


@helper
def _pair_classes(
    classes: Classes,
    depth: int,
    slot_count: int,
    shapley_weights: np.ndarray,
    leaf_shares: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill `leaf_shares` [slot, class] with the part of a leaf's value that each feature gets."""
    failed = classes.failed[depth]
    class_weights = classes.class_weights
    word_count = classes.failed.shape[2]
    background_classes = scratch[0]
    failure_count = scratch[1]

    def fails(class_: int, slot: int) -> np.uint64:
        """Return 1 if the class fails on the slot's feature, and else 0."""
        return (failed[class_, slot >> 6] >> np.uint64(slot & 63)) & _ONE

    background_count = 0
    for class_ in range(classes.class_count[depth]):
        failure_count[class_] = 0
        for slot in range(slot_count):
            failure_count[class_] += np.int64(fails(class_, slot))
            leaf_shares[slot, class_] = 0
        if class_weights[_BACKGROUND, class_] > 0:
            background_classes[background_count] = class_
            background_count += 1

    for explained in range(classes.class_count[depth]):
        if class_weights[_EXPLAINED, explained] == 0:
            continue
        loss = 0.0
        first_word = failed[explained, 0]
        for index in range(background_count):
            background = background_classes[index]
            failed_by_both = first_word & failed[background, 0]
            for word in range(1, word_count):
                failed_by_both |= failed[explained, word] & failed[background, word]
            if failed_by_both:  # No hybrid of the two reaches the leaf.
                continue
            weight = class_weights[_BACKGROUND, background]
            loss += weight * shapley_weights[failure_count[explained], failure_count[background]]
            gain = weight * shapley_weights[failure_count[background], failure_count[explained]]
            for slot in range(slot_count):
                leaf_shares[slot, explained] += gain * fails(background, slot)
        for slot in range(slot_count):
            if fails(explained, slot):
                leaf_shares[slot, explained] = -loss
