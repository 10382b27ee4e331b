"""Coefficients, surrogates and their gate."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from tests.helpers import known, mixed, rows_of, schema_of, trained
from xaudit.explainers.coefficients import compute as coefficients
from xaudit.explainers.surrogate import compute as surrogate
from xaudit.explainers.surrogate import fitting
from xaudit.explainers.surrogate.compute import SurrogateSettings

X = np.random.default_rng(0).normal(5, [1, 100, 1], size=(2000, 3))


def fits(subject, **settings):
    return {fit.kind: fit for fit in surrogate.explain(subject, SurrogateSettings(**settings)).fits}


def test_coefficients_are_in_the_users_units():
    frame = mixed().dropna()
    frame["y"] = 7 + 0.5 * frame.income - 2 * frame.age + 3 * (frame.owner == "yes")
    subject = trained(frame, "linear")
    terms = {term.feature: term for term in coefficients.explain(subject).terms}
    assert_allclose(
        [terms[name].coefficient[0] for name in ("income", "age", "owner")], [0.5, -2, 3]
    )
    assert_allclose(terms["age"].standardised, -2 * subject.fitted.X[:, 1].std())
    assert_allclose(coefficients.explain(subject).intercept, 7, atol=1e-6)
    assert terms["owner"].text == "yes, against no"


def test_each_odds_ratio_is_what_the_model_does_for_the_stated_change():
    subject = trained(mixed(), "linear")
    terms = coefficients.explain(subject).terms
    assert {term.feature for term in terms} == set(subject.data.names)
    for term in terms:
        at, pair = subject.data.names.index(term.feature), np.tile(subject.test.X[0], (2, 1))
        if term.text.startswith("per"):
            pair[:, at] = 40, 41
        else:
            texts = term.text.split(", against ")[::-1]
            pair[:, at] = [
                subject.data.columns[at].code(None if "missing" in t else t) for t in texts
            ]
        assert_allclose(term.odds_ratio, np.exp(np.diff(logit(subject.model.predict(pair)[:, 0]))))


def test_a_linear_black_box_is_copied_exactly():
    found = fits(known(lambda X: X @ [2, 0.01, 0], X, X[:, 0]))["linear"]
    assert found.usable and found.r2 == pytest.approx(1)
    assert_allclose(
        [term.coefficient[0] for term in found.coefficients.terms], [2, 0.01, 0], atol=1e-9
    )


def test_a_logistic_surrogate_copies_probabilities_not_labels():
    labels = np.arange(2000) % 2
    subject = known(
        lambda X: expit(X[:, 0] - 5), X, labels, schema=schema_of(3, "ab"), threshold=0.5
    )
    found = fits(subject)["logistic"]
    assert found.usable and found.agreement > 0.99
    assert found.coefficients.terms[0].coefficient == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("steepness", [0, 1, 10, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_the_logistic_fit_equals_scikit_learns_on_doubled_rows(seed, steepness):
    generator = np.random.default_rng(seed)
    numbers, rare = generator.normal(size=(500, 3)), generator.random((500, 2)) < [0.01, 0.2]
    design = np.column_stack([numbers, numbers[:, 0], rare])
    targets = expit(steepness * (numbers[:, 0] + numbers[:, 1] ** 2 - 2 * rare[:, 0]) - 1)
    weights = generator.uniform(0.1, 5, 500)
    peer = LogisticRegression(C=100, solver="newton-cholesky", tol=1e-12).fit(
        np.r_[design, design],
        np.repeat([0, 1], 500),
        np.r_[(1 - targets) * weights, targets * weights] / weights.mean(),
    )
    found = fitting.fit_logistic_to_probabilities(design, targets[:, None], weights)
    assert_allclose(found.coef_, peer.coef_, rtol=1e-3, atol=1e-5)
    assert_allclose(found.predict_proba(design), peer.predict_proba(design), atol=1e-5)


@pytest.mark.parametrize("always", [0.0, 1.0])
def test_the_logistic_fit_copies_a_model_that_is_always_certain(always):
    found = fitting.fit_logistic_to_probabilities(
        X - 5, np.full((len(X), 1), always), np.ones(len(X))
    )
    assert_allclose(found.predict_proba(X - 5)[:, 1], always, atol=1e-6)


def test_fidelity_and_scores_equal_scikit_learns_on_rows_that_neither_model_saw():
    subject = trained(mixed(rows=2000), "lightgbm", {"n_estimators": 20})
    halves, found = fitting.split_rows(subject), surrogate.explain(subject, SurrogateSettings())
    lines = [set(rows.lines) for rows in (subject.fitted, halves.training.rows, halves.judged.rows)]
    assert len(set.union(*lines)) == sum(map(len, lines)) == 2000
    judged = halves.judged
    copied = fitting.fit_tree(
        subject, SurrogateSettings().leaves, SurrogateSettings().tree
    ).predict(judged.rows.X)
    assert found.fits[1].r2 == pytest.approx(r2_score(judged.predictions, copied))
    assert found.fits[1].agreement == np.mean((copied >= 0.5) == (judged.predictions >= 0.5))
    assert found.fits[1].score == pytest.approx(roc_auc_score(judged.rows.y, copied))
    assert found.model_score == pytest.approx(roc_auc_score(judged.rows.y, judged.predictions))


def test_unlabelled_rows_train_the_surrogate_and_the_whole_test_judges_it():
    subject = replace(known(lambda X: X[:, 0], X[:500], X[:500, 0]), unlabelled=rows_of(X[500:]))
    found = surrogate.explain(subject, SurrogateSettings())
    assert (found.training_rows, found.judged_rows) == (1500, 500)


def test_an_unfaithful_surrogate_is_unusable():
    found = fits(known(lambda X: np.sin(9 * X[:, 0]) * np.sin(9 * X[:, 2]), X, X[:, 0]))
    assert not found["linear"].usable and not found["tree"].usable


@pytest.mark.parametrize("tree", ["crisp", "probabilistic"])
def test_agreeing_by_always_naming_the_majority_fails(tree):
    subject = known(
        lambda X: 0.9 * (np.sin(999 * X[:, 0]) > 0.99), X, np.arange(2000) % 2,
        schema=schema_of(3, "ab"), threshold=0.5,
    )  # fmt: skip
    for fit in fits(subject, min_fidelity=0, tree=tree).values():
        assert fit.agreement > 0.9 and not fit.usable and "majority" in fit.reason
