"""Converts scikit-learn's tree models to an `Ensemble`, the library-neutral form.

These are single trees, forests, and the classic and the histogram-based gradient boosters. A
converted tree adds to one output. So a scikit-learn tree that holds the probabilities of several
classes becomes one tree for each class.
"""

from typing import Any

import numpy as np
from sklearn import dummy, ensemble, tree
from sklearn.base import is_classifier

from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported, after_float32_cast, bits_set
from xaudit.models.trees.links import Link

SINGLE_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_CLASSIC_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM_BOOSTERS = (
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
TREE_MODELS = (*SINGLE_TREES, *_FORESTS, *_CLASSIC_BOOSTERS, *HISTOGRAM_BOOSTERS)


def convert(estimator: Any) -> Ensemble:
    """Return one of the `TREE_MODELS` as an Ensemble, or raise Unsupported if that is inexact."""
    if isinstance(estimator, HISTOGRAM_BOOSTERS):
        return _convert_histogram_booster(estimator)
    if isinstance(estimator, _CLASSIC_BOOSTERS):
        return _convert_classic_booster(estimator)
    if isinstance(estimator, _FORESTS):
        return _convert_forest(estimator.estimators_)
    return _convert_forest([estimator])


def node_values(decision_tree: Any) -> np.ndarray:
    """Return a tree's predictions [node, output]. Of two classes, only the second is an output."""
    values = decision_tree.tree_.value.reshape(decision_tree.tree_.node_count, -1)
    if is_classifier(decision_tree) and values.shape[1] == 2:
        return values[:, 1:]
    return values


def text_levels(estimator: Any) -> dict[int, list]:
    """Return the labels in code order, for each column that a histogram booster took as text."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    columns = np.flatnonzero(estimator.is_categorical_).tolist()
    return {
        column: list(categories)
        for column, categories in zip(columns, _categories(estimator))
        if categories.dtype == object
    }


def _convert_forest(members: list) -> Ensemble:
    """Return the average of these decision trees."""
    trees = []
    for member in members:
        for output, values in enumerate(node_values(member).T):
            trees.append(_convert_tree(member.tree_, values, output))
    output_count = len(trees) // len(members)
    return Ensemble(trees, offset=np.zeros(output_count), divisor=len(members))


def _convert_tree(nodes: Any, values: np.ndarray, output: int) -> Tree:
    """Return the splits of a decision tree's `tree_`, with these values [node]."""
    return Tree(
        column=np.where(nodes.children_left < 0, LEAF, nodes.feature),
        threshold=after_float32_cast(nodes.threshold),  # These trees cast their input to float32.
        missing_left=nodes.missing_go_to_left.astype(bool),
        left=nodes.children_left,
        right=nodes.children_right,
        value=values,
        cover=nodes.weighted_n_node_samples,
        output=output,
    )


def _booster_link(booster: Any, output_count: int) -> Link:
    if is_classifier(booster):
        return "sigmoid" if output_count == 1 else "softmax"
    return "exp" if booster.loss in ("poisson", "gamma") else "identity"


def _convert_classic_booster(booster: Any) -> Ensemble:
    """Return a `GradientBoostingClassifier` or `GradientBoostingRegressor` as an Ensemble."""
    # The only text that `init_` can hold is "zero".
    starts_constant = isinstance(booster.init_, dummy.DummyClassifier | dummy.DummyRegressor | str)
    if not starts_constant:
        raise Unsupported("its starting estimate differs from row to row")
    factor = 2 if booster.loss == "exponential" else 1  # That loss fits half the log-odds.
    trees = []
    for trees_of_round in booster.estimators_:
        for output, member in enumerate(trees_of_round):
            values = member.tree_.value.ravel() * booster.learning_rate * factor
            trees.append(_convert_tree(member.tree_, values, output))
    any_row = np.zeros((1, booster.n_features_in_), np.float32)
    offset = booster._raw_predict_init(any_row)[0] * factor
    return Ensemble(trees, offset, _booster_link(booster, len(offset)))


def _categories(booster: Any) -> list[np.ndarray]:
    """Return the sorted categories of each of a histogram booster's categorical columns."""
    return booster._preprocessor.named_transformers_["encoder"].categories_


def _convert_histogram_booster(booster: Any) -> Ensemble:
    """Return a histogram-based booster as an Ensemble on the columns that it was given.

    Internally the booster moves its categorical columns to the front, and replaces each category
    by its rank. Both steps are undone here, except that text stays a rank, as in `text_levels`.
    """
    original_columns = np.arange(booster.n_features_in_)
    codes_by_rank = []
    if booster.is_categorical_ is not None:
        original_columns = np.argsort(~booster.is_categorical_, kind="stable")
        for categories in _categories(booster):
            is_text = categories.dtype == object
            codes_by_rank.append(np.arange(len(categories)) if is_text else categories)
    trees = []
    for trees_of_round in booster._predictors:
        for output, member in enumerate(trees_of_round):
            trees.append(_convert_histogram_tree(member, output, original_columns, codes_by_rank))
    offset = np.ravel(booster._baseline_prediction)
    return Ensemble(trees, offset, _booster_link(booster, len(offset)))


def _convert_histogram_tree(
    member: Any, output: int, original_columns: np.ndarray, codes_by_rank: list[np.ndarray]
) -> Tree:
    """Return one tree of a histogram booster. The last two arguments are by internal column."""
    nodes = member.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    left_categories = {}
    for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf).tolist():
        codes = codes_by_rank[nodes["feature_idx"][node]]
        ranks = bits_set(member.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        # A bit beyond the categories stands for a missing value, which `missing_left` covers.
        left_categories[node] = codes[ranks[ranks < len(codes)]]
    return Tree(
        column=np.where(is_leaf, LEAF, original_columns[nodes["feature_idx"]]),
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"].astype(bool),
        left=np.where(is_leaf, LEAF, nodes["left"].astype(int)),
        right=np.where(is_leaf, LEAF, nodes["right"].astype(int)),
        value=nodes["value"],
        cover=nodes["count"].astype(float),
        output=output,
        listed=left_categories,
    )
