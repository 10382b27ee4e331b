"""Converts an XGBoost booster to an `Ensemble`, the library-neutral form of a tree model.

The booster is read from its JSON format. XGBoost sends a row left if `float32(x) < threshold`,
while a converted tree tests `x <= threshold` in float64, so the thresholds are adjusted. At a
categorical split, XGBoost lists the categories that go right.
"""

import json
from typing import Any

import numpy as np

from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported, after_float32_cast
from xaudit.models.trees.links import Link, invert_link

_LINK_OF_OBJECTIVE: dict[str, Link] = {
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:absoluteerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "rank:pairwise": "identity",
    "rank:ndcg": "identity",
    "rank:map": "identity",
    "binary:logitraw": "identity",
    "binary:logistic": "sigmoid",
    "reg:logistic": "sigmoid",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "multi:softprob": "softmax",
}
_FLOAT32_PRECISION = 1e-5  # XGBoost adds up its trees in float32.


def convert(booster: Any) -> Ensemble:
    """Return the booster as an Ensemble, or raise Unsupported if that cannot be exact."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective = learner["objective"]["name"]
    boosting = learner["gradient_booster"]
    if objective not in _LINK_OF_OBJECTIVE or boosting["name"] == "gblinear":
        raise Unsupported(
            f"{boosting['name']} with the objective {objective} cannot be read as a plain sum "
            "of trees"
        )
    link = _LINK_OF_OBJECTIVE[objective]
    # The booster "dart" may wrap a plain one, and gives each tree a weight. Those weights lie
    # beside the model in XGBoost 3.2, and inside it in 3.4.
    model = boosting.get("gbtree", boosting)["model"]
    tree_weights = (boosting | model).get("weight_drop") or [1.0] * len(model["trees"])
    trees = [
        _convert_tree(tree, output, weight)
        for tree, output, weight in zip(model["trees"], model["tree_info"], tree_weights)
    ]
    offset = _base_margin(learner["learner_model_param"], link)
    return Ensemble(trees=trees, offset=offset, link=link, precision=_FLOAT32_PRECISION)


def _base_margin(model_params: dict[str, str], link: Link) -> np.ndarray:
    """Return the margin [output] that the trees are added to."""
    # The base score is one number before XGBoost 3.1, and a list in brackets from then on.
    base_scores = np.ravel(np.float32(json.loads(model_params["base_score"])))
    margins = [invert_link(link, float(score)) for score in base_scores]
    output_count = max(int(model_params["num_class"]), 1)
    return np.zeros(output_count) + margins


def _convert_tree(tree: dict[str, Any], output: int, weight: float) -> Tree:
    """Return one tree of the JSON model, with the values of its leaves times `weight`."""
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Unsupported("its leaves hold vectors")
    left = np.array(tree["left_children"])
    is_leaf = left < 0
    # This list holds the threshold of each split, and the value of each leaf.
    conditions = np.array(tree["split_conditions"], np.float32)
    largest_going_left = np.nextafter(conditions, np.float32(-np.inf)).astype(float)
    return Tree(
        column=np.where(is_leaf, LEAF, tree["split_indices"]),
        threshold=after_float32_cast(largest_going_left),
        missing_left=np.array(tree["default_left"], bool),
        left=left,
        right=np.array(tree["right_children"]),
        value=np.where(is_leaf, conditions.astype(float) * weight, 0),
        cover=np.array(tree["sum_hessian"], float),
        output=output,
        listed=_right_categories(tree),
        listed_left=False,
    )


def _right_categories(tree: dict[str, Any]) -> dict[int, np.ndarray]:
    """Return the codes that go right at each categorical split. The tree has them in one list."""
    segments = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"])
    return {
        node: np.array(tree["categories"][start : start + size]) for node, start, size in segments
    }
