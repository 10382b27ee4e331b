"""What-ifs on trees of up to 64 leaves, with a bit for each leaf.

A feature's bin bans some of a tree's leaves, and the leaf reached is the one that no feature bans
(after QuickScorer, Lucchese et al. 2015). Trees stand side by side in bundles, so one vector
operation finds the few trees whose leaf an edit bans, and only those are looked up again.
"""

from typing import NamedTuple

import numpy as np

from xaudit import arrays
from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel
from xaudit.trees.plan import Plan
from xaudit.trees.simd import LANES, load, nonzero, store, trailing_zeros

_WORD = LANES  # leaves in a tree, and trees in a bundle
_ONE = np.uint64(1)
_MOST_LINES = 2**19  # 256 MiB


class Masks(NamedTuple):
    """By bundle. A bundle's trees share their output, and may be fewer than it has room for."""

    output: np.ndarray
    leaves: np.ndarray  # [bundle, tree, bit]
    unused: np.ndarray  # [bundle, tree]: the bits that are no leaf
    first_used: np.ndarray
    used: np.ndarray  # each bundle's features
    start: np.ndarray  # [bundle, feature], or 0 for a feature that the bundle does not use
    banned: np.ndarray  # [start + bin, tree]


def build(forest: Forest) -> Masks | None:
    """None if the trees are too large for masks."""
    nodes, sizes = forest.nodes, np.diff(forest.nodes.roots)
    if sizes.max() >= 2 * _WORD:
        return None
    order = np.argsort(nodes.output, kind="stable")
    rank = np.argsort(order) - np.searchsorted(nodes.output[order], nodes.output)
    keys, bundle_of = np.unique(nodes.output * len(sizes) + rank // _WORD, return_inverse=True)
    bundle, lane = np.repeat(bundle_of, sizes), np.repeat(rank % _WORD, sizes)
    is_leaf = nodes.feature == LEAF
    uses = np.zeros((len(keys), len(forest.widths)), bool)
    uses[bundle[~is_leaf], nodes.feature[~is_leaf]] = True
    lines = uses * forest.widths
    if lines.sum() > _MOST_LINES:
        return None
    leaves_before = np.cumsum(is_leaf) - is_leaf
    bit = leaves_before - np.repeat(leaves_before[nodes.roots[:-1]], sizes)
    word, bits = (np.uint32, 32) if bit[is_leaf].max() < 32 else (np.uint64, 64)
    masks = Masks(
        output=keys // len(sizes),
        leaves=np.zeros((len(keys), _WORD, bits)),
        unused=arrays.aligned((len(keys), _WORD), word),
        first_used=np.cumsum([0, *uses.sum(axis=1)]),
        used=np.nonzero(uses)[1].copy(),
        start=(lines.cumsum().reshape(lines.shape) - lines + 1) * uses,
        banned=arrays.aligned((lines.sum() + 1, _WORD), word),
    )
    masks.leaves[bundle[is_leaf], lane[is_leaf], bit[is_leaf]] = nodes.value[is_leaf]
    below = _ONE << bit.astype(np.uint64)
    _ban(nodes, forest.widths, bundle, lane, below, masks.start, masks.banned)
    masks.unused[:] = ~word(1)
    masks.unused[bundle_of, rank % _WORD] = ~below[nodes.roots[:-1]]
    return masks


@kernel
def _ban(
    nodes: Nodes,
    widths: np.ndarray,
    bundle: np.ndarray,
    lane: np.ndarray,
    below: np.ndarray,
    start: np.ndarray,
    banned: np.ndarray,
) -> None:
    """Each split bans the leaves on the side that a bin does not take."""
    for node in range(len(below) - 1, -1, -1):
        feature, at = nodes.feature[node], nodes.set_at[node]
        if feature == LEAF:
            continue
        left, right = below[node + 1], below[nodes.right[node]]
        below[node] = left | right
        for bin_ in range(widths[feature]):
            if at >= 0:
                goes_left = nodes.sets[at + bin_] > 0
            else:
                goes_left = (nodes.low[node] <= bin_) & (bin_ <= nodes.high[node])
            banned[start[bundle[node], feature] + bin_, lane[node]] |= right if goes_left else left


def add_leaves(
    masks: Masks,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    bounds: np.ndarray,
    own: np.ndarray,
    changes: np.ndarray,
) -> None:
    most = np.diff(plan.first_variant).max(initial=0)
    reached = arrays.aligned((most + 1, _WORD), masks.banned.dtype.type)
    moved_in = arrays.aligned((most + _WORD,), np.uint64)  # no cache line is shared with a thread
    for bundle in range(len(masks.output)):
        _add_bundle(masks, bundle, bins, plan, new, bounds, own, changes, reached, moved_in)


@kernel
def _add_bundle(
    masks: Masks,
    bundle: int,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    bounds: np.ndarray,
    own: np.ndarray,
    changes: np.ndarray,
    reached: np.ndarray,
    moved_in: np.ndarray,
) -> None:
    """`reached` is each tree's leaf as a bit: for the row as it is, then for each variant."""
    banned, leaves = masks.banned, masks.leaves[bundle]
    start, output = masks.start[bundle], np.uint64(masks.output[bundle])
    used = masks.used[masks.first_used[bundle] : masks.first_used[bundle + 1]]
    for row in range(len(bins)):
        once = twice = load(masks.unused, bundle)
        for feature in used:
            bans = load(banned, start[feature] + bins[row, feature])
            once, twice = once | bans, twice | (once & bans)
        store(reached, 0, ~once)
        total = 0.0
        for tree in range(_WORD):
            total += leaves[tree, trailing_zeros(reached[0, tree])]
        own[row, output] += total

        for edit in range(len(plan.is_grid)):
            first, last = np.uint64(plan.first_part[edit]), np.uint64(plan.first_part[edit + 1])
            lead, alone = plan.feature[first], last == first + _ONE
            lead_start, lead_source = start[lead], np.uint64(plan.source[first])
            if alone and (not lead_start or bounds[row, edit] == bounds[row, edit + 1]):
                continue
            # `rest` is what the features that stay as they are ban.
            if alone:
                rest = twice | (once & ~load(banned, lead_start + bins[row, lead]))
            else:
                rest = load(masks.unused, bundle)
                for feature in used:
                    line = start[feature] + bins[row, feature]
                    for part in range(first, last):
                        line *= plan.feature[part] != feature
                    rest = rest | load(banned, line)

            # Along a grid each variant is compared with the last, since fewer trees differ.
            chained, offset = np.uint64(plan.is_grid[edit]), np.uint64(bounds[row, edit])
            variants = np.uint64(bounds[row, edit + 1]) - offset
            for variant in range(variants):
                line = (lead_start + new[row, lead_source + variant]) * (lead_start > 0)
                bans = rest | load(banned, line)
                for part in range(first + _ONE, last):
                    line, source = start[plan.feature[part]], np.uint64(plan.source[part])
                    bans = bans | load(banned, (line + new[row, source + variant]) * (line > 0))
                store(reached, variant + _ONE, ~bans)
                moved_in[variant] = nonzero(bans & load(reached, variant * chained))
            change = 0.0
            for variant in range(variants):
                moved, change = moved_in[variant], change if chained else 0.0
                now, before = variant + _ONE, variant * chained
                while moved:
                    lane = trailing_zeros(moved)
                    moved &= moved - _ONE
                    value = leaves[lane, trailing_zeros(reached[now, lane])]
                    change += value - leaves[lane, trailing_zeros(reached[before, lane])]
                changes[offset + variant, output] += change
