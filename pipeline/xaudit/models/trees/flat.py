"""The one form into which every library's tree models are converted.

A Tree is a set of flat arrays with one entry for each node, and an Ensemble adds up the leaves that
a row reaches in its trees. That sum is the margin, or raw score, which a link function turns into
the prediction. Whatever rule a library has, a numeric split here sends a row left if
`x <= threshold` in float64.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from xaudit.models.trees.links import Link

LEAF = -1  # A leaf has this in place of the column that a split tests.
ZERO = float(np.float32(1e-35))  # LightGBM reads anything this close to 0 as 0.


class Unsupported(Exception):
    """The model has no exact fast form, so it must be explained through its own predictions."""


class _ProofFailed(Exception):
    """A split violates the order that `is_provably_monotone` looks for."""


@dataclass(frozen=True)
class Tree:
    """One tree, as arrays by node. Node 0 is the root."""

    column: np.ndarray  # the estimator's input that the node tests, or LEAF
    threshold: np.ndarray
    missing_left: np.ndarray  # whether a missing value goes left
    left: np.ndarray  # the node's left child
    right: np.ndarray
    value: np.ndarray  # what the node adds to the margin, if it is a leaf
    cover: np.ndarray  # the weight of the training rows that reached the node
    output: int = 0  # the margin that the tree adds to
    # A split on categories lists some codes, by node. All other codes take the other side.
    listed: dict[int, np.ndarray] = field(default_factory=dict)
    listed_left: bool = True  # whether the listed codes are those that go left
    zero_is_missing: frozenset[int] = frozenset()  # the nodes that treat 0 as a missing value

    def goes_left(self, node: int, values: np.ndarray) -> np.ndarray:
        """Return whether each of these values of the node's column goes to its left child."""
        missing = np.isnan(values)
        if node in self.zero_is_missing:
            missing |= np.abs(values) <= ZERO
        if node in self.listed:
            left = np.isin(values, self.listed[node]) == self.listed_left
        else:
            left = values <= self.threshold[node]
        return np.where(missing, self.missing_left[node], left)


@dataclass(frozen=True)
class Ensemble:
    """A tree model, whose prediction is `link(offset + sum of the leaves reached / divisor)`."""

    trees: list[Tree]
    offset: np.ndarray  # by output
    link: Link = "identity"
    divisor: int = 1  # the number of trees for a forest that averages them, and 1 for a booster
    precision: float = 1e-9  # how closely it can match the library, which may sum in float32


def is_provably_monotone(tree: Tree, column: int, sign: int) -> bool:
    """Return whether the tree provably never falls (`sign` 1) or rises (-1) with the column.

    The proof is that, at each split on the column, no leaf on the left has a greater value times
    `sign` than any leaf on the right. False only means that this proof fails.
    """

    def value_range(node: int) -> tuple[float, float]:
        """Return the least and the greatest signed value below the node, or raise _ProofFailed."""
        if tree.column[node] == LEAF:
            value = sign * tree.value[node]
            return value, value
        left_min, left_max = value_range(tree.left[node])
        right_min, right_max = value_range(tree.right[node])
        is_ordered = node not in tree.listed and node not in tree.zero_is_missing
        if tree.column[node] == column and not (is_ordered and left_max <= right_min):
            raise _ProofFailed
        return min(left_min, right_min), max(left_max, right_max)

    try:
        value_range(0)
    except (_ProofFailed, RecursionError):
        return False
    return True


def in_class_order(ensemble: Ensemble, order: list[int] | None) -> Ensemble:
    """Return the same model with its output k taken from class `order[k]`.

    An `order` of None means that the classes are in the right order already.
    """
    if order is None or order == sorted(order):
        return ensemble
    if len(ensemble.offset) > 1:
        trees = [replace(tree, output=order.index(tree.output)) for tree in ensemble.trees]
        return replace(ensemble, trees=trees, offset=ensemble.offset[order])
    # Two classes trade places, so a probability p becomes 1 - p, and log-odds change their sign.
    trees = [replace(tree, value=-tree.value) for tree in ensemble.trees]
    sum_of_both_margins = 1 if ensemble.link == "identity" else 0
    return replace(ensemble, trees=trees, offset=sum_of_both_margins - ensemble.offset)


def renumbered(ensemble: Ensemble, columns: np.ndarray) -> Ensemble:
    """Return the same model with its input j moved to position `columns[j]`."""
    new_column = np.append(columns, LEAF)  # LEAF is -1, so it picks this last entry.
    trees = [replace(tree, column=new_column[tree.column]) for tree in ensemble.trees]
    return replace(ensemble, trees=trees)


def given_inputs(ensemble: Ensemble, value_of_input: dict[int, float]) -> Ensemble:
    """Return the same model with covers by which these inputs always have these values."""
    if not value_of_input:
        return ensemble
    trees = []
    for tree in ensemble.trees:
        cover = tree.cover.copy()
        for node in np.flatnonzero(np.isin(tree.column, list(value_of_input))).tolist():
            goes_left = tree.goes_left(node, np.array([value_of_input[tree.column[node]]]))[0]
            cover[tree.right[node] if goes_left else tree.left[node]] = 0
        trees.append(replace(tree, cover=cover))
    return replace(ensemble, trees=trees)


def after_float32_cast(threshold: np.ndarray) -> np.ndarray:
    """Return the t for which `x <= t` in float64 means `float32(x) <= threshold`.

    Some libraries cast their inputs to float32 before they compare. The result lies halfway
    between the float32 values on either side of the threshold, since the cast rounds to the nearer.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (below.astype(float) + above.astype(float)) / 2
        halfway_rounds_down = halfway.astype(np.float32) == below
    return np.where(halfway_rounds_down, halfway, np.nextafter(halfway, -np.inf))


def bits_set(words: np.ndarray) -> np.ndarray:
    """Return the positions of the set bits in an array of 32-bit words, lowest bit first."""
    little_endian_bytes = words.astype("<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(little_endian_bytes, bitorder="little"))
