"""The picked rows, LIME and exemplars."""

import numpy as np
import pytest

from tests.helpers import known, mixed, schema_of, trained
from xaudit.analysis.schema.config import Picking
from xaudit.explainers import exemplars
from xaudit.explainers.exemplars import ExemplarSettings
from xaudit.explainers.lime import compute as lime
from xaudit.explainers.lime.compute import LimeSettings

X = np.random.default_rng(0).uniform(size=(2000, 4))
ONE_ROW = Picking(worst_errors=0, nearest_threshold=0, most_typical=0)


def smooth(X):
    return 3 * X[:, 0] - 2 * X[:, 1] ** 2 + X[:, 2] * X[:, 0]


def test_limes_slopes_are_the_functions_own():
    subject = known(smooth, X, picking=ONE_ROW.model_copy(update={"positions": list(range(20))}))
    for case in lime.explain(subject, LimeSettings()).cases:
        x0, x1, x2, _ = X[case.row]
        slopes = {condition.feature: condition.slope for condition in case.conditions}
        true_slopes = {"x0": 3 + x2, "x1": -4 * x1, "x2": x0, "x3": 0}
        assert case.reliable and case.r2 > 0.98
        for name, true_slope in true_slopes.items():
            # Near an end of its range, a feature's neighbours lie on one side of the row.
            assert slopes.get(name, 0) == pytest.approx(true_slope, abs=0.45)
            assert abs(true_slope) < 0.05 or np.sign(slopes[name]) == np.sign(true_slope)


def test_a_conditions_weight_is_what_meeting_it_adds():
    even = np.linspace(0, 1, 2001)[:, None]  # Each value equals its rank.
    subject = known(
        lambda X: 5 * X[:, 0], even, picking=ONE_ROW.model_copy(update={"positions": [1000]})
    )
    (case,) = lime.explain(subject, LimeSettings(samples=50_000)).cases
    (condition,) = case.conditions
    assert condition.text == "x0 ≥ 0.5"
    # A third of the neighbours move by a normal step. So a sixth fall and break the condition,
    # and of the five sixths that meet it, one in five has risen as far.
    mean_step = 5 * 0.1 * np.sqrt(2 / np.pi)
    assert condition.weight == pytest.approx(mean_step / 5 + mean_step, rel=0.03)
    assert (condition.slope, case.r2, case.local_prediction) == pytest.approx((5, 1, 2.5))


def test_lime_is_exact_for_a_logistic_regression():
    subject = trained(mixed(), "linear")
    explanation = lime.explain(subject, LimeSettings())
    assert explanation.unit == "log-odds"
    assert all(case.reliable and case.r2 > 0.9 for case in explanation.cases)


def test_limes_fidelity_is_measured_on_neighbours_that_it_was_not_fitted_to():
    wide = np.random.default_rng(0).uniform(size=(2000, 40))
    subject = known(lambda X: np.sin(5000 * X.sum(axis=1)), wide, picking=ONE_ROW)
    (case,) = lime.explain(subject, LimeSettings(samples=100, features=40)).cases
    assert case.r2 < 0  # With 80 terms, it would fit its own 100 neighbours well.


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
