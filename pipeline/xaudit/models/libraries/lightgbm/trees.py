"""Converts a LightGBM booster to an `Ensemble`, the library-neutral form of a tree model.

The booster is read from its text format, because its JSON dump loses infinite thresholds. That
text has a header and then one block per tree, each with lines of the form `key=value`. A tree's
values are lists with one entry per split, or one per leaf.

Each list is read for all trees at once, which is much faster than tree by tree.

LightGBM numbers splits and leaves apart. In a converted tree the splits come first, and the
leaves follow them.
"""

import itertools
from typing import Any

import numpy as np

from xaudit.models.trees.flat import LEAF, ZERO, Ensemble, Tree, Unsupported, bits_set
from xaudit.models.trees.links import Link

_LINK_OF_OBJECTIVE: dict[str, Link] = {
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "binary": "sigmoid",
    "multiclassova": "sigmoid",
    "cross_entropy": "sigmoid",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "cross_entropy_lambda": "softplus",
    "multiclass": "softmax",
}

# A split's `decision_type` is a bit field. It has two flags, and then two bits for its kind of
# missing value.
_IS_CATEGORICAL_BIT = 0b0001
_DEFAULT_LEFT_BIT = 0b0010
_MISSING_KIND_BITS = 0b1100
_NOTHING_IS_MISSING = 0b0000
_ZERO_IS_MISSING = 0b0100


def convert(booster: Any) -> Ensemble:
    """Return the booster as an Ensemble, or raise Unsupported if that cannot be exact."""
    text, _, _ = booster.model_to_string().partition("\nend of trees")
    header, *tree_blocks = [_parse_block(block) for block in text.split("\nTree=")]
    objective, *options = header.get("objective", "custom").split()
    if objective not in _LINK_OF_OBJECTIVE:
        raise Unsupported(f"the objective {objective} has no link function that xaudit knows")
    output_count = int(header["num_tree_per_iteration"])
    trees = _convert_trees(tree_blocks, output_count, leaf_factor=_sigmoid_slope(options))
    is_random_forest = "average_output" in header
    return Ensemble(
        trees=trees,
        offset=np.zeros(output_count),
        # With `reg_sqrt`, the trees are fitted to the square root of the target.
        link="signed_square" if "sqrt" in options else _LINK_OF_OBJECTIVE[objective],
        divisor=len(trees) // output_count if is_random_forest else 1,
    )


def _parse_block(block: str) -> dict[str, str]:
    """Return the value of each `key=value` line. A line without a value gives an empty one."""
    pairs = (line.partition("=") for line in block.split("\n"))
    return {key: value for key, _, value in pairs}


def _sigmoid_slope(objective_options: list[str]) -> float:
    """Return the factor by which the raw score is multiplied before the sigmoid."""
    for option in objective_options:
        if option.startswith("sigmoid:"):
            return float(option.removeprefix("sigmoid:"))
    return 1.0


def _numbers(blocks: list[dict[str, str]], key: str, dtype: type = float) -> np.ndarray:
    """Return the trees' lists of numbers under this key, one after another."""
    text = " ".join(block.get(key, "") for block in blocks).strip()
    return np.fromstring(text, dtype, sep=" ")


def _convert_trees(
    blocks: list[dict[str, str]], output_count: int, leaf_factor: float
) -> list[Tree]:
    """Return the tree in each block, with the values of its leaves multiplied by `leaf_factor`."""
    if any(block.get("is_linear") == "1" for block in blocks):
        raise Unsupported("its leaves hold linear models")
    leaf_counts = _numbers(blocks, "num_leaves", int)
    split_counts = leaf_counts - 1
    run_lengths = np.column_stack([split_counts, leaf_counts]).ravel()
    is_split = np.repeat(np.tile([True, False], len(blocks)), run_lengths)

    def by_node(by_split: np.ndarray, for_leaves: float | np.ndarray) -> np.ndarray:
        """Return an array by the nodes of all trees, from the splits' values and the leaves'."""
        values = np.empty(len(is_split), by_split.dtype)
        values[is_split] = by_split
        values[~is_split] = for_leaves
        return values

    def child_nodes(key: str) -> np.ndarray:
        """Return each node's child on one side. LightGBM writes leaf k as ~k, which is -k - 1."""
        children = _numbers(blocks, key, int)
        first_leaves = np.repeat(split_counts, split_counts)
        return by_node(np.where(children < 0, first_leaves + ~children, children), LEAF)

    decision_types = by_node(_numbers(blocks, "decision_type", int), 0)
    is_categorical = (decision_types & _IS_CATEGORICAL_BIT) > 0
    missing_kinds = decision_types & _MISSING_KIND_BITS
    stated_thresholds = by_node(_numbers(blocks, "threshold"), 0)
    thresholds = np.where(is_split, _move_out_of_zero_band(stated_thresholds), 0)
    # Where training saw no missing value, LightGBM compares a missing one as 0.
    default_left = (decision_types & _DEFAULT_LEFT_BIT) > 0
    has_no_missing = missing_kinds == _NOTHING_IS_MISSING
    missing_left = np.where(has_no_missing, stated_thresholds >= 0, default_left)
    # At a split on categories, a missing value always goes right.
    missing_left &= is_split & ~is_categorical
    zero_is_missing = (missing_kinds == _ZERO_IS_MISSING) & ~is_categorical
    columns = by_node(_numbers(blocks, "split_feature", int), LEAF)
    left = child_nodes("left_child")
    right = child_nodes("right_child")
    values = by_node(np.zeros(split_counts.sum()), _numbers(blocks, "leaf_value") * leaf_factor)
    # A lone leaf may have no count.
    counted = [
        block if count else {"leaf_count": "1"} for block, count in zip(blocks, split_counts)
    ]
    covers = by_node(_numbers(counted, "internal_count"), _numbers(counted, "leaf_count"))

    tree_starts = np.cumsum([0, *(split_counts + leaf_counts)])
    nodes_by_tree = itertools.starmap(slice, itertools.pairwise(tree_starts.tolist()))
    return [
        Tree(
            column=columns[nodes],
            threshold=thresholds[nodes],
            missing_left=missing_left[nodes],
            left=left[nodes],
            right=right[nodes],
            value=values[nodes],
            cover=covers[nodes],
            output=number % output_count,
            listed=_left_categories(block, stated_thresholds[nodes], is_categorical[nodes]),
            zero_is_missing=frozenset(zero_is_missing[nodes].nonzero()[0].tolist()),
        )
        for number, (block, nodes) in enumerate(zip(blocks, nodes_by_tree))
    ]


def _move_out_of_zero_band(thresholds: np.ndarray) -> np.ndarray:
    """Return thresholds that do not divide the values from -ZERO to ZERO.

    LightGBM reads all of those values as 0, so they must take the same side of every split.
    """
    edge_of_band = np.where(thresholds < 0, np.nextafter(-ZERO, -1), ZERO)
    return np.where(np.abs(thresholds) <= ZERO, edge_of_band, thresholds)


def _left_categories(
    block: dict[str, str], thresholds: np.ndarray, is_categorical: np.ndarray
) -> dict[int, np.ndarray]:
    """Return the codes that go left at each categorical split.

    A tree stores all of its bitsets in one list of words. The "threshold" of a categorical split
    is the number of its bitset.
    """
    if "cat_threshold" not in block:
        return {}
    words = _numbers([block], "cat_threshold", int)
    starts = _numbers([block], "cat_boundaries", int)
    codes_by_node = {}
    for node in np.flatnonzero(is_categorical).tolist():
        bitset = int(thresholds[node])
        codes_by_node[node] = bits_set(words[starts[bitset] : starts[bitset + 1]])
    return codes_by_node
