"""Rows that take the same side of every split of a tree have the same SHAP values in that tree.

A small tree sees few such patterns, so each is worked out once and handed to all its rows.
"""

from dataclasses import dataclass

import numpy as np

from xaudit import arrays
from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel

_MOST_NODES = 129  # 64 splits, one bit each
_BLOCK = 1024
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Patterns:
    features: np.ndarray  # those that the tree uses
    bins: np.ndarray  # [one of `features`, pattern]
    member: np.ndarray  # each row's pattern

    @classmethod
    def of(cls, forest: Forest, tree: int, bins: np.ndarray) -> "Patterns":
        """`bins` is [feature, row]. In a large tree, each row is a pattern of its own."""
        nodes, rows = forest.nodes, bins.shape[1]
        tested = nodes.feature[nodes.roots[tree] : nodes.roots[tree + 1]]
        features = np.flatnonzero(np.bincount(tested[tested != LEAF]))
        if len(tested) > _MOST_NODES:
            return cls(features, bins[features], np.arange(rows, dtype=np.uint32))
        member, chosen = np.empty(rows, np.uint32), np.empty((len(features), rows), np.uint32)
        table = np.zeros(2 << rows.bit_length(), np.uint32)
        keys, halves = np.empty(rows, np.uint64), arrays.aligned((2, _BLOCK), np.uint32)
        count = _group(nodes, tree, bins, features, halves, keys, table, member, chosen)
        return cls(features, chosen[:, :count], member)

    def places(self, features: int) -> np.ndarray:
        """For each of the model's features, its line in `bins`."""
        return np.searchsorted(self.features, np.arange(features))

    def add_to(self, by_row: np.ndarray, by_pattern: np.ndarray) -> None:
        """`by_row` is [feature, row]; `by_pattern` is laid out like `bins`."""
        _spread(by_row, by_pattern, self.features, self.member)


@kernel
def _group(
    nodes: Nodes,
    tree: int,
    bins: np.ndarray,
    features: np.ndarray,
    halves: np.ndarray,
    keys: np.ndarray,
    table: np.ndarray,
    member: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """`table` is open addressing: 1 plus a pattern's number, or 0."""
    count, last, sets = 0, np.uint64(len(table) - 1), nodes.sets
    for start in range(0, len(member), _BLOCK):
        size, splits = min(_BLOCK, len(member) - start), 0
        for row in range(size):
            halves[0, row] = halves[1, row] = 0
        for node in range(nodes.roots[tree], nodes.roots[tree + 1]):
            if nodes.feature[node] == LEAF:
                continue
            column, at = bins[nodes.feature[node]][start:], nodes.set_at[node]
            low, high, half = nodes.low[node], nodes.high[node], halves[splits >> 5]
            splits += 1
            if at >= 0:
                for row in range(size):
                    half[row] += half[row] + sets[np.uint64(at) + column[row]]
            else:
                for row in range(size):
                    half[row] += half[row] + ((low <= column[row]) & (column[row] <= high))
        for row in range(size):
            key = np.uint64(halves[1, row]) << np.uint64(32) | halves[0, row]
            slot = ((key ^ (key >> np.uint64(32))) * _MIX >> np.uint64(32)) & last
            while table[slot] and keys[table[slot] - 1] != key:
                slot = (slot + np.uint64(1)) & last
            if not table[slot]:
                for line in range(len(features)):
                    chosen[line, count] = bins[features[line], start + row]
                keys[count] = key
                table[slot] = count = count + 1
            member[start + row] = table[slot] - 1
    return count


@kernel
def _spread(
    by_row: np.ndarray, by_pattern: np.ndarray, features: np.ndarray, member: np.ndarray
) -> None:
    for line in range(len(features)):
        out, own = by_row[features[line]], by_pattern[line]
        for row in range(len(member)):
            out[row] += own[member[row]]
