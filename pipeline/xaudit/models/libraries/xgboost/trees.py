"""Reads XGBoost's JSON model. It compares `x < t` in float32, and listed categories go right."""

import json
from typing import Any

import numpy as np

from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported, after_float32_cast
from xaudit.models.trees.links import Link, invert_link

_IDENTITY = (
    "squarederror",
    "squaredlogerror",
    "absoluteerror",
    "pseudohubererror",
    "quantileerror",
)
_LINKS: dict[str, Link] = {
    **{f"reg:{name}": "identity" for name in _IDENTITY},
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), "identity"),
    "multi:softprob": "softmax",
}


def convert(booster: Any) -> Ensemble:
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, boosting = learner["objective"]["name"], learner["gradient_booster"]
    if objective not in _LINKS or boosting["name"] == "gblinear":
        raise Unsupported(f"{boosting['name']} with the objective {objective} has no flat form")
    model = boosting.get("gbtree", boosting)["model"]
    # Dart's weights sit beside the model in XGBoost 3.2 and inside it in 3.4.
    scales = (boosting | model).get("weight_drop") or [1.0] * len(model["trees"])
    link, settings = _LINKS[objective], learner["learner_model_param"]
    # One number before XGBoost 3.1, a bracketed list since.
    scores = np.ravel(np.float32(json.loads(settings["base_score"])))
    offset = [invert_link(link, float(score)) for score in scores]
    return Ensemble(
        trees=[_tree(*parts) for parts in zip(model["trees"], model["tree_info"], scales)],
        offset=np.zeros(max(int(settings["num_class"]), 1)) + offset,
        link=link,
        precision=1e-5,
    )


def _tree(nodes: dict[str, Any], output: int, scale: float) -> Tree:
    if int(nodes["tree_param"]["size_leaf_vector"]) > 1:
        raise Unsupported("its leaves hold vectors")
    left = np.array(nodes["left_children"])
    conditions = np.array(nodes["split_conditions"], np.float32)
    spans = zip(nodes["categories_nodes"], nodes["categories_segments"], nodes["categories_sizes"])
    return Tree(
        column=np.where(left < 0, LEAF, nodes["split_indices"]),
        threshold=after_float32_cast(np.nextafter(conditions, np.float32(-np.inf)).astype(float)),
        missing_left=np.array(nodes["default_left"], bool),
        left=left,
        right=np.array(nodes["right_children"]),
        value=np.where(left < 0, conditions.astype(float) * scale, 0),
        cover=np.array(nodes["sum_hessian"], float),
        output=output,
        listed={node: np.array(nodes["categories"][at : at + size]) for node, at, size in spans},
        listed_left=False,
    )
