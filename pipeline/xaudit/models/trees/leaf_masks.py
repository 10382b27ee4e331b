"""What-ifs on trees of up to 64 leaves: how the leaf that a row reaches changes when it is edited.

The method follows QuickScorer (Lucchese et al. 2015). Each leaf of a tree has one bit in a mask.
A feature's bin bans some of the leaves: those on the side of a split that the bin does not take.
The leaf that a row reaches is the only one that none of its features bans. So an edit of a feature
only swaps one mask of banned leaves for another, and no tree has to be walked. (`plan.py` explains
edits, their variants and their parts.)

Up to 64 trees form a bundle, whose masks lie side by side in one vector (see `simd.py`), with a
lane for each tree. One vector operation then finds the few trees in which an edit bans the row's
leaf, and only their values are looked up again.
"""

from typing import Any, NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.bits import UNSIGNED_ONE
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel
from xaudit.models.trees.nodes import Nodes, goes_left
from xaudit.models.trees.plan import EditPlan, RowBlock
from xaudit.models.trees.simd import LANES, load, nonzero, store, trailing_zeros

_MAX_LEAVES = 64
_MAX_NODES = 2 * _MAX_LEAVES - 1
_MAX_VECTORS = 2**19  # This many vectors of masks take up to 256 MiB.


class Masks(NamedTuple):
    """The leaves that each bin bans, by bundle. A bundle's trees all add to the same output.

    The masks of a feature's bin are the vector `banned[first_vector[bundle, feature] + bin]`.
    Vector 0 bans nothing.
    """

    output: np.ndarray  # [bundle]
    leaf_values: np.ndarray  # [bundle, lane, bit]
    always_banned: np.ndarray  # [bundle, lane]: the bits that stand for no leaf
    first_used: np.ndarray  # [bundle]: where its features start in `used`
    used: np.ndarray  # the features that each bundle tests, one bundle after another
    first_vector: np.ndarray  # [bundle, feature]: 0 for a feature that the bundle does not test
    banned: np.ndarray  # [vector, lane]


class _Bundles(NamedTuple):
    """The assignment of trees to bundles."""

    bundle_of_tree: np.ndarray
    lane_of_tree: np.ndarray
    output_of_bundle: np.ndarray


class _MaskScratch(NamedTuple):
    """The kernel's scratch arrays, for one row and one edit."""

    # [1 + variant, lane]: a mask with only the bit of the leaf that is reached. The first vector
    # is for the unedited row.
    reached: np.ndarray
    moved_lanes: np.ndarray  # [variant]: a bit for each tree in which its leaf has changed


def build(forest: Forest) -> Masks | None:
    """Return the forest's masks, or None if it has too many leaves or bins for them."""
    nodes = forest.nodes
    roots = nodes.roots[:-1]
    node_counts = np.diff(nodes.roots)
    if node_counts.max() > _MAX_NODES:
        return None
    bundles = _assign_bundles(nodes.output)
    bundle_count = len(bundles.output_of_bundle)
    bundle = np.repeat(bundles.bundle_of_tree, node_counts)  # by node
    lane = np.repeat(bundles.lane_of_tree, node_counts)  # by node

    # Each bundle gets a vector for each bin of each feature that it tests.
    is_leaf = nodes.feature == LEAF
    is_used = np.zeros((bundle_count, len(forest.widths)), bool)
    is_used[bundle[~is_leaf], nodes.feature[~is_leaf]] = True
    vector_counts = np.where(is_used, forest.widths, 0)
    if vector_counts.sum() > _MAX_VECTORS:
        return None
    vectors_before = vector_counts.cumsum().reshape(vector_counts.shape) - vector_counts

    # A leaf's bit is its number within its tree. Masks of 32 bits are faster, where they suffice.
    leaves_before = np.cumsum(is_leaf) - is_leaf
    bit = leaves_before - np.repeat(leaves_before[roots], node_counts)
    mask_type = np.uint32 if bit[is_leaf].max() < 32 else np.uint64
    masks = Masks(
        output=bundles.output_of_bundle,
        leaf_values=np.zeros((bundle_count, LANES, np.iinfo(mask_type).bits)),
        always_banned=arrays.aligned((bundle_count, LANES), mask_type),
        first_used=np.cumsum([0, *is_used.sum(axis=1)]),
        used=np.nonzero(is_used)[1].copy(),
        first_vector=np.where(is_used, vectors_before + 1, 0),
        banned=arrays.aligned((vector_counts.sum() + 1, LANES), mask_type),
    )
    masks.leaf_values[bundle[is_leaf], lane[is_leaf], bit[is_leaf]] = nodes.value[is_leaf]
    leaves_below = UNSIGNED_ONE << bit.astype(np.uint64)
    _fill_banned(nodes, forest.widths, bundle, lane, leaves_below, masks)
    masks.always_banned[:] = ~mask_type(1)  # A lane without a tree has one leaf, whose value is 0.
    masks.always_banned[bundles.bundle_of_tree, bundles.lane_of_tree] = ~leaves_below[roots]
    return masks


def _assign_bundles(output_of_tree: np.ndarray) -> _Bundles:
    """Return bundles that each take the next 64 trees of one output."""
    bundle_of_tree = np.empty(len(output_of_tree), np.int64)
    lane_of_tree = np.empty(len(output_of_tree), np.int64)
    output_of_bundle: list[int] = []
    for output in np.unique(output_of_tree):
        trees = np.flatnonzero(output_of_tree == output)
        for members in arrays.blocks(len(trees), LANES):
            bundled = trees[members]
            bundle_of_tree[bundled] = len(output_of_bundle)
            lane_of_tree[bundled] = np.arange(len(bundled))
            output_of_bundle.append(output)
    return _Bundles(bundle_of_tree, lane_of_tree, np.array(output_of_bundle, np.int64))


@kernel
def _fill_banned(
    nodes: Nodes,
    bin_counts: np.ndarray,
    bundle: np.ndarray,
    lane: np.ndarray,
    leaves_below: np.ndarray,
    masks: Masks,
) -> None:
    """Let each split ban, for each bin, the leaves on the side that the bin does not take.

    `bin_counts` goes by feature, and the next three arrays by node. `leaves_below` is the mask of
    each node's leaves. The caller sets it for the leaves, and this overwrites it for the splits.
    """
    for node in range(len(leaves_below) - 1, -1, -1):
        feature = nodes.feature[node]
        if feature == LEAF:
            continue
        left_leaves = leaves_below[node + 1]
        right_leaves = leaves_below[nodes.right[node]]
        leaves_below[node] = left_leaves | right_leaves
        first_vector = masks.first_vector[bundle[node], feature]
        for bin_ in range(bin_counts[feature]):
            not_taken = right_leaves if goes_left(nodes, node, bin_) else left_leaves
            masks.banned[first_vector + bin_, lane[node]] |= not_taken


def add_leaves(masks: Masks, plan: EditPlan, block: RowBlock) -> None:
    """Add each row's leaf values to `block.row_sums`, and the edits' effects to `block.changes`."""
    max_variants = np.diff(plan.first_variant).max(initial=0)
    scratch = _MaskScratch(
        reached=arrays.aligned((1 + max_variants, LANES), masks.banned.dtype.type),
        # The padding keeps other threads' arrays out of this one's last cache line.
        moved_lanes=arrays.aligned((max_variants + LANES,), np.uint64),
    )
    for bundle in range(len(masks.output)):
        _add_bundle(masks, bundle, plan, block, scratch)


@kernel
def _add_bundle(
    masks: Masks, bundle: int, plan: EditPlan, block: RowBlock, scratch: _MaskScratch
) -> None:
    """Do the work of `add_leaves` for the trees of one bundle."""
    bins = block.bins
    banned = masks.banned
    leaf_values = masks.leaf_values[bundle]
    first_vector = masks.first_vector[bundle]
    output = np.uint64(masks.output[bundle])
    used = masks.used[masks.first_used[bundle] : masks.first_used[bundle + 1]]
    for row in range(len(bins)):
        # A leaf that two features ban stays banned, whatever an edit does to one of them.
        banned_once = load(masks.always_banned, bundle)
        banned_twice = banned_once
        for feature in used:
            bans = load(banned, first_vector[feature] + bins[row, feature])
            banned_twice = banned_twice | (banned_once & bans)
            banned_once = banned_once | bans

        store(scratch.reached, 0, ~banned_once)
        row_sum = 0.0
        for lane in range(LANES):
            row_sum += leaf_values[lane, trailing_zeros(scratch.reached[0, lane])]
        block.row_sums[row, output] += row_sum

        for edit in range(len(plan.is_grid)):
            first_part = np.uint64(plan.first_part[edit])
            end_part = np.uint64(plan.first_part[edit + 1])
            first_entry = np.uint64(block.entry_starts[row, edit])
            variant_count = np.uint64(block.entry_starts[row, edit + 1]) - first_entry

            # Find the leaves that are banned by the features which the edit leaves alone.
            if end_part == first_part + UNSIGNED_ONE:  # The edit sets a single feature.
                edited = plan.feature[first_part]
                if first_vector[edited] == 0 or variant_count == 0:  # No leaf can change.
                    continue
                old_bans = load(banned, first_vector[edited] + bins[row, edited])
                fixed_bans = banned_twice | (banned_once & ~old_bans)
            else:
                fixed_bans = load(masks.always_banned, bundle)
                for feature in used:
                    vector = first_vector[feature] + bins[row, feature]
                    for part in range(first_part, end_part):
                        vector *= plan.feature[part] != feature  # An edited feature gets vector 0.
                    fixed_bans = fixed_bans | load(banned, vector)

            _find_leaves(
                banned, first_vector, plan, block, scratch, row, edit, variant_count, fixed_bans
            )
            is_grid = np.uint64(plan.is_grid[edit])
            _add_changes(leaf_values, block, scratch, is_grid, first_entry, variant_count, output)


@helper
def _find_leaves(
    banned: np.ndarray,
    first_vector: np.ndarray,
    plan: EditPlan,
    block: RowBlock,
    scratch: _MaskScratch,
    row: int,
    edit: int,
    variant_count: np.uint64,
    fixed_bans: Any,
) -> None:
    """Fill in `scratch` for one row's variants of an edit, given what its other features ban.

    A variant's `moved_lanes` are the trees in which its leaf differs from that of a reference. On a
    grid the reference is the variant before, since neighbouring points differ in few trees.
    Otherwise it is the unedited row.
    """
    first_part = np.uint64(plan.first_part[edit])
    end_part = np.uint64(plan.first_part[edit + 1])
    is_grid = np.uint64(plan.is_grid[edit])
    # Most edits have only one part, so what the first part needs is looked up outside the loop.
    first_part_vector = first_vector[plan.feature[first_part]]
    first_part_column = np.uint64(plan.first_column[first_part])
    for variant in range(variant_count):
        new_bin = block.new_bins[row, first_part_column + variant]
        bans = fixed_bans | load(banned, _vector_of_bin(first_part_vector, new_bin))
        for part in range(first_part + UNSIGNED_ONE, end_part):
            new_bin = block.new_bins[row, np.uint64(plan.first_column[part]) + variant]
            bans = bans | load(banned, _vector_of_bin(first_vector[plan.feature[part]], new_bin))
        store(scratch.reached, variant + UNSIGNED_ONE, ~bans)
        # In `reached`, position 0 is the unedited row, and position `variant` the variant before.
        reference = variant * is_grid
        scratch.moved_lanes[variant] = nonzero(bans & load(scratch.reached, reference))


@helper
def _vector_of_bin(first_vector: int, bin_: int) -> int:
    """Return the position of a bin's masks, which is 0 if the bundle does not test the feature."""
    return (first_vector + bin_) * (first_vector > 0)


@helper
def _add_changes(
    leaf_values: np.ndarray,
    block: RowBlock,
    scratch: _MaskScratch,
    is_grid: np.uint64,
    first_entry: np.uint64,
    variant_count: np.uint64,
    output: np.uint64,
) -> None:
    """Add to `block.changes` how much the leaves of `_find_leaves` differ from the row's own.

    On a grid each variant was compared with the one before, so the differences accumulate.
    """
    reached = scratch.reached
    change = 0.0
    for variant in range(variant_count):
        if not is_grid:
            change = 0.0
        current = variant + UNSIGNED_ONE
        reference = variant * is_grid
        lanes = scratch.moved_lanes[variant]
        while lanes:
            lane = trailing_zeros(lanes)
            lanes &= lanes - UNSIGNED_ONE  # This clears the lowest bit.
            new_value = leaf_values[lane, trailing_zeros(reached[current, lane])]
            old_value = leaf_values[lane, trailing_zeros(reached[reference, lane])]
            change += new_value - old_value
        block.changes[first_entry + variant, output] += change
