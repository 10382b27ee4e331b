"""Finds the cheapest choice of one option per feature that brings a forest's margin to a target.

An option is a bin that a feature may move to, at a cost. Each feature's options are sorted by cost,
so a set of them is a bitset whose lowest bit is the cheapest. The options that a feature has left
are its domain. The candidate is the choice of the cheapest option in every domain.

Each step of the search first tries the candidate. If that misses the target, it bounds the margin
by the best leaf of each tree that can still be afforded. If the bound allows the target, it takes
the leaf that promises the most, and branches on that leaf's costliest condition: first with the
domain narrowed to the options that meet the condition, and then to those that do not.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.simd import trailing_zeros

# A lead over the other outputs is measured after one of these links.
LEAD_LINKS = ("identity", "sigmoid", "softmax")
_SIGMOID = LEAD_LINKS.index("sigmoid")
_SOFTMAX = LEAD_LINKS.index("softmax")

_ONE = np.uint64(1)
_MAX_CONDITION_WORDS = 2**25
_EQUAL_COST = 1e-10  # A choice must be cheaper by this much to count as better.
_STEPS_CHARGED_WHEN_TOO_LARGE = 1000
# The search keeps three values for each tree, and their three sums for each output.
_LOWEST = 0
_HIGHEST = 1
_CANDIDATE = 2


class MarginGoal(NamedTuple):
    """What the margin of `output` must do.

    It must lie in [low, high], or with `lead` it must be ahead of every other output by `low`.
    """

    output: int
    low: float
    high: float
    lead: bool
    lead_scale: int  # the position in LEAD_LINKS of the link after which the lead is measured


class Leaves(NamedTuple):
    """The affordable leaves. Each has one condition for each feature that its path restricts."""

    tree: np.ndarray  # by leaf
    value: np.ndarray  # by leaf
    first_condition: np.ndarray  # by leaf, and then the number of conditions
    feature: np.ndarray  # by condition
    options: np.ndarray  # [condition, word]: the options that meet it


@dataclass(frozen=True)
class SearchResult:
    """The best choice that a search found, and how far the search got."""

    picks: np.ndarray | None  # each feature's option
    finished: bool  # If so, no cheaper choice exists.
    steps: int


class BranchAndBound:
    """The search in one forest, given each feature's options as bins with rising costs."""

    def __init__(self, forest: Forest, bins: list[np.ndarray], costs: list[np.ndarray]) -> None:
        self.forest = forest
        self.bins = np.zeros((len(bins), max(map(len, bins))), np.uint32)
        self.costs = np.full(self.bins.shape, np.inf)
        for feature, (feature_bins, feature_costs) in enumerate(zip(bins, costs)):
            self.bins[feature, : len(feature_bins)] = feature_bins
            self.costs[feature, : len(feature_bins)] = feature_costs

    def run(self, target: MarginGoal, limit: float, steps: int) -> SearchResult:
        """Return the cheapest choice under the cost `limit` that is found in so many steps."""
        is_affordable = self.costs < limit
        option_counts = is_affordable.sum(axis=1)
        domains = _as_bitsets(is_affordable[:, : option_counts.max()])
        leaves = self._affordable_leaves(option_counts, domains, limit)
        if leaves is None:
            return SearchResult(None, False, min(steps, _STEPS_CHARGED_WHEN_TOO_LARGE))

        output_of_tree = self.forest.nodes.output
        offset = self.forest.ensemble.offset
        feature_count, word_count = domains.shape
        max_branches = option_counts.sum() + 1
        picks = np.full(feature_count, -1)
        steps_used, finished = _search(
            leaves,
            output_of_tree,
            offset,
            self.costs,
            domains,
            target,
            limit,
            steps,
            picks,
            live_leaves=np.arange(len(leaves.tree), dtype=np.uint32),
            candidate=np.zeros(feature_count, np.uint32),
            tree_values=np.empty((3, len(output_of_tree))),
            extreme_leaf=np.empty((2, len(output_of_tree)), np.int64),
            margins=np.empty((3, len(offset))),
            branches=np.empty((3, max_branches), np.int64),
            saved_domains=np.empty((max_branches, word_count), np.uint64),
        )
        return SearchResult(picks if picks[0] >= 0 else None, finished, steps_used)

    def _affordable_leaves(
        self, option_counts: np.ndarray, domains: np.ndarray, limit: float
    ) -> Leaves | None:
        """Return the leaves that cost less than `limit` to reach, or None if they are too many."""
        nodes = self.forest.nodes
        is_leaf = nodes.feature == LEAF
        levels = nodes.depth.max() + 1
        word_count = domains.shape[1]
        room = min(nodes.slot_count[is_leaf].sum(), _MAX_CONDITION_WORDS // word_count) + levels
        leaves = Leaves(
            tree=np.empty(is_leaf.sum(), np.uint32),
            value=np.empty(is_leaf.sum()),
            first_condition=np.zeros(is_leaf.sum() + 1, np.uint32),
            feature=np.empty(room, np.uint32),
            options=np.empty((room, word_count), np.uint64),
        )
        count = _collect_leaves(
            nodes,
            self.bins,
            self.costs,
            option_counts,
            domains,
            limit,
            leaves,
            allowed=np.empty((levels, word_count), np.uint64),
            path_cost=np.zeros(levels),
            cheapest=np.zeros(levels, np.int64),
            slot_is_done=np.zeros(levels, bool),
        )
        if count < 0:
            return None
        values = leaves.value[:count] / self.forest.ensemble.divisor
        return leaves._replace(tree=leaves.tree[:count], value=values)


def _as_bitsets(flags: np.ndarray) -> np.ndarray:
    """Return flags [feature, option] as bits in 64-bit words [feature, word]."""
    padded = np.zeros((len(flags), 64 * math.ceil(flags.shape[1] / 64)), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


@kernel
def _collect_leaves(
    nodes: Nodes,
    bins: np.ndarray,
    costs: np.ndarray,
    option_counts: np.ndarray,
    domains: np.ndarray,
    limit: float,
    leaves: Leaves,
    allowed: np.ndarray,
    path_cost: np.ndarray,
    cheapest: np.ndarray,
    slot_is_done: np.ndarray,
) -> int:
    """Fill in `leaves`, and return their number, or -1 if their conditions do not fit.

    The last four arrays are scratch. For the edge at each depth of the current path, `allowed` has
    the options of its feature that get this far, and `cheapest` the first of them. `path_cost` is
    the least that it costs to get this far.
    """
    word_count = domains.shape[1]
    leaf_count = 0
    condition_count = 0
    unlimited = len(path_cost)
    for tree in range(len(nodes.output)):
        root = nodes.roots[tree]
        skip_below = unlimited
        for node in range(root, nodes.roots[tree + 1]):
            depth = nodes.depth[node]
            if depth > skip_below:
                continue
            skip_below = unlimited
            if depth:
                split = nodes.parent[node]
                feature = nodes.feature[split]
                table_start = nodes.table_start[split]
                previous = nodes.depth[nodes.previous_edge[node]]  # 0 if the feature is new
                for word in range(word_count):
                    allowed[depth, word] = 0
                cheapest[depth] = -1
                for option in range(option_counts[feature] - 1, -1, -1):
                    bin_ = bins[feature, option]
                    bit = _ONE << np.uint64(option & 63)
                    if table_start >= 0:
                        goes_left = nodes.tables[table_start + bin_] > 0
                    else:
                        goes_left = (nodes.low[split] <= bin_) & (bin_ <= nodes.high[split])
                    takes_edge = goes_left == (node == split + 1)
                    if takes_edge and (previous == 0 or allowed[previous, option >> 6] & bit):
                        allowed[depth, option >> 6] |= bit
                        cheapest[depth] = option
                new_cost = costs[feature, cheapest[depth]]
                old_cost = costs[feature, cheapest[previous]]
                path_cost[depth] = path_cost[depth - 1] + new_cost - old_cost
                if cheapest[depth] < 0 or path_cost[depth] >= limit:
                    skip_below = depth
                    continue
            if nodes.feature[node] != LEAF:
                continue
            if condition_count + depth > len(leaves.feature):
                return -1

            # The lowest edge on each feature holds all of the path's conditions on it.
            for slot in range(nodes.slot_count[node]):
                slot_is_done[slot] = False
            edge = node
            while edge != root:
                if not slot_is_done[nodes.slot[edge]]:
                    slot_is_done[nodes.slot[edge]] = True
                    feature = nodes.feature[nodes.parent[edge]]
                    restricts = False
                    for word in range(word_count):
                        options = allowed[nodes.depth[edge], word]
                        leaves.options[condition_count, word] = options
                        restricts |= options != domains[feature, word]
                    leaves.feature[condition_count] = feature
                    if restricts:  # Otherwise the next condition overwrites this one.
                        condition_count += 1
                edge = nodes.parent[edge]
            leaves.tree[leaf_count] = tree
            leaves.value[leaf_count] = nodes.value[node]
            leaf_count += 1
            leaves.first_condition[leaf_count] = condition_count
    return leaf_count


@helper
def _can_reach(target: MarginGoal, lowest: np.ndarray, highest: np.ndarray) -> bool:
    """Return whether margins within these bounds, which go by output, can meet the target."""
    best = highest[target.output]
    if not target.lead:
        return best >= target.low and lowest[target.output] <= target.high
    rival = -np.inf
    softmax_total = 1.0
    for output in range(len(lowest)):
        if output != target.output:
            rival = max(rival, lowest[output])
            softmax_total += np.exp(lowest[output] - best)
    if target.lead_scale == _SOFTMAX:
        return (1 - np.exp(rival - best)) / softmax_total >= target.low
    if target.lead_scale == _SIGMOID:  # A kernel cannot call scipy's expit.
        return 1 / (1 + np.exp(-best)) - 1 / (1 + np.exp(-rival)) >= target.low
    return best - rival >= target.low


@kernel
def _search(
    leaves: Leaves,
    output_of_tree: np.ndarray,
    offset: np.ndarray,
    costs: np.ndarray,
    domains: np.ndarray,
    target: MarginGoal,
    limit: float,
    max_steps: int,
    picks: np.ndarray,
    live_leaves: np.ndarray,
    candidate: np.ndarray,
    tree_values: np.ndarray,
    extreme_leaf: np.ndarray,
    margins: np.ndarray,
    branches: np.ndarray,
    saved_domains: np.ndarray,
) -> tuple[int, bool]:
    """Search depth first, and return the steps used and whether the search is complete.

    The best choice is written to `picks`, and the arrays after that are scratch. The leaves that
    can still be afforded are at the front of `live_leaves`.
    """
    lowest = tree_values[_LOWEST]
    highest = tree_values[_HIGHEST]
    at_candidate = tree_values[_CANDIDATE]
    # Each open branch has its condition, the number of live leaves before it, and its side.
    branch_condition = branches[0]
    branch_live_count = branches[1]
    branch_is_second = branches[2]
    options = leaves.options
    first_condition = leaves.first_condition
    word_count = domains.shape[1]
    tree_count = len(output_of_tree)

    def cheapest_meeting(feature: int, condition: int) -> int:
        """Return the cheapest option in the domain that meets the condition, or else -1."""
        for word in range(word_count):
            common = domains[feature, word] & options[condition, word]
            if common:
                return 64 * word + int(np.int64(trailing_zeros(common)))
        return -1

    live_count = len(live_leaves)
    open_branches = 0
    steps = 0
    while steps < max_steps:
        steps += 1
        candidate_cost = 0.0
        for feature in range(len(candidate)):
            word = 0
            while domains[feature, word] == 0:
                word += 1
            candidate[feature] = 64 * word + np.int64(trailing_zeros(domains[feature, word]))
            candidate_cost += costs[feature, candidate[feature]]

        branch_on = np.int64(-1)
        if candidate_cost < limit:
            # Find each tree's lowest and highest affordable leaf, and the candidate's leaf.
            for tree in range(tree_count):
                lowest[tree] = np.inf
                highest[tree] = -np.inf
            index = 0
            while index < live_count:
                leaf = live_leaves[index]
                leaf_cost = candidate_cost
                holds_candidate = True
                for condition in range(first_condition[leaf], first_condition[leaf + 1]):
                    feature = leaves.feature[condition]
                    option = cheapest_meeting(feature, condition)
                    if option < 0:
                        leaf_cost = np.inf
                        break
                    holds_candidate &= option == candidate[feature]
                    leaf_cost += costs[feature, option] - costs[feature, candidate[feature]]
                if leaf_cost >= limit:  # It waits behind the live ones until the search backs up.
                    live_count -= 1
                    live_leaves[index] = live_leaves[live_count]
                    live_leaves[live_count] = leaf
                    continue
                tree = leaves.tree[leaf]
                value = leaves.value[leaf]
                if holds_candidate:
                    at_candidate[tree] = value
                if value < lowest[tree]:
                    lowest[tree] = value
                    extreme_leaf[_LOWEST, tree] = leaf
                if value > highest[tree]:
                    highest[tree] = value
                    extreme_leaf[_HIGHEST, tree] = leaf
                index += 1
            for kind in range(3):
                for output in range(len(offset)):
                    margins[kind, output] = offset[output]
                for tree in range(tree_count):
                    margins[kind, output_of_tree[tree]] += tree_values[kind, tree]

            if _can_reach(target, margins[_CANDIDATE], margins[_CANDIDATE]):
                limit = candidate_cost - _EQUAL_COST
                for feature in range(len(candidate)):
                    picks[feature] = candidate[feature]
            elif _can_reach(target, margins[_LOWEST], margins[_HIGHEST]):
                # Choose the leaf that would move the margin furthest towards the target.
                must_rise = target.lead or margins[_CANDIDATE, target.output] < target.low
                best_gain = 0.0
                leaf = -1
                for tree in range(tree_count):
                    tree_must_rise = must_rise == (output_of_tree[tree] == target.output)
                    if tree_must_rise:
                        gain = highest[tree] - at_candidate[tree]
                    else:
                        gain = at_candidate[tree] - lowest[tree]
                    if gain > best_gain:
                        best_gain = gain
                        leaf = extreme_leaf[_HIGHEST if tree_must_rise else _LOWEST, tree]
                # Choose its costliest condition among those that the candidate does not meet.
                if leaf >= 0:
                    highest_extra_cost = -1.0
                    for condition in range(first_condition[leaf], first_condition[leaf + 1]):
                        feature = leaves.feature[condition]
                        option = cheapest_meeting(feature, condition)
                        extra_cost = costs[feature, option] - costs[feature, candidate[feature]]
                        if option != candidate[feature] and extra_cost > highest_extra_cost:
                            highest_extra_cost = extra_cost
                            # Numba would type a mix of unsigned and signed integers as a float.
                            branch_on = np.int64(condition)

        if branch_on >= 0:  # Enter the side on which the condition is met.
            feature = leaves.feature[branch_on]
            branch_condition[open_branches] = branch_on
            branch_live_count[open_branches] = live_count
            branch_is_second[open_branches] = False
            for word in range(word_count):
                saved_domains[open_branches, word] = domains[feature, word]
                domains[feature, word] &= options[branch_on, word]
            open_branches += 1
            continue

        # Back up to the nearest branch that has a side left, and enter that side.
        while open_branches and branch_is_second[open_branches - 1]:
            open_branches -= 1
            feature = leaves.feature[branch_condition[open_branches]]
            for word in range(word_count):
                domains[feature, word] = saved_domains[open_branches, word]
        if not open_branches:
            return steps, True
        branch = open_branches - 1
        negated = branch_condition[branch]
        live_count = branch_live_count[branch]
        branch_is_second[branch] = True
        feature = leaves.feature[negated]
        for word in range(word_count):
            domains[feature, word] = saved_domains[branch, word] & ~options[negated, word]
    return steps, False
