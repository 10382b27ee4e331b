"""The picked rows, LIME and exemplars."""

import numpy as np
import pytest
from lime.lime_tabular import LimeTabularExplainer
from numpy.testing import assert_allclose

from tests.helpers import known, schema_of
from xaudit.analysis.schema.config import Picking
from xaudit.explainers import exemplars
from xaudit.explainers.exemplars import ExemplarSettings
from xaudit.explainers.lime import compute as lime
from xaudit.explainers.lime.compute import LimeSettings

X = np.random.default_rng(0).uniform(size=(2000, 4))
ONE_ROW = Picking(worst_errors=0, nearest_threshold=0, most_typical=0)


def smooth(X):
    return 3 * X[:, 0] - 2 * X[:, 1] ** 2 + X[:, 2] * X[:, 0]


def test_lime_agrees_with_the_lime_package():
    ours = lime.explain(known(smooth, X, picking=ONE_ROW), LimeSettings(samples=40_000, features=3))
    explainer = LimeTabularExplainer(
        X, mode="regression", random_state=0, feature_selection="highest_weights"
    )
    theirs = explainer.explain_instance(X[3], smooth, num_features=3, num_samples=40_000)
    (case,) = ours.cases
    assert [c.feature for c in case.conditions] == [f"x{at}" for at, _ in theirs.local_exp[1]]
    assert_allclose(
        [c.weight for c in case.conditions], [w for _, w in theirs.local_exp[1]], atol=0.04
    )
    assert case.r2 == pytest.approx(theirs.score, abs=0.02)
    assert case.local_prediction == pytest.approx(theirs.local_pred[0], abs=0.04)


def test_lime_recovers_a_step_and_calls_it_reliable():
    edge = np.sort(X[:, 1])[1499]
    subject = known(
        lambda X: 5.0 * (X[:, 1] > edge),
        X,
        picking=ONE_ROW.model_copy(update={"positions": [int(X[:, 1].argmax())]}),
    )
    (case,) = lime.explain(subject, LimeSettings(features=1)).cases
    assert case.conditions[0].text == f"x1 > {edge}"
    assert case.conditions[0].weight == pytest.approx(5, rel=0.01)
    assert case.reliable and case.stability == 1


def test_features_that_do_not_matter_do_not_make_lime_unstable():
    wide = np.random.default_rng(0).integers(2, size=(2000, 12))
    (case,) = lime.explain(known(lambda X: X[:, 5], wide, picking=ONE_ROW), LimeSettings()).cases
    assert case.reliable and case.stability > 0.99


def test_lime_marks_a_poor_fit_and_repeats_exactly():
    subject = known(lambda X: np.sin(200 * X.sum(axis=1)), X)
    first, second = (lime.explain(subject, LimeSettings()) for _ in range(2))
    assert first == second and not any(case.reliable for case in first.cases)


def test_rows_are_picked_by_position_and_by_rule():
    values = np.array([[0.9], [0.52], [0.1], [0.3], [0.2], [0.25], [0.05]])
    subject = known(
        lambda X: X[:, 0], values, [0, 1, 0, 0, 0, 0, 0], schema=schema_of(1, "ab"), threshold=0.5
    )
    assert subject.cases == {
        3: ["by position"],
        0: ["among the worst errors"],
        1: ["a close decision"],
        5: ["a typical row"],
    }


def test_exemplars_are_alike_in_what_the_model_uses_on_both_sides():
    rows = np.array([[0.45, 0], [0.46, 0], [0.8, 0], [0.6, 0], [0.61, 9], [0.49, 9], [0.65, 0]])
    subject = known(
        lambda X: X[:, 0], rows, schema=schema_of(2, "ab"), threshold=0.5, picking=ONE_ROW
    )
    sides = exemplars.explain(subject, ExemplarSettings()).cases[0].sides
    assert [one.values["x0"] for one in sides["Same decision"]] == [0.6, 0.61]
    assert [one.prediction for one in sides["Other decision"]] == [0.49, 0.46]
