"""Counterfactuals reach their goal, keep to the constraints, and are cheapest if so stated."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from tests.explainers.goals import reaches_goal
from tests.helpers import fitted, known, mixed, rows_of, schema_of, trained
from tests.models.trees.oracles import CLASSES, equal_classes
from xaudit.analysis.schema.config import Picking
from xaudit.data.records import Feature
from xaudit.explainers.counterfactuals import robust, search
from xaudit.explainers.counterfactuals.problem import SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.models.additive import Additive
from xaudit.models.trees.links import MonotoneLink

# These features have so few values that every possible row can be scored.
FEATURES = [
    Feature(name="a", kind="numeric", integer=True),
    Feature(name="b", kind="numeric", decimals=1),
    Feature(name="c", kind="categorical", levels=list("pqrst")),  # No training row has level t.
    Feature(name="d", kind="boolean", levels=["no", "yes"]),
]
TRAINING_VALUES = [np.arange(8.0), np.arange(-6, 7) / 10, np.arange(4.0), np.arange(2.0)]
TEST_ROWS = 8
PARAMS = {
    "lightgbm": {"n_estimators": 12, "num_leaves": 6, "min_child_samples": 5, "learning_rate": 0.3},
    "xgboost": {"n_estimators": 8, "max_depth": 3},
    "random_forest": {"n_estimators": 5, "max_depth": 5},
    "linear": {},
}
CONSTRAINTS = [
    {},
    {"immutable": ["c"], "direction": {"a": "increase"}, "change_cost": 0.0},
    {"bounds": {"a": ("2", "4"), "b": ("-0.2", "0.3")}, "margin": 0.1},
    {"immutable": ["a", "c"], "direction": {"b": "decrease"}, "margin": 0.3},
]
REGRESSION_GOALS = [{"percent": 30}, {"change": -1.0}, {"range": (1.9, 2.0)}, {"change": 3.0}]


def with_each_task(kinds, quick):
    """Return parameters for each kind of model with each task. All but the `quick` are slow."""
    return [
        pytest.param(*pair, marks=() if pair in quick else pytest.mark.slow)
        for pair in itertools.product(kinds, CLASSES)
    ]


@cache
def small_subject(kind, task, seed):
    """Return a model of FEATURES, some of whose values are missing."""
    generator = np.random.default_rng(seed)
    X = np.column_stack([generator.choice(values, 400) for values in TRAINING_VALUES])
    a, b, c, d = X.T
    y = np.sin(a) + a / 4 + 2 * b + c % 2 + d / 2
    y += generator.normal(0, 0.5, 400)
    X[generator.random(X.shape) < [0, 0.1, 0.1, 0]] = np.nan
    classes = CLASSES[task]
    if classes:
        y = equal_classes(y, len(classes))
    test = rows_of(X[:TEST_ROWS], y[:TEST_ROWS])
    return fitted(schema_of(FEATURES, classes), rows_of(X, y), test, kind, PARAMS[kind])


def varied_settings(task):
    """Yield settings with each of the CONSTRAINTS, and for a regression with another goal each."""
    for constraints, goal in zip(CONSTRAINTS, REGRESSION_GOALS):
        if task == "regression":
            yield CounterfactualSettings(**constraints, **goal)
        else:
            yield CounterfactualSettings(**constraints)


def allowed_options(subject, settings, row, column):
    """Return a (value, cost) for each value that a feature may have, beginning with the row's."""
    feature = FEATURES[column]
    original = subject.test.X[row, column]
    options = [(original, 0)]
    if feature.name in settings.immutable:
        return options
    low, high = map(float, settings.bounds.get(feature.name, (-np.inf, np.inf)))
    direction = settings.direction.get(feature.name)
    standard_deviation = np.nanstd(subject.fitted.X[:, column])
    for value in TRAINING_VALUES[column]:
        keeps_direction = {None: True, "increase": value > original, "decrease": value < original}
        if not (low <= value <= high and keeps_direction[direction]):
            continue
        if feature.has_levels or np.isnan(original):
            distance = 1
        else:
            distance = abs(value - original) / standard_deviation
        options.append((value, distance + settings.change_cost))
    return options


def cheapest_by_exhaustion(subject, settings, row):
    """Return the least cost among all allowed rows that reach the goal, or else infinity."""
    options = [allowed_options(subject, settings, row, column) for column in range(len(FEATURES))]
    values, costs = np.moveaxis(np.array(list(itertools.product(*options))), 2, 0)
    reaches = reaches_goal(subject, settings, row, subject.predictor.predict_exactly(values))
    return costs[reaches].sum(axis=1).min(initial=np.inf)


def proven_costs(subject, task):
    """Return the proven costs of all test rows under varied settings, after checking each."""
    costs = []
    for settings in varied_settings(task):
        space = SearchSpace(subject, settings)
        for row in range(TEST_ROWS):
            problem = SearchProblem(space, row)
            answer = search.solve(problem, settings.steps)
            cost = np.inf if answer.changes is None else problem.cost(answer.changes)
            assert answer.proven
            assert cost == pytest.approx(cheapest_by_exhaustion(subject, settings, row))
            costs.append(cost)
    return costs


@pytest.mark.parametrize(
    ("kind", "task"),
    with_each_task(
        PARAMS,
        quick=[("lightgbm", "multiclass"), ("random_forest", "regression"), ("linear", "binary")],
    ),
)
def test_the_proven_answer_equals_exhaustive_search(kind, task):
    costs = []
    for seed in range(2):
        costs += proven_costs(small_subject(kind, task, seed), task)
    assert np.isfinite(costs).any()
    assert np.isinf(costs).any()


class BentScores(Additive):
    """A model with a given link, whose margins are a sum of terms that are not straight."""

    def __init__(self, schema, link):
        super().__init__(schema, self.predict)
        self.link = link
        self.intercept = np.zeros(len(schema.outputs))
        shape = (len(FEATURES), len(schema.outputs))
        self.weights = np.random.default_rng(0).normal(0, 0.2, shape)

    def term(self, feature, values):
        return np.sin(np.nan_to_num(values))[..., None] * self.weights[feature]


def with_bent_scores(link, task="multiclass"):
    """Return a subject whose model is BentScores."""
    subject = small_subject("linear", task, 0)
    predictor = BentScores(subject.data, link)
    predictions = predictor.predict(subject.test.X)
    return replace(subject, predictor=predictor, predictions=predictions, model=None)


def test_a_proof_holds_where_a_calibrator_is_flat_exactly_at_the_goal():
    in_steps_of_a_tenth = MonotoneLink(lambda margin: np.round(expit(9 * margin), 1), "sigmoid")
    subject = with_bent_scores(in_steps_of_a_tenth, "binary")
    assert np.isfinite(proven_costs(subject, "binary")).any()


@pytest.mark.parametrize("link", ["identity", pytest.param("softmax", marks=pytest.mark.slow)])
def test_a_lead_over_other_classes_is_proven_on_the_models_own_scale(link):
    assert np.isfinite(proven_costs(with_bent_scores(link), "multiclass")).any()


def test_a_lead_on_a_scale_that_has_no_proof_is_only_searched_for():
    space = SearchSpace(with_bent_scores("sigmoid"), CounterfactualSettings())
    answers = [search.solve(SearchProblem(space, row), steps=1000) for row in range(TEST_ROWS)]
    assert any(answer.changes for answer in answers)
    assert not any(answer.proven or answer.lower_bound for answer in answers)


def test_a_search_that_runs_out_of_steps_brackets_the_minimum():
    subject = small_subject("lightgbm", "binary", 0)
    settings = CounterfactualSettings(margin=0.35)
    answers = []
    for row in range(TEST_ROWS):
        problem = SearchProblem(SearchSpace(subject, settings), row)
        minimum = cheapest_by_exhaustion(subject, settings, row)
        for steps in (1, 5, 20):
            answer = search.solve(problem, steps)
            assert answer == search.solve(problem, steps)
            assert answer.lower_bound - 1e-9 <= minimum <= problem.cost(answer.changes) + 1e-9
            answers.append(answer)
    assert not all(answer.proven for answer in answers)


def subject_on_mixed_data(kind, task):
    """Return a model of `mixed` data. The kind "derived" is LightGBM with a derived feature."""
    if kind == "derived":
        derived = {"load": "income / age"}
        return trained(mixed(task), "lightgbm", {"n_estimators": 25}, derived=derived)
    if kind == "lightgbm":
        return trained(mixed(task), "lightgbm", {"n_estimators": 25})
    if kind == "neighbours":
        suffix = "Regressor" if task == "regression" else "Classifier"
        return trained(mixed(task), f"sklearn.neighbors.KNeighbors{suffix}")
    return trained(mixed(task), kind)


def check_printed_changes(subject, settings, item, changes, stated_prediction):
    """Assert that changes, as printed, give the stated prediction and keep to the constraints."""
    values = item.original | changes
    if "load" in values:
        values["load"] = (values["income"] or np.nan) / values["age"]
    x = [subject.data.features[name].code(value) for name, value in values.items()]
    predictions = subject.model.predict(np.array([x]))
    assert reaches_goal(subject, settings, item.row, predictions)
    assert predictions[0, item.output] == stated_prediction

    assert "owner" not in changes
    assert "load" not in changes
    assert None not in changes.values()
    if "income" in changes:
        assert 20 <= changes["income"] <= 80
    if "age" in changes:
        assert changes["age"] > item.original["age"]
        assert changes["age"] % 1 == 0


@pytest.mark.parametrize(
    ("kind", "task"),
    with_each_task(
        ["lightgbm", "linear", "tree", "derived", "neighbours"],
        quick=[("lightgbm", "binary"), ("linear", "regression"), ("derived", "multiclass")],
    ),
)
def test_no_printed_counterfactual_misses_its_goal_or_breaks_a_constraint(kind, task):
    subject = subject_on_mixed_data(kind, task)
    settings = CounterfactualSettings(
        immutable=["owner"],
        bounds={"income": ("20", "80")},
        direction={"age": "increase"},
        budget=5000,
    )
    counterfactuals = search.explain(subject, settings)

    items = [item for item in counterfactuals.items if item.changes]
    assert len(items) >= len(subject.cases)
    for item in items:
        check_printed_changes(subject, settings, item, item.changes, item.prediction)
        if item.rounded:
            check_printed_changes(subject, settings, item, item.rounded, item.rounded_prediction)

    for row in subject.cases:  # A row's alternatives change different sets of features.
        feature_sets = [frozenset(item.changes) for item in items if item.row == row]
        assert len(set(feature_sets)) == len(feature_sets)

    assert counterfactuals.what_ifs
    for curve in counterfactuals.what_ifs:
        feature = subject.data.features[curve.feature]
        X = np.tile(subject.test.X[curve.row], (len(curve.values), 1))
        X[:, subject.data.names.index(feature.name)] = list(map(feature.code, curve.values))
        predictions = subject.model.predict(subject.predictor.derivations.refresh(X))
        assert curve.predictions == pytest.approx(predictions[:, curve.output])


def probability_is_x0(picking):
    """Return a classifier whose probability is x0, which is i / 100 in row i."""
    X = np.column_stack([np.linspace(0, 1, 101), np.arange(101) % 7])
    return known(lambda X: X[:, 0], X, schema=schema_of(2, "ab"), threshold=0.7, picking=picking)


ROWS_10_AND_90 = Picking(positions=[10, 90], worst_errors=0, nearest_threshold=0, most_typical=0)


def test_each_row_has_its_own_goal_at_the_models_threshold():
    settings = CounterfactualSettings(alternatives=1)
    upwards, downwards = search.explain(probability_is_x0(ROWS_10_AND_90), settings).items
    assert upwards.status == "best_found"
    assert upwards.changes["x0"] == pytest.approx(0.72, abs=0.002)
    assert downwards.changes["x0"] == pytest.approx(0.68, abs=0.002)

    standard_deviation = np.linspace(0, 1, 101).std()
    distance = (upwards.changes["x0"] - 0.1) / standard_deviation
    assert upwards.cost == pytest.approx(distance + settings.change_cost)
    # The nearest training row with the same x1 has x0 = 0.73.
    assert upwards.distance_to_data == pytest.approx(0.01 / standard_deviation, abs=0.01)


def test_a_model_without_proofs_finds_nothing_if_its_only_feature_is_immutable():
    settings = CounterfactualSettings(immutable=["x0"])
    items = search.explain(probability_is_x0(ROWS_10_AND_90), settings).items
    assert {item.status for item in items} == {"none_found"}


def test_a_bound_with_more_decimals_than_the_data_is_rounded_inwards():
    X = np.arange(100.0)[:, None]
    schema = schema_of([Feature(name="x", kind="numeric", decimals=0)])
    subject = known(lambda X: 1.0 + (X[:, 0] > 800), X, schema=schema)
    settings = CounterfactualSettings(bounds={"x": ["0", "900.7"]})
    answer = search.solve(SearchProblem(SearchSpace(subject, settings), 0), 10**4)
    assert answer.changes == {0: 801}


def test_trees_prove_that_nothing_can_be_done_if_every_feature_is_immutable():
    subject = replace(small_subject("lightgbm", "binary", 0), picking=Picking(positions=[0]))
    items = search.explain(subject, CounterfactualSettings(immutable=list("abcd"))).items
    assert {item.status for item in items} == {"proven_impossible"}


def test_robust_changes_are_offered_once_and_only_for_rows_with_the_adverse_decision():
    subject = probability_is_x0(Picking(positions=[10, 90]))
    changes_by_row = robust.find_changes(subject, CounterfactualSettings(alternatives=1), adverse=1)
    assert list(changes_by_row) == [row for row in subject.cases if row >= 70]
    (item,) = changes_by_row[90]
    assert item.changes["x0"] < 0.7
