import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import fitted, known, mixed, rows_of, schema_of, trained
from xaudit.analysis.schema.config import Picking
from xaudit.data.records import Feature
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.problem import SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import CounterfactualSettings

FEATURES = [
    Feature(name="a", kind="numeric", integer=True),
    Feature(name="b", kind="numeric", decimals=1),
    Feature(name="c", kind="categorical", levels=list("pqrst")),
    Feature(name="d", kind="boolean", levels=["no", "yes"]),
]
LATTICE = [np.arange(8.0), np.arange(-6, 7) / 10, np.arange(4.0), np.arange(2.0)]  # t is unseen
KINDS = {
    "lightgbm": {"n_estimators": 12, "num_leaves": 6, "min_child_samples": 5, "learning_rate": 0.3},
    "xgboost": {"n_estimators": 8, "max_depth": 3},
    "random_forest": {"n_estimators": 5, "max_depth": 5},
    "linear": {},
}


def small_problem(kind, task, seed):
    generator = np.random.default_rng(seed)
    X = np.column_stack([generator.choice(values, 400) for values in LATTICE])
    y = np.sin(X[:, 0]) + X[:, 0] / 4 + 2 * X[:, 1] + X[:, 2] % 2 + X[:, 3] / 2
    y += generator.normal(0, 0.5, 400)
    X[generator.random(X.shape) < [0, 0.1, 0.1, 0]] = np.nan
    classes = {"regression": "", "binary": "ab", "multiclass": "abc"}[task]
    if classes:
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, len(classes) + 1)[1:-1]), y)
    return fitted(
        schema_of(FEATURES, classes), rows_of(X, y), rows_of(X[:8], y[:8]), kind, KINDS[kind]
    )


def constraints(task):
    goals = [{"percent": 30}, {"change": -1.0}, {"range": (1.9, 2.0)}, {"change": 3.0}]
    for at, given in enumerate(
        [
            {},
            {"immutable": ["c"], "direction": {"a": "increase"}, "change_cost": 0.0},
            {"bounds": {"a": ("2", "4"), "b": ("-0.2", "0.3")}, "margin": 0.1},
            {"immutable": ["a", "c"], "direction": {"b": "decrease"}, "margin": 0.3},
        ]
    ):
        yield CounterfactualSettings(**given | (goals[at] if task == "regression" else {}))


def reaches(subject, settings, row, predictions):
    """The goal, written again from its definition."""
    own = subject.predictions[row]
    if subject.data.task == "binary":
        # Not as a difference: three votes of five clear 0.5 by 0.1, yet 0.6 - 0.5 < 0.1 in floats.
        if own[0] >= 0.5:
            return predictions[:, 0] <= 0.5 - settings.margin
        return predictions[:, 0] >= 0.5 + settings.margin
    if subject.data.task == "multiclass":
        wanted = np.argsort(-own, kind="stable")[1]
        return (
            predictions[:, wanted] - np.delete(predictions, wanted, 1).max(axis=1)
            >= settings.margin
        )
    if settings.range:
        return (settings.range[0] <= predictions[:, 0]) & (predictions[:, 0] <= settings.range[1])
    change = settings.change or abs(own[0]) * (settings.percent or 10) / 100
    return (predictions[:, 0] - own[0]) / change >= 1


def exhaustive(subject, settings, row):
    x, options = subject.test.X[row], []
    for at, (feature, values) in enumerate(zip(FEATURES, LATTICE)):
        low, high = map(float, settings.bounds.get(feature.name, (-9, 9)))
        sign = {"increase": 1, "decrease": -1}.get(settings.direction.get(feature.name))
        costs = np.abs(values - x[at]) / np.nanstd(subject.fitted.X[:, at])
        costs = np.ones(len(values)) if feature.has_levels or np.isnan(x[at]) else costs
        options.append([(x[at], 0)] + [
            (value, cost + settings.change_cost)
            for value, cost in zip(values, costs)
            if feature.name not in settings.immutable
            and low <= value <= high
            and (sign is None or sign * (value - x[at]) > 0)
        ])  # fmt: skip
    every = np.array(list(itertools.product(*options)))
    met = reaches(subject, settings, row, subject.model.predict(every[..., 0]))
    return every[met, :, 1].sum(axis=1).min(initial=np.inf)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_proven_answer_equals_exhaustive_search(kind, task):
    outcomes = set()
    for seed, settings in itertools.product(range(2), constraints(task)):
        subject = small_problem(kind, task, seed)
        space = SearchSpace(subject, settings)
        for row in range(8):
            problem, cheapest = SearchProblem(space, row), exhaustive(subject, settings, row)
            answer = search.solve(problem, settings.steps)
            assert answer.proven
            assert (
                np.inf if answer.changes is None else problem.cost(answer.changes)
            ) == pytest.approx(cheapest)
            outcomes.add(answer.changes is None)
    assert outcomes == {True, False}


def test_a_search_that_runs_out_of_steps_brackets_the_minimum():
    subject, settings = small_problem("lightgbm", "binary", 0), CounterfactualSettings(margin=0.35)
    unproven = 0
    for row, steps in itertools.product(range(8), (1, 5, 20)):
        problem = SearchProblem(SearchSpace(subject, settings), row)
        answer = search.solve(problem, steps)
        assert answer == search.solve(problem, steps)
        assert (
            answer.lower_bound - 1e-9
            <= exhaustive(subject, settings, row)
            <= problem.cost(answer.changes) + 1e-9
        )
        unproven += not answer.proven
    assert unproven


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize(
    ("kind", "derived"),
    [
        ("lightgbm", {}),
        ("linear", {}),
        ("tree", {}),
        ("lightgbm", {"load": "income / age"}),
        ("knn", {}),
    ],
)
def test_no_printed_counterfactual_misses_its_goal_or_breaks_a_constraint(kind, derived, task):
    params = {"n_estimators": 25} if kind == "lightgbm" else {}
    if kind == "knn":
        kind = (
            f"sklearn.neighbors.KNeighbors{'Regressor' if task == 'regression' else 'Classifier'}"
        )
    subject = trained(mixed(task), kind, params, derived=derived)
    settings = CounterfactualSettings(
        immutable=["owner"],
        bounds={"income": ("20", "80")},
        direction={"age": "increase"},
        budget=5000,
    )
    found, data = search.explain(subject, settings), subject.data
    items = [item for item in found.items if item.changes]
    assert len(items) >= len(subject.cases)
    for item in items:
        for changes, prediction in (
            (item.changes, item.prediction),
            (item.rounded, item.rounded_prediction),
        ):
            if not changes:
                continue
            x = np.array([[data.features[n].code(v) for n, v in (item.original | changes).items()]])
            if derived:
                x[0, 5] = x[0, 0] / x[0, 1]
            scored = subject.model.predict(x)
            assert (
                reaches(subject, settings, item.row, scored)
                and scored[0, item.output] == prediction
            )
            assert "owner" not in changes and "load" not in changes and None not in changes.values()
            assert 20 <= changes.get("income", 20) <= 80
            assert changes.get("age", 99) > item.original["age"] and changes.get("age", 0) % 1 == 0
    for row in subject.cases:
        changed = [frozenset(item.changes) for item in items if item.row == row]
        assert len(set(changed)) == len(changed)
    for curve in found.what_ifs if not derived else []:
        X = np.tile(subject.test.X[curve.row], (len(curve.values), 1))
        X[:, data.names.index(curve.feature)] = [
            data.features[curve.feature].code(v) for v in curve.values
        ]
        assert curve.predictions == pytest.approx(subject.model.predict(X)[:, curve.output])


def probability_is_x0(**settings):
    X = np.column_stack([np.linspace(0, 1, 101), np.arange(101) % 7])
    picking = Picking(positions=[10, 90], worst_errors=0, nearest_threshold=0, most_typical=0)
    subject = known(lambda X: X[:, 0], X, schema=schema_of(2, "ab"), threshold=0.7, picking=picking)
    return search.explain(subject, CounterfactualSettings(alternatives=1, **settings)).items


def test_each_row_has_its_own_goal_at_the_models_threshold():
    up, down = probability_is_x0()
    assert up.changes["x0"] == pytest.approx(0.72, abs=0.002) and up.status == "best_found"
    assert down.changes["x0"] == pytest.approx(0.68, abs=0.002)
    spread = np.linspace(0, 1, 101).std()
    assert up.cost == pytest.approx((up.changes["x0"] - 0.1) / spread + 0.1)
    assert up.distance_to_data == pytest.approx(0.01 / spread, abs=0.01)  # to (0.73, 3)


def test_freezing_every_used_feature_ends_with_none_found_or_a_proof():
    assert {item.status for item in probability_is_x0(immutable=["x0"])} == {"none_found"}
    subject = replace(small_problem("lightgbm", "binary", 0), picking=Picking(positions=[0]))
    items = search.explain(subject, CounterfactualSettings(immutable=list("abcd"))).items
    assert {item.status for item in items} == {"proven_impossible"}
