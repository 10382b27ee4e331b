"""What-ifs on trees of any size: how the leaf that a row reaches changes when it is edited.

An edit sets some features to new values, and has several variants (see `plan.py`). A row first
walks down a tree as it is. Its variants follow that path as far as the first split on an edited
feature. From there they walk on together, as a set with one bit for each variant, and the set
divides wherever a split sends them different ways.
"""

from typing import NamedTuple

import numpy as np

from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes, child_for, goes_left
from xaudit.models.trees.plan import EditPlan, RowBlock
from xaudit.models.trees.simd import trailing_zeros

_VARIANTS_PER_SET = 62  # A set is a signed 64-bit integer, in which `1 << 62` still fits.
_NOT_EDITED = -1


class _WalkScratch(NamedTuple):
    """The kernel's scratch arrays."""

    path: np.ndarray  # the splits that the unedited row passes
    # These two are a stack of the sets of variants that wait to walk on, each from its node.
    stacked_node: np.ndarray
    stacked_variants: np.ndarray


def add_leaves(forest: Forest, plan: EditPlan, block: RowBlock) -> None:
    """Add each row's leaf values to `block.row_sums`, and the edits' effects to `block.changes`."""
    edit_count = len(plan.is_grid)
    feature_count = block.bins.shape[1]
    edit_of_part = np.repeat(np.arange(edit_count), np.diff(plan.first_part))
    first_column = np.full((edit_count, feature_count), _NOT_EDITED)
    first_column[edit_of_part, plan.feature] = plan.first_column[:-1]

    # The path has up to one split for each level, and the stack up to one set for each variant.
    size = forest.nodes.depth.max() + _VARIANTS_PER_SET + 1
    scratch = _WalkScratch(*np.zeros((3, size), np.int64))
    _walk_trees(forest.nodes, first_column, block, scratch)


@kernel
def _walk_trees(
    nodes: Nodes, first_column: np.ndarray, block: RowBlock, scratch: _WalkScratch
) -> None:
    """Do the work of `add_leaves`.

    `first_column` [edit, feature] says where the feature's new bins start in `block.new_bins`. It
    is negative for a feature that the edit leaves alone.
    """
    feature = nodes.feature
    path = scratch.path
    for tree in range(len(nodes.output)):
        output = nodes.output[tree]
        for row in range(len(block.bins)):
            node = nodes.roots[tree]
            path_length = 0
            while feature[node] != LEAF:
                path[path_length] = node
                path_length += 1
                node = child_for(nodes, node, block.bins[row, feature[node]])
            row_value = nodes.value[node]
            block.row_sums[row, output] += row_value

            for edit in range(len(first_column)):
                for step in range(path_length):
                    split = path[step]
                    if first_column[edit, feature[split]] >= 0:
                        _walk_variants(
                            nodes, first_column, block, scratch, row, edit, split, output, row_value
                        )
                        break


@helper
def _walk_variants(
    nodes: Nodes,
    first_column: np.ndarray,
    block: RowBlock,
    scratch: _WalkScratch,
    row: int,
    edit: int,
    first_split: int,
    output: int,
    row_value: float,
) -> None:
    """Walk one row's variants of an edit down from `first_split`, and record their leaves.

    What is added to `block.changes` is each leaf's value less `row_value`, the unedited row's.
    """
    first_entry = np.int64(block.entry_starts[row, edit])
    variant_count = block.entry_starts[row, edit + 1] - first_entry
    for first_variant in range(0, variant_count, _VARIANTS_PER_SET):
        set_size = min(variant_count - first_variant, _VARIANTS_PER_SET)
        scratch.stacked_node[0] = first_split
        scratch.stacked_variants[0] = (1 << set_size) - 1
        stack_size = 1
        while stack_size:
            stack_size -= 1
            node = scratch.stacked_node[stack_size]
            variants = scratch.stacked_variants[stack_size]
            while nodes.feature[node] != LEAF:
                feature = nodes.feature[node]
                column = first_column[edit, feature]
                if column < 0:  # The feature is not edited, so all variants go where the row would.
                    going_left = variants * goes_left(nodes, node, block.bins[row, feature])
                else:
                    going_left = _variants_going_left(
                        nodes, node, variants, block.new_bins, row, column + first_variant
                    )
                if going_left == 0:
                    node = nodes.right[node]
                    continue
                if going_left != variants:  # The variants that go right wait on the stack.
                    scratch.stacked_node[stack_size] = nodes.right[node]
                    scratch.stacked_variants[stack_size] = variants & ~going_left
                    stack_size += 1
                node += 1  # The left child is the next node.
                variants = going_left

            change = nodes.value[node] - row_value
            while variants:
                entry = first_entry + first_variant + trailing_zeros(variants)
                block.changes[entry, output] += change
                variants &= variants - 1  # This clears the lowest bit.


@helper
def _variants_going_left(
    nodes: Nodes, split: int, variants: int, new_bins: np.ndarray, row: int, first_column: int
) -> int:
    """Return those of a set of variants that the split sends left.

    The variant at bit v of the set has the bin `new_bins[row, first_column + v]`.
    """
    going_left = 0
    while variants:
        variant = trailing_zeros(variants)
        going_left |= goes_left(nodes, split, new_bins[row, first_column + variant]) << variant
        variants &= variants - 1  # This clears the lowest bit.
    return going_left
