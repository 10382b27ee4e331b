"""Reads CatBoost's JSON model, whether its trees are symmetric or not."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from xaudit.models.standalone.booster_facts import catboost_loss
from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported, after_float32_cast
from xaudit.models.trees.links import Link

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll"), "sigmoid"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    "MultiClass": "softmax",
}


def convert(model: Any) -> Ensemble:
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        raise Unsupported("CatBoost splits on statistics of its levels, and of their combinations")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := Path(folder, "model.json"), format="json")
        stored = json.loads(path.read_bytes())
    features = stored["features_info"].get("float_features", [])
    gaps_right = {f["feature_index"]: f["nan_value_treatment"] == "AsTrue" for f in features}
    scale, offset = stored["scale_and_bias"]
    roots = stored.get("trees") or [_nested(tree) for tree in stored["oblivious_trees"]]
    trees = [tree for root in roots for tree in _trees(root, gaps_right, scale)]
    loss = catboost_loss(model)
    if loss == "RMSEWithUncertainty":  # Its second output is the spread.
        trees = [tree for tree in trees if tree.output == 0]
        offset = offset[:1]
    return Ensemble(trees, np.array(offset, float), _LINKS.get(loss, "identity"))


def _nested(tree: dict, depth: int = 0, leaf: int = 0) -> dict:
    """A symmetric tree as any other. Its last split is the root, and a leaf's highest bit."""
    splits, weights = tree["splits"] or [], tree["leaf_weights"]
    if depth == len(splits):
        outputs = len(tree["leaf_values"]) // len(weights)
        values = tree["leaf_values"][leaf * outputs : (leaf + 1) * outputs]
        return {"value": values, "weight": weights[leaf]}
    left, right = (_nested(tree, depth + 1, 2 * leaf + side) for side in (0, 1))
    return {"split": splits[-1 - depth], "left": left, "right": right}


def _trees(root: dict, gaps_right: dict[int, bool], scale: float) -> list[Tree]:
    """One for each output."""
    nodes, children = [root], []
    for node in nodes:  # it grows as it is read
        children.append(len(nodes) if "split" in node else LEAF)
        nodes += [node["left"], node["right"]] if "split" in node else []
    left, splits = np.array(children), [node.get("split", {}) for node in nodes]
    cover = np.array([node.get("weight", 0.0) for node in nodes], float)
    for at in np.flatnonzero(left != LEAF)[::-1]:
        cover[at] = cover[left[at]] + cover[left[at] + 1]
    values = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    for at in np.flatnonzero(left == LEAF):
        values[at] = nodes[at]["value"]
    column = np.array([split.get("float_feature_index", LEAF) for split in splits])
    borders = np.array([split.get("border", 0) for split in splits], np.float32).astype(float)
    missing_left = np.array([not gaps_right.get(at) for at in column])
    shape = column, after_float32_cast(borders), missing_left, left, left + (left != LEAF)
    return [Tree(*shape, own * scale, cover, output) for output, own in enumerate(values.T)]
