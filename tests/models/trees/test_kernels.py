import itertools
import zlib

import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose

from tests.helpers import fitted, general, mixed, rows_of, schema_of, trained
from tests.models.trees import oracles
from xaudit.models.predictor import Edit
from xaudit.models.trees import interventional_shap, path_shap, work


@pytest.fixture(
    scope="module", params=itertools.product(oracles.MODELS, oracles.CLASSES), ids=" ".join
)
def subject(request):
    return oracles.random_subject(*request.param, zlib.crc32(repr(request.param).encode()))


def test_what_ifs_equal_the_models_own_predictions(subject):
    X, pool, generator = subject.test.X, subject.fitted.X, np.random.default_rng(0)
    edits = [Edit.grid([at], np.unique(np.r_[X[:, at], pool[:70, at]])) for at in range(5)]
    edits.append(Edit.grid([0, 2], pool[:9][:, [0, 2]]))
    for columns in ([0], [2], [1, 4], [0, 1, 2, 3]):
        edits.append(Edit(columns, pool[:, columns], generator.integers(300, size=(3, len(X)))))
    tolerance = 1e-5 if subject.model.card.library == "xgboost" else 1e-9
    for fast, plain in zip(*(p.what_if(X, edits) for p in (subject.predictor, general(subject)))):
        assert_allclose(fast, plain, rtol=0, atol=tolerance * np.abs(plain).max())


@pytest.mark.parametrize(("leaves", "word"), [(32, np.uint32), (33, np.uint64), (64, np.uint64)])
def test_what_ifs_hold_across_bundles_and_word_sizes(leaves, word):
    params = {"n_estimators": 70, "num_leaves": leaves, "min_child_samples": 2}
    subject = trained(mixed(rows=3000), "lightgbm", params)
    masks = subject.predictor._kernel._masks
    assert masks.banned.dtype == word and len(masks.output) == 2
    X, pool, generator = subject.test.X[:60], subject.fitted.X, np.random.default_rng(0)
    edits = []
    for columns in ([0], [1], [2], [0, 2], [3, 1, 0]):
        edits.append(Edit.grid(columns, pool[:8, columns]))
        edits.append(Edit(columns, pool[:, columns], generator.integers(300, size=(3, len(X)))))
    for fast, plain in zip(*(p.what_if(X, edits) for p in (subject.predictor, general(subject)))):
        assert_allclose(fast, plain, rtol=0, atol=1e-9)


def test_path_dependent_values_and_interactions_equal_brute_force(subject):
    forest, X = subject.predictor.forest, subject.test.X
    worth = oracles.path_worth(subject, X)
    assert_allclose(path_shap.base_value(forest), worth[frozenset()][0], rtol=0, atol=1e-9)
    expected = oracles.shapley(worth, 5).swapaxes(0, 1)
    assert_allclose(path_shap.values(forest, X, 1), expected, rtol=0, atol=1e-9)
    joint = np.moveaxis(oracles.shapley_interactions(worth, 5), 2, 0)
    assert_allclose(path_shap.interactions(forest, X, list(range(5)), 1), joint, rtol=0, atol=1e-9)
    some = path_shap.interactions(forest, X, [2, 0], 1)
    assert_allclose(some[:, 0, 1], joint[:, 2, 0], rtol=0, atol=1e-9)


@pytest.fixture(params=["by classes", "by pairs"])
def each_kernel(request, monkeypatch):
    monkeypatch.setattr(
        work, "pairwise_shap_time", lambda _: 0 if request.param == "by pairs" else np.inf
    )


def test_interventional_values_equal_brute_force(subject, each_kernel):
    predictor, X, behind = subject.predictor, subject.test.X, subject.fitted
    found = interventional_shap.values(predictor.forest, X, behind.X, behind.weights, 1)
    for x, values in zip(X[:4], found):
        expected = oracles.shapley(oracles.interventional_worth(predictor.margin, x, behind), 5)
        assert_allclose(values, expected, rtol=0, atol=1e-9)
        # On its own, a row leaves most splits out of the background's reach.
        alone = interventional_shap.values(predictor.forest, x[None], behind.X, behind.weights, 1)
        assert_allclose(alone[0], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("rows", [1, 3])
def test_interventional_values_hold_with_64_splits(rows, each_kernel):
    params = {"n_estimators": 3, "num_leaves": 65, "min_child_samples": 2}
    subject = trained(mixed(rows=3000), "lightgbm", params)
    predictor, X, behind = subject.predictor, subject.test.X[:rows], subject.fitted
    assert np.diff(predictor.forest.nodes.roots).max() == 129
    found = interventional_shap.values(predictor.forest, X, behind.X, behind.weights, 1)
    for x, values in zip(X, found):
        worth = oracles.interventional_worth(predictor.margin, x, behind)
        assert_allclose(values, oracles.shapley(worth, len(x)), rtol=0, atol=1e-9)


def test_path_dependent_values_equal_lightgbms_own():
    subject = trained(mixed(rows=3000), "lightgbm", {"n_estimators": 30})
    theirs = subject.model.estimator.predict(
        subject.model.encoder(subject.test.X), pred_contrib=True
    )
    forest = subject.predictor.forest
    assert_allclose(path_shap.values(forest, subject.test.X, 2)[..., 0], theirs[:, :-1], atol=1e-9)
    assert_allclose(path_shap.base_value(forest), theirs[0, -1], atol=1e-9)


def test_a_forests_values_and_interactions_equal_shaps():
    X = np.random.default_rng(0).normal(size=(300, 6))
    rows = rows_of(X, X[:, 0] * X[:, 1] + X[:, 2])
    subject = fitted(schema_of(6), rows, rows, "random_forest", {"n_estimators": 3})
    explainer, forest = shap.TreeExplainer(subject.model.estimator), subject.predictor.forest
    assert_allclose(path_shap.values(forest, X, 1)[..., 0], explainer.shap_values(X), atol=1e-9)
    ours = path_shap.interactions(forest, X[:20], list(range(6)), 1)[..., 0]
    assert_allclose(ours, explainer.shap_interaction_values(X[:20]), atol=1e-9)


@pytest.fixture(scope="module")
def chain():
    """One path tests all 80 features, and only its last leaf is not 0."""
    X = np.vstack([np.eye(80), np.zeros((20, 80))])
    rows = rows_of(X, X.sum(axis=1) == 0)
    subject = fitted(schema_of(80), rows, rows, "tree")
    assert subject.predictor.forest.nodes.slot_count.max() == 80
    return subject


def test_path_dependent_values_stay_exact_on_a_path_with_80_features(chain):
    tree = chain.model.estimator.tree_
    splits = np.flatnonzero(tree.children_left >= 0)
    shares = tree.n_node_samples[tree.children_left[splits]] / tree.n_node_samples[splits]
    for x in chain.test.X[[0, 41, 99]]:
        met, expected = x[tree.feature[splits]] == 0, np.zeros(80)
        for at, feature in enumerate(tree.feature[splits]):
            by_size = np.ones(1)  # the sum over coalitions of each size, which has no minus in it
            for other in np.delete(np.arange(80), at):
                by_size = np.convolve(by_size, [shares[other], met[other]])
            weights = [1 / (80 * oracles.math.comb(79, size)) for size in range(80)]
            expected[feature] = (met[at] - shares[at]) * (by_size @ weights)
        found = path_shap.values(chain.predictor.forest, x[None], 1)[0, :, 0]
        assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_the_other_kernels_stay_exact_on_a_path_with_80_features(chain):
    forest, X = chain.predictor.forest, chain.test.X
    # Against a background of ones, all 80 features must come from the row, so they share equally.
    found = interventional_shap.values(forest, X[-1:], np.ones((1, 80)), np.ones(1), 1)
    assert_allclose(found, 1 / 80, rtol=1e-9)
    found = interventional_shap.values(forest, X[-1:], X, np.ones(100), 1)
    assert_allclose(found, 1 / 100, rtol=1e-9)
    joint = path_shap.interactions(forest, X[[3, 99]], list(range(80)), 1)
    assert_allclose(joint.sum(axis=2), path_shap.values(forest, X[[3, 99]], 1), atol=1e-12)
    edits = [Edit.grid([at], np.array([0.0, 1.0])) for at in range(80)]
    assert_allclose(*(list(p.what_if(X, edits)) for p in (chain.predictor, general(chain))))


def test_threads_and_blocks_change_no_bit():
    subject = trained(mixed(rows=12_000), "lightgbm", {"n_estimators": 10})
    forest, X, behind = subject.predictor.forest, subject.test.X, subject.fitted
    for kernel in (
        lambda threads: path_shap.values(forest, X, threads),
        lambda threads: interventional_shap.values(forest, X, behind.X, behind.weights, threads),
    ):
        assert kernel(1).tobytes() == kernel(3).tobytes()
    assert_allclose(path_shap.values(forest, X[-1:], 1), path_shap.values(forest, X, 1)[-1:])
