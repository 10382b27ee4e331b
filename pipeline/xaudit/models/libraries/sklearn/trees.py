"""scikit-learn's trees, forests and both gradient boosters."""

from typing import Any

import numpy as np
from sklearn import dummy, ensemble, tree
from sklearn.base import is_classifier

from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported, after_float32_cast, bits_set
from xaudit.models.trees.links import Link

SINGLE = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier, ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor,
)  # fmt: skip
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
FAMILY = (*SINGLE, *_FORESTS, *_BOOSTERS, *HISTOGRAM)


def convert(estimator: Any) -> Ensemble:
    if isinstance(estimator, HISTOGRAM):
        return _histogram(estimator)
    if isinstance(estimator, _BOOSTERS):
        return _boosted(estimator)
    members = estimator.estimators_ if isinstance(estimator, _FORESTS) else [estimator]
    trees = [
        _tree(member.tree_, values, output)
        for member in members
        for output, values in enumerate(node_values(member).T)
    ]
    return Ensemble(trees, np.zeros(len(trees) // len(members)), divisor=len(members))


def node_values(single: Any) -> np.ndarray:
    """[node, output]; two classes are one output, the probability of the second."""
    values = single.tree_.value.reshape(single.tree_.node_count, -1)
    return values[:, 1:] if is_classifier(single) and values.shape[1] == 2 else values


def _tree(nodes: Any, values: np.ndarray, output: int) -> Tree:
    return Tree(
        column=np.where(nodes.children_left < 0, LEAF, nodes.feature),
        threshold=after_float32_cast(nodes.threshold),
        missing_left=nodes.missing_go_to_left.astype(bool),
        left=nodes.children_left,
        right=nodes.children_right,
        value=values,
        cover=nodes.weighted_n_node_samples,
        output=output,
    )


def _class_link(outputs: int) -> Link:
    return "sigmoid" if outputs == 1 else "softmax"


def _boosted(booster: Any) -> Ensemble:
    constant = isinstance(booster.init_, dummy.DummyClassifier | dummy.DummyRegressor | str)
    if not constant:
        raise Unsupported("its starting estimate differs from row to row")
    slope = 2 if booster.loss == "exponential" else 1  # that loss fits half the log-odds
    trees = [
        _tree(member.tree_, member.tree_.value.ravel() * booster.learning_rate * slope, output)
        for stage in booster.estimators_
        for output, member in enumerate(stage)
    ]
    offset = booster._raw_predict_init(np.zeros((1, booster.n_features_in_), np.float32))[0] * slope
    return Ensemble(
        trees, offset, _class_link(len(offset)) if is_classifier(booster) else "identity"
    )


def labelled_columns(booster: Any) -> dict[int, list]:
    """The columns that a histogram booster was given as text, with their labels by rank."""
    if getattr(booster, "is_categorical_", None) is None:
        return {}
    levels = booster._preprocessor.named_transformers_["encoder"].categories_
    places = np.flatnonzero(booster.is_categorical_).tolist()
    return {at: list(own) for at, own in zip(places, levels) if own.dtype == object}


def _histogram(booster: Any) -> Ensemble:
    # The booster moves category columns to the front, and numbers their levels by rank.
    column_of, levels = np.arange(booster.n_features_in_), []
    if booster.is_categorical_ is not None:
        column_of = np.argsort(~booster.is_categorical_, kind="stable")
        levels = booster._preprocessor.named_transformers_["encoder"].categories_
        levels = [np.arange(len(own)) if own.dtype == object else own for own in levels]

    def convert_one(predictor: Any, output: int) -> Tree:
        nodes, leaf = predictor.nodes, predictor.nodes["is_leaf"].astype(bool)
        listed = {}
        for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf):
            known = levels[nodes["feature_idx"][node]]
            ranks = bits_set(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            listed[int(node)] = known[ranks[ranks < len(known)]]
        return Tree(
            column=np.where(leaf, LEAF, column_of[nodes["feature_idx"]]),
            threshold=nodes["num_threshold"],
            missing_left=nodes["missing_go_to_left"].astype(bool),
            left=np.where(leaf, LEAF, nodes["left"].astype(int)),
            right=np.where(leaf, LEAF, nodes["right"].astype(int)),
            value=nodes["value"],
            cover=nodes["count"].astype(float),
            output=output,
            listed=listed,
        )

    trees = [convert_one(p, output) for at in booster._predictors for output, p in enumerate(at)]
    offset = np.ravel(booster._baseline_prediction)
    if is_classifier(booster):
        return Ensemble(trees, offset, _class_link(len(offset)))
    return Ensemble(trees, offset, "exp" if booster.loss in ("poisson", "gamma") else "identity")
