"""Finds the cheapest choice of one option per feature that brings a forest's margin to a goal.

The margin is the model's raw score. An option is a bin that a feature may take, at a cost. Each
feature's options are sorted by cost, so a set of them is a bitset whose lowest bit is the cheapest.
A leaf is reached if each of its conditions is met, and a condition is a set of one feature's
options (see `affordable_leaves.py`).

The search narrows the options that each feature has left, which are called its domain. The
candidate is the choice of the cheapest option in every domain. Each step does this:

1. If the candidate meets the goal, it is the best so far, and its cost becomes the limit.
2. If not, the margin is bounded by the best leaf of each tree that can still be afforded.
3. If that bound allows the goal, the search takes the leaf that promises the most, and branches on
   that leaf's costliest condition: first with the domain narrowed to the options that meet the
   condition, and later to those that do not.
4. Where it does not branch, it backs up to the nearest branch that has a side left.

A step's time grows with the leaves that it looks at, so a step over many counts as several. A
limit on the steps then bounds the time, however large the forest is.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaudit.models.trees import affordable_leaves
from xaudit.models.trees.affordable_leaves import NO_OPTION, Leaves, Options
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.bits import WORD_BITS
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.simd import trailing_zeros

# A lead over the other outputs is measured after one of these links.
LEAD_LINKS = ("identity", "sigmoid", "softmax")
_SIGMOID = LEAD_LINKS.index("sigmoid")
_SOFTMAX = LEAD_LINKS.index("softmax")

_MIN_SAVING = 1e-10  # A choice must be cheaper by this much to count as better.
# A search with too many leaves cannot start. It is charged these steps, so that retries end.
_STEPS_CHARGED_WHEN_TOO_LARGE = 1000
_LEAVES_PER_STEP = 128
_COLLECTED_LEAVES_PER_STEP = 8  # Listing the leaves before a search counts too.
_NO_LEAF = -1
_NO_CONDITION = -1
# The search keeps three leaf values for each tree, and their three sums for each output.
_LOWEST = 0  # among the leaves that can still be afforded
_HIGHEST = 1
_CANDIDATE = 2  # of the leaf that the candidate reaches


class MarginGoal(NamedTuple):
    """What the margin of `output` must do.

    It must lie in [low, high], or with `is_lead` it must be ahead of every other output by `low`.
    """

    output: int
    low: float
    high: float
    is_lead: bool = False
    lead_link: int = 0  # the position in LEAD_LINKS of the link after which a lead is measured


@dataclass(frozen=True)
class SearchResult:
    """The best choice that a search found, and how far the search got."""

    choice: np.ndarray | None  # each feature's option, or None if no choice met the goal
    finished: bool  # If so, no cheaper choice under the limit meets the goal.
    steps_used: int


class _SearchState(NamedTuple):
    """The arrays that describe the search's current position."""

    domains: np.ndarray  # [feature, word]
    candidate: np.ndarray  # by feature: the cheapest option in its domain
    live_leaves: np.ndarray  # all leaves, with those that can still be afforded at the front
    tree_values: np.ndarray  # [_LOWEST, _HIGHEST or _CANDIDATE, tree]
    extreme_leaf: np.ndarray  # [_LOWEST or _HIGHEST, tree]: the leaf that has that value
    margins: np.ndarray  # [_LOWEST, _HIGHEST or _CANDIDATE, output]


class _Branches(NamedTuple):
    """A stack of the open branches, with what is needed to undo each."""

    condition: np.ndarray
    is_on_second_side: np.ndarray
    saved_live_count: np.ndarray  # the number of affordable leaves before the branch
    saved_domain: np.ndarray  # [branch, word]: the domain of the condition's feature before it


class BranchAndBound:
    """The search in one forest, for one row's options."""

    def __init__(self, forest: Forest, bins: list[np.ndarray], costs: list[np.ndarray]) -> None:
        """Take for each feature its options' bins and rising costs, starting with its own bin."""
        self._forest = forest
        shape = (len(bins), max(map(len, bins)))
        self._bins = np.zeros(shape, np.uint32)
        self._costs = np.full(shape, np.inf)
        for feature, (feature_bins, feature_costs) in enumerate(zip(bins, costs)):
            self._bins[feature, : len(feature_bins)] = feature_bins
            self._costs[feature, : len(feature_bins)] = feature_costs

    def run(self, goal: MarginGoal, cost_limit: float, max_steps: int) -> SearchResult:
        """Return the cheapest choice under the cost limit that is found within `max_steps`."""
        is_affordable = self._costs < cost_limit
        option_counts = is_affordable.sum(axis=1)
        domains = _as_bitsets(is_affordable[:, : option_counts.max()])
        options = Options(self._bins, self._costs, option_counts, domains)
        leaves = affordable_leaves.collect(self._forest, options, cost_limit)
        if leaves is None:
            return SearchResult(None, False, min(max_steps, _STEPS_CHARGED_WHEN_TOO_LARGE))

        output_of_tree = self._forest.nodes.output
        offset = self._forest.ensemble.offset
        feature_count, word_count = domains.shape
        state = _SearchState(
            domains=domains,
            candidate=np.zeros(feature_count, np.uint32),
            live_leaves=np.arange(len(leaves.tree), dtype=np.uint32),
            tree_values=np.empty((3, len(output_of_tree))),
            extreme_leaf=np.empty((2, len(output_of_tree)), np.int64),
            margins=np.empty((3, len(offset))),
        )
        max_branches = option_counts.sum() + 1  # Each branch takes an option out of a domain.
        branches = _Branches(
            condition=np.empty(max_branches, np.int64),
            is_on_second_side=np.empty(max_branches, bool),
            saved_live_count=np.empty(max_branches, np.int64),
            saved_domain=np.empty((max_branches, word_count), np.uint64),
        )
        best_choice = np.full(feature_count, NO_OPTION)
        steps_used, finished = _search(
            leaves,
            output_of_tree,
            offset,
            self._costs,
            goal,
            cost_limit,
            max_steps,
            state,
            branches,
            best_choice,
        )
        steps_used += len(leaves.tree) // _COLLECTED_LEAVES_PER_STEP
        if best_choice[0] == NO_OPTION:  # The search never overwrote it.
            return SearchResult(None, finished, steps_used)
        return SearchResult(best_choice, finished, steps_used)


def _as_bitsets(flags: np.ndarray) -> np.ndarray:
    """Return flags [feature, option] as bitsets [feature, word]."""
    feature_count, option_count = flags.shape
    padded = np.zeros((feature_count, WORD_BITS * math.ceil(option_count / WORD_BITS)), bool)
    padded[:, :option_count] = flags
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


@kernel
def _search(
    leaves: Leaves,
    output_of_tree: np.ndarray,
    offset: np.ndarray,
    costs: np.ndarray,
    goal: MarginGoal,
    cost_limit: float,
    max_steps: int,
    state: _SearchState,
    branches: _Branches,
    best_choice: np.ndarray,
) -> tuple[int, bool]:
    """Search depth first, and return the steps used and whether the search is complete.

    `offset` is the margin by output before any leaf is added. `best_choice` is overwritten by each
    choice that meets the goal and is cheaper than all before.
    """
    margins = state.margins
    live_count = len(state.live_leaves)
    open_branches = 0
    steps_used = 0
    while steps_used < max_steps:
        steps_used += max(live_count // _LEAVES_PER_STEP, 1)
        condition = _NO_CONDITION
        candidate_cost = _update_candidate(costs, state)
        if candidate_cost < cost_limit:
            live_count = _bound_trees(leaves, costs, candidate_cost, cost_limit, live_count, state)
            _sum_margins(output_of_tree, offset, state)
            if _can_meet(goal, margins[_CANDIDATE], margins[_CANDIDATE]):
                cost_limit = candidate_cost - _MIN_SAVING
                for feature in range(len(best_choice)):
                    best_choice[feature] = state.candidate[feature]
            elif _can_meet(goal, margins[_LOWEST], margins[_HIGHEST]):
                leaf = _most_promising_leaf(goal, output_of_tree, state)
                if leaf != _NO_LEAF:
                    condition = _costliest_unmet_condition(leaves, leaf, costs, state)

        # Without a condition to branch on, these domains hold no better choice.
        if condition != _NO_CONDITION:
            _open_branch(leaves, condition, live_count, open_branches, state, branches)
            open_branches += 1
            continue
        open_branches = _back_up(leaves, open_branches, state, branches)
        if open_branches == 0:
            return steps_used, True
        live_count = branches.saved_live_count[open_branches - 1]
    return steps_used, False


@helper
def _update_candidate(costs: np.ndarray, state: _SearchState) -> float:
    """Set the candidate to the cheapest option in each domain, and return its cost."""
    total_cost = 0.0
    for feature in range(len(state.candidate)):
        word = 0
        while state.domains[feature, word] == 0:  # No domain is ever empty.
            word += 1
        lowest_bit = np.int64(trailing_zeros(state.domains[feature, word]))
        state.candidate[feature] = WORD_BITS * word + lowest_bit
        total_cost += costs[feature, state.candidate[feature]]
    return total_cost


@helper
def _cheapest_option_meeting(leaves: Leaves, condition: int, domains: np.ndarray) -> int:
    """Return the cheapest option left that meets the condition, or else NO_OPTION."""
    feature = leaves.feature[condition]
    for word in range(domains.shape[1]):
        common = domains[feature, word] & leaves.options[condition, word]
        if common:
            return WORD_BITS * word + int(np.int64(trailing_zeros(common)))
    return NO_OPTION


@helper
def _bound_trees(
    leaves: Leaves,
    costs: np.ndarray,
    candidate_cost: float,
    cost_limit: float,
    live_count: int,
    state: _SearchState,
) -> int:
    """Fill in `tree_values` and `extreme_leaf`, and return how many leaves can still be afforded.

    A leaf that has become too costly is swapped to just behind the live ones. When the search backs
    up, it only has to restore their number to bring that leaf back.
    """
    candidate = state.candidate
    live_leaves = state.live_leaves
    lowest = state.tree_values[_LOWEST]
    highest = state.tree_values[_HIGHEST]
    for tree in range(len(lowest)):
        lowest[tree] = np.inf
        highest[tree] = -np.inf

    index = 0
    while index < live_count:
        leaf = live_leaves[index]
        leaf_cost = candidate_cost
        holds_candidate = True
        for condition in range(leaves.first_condition[leaf], leaves.first_condition[leaf + 1]):
            feature = leaves.feature[condition]
            option = _cheapest_option_meeting(leaves, condition, state.domains)
            if option < 0:  # This is NO_OPTION, so the leaf is out of reach.
                leaf_cost = np.inf
                break
            holds_candidate &= option == candidate[feature]
            leaf_cost += costs[feature, option] - costs[feature, candidate[feature]]
        if leaf_cost >= cost_limit:
            live_count -= 1
            live_leaves[index] = live_leaves[live_count]
            live_leaves[live_count] = leaf
            continue

        tree = leaves.tree[leaf]
        value = leaves.value[leaf]
        if holds_candidate:
            state.tree_values[_CANDIDATE, tree] = value
        if value < lowest[tree]:
            lowest[tree] = value
            state.extreme_leaf[_LOWEST, tree] = leaf
        if value > highest[tree]:
            highest[tree] = value
            state.extreme_leaf[_HIGHEST, tree] = leaf
        index += 1
    return live_count


@helper
def _sum_margins(output_of_tree: np.ndarray, offset: np.ndarray, state: _SearchState) -> None:
    """Fill in the lowest, the highest and the candidate's margins from the trees' values."""
    for kind in range(len(state.margins)):
        for output in range(len(offset)):
            state.margins[kind, output] = offset[output]
        for tree in range(len(output_of_tree)):
            state.margins[kind, output_of_tree[tree]] += state.tree_values[kind, tree]


@helper
def _can_meet(goal: MarginGoal, lowest: np.ndarray, highest: np.ndarray) -> bool:
    """Return whether margins within these bounds, which go by output, can meet the goal."""
    best = highest[goal.output]
    if not goal.is_lead:
        return best >= goal.low and lowest[goal.output] <= goal.high

    # The lead is greatest with the goal's output at its highest, and all others at their lowest.
    rival = -np.inf
    softmax_total = 1.0
    for output in range(len(lowest)):
        if output != goal.output:
            rival = max(rival, lowest[output])
            softmax_total += np.exp(lowest[output] - best)
    if goal.lead_link == _SOFTMAX:  # Each exponential is divided by that of the goal's output.
        return (1 - np.exp(rival - best)) / softmax_total >= goal.low
    if goal.lead_link == _SIGMOID:  # A kernel cannot call scipy's expit.
        return 1 / (1 + np.exp(-best)) - 1 / (1 + np.exp(-rival)) >= goal.low
    return best - rival >= goal.low


@helper
def _most_promising_leaf(goal: MarginGoal, output_of_tree: np.ndarray, state: _SearchState) -> int:
    """Return the affordable leaf that moves the margin furthest towards the goal, or _NO_LEAF."""
    values = state.tree_values
    goal_must_rise = goal.is_lead or state.margins[_CANDIDATE, goal.output] < goal.low
    best_gain = 0.0
    best_leaf = _NO_LEAF
    for tree in range(len(output_of_tree)):
        # A tree of another output helps by moving the opposite way.
        is_of_goal_output = output_of_tree[tree] == goal.output
        if goal_must_rise == is_of_goal_output:
            gain = values[_HIGHEST, tree] - values[_CANDIDATE, tree]
            extreme = _HIGHEST
        else:
            gain = values[_CANDIDATE, tree] - values[_LOWEST, tree]
            extreme = _LOWEST
        if gain > best_gain:
            best_gain = gain
            best_leaf = state.extreme_leaf[extreme, tree]
    return best_leaf


@helper
def _costliest_unmet_condition(
    leaves: Leaves, leaf: int, costs: np.ndarray, state: _SearchState
) -> int:
    """Return the leaf's condition that would add most to the candidate's cost, or _NO_CONDITION."""
    costliest = _NO_CONDITION
    highest_extra_cost = -1.0  # An unmet condition counts even if it costs nothing extra.
    for condition in range(leaves.first_condition[leaf], leaves.first_condition[leaf + 1]):
        feature = leaves.feature[condition]
        current_option = state.candidate[feature]
        option = _cheapest_option_meeting(leaves, condition, state.domains)
        extra_cost = costs[feature, option] - costs[feature, current_option]
        if option != current_option and extra_cost > highest_extra_cost:
            highest_extra_cost = extra_cost
            # Without the cast, numba would type a mix of unsigned and signed integers as a float.
            costliest = int(np.int64(condition))
    return costliest


@helper
def _open_branch(
    leaves: Leaves,
    condition: int,
    live_count: int,
    branch: int,
    state: _SearchState,
    branches: _Branches,
) -> None:
    """Put a branch at this place on the stack, and enter the side that meets its condition."""
    feature = leaves.feature[condition]
    branches.condition[branch] = condition
    branches.is_on_second_side[branch] = False
    branches.saved_live_count[branch] = live_count
    for word in range(state.domains.shape[1]):
        branches.saved_domain[branch, word] = state.domains[feature, word]
        state.domains[feature, word] &= leaves.options[condition, word]


@helper
def _back_up(leaves: Leaves, open_branches: int, state: _SearchState, branches: _Branches) -> int:
    """Close the branches that are done, and enter the second side of the innermost one left.

    Returns how many branches are still open, which is 0 when the search is complete.
    """
    word_count = state.domains.shape[1]
    while open_branches > 0:
        branch = open_branches - 1
        condition = branches.condition[branch]
        feature = leaves.feature[condition]
        for word in range(word_count):
            state.domains[feature, word] = branches.saved_domain[branch, word]
        if not branches.is_on_second_side[branch]:
            branches.is_on_second_side[branch] = True
            for word in range(word_count):
                state.domains[feature, word] &= ~leaves.options[condition, word]
            break
        open_branches -= 1
    return open_branches
