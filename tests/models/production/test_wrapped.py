"""Fast forms through the wrapping, against the model's own predictions and brute force."""

import itertools
from operator import methodcaller

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

from tests.explainers.goals import reaches_goal
from tests.helpers import general
from tests.models.production import wrapping
from tests.models.trees import oracles
from xaudit.explainers.coefficients import compute as coefficients
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.problem import SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.shap import attribution
from xaudit.models.predictor import Edit
from xaudit.models.trees.links import apply_link

pytestmark = pytest.mark.slow

_WRAPPED = [(task, one) for task, suited in wrapping.SUITED.items() for one in suited]
# Every core meets a third of the pairs of a task and a wrapper.
_DRAWS = [
    (core, task, wrapper, seed)
    for seed, ((at, core), (place, (task, wrapper))) in enumerate(
        itertools.product(enumerate(wrapping.CORES), enumerate(_WRAPPED))
    )
    if (at + place) % 3 == 0
]


@pytest.fixture(scope="module", params=_DRAWS, ids=str)
def drawn(request, tmp_path_factory):
    _, task, wrapper, _ = request.param
    subject = wrapping.drawn(*request.param, tmp_path_factory.mktemp("wrapped"))
    assert subject.predictor.path != "general", subject.path_note
    assert "reproduced" in subject.path_note
    single = wrapper not in ("folds", "vote", "mean") and (task, wrapper) != _WRAPPED[-2]
    return subject, single


def test_what_ifs_equal_the_general_predictors(drawn):
    subject, _ = drawn
    X, generator = subject.test.X, np.random.default_rng(0)
    edits = [Edit.grid([at], np.unique(column)) for at, column in enumerate(subject.fitted.X.T)]
    edits.append(Edit([0, 2], X[:, [0, 2]], generator.integers(len(X), size=(3, len(X)))))
    edits.append(Edit.grid([0], np.array([-9, -0.333, 0.05, 0.51, 40])))  # unlike the data's values
    for found, expected in zip(
        *(p.what_if(X, edits) for p in (subject.predictor, general(subject)))
    ):
        assert_allclose(found, expected, subject.predictor.precision, subject.predictor.precision)


def test_shap_values_equal_brute_force(drawn):
    subject, single = drawn
    predictor, background = subject.predictor, subject.fitted.take(np.arange(100, 130))
    found = attribution.by_fast_path(subject, subject.test.X[:2], background)
    assert found is not None or not single
    found = found or attribution.by_general_path(subject, subject.test.X[:2], background)

    def margin(X):
        """The model's own predictions vouch for it on every hybrid row."""
        own, fast = subject.model.predict(X), predictor.margin(X)
        assert_allclose(apply_link(predictor.link, fast), own, 1e-5, 1e-6)
        return own if found.link == "identity" else fast

    for x, values in zip(subject.test.X, found.values):
        worth = oracles.interventional_worth(margin, x, background)
        assert_allclose(values, oracles.shapley(worth, len(x)), atol=10 * predictor.precision)


def cheapest_by_exhaustion(subject, settings, problem, row):
    """Return the least cost of reaching the goal with any combination of the training values."""
    original = subject.test.X[row]
    options = [
        np.append(np.unique(column[~np.isnan(column)]), value)
        for column, value in zip(subject.fitted.X.T, original)
    ]
    candidates = np.array(list(itertools.product(*options)))
    reaching = candidates[reaches_goal(subject, settings, row, subject.model.predict(candidates))]
    is_changed = ~np.isnan(reaching) & (reaching != original)
    costs = [
        problem.cost({column: candidate[column] for column in np.flatnonzero(changed)})
        for candidate, changed in zip(reaching, is_changed)
    ]
    return min(costs, default=np.inf)


def test_counterfactuals_reach_their_goal_and_proven_ones_are_the_cheapest(drawn):
    subject, is_single_model = drawn
    settings = CounterfactualSettings(change_cost=0.1)
    space = SearchSpace(subject, settings)
    for row, original in enumerate(subject.test.X[:3]):
        problem = SearchProblem(space, row)
        cheapest = cheapest_by_exhaustion(subject, settings, problem, row)
        answer = search.solve(problem, 10**6)
        assert answer.proven or not is_single_model
        assert (answer.changes is None) == np.isinf(cheapest)
        if answer.changes is None:
            continue
        changed = original.copy()
        changed[list(answer.changes)] = list(answer.changes.values())
        assert reaches_goal(subject, settings, row, subject.model.predict(changed[None]))[0]
        if answer.proven:
            assert problem.cost(answer.changes) == pytest.approx(cheapest)
        else:
            assert problem.cost(answer.changes) >= cheapest - 1e-9


MIXINGS = {
    "on every row": "rate = rate / (1 + months)",
    # No row of the table is like that, but a what-if makes one.
    "on rare rows": "rate = rate - 1.2 * ((months == 11) & (rate == 0.6) & (owner == 'no'))",
}


@pytest.mark.parametrize("core", [DecisionTreeClassifier(max_depth=6), LogisticRegression()])
@pytest.mark.parametrize("mixing", [*MIXINGS, "in products"])
def test_a_transformer_that_mixes_columns_gets_the_general_path(tmp_path, mixing, core):
    frame = wrapping.table("binary", np.random.default_rng(0)).fillna({"rate": 0})
    frame = frame[frame.eval(MIXINGS["on rare rows"]).rate == frame.rate]
    encode = make_column_transformer(
        (OneHotEncoder(), ["region", "owner"]), remainder="passthrough"
    )
    steps = [encode, PolynomialFeatures()]
    if mixing in MIXINGS:
        steps = [FunctionTransformer(methodcaller("eval", MIXINGS[mixing])), encode]
    subject = wrapping.subject_for(make_pipeline(*steps, core), frame, tmp_path)
    assert subject.predictor.path == "general"
    assert "combines" in subject.path_note or "one term per column" in subject.path_note


def test_a_pipelines_coefficients_are_in_the_users_units(tmp_path):
    frame = wrapping.table("binary", np.random.default_rng(0)).dropna()
    scaled = wrapping.NUMBERS[0](), ["rate", "months"]
    prepare = make_column_transformer(scaled, (OneHotEncoder(), ["owner"]))
    model = make_pipeline(prepare, LogisticRegression())
    found = coefficients.explain(wrapping.subject_for(model, frame, tmp_path))
    rate, months, no, yes = model[1].coef_[0]
    expected = {"rate": rate / frame.rate.std(ddof=0), "months": months / frame.months.std(ddof=0)}
    expected["owner"] = yes - no if frame.owner.mode()[0] == "no" else no - yes
    assert {term.feature: term.coefficient[0] for term in found.terms} == pytest.approx(expected)
