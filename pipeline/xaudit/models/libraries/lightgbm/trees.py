"""Converts a LightGBM booster to an `Ensemble`, the library-neutral form of a tree model.

The booster is read from its text format, because its JSON dump loses infinite thresholds. That
text has a header and then one block per tree, each with lines of the form `key=value`. A tree's
values are lists with one entry per split, or one per leaf.

LightGBM numbers splits and leaves apart. In a converted tree the splits come first, and the
leaves follow them.
"""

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
        raise Unsupported(f"the objective {objective} has no known link")
    output_count = int(header["num_tree_per_iteration"])
    slope = _sigmoid_slope(options)
    trees = [
        _convert_tree(block, output=number % output_count, leaf_factor=slope)
        for number, block in enumerate(tree_blocks)
    ]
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


def _numbers(block: dict[str, str], key: str, dtype: type = float) -> np.ndarray:
    """Return a tree's list of numbers under this key, which is empty if the key is absent."""
    return np.array(block.get(key, "").split(), dtype)


def _convert_tree(block: dict[str, str], output: int, leaf_factor: float) -> Tree:
    """Return the tree in a block, with the values of its leaves multiplied by `leaf_factor`."""
    if block.get("is_linear") == "1":
        raise Unsupported("its leaves hold linear models")
    leaf_values = _numbers(block, "leaf_value") * leaf_factor
    split_count = len(leaf_values) - 1

    def by_node(by_split: np.ndarray, for_leaves: float) -> np.ndarray:
        """Return an array by split, extended with the same value for every leaf."""
        return np.concatenate([by_split, np.full(len(leaf_values), for_leaves, by_split.dtype)])

    def child_nodes(key: str) -> np.ndarray:
        """Return each node's child on one side. LightGBM writes leaf k as ~k, which is -k - 1."""
        children = _numbers(block, key, int)
        return by_node(np.where(children < 0, split_count + ~children, children), LEAF)

    decision_types = _numbers(block, "decision_type", int)
    is_categorical = (decision_types & _IS_CATEGORICAL_BIT) > 0
    missing_kinds = decision_types & _MISSING_KIND_BITS
    thresholds = _numbers(block, "threshold")
    # Where training saw no missing value, LightGBM compares a missing one as 0.
    default_left = (decision_types & _DEFAULT_LEFT_BIT) > 0
    missing_left = np.where(missing_kinds == _NOTHING_IS_MISSING, thresholds >= 0, default_left)
    zero_is_missing = (missing_kinds == _ZERO_IS_MISSING) & ~is_categorical
    row_counts = np.concatenate([_numbers(block, "internal_count"), _numbers(block, "leaf_count")])
    return Tree(
        column=by_node(_numbers(block, "split_feature", int), LEAF),
        threshold=by_node(_move_out_of_zero_band(thresholds), 0),
        # At a split on categories, a missing value always goes right.
        missing_left=by_node(missing_left & ~is_categorical, False),
        left=child_nodes("left_child"),
        right=child_nodes("right_child"),
        value=np.concatenate([np.zeros(split_count), leaf_values]),
        cover=row_counts if split_count else np.ones(1),  # A lone leaf may have no count.
        output=output,
        listed=_left_categories(block, thresholds, is_categorical),
        zero_is_missing=frozenset(np.flatnonzero(zero_is_missing).tolist()),
    )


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
    words = _numbers(block, "cat_threshold", int)
    starts = _numbers(block, "cat_boundaries", int)
    codes_by_node = {}
    for node in np.flatnonzero(is_categorical).tolist():
        bitset = int(thresholds[node])
        codes_by_node[node] = bits_set(words[starts[bitset] : starts[bitset + 1]])
    return codes_by_node
