"""What-ifs on trees of any size.

A row first walks down a tree as it is. Its variants follow that path as far as the first split on
an edited feature. From there they walk on together, as a set with one bit each, and the set divides
wherever a split sends them different ways.
"""

import numpy as np

from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import kernel
from xaudit.models.trees.plan import Plan
from xaudit.models.trees.simd import trailing_zeros

_VARIANTS_PER_SET = 62  # The set is a signed 64-bit integer.
_NOT_EDITED = -1


def add_leaves(
    forest: Forest,
    bins: np.ndarray,
    plan: Plan,
    new_bins: np.ndarray,
    entry_starts: np.ndarray,
    row_sums: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Add each row's leaf values to `row_sums`, and what each entry changes in them to `changes`.

    `what_if.py` describes the entries.
    """
    edit_count = len(plan.is_grid)
    edit_of_part = np.repeat(np.arange(edit_count), np.diff(plan.first_part))
    first_column = np.full((edit_count, bins.shape[1]), _NOT_EDITED)
    first_column[edit_of_part, plan.feature] = plan.first_column[:-1]
    scratch = np.zeros((3, forest.nodes.depth.max() + _VARIANTS_PER_SET + 1), np.int64)
    _walk(forest.nodes, bins, new_bins, first_column, entry_starts, row_sums, changes, scratch)


@kernel
def _walk(
    nodes: Nodes,
    bins: np.ndarray,
    new_bins: np.ndarray,
    first_column: np.ndarray,
    entry_starts: np.ndarray,
    row_sums: np.ndarray,
    changes: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Do the work of `add_leaves`. `first_column` [edit, feature] points into `new_bins`."""
    path = scratch[0]
    stacked_node = scratch[1]
    stacked_variants = scratch[2]
    feature = nodes.feature
    right = nodes.right
    low = nodes.low
    high = nodes.high
    table_start = nodes.table_start
    tables = nodes.tables

    def goes_left(node: int, bin_: int) -> bool:
        if table_start[node] >= 0:
            return tables[table_start[node] + bin_] > 0
        return (low[node] <= bin_) & (bin_ <= high[node])

    for tree in range(len(nodes.output)):
        output = nodes.output[tree]
        for row in range(len(bins)):
            node = nodes.roots[tree]
            path_length = 0
            while feature[node] != LEAF:
                path[path_length] = node
                path_length += 1
                node = node + 1 if goes_left(node, bins[row, feature[node]]) else right[node]
            row_value = nodes.value[node]
            row_sums[row, output] += row_value

            for edit in range(len(first_column)):
                step = 0
                while step < path_length and first_column[edit, feature[path[step]]] < 0:
                    step += 1
                if step == path_length:  # The row's path tests no feature of this edit.
                    continue
                first_entry = np.int64(entry_starts[row, edit])
                variant_count = entry_starts[row, edit + 1] - first_entry
                for offset in range(0, variant_count, _VARIANTS_PER_SET):
                    stacked_node[0] = path[step]
                    stacked_variants[0] = (1 << min(variant_count - offset, _VARIANTS_PER_SET)) - 1
                    stack_size = 1
                    while stack_size:
                        stack_size -= 1
                        node = stacked_node[stack_size]
                        variants = stacked_variants[stack_size]
                        while feature[node] != LEAF:
                            column = first_column[edit, feature[node]]
                            going_left = 0
                            if column < 0:  # All variants go where the row goes.
                                going_left = variants * goes_left(node, bins[row, feature[node]])
                            else:
                                remaining = variants
                                while remaining:
                                    variant = trailing_zeros(remaining)
                                    new_bin = new_bins[row, column + offset + variant]
                                    going_left |= goes_left(node, new_bin) << variant
                                    remaining &= remaining - 1  # This clears the lowest bit.
                            if going_left == 0:
                                node = right[node]
                                continue
                            if going_left != variants:  # Those that go right wait on the stack.
                                stacked_node[stack_size] = right[node]
                                stacked_variants[stack_size] = variants ^ going_left
                                stack_size += 1
                            node += 1
                            variants = going_left
                        change = nodes.value[node] - row_value
                        while variants:
                            entry = first_entry + offset + trailing_zeros(variants)
                            changes[entry, output] += change
                            variants &= variants - 1
