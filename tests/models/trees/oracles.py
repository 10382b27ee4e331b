"""Shapley values from their definition, and random models to compare them on."""

import itertools
import math

import numpy as np

from tests.helpers import fitted, rows_of, schema_of
from xaudit.data.records import Feature

_FEW = {"n_estimators": 4}
_LIGHTGBM = _FEW | {"min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1}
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
    "forest": ("random_forest", _FEW),
    "extra trees": ("sklearn.ensemble.ExtraTrees{}", _FEW | {"max_depth": 5}),
    "gradient boosting": ("sklearn.ensemble.GradientBoosting{}", _FEW),
    "histogram": ("hist_gradient_boosting", {"max_iter": 4, "min_samples_leaf": 3}),
    "xgboost": ("xgboost", _FEW | {"max_depth": 4}),
    "catboost": ("catboost", _FEW | {"depth": 3}),
    "catboost, leaf by leaf": ("catboost", _FEW | {"grow_policy": "Lossguide", "nan_mode": "Max"}),
    "xgboost dart": ("xgboost", _FEW | {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}),
}
CLASSES = {"regression": (), "binary": "ab", "multiclass": "abc"}


def random_subject(name, task, seed, extra=None, tested=12):
    """Gaps, zeros, levels that training lacks, and test values exactly on thresholds."""
    generator = np.random.default_rng(seed)
    levels = int(generator.integers(3, 45))
    schema = schema_of(
        [
            Feature(name="real", kind="numeric", decimals=2, missing=1),
            Feature(name="whole", kind="numeric", integer=True),
            Feature(
                name="level", kind="categorical", levels=list(map(str, range(levels))), missing=1
            ),
            Feature(name="flag", kind="boolean", levels=["no", "yes"]),
            Feature(name="large", kind="numeric", integer=True),
        ],
        CLASSES[task],
    )

    def draw(count, most):
        X = np.column_stack(
            [
                generator.normal(size=count).round(2),
                generator.integers(-3, 4, count),
                generator.integers(most, size=count),
                generator.integers(2, size=count),
                1e9 + generator.integers(1000, size=count),
            ]
        )
        X[generator.random(X.shape) < [0.15, 0, 0.1, 0, 0]] = np.nan
        return X

    X, test = draw(300, levels - 1), draw(tested, levels)
    plain = np.nan_to_num(X, nan=2)
    y = plain[:, 0] * plain[:, 1] + plain[:, 2] % 3 * plain[:, 3] + (plain[:, 4] - 1e9) / 400
    y += generator.normal(size=len(y))
    if task == "regression":
        y -= y.min() - 1
    else:
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, len(schema.classes) + 1)[1:-1]), y)
    kind, params = MODELS[name]
    kind = kind.format("Regressor" if task == "regression" else "Classifier")
    train, params = rows_of(X, y, generator.uniform(0.5, 2, len(X))), params | (extra or {})
    predictor = fitted(schema, train, rows_of(test), kind, params).predictor
    assert predictor.path == "tree kernels"
    for column in (0, 1, 4):
        edges = predictor.forest.edges[column]
        if len(edges := edges[np.abs(edges) < 1e30]):
            test[::2, column] = generator.choice(edges, len(test[::2]))
    test[1, [1, 3]] = np.nan  # where training had no gap
    return fitted(schema, train, rows_of(test), kind, params)


def coalitions(players):
    return [
        frozenset(c)
        for size in range(players + 1)
        for c in itertools.combinations(range(players), size)
    ]


def shapley(worth, players):
    """[player, ...] from the worth of every coalition."""
    return np.array(
        [
            sum(
                (worth[c | {one}] - worth[c]) / (players * math.comb(players - 1, len(c)))
                for c in worth
                if one not in c
            )
            for one in range(players)
        ]
    )


def shapley_interactions(worth, players):
    main = shapley(worth, players)
    joint = np.zeros((players, *main.shape))
    for a, b in itertools.permutations(range(players), 2):
        for c in worth:
            if not c & {a, b}:
                gain = worth[c | {a, b}] - worth[c | {a}] - worth[c | {b}] + worth[c]
                joint[a, b] += gain / (2 * (players - 1) * math.comb(players - 2, len(c)))
    joint[range(players), range(players)] = main - joint.sum(axis=1)
    return joint


def interventional_worth(function, x, background):
    return {
        c: np.average(
            function(np.where(np.isin(range(len(x)), list(c)), x, background.X)),
            axis=0,
            weights=background.weights,
        )
        for c in coalitions(len(x))
    }


def path_worth(subject, X):
    """[row, output] by coalition: follow the row on its features, and the cover on the others."""
    ensemble, encoder = subject.predictor.forest.ensemble, subject.model.encoder
    design = encoder(X)

    def expected(tree, node, inside):
        column, left, right = tree.column[node], tree.left[node], tree.right[node]
        if column < 0:
            return np.full(len(X), tree.value[node])
        if encoder.feature_of[column] in inside:
            share = tree.goes_left(node, design[:, column])
        else:
            reached = tree.cover[left] + tree.cover[right]
            share = tree.cover[left] / reached if reached else 0.5
        return share * expected(tree, left, inside) + (1 - share) * expected(tree, right, inside)

    worth = {}
    for inside in coalitions(X.shape[1]):
        sums = np.zeros((len(X), len(ensemble.offset)))
        for tree in ensemble.trees:
            sums[:, tree.output] += expected(tree, 0, inside)
        worth[inside] = sums / ensemble.divisor + ensemble.offset
    return worth
