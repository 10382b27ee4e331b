"""Groups rows by their pattern in a tree: the side that they take at each of its splits.

Rows with the same pattern have the same SHAP values in that tree. A small tree sees few patterns,
so each is worked out once and handed to all its rows.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import kernel

MAX_NODES = 129  # Such a tree has 64 splits, and a pattern's key has a bit for each.
_BLOCK_ROWS = 1024
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Patterns:
    """The distinct patterns of some rows in one tree, each with the bins of one of its rows."""

    features: np.ndarray  # those that the tree tests
    bins: np.ndarray  # [position in `features`, pattern]
    pattern_of_row: np.ndarray
    keys: np.ndarray | None = None  # by pattern, with a bit set for each split where it goes left

    @classmethod
    def of(
        cls, forest: Forest, tree: int, bins: np.ndarray, mixed_with: "Patterns | None" = None
    ) -> "Patterns":
        """Return the patterns of `bins` [feature, row]. In a large tree, each row is its own.

        Interventional SHAP mixes a background row's features with an explained row's. With those
        rows as `mixed_with`, splits that no such hybrid reaches are ignored, so patterns are fewer.
        """
        nodes = forest.nodes
        row_count = bins.shape[1]
        node_features = nodes.feature[nodes.roots[tree] : nodes.roots[tree + 1]]
        is_split = node_features != LEAF
        features = np.flatnonzero(np.bincount(node_features[is_split]))
        if len(node_features) > MAX_NODES:
            return cls(features, bins[features], np.arange(row_count, dtype=np.uint32))

        untaken_edges = []
        if mixed_with is not None and mixed_with.keys is not None:
            untaken_edges = _untaken_edges(is_split.tolist(), mixed_with.keys)
        keys = np.empty(row_count, np.uint64)
        pattern_of_row = np.empty(row_count, np.uint32)
        first_row = np.empty(row_count, np.intp)
        pattern_count = _group_rows(
            nodes,
            tree,
            bins,
            np.array(untaken_edges, np.uint64).reshape(-1, 3),
            keys,
            pattern_of_row,
            first_row,
            arrays.aligned((2, _BLOCK_ROWS), np.uint32),
            arrays.aligned((_BLOCK_ROWS,), np.uint64),
            np.zeros(1 << (3 * row_count // 2).bit_length(), np.uint32),
        )
        pattern_bins = np.empty((len(features), pattern_count), np.uint32)
        for feature, feature_bins in zip(features, pattern_bins):
            # The default mode would write to a copy of `out` first.
            bins[feature].take(first_row[:pattern_count], out=feature_bins, mode="clip")
        return cls(features, pattern_bins, pattern_of_row, keys[:pattern_count])

    def positions(self, feature_count: int) -> np.ndarray:
        """Return each model feature's position in `features`. It is void for an untested one."""
        return np.searchsorted(self.features, np.arange(feature_count))

    def total_weights(self, row_weights: np.ndarray) -> np.ndarray:
        """Return each pattern's sum of its rows' weights."""
        sums = np.zeros(self.bins.shape[1])
        _sum_by_pattern(sums, row_weights, self.pattern_of_row)
        return sums

    def add_to(self, by_row: np.ndarray, by_pattern: np.ndarray) -> None:
        """Add values that are laid out like `bins` to their rows in `by_row` [feature, row]."""
        _add_to_rows(by_row, by_pattern, self.features, self.pattern_of_row)


def _untaken_edges(is_split: list[bool], keys: np.ndarray) -> list[tuple[int, int, int]]:
    """Return the edges that none of these patterns takes, and that have splits below them.

    Each is given as its split's bit, that bit as it is in a key that takes the edge, and the bits
    of the splits below. `is_split` goes by the tree's nodes, in preorder.
    """
    some_go_left = int(np.bitwise_or.reduce(keys))
    all_go_left = int(np.bitwise_and.reduce(keys))
    bit = 1 << sum(is_split)
    subtrees = []  # the bits of the splits in each subtree that still waits for its parent
    edges = []
    for node_is_split in reversed(is_split):
        if not node_is_split:
            subtrees.append(0)
            continue
        bit >>= 1
        left_splits = subtrees.pop()
        right_splits = subtrees.pop()
        subtrees.append(bit | left_splits | right_splits)
        if left_splits and not some_go_left & bit:
            edges.append((bit, bit, left_splits))
        if right_splits and all_go_left & bit:
            edges.append((bit, 0, right_splits))
    return edges


@kernel
def _group_rows(
    nodes: Nodes,
    tree: int,
    bins: np.ndarray,
    untaken_edges: np.ndarray,
    keys: np.ndarray,
    pattern_of_row: np.ndarray,
    first_row: np.ndarray,
    key_halves: np.ndarray,
    row_keys: np.ndarray,
    hash_table: np.ndarray,
) -> int:
    """Fill in `keys`, `pattern_of_row` and each pattern's `first_row`, and return their number.

    The last three arrays are scratch. Keys are built in halves of 32 bits, the width of a bin, so
    that the loops vectorise. A slot of the hash table holds 1 plus a pattern's number, or else 0.
    """
    pattern_count = 0
    slot_mask = np.uint64(len(hash_table) - 1)
    tables = nodes.tables
    for block_start in range(0, len(pattern_of_row), _BLOCK_ROWS):
        block_rows = min(_BLOCK_ROWS, len(pattern_of_row) - block_start)

        # Build each row's key, one split at a time.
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
            half = key_halves[split_number >> 5]
            bit = np.uint32(1 << (split_number & 31))
            split_number += 1
            if table_start >= 0:
                for row in range(block_rows):
                    half[row] |= bit * tables[np.uint64(table_start) + column[row]]
            else:
                for row in range(block_rows):
                    half[row] |= bit * ((low <= column[row]) & (column[row] <= high))
        for row in range(block_rows):
            row_keys[row] = np.uint64(key_halves[1, row]) << np.uint64(32) | key_halves[0, row]

        # No hybrid gets below an edge that neither of its rows takes, so clear the bits there.
        for edge in range(len(untaken_edges)):
            split_bit = untaken_edges[edge, 0]
            bit_if_taken = untaken_edges[edge, 1]
            bits_below = untaken_edges[edge, 2]
            for row in range(block_rows):
                row_keys[row] &= ~(bits_below * ((row_keys[row] & split_bit) != bit_if_taken))

        # Look each key up by linear probing, and number the new ones.
        for row in range(block_rows):
            key = row_keys[row]
            slot = ((key ^ (key >> np.uint64(32))) * _HASH_MULTIPLIER >> np.uint64(32)) & slot_mask
            while hash_table[slot] and keys[hash_table[slot] - 1] != key:
                slot = (slot + np.uint64(1)) & slot_mask
            if not hash_table[slot]:
                first_row[pattern_count] = block_start + row
                keys[pattern_count] = key
                pattern_count += 1
                hash_table[slot] = pattern_count
            pattern_of_row[block_start + row] = hash_table[slot] - 1
    return pattern_count


@kernel
def _sum_by_pattern(by_pattern: np.ndarray, by_row: np.ndarray, pattern_of_row: np.ndarray) -> None:
    for row in range(len(pattern_of_row)):
        by_pattern[pattern_of_row[row]] += by_row[row]


@kernel
def _add_to_rows(
    by_row: np.ndarray, by_pattern: np.ndarray, features: np.ndarray, pattern_of_row: np.ndarray
) -> None:
    for position in range(len(features)):
        row_values = by_row[features[position]]
        pattern_values = by_pattern[position]
        for row in range(len(pattern_of_row)):
            row_values[row] += pattern_values[pattern_of_row[row]]
