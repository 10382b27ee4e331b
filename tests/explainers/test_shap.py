"""SHAP values and reasons."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import fitted, known, mixed, rows_of, schema_of, trained
from tests.models.trees import oracles
from xaudit.analysis.schema.config import Picking
from xaudit.explainers.reasons import compute as reasons
from xaudit.explainers.reasons.records import ReasonSettings
from xaudit.explainers.shap import attribution, shapley
from xaudit.explainers.shap import compute as shap
from xaudit.explainers.shap.records import ShapSettings


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def bumpy(X):
    return np.sin(X[:, 0]) * X[:, 1] + np.maximum(X[:, 2], X[:, 3]) + X[:, 4:].sum(axis=1) * X[:, 0]


def brute_force(subject, x, background):
    return oracles.shapley(
        oracles.interventional_worth(subject.predictor.predict, x, background), len(x)
    )


def test_general_values_equal_brute_force():
    subject = known(bumpy, normal(30, 5), weights=np.arange(1, 31))
    found = shap.explain(subject, ShapSettings())
    expected = np.array([brute_force(subject, x, subject.fitted) for x in subject.test.X])
    assert found.exact and found.value_function == "interventional"
    assert_allclose(found.mean_absolute, np.average(np.abs(expected), 0, subject.test.weights))
    for case in found.cases:
        assert_allclose(case.contributions, expected[case.row], atol=1e-12)
        assert_allclose(case.total, subject.predictions[case.row])


def test_sampled_values_lie_within_their_standard_errors():
    subject = known(bumpy, normal(200, 9))
    found = attribution.by_general_path(subject, subject.test.X[:4], subject.fitted)
    expected = np.array([brute_force(subject, x, subject.fitted) for x in subject.test.X[:4]])
    assert (np.abs(found.values - expected) <= 3 * found.errors + 1e-12).all()
    assert found.check(subject.predictions[:4], 1e-12) < 1e-12


def test_sampled_interactions_approach_brute_force():
    subject = known(bumpy, normal(20_000, 5))
    x, generator = subject.test.X[0], np.random.default_rng(0)
    found = shapley.sampled_interactions(
        subject.predictor, x, subject.fitted, [0, 1, 2, 3], generator
    )
    worth = oracles.interventional_worth(subject.predictor.predict, x, subject.fitted)
    expected = oracles.shapley_interactions(worth, 5)[:4, :4] * (1 - np.eye(4))[..., None]
    assert_allclose(found, expected, atol=0.015)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_linear_models_closed_form_equals_brute_force(task):
    subject = trained(mixed(task), "linear")
    found, model = shap.explain(subject, ShapSettings()), subject.model
    raw = getattr(model.estimator, "decision_function", model.estimator.predict)
    worth = oracles.interventional_worth(
        lambda X: raw(model.encoder(X)), subject.test.X[3], subject.fitted
    )
    assert found.path == "closed form"
    assert_allclose(
        found.cases[0].contributions, oracles.shapley(worth, 5).reshape(5, -1), atol=1e-9
    )


def test_the_strongest_interaction_is_the_planted_one():
    X = normal(2000, 4)
    rows = rows_of(X, X[:, 0] + np.sign(X[:, 1]) * np.sign(X[:, 3]))
    found = shap.explain(fitted(schema_of(4), rows, rows, "lightgbm"), ShapSettings())
    assert set(found.interactions[0].features) == {"x1", "x3"}
    assert found.interactions[0].strength == pytest.approx(1, abs=0.15)


def test_the_background_is_never_cut_without_notice():
    subject = known(bumpy, normal(101, 4))
    assert "all 101" in shap.explain(subject, ShapSettings(background=101)).base_meaning
    assert "64 of the 101" in shap.explain(subject, ShapSettings()).base_meaning


def test_a_forest_says_what_its_base_value_averages_over():
    subject = trained(mixed(), "random_forest", {"n_estimators": 5})
    assert "bootstrap" in shap.explain(subject, ShapSettings()).base_meaning
    found = shap.explain(subject, ShapSettings(value_function="interventional"))
    assert_allclose(found.base, subject.model.predict(subject.fitted.X).mean(axis=0))


@pytest.mark.parametrize("adverse", [0, 1])
@pytest.mark.parametrize("reference", ["all", "near_threshold"])
def test_reasons_are_the_largest_shapley_values_against_the_named_group(reference, adverse):
    subject = trained(mixed(), "lightgbm", {"n_estimators": 20})
    found = reasons.explain(subject, ReasonSettings(reference=reference, csv=True), adverse)
    assert [case.row for case in found.every_row] == np.flatnonzero(
        subject.decisions == adverse
    ).tolist()
    group, sign = subject.fitted, 1 if adverse else -1
    if reference == "near_threshold":
        risk = sign * (subject.model.predict(group.X)[:, 0] - 0.5)
        group = group.take(np.argsort(np.where(risk < 0, -risk, np.inf), kind="stable")[:48])
    assert f"{len(group)} training rows" in found.reference
    for case in found.every_row[:3]:
        worth = oracles.interventional_worth(
            subject.predictor.margin, subject.test.X[case.row], group
        )
        against = sign * oracles.shapley(worth, 5)[:, 0]
        expected = [at for at in np.argsort(-against)[:4] if against[at] > 0]
        assert [reason.feature for reason in case.reasons] == [
            subject.data.names[at] for at in expected
        ]
        assert_allclose([reason.contribution for reason in case.reasons], against[expected])


def test_a_row_is_explained_alike_wherever_it_stands():
    subject = known(bumpy, normal(40, 10), picking=Picking(positions=[0, 39]))
    turned = replace(
        subject, test=subject.test.take(np.arange(40)[::-1]), predictions=subject.predictions[::-1]
    )
    first, second = (shap.explain(one, ShapSettings()).cases for one in (subject, turned))
    assert first[0].contributions.tobytes() == second[1].contributions.tobytes()
