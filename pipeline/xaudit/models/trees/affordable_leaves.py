"""Lists the leaves that a row can be moved into for less than a given cost.

This prepares the search in `branch_and_bound.py`. Each feature has a list of options, which are the
bins that it may take (see `binned.py`), each at a cost. The options are sorted by cost, so a set of
them is a bitset (see `bits.py`) whose lowest bit is the cheapest.

To reach a leaf, a row must meet one condition for each feature on the leaf's path. A condition is
the set of that feature's options that all of the path's splits on it allow. The cost of a leaf is
the sum, over its conditions, of the cheapest option in each.

As in `nodes.py`, an edge leads from a split to a child, and has that child's number. A path's
distinct features are numbered from 0 as they first appear, and that number is the feature's slot.
A path that tests age, income and age again has two slots: 0 for age, and 1 for income.
"""

from typing import NamedTuple

import numpy as np

from xaudit.models.trees.binned import Forest
from xaudit.models.trees.bits import bit_of, word_of
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes, goes_left

_MAX_CONDITION_WORDS = 2**25  # This many 64-bit words take 256 MiB.
_TOO_MANY = -1
NO_OPTION = -1


class Options(NamedTuple):
    """Each feature's options, cheapest first. Option 0 is to stay as it is, at no cost."""

    bins: np.ndarray  # [feature, option]
    costs: np.ndarray  # [feature, option]
    counts: np.ndarray  # by feature: how many of its options are affordable
    affordable: np.ndarray  # [feature, word]: those options as a bitset


class Leaves(NamedTuple):
    """The affordable leaves of all trees, with their conditions.

    A condition that every affordable option meets is not stored. Leaf i has the conditions from
    `first_condition[i]` up to `first_condition[i + 1]`.

    `collect` trims `tree` and `value` to the number of leaves. The other three arrays keep the size
    at which they were allocated, so they end in unused entries, and their lengths mean nothing.
    """

    tree: np.ndarray  # by leaf
    value: np.ndarray  # by leaf: what it adds to the margin
    first_condition: np.ndarray  # by leaf; the entry after the last is the number of conditions
    feature: np.ndarray  # by condition
    options: np.ndarray  # [condition, word]: the options that meet it


class _PathOptions(NamedTuple):
    """The kernel's scratch arrays, which describe the edges on the current path."""

    allowed: np.ndarray  # [depth, word]: the options of the edge's feature that get this far
    cheapest: np.ndarray  # [depth]: the first of those options, or NO_OPTION
    cost: np.ndarray  # [depth]: the least that it costs to get this far
    slot_is_done: np.ndarray  # by slot: whether the leaf's condition on that feature is made yet


def collect(forest: Forest, options: Options, cost_limit: float) -> Leaves | None:
    """Return the leaves that cost less than the limit, or None if they are too many to hold."""
    nodes = forest.nodes
    is_leaf = nodes.feature == LEAF
    max_leaves = is_leaf.sum()
    levels = nodes.depth.max() + 1
    word_count = options.affordable.shape[1]
    conditions_of_all_leaves = nodes.slot_count[is_leaf].sum()
    # The kernel stops unless there is room for a condition at each level of the next leaf.
    max_conditions = min(conditions_of_all_leaves, _MAX_CONDITION_WORDS // word_count) + levels
    leaves = Leaves(
        tree=np.empty(max_leaves, np.uint32),
        value=np.empty(max_leaves),
        first_condition=np.zeros(max_leaves + 1, np.uint32),
        feature=np.empty(max_conditions, np.uint32),
        options=np.empty((max_conditions, word_count), np.uint64),
    )
    path = _PathOptions(
        allowed=np.empty((levels, word_count), np.uint64),
        cheapest=np.zeros(levels, np.int64),
        cost=np.zeros(levels),
        slot_is_done=np.zeros(levels, bool),
    )
    leaf_count = _collect_leaves(nodes, options, cost_limit, leaves, path)
    if leaf_count == _TOO_MANY:
        return None
    values = leaves.value[:leaf_count] / forest.ensemble.divisor
    return leaves._replace(tree=leaves.tree[:leaf_count], value=values)


@kernel
def _collect_leaves(
    nodes: Nodes, options: Options, cost_limit: float, leaves: Leaves, path: _PathOptions
) -> int:
    """Fill in `leaves` by a depth-first walk, and return their number, or else _TOO_MANY."""
    leaf_count = 0
    condition_count = 0
    beyond_all_depths = len(path.cost)
    for tree in range(len(nodes.output)):
        root = nodes.roots[tree]
        skip_below = beyond_all_depths
        for node in range(root, nodes.roots[tree + 1]):
            depth = nodes.depth[node]
            if depth > skip_below:  # The node is in the subtree of one that is not affordable.
                continue
            skip_below = beyond_all_depths
            if node != root:
                _follow_edge(nodes, node, options, path)
                if path.cheapest[depth] == NO_OPTION or path.cost[depth] >= cost_limit:
                    skip_below = depth
                    continue
            if nodes.feature[node] != LEAF:
                continue
            if condition_count + depth > len(leaves.feature):
                return _TOO_MANY
            condition_count = _add_conditions(
                nodes, root, node, options, path, leaves, condition_count
            )
            leaves.tree[leaf_count] = tree
            leaves.value[leaf_count] = nodes.value[node]
            leaf_count += 1
            leaves.first_condition[leaf_count] = condition_count
    return leaf_count


@helper
def _follow_edge(nodes: Nodes, edge: int, options: Options, path: _PathOptions) -> None:
    """Fill in `path` at the depth of this edge, which leads from a split to the node `edge`."""
    depth = nodes.depth[edge]
    split = nodes.parent[edge]
    feature = nodes.feature[split]
    is_left_edge = edge == split + 1
    # `previous_edge` is the nearest edge above that tests the same feature. If there is none, it is
    # the root, whose depth is 0. No edge leads to a root, so `path` keeps its zeros at that depth.
    previous_depth = nodes.depth[nodes.previous_edge[edge]]
    is_new_feature = previous_depth == 0

    for word in range(path.allowed.shape[1]):
        path.allowed[depth, word] = 0
    path.cheapest[depth] = NO_OPTION
    for option in range(options.counts[feature] - 1, -1, -1):  # The cheapest comes last.
        if goes_left(nodes, split, options.bins[feature, option]) != is_left_edge:
            continue
        if is_new_feature or path.allowed[previous_depth, word_of(option)] & bit_of(option):
            path.allowed[depth, word_of(option)] |= bit_of(option)
            path.cheapest[depth] = option

    # The feature's new cost replaces the cost that it had further up. For a new feature, the old
    # cost is that of `cheapest[0]`, which is the free option 0. If no option is left, NO_OPTION
    # (-1) indexes the last column. That cost is meaningless, and the caller does not use it.
    new_cost = options.costs[feature, path.cheapest[depth]]
    old_cost = options.costs[feature, path.cheapest[previous_depth]]
    path.cost[depth] = path.cost[depth - 1] + new_cost - old_cost


@helper
def _add_conditions(
    nodes: Nodes,
    root: int,
    leaf: int,
    options: Options,
    path: _PathOptions,
    leaves: Leaves,
    condition_count: int,
) -> int:
    """Append the conditions of the leaf at the end of `path`, and return their new total number."""
    for slot in range(nodes.slot_count[leaf]):
        path.slot_is_done[slot] = False
    edge = leaf
    while edge != root:
        # Walking up, the first edge that is met on a feature is the deepest one. Its `allowed`
        # options have passed all of the path's splits on that feature, so they are the condition.
        if not path.slot_is_done[nodes.slot[edge]]:
            path.slot_is_done[nodes.slot[edge]] = True
            feature = nodes.feature[nodes.parent[edge]]
            excludes_an_option = False
            for word in range(path.allowed.shape[1]):
                allowed = path.allowed[nodes.depth[edge], word]
                leaves.options[condition_count, word] = allowed
                excludes_an_option |= allowed != options.affordable[feature, word]
            leaves.feature[condition_count] = feature
            if excludes_an_option:  # Otherwise the next condition overwrites this one.
                condition_count += 1
        edge = nodes.parent[edge]
    return condition_count
