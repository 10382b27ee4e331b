"""SHAP values on every path equal their definition, and say what they rest on."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import fitted, known, mixed, rows_of, schema_of, trained
from tests.models.trees import oracles
from xaudit.analysis.schema.config import Picking
from xaudit.explainers.shap import attribution, shapley
from xaudit.explainers.shap.compute import explain
from xaudit.explainers.shap.records import ShapSettings


def normal_rows(row_count, column_count):
    """Return seeded rows of standard normal numbers."""
    return np.random.default_rng(0).normal(size=(row_count, column_count))


def interacting_model(X):
    """Return the predictions of a model in which each of four or more features interacts."""
    return np.sin(X[:, 0]) * X[:, 1] + np.maximum(X[:, 2], X[:, 3]) + X[:, 4:].sum(axis=1) * X[:, 0]


def brute_force_values(subject, X):
    """Return the interventional values [row, feature, output] against all training rows."""
    games = [oracles.interventional_worth(subject.predictor.predict, x, subject.fitted) for x in X]
    return np.array([oracles.shapley(worth, X.shape[1]) for worth in games])


def test_general_values_equal_brute_force():
    subject = known(interacting_model, normal_rows(30, 5), weights=np.arange(1, 31))
    shap = explain(subject, ShapSettings())
    assert shap.exact
    assert shap.value_function == "interventional"

    expected = brute_force_values(subject, subject.test.X)
    expected_sizes = np.average(np.abs(expected), axis=0, weights=subject.test.weights)
    assert_allclose(shap.mean_absolute, expected_sizes)
    assert shap.cases
    for case in shap.cases:
        assert_allclose(case.contributions, expected[case.row], atol=1e-12)
        assert_allclose(case.total, subject.predictions[case.row])


def test_sampled_values_add_up_and_lie_within_their_standard_errors():
    subject = known(interacting_model, normal_rows(200, 9))
    X = subject.test.X[:4]
    sampled = attribution.by_general_path(subject, X, subject.fitted)
    errors = np.abs(sampled.values - brute_force_values(subject, X))
    assert (errors <= 3 * sampled.standard_errors + 1e-12).all()
    assert sampled.check(subject.predictions[:4], precision=1e-12) < 1e-12


def test_sampled_interactions_approach_brute_force():
    subject = known(interacting_model, normal_rows(20_000, 5))
    x = subject.test.X[0]
    sampled = shapley.sampled_interactions(
        subject.predictor, x, subject.fitted, [0, 1, 2, 3], np.random.default_rng(0)
    )
    worth = oracles.interventional_worth(subject.predictor.predict, x, subject.fitted)
    expected = oracles.shapley_interactions(worth, 5)[:4, :4]
    expected[range(4), range(4)] = 0  # The sampled ones have no main effects.
    assert_allclose(sampled, expected, atol=0.015)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_linear_models_closed_form_equals_brute_force(task):
    subject = trained(mixed(task), "linear")
    shap = explain(subject, ShapSettings())
    assert shap.path == "closed form"

    estimator = subject.model.estimator
    raw_score = estimator.predict if task == "regression" else estimator.decision_function
    case = shap.cases[0]
    worth = oracles.interventional_worth(
        lambda X: raw_score(subject.model.encoder(X)), subject.test.X[case.row], subject.fitted
    )
    assert_allclose(case.contributions, oracles.shapley(worth, 5).reshape(5, -1), atol=1e-9)


def test_the_strongest_interaction_is_the_planted_one():
    X = normal_rows(2000, 4)
    rows = rows_of(X, X[:, 0] + np.sign(X[:, 1]) * np.sign(X[:, 3]))
    subject = fitted(schema_of(4), rows, rows, "lightgbm")
    strongest = explain(subject, ShapSettings()).interactions[0]
    assert set(strongest.features) == {"x1", "x3"}
    assert strongest.strength == pytest.approx(1, abs=0.15)


def test_the_background_is_never_cut_without_notice():
    subject = known(interacting_model, normal_rows(101, 4))
    assert "all 101" in explain(subject, ShapSettings(background=101)).base_meaning
    assert "64 of the 101" in explain(subject, ShapSettings()).base_meaning


def test_a_forest_says_what_its_base_value_averages_over():
    subject = trained(mixed(), "random_forest", {"n_estimators": 5})
    assert "bootstrap" in explain(subject, ShapSettings()).base_meaning
    interventional = explain(subject, ShapSettings(value_function="interventional"))
    assert_allclose(interventional.base, subject.model.predict(subject.fitted.X).mean(axis=0))


def test_a_row_is_explained_alike_wherever_it_stands():
    subject = known(interacting_model, normal_rows(40, 10), picking=Picking(positions=[0, 39]))
    backwards = np.arange(40)[::-1]
    reversed_subject = replace(
        subject, test=subject.test.take(backwards), predictions=subject.predictions[backwards]
    )
    as_first_row = explain(subject, ShapSettings()).cases[0]
    as_last_row = explain(reversed_subject, ShapSettings()).cases[1]
    assert as_first_row.contributions.tobytes() == as_last_row.contributions.tobytes()
