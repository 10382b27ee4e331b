"""What-ifs on trees of any size: a row's variants walk together until a split divides them."""

import numpy as np

from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel
from xaudit.trees.plan import Plan
from xaudit.trees.simd import trailing_zeros

_VARIANTS = 62  # one bit each of a signed word


def add_leaves(
    forest: Forest,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    bounds: np.ndarray,
    own: np.ndarray,
    changes: np.ndarray,
) -> None:
    source = np.full((len(plan.is_grid), bins.shape[1]), -1)
    source[np.repeat(np.arange(len(source)), np.diff(plan.first_part)), plan.feature] = plan.source[
        :-1
    ]
    scratch = np.zeros((3, forest.nodes.depth.max() + _VARIANTS + 1), np.int64)
    _walk(forest.nodes, bins, plan, new, source, bounds, own, changes, scratch)


@kernel
def _walk(
    nodes: Nodes,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    source: np.ndarray,
    bounds: np.ndarray,
    own: np.ndarray,
    changes: np.ndarray,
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
        for row in range(len(bins)):
            node, length = nodes.roots[tree], 0
            while feature[node] != LEAF:
                path[length], length = node, length + 1
                node = node + 1 if goes_left(node, bins[row, feature[node]]) else right[node]
            reached = nodes.value[node]
            own[row, output] += reached

            for edit in range(len(plan.is_grid)):
                step = 0
                while step < length and source[edit, feature[path[step]]] < 0:
                    step += 1
                if step == length:
                    continue
                first = np.int64(bounds[row, edit])
                variants = bounds[row, edit + 1] - first
                for offset in range(0, variants, _VARIANTS):
                    # A set of variants, one bit each, travels down until a split divides it.
                    stacked_node[0], top = path[step], 1
                    stacked_variants[0] = (1 << min(variants - offset, _VARIANTS)) - 1
                    while top:
                        top -= 1
                        node, group = stacked_node[top], stacked_variants[top]
                        while feature[node] != LEAF:
                            at, left = source[edit, feature[node]], 0
                            if at < 0:
                                left = group * goes_left(node, bins[row, feature[node]])
                            else:
                                todo = group
                                while todo:
                                    bit = trailing_zeros(todo)
                                    left |= goes_left(node, new[row, at + offset + bit]) << bit
                                    todo &= todo - 1
                            if left == 0:
                                node = right[node]
                                continue
                            if left != group:
                                stacked_node[top], stacked_variants[top] = right[node], group ^ left
                                top += 1
                            node, group = node + 1, left
                        change = nodes.value[node] - reached
                        while group:
                            changes[first + offset + trailing_zeros(group), output] += change
                            group &= group - 1
