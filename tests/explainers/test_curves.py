"""Partial dependence, ICE and ALE."""

import numpy as np
import pandas as pd
import PyALE
import pytest
from numpy.testing import assert_allclose
from sklearn.inspection import partial_dependence

from tests.helpers import (
    EVERY_ROW,
    fitted,
    known,
    mixed,
    needs_newer_oracle,
    rows_of,
    schema_of,
    trained,
)
from xaudit.analysis import grids
from xaudit.data.records import Feature
from xaudit.data.summaries.distribution import Distribution
from xaudit.explainers.effects import ale, ice, pdp
from xaudit.explainers.effects.records import AleSettings, IceSettings, PdpSettings


def correlated(rows=4000, rho=0.8):
    covariance = [[1, rho, 0], [rho, 1, 0], [0, 0, 1]]
    return np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, rows)


def product(X):
    return X[:, 0] * X[:, 1] + 2 * X[:, 2]


@pytest.mark.parametrize(
    "kind", ["hist_gradient_boosting", "linear", "sklearn.naive_bayes.GaussianNB"]
)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
@needs_newer_oracle
def test_partial_dependence_and_ice_equal_scikit_learns(kind, task):
    X = correlated(200)
    y = np.digitize(product(X), [0, 2] if task == "multiclass" else [1])
    rows = rows_of(X, y, np.random.default_rng(1).uniform(0.5, 2, 200))
    subject = fitted(schema_of(3, "abc"[: y.max() + 1]), rows, rows, kind)
    model = subject.model
    averages = pdp.explain(subject, PdpSettings(points=5, pairs=[("x0", "x1")]))
    curves = ice.explain(subject, IceSettings(points=5))

    def theirs(names, values, **options):
        columns = [int(name[1]) for name in names]
        points = {at: model.encoder.column(at, np.array(own)) for at, own in zip(columns, values)}
        return partial_dependence(
            model.estimator,
            model.encoder(X),
            columns,
            custom_values=points,
            method="brute",
            **options,
        )

    for name, effect in averages.effects.items():
        average = theirs([name], [effect.values], sample_weight=rows.weights)["average"]
        assert_allclose(effect.mean, average.T, atol=1e-9)
        single = theirs([name], [effect.values], kind="individual")["individual"]
        assert_allclose(
            curves.features[name].curves, np.moveaxis(single, 0, 2)[curves.rows], atol=1e-9
        )
    surface = averages.surfaces[0]
    joint = theirs(surface.features, surface.values, sample_weight=rows.weights)["average"]
    assert_allclose(surface.mean, np.moveaxis(joint, 0, 2), atol=1e-9)


def test_partial_dependence_on_a_category_equals_brute_force():
    subject = trained(mixed(), "hist_gradient_boosting", {"max_iter": 20})
    effect = pdp.explain(subject, PdpSettings()).effects["region"]
    assert effect.values == ["east", "north", "south", "west", None]
    for at, code in enumerate([0, 1, 2, 3, np.nan]):
        X, own = subject.test.X.copy(), np.nan_to_num(subject.test.X[:, 2], nan=4) == at
        X[:, 2] = code
        assert_allclose(effect.mean[at], subject.model.predict(X).mean(axis=0))
        assert_allclose(
            [effect.mass[at], *effect.observed[at]], [own.mean(), subject.test.y[own].mean()]
        )


def test_ale_equals_pyales():
    X = correlated(1001)
    frame = pd.DataFrame(X, columns=["x0", "x1", "x2"])

    class Model:
        def predict(self, rows):
            return np.sin(product(rows.to_numpy()))

    theirs = {
        name: PyALE.ale(frame, Model(), [name], "continuous", 10, include_CI=False, plot=False)
        for name in frame
    }
    edges = {name: [repr(float(edge)) for edge in curve.index] for name, curve in theirs.items()}
    ours = ale.explain(known(lambda X: np.sin(product(X)), X), AleSettings(edges=edges))
    for name, curve in theirs.items():
        assert_allclose(np.diff(ours.effects[name].mean[:, 0]), np.diff(curve["eff"]), atol=1e-9)
        assert ours.effects[name].bin_rows == curve["size"].tolist()


def test_closed_forms_on_a_product_of_correlated_features():
    """Partial dependence on x0 is x0 E[x1], but its ALE is rho x0² / 2."""
    X = correlated(40_000)
    subject = known(product, X)
    average, local = (
        pdp.explain(subject, PdpSettings(budget=EVERY_ROW, pairs=[("x0", "x1"), ("x0", "x2")])),
        ale.explain(subject, AleSettings(bins=100, budget=EVERY_ROW)),
    )
    curve = average.effects["x0"]
    assert_allclose(curve.mean[:, 0], np.array(curve.values) * X[:, 1].mean() + 2 * X[:, 2].mean())
    inner = slice(2, -2)
    x, found = np.array(local.effects["x0"].values)[inner], local.effects["x0"].mean[inner, 0]
    assert np.ptp(found - 0.8 * x**2 / 2) < 0.03
    line = local.effects["x2"]
    assert_allclose(line.mean[:, 0], product(X).mean() + 2 * (line.values - X[:, 2].mean()))
    assert average.effects["x2"].importance == pytest.approx(2 * X[:, 2].std(), rel=0.03)
    assert average.surfaces[0].strength == pytest.approx(1, rel=0.1)  # sd(x0) sd(x1)
    assert average.surfaces[1].strength < 1e-12
    rows = ice.explain(subject, IceSettings())
    assert (
        rows.features["x0"].interaction_share > 0.98 > 1e-12 > rows.features["x2"].interaction_share
    )
    assert_allclose(rows.features["x0"].spread, 1, rtol=0.1)


def test_the_ale_band_matches_the_spread_over_fresh_samples():
    generator, rises, widths = np.random.default_rng(0), [], []
    for _ in range(100):
        X = np.column_stack([generator.integers(2, size=300), generator.normal(size=300)])
        effect = ale.explain(known(lambda X: X[:, 0] * X[:, 1], X), AleSettings()).effects["x0"]
        rises.append(effect.mean[1, 0] - effect.mean[0, 0])
        widths.append((effect.high - effect.low).sum())
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.std(rises), rel=0.15)


def test_ale_orders_levels_by_similarity_and_recovers_their_effects():
    generator, place = np.random.default_rng(0), np.array([2, 0, 3, 1])
    level, worth = generator.integers(4, size=2000), np.array([5.0, -1, 0, 2])
    X = np.column_stack([level, place[level] + generator.normal(size=2000)])
    schema = schema_of(
        [
            Feature(name="c", kind="categorical", levels=list("abcd")),
            Feature(name="x", kind="numeric"),
        ]
    )
    # A column-shaped result, which breaks some tools.
    subject = known(lambda X: worth[X[:, :1].astype(int)] + X[:, 1:], X, schema=schema)
    effect = ale.explain(subject, AleSettings()).effects["c"]
    assert "".join(effect.values) in ("bdac", "cadb")
    expected = worth[["abcd".index(value) for value in effect.values]] + X[:, 1].mean()
    assert_allclose(effect.mean[:, 0], expected)


def test_missing_is_a_point_of_its_own():
    X = np.array([[1], [2], [np.nan], [3]])
    subject = known(lambda X: np.nan_to_num(X[:, 0], nan=10), X)
    for found in (pdp.explain(subject, PdpSettings(points=3)), ale.explain(subject, AleSettings())):
        assert found.effects["x0"].values == [1, 2, 3, None]
        assert_allclose(found.effects["x0"].mean[:, 0], [1, 2, 3, 10])


def test_a_whole_number_grid_is_whole_and_has_no_repeats():
    column = np.r_[np.zeros(300), np.arange(50.0)]
    points = grids.build(schema_of(1).columns[0], Distribution.of(column, np.ones(350)), 20).points
    assert len(set(points)) == len(points) > 2 and set(points) <= set(column)


def test_a_constant_column_is_skipped_with_the_reason():
    subject = known(lambda X: X[:, 0], np.column_stack([np.arange(30), np.ones(30)]))
    for found in (pdp.explain(subject, PdpSettings()), ale.explain(subject, AleSettings())):
        assert list(found.effects) == ["x0"] and "single value" in found.skipped["x1"]


def test_a_weight_of_two_is_a_repeated_row():
    X = correlated(60).round()
    twice = np.arange(60) % 3 == 0
    weighted, repeated = known(product, X, weights=1 + twice), known(product, np.r_[X, X[twice]])
    for method, settings in ((pdp, PdpSettings()), (ale, AleSettings())):
        first, second = (method.explain(s, settings).effects["x0"] for s in (weighted, repeated))
        assert_allclose(first.mean, second.mean)
        assert first.importance == pytest.approx(second.importance)


def test_a_budget_samples_rows_with_their_weights_and_says_so():
    X = np.column_stack([np.arange(2000) % 5, np.arange(2000) % 2])
    subject = known(lambda X: X[:, 1], X, weights=np.where(X[:, 1], 1, 1e-12))
    found = pdp.explain(subject, PdpSettings(budget=7000))
    assert 0 < found.rows <= 1000
    assert_allclose(found.effects["x0"].mean, 1)


@pytest.mark.parametrize("kind", ["lightgbm", "linear", "sklearn.neighbors.KNeighborsRegressor"])
def test_what_ifs_recompute_derived_features(kind):
    subject = trained(mixed("regression", 300), kind, derived={"load": "income * age"})
    found = pdp.explain(subject, PdpSettings(grid={"age": ["20", "70"]}))
    assert "load" not in found.effects
    for age, mean in zip((20, 70), found.effects["age"].mean):
        X = subject.test.X.copy()
        X[:, 1], X[:, 5] = age, X[:, 0] * age
        assert_allclose(mean, subject.model.predict(X).mean(axis=0))


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (np.zeros_like, "flat"),
        (np.negative, "linear"),
        (np.exp, "rising"),
        (lambda x: -np.exp(x), "falling"),
        (np.square, "complex"),
    ],
)
def test_shapes_in_words(function, shape):
    subject = known(lambda X: function(X[:, 0]) + X[:, 2], correlated(500))
    assert pdp.explain(subject, PdpSettings()).effects["x0"].shapes == [shape]
