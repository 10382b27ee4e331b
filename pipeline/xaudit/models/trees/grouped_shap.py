"""Interventional SHAP for many rows, which go down each tree in groups.

A hybrid takes some features from an explained row, and the rest from a background row. It reaches a
leaf if it meets the path's conditions on every feature. So at a leaf, a row matters only through
its failed set: the features on which it fails a condition of the path. Rows with equal failed sets
form a group.

Explained rows and background rows go down each tree together in such groups. Each leaf then pairs
groups and not rows, so the cost grows with the rows plus the background, not with their product.
If both groups of a pair fail on the same feature, none of their hybrids reaches the leaf.
Otherwise, the features that the background fails must come from the explained row, and gain a share
of the leaf's value. Those that the explained row fails must not come from it, and lose a share.

A failed set is a bitset (see `bits.py`) of slots. A feature's slot is its number among the path's
distinct features, in the order in which they first appear.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.bits import HASH_MULTIPLIER, WORD_BITS, bit_of, word_of
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes
from xaudit.models.trees.patterns import find_patterns

# The trees are divided into up to this many tasks, whatever the number of threads. Sums are then
# always added in the same order, and are rounded in the same way.
_TASKS = 8
_CELLS_PER_BLOCK = 2**22  # One task's result for a block of rows then takes 32 MiB.
_MIN_BLOCK_ROWS = 1024  # The background goes down the trees again with each block.
_EMPTY = -1  # This marks a free place in the hash table.
# Weights are kept apart for the two kinds of row. Of explained rows, only their presence counts.
_EXPLAINED = 0
_BACKGROUND = 1


class _TreeRows(NamedTuple):
    """The rows that go down one tree: first the explained ones, and then the background."""

    bins: np.ndarray  # [position, row], for the features that the tree tests
    position: np.ndarray  # by feature: where it is in `bins`
    weights: np.ndarray  # by row
    explained_count: int


class _Groups(NamedTuple):
    """The kernel's scratch arrays that describe the groups along the current path.

    At a split, a row's key is twice its group, plus 1 if it goes left. Its key decides its group
    at either child, so only keys, and not rows, have to be followed down an edge.
    """

    keys: np.ndarray  # [depth, row]
    key_weights: np.ndarray  # [depth, kind of row, key]
    group_count: np.ndarray  # [depth]
    failed: np.ndarray  # [depth, group, word]: the group's failed set
    group_of_key: np.ndarray  # the group at the current node, by the key at its parent
    weights: np.ndarray  # [kind of row, group], at the current node
    hash_table: np.ndarray  # This finds a group by its failed set.


class _LeafScratch(NamedTuple):
    """The kernel's scratch arrays for sharing out one leaf's value."""

    shares: np.ndarray  # [slot, group]: the share of the value that the slot's feature gets
    shap_by_key: np.ndarray  # what one feature gets, by the key at the leaf's parent
    background_groups: np.ndarray  # the groups that hold background rows
    failure_count: np.ndarray  # by group: the size of its failed set


def values(
    forest: Forest,
    X: np.ndarray,
    background: np.ndarray,
    background_shares: np.ndarray,
    shapley_weights: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the leaves' sum, before any divisor.

    `background_shares` are the background rows' weights, and sum to 1. `shapley_weights` is the
    table that `interventional_shap.py` describes.
    """
    background_bins = forest.bins(background)
    feature_count = X.shape[1]
    levels = forest.nodes.depth.max() + 1
    max_slots = len(shapley_weights) - 1

    def add_tree(tree: int, bins: np.ndarray, shap: np.ndarray) -> None:
        """Add one tree's values for the rows `bins` [feature, row] to `shap` [feature, row]."""
        # Rows that the tree treats alike have the same pattern, and go down it as one.
        explained = find_patterns(forest, tree, bins)
        reference = find_patterns(forest, tree, background_bins, explained)
        rows = _TreeRows(
            bins=np.hstack([explained.bins, reference.bins]),
            position=explained.positions(feature_count),
            weights=np.append(np.ones(explained.count), reference.total_weights(background_shares)),
            explained_count=explained.count,
        )
        groups, scratch = _allocate_scratch(len(rows.weights), levels, max_slots)
        by_pattern = np.zeros(explained.bins.shape)
        _add_tree(forest.nodes, tree, rows, shapley_weights, groups, scratch, by_pattern)
        explained.add_to_rows(shap, by_pattern)

    def explain(bins: np.ndarray, trees: slice) -> np.ndarray:
        """Return these trees' values [output, feature, row] for the rows `bins`."""
        shap = np.zeros((forest.outputs, *bins.shape))
        for tree in range(trees.start, trees.stop):
            add_tree(tree, bins, shap[forest.nodes.output[tree]])
        return shap

    tree_count = len(forest.nodes.output)
    tasks = arrays.blocks(tree_count, math.ceil(tree_count / _TASKS))
    block_rows = max(_CELLS_PER_BLOCK // (feature_count * forest.outputs), _MIN_BLOCK_ROWS)
    result = np.zeros((len(X), feature_count, forest.outputs))
    for block in arrays.blocks(len(X), block_rows):
        explain_block = partial(explain, forest.bins(X[block]))
        for shap in arrays.in_threads(explain_block, tasks, threads):
            result[block] += shap.T
    return result


def _allocate_scratch(row_count: int, levels: int, max_slots: int) -> tuple[_Groups, _LeafScratch]:
    """Return the kernel's scratch arrays, with all rows in one group that has failed nothing."""
    max_groups = min(row_count, 2**max_slots)
    max_keys = 2 * max_groups
    groups = _Groups(
        keys=np.empty((levels, row_count), np.uint32),
        key_weights=np.empty((levels, 2, max_keys)),
        group_count=np.ones(levels, np.int64),
        failed=np.zeros((levels, max_groups, max_slots // WORD_BITS + 1), np.uint64),
        group_of_key=np.zeros(max_keys, np.uint32),
        weights=np.empty((2, max_groups)),
        hash_table=np.empty(4 * max_keys, np.int64),  # `_form_groups` uses less than this.
    )
    scratch = _LeafScratch(
        shares=np.empty((max_slots, max_groups)),
        shap_by_key=np.empty(max_keys),
        background_groups=np.empty(max_groups, np.int64),
        failure_count=np.empty(max_groups, np.int64),
    )
    return groups, scratch


@kernel
def _add_tree(
    nodes: Nodes,
    tree: int,
    rows: _TreeRows,
    shapley_weights: np.ndarray,
    groups: _Groups,
    scratch: _LeafScratch,
    shap: np.ndarray,
) -> None:
    """Add one tree's SHAP values to `shap` [position, explained row], in a depth-first walk."""
    root = nodes.roots[tree]
    for node in range(root, nodes.roots[tree + 1]):
        depth = nodes.depth[node]
        if node != root:
            is_left_child = node == nodes.parent[node] + 1
            _form_groups(groups, depth, nodes.slot[node], is_left_child)
        if nodes.feature[node] != LEAF:
            _assign_keys(nodes, node, rows, groups)
        elif node != root:  # A tree that is a single leaf gives no feature anything.
            _pair_groups(groups, depth, nodes.slot_count[node], shapley_weights, scratch)
            _share_out_leaf(nodes, root, node, rows, groups, scratch, shap)


@helper
def _assign_keys(nodes: Nodes, split: int, rows: _TreeRows, groups: _Groups) -> None:
    """Give each row its key at this split, and each key the weights of its rows."""
    depth = nodes.depth[split]
    row_count = len(rows.weights)
    column = rows.bins[rows.position[nodes.feature[split]]]
    table_start = nodes.table_start[split]
    low = nodes.low[split]
    high = nodes.high[split]
    row_keys = groups.keys[depth]
    if table_start >= 0:  # A table says which bins go left.
        for row in range(row_count):
            row_keys[row] = nodes.tables[np.uint64(table_start) + column[row]]
    else:
        for row in range(row_count):
            row_keys[row] = (low <= column[row]) & (column[row] <= high)
    if depth > 0:  # At the root, all rows are in group 0.
        parent_keys = groups.keys[depth - 1]
        for row in range(row_count):
            row_keys[row] += 2 * groups.group_of_key[parent_keys[row]]

    key_weights = groups.key_weights[depth]
    for key in range(2 * groups.group_count[depth]):
        key_weights[_EXPLAINED, key] = 0
        key_weights[_BACKGROUND, key] = 0
    for row in range(rows.explained_count):
        key_weights[_EXPLAINED, row_keys[row]] = 1
    for row in range(np.uint64(rows.explained_count), np.uint64(row_count)):
        key_weights[_BACKGROUND, row_keys[row]] += rows.weights[row]


@helper
def _form_groups(groups: _Groups, depth: int, slot: int, is_left_child: bool) -> None:
    """Form the groups at a node from the keys at its parent, whose feature has this slot.

    A key that goes the other way adds the slot to its failed set. Keys with equal sets then merge.
    """
    key_weights = groups.key_weights[depth - 1]
    parent_failed = groups.failed[depth - 1]
    failed = groups.failed[depth]
    hash_table = groups.hash_table
    key_count = 2 * groups.group_count[depth - 1]
    table_size = 4
    while table_size < 2 * key_count:  # The table is to stay at most half full.
        table_size *= 2
    for place in range(table_size):
        hash_table[place] = _EMPTY

    group_count = 0
    for key in range(key_count):
        groups.group_of_key[key] = 0  # `_share_out_leaf` looks up even the keys without rows.
        explained_weight = key_weights[_EXPLAINED, key]
        background_weight = key_weights[_BACKGROUND, key]
        if explained_weight == 0 and background_weight == 0:  # No row has this key.
            continue
        parent_set = parent_failed[key >> 1]
        goes_other_way = (key & 1) != is_left_child
        new_failure = bit_of(slot) * np.uint64(goes_other_way)
        place = _find_set(hash_table, table_size, failed, parent_set, word_of(slot), new_failure)

        if hash_table[place] == _EMPTY:  # The set is new, so it starts a group.
            hash_table[place] = group_count
            for word in range(len(parent_set)):
                failed[group_count, word] = parent_set[word]
            failed[group_count, word_of(slot)] |= new_failure
            groups.weights[_EXPLAINED, group_count] = 0
            groups.weights[_BACKGROUND, group_count] = 0
            group_count += 1
        group = hash_table[place]
        groups.group_of_key[key] = group
        groups.weights[_EXPLAINED, group] += explained_weight
        groups.weights[_BACKGROUND, group] += background_weight
    groups.group_count[depth] = group_count


@helper
def _find_set(
    hash_table: np.ndarray,
    table_size: int,
    failed: np.ndarray,
    parent_set: np.ndarray,
    changed_word: int,
    new_failure: np.uint64,
) -> int:
    """Return the place in the hash table that has a set's group, or else the free place for it.

    The set is `parent_set` with the bit `new_failure` added to `changed_word`, and `failed`
    [group, word] has the sets of the groups so far. The table uses linear probing, and its size is
    a power of two.
    """
    set_hash = np.uint64(0)
    for word in range(len(parent_set)):
        added = new_failure if word == changed_word else np.uint64(0)
        set_hash = (set_hash ^ (parent_set[word] | added)) * HASH_MULTIPLIER
    upper_bits = np.int64(set_hash >> np.uint64(32))
    place = int(upper_bits) & (table_size - 1)
    while hash_table[place] != _EMPTY:
        is_equal = True
        for word in range(len(parent_set)):
            added = new_failure if word == changed_word else np.uint64(0)
            is_equal &= (parent_set[word] | added) == failed[hash_table[place], word]
        if is_equal:
            break
        place = (place + 1) & (table_size - 1)
    return place


@helper
def _pair_groups(
    groups: _Groups, depth: int, slot_count: int, shapley_weights: np.ndarray, scratch: _LeafScratch
) -> None:
    """Fill in `scratch.shares` at a leaf, by pairing each explained group with the background's."""
    failed = groups.failed[depth]
    failure_count = scratch.failure_count
    shares = scratch.shares

    background_count = 0
    for group in range(groups.group_count[depth]):
        failure_count[group] = 0
        for slot in range(slot_count):
            failure_count[group] += _fails(failed, group, slot)
            shares[slot, group] = 0
        if groups.weights[_BACKGROUND, group] > 0:
            scratch.background_groups[background_count] = group
            background_count += 1

    for explained in range(groups.group_count[depth]):
        if groups.weights[_EXPLAINED, explained] == 0:
            continue
        loss = 0.0
        first_word = failed[explained, 0]  # There is seldom a second word.
        for index in range(background_count):
            background = scratch.background_groups[index]
            failed_by_both = first_word & failed[background, 0]
            for word in range(1, failed.shape[1]):
                failed_by_both |= failed[explained, word] & failed[background, word]
            if failed_by_both:  # No hybrid of the two reaches the leaf.
                continue
            weight = groups.weights[_BACKGROUND, background]
            loss += weight * shapley_weights[failure_count[explained], failure_count[background]]
            gain = weight * shapley_weights[failure_count[background], failure_count[explained]]
            for slot in range(slot_count):
                shares[slot, explained] += gain * _fails(failed, background, slot)
        for slot in range(slot_count):
            if _fails(failed, explained, slot):
                shares[slot, explained] = -loss


@helper
def _fails(failed: np.ndarray, group: int, slot: int) -> int:
    """Return 1 if the slot is in the group's failed set, and else 0."""
    return (failed[group, word_of(slot)] & bit_of(slot)) != 0


@helper
def _share_out_leaf(
    nodes: Nodes,
    root: int,
    leaf: int,
    rows: _TreeRows,
    groups: _Groups,
    scratch: _LeafScratch,
    shap: np.ndarray,
) -> None:
    """Add to `shap` each path feature's share of the leaf's value, for every explained row."""
    parent_depth = nodes.depth[leaf] - 1
    parent_keys = groups.keys[parent_depth]
    edge = leaf
    while edge != root:
        # Each feature counts once, at its topmost edge, whose `previous_edge` is the root.
        if nodes.previous_edge[edge] == root:
            for key in range(2 * groups.group_count[parent_depth]):
                share = scratch.shares[nodes.slot[edge], groups.group_of_key[key]]
                scratch.shap_by_key[key] = nodes.value[leaf] * share
            feature_shap = shap[rows.position[nodes.feature[nodes.parent[edge]]]]
            for row in range(rows.explained_count):
                feature_shap[row] += scratch.shap_by_key[parent_keys[row]]
        edge = nodes.parent[edge]
