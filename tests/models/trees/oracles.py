"""Shapley values computed from their definition, and random tree models to compare them on.

A coalition is a frozenset of features. A game's `worth` maps every coalition to an array.
"""

import itertools
import math

import numpy as np
from threadpoolctl import threadpool_limits

from tests.helpers import fitted, rows_of, schema_of
from xaudit.data.records import Feature
from xaudit.models.trees.flat import LEAF

_FEW_TREES = {"n_estimators": 4}
_LIGHTGBM = _FEW_TREES | {"min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1}
# Each model has its type, in which {} stands for Regressor or Classifier, and its parameters.
MODELS = {
    "lightgbm": ("lightgbm", _LIGHTGBM),
    "lightgbm, over 64 leaves": (
        "lightgbm",
        _LIGHTGBM | {"num_leaves": 120, "min_child_samples": 1, "min_data_in_bin": 1},
    ),
    "lightgbm rf": ("lightgbm", _LIGHTGBM | {"boosting_type": "rf", "subsample": 0.7}),
    "lightgbm dart": ("lightgbm", _LIGHTGBM | {"boosting_type": "dart", "drop_rate": 0.6}),
    "lightgbm, zero as missing": ("lightgbm", _LIGHTGBM | {"zero_as_missing": True}),
    "tree": ("tree", {}),
    "forest": ("random_forest", _FEW_TREES),
    "extra trees": ("sklearn.ensemble.ExtraTrees{}", _FEW_TREES | {"max_depth": 5}),
    "gradient boosting": ("sklearn.ensemble.GradientBoosting{}", _FEW_TREES),
    "histogram": ("hist_gradient_boosting", {"max_iter": 4, "min_samples_leaf": 3}),
    "xgboost": ("xgboost", _FEW_TREES | {"max_depth": 4}),
    "catboost": ("catboost", _FEW_TREES | {"depth": 3}),
    "catboost, leaf by leaf": (
        "catboost",
        _FEW_TREES | {"grow_policy": "Lossguide", "nan_mode": "Max"},
    ),
    "xgboost dart": ("xgboost", _FEW_TREES | {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}),
}
CLASSES = {"regression": (), "binary": "ab", "multiclass": "abc"}
_NUMERIC_COLUMNS = (0, 1, 4)


def random_subject(name, task, seed, extra=None, tested=12):
    """Return one of MODELS, with any `extra` parameters, and `tested` test rows that are awkward.

    The rows have missing values, zeros, a level that training lacks, numbers that float32 cannot
    tell apart, and values exactly on the model's thresholds.
    """
    generator = np.random.default_rng(seed)
    level_count = int(generator.integers(3, 45))
    levels = [str(level) for level in range(level_count)]
    features = [
        Feature(name="real", kind="numeric", decimals=2, missing=1),
        Feature(name="whole", kind="numeric", integer=True),
        Feature(name="level", kind="categorical", levels=levels, missing=1),
        Feature(name="flag", kind="boolean", levels=["no", "yes"]),
        Feature(name="large", kind="numeric", integer=True),
    ]
    schema = schema_of(features, CLASSES[task])
    X = _random_rows(generator, 300, level_count - 1)
    test_X = _random_rows(generator, tested, level_count)
    y = _random_target(generator, X, len(schema.classes))
    train = rows_of(X, y, generator.uniform(0.5, 2, len(X)))

    kind, params = MODELS[name]
    kind = kind.format("Regressor" if task == "regression" else "Classifier")
    params = params | (extra or {})
    # On so few rows, a library's threads spend far longer waiting for each other than working.
    with threadpool_limits(1):
        predictor = fitted(schema, train, rows_of(test_X), kind, params).predictor
        assert predictor.path == "tree kernels"
        for column in _NUMERIC_COLUMNS:
            edges = predictor.forest.edges[column]
            thresholds = edges[np.abs(edges) < 1e30]
            if len(thresholds):
                test_X[::2, column] = generator.choice(thresholds, len(test_X[::2]))
        test_X[1, [1, 3]] = np.nan  # These columns have no missing value in training.
        return fitted(schema, train, rows_of(test_X), kind, params)


def _random_rows(generator, count, level_count):
    """Return rows for the features of `random_subject`."""
    columns = [
        generator.normal(size=count).round(2),
        generator.integers(-3, 4, count),
        generator.integers(level_count, size=count),
        generator.integers(2, size=count),
        1e9 + generator.integers(1000, size=count),
    ]
    X = np.column_stack(columns)
    missing_shares = [0.15, 0, 0.1, 0, 0]
    X[generator.random(X.shape) < missing_shares] = np.nan
    return X


def _random_target(generator, X, class_count):
    """Return a target that every feature affects: a positive number, or classes of equal size."""
    real, whole, level, flag, large = np.nan_to_num(X, nan=2).T
    y = real * whole + level % 3 * flag + (large - 1e9) / 400
    y += generator.normal(size=len(y))
    if not class_count:
        return y - (y.min() - 1)
    return equal_classes(y, class_count)


def equal_classes(y, class_count):
    """Return each number's class, when they are cut into so many classes of equal size."""
    cuts = np.quantile(y, np.linspace(0, 1, class_count + 1)[1:-1])
    return np.searchsorted(cuts, y)


def coalitions(player_count):
    """Yield every set of players."""
    for size in range(player_count + 1):
        yield from map(frozenset, itertools.combinations(range(player_count), size))


def shapley(worth, player_count):
    """Return the Shapley values [player, ...] of a game."""
    values = np.zeros((player_count, *np.shape(worth[frozenset()])))
    for player in range(player_count):
        for coalition in worth:
            if player not in coalition:
                gain = worth[coalition | {player}] - worth[coalition]
                orders = player_count * math.comb(player_count - 1, len(coalition))
                values[player] += gain / orders
    return values


def shapley_interactions(worth, player_count):
    """Return the interaction values [player, player, ...], with main effects on the diagonal."""
    values = shapley(worth, player_count)
    interactions = np.zeros((player_count, *values.shape))
    for first, second in itertools.permutations(range(player_count), 2):
        for coalition in worth:
            if first in coalition or second in coalition:
                continue
            gain = (
                worth[coalition | {first, second}]
                - worth[coalition | {first}]
                - worth[coalition | {second}]
                + worth[coalition]
            )
            orders = (player_count - 1) * math.comb(player_count - 2, len(coalition))
            interactions[first, second] += gain / (2 * orders)
    diagonal = np.arange(player_count)
    interactions[diagonal, diagonal] = values - interactions.sum(axis=1)
    return interactions


def interventional_worth(function, x, background):
    """Return the game in which a coalition's features come from `x`, and not the background."""
    worth = {}
    for coalition in coalitions(len(x)):
        is_member = np.isin(range(len(x)), list(coalition))
        hybrids = np.where(is_member, x, background.X)
        worth[coalition] = np.average(function(hybrids), axis=0, weights=background.weights)
    return worth


def path_worth(subject, X):
    """Return the path-dependent game, whose worths are margins [row, output].

    A split on a coalition's feature follows the row, and any other follows the training rows.
    """
    ensemble = subject.predictor.forest.ensemble
    encoder = subject.model.encoder
    inputs = encoder(X)

    def expected_value(tree, node, coalition):
        column = tree.column[node]
        if column == LEAF:
            return np.full(len(X), tree.value[node])
        left = tree.left[node]
        right = tree.right[node]
        if encoder.feature_of[column] in coalition:
            left_share = tree.goes_left(node, inputs[:, column])
        else:
            cover = tree.cover[left] + tree.cover[right]
            left_share = tree.cover[left] / cover if cover else 0.5
        left_value = expected_value(tree, left, coalition)
        right_value = expected_value(tree, right, coalition)
        return left_share * left_value + (1 - left_share) * right_value

    worth = {}
    for coalition in coalitions(X.shape[1]):
        sums = np.zeros((len(X), len(ensemble.offset)))
        for tree in ensemble.trees:
            sums[:, tree.output] += expected_value(tree, 0, coalition)
        worth[coalition] = sums / ensemble.divisor + ensemble.offset
    return worth
