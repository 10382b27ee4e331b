"""The refits behind a tree's instability, against scikit-learn's own."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

from xaudit.explainers.tree import instability


def sample(seed, task):
    generator = np.random.default_rng(seed)
    count = int(generator.integers(150, 400))
    level = generator.choice(4, count, p=[0.02, 0.3, 0.3, 0.38])
    X = np.column_stack(
        [
            generator.normal(size=(count, 3)),
            generator.poisson(1, (count, 2)),
            level[:, None] == np.arange(4),
            np.full((count, 2), [7, np.nan]),
        ]
    ).astype(np.float32)
    X[generator.random(count) < 0.3, 1] = X[generator.random(count) < 0.2, 4] = np.nan
    effects = generator.normal(size=(X.shape[1], 3))
    signal = np.where(np.isnan(X), generator.normal(0, 2, X.shape[1]), X) @ effects
    signal += generator.normal(size=signal.shape)
    y = {
        "one": signal[:, 0] + 1e4,
        "several": signal,
        "classes": (signal - signal.mean(0)).argmax(1),
    }
    weights = generator.poisson(1, count) * generator.uniform(0.5, 2, count)
    return X, y[task], weights


def top(tree, X, y, weights, seed):
    nodes = clone(tree).set_params(random_state=seed).fit(X, y, sample_weight=weights).tree_
    places = (0, nodes.children_left[0], nodes.children_right[0])
    return tuple(max(nodes.feature[node], -1) if node >= 0 else -1 for node in places)


def refit(tree, X, y, weights):
    return instability.refit(tree, X, y, weights, np.random.default_rng(0))


@pytest.mark.parametrize("task", ["one", "several", "classes"])
@pytest.mark.parametrize("least", [1, 25, 0.2, 500])
def test_a_refit_picks_the_splits_that_scikit_learn_picks(task, least):
    kind = DecisionTreeClassifier if task == "classes" else DecisionTreeRegressor
    tree = kind(max_depth=2, min_samples_leaf=least)
    for seed in range(25):
        data = sample(seed, task)
        found = refit(tree, *data)
        assert any(found == top(tree, *data, tie_break) for tie_break in range(40)), seed


@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeRegressor(max_depth=1),
        DecisionTreeRegressor(max_depth=2, max_leaf_nodes=3),
        DecisionTreeRegressor(max_depth=2, min_samples_split=100),
        DecisionTreeRegressor(max_depth=2, min_impurity_decrease=1.0),
        DecisionTreeRegressor(max_depth=2, max_features=2),
        ExtraTreeRegressor(max_depth=2),
    ],
    ids=repr,
)
def test_a_setting_that_shapes_the_top_of_a_tree_shapes_its_refits(tree):
    tie_break = np.random.default_rng(0).integers(2**31)
    for seed in range(8):
        data = sample(seed, "one")
        assert refit(tree, *data) == top(tree, *data, tie_break)
