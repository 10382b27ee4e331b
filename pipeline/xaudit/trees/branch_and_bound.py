"""The cheapest choice of one option per feature that brings an ensemble's margin to a target.

Options are sorted by cost, so a set of them is a bitset whose lowest bit is the cheapest. A search
node narrows each feature's set. Its bound takes from every tree the best leaf that can still be
afforded; it branches on whether the most promising leaf's costliest condition is met.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import helper, kernel
from xaudit.trees.simd import trailing_zeros

_ONE = np.uint64(1)
_MOST_CONDITION_WORDS = 2**25
_EQUAL_COST = 1e-10


class Target(NamedTuple):
    """The margin of `output` lies in [low, high], or with `lead` it leads the others by `low`."""

    output: int
    low: float
    high: float
    lead: bool
    squash: int  # how a lead is measured: as it is, after a sigmoid, or after a softmax


class Leaves(NamedTuple):
    """The affordable leaves. Each has one condition per feature that it restricts.

    Positions are unsigned, which spares each look-up the test for a negative index.
    """

    tree: np.ndarray
    value: np.ndarray
    first_condition: np.ndarray
    feature: np.ndarray
    options: np.ndarray  # [condition, word]


@dataclass(frozen=True)
class Outcome:
    picks: np.ndarray | None
    finished: bool
    steps: int


class Search:
    def __init__(self, forest: Forest, bins: list[np.ndarray], costs: list[np.ndarray]) -> None:
        self.forest = forest
        self.bins = np.zeros((len(bins), max(map(len, bins))), np.uint32)
        self.costs = np.full(self.bins.shape, np.inf)
        for at, (own_bins, own_costs) in enumerate(zip(bins, costs)):
            self.bins[at, : len(own_bins)], self.costs[at, : len(own_bins)] = own_bins, own_costs

    def run(self, target: Target, limit: float, steps: int) -> Outcome:
        """The cheapest picks that cost less than `limit`, within so many steps."""
        nodes, ensemble = self.forest.nodes, self.forest.ensemble
        affordable = self.costs < limit
        counts = affordable.sum(axis=1)
        words = -(-counts.max() // 64)
        padded = np.zeros((len(counts), 64 * words), bool)
        padded[:, : counts.max()] = affordable[:, : counts.max()]
        domain = np.packbits(padded, axis=1, bitorder="little").view(np.uint64)

        is_leaf, depths = nodes.feature == LEAF, nodes.depth.max() + 1
        room = min(nodes.distinct[is_leaf].sum(), _MOST_CONDITION_WORDS // words) + depths
        leaves = Leaves(
            np.empty(is_leaf.sum(), np.uint32), np.empty(is_leaf.sum()),
            np.zeros(is_leaf.sum() + 1, np.uint32), np.empty(room, np.uint32),
            np.empty((room, words), np.uint64),
        )  # fmt: skip
        count = _collect(
            nodes, self.bins, self.costs, counts, domain, limit, leaves,
            np.empty((depths, words), np.uint64), np.zeros(depths), np.zeros((2, depths), np.int64),
        )  # fmt: skip
        if count < 0:
            return Outcome(None, False, min(steps, 1000))
        leaves.value[:count] /= ensemble.divisor
        picks, trees, most_depth = np.full(len(counts), -1), len(nodes.output), counts.sum() + 1
        used, finished = _search(
            leaves, np.arange(count, dtype=np.uint32), nodes.output, ensemble.offset, self.costs,
            domain, target, limit, steps, picks, np.zeros(len(counts), np.uint32),
            np.empty((3, trees)), np.empty((2, trees), np.int64),
            np.empty((3, len(ensemble.offset))),
            np.empty((most_depth, 3), np.int64), np.empty((most_depth, words), np.uint64),
        )  # fmt: skip
        return Outcome(picks if picks[0] >= 0 else None, finished, used)


@kernel
def _collect(
    nodes: Nodes,
    bins: np.ndarray,
    costs: np.ndarray,
    counts: np.ndarray,
    domain: np.ndarray,
    limit: float,
    leaves: Leaves,
    sets: np.ndarray,
    spent: np.ndarray,
    path: np.ndarray,
) -> int:
    """Fills `leaves`, and returns how many there are, or -1 if they do not fit."""
    words, count, written = domain.shape[1], 0, 0
    cheapest, depth_of_slot = path[0], path[1]
    for tree in range(len(nodes.output)):
        root, dead_below = nodes.roots[tree], len(spent)
        for node in range(root, nodes.roots[tree + 1]):
            d = nodes.depth[node]
            if d > dead_below:
                continue
            dead_below = len(spent)
            if d:
                split, e = nodes.parent[node], nodes.depth[nodes.earlier[node]]
                feature, at = nodes.feature[split], nodes.set_at[split]
                for word in range(words):
                    sets[d, word] = 0
                cheapest[d] = -1
                for option in range(counts[feature] - 1, -1, -1):
                    bin_, bit = bins[feature, option], _ONE << np.uint64(option & 63)
                    if at >= 0:
                        left = nodes.sets[at + bin_] > 0
                    else:
                        left = (nodes.low[split] <= bin_) & (bin_ <= nodes.high[split])
                    if left == (node == split + 1) and (e == 0 or sets[e, option >> 6] & bit):
                        sets[d, option >> 6] |= bit
                        cheapest[d] = option
                spent[d] = spent[d - 1] + costs[feature, cheapest[d]] - costs[feature, cheapest[e]]
                if cheapest[d] < 0 or spent[d] >= limit:
                    dead_below = d
                    continue
            if nodes.feature[node] != LEAF:
                continue
            if written + d > len(leaves.feature):
                return -1
            for slot in range(nodes.distinct[node]):
                depth_of_slot[slot] = 0
            edge = node
            while edge != root:  # the last edge on a feature holds all its conditions
                if depth_of_slot[nodes.slot[edge]] == 0:
                    depth_of_slot[nodes.slot[edge]] = at = nodes.depth[edge]
                    feature, restricts = nodes.feature[nodes.parent[edge]], False
                    for word in range(words):
                        leaves.options[written, word] = sets[at, word]
                        restricts |= sets[at, word] != domain[feature, word]
                    leaves.feature[written] = feature
                    written += restricts
                edge = nodes.parent[edge]
            leaves.tree[count], leaves.value[count] = tree, nodes.value[node]
            count += 1
            leaves.first_condition[count] = written
    return count


@helper
def _can_reach(target: Target, lowest: np.ndarray, highest: np.ndarray) -> bool:
    wanted = highest[target.output]
    if not target.lead:
        return wanted >= target.low and lowest[target.output] <= target.high
    rival, total = -np.inf, 1.0
    for output in range(len(lowest)):
        if output != target.output:
            rival = max(rival, lowest[output])
            total += np.exp(lowest[output] - wanted)
    if target.squash == 2:
        return (1 - np.exp(rival - wanted)) / total >= target.low
    if target.squash == 1:
        return 1 / (1 + np.exp(-wanted)) - 1 / (1 + np.exp(-rival)) >= target.low
    return wanted - rival >= target.low


@kernel
def _search(
    leaves: Leaves,
    live: np.ndarray,
    output: np.ndarray,
    offset: np.ndarray,
    costs: np.ndarray,
    domain: np.ndarray,
    target: Target,
    limit: float,
    steps: int,
    picks: np.ndarray,
    point: np.ndarray,
    by_tree: np.ndarray,
    extreme_leaf: np.ndarray,
    sums: np.ndarray,
    stack: np.ndarray,
    saved: np.ndarray,
) -> tuple[int, bool]:
    """Depth first. `point` is the cheapest option left for each feature."""
    low, high, now = by_tree[0], by_tree[1], by_tree[2]
    options, first, words = leaves.options, leaves.first_condition, domain.shape[1]

    def cheapest(feature: int, condition: int) -> int:
        for word in range(words):
            both = domain[feature, word] & options[condition, word]
            if both:
                return 64 * word + int(np.int64(trailing_zeros(both)))
        return -1

    alive, top, used = len(live), 0, 0
    while used < steps:
        used += 1
        spent = 0.0
        for feature in range(len(point)):
            word = 0
            while domain[feature, word] == 0:
                word += 1
            point[feature] = 64 * word + np.int64(trailing_zeros(domain[feature, word]))
            spent += costs[feature, point[feature]]

        branch_on = -1
        if spent < limit:
            for tree in range(len(output)):
                low[tree], high[tree] = np.inf, -np.inf
            at = 0
            while at < alive:
                leaf, total, here = live[at], spent, True
                for condition in range(first[leaf], first[leaf + 1]):
                    feature = leaves.feature[condition]
                    option = cheapest(feature, condition)
                    if option < 0:
                        total = np.inf
                        break
                    here &= option == point[feature]
                    total += costs[feature, option] - costs[feature, point[feature]]
                if total >= limit:  # parked behind the live ones until the search backs up
                    alive -= 1
                    live[at], live[alive] = live[alive], leaf
                    continue
                tree, value = leaves.tree[leaf], leaves.value[leaf]
                if here:
                    now[tree] = value
                if value < low[tree]:
                    low[tree], extreme_leaf[0, tree] = value, leaf
                if value > high[tree]:
                    high[tree], extreme_leaf[1, tree] = value, leaf
                at += 1
            for kind in range(3):
                for own in range(len(offset)):
                    sums[kind, own] = offset[own]
                for tree in range(len(output)):
                    sums[kind, output[tree]] += by_tree[kind, tree]

            if _can_reach(target, sums[2], sums[2]):
                limit = spent - _EQUAL_COST
                for feature in range(len(point)):
                    picks[feature] = point[feature]
            elif _can_reach(target, sums[0], sums[1]):
                raising, most, leaf = target.lead or sums[2, target.output] < target.low, 0.0, -1
                for tree in range(len(output)):
                    up = raising == (output[tree] == target.output)
                    gain = high[tree] - now[tree] if up else now[tree] - low[tree]
                    if gain > most:
                        most, leaf = gain, extreme_leaf[1 if up else 0, tree]
                most = -1.0
                for condition in range(first[leaf], first[leaf + 1] if leaf >= 0 else 0):
                    feature = leaves.feature[condition]
                    option = cheapest(feature, condition)
                    extra = costs[feature, option] - costs[feature, point[feature]]
                    if option != point[feature] and extra > most:
                        most, branch_on = extra, condition

        if branch_on >= 0:
            feature = leaves.feature[branch_on]
            stack[top, 0], stack[top, 1], stack[top, 2] = branch_on, alive, 0
            for word in range(words):
                saved[top, word] = domain[feature, word]
                domain[feature, word] &= options[branch_on, word]
            top += 1
            continue
        while top and stack[top - 1, 2]:
            top -= 1
            for word in range(words):
                domain[leaves.feature[stack[top, 0]], word] = saved[top, word]
        if not top:
            return used, True
        condition, alive, stack[top - 1, 2] = stack[top - 1, 0], stack[top - 1, 1], 1
        for word in range(words):
            domain[leaves.feature[condition], word] = (
                saved[top - 1, word] & ~options[condition, word]
            )
    return used, False
