"""Groups rows by their pattern in a tree: the side that they take at each of its splits.

A pattern covers all splits, and not only those on the row's own path, since SHAP also follows a row
into the other branches. Rows with the same pattern have the same SHAP values in that tree. A small
tree sees few patterns, so each is worked out once and handed to all its rows.

A pattern's key is a 64-bit integer. It has a bit for each split, in the order of the nodes, which
is set if the pattern goes left there. Rows are given as bins (see `binned.py`).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.bits import HASH_MULTIPLIER, UNSIGNED_ONE
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes

MAX_NODES = 129  # Such a tree has 64 splits, which is as many as a key has bits.
_BLOCK_ROWS = 1024  # Keys are built for this many rows at a time, so that they stay in cache.
_HALF_KEY_BITS = np.uint64(32)


@dataclass(frozen=True)
class Patterns:
    """The distinct patterns of some rows in one tree, each with the bins of one of its rows."""

    features: np.ndarray  # those that the tree tests, in rising order
    bins: np.ndarray  # [position in `features`, pattern]
    pattern_of_row: np.ndarray
    keys: np.ndarray | None = None  # by pattern; None if the tree has too many splits for keys

    @property
    def count(self) -> int:
        """Return the number of patterns."""
        return self.bins.shape[1]

    def positions(self, feature_count: int) -> np.ndarray:
        """Return for each of the model's features its position in `features`.

        The entry of a feature that the tree does not test has no meaning.
        """
        return np.searchsorted(self.features, np.arange(feature_count))

    def total_weights(self, row_weights: np.ndarray) -> np.ndarray:
        """Return for each pattern the sum of its rows' weights."""
        sums = np.zeros(self.count)
        _sum_by_pattern(sums, row_weights, self.pattern_of_row)
        return sums

    def add_to_rows(self, by_row: np.ndarray, by_pattern: np.ndarray) -> None:
        """Add values that are laid out like `bins` to their rows in `by_row` [feature, row]."""
        _add_to_rows(by_row, by_pattern, self.features, self.pattern_of_row)


class _UntakenEdge(NamedTuple):
    """An edge from a split to a child that no explained row takes, as bits of a key."""

    split_bit: int
    bit_if_taken: int  # `split_bit` for the edge to the left child, and else 0
    bits_below: int  # the splits in the child's subtree


class _Grouping(NamedTuple):
    """The arrays that the kernel fills in. Those by pattern have room for one for each row."""

    keys: np.ndarray  # by pattern
    first_row: np.ndarray  # by pattern
    pattern_of_row: np.ndarray


class _KeyScratch(NamedTuple):
    """The kernel's scratch arrays."""

    key_halves: np.ndarray  # [2, row of the block]: the lower and the upper 32 bits
    row_keys: np.ndarray  # [row of the block]
    hash_table: np.ndarray  # Each place holds 1 plus a pattern's number, or 0 if it is empty.


def find_patterns(
    forest: Forest, tree: int, bins: np.ndarray, explained: Patterns | None = None
) -> Patterns:
    """Return the patterns of the rows `bins` [feature, row]. In a large tree each row is its own.

    `explained` is for the background rows of interventional SHAP, which scores hybrids that take
    each feature from either a background row or an explained row. Given the explained rows'
    patterns, splits that no hybrid reaches are ignored, so that the background has fewer patterns.
    """
    nodes = forest.nodes
    row_count = bins.shape[1]
    node_features = nodes.feature[nodes.roots[tree] : nodes.roots[tree + 1]]
    is_split = node_features != LEAF
    features = np.flatnonzero(np.bincount(node_features[is_split]))
    if len(node_features) > MAX_NODES:
        return Patterns(features, bins[features], np.arange(row_count, dtype=np.uint32))

    untaken_edges = []
    if explained is not None and explained.keys is not None:
        untaken_edges = _untaken_edges(is_split.tolist(), explained.keys)
    edge_array = np.array(untaken_edges, np.uint64).reshape(-1, len(_UntakenEdge._fields))
    grouping = _Grouping(
        keys=np.empty(row_count, np.uint64),
        first_row=np.empty(row_count, np.intp),
        pattern_of_row=np.empty(row_count, np.uint32),
    )
    table_size = 2 ** (3 * row_count // 2).bit_length()  # It stays under two thirds full.
    scratch = _KeyScratch(
        key_halves=arrays.aligned((2, _BLOCK_ROWS), np.uint32),
        row_keys=arrays.aligned((_BLOCK_ROWS,), np.uint64),
        hash_table=np.zeros(table_size, np.uint32),
    )
    pattern_count = _group_rows(nodes, tree, bins, edge_array, grouping, scratch)

    first_rows = grouping.first_row[:pattern_count]
    pattern_bins = np.empty((len(features), pattern_count), np.uint32)
    for position, feature in enumerate(features):
        # No index needs clipping, but in its default mode `take` writes to a copy of `out` first.
        bins[feature].take(first_rows, out=pattern_bins[position], mode="clip")
    return Patterns(features, pattern_bins, grouping.pattern_of_row, grouping.keys[:pattern_count])


def _untaken_edges(is_split: list[bool], keys: np.ndarray) -> list[_UntakenEdge]:
    """Return the edges that none of these patterns takes, and that have splits below them.

    `is_split` goes by the tree's nodes, in preorder. They are visited from last to first, so that
    both subtrees of a split are known when it is reached.
    """
    some_go_left = int(np.bitwise_or.reduce(keys))
    all_go_left = int(np.bitwise_and.reduce(keys))
    split_bit = 1 << sum(is_split)
    subtrees = []  # the bits of the splits in each subtree that still waits for its parent
    edges = []
    for node_is_split in reversed(is_split):
        if not node_is_split:
            subtrees.append(0)
            continue
        split_bit >>= 1
        left_splits = subtrees.pop()
        right_splits = subtrees.pop()
        subtrees.append(split_bit | left_splits | right_splits)
        if left_splits and not some_go_left & split_bit:
            edges.append(_UntakenEdge(split_bit, split_bit, left_splits))
        if right_splits and all_go_left & split_bit:
            edges.append(_UntakenEdge(split_bit, 0, right_splits))
    return edges


@kernel
def _group_rows(
    nodes: Nodes,
    tree: int,
    bins: np.ndarray,
    untaken_edges: np.ndarray,
    grouping: _Grouping,
    scratch: _KeyScratch,
) -> int:
    """Fill in `grouping`, and return the number of patterns.

    Each line of `untaken_edges` holds the fields of an _UntakenEdge.
    """
    row_count = len(grouping.pattern_of_row)
    pattern_count = 0
    for block_start in range(0, row_count, _BLOCK_ROWS):
        block_rows = min(_BLOCK_ROWS, row_count - block_start)
        _build_keys(nodes, tree, bins, block_start, block_rows, scratch)
        _clear_unreached_splits(scratch.row_keys, block_rows, untaken_edges)
        pattern_count = _number_keys(block_start, block_rows, pattern_count, grouping, scratch)
    return pattern_count


@helper
def _build_keys(
    nodes: Nodes,
    tree: int,
    bins: np.ndarray,
    block_start: int,
    block_rows: int,
    scratch: _KeyScratch,
) -> None:
    """Fill in `scratch.row_keys` for a block of rows, one split at a time.

    A key is built in two halves of 32 bits. That is the width of a bin, which lets the compiler
    turn the loops over the rows into vector instructions.
    """
    key_halves = scratch.key_halves
    for row in range(block_rows):
        key_halves[0, row] = 0
        key_halves[1, row] = 0
    split_number = 0
    for node in range(nodes.roots[tree], nodes.roots[tree + 1]):
        if nodes.feature[node] == LEAF:
            continue
        column = bins[nodes.feature[node]][block_start:]
        table_start = nodes.table_start[node]
        low = nodes.low[node]
        high = nodes.high[node]
        half = key_halves[split_number // 32]
        bit = np.uint32(1 << (split_number % 32))
        split_number += 1
        if table_start >= 0:  # A table says which bins go left.
            for row in range(block_rows):
                half[row] |= bit * nodes.tables[np.uint64(table_start) + column[row]]
        else:
            for row in range(block_rows):
                half[row] |= bit * ((low <= column[row]) & (column[row] <= high))
    for row in range(block_rows):
        upper_half = np.uint64(key_halves[1, row]) << _HALF_KEY_BITS
        scratch.row_keys[row] = upper_half | key_halves[0, row]


@helper
def _clear_unreached_splits(
    row_keys: np.ndarray, block_rows: int, untaken_edges: np.ndarray
) -> None:
    """Clear a background row's bits below each untaken edge that this row does not take either.

    No hybrid of it and an explained row gets there, so it does not matter which way it would go.
    """
    for edge in range(len(untaken_edges)):
        split_bit = untaken_edges[edge, 0]
        bit_if_taken = untaken_edges[edge, 1]
        bits_below = untaken_edges[edge, 2]
        for row in range(block_rows):
            avoids_edge = (row_keys[row] & split_bit) != bit_if_taken
            row_keys[row] &= ~(bits_below * avoids_edge)


@helper
def _number_keys(
    block_start: int, block_rows: int, pattern_count: int, grouping: _Grouping, scratch: _KeyScratch
) -> int:
    """Give each row of a block the pattern of its key, and return the new number of patterns.

    Keys are looked up in a hash table with linear probing, whose size is a power of two.
    """
    hash_table = scratch.hash_table
    place_mask = np.uint64(len(hash_table) - 1)
    for row in range(block_rows):
        key = scratch.row_keys[row]
        key_hash = (key ^ (key >> _HALF_KEY_BITS)) * HASH_MULTIPLIER
        place = (key_hash >> _HALF_KEY_BITS) & place_mask
        while hash_table[place] and grouping.keys[hash_table[place] - 1] != key:
            place = (place + UNSIGNED_ONE) & place_mask
        if not hash_table[place]:  # The key is new.
            grouping.first_row[pattern_count] = block_start + row
            grouping.keys[pattern_count] = key
            pattern_count += 1
            hash_table[place] = pattern_count
        grouping.pattern_of_row[block_start + row] = hash_table[place] - 1
    return pattern_count


@kernel
def _sum_by_pattern(by_pattern: np.ndarray, by_row: np.ndarray, pattern_of_row: np.ndarray) -> None:
    """Add each row's value to that of its pattern."""
    for row in range(len(pattern_of_row)):
        by_pattern[pattern_of_row[row]] += by_row[row]


@kernel
def _add_to_rows(
    by_row: np.ndarray, by_pattern: np.ndarray, features: np.ndarray, pattern_of_row: np.ndarray
) -> None:
    """Do the work of `Patterns.add_to_rows`."""
    for position in range(len(features)):
        row_values = by_row[features[position]]
        pattern_values = by_pattern[position]
        for row in range(len(pattern_of_row)):
            row_values[row] += pattern_values[pattern_of_row[row]]
