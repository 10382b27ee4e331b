"""Path-dependent SHAP values and interactions, at any depth.

For a leaf, let o be whether the row meets the path's conditions on a feature, and z the share of
training cover that does. Feature i then gets value * (o_i - z_i) times the integral over t in
[0, 1] of the product, over the other features, of o t + z (1 - t). Gauss-Legendre quadrature makes
that exact without the cancellation of classic TreeSHAP. Products go down the tree and sums come up
it, so the work is per edge, with rows in the inner loop.
"""

from functools import cache

import numpy as np

from xaudit import arrays
from xaudit.trees.binned import Forest, Nodes
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel

_LANES = 128
_CELLS_PER_TASK = 2**18


def base(forest: Forest) -> np.ndarray:
    """The margin averaged over each tree's training cover."""
    nodes = forest.nodes
    reach = np.ones(len(nodes.cover))
    for depth in range(1, nodes.depth.max() + 1):
        level = np.flatnonzero(nodes.depth == depth)
        reach[level] = reach[nodes.parent[level]] * _shares(nodes, level)
    by_tree = np.add.reduceat(
        np.where(nodes.feature == LEAF, reach * nodes.value, 0), nodes.roots[:-1]
    )
    return forest.margin(np.bincount(nodes.output, by_tree, forest.outputs))


def values(forest: Forest, X: np.ndarray, threads: int) -> np.ndarray:
    """[row, feature, output]"""
    return _run(forest, X, np.arange(X.shape[1]), threads, pairs=False)[:, 0]


def interactions(forest: Forest, X: np.ndarray, among: list[int], threads: int) -> np.ndarray:
    """[row, feature, feature, output] for the features `among`; the diagonal is the main effect."""
    place = np.full(X.shape[1], len(among))  # all other features share one spare line
    place[among] = np.arange(len(among))
    return _run(forest, X, place, threads, pairs=True)[:, : len(among), : len(among)]


def _shares(nodes: Nodes, children: np.ndarray) -> np.ndarray:
    """Of the two siblings' cover, since a float32 parent need not equal their sum."""
    parents = nodes.parent[children]
    return nodes.cover[children] / (nodes.cover[parents + 1] + nodes.cover[nodes.right[parents]])


@cache
def _quadrature(most: int) -> np.ndarray:
    """[point or weight, rule size, index] on [0, 1]."""
    rules = np.zeros((2, most + 1, most))
    for size in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[:, size, :size] = (points + 1) / 2, weights / 2
    return rules


def _run(forest: Forest, X: np.ndarray, place: np.ndarray, threads: int, pairs: bool) -> np.ndarray:
    nodes, features = forest.nodes, place.max() + 1
    lines = features if pairs else 1
    result = np.zeros((len(X), lines, features, forest.outputs))
    if not forest.used:
        return result
    shares = np.ones(len(nodes.cover))
    shares[nodes.depth > 0] = _shares(nodes, np.flatnonzero(nodes.depth > 0))
    sizes = (np.maximum.reduceat(nodes.distinct, nodes.roots[:-1]) + 1) // 2
    rules, depths, largest = (
        _quadrature(sizes.max()),
        nodes.depth.max() + 1,
        np.diff(nodes.roots).max(),
    )

    def explain(rows: slice) -> None:
        count = rows.stop - rows.start
        bins = np.zeros((len(place), -(-count // _LANES) * _LANES), np.uint32)
        bins[:, :count] = forest.bins(X[rows])
        bins = np.ascontiguousarray(bins.reshape(len(place), -1, _LANES).swapaxes(0, 1))
        phi = np.zeros((len(bins), forest.outputs, lines, features, _LANES))
        _accumulate(
            nodes, shares, sizes, rules, bins, place, phi, pairs,
            np.empty((largest, sizes.max(), 4)), np.empty(largest),
            np.empty((2, depths, sizes.max(), _LANES)), np.ones((depths + 1, _LANES)),
        )  # fmt: skip
        phi /= forest.ensemble.divisor
        if pairs:
            diagonal = np.arange(features)
            own = phi[:, :, diagonal, diagonal]
            phi[:, :, diagonal, diagonal] = 0
            phi = (phi + phi.swapaxes(2, 3)) / 2
            phi[:, :, diagonal, diagonal] = own - phi.sum(axis=3)
        result[rows] = phi.transpose(0, 4, 2, 3, 1).reshape(-1, *result.shape[1:])[:count]

    lanes = np.clip(_CELLS_PER_TASK // (result[0].size * _LANES), 2, 8)
    list(arrays.in_threads(explain, arrays.blocks(len(X), int(lanes) * _LANES), threads))
    return result


@kernel
def _accumulate(
    nodes: Nodes,
    shares: np.ndarray,
    sizes: np.ndarray,
    rules: np.ndarray,
    bins: np.ndarray,
    place: np.ndarray,
    phi: np.ndarray,
    pairs: bool,
    terms: np.ndarray,
    reach: np.ndarray,
    stacks: np.ndarray,
    met: np.ndarray,
) -> None:
    """Adds SHAP values to phi[:, :, 0], or with `pairs` to its diagonal, beside pair terms."""
    parent, depth, earlier, feature = nodes.parent, nodes.depth, nodes.earlier, nodes.feature
    products, sums, sets = stacks[0], stacks[1], nodes.sets
    for tree in range(len(sizes)):
        root, end, size = nodes.roots[tree], nodes.roots[tree + 1], sizes[tree]
        output = nodes.output[tree]

        # An edge replaces the factor and the coefficient that the same feature had further up.
        # Both are linear in two flags: the feature's conditions were met before, and still are.
        reach[0] = 1
        for node in range(root + 1, end):
            z_before = reach[earlier[node] - root]
            z = reach[node - root] = z_before * shares[node]
            for q in range(size):
                t = rules[0, size, q]
                before, now = t + z_before * (1 - t), t + z * (1 - t)
                terms[node - root, q, 0] = z * (1 - t) / before - shares[node]
                terms[node - root, q, 1] = t / before
                terms[node - root, q, 2] = -1 / (1 - t) - (1 - z_before) / before
                terms[node - root, q, 3] = 1 / (1 - t) + (1 - z) / now
        for q in range(size):
            for lane in range(_LANES):
                products[0, q, lane] = rules[1, size, q]

        for block in range(len(bins)):
            for node in range(root + 1, end):
                split, d, e = parent[node], depth[node], depth[earlier[node]]
                is_left, tested, at = node == split + 1, feature[split], nodes.set_at[split]
                if at >= 0:
                    for lane in range(_LANES):
                        left = sets[np.uint64(at) + bins[block, tested, lane]] > 0
                        met[d, lane] = met[e, lane] * (left == is_left)
                else:
                    low, high = nodes.low[split], nodes.high[split]
                    for lane in range(_LANES):
                        bin_ = bins[block, tested, lane]
                        met[d, lane] = met[e, lane] * (((low <= bin_) & (bin_ <= high)) == is_left)

                is_leaf = feature[node] == LEAF
                scale = nodes.value[node] if is_leaf else 1.0
                into = 1 if is_leaf else 0
                for q in range(size):
                    a, b = terms[node - root, q, 0] * scale, terms[node - root, q, 1] * scale
                    share = shares[node] * scale
                    for lane in range(_LANES):
                        ratio = share + met[e, lane] * a + met[d, lane] * b
                        stacks[into, d, q, lane] = products[d - 1, q, lane] * ratio

                done = node if is_leaf else root
                while done != root:
                    split, d, e = parent[done], depth[done], depth[earlier[done]]
                    tested, keep = place[feature[split]], 0.0 if done == split + 1 else 1.0
                    line = tested if pairs else 0
                    for q in range(size):
                        a, b = terms[done - root, q, 2], terms[done - root, q, 3]
                        for lane in range(_LANES):
                            below = sums[d, q, lane]
                            sums[d - 1, q, lane] = sums[d - 1, q, lane] + below if keep else below
                            below *= met[e, lane] * a + met[d, lane] * b
                            sums[d, q, lane] = below
                            phi[block, output, line, tested, lane] += below
                    above = split if pairs else root
                    while above != root:
                        other = place[feature[parent[above]]]
                        if other != tested:
                            up, before_up = depth[above], depth[earlier[above]]
                            for q in range(size):
                                a, b = terms[above - root, q, 2], terms[above - root, q, 3]
                                for lane in range(_LANES):
                                    weight = met[before_up, lane] * a + met[up, lane] * b
                                    phi[block, output, line, other, lane] += (
                                        sums[d, q, lane] * weight
                                    )
                        above = parent[above]
                    done = split if keep else root
