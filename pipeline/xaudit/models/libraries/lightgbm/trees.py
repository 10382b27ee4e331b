"""Reads LightGBM's text model, which unlike its JSON dump keeps infinite thresholds."""

from typing import Any

import numpy as np

from xaudit.models.trees.flat import LEAF, ZERO, Ensemble, Tree, Unsupported, bits_set
from xaudit.models.trees.links import Link

_IDENTITY = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LINKS: dict[str, Link] = {
    **dict.fromkeys(_IDENTITY, "identity"),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), "sigmoid"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "cross_entropy_lambda": "softplus",
    "multiclass": "softmax",
}
_CATEGORY_BIT, _DEFAULT_LEFT_BIT = 1, 2
_MISSING_NONE, _MISSING_ZERO = 0, 1


def convert(booster: Any) -> Ensemble:
    text = booster.model_to_string().split("\nend of trees")[0]
    header, *trees = map(_fields, text.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    if objective not in _LINKS:
        raise Unsupported(f"the objective {objective} has no known link")
    slope = next((float(o.split(":")[1]) for o in options if o.startswith("sigmoid:")), 1.0)
    outputs = int(header["num_tree_per_iteration"])
    return Ensemble(
        trees=[_tree(fields, index % outputs, slope) for index, fields in enumerate(trees)],
        offset=np.zeros(outputs),
        link="signed_square" if "sqrt" in options else _LINKS[objective],
        divisor=len(trees) // outputs if "average_output" in header else 1,
    )


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str], output: int, slope: float) -> Tree:
    if fields.get("is_linear") == "1":
        raise Unsupported("its leaves hold linear models")

    def numbers(key: str, kind: type = float) -> np.ndarray:
        return np.array(fields.get(key, "").split(), kind)

    values = numbers("leaf_value") * slope
    splits = len(values) - 1

    def with_leaves(by_split: np.ndarray, filler: float) -> np.ndarray:
        return np.concatenate([by_split, np.full(len(values), filler, by_split.dtype)])

    def children(key: str) -> np.ndarray:
        child = numbers(key, int)
        return with_leaves(np.where(child < 0, splits + ~child, child), LEAF)

    decision, threshold = numbers("decision_type", int), numbers("threshold")
    by_category, missing_type = decision & _CATEGORY_BIT > 0, decision >> 2 & 3
    words, bounds = numbers("cat_threshold", int), numbers("cat_boundaries", int)
    listed = {
        int(node): bits_set(words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]])
        for node in np.flatnonzero(by_category)
    }
    # Where training saw no missing value, a missing one is compared as 0.
    missing_left = np.where(
        missing_type == _MISSING_NONE, threshold >= 0, decision & _DEFAULT_LEFT_BIT > 0
    )
    outside_zero = np.where(threshold < 0, np.nextafter(-ZERO, -1), ZERO)
    counts = np.concatenate([numbers("internal_count"), numbers("leaf_count")])
    return Tree(
        column=with_leaves(numbers("split_feature", int), LEAF),
        threshold=with_leaves(np.where(np.abs(threshold) <= ZERO, outside_zero, threshold), 0),
        missing_left=with_leaves(missing_left & ~by_category, False),
        left=children("left_child"),
        right=children("right_child"),
        value=np.concatenate([np.zeros(splits), values]),
        cover=counts if splits else np.ones(1),
        output=output,
        listed=listed,
        zero_is_missing=frozenset(
            np.flatnonzero((missing_type == _MISSING_ZERO) & ~by_category).tolist()
        ),
    )
