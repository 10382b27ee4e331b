"""Counterfactuals describe rows that can exist, and are the cheapest among those."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.explainers.goals import reaches_goal
from tests.helpers import fitted, known, rows_of, schema_of
from xaudit.analysis.schema.config import Picking
from xaudit.data.records import Feature
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.problem import SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import CounterfactualSettings, SearchSettings

FEATURES = [
    Feature(name="internet", kind="categorical", levels=["none", "dsl", "fibre"]),
    Feature(name="backup", kind="categorical", levels=["no internet", "with", "without"]),
    Feature(name="months", kind="numeric", integer=True),
    Feature(name="months paid", kind="numeric", integer=True),
    Feature(name="plan", kind="numeric", integer=True),
]
VALUES = [range(3), range(3), range(30), range(30), (10, 50, 200)]
EVERY_ROW = np.array(list(itertools.product(*VALUES)), float)
PARAMS = {"lightgbm": {"n_estimators": 10, "num_leaves": 8, "learning_rate": 0.3}, "linear": {}}


def can_exist(X):
    return ((X[:, 0] == 0) == (X[:, 1] == 0)) & (X[:, 3] <= X[:, 2])


@cache
def customers(kind):
    generator = np.random.default_rng(0)
    X = generator.choice(EVERY_ROW[can_exist(EVERY_ROW)], 6000)
    score = 2.0 * (X[:, 0] > 0) - (X[:, 1] == 1) + X[:, 2] / 6 - X[:, 3] / 4 + X[:, 4] / 300 - 2
    y = score + generator.logistic(size=len(X)) > 0
    schema = schema_of(FEATURES, "ab")
    return fitted(schema, rows_of(X, y), rows_of(X[:25], y[:25]), kind, PARAMS[kind])


def costs_of_every_row(subject, settings, row):
    """Return the cost of the change to each row, or infinity if that is too small or no help."""
    steps = np.abs(EVERY_ROW - subject.test.X[row]) / subject.fitted.X.std(axis=0)
    steps[:, :2] = steps[:, :2] > 0
    costs = (steps + settings.change_cost * (steps > 0)).sum(axis=1)
    is_noticeable = ((steps == 0) | (steps >= settings.min_step)).all(axis=1)
    reaches = reaches_goal(subject, settings, row, subject.predictor.predict_exactly(EVERY_ROW))
    return np.where(is_noticeable & reaches, costs, np.inf)


@pytest.mark.parametrize("kind", PARAMS)
@pytest.mark.parametrize("min_step", [0, 0.4])
def test_the_proven_answer_is_the_cheapest_row_that_can_exist(kind, min_step):
    subject = customers(kind)
    settings = CounterfactualSettings(min_step=min_step)
    space = SearchSpace(subject, settings)
    rules_mattered = False
    for row in range(len(subject.test)):
        problem = SearchProblem(space, row)
        answer = search.solve(problem, settings.steps)
        costs = costs_of_every_row(subject, settings, row)
        assert answer.proven
        assert can_exist(problem.edited(answer.changes)[None])
        assert problem.cost(answer.changes) == pytest.approx(costs[can_exist(EVERY_ROW)].min())
        rules_mattered |= costs.min() < costs[can_exist(EVERY_ROW)].min()
    assert rules_mattered


def test_a_search_without_proof_keeps_the_rules_too():
    subject = replace(customers("lightgbm"), picking=Picking(positions=list(range(12))))
    items = search.explain(subject, CounterfactualSettings(steps=0)).items
    changed = [item.original | item.changes for item in items if item.changes]
    assert len(changed) >= 12
    for row in changed:
        assert (row["internet"] == "none") == (row["backup"] == "no internet")
        assert row["months paid"] <= row["months"]
        assert row["plan"] in VALUES[4]


def test_no_step_goes_against_a_declared_direction():
    """The model falls with x0, though it is declared to rise. So x0 is no way to a higher value."""
    X = np.random.default_rng(0).normal(size=(500, 2)).round(3)
    subject = known(lambda X: X[:, 1] - 5 * X[:, 0], X, picking=Picking(positions=[0]))

    def best(**declared):
        settings = SearchSettings(change=1, declared=declared)
        return list(search.explain(subject, settings).items[0].changes)

    assert best() == ["x0"]
    assert best(x0=1) == ["x1"]


def test_a_regressions_default_goal_is_half_a_deviation_towards_the_average():
    X = np.random.default_rng(0).normal(1000, 10, (500, 1)).round(3)
    ends = Picking(positions=[int(X.argmin()), int(X.argmax())])
    subject = known(lambda X: X[:, 0], X, y=X[:, 0], picking=ends)
    items = search.explain(subject, CounterfactualSettings(alternatives=1)).items
    moves = {item.row: item.prediction - item.original_prediction for item in items}
    assert [moves[row] for row in ends.positions] == pytest.approx(
        [X.std() / 2, -X.std() / 2], rel=0.02
    )


def test_a_change_that_most_refits_do_not_share_is_fragile():
    X = np.random.default_rng(0).normal(size=(500, 2)).round(3)
    subject = known(lambda X: X[:, 0], X, picking=Picking(positions=[0]))
    refits = [known(lambda X, column=column: X[:, column], X).predictor for column in (0, 1, 1, 1)]
    settings = CounterfactualSettings(change=1, alternatives=1)
    item = search.explain(subject, settings, refits=refits).items[0]
    assert (item.holds_nearby, item.holds_in_refits, item.is_fragile) == (1, 0.25, True)


def test_a_named_feature_gets_a_what_if_curve_for_each_row():
    X = np.random.default_rng(0).normal(size=(500, 2)).round(3)
    subject = known(lambda X: 9 * X[:, 0] + X[:, 1] ** 2, X, picking=Picking(positions=[0, 1]))
    curves = search.explain(subject, CounterfactualSettings(change=1, curves=["x1"])).what_ifs
    named = [curve for curve in curves if curve.feature == "x1"]
    assert [curve.row for curve in named] == list(subject.cases)
    for curve in named:
        assert X[curve.row, 1] in curve.values
        assert curve.predictions == pytest.approx(9 * X[curve.row, 0] + np.square(curve.values))
