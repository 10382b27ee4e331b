"""Leaf sums of rows, and of the same rows with some columns edited.

Trees of up to 64 leaves give each leaf a bit. A feature's bin allows a set of leaves, the AND over
features is the leaf reached, and an edit costs one more AND (after QuickScorer, Lucchese et al.
2015). Larger trees are walked, branching only at splits on an edited feature.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel

_WORD = 64
_ALL = np.uint64(2**64 - 1)
_ONE = np.uint64(1)
_MOST_MASKS = 2**24
BLOCK_ROWS = 512


class Masks(NamedTuple):
    """Each tree has one slot per feature that it uses."""

    first_slot: np.ndarray
    feature: np.ndarray
    start: np.ndarray
    allowed: np.ndarray  # at start[slot] + bin
    leaves: np.ndarray  # [tree, bit]
    output: np.ndarray


class Plan(NamedTuple):
    """A batch of edits. Variant v of edit e gives feature f the bins `new[source[e, f] + v]`."""

    first_variant: np.ndarray
    source: np.ndarray  # -1 where the edit leaves the feature alone
    uniform: np.ndarray  # whether all rows get the same bin


class WhatIfKernel:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._masks = _masks(forest)

    def plan(self, edits: Sequence[dict[int, np.ndarray]]) -> Plan:
        """Each edit maps features to bins [variant, row or 1], in the order of stacking."""
        source = np.full((len(edits), len(self.forest.widths)), -1)
        variants, uniform, stacked = [0], [], 0
        for at, edit in enumerate(edits):
            for feature, bins in edit.items():
                source[at, feature], stacked = stacked, stacked + len(bins)
            variants.append(len(bins))
            uniform.append(all(bins.shape[1] == 1 for bins in edit.values()))
        return Plan(np.cumsum(variants), source, np.array(uniform, bool))

    def run(self, bins: np.ndarray, plan: Plan, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Leaf sums of one block of rows: as they are [output, row], and [variant, output, row]."""
        plain = np.zeros((self.forest.outputs, bins.shape[1]))
        edited = np.zeros((plan.first_variant[-1], *plain.shape))
        if self._masks is None:
            scratch = np.zeros((3, self.forest.nodes.depth.max() + _WORD + 1), np.int64)
            _by_walking(self.forest.nodes, bins, plan, new, plain, edited, scratch)
        else:
            words = np.empty((_WORD + 2, bins.shape[1]), np.uint64)
            values = np.empty((2, bins.shape[1]))
            _by_masks(self._masks, bins, plan, new, plain, edited, words, values)
        edited += plain
        return plain, edited


def _masks(forest: Forest) -> Masks | None:
    nodes, features = forest.nodes, len(forest.widths)
    sizes = np.diff(nodes.roots)
    if sizes.max() >= 2 * _WORD:
        return None
    tree_of, is_leaf = np.repeat(np.arange(len(sizes)), sizes), nodes.feature == LEAF
    slots, slot_of = np.unique((tree_of * features + nodes.feature)[~is_leaf], return_inverse=True)
    start = np.cumsum(np.append(0, forest.widths[slots % features]))
    if start[-1] > _MOST_MASKS:
        return None
    leaves_before = np.cumsum(is_leaf) - is_leaf
    first_bit = leaves_before - leaves_before[nodes.roots[tree_of]]
    leaves = np.zeros((len(sizes), _WORD))
    leaves[tree_of[is_leaf], first_bit[is_leaf]] = nodes.value[is_leaf]
    allowed = np.full(start[-1], _ALL)
    _forbid_left_leaves(nodes, np.flatnonzero(~is_leaf), slot_of, first_bit, start, allowed)
    first_slot = np.searchsorted(slots // features, np.arange(len(sizes) + 1))
    return Masks(
        first_slot, slots % features, start.astype(np.uint64), allowed, leaves, nodes.output
    )


@kernel
def _forbid_left_leaves(
    nodes: Nodes,
    splits: np.ndarray,
    slot_of: np.ndarray,
    first_bit: np.ndarray,
    start: np.ndarray,
    allowed: np.ndarray,
) -> None:
    """A bin that goes right rules out the left leaves; the lowest bit left is the leaf reached."""
    for at in range(len(splits)):
        node, slot = splits[at], slot_of[at]
        left = (_ONE << np.uint64(first_bit[nodes.right[node]])) - (
            _ONE << np.uint64(first_bit[node])
        )
        for bin_ in range(start[slot + 1] - start[slot]):
            if not _goes_left(nodes, node, bin_):
                allowed[start[slot] + bin_] &= ~left


@kernel
def _goes_left(nodes: Nodes, node: int, bin_: int) -> bool:
    if nodes.set_at[node] >= 0:
        return nodes.sets[nodes.set_at[node] + bin_] > 0
    return (nodes.low[node] <= bin_) & (bin_ <= nodes.high[node])


@kernel
def _by_masks(
    masks: Masks,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    plain: np.ndarray,
    edited: np.ndarray,
    words: np.ndarray,
    values: np.ndarray,
) -> None:
    rows, allowed = bins.shape[1], masks.allowed
    others, joint, own, before = words[_WORD], words[_WORD + 1], values[0], values[1]
    for tree in range(len(masks.output)):
        first, last = masks.first_slot[tree], masks.first_slot[tree + 1]
        leaves, output = masks.leaves[tree], masks.output[tree]
        for row in range(rows):
            others[row] = _ALL
        for slot in range(first, last):
            start, feature = masks.start[slot], masks.feature[slot]
            for row in range(rows):
                word = allowed[start + bins[feature, row]]
                words[slot - first, row] = word
                others[row] &= word
        for row in range(rows):
            own[row] = leaves[trailing_zeros(others[row])]
            plain[output, row] += own[row]

        for edit in range(len(plan.uniform)):
            source, final = plan.source[edit], -1
            for slot in range(first, last):
                if source[masks.feature[slot]] >= 0:
                    final = slot
            if final < 0:
                continue
            for row in range(rows):
                others[row], before[row] = _ALL, own[row]
            for slot in range(first, last):
                if source[masks.feature[slot]] < 0:
                    for row in range(rows):
                        others[row] &= words[slot - first, row]

            previous = np.uint64(0)
            for variant in range(plan.first_variant[edit + 1] - plan.first_variant[edit]):
                out = edited[plan.first_variant[edit] + variant, output]
                if plan.uniform[edit]:
                    # Along a grid, add only the steps; they are summed up once at the end.
                    word = _ALL
                    for slot in range(first, final + 1):
                        at = source[masks.feature[slot]]
                        if at >= 0:
                            word &= allowed[masks.start[slot] + new[at + variant, 0]]
                    if word != previous:
                        previous = word
                        for row in range(rows):
                            value = leaves[trailing_zeros(others[row] & word)]
                            out[row] += value - before[row]
                            before[row] = value
                    continue
                rest = others
                for slot in range(first, final):
                    at, start = source[masks.feature[slot]], masks.start[slot]
                    if at >= 0:
                        for row in range(rows):
                            joint[row] = rest[row] & allowed[start + new[at + variant, row]]
                        rest = joint
                start, chosen = masks.start[final], new[source[masks.feature[final]] + variant]
                for row in range(rows):
                    word = rest[row] & allowed[start + chosen[row]]
                    out[row] += leaves[trailing_zeros(word)] - own[row]

    for edit in range(len(plan.uniform)):
        if plan.uniform[edit]:
            for variant in range(plan.first_variant[edit] + 1, plan.first_variant[edit + 1]):
                for output in range(len(plain)):
                    for row in range(rows):
                        edited[variant, output, row] += edited[variant - 1, output, row]


@kernel
def _by_walking(
    nodes: Nodes,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    plain: np.ndarray,
    edited: np.ndarray,
    scratch: np.ndarray,
) -> None:
    path, stacked_node, stacked_variants = scratch[0], scratch[1], scratch[2]
    feature, right, low, high = nodes.feature, nodes.right, nodes.low, nodes.high
    set_at, sets = nodes.set_at, nodes.sets

    def goes_left(node: int, bin_: int) -> bool:
        if set_at[node] >= 0:
            return sets[set_at[node] + bin_] > 0
        return (low[node] <= bin_) & (bin_ <= high[node])

    for tree in range(len(nodes.output)):
        output = nodes.output[tree]
        for row in range(bins.shape[1]):
            node, length = nodes.roots[tree], 0
            while feature[node] != LEAF:
                path[length], length = node, length + 1
                node = node + 1 if goes_left(node, bins[feature[node], row]) else right[node]
            own = nodes.value[node]
            plain[output, row] += own

            for edit in range(len(plan.uniform)):
                step = 0
                while step < length and plan.source[edit, feature[path[step]]] < 0:
                    step += 1
                if step == length:
                    continue
                first = plan.first_variant[edit]
                variants = plan.first_variant[edit + 1] - first
                for offset in range(0, variants, _WORD - 2):
                    # A set of variants, one bit each, travels down until a split divides it.
                    stacked_node[0], top = path[step], 1
                    stacked_variants[0] = (1 << min(variants - offset, _WORD - 2)) - 1
                    while top:
                        top -= 1
                        node, group = stacked_node[top], stacked_variants[top]
                        while feature[node] != LEAF:
                            at, left = plan.source[edit, feature[node]], 0
                            if at < 0:
                                left = group * goes_left(node, bins[feature[node], row])
                            else:
                                todo = group
                                while todo:
                                    bit = trailing_zeros(todo)
                                    left |= goes_left(node, new[at + offset + bit, row]) << bit
                                    todo &= todo - 1
                            if left == 0:
                                node = right[node]
                                continue
                            if left != group:
                                stacked_node[top], stacked_variants[top] = right[node], group ^ left
                                top += 1
                            node, group = node + 1, left
                        change = nodes.value[node] - own
                        while group:
                            edited[first + offset + trailing_zeros(group), output, row] += change
                            group &= group - 1
