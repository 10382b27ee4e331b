"""What-ifs on trees of up to 64 leaves, with a bit for each leaf.

A feature's bin bans some of a tree's leaves: those on the side of a split that the bin does not
take. The leaf that a row reaches is the one that none of its features bans (after QuickScorer,
Lucchese et al. 2015). So an edit only swaps one feature's mask of banned leaves for another.

Up to 64 trees form a bundle, in which each tree has one lane of a vector. One vector operation then
finds the few trees whose leaf an edit bans, and only their values are looked up again.
"""

from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models.trees.binned import Forest, Nodes
from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import kernel
from xaudit.models.trees.plan import Plan
from xaudit.models.trees.simd import LANES, load, nonzero, store, trailing_zeros

_MAX_LEAVES = 64
_MAX_VECTORS = 2**19  # These take up to 256 MiB.
_ONE = np.uint64(1)


class Masks(NamedTuple):
    """The leaves that each bin bans, by bundle. A bundle's trees all add to the same output."""

    output: np.ndarray  # [bundle]
    leaf_values: np.ndarray  # [bundle, lane, bit]
    always_banned: np.ndarray  # [bundle, lane]: the bits that stand for no leaf
    first_used: np.ndarray  # [bundle]: where its features start in `used`
    used: np.ndarray  # the features that each bundle tests
    start: np.ndarray  # [bundle, feature]: where its bins start in `banned`, or 0 if it is unused
    banned: np.ndarray  # [start + bin, lane]. Vector 0 bans nothing.


def build(forest: Forest) -> Masks | None:
    """Return the forest's masks, or None if it has too many leaves or bins for them."""
    nodes = forest.nodes
    node_counts = np.diff(nodes.roots)
    if node_counts.max() >= 2 * _MAX_LEAVES:
        return None
    bundle_of_tree, lane_of_tree, output_of_bundle = _bundles(nodes.output)
    bundle_count = len(output_of_bundle)
    bundle = np.repeat(bundle_of_tree, node_counts)
    lane = np.repeat(lane_of_tree, node_counts)

    is_leaf = nodes.feature == LEAF
    is_used = np.zeros((bundle_count, len(forest.widths)), bool)
    is_used[bundle[~is_leaf], nodes.feature[~is_leaf]] = True
    vector_counts = np.where(is_used, forest.widths, 0)
    if vector_counts.sum() > _MAX_VECTORS:
        return None
    vectors_before = vector_counts.cumsum().reshape(vector_counts.shape) - vector_counts

    leaves_before = np.cumsum(is_leaf) - is_leaf
    bit = leaves_before - np.repeat(leaves_before[nodes.roots[:-1]], node_counts)
    word = np.uint32 if bit[is_leaf].max() < 32 else np.uint64
    masks = Masks(
        output=output_of_bundle,
        leaf_values=np.zeros((bundle_count, LANES, np.iinfo(word).bits)),
        always_banned=arrays.aligned((bundle_count, LANES), word),
        first_used=np.cumsum([0, *is_used.sum(axis=1)]),
        used=np.nonzero(is_used)[1].copy(),
        start=np.where(is_used, vectors_before + 1, 0),
        banned=arrays.aligned((vector_counts.sum() + 1, LANES), word),
    )
    masks.leaf_values[bundle[is_leaf], lane[is_leaf], bit[is_leaf]] = nodes.value[is_leaf]
    leaves_below = _ONE << bit.astype(np.uint64)
    _fill_banned(nodes, forest.widths, bundle, lane, leaves_below, masks.start, masks.banned)
    masks.always_banned[:] = ~word(1)  # A lane without a tree has one leaf, whose value is 0.
    masks.always_banned[bundle_of_tree, lane_of_tree] = ~leaves_below[nodes.roots[:-1]]
    return masks


def _bundles(output_of_tree: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each tree's bundle, its lane in that, and each bundle's output."""
    tree_count = len(output_of_tree)
    order = np.argsort(output_of_tree, kind="stable")
    rank_in_output = np.argsort(order) - np.searchsorted(output_of_tree[order], output_of_tree)
    keys = output_of_tree * tree_count + rank_in_output // LANES
    distinct_keys, bundle_of_tree = np.unique(keys, return_inverse=True)
    return bundle_of_tree, rank_in_output % LANES, distinct_keys // tree_count


@kernel
def _fill_banned(
    nodes: Nodes,
    widths: np.ndarray,
    bundle: np.ndarray,
    lane: np.ndarray,
    leaves_below: np.ndarray,
    start: np.ndarray,
    banned: np.ndarray,
) -> None:
    """Let each split ban, for each bin, the leaves on the side that the bin does not take.

    `leaves_below` comes with each leaf's bit, and is filled in for the splits from the bottom up.
    """
    for node in range(len(leaves_below) - 1, -1, -1):
        feature = nodes.feature[node]
        if feature == LEAF:
            continue
        left_leaves = leaves_below[node + 1]
        right_leaves = leaves_below[nodes.right[node]]
        leaves_below[node] = left_leaves | right_leaves
        table_start = nodes.table_start[node]
        for bin_ in range(widths[feature]):
            if table_start >= 0:
                goes_left = nodes.tables[table_start + bin_] > 0
            else:
                goes_left = (nodes.low[node] <= bin_) & (bin_ <= nodes.high[node])
            vector = start[bundle[node], feature] + bin_
            banned[vector, lane[node]] |= right_leaves if goes_left else left_leaves


def add_leaves(
    masks: Masks,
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
    most_variants = np.diff(plan.first_variant).max(initial=0)
    reached = arrays.aligned((most_variants + 1, LANES), masks.banned.dtype.type)
    # The padding keeps other threads' arrays out of this one's last cache line.
    moved_lanes = arrays.aligned((most_variants + LANES,), np.uint64)
    for bundle in range(len(masks.output)):
        _add_bundle(
            masks, bundle, bins, plan, new_bins, entry_starts, row_sums, changes,
            reached, moved_lanes,
        )  # fmt: skip


@kernel
def _add_bundle(
    masks: Masks,
    bundle: int,
    bins: np.ndarray,
    plan: Plan,
    new_bins: np.ndarray,
    entry_starts: np.ndarray,
    row_sums: np.ndarray,
    changes: np.ndarray,
    reached: np.ndarray,
    moved_lanes: np.ndarray,
) -> None:
    """Do the work of `add_leaves` for one bundle.

    The last two arrays are scratch. `reached` holds each tree's leaf as a bit: for the row as it
    is, and then for each variant. `moved_lanes` has a bit for each tree in which a variant moves.
    """
    banned = masks.banned
    leaf_values = masks.leaf_values[bundle]
    start = masks.start[bundle]
    output = np.uint64(masks.output[bundle])
    used = masks.used[masks.first_used[bundle] : masks.first_used[bundle + 1]]
    for row in range(len(bins)):
        # A leaf that two features ban stays banned, whatever an edit does to one of them.
        banned_once = load(masks.always_banned, bundle)
        banned_twice = banned_once
        for feature in used:
            bans = load(banned, start[feature] + bins[row, feature])
            banned_twice = banned_twice | (banned_once & bans)
            banned_once = banned_once | bans
        store(reached, 0, ~banned_once)
        total = 0.0
        for tree in range(LANES):
            total += leaf_values[tree, trailing_zeros(reached[0, tree])]
        row_sums[row, output] += total

        for edit in range(len(plan.is_grid)):
            first_part = np.uint64(plan.first_part[edit])
            end_part = np.uint64(plan.first_part[edit + 1])
            first_feature = plan.feature[first_part]
            first_start = start[first_feature]
            first_column = np.uint64(plan.first_column[first_part])
            first_entry = np.uint64(entry_starts[row, edit])
            variants = np.uint64(entry_starts[row, edit + 1]) - first_entry

            # Find the leaves that are banned by the features which the edit leaves alone.
            if end_part == first_part + _ONE:
                if not first_start or not variants:
                    continue
                old_bans = load(banned, first_start + bins[row, first_feature])
                fixed_bans = banned_twice | (banned_once & ~old_bans)
            else:
                fixed_bans = load(masks.always_banned, bundle)
                for feature in used:
                    vector = start[feature] + bins[row, feature]
                    for part in range(first_part, end_part):
                        vector *= plan.feature[part] != feature  # Vector 0 bans nothing.
                    fixed_bans = fixed_bans | load(banned, vector)

            # Find each variant's leaves, and the trees in which they differ from a reference. On
            # a grid that is the variant before, since fewer trees differ, and else it is the row.
            is_grid = np.uint64(plan.is_grid[edit])
            for variant in range(variants):
                vector = (first_start + new_bins[row, first_column + variant]) * (first_start > 0)
                bans = fixed_bans | load(banned, vector)
                for part in range(first_part + _ONE, end_part):
                    part_start = start[plan.feature[part]]
                    new_bin = new_bins[row, np.uint64(plan.first_column[part]) + variant]
                    bans = bans | load(banned, (part_start + new_bin) * (part_start > 0))
                store(reached, variant + _ONE, ~bans)
                moved_lanes[variant] = nonzero(bans & load(reached, variant * is_grid))

            # Sum the differences in those trees.
            change = 0.0
            for variant in range(variants):
                if not is_grid:
                    change = 0.0
                current = variant + _ONE
                reference = variant * is_grid
                lanes = moved_lanes[variant]
                while lanes:
                    lane = trailing_zeros(lanes)
                    lanes &= lanes - _ONE  # This clears the lowest bit.
                    new_value = leaf_values[lane, trailing_zeros(reached[current, lane])]
                    old_value = leaf_values[lane, trailing_zeros(reached[reference, lane])]
                    change += new_value - old_value
                changes[first_entry + variant, output] += change
