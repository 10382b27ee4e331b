"""What-ifs on trees of up to 64 leaves, with a bit for each leaf.

A feature's bin bans some of a tree's leaves, and the leaf reached is the one that no feature bans
(after QuickScorer, Lucchese et al. 2015). Trees stand side by side in bundles, so one vector
operation finds the few trees whose leaf an edit bans, and only those are looked up again.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from xaudit import arrays
from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel
from xaudit.trees.plan import Plan

_WORD = 64  # leaves in a tree, and trees in a bundle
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


class Steps(NamedTuple):
    """Along one feature's grid: the trees whose bans change at each point.

    They are the same for every row, so a row runs through them without a branch. A bundle's first
    steps stand for its trees as they are.
    """

    last: np.ndarray  # 1 + variant: where its steps end
    tree: np.ndarray
    before: np.ndarray  # the same tree's previous step
    allowed: np.ndarray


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
    masks: Masks, bins: np.ndarray, plan: Plan, new: np.ndarray, sums: np.ndarray
) -> None:
    word, most = masks.banned.dtype.type, (plan.first_variant[-1] + 1) * _WORD
    steps = Steps(
        last=np.full(plan.first_variant[-1] + 1, _WORD, np.uint64),
        tree=np.empty(most, np.uint32),
        before=np.empty(most, np.uint32),
        allowed=np.empty(most, word),
    )
    scratch = arrays.aligned((5, _WORD), word), np.empty((2, most))
    for bundle in range(len(masks.output)):
        _list_steps(masks, bundle, plan, new, steps, np.empty(_WORD, np.uint32))
        _add(masks, bundle, bins, plan, new, steps, sums, *scratch)


@kernel
def _list_steps(
    masks: Masks, bundle: int, plan: Plan, new: np.ndarray, steps: Steps, latest: np.ndarray
) -> None:
    count = _WORD
    for edit in range(len(plan.is_grid)):
        part = plan.first_part[edit]
        start, offset = masks.start[bundle, plan.feature[part]], plan.first_variant[edit]
        listed = plan.is_grid[edit] and plan.first_part[edit + 1] == part + 1 and start > 0
        before = 0  # the line that bans nothing
        for tree in range(_WORD):
            latest[tree] = tree
        for variant in range(plan.first_variant[edit + 1] - offset):
            if listed:
                line = start + new[0, plan.source[part] + variant]
                for tree in range(_WORD):
                    if masks.banned[line, tree] != masks.banned[before, tree]:
                        steps.tree[count], steps.before[count] = tree, latest[tree]
                        steps.allowed[count], latest[tree] = ~masks.banned[line, tree], count
                        count += 1
                before = line
            steps.last[offset + variant + 1] = count


@intrinsic
def _overlapping(_: Any, first: Any, second: Any) -> Any:
    """A bit for each tree whose two words share a leaf. As a loop, it compiles to slower code."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = ir.VectorType(ir.IntType(first.dtype.bitwidth), _WORD)
        lines = [
            builder.load(
                builder.bitcast(
                    context.make_array(kind)(context, builder, array).data, line.as_pointer()
                ),
                align=4,
            )
            for kind, array in zip(signature.args, arguments)
        ]
        shared = builder.icmp_unsigned("!=", builder.and_(*lines), ir.Constant(line, None))
        return builder.bitcast(shared, ir.IntType(_WORD))

    return types.uint64(first, second), generate


@kernel
def _add(
    masks: Masks,
    bundle: int,
    bins: np.ndarray,
    plan: Plan,
    new: np.ndarray,
    steps: Steps,
    sums: np.ndarray,
    words: np.ndarray,
    values: np.ndarray,
) -> None:
    banned, leaves = masks.banned, masks.leaves[bundle]
    once, twice, rest, taken, joint = words[0], words[1], words[2], words[3], words[4]
    reached, along = values[0], values[1]
    start, output = masks.start[bundle], masks.output[bundle]
    used = masks.used[masks.first_used[bundle] : masks.first_used[bundle + 1]]
    for row in range(len(bins)):
        for tree in range(_WORD):
            once[tree] = twice[tree] = masks.unused[bundle, tree]
        for feature in used:
            line = np.uint64(start[feature] + bins[row, feature])
            for tree in range(_WORD):
                twice[tree] |= once[tree] & banned[line, tree]
                once[tree] |= banned[line, tree]
        total = 0.0
        for tree in range(_WORD):
            reached[tree] = leaves[tree, trailing_zeros(~once[tree])]
            total += reached[tree]
        sums[row, -1, output] += total

        for edit in range(len(plan.is_grid)):
            first, last = plan.first_part[edit], plan.first_part[edit + 1]
            lead, alone = plan.feature[first], last - first == 1
            if alone and not start[lead]:
                continue
            # `rest` is what the features that stay as they are ban.
            own = np.uint64(start[lead] + bins[row, lead])
            if alone:
                for tree in range(_WORD):
                    rest[tree] = twice[tree] | (once[tree] & ~banned[own, tree])
                    taken[tree] = ~once[tree]
            else:
                for tree in range(_WORD):
                    rest[tree], taken[tree] = masks.unused[bundle, tree], ~once[tree]
                for feature in used:
                    line = np.uint64(start[feature] + bins[row, feature])
                    for part in range(first, last):
                        line *= np.uint64(plan.feature[part] != feature)
                    for tree in range(_WORD):
                        rest[tree] |= banned[line, tree]

            # Along a grid each variant starts from the last, since few trees differ.
            chained, change, offset = plan.is_grid[edit], 0.0, plan.first_variant[edit]
            if alone and chained:
                begin = steps.last[offset]
                along[begin - _ONE] = 0
                for step in range(begin, steps.last[plan.first_variant[edit + 1]]):
                    one = steps.tree[step]
                    value = leaves[one, trailing_zeros(~rest[one] & steps.allowed[step])]
                    change += value - reached[steps.before[step]]
                    reached[step], along[step] = value, change
                for variant in range(np.uint64(offset), np.uint64(plan.first_variant[edit + 1])):
                    sums[row, variant, output] += along[steps.last[variant + _ONE] - _ONE]
                continue
            for variant in range(plan.first_variant[edit + 1] - offset):
                change = change if chained else 0.0
                moved = np.uint64(0)
                if alone:
                    line = np.uint64(start[lead] + new[row, plan.source[first] + variant])
                    if line != own:
                        moved = _overlapping(taken, banned[line])
                else:
                    for tree in range(_WORD):
                        joint[tree] = 0
                    for part in range(first, last):
                        at = start[plan.feature[part]]
                        line = np.uint64(at + new[row, plan.source[part] + variant] * (at > 0))
                        for tree in range(_WORD):
                            joint[tree] |= banned[line, tree]
                    moved = _overlapping(taken, joint)
                while moved:
                    lane = trailing_zeros(moved)
                    moved &= moved - _ONE
                    leaf = ~(rest[lane] | (banned[line, lane] if alone else joint[lane]))
                    value = leaves[lane, trailing_zeros(leaf)]
                    if chained:
                        change += value - leaves[lane, trailing_zeros(taken[lane])]
                        taken[lane] = leaf
                    else:
                        change += value - reached[lane]
                sums[row, offset + variant, output] += change
