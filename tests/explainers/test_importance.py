"""Permutation importance, and the agreement between methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss

from tests.helpers import EVERY_ROW, compute, fitted, known, mixed, rows_of, schema_of, trained
from xaudit.data.records import Association
from xaudit.explainers.permutation import compute as permutation
from xaudit.explainers.permutation.compute import PermutationSettings


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def test_permutation_agrees_with_scikit_learn():
    X = normal(1500, 3)
    rows = rows_of(X, X[:, 0] + X[:, 1] / 2 + np.random.default_rng(1).normal(size=1500) > 0)
    subject = fitted(
        schema_of(3, "ab"), rows, rows, "random_forest", {"n_estimators": 5, "max_depth": 4}
    )
    ours = permutation.explain(subject, PermutationSettings(repeats=60)).importances()
    theirs = permutation_importance(
        subject.model.estimator, X, rows.y, scoring="neg_log_loss", n_repeats=60, random_state=0
    )
    # The shuffles differ, so the means agree only within their standard errors.
    gaps = np.abs(list(ours.values()) - theirs.importances_mean)
    assert (gaps < 4 * theirs.importances_std * np.sqrt(2 / 60)).all()


def test_each_shuffle_equals_scikit_learns_loss_on_the_same_order():
    frame = mixed("multiclass")
    subject = trained(frame.assign(w=frame.age / 40), "lightgbm", {"n_estimators": 10}, weight="w")
    found, test = permutation.explain(subject, PermutationSettings(repeats=3)), subject.test
    before = log_loss(test.y, subject.predictions, sample_weight=test.weights)
    for at, result in enumerate(found.single.values()):
        after = []
        for order in permutation.shuffles(len(test), 3, 0):
            X = test.X.copy()
            X[:, at] = X[order, at]
            after.append(log_loss(test.y, subject.model.predict(X), sample_weight=test.weights))
        assert_allclose(result.repeats, np.array(after) - before, atol=1e-9)
        assert result.ratio.value == pytest.approx(np.mean(after) / before)


def test_closed_form_for_correlated_features_alone_and_as_a_group():
    """Shuffling adds twice the variance of the shuffled terms to the squared error."""
    X = normal(60_000, 3) @ np.array([[1, 0.9, 0], [0, 0.19**0.5, 0], [0, 0, 1]])
    X.flags.writeable = False  # as workers receive arrays over 1 MB
    pair = Association(features=("x0", "x1"), strength=0.9, measure="")
    schema = schema_of(3).model_copy(update={"associations": [pair]})
    subject = known(lambda X: X @ [1, 2, 0], X, X @ [1, 2, 0], schema=schema)
    subject.test.X.flags.writeable = False
    found = permutation.explain(subject, PermutationSettings(budget=EVERY_ROW))
    assert_allclose(list(found.importances().values()), [2, 8, 0], rtol=0.02)
    assert found.groups[0].features == ["x0", "x1"]
    group = found.groups[0].difference
    assert group.low < 2 * np.var(subject.predictions) < group.high < 1.03 * group.low


def test_agreement_equals_spearmans_correlation():
    frame = mixed()
    frame["twin"] = (frame.income + normal(600, 1)[:, 0]).round(1)
    model = compute(
        frame, ["shap", "pdp", "ale", "permutation"], models={"m": {"type": "lightgbm"}}
    ).models["m"]
    assert len(model.agreement.pairs) == 6
    for pair in model.agreement.pairs:
        scores = [
            [model.importance[method][name] for name in frame.columns.drop("y")]
            for method in pair.methods
        ]
        assert pair.rank_correlation == pytest.approx(stats.spearmanr(*scores).statistic)
        leaders = [set(np.argsort(own)[-3:]) for own in scores]
        assert pair.top_overlap == len(leaders[0] & leaders[1]) / 3
