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
from xaudit.trees.patterns import Patterns

_LANES = 128
_TREE_GROUPS, _FEWEST_TREES = 4, 16
_CELLS_PER_BLOCK = 2**21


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
    result, run = np.zeros((*X.shape, forest.outputs)), _Quadrature(forest)

    def explain(work: tuple[slice, np.ndarray, slice]) -> np.ndarray:
        _, bins, group = work
        phi = np.zeros((forest.outputs, *bins.shape))
        for tree in range(group.start, group.stop):
            patterns, output = Patterns.of(forest, tree, bins), forest.nodes.output[tree]
            line, lines = patterns.places(len(bins)), len(patterns.features)
            found = np.zeros(
                (-(-patterns.bins.shape[1] // _LANES), forest.outputs, 1, lines, _LANES)
            )
            if lines:
                run(range(tree, tree + 1), patterns.bins, line, line, found, pairs=False)
                by_line = np.ascontiguousarray(found[:, output, 0].swapaxes(0, 1))
                patterns.add_to(phi[output], by_line.reshape(lines, -1))
        return phi

    # Large blocks repeat patterns more often, so threads share out the trees before the rows.
    # No row's values depend on its block.
    trees = len(forest.nodes.output)
    groups = arrays.blocks(trees, max(-(-trees // _TREE_GROUPS), _FEWEST_TREES))
    shares = -(-threads // len(groups))
    size = min(-(-len(X) // shares), _CELLS_PER_BLOCK // (X.shape[1] * forest.outputs))
    blocks = arrays.blocks(len(X), size)
    for batch in arrays.blocks(len(blocks), shares):
        binned = [(rows, forest.bins(X[rows])) for rows in blocks[batch]]
        works = [(rows, bins, group) for rows, bins in binned for group in groups]
        for (rows, _, _), phi in zip(works, arrays.in_threads(explain, works, threads)):
            result[rows] += phi.T
    result /= forest.ensemble.divisor
    return result


def interactions(forest: Forest, X: np.ndarray, among: list[int], threads: int) -> np.ndarray:
    """[row, feature, feature, output] for the features `among`; the diagonal is the main effect."""
    count, run = len(among), _Quadrature(forest)
    place = np.full(X.shape[1], count)  # all other features share one spare line
    place[among], diagonal = np.arange(count), np.arange(count + 1)
    result = np.zeros((len(X), count, count, forest.outputs))

    def explain(rows: slice) -> None:
        bins, trees = forest.bins(X[rows]), range(len(forest.nodes.output))
        phi = np.zeros((-(-bins.shape[1] // _LANES), forest.outputs, count + 1, count + 1, _LANES))
        run(trees, bins, np.arange(len(bins)), place, phi, pairs=True)
        own = phi[:, :, diagonal, diagonal]
        phi[:, :, diagonal, diagonal] = 0
        phi = (phi + phi.swapaxes(2, 3)) / 2
        phi[:, :, diagonal, diagonal] = own - phi.sum(axis=3)
        by_row = phi[:, :, :count, :count].transpose(0, 4, 2, 3, 1).reshape(-1, *result.shape[1:])
        result[rows] = by_row[: bins.shape[1]] / forest.ensemble.divisor

    list(arrays.in_threads(explain, arrays.blocks(len(X), 2 * _LANES), threads))
    return result


def _shares(nodes: Nodes, children: np.ndarray) -> np.ndarray:
    """Of the two siblings' cover, since a float32 parent need not equal their sum."""
    parents = nodes.parent[children]
    return nodes.cover[children] / (nodes.cover[parents + 1] + nodes.cover[nodes.right[parents]])


@cache
def _rules(most: int) -> np.ndarray:
    """[point or weight, rule size, index] on [0, 1]."""
    rules = np.zeros((2, most + 1, most))
    for size in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[:, size, :size] = (points + 1) / 2, weights / 2
    return rules


class _Quadrature:
    def __init__(self, forest: Forest) -> None:
        self.nodes = nodes = forest.nodes
        self.shares = np.ones(len(nodes.cover))
        self.shares[nodes.depth > 0] = _shares(nodes, np.flatnonzero(nodes.depth > 0))
        self.sizes = (np.maximum.reduceat(nodes.distinct, nodes.roots[:-1]) + 1) // 2
        self.rules = _rules(int(self.sizes.max()))
        self.depths, self.largest = nodes.depth.max() + 1, np.diff(nodes.roots).max()

    def __call__(
        self,
        trees: range,
        bins: np.ndarray,
        line: np.ndarray,
        place: np.ndarray,
        phi: np.ndarray,
        pairs: bool,
    ) -> None:
        """A feature's bins are `bins[line[feature]]`, and its share goes to `place[feature]`."""
        padded, points = np.zeros((len(bins), len(phi) * _LANES), np.uint32), self.rules.shape[2]
        padded[:, : bins.shape[1]] = bins
        blocks = np.ascontiguousarray(padded.reshape(len(bins), -1, _LANES).swapaxes(0, 1))
        stacks = arrays.aligned((2, self.depths, points, _LANES), np.float64)
        met = arrays.aligned((self.depths + 1, _LANES), np.float64)
        met[0] = 1
        _accumulate(
            self.nodes, trees.start, trees.stop, self.shares, self.sizes, self.rules, blocks, line,
            place, phi, pairs, np.empty((self.largest, points, 4)), np.empty(self.largest), stacks,
            met,
        )  # fmt: skip


@kernel
def _accumulate(
    nodes: Nodes,
    first_tree: int,
    last_tree: int,
    shares: np.ndarray,
    sizes: np.ndarray,
    rules: np.ndarray,
    bins: np.ndarray,
    line_of: np.ndarray,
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
    for tree in range(first_tree, last_tree):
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
                is_left, tested, at = (
                    node == split + 1,
                    line_of[feature[split]],
                    nodes.set_at[split],
                )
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
