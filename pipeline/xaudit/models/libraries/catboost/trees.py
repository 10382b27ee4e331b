"""Converts a CatBoost model to an `Ensemble`, the library-neutral form of a tree model.

The model is read from its JSON format, which has two kinds of tree. A general tree is a nested
mapping, in which a node has either "split", "left" and "right", or a leaf's "value" and "weight".
A symmetric, or oblivious, tree uses the same split for all nodes at one depth, and is stored as a
list of splits and a list of leaves. It is first expanded to the nested kind.

CatBoost splits a categorical column on a statistic of each level, which is looked up by a hash of
the level's text. Those steps are not repeated here. Instead, each such split gets an input of its
own, which is 1 if a row goes right. CatBoost itself supplies that, as one bit of the number of the
leaf that the row reaches. Probing then finds the set of levels that go right.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from xaudit.models.standalone.booster_facts import catboost_loss
from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported, after_float32_cast
from xaudit.models.trees.links import Link

# Every other loss has the identity link.
_LINK_OF_LOSS: dict[str, Link] = {
    "Logloss": "sigmoid",
    "CrossEntropy": "sigmoid",
    "Focal": "sigmoid",
    "MultiClassOneVsAll": "sigmoid",
    "Poisson": "exp",
    "Tweedie": "exp",
    "MultiClass": "softmax",
}
_MOST_DEPTH = 16  # CatBoost allows no more splits in a symmetric tree.


def convert(model: Any) -> Ensemble:
    """Return the model as an Ensemble, or raise Unsupported if that cannot be exact."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported("CatBoost derives its own features from text columns")
    description = _to_json(model)
    features = description["features_info"]
    if any(len(statistic["elements"]) > 1 for statistic in features.get("ctrs", [])):
        raise Unsupported("CatBoost splits on combinations of its columns")
    if description.get("trees") and model.get_cat_feature_indices():
        raise Unsupported("CatBoost splits on levels in trees that are not symmetric")
    numbers = features.get("float_features", [])
    input_of_number = {column["feature_index"]: column["flat_feature_index"] for column in numbers}
    missing_right_columns = [
        column["flat_feature_index"]
        for column in numbers
        if column["nan_value_treatment"] == "AsTrue"
    ]
    _add_inputs_of_level_splits(description, len(model.feature_names_))
    scale, offset = description["scale_and_bias"]
    roots = description.get("trees")
    if not roots:
        roots = [_expand_symmetric(tree) for tree in description["oblivious_trees"]]
    trees = []
    for root in roots:
        trees += _convert_tree(root, input_of_number, missing_right_columns, scale)
    if catboost_loss(model) == "RMSEWithUncertainty":
        # The first output is the mean, and the second the spread.
        trees = [tree for tree in trees if tree.output == 0]
        offset = offset[:1]
    return Ensemble(trees, np.array(offset, float), link_of(model))


def sides_of_level_splits(model: Any, design: Any, inputs: np.ndarray) -> np.ndarray:
    """Return these inputs [row, input] of splits on levels, which are 1 for going right."""
    trees, depths = np.divmod(inputs // len(model.feature_names_) - 1, _MOST_DEPTH)
    leaves = model.calc_leaf_indexes(design, ntree_end=int(trees.max()) + 1, thread_count=1)
    return (leaves[:, trees] >> depths.astype(leaves.dtype)) & 1


def _add_inputs_of_level_splits(description: dict[str, Any], column_count: int) -> None:
    """Give each split on levels the number of its "input".

    Divided by the number of columns, that leaves the split's column as the remainder. The quotient
    says in which tree, and at which place, the split first occurs.
    """
    column_of_split = _columns_of_splits(description["features_info"])
    input_of_split: dict[int, int] = {}
    for tree_number, tree in enumerate(description.get("oblivious_trees", [])):
        for place, split in enumerate(tree["splits"] or []):
            if "float_feature_index" not in split:
                number = split["split_index"]
                first_use = 1 + tree_number * _MOST_DEPTH + place
                own_input = first_use * column_count + column_of_split[number]
                split["input"] = input_of_split.setdefault(number, own_input)
                split["border"] = 0.5


def _columns_of_splits(features: dict[str, Any]) -> list[int]:
    """Return the column of each split in CatBoost's numbering: numbers, levels, then statistics."""
    columns = []
    for number in features.get("float_features", []):
        columns += [number["flat_feature_index"]] * len(number["borders"] or [])
    column_of_category = {}
    for category in features.get("categorical_features", []):
        column_of_category[category["feature_index"]] = category["flat_feature_index"]
        columns += [category["flat_feature_index"]] * len(category.get("values") or [])
    for statistic in features.get("ctrs", []):
        (element,) = statistic["elements"]
        columns += [column_of_category[element["cat_feature_index"]]] * len(statistic["borders"])
    return columns


def link_of(model: Any) -> Link:
    """Return the function that turns the model's margin into its prediction."""
    return _LINK_OF_LOSS.get(catboost_loss(model), "identity")


def _to_json(model: Any) -> dict[str, Any]:
    """Return the model's parsed JSON, which CatBoost can only write to a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(path, format="json")
        return json.loads(path.read_bytes())


def _expand_symmetric(tree: dict, depth: int = 0, path: int = 0) -> dict:
    """Return the nested node of a symmetric tree that `path` leads to, by default the root.

    `path` has one bit for each of the `depth` splits so far, which is 1 for going right. At a
    leaf, that is the leaf's number. The last split in the tree's list is the root's.
    """
    splits = tree["splits"] or []
    leaf_weights = tree["leaf_weights"]
    if depth == len(splits):
        output_count = len(tree["leaf_values"]) // len(leaf_weights)
        values = tree["leaf_values"][path * output_count : (path + 1) * output_count]
        return {"value": values, "weight": leaf_weights[path]}
    return {
        "split": splits[-1 - depth],
        "left": _expand_symmetric(tree, depth + 1, 2 * path),
        "right": _expand_symmetric(tree, depth + 1, 2 * path + 1),
    }


def _list_nodes(root: dict) -> tuple[list[dict], np.ndarray]:
    """Return the nodes in breadth-first order, and the position of each one's left child.

    A right child directly follows its sibling. A leaf has LEAF in place of a child.
    """
    nodes = [root]
    left_children = []
    for node in nodes:  # The loop also visits the nodes that it appends.
        if "split" in node:
            left_children.append(len(nodes))
            nodes += [node["left"], node["right"]]
        else:
            left_children.append(LEAF)
    return nodes, np.array(left_children)


def _convert_tree(
    root: dict, input_of_number: dict[int, int], missing_right_columns: list[int], scale: float
) -> list[Tree]:
    """Return a nested tree as one Tree for each output, with its values times `scale`."""
    nodes, left = _list_nodes(root)
    is_leaf = left == LEAF
    right = np.where(is_leaf, LEAF, left + 1)

    # Only leaves have a weight, so a split gets the sum of its children's, from the bottom up.
    cover = np.array([node.get("weight", 0.0) for node in nodes], float)
    for position in np.flatnonzero(~is_leaf)[::-1]:
        cover[position] = cover[left[position]] + cover[right[position]]

    output_count = np.size(nodes[-1]["value"])  # The last node is always a leaf.
    values = np.zeros((len(nodes), output_count))
    for position in np.flatnonzero(is_leaf):
        values[position] = nodes[position]["value"]

    splits = [node.get("split", {}) for node in nodes]
    column = np.array(
        [
            input_of_number.get(split.get("float_feature_index"), split.get("input", LEAF))
            for split in splits
        ]
    )
    borders = np.array([split.get("border", 0) for split in splits], np.float32)
    threshold = after_float32_cast(borders.astype(float))
    missing_left = ~np.isin(column, missing_right_columns)
    return [
        Tree(column, threshold, missing_left, left, right, values[:, output] * scale, cover, output)
        for output in range(output_count)
    ]
