"""The shares of a model's variance that single features, pairs and the rest make."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.helpers import fitted, known, mixed, rows_of, schema_of, trained
from xaudit.analysis.link_scale import LinkScale
from xaudit.explainers.decomposition import compute
from xaudit.models.trees import pair_terms


def uniform(features, rows=5000):
    return np.random.default_rng(0).uniform(-1, 1, (rows, features))


def ishigami(X):
    a, b, c = np.pi * X.T[:3]
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def shares_of(decomposition):
    return {"".join(term.features): term.share for term in decomposition.terms}


# Each function of independent uniform features has its terms' variances, and then that of the rest.
CLOSED_FORMS = {
    "additive": (lambda X: 2 * X[:, 0] + X[:, 1] ** 2, {"x0": 4 / 3, "x1": 4 / 45}, 0),
    "a pure pair": (
        lambda X: 4 * X[:, 0] * np.sign(X[:, 1]) + X[:, 2] + X[:, 3] / 2,
        {"x0x1": 16 / 3, "x2": 1 / 3, "x3": 1 / 12},
        0,
    ),
    "a mixed pair": (lambda X: X[:, 0] * (X[:, 1] > 0), {"x0": 1 / 12, "x0x1": 1 / 12}, 0),
    "three together": (lambda X: 3 * X[:, :3].prod(axis=1) + X[:, 3], {"x3": 1 / 3}, 1 / 3),
    "Ishigami": (ishigami, {"x0": 4.3459, "x1": 6.125, "x0x2": 3.3737}, 0),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_shares_match_closed_forms(name):
    function, variances, rest = CLOSED_FORMS[name]
    total = sum(variances.values()) + rest
    found = compute.explain(known(function, uniform(4)))
    shares = shares_of(found)
    for term in {*shares, *variances}:
        assert shares.get(term, 0) == pytest.approx(variances.get(term, 0) / total, abs=0.03), term
    assert found.rest == pytest.approx(rest / total, abs=0.03)
    assert found.main + found.pairs + found.rest == pytest.approx(1)


def test_a_tree_ensembles_shares_match_the_closed_form_of_what_it_has_learnt():
    X = uniform(4, 20_000)
    rows = rows_of(X, 2 * X[:, 0] * (X[:, 1] > 0) + X[:, 2])
    found = compute.explain(fitted(schema_of(4), rows, rows, "lightgbm", {"n_estimators": 60}))
    assert found.has_every_pair
    assert [shares_of(found)[term] for term in ("x0", "x2", "x0x1")] == pytest.approx(
        [1 / 3] * 3, abs=0.03
    )


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_the_trees_terms_equal_partial_dependence_by_brute_force(task):
    subject = trained(mixed(task, 300), "lightgbm", {"n_estimators": 8, "min_child_samples": 5})
    margins = LinkScale(subject).margins
    X = subject.test.X
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    shares = weights / weights.sum()

    def centred(values):
        return values - shares @ values

    def dependence(*columns):
        by_row = []
        for x in X:
            edited = X.copy()
            edited[:, columns] = x[list(columns)]
            by_row.append(shares @ margins.predict(edited))
        return centred(np.array(by_row))

    pairs = pair_terms.pairs_on_a_path(margins.forest)
    singles, of_pairs = pair_terms.terms(margins.forest, X, weights, pairs)
    for column, term in enumerate(singles):
        assert_allclose(centred(term), dependence(column), atol=1e-9)
    by_pair = dict(zip(map(tuple, pairs), of_pairs))
    assert by_pair
    for first, second in itertools.combinations(range(X.shape[1]), 2):
        expected = dependence(first, second) - dependence(first) - dependence(second)
        term = by_pair.get((first, second), np.zeros_like(expected))
        assert_allclose(centred(term), expected, atol=1e-9)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_link_of_a_logistic_regression_is_no_interaction(task):
    found = compute.explain(trained(mixed(task), "linear"))
    assert found.main == pytest.approx(1)
    assert found.leading_pairs == []


def test_nor_is_that_of_a_model_that_can_only_be_called():
    subject = known(lambda X: expit(3 * X.sum(axis=1)), uniform(3), schema=schema_of(3, "ab"))
    assert compute.explain(subject).main == pytest.approx(1, abs=1e-3)


def test_an_overlap_is_split_equally_and_can_make_a_share_negative():
    """With a correlation of 0.9, 2a - b has a variance of 1.4, and Cov(2a, -b) is -1.8."""
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 5000)
    shares = shares_of(compute.explain(known(lambda X: 2 * X[:, 0] - X[:, 1], X)))
    assert shares == pytest.approx({"x0": 2.2 / 1.4, "x1": -0.8 / 1.4}, abs=0.05)


def test_a_constant_model_has_no_drivers():
    assert compute.explain(known(lambda X: np.full(len(X), 0.1), uniform(2))).drawn_terms == []
