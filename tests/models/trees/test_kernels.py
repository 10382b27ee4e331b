"""The tree kernels give what the models themselves, brute force and other libraries give."""

import itertools
import math
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import fitted, general, mixed, rows_of, schema_of, trained
from tests.models.trees import oracles
from xaudit.models.predictor import Edit
from xaudit.models.trees import interventional_shap, leaf_masks, path_shap, work

# Between them, these reach both what-if kernels, tables of splits, several outputs and a divisor.
QUICK_MODELS = [
    ("lightgbm", "multiclass"),
    ("lightgbm, over 64 leaves", "regression"),
    ("lightgbm, zero as missing", "binary"),
    ("forest", "binary"),
    ("xgboost", "binary"),
]
EVERY_MODEL = [
    pytest.param(model, id=" ".join(model), marks=() if model in QUICK_MODELS else pytest.mark.slow)
    for model in itertools.product(oracles.MODELS, oracles.CLASSES)
]
FEATURE_COUNT = 5  # of the random subjects


@pytest.fixture(scope="module", params=EVERY_MODEL)
def subject(request):
    """Return a small random model of each library and task."""
    name, task = request.param
    return oracles.random_subject(name, task, seed=zlib.crc32(repr(request.param).encode()))


@pytest.fixture(params=["grouped", "pairwise"])
def each_interventional_kernel(request, monkeypatch):
    """Make interventional SHAP choose one kernel and then the other."""
    pairwise_time = 0 if request.param == "pairwise" else np.inf
    monkeypatch.setattr(work, "pairwise_shap_time", lambda forest: pairwise_time)


@pytest.fixture(scope="module")
def long_path():
    """Return a tree in which one path tests all 80 features, and only its last leaf is not 0."""
    X = np.vstack([np.eye(80), np.zeros((20, 80))])
    rows = rows_of(X, X.sum(axis=1) == 0)
    subject = fitted(schema_of(80), rows, rows, "tree")
    assert subject.predictor.forest.most_path_features.max() == 80
    return subject


def shuffling_edit(subject, columns, row_count, generator):
    """Return an edit whose three variants give each row the values of a random training row."""
    return Edit(columns, subject.fitted.X[:, columns], generator.integers(300, size=(3, row_count)))


def what_ifs_both_ways(subject, X, edits):
    """Return for each edit the kernels' predictions, and those of the model itself."""
    by_kernels = subject.predictor.what_if(X, edits)
    return zip(by_kernels, general(subject).what_if(X, edits), strict=True)


def interventional_values(subject, X, threads=1):
    """Return the kernels' values of the rows X against the training rows."""
    background = subject.fitted
    forest = subject.predictor.forest
    return interventional_shap.values(forest, X, background.X, background.weights, threads)


def brute_force_interventional_values(subject, x):
    """Return one row's values against the training rows, from their definition."""
    worth = oracles.interventional_worth(subject.predictor.margin, x, subject.fitted)
    return oracles.shapley(worth, len(x))


def test_what_ifs_equal_the_models_own_predictions(subject):
    X = subject.test.X
    training = subject.fitted.X
    generator = np.random.default_rng(0)
    edits = [Edit.grid([0, 2], training[:9, [0, 2]])]
    for column in range(FEATURE_COUNT):
        edits.append(Edit.grid([column], np.unique(np.r_[X[:, column], training[:70, column]])))
    for columns in ([0], [2], [1, 4], [0, 1, 2, 3]):
        edits.append(shuffling_edit(subject, columns, len(X), generator))

    tolerance = 1e-5 if subject.model.card.library == "xgboost" else 1e-9
    for by_kernels, by_model in what_ifs_both_ways(subject, X, edits):
        assert_allclose(by_kernels, by_model, rtol=0, atol=tolerance * np.abs(by_model).max())


@pytest.mark.parametrize(
    ("leaves", "mask_type"), [(32, np.uint32), (33, np.uint64), (64, np.uint64)]
)
def test_what_ifs_hold_across_bundles_and_mask_sizes(leaves, mask_type):
    params = {"n_estimators": 70, "num_leaves": leaves, "min_child_samples": 2}
    subject = trained(mixed(rows=3000), "lightgbm", params)
    masks = leaf_masks.build(subject.predictor.forest)
    assert masks.banned.dtype == mask_type
    assert len(masks.output) == 2  # 70 trees take two bundles.

    X = subject.test.X[:60]
    generator = np.random.default_rng(0)
    edits = []
    for columns in ([0], [1], [2], [0, 2], [3, 1, 0]):
        edits.append(Edit.grid(columns, subject.fitted.X[:8, columns]))
        edits.append(shuffling_edit(subject, columns, len(X), generator))
    for by_kernels, by_model in what_ifs_both_ways(subject, X, edits):
        assert_allclose(by_kernels, by_model, rtol=0, atol=1e-9)


def test_what_ifs_stay_exact_on_a_path_with_80_features(long_path):
    edits = [Edit.grid([column], np.array([0.0, 1.0])) for column in range(80)]
    for by_kernels, by_model in what_ifs_both_ways(long_path, long_path.test.X, edits):
        assert_allclose(by_kernels, by_model)


def test_path_dependent_values_and_interactions_equal_brute_force(subject):
    forest = subject.predictor.forest
    X = subject.test.X
    worth = oracles.path_worth(subject, X)
    assert_allclose(path_shap.base_value(forest), worth[frozenset()][0], rtol=0, atol=1e-9)

    expected_values = oracles.shapley(worth, FEATURE_COUNT).swapaxes(0, 1)
    assert_allclose(path_shap.values(forest, X, threads=1), expected_values, rtol=0, atol=1e-9)

    expected = np.moveaxis(oracles.shapley_interactions(worth, FEATURE_COUNT), 2, 0)
    among_all = path_shap.interactions(forest, X, list(range(FEATURE_COUNT)), threads=1)
    assert_allclose(among_all, expected, rtol=0, atol=1e-9)
    among_two = path_shap.interactions(forest, X, [2, 0], threads=1)
    assert_allclose(among_two[:, 0, 1], expected[:, 2, 0], rtol=0, atol=1e-9)


def test_path_dependent_values_equal_lightgbms_own():
    subject = trained(mixed(rows=3000), "lightgbm", {"n_estimators": 30})
    inputs = subject.model.encoder(subject.test.X)
    theirs = subject.model.estimator.predict(inputs, pred_contrib=True)  # The base value is last.
    forest = subject.predictor.forest
    ours = path_shap.values(forest, subject.test.X, threads=2)[..., 0]
    assert_allclose(ours, theirs[:, :-1], atol=1e-9)
    assert_allclose(path_shap.base_value(forest), theirs[0, -1], atol=1e-9)


@pytest.mark.slow
def test_a_forests_values_and_interactions_equal_the_shap_packages():
    import shap  # It takes seconds to load, and the quick tests do not need it.

    X = np.random.default_rng(0).normal(size=(300, 6))
    rows = rows_of(X, X[:, 0] * X[:, 1] + X[:, 2])
    subject = fitted(schema_of(6), rows, rows, "random_forest", {"n_estimators": 3})
    explainer = shap.TreeExplainer(subject.model.estimator)
    forest = subject.predictor.forest
    values = path_shap.values(forest, X, threads=1)[..., 0]
    assert_allclose(values, explainer.shap_values(X), atol=1e-9)
    interactions = path_shap.interactions(forest, X[:20], list(range(6)), threads=1)[..., 0]
    assert_allclose(interactions, explainer.shap_interaction_values(X[:20]), atol=1e-9)


def test_path_dependent_values_stay_exact_on_a_path_with_80_features(long_path):
    tree = long_path.model.estimator.tree_
    splits = np.flatnonzero(tree.children_left >= 0)
    cover_shares = tree.n_node_samples[tree.children_left[splits]] / tree.n_node_samples[splits]
    weight_by_size = [1 / (80 * math.comb(79, size)) for size in range(80)]
    for x in long_path.test.X[[0, 41, 99]]:
        goes_left = x[tree.feature[splits]] == 0
        expected = np.zeros(80)
        for split, feature in enumerate(tree.feature[splits]):
            # This sum over the coalitions of each size subtracts nothing, so it loses no digits.
            worth_by_size = np.ones(1)
            for other in np.delete(np.arange(80), split):
                worth_by_size = np.convolve(worth_by_size, [cover_shares[other], goes_left[other]])
            gain = goes_left[split] - cover_shares[split]
            expected[feature] = gain * (worth_by_size @ weight_by_size)
        values = path_shap.values(long_path.predictor.forest, x[None], threads=1)[0, :, 0]
        assert_allclose(values, expected, rtol=0, atol=1e-12)


def test_interactions_add_up_to_the_values_on_a_path_with_80_features(long_path):
    forest = long_path.predictor.forest
    X = long_path.test.X[[3, 99]]
    interactions = path_shap.interactions(forest, X, list(range(80)), threads=1)
    assert_allclose(interactions.sum(axis=2), path_shap.values(forest, X, threads=1), atol=1e-12)


@pytest.mark.usefixtures("each_interventional_kernel")
def test_interventional_values_equal_brute_force(subject):
    X = subject.test.X
    for x, values in zip(X[:4], interventional_values(subject, X)):
        expected = brute_force_interventional_values(subject, x)
        assert_allclose(values, expected, rtol=0, atol=1e-9)
        # A row on its own leaves many splits that no hybrid reaches, which the kernel then skips.
        assert_allclose(interventional_values(subject, x[None])[0], expected, rtol=0, atol=1e-9)


@pytest.mark.usefixtures("each_interventional_kernel")
@pytest.mark.parametrize("row_count", [1, 3])
def test_interventional_values_hold_with_64_splits(row_count):
    params = {"n_estimators": 3, "num_leaves": 65, "min_child_samples": 2}
    subject = trained(mixed(rows=3000), "lightgbm", params)
    assert np.diff(subject.predictor.forest.nodes.roots).max() == 129
    X = subject.test.X[:row_count]
    for x, values in zip(X, interventional_values(subject, X), strict=True):
        assert_allclose(values, brute_force_interventional_values(subject, x), rtol=0, atol=1e-9)


@pytest.mark.usefixtures("each_interventional_kernel")
def test_interventional_values_stay_exact_on_a_path_with_80_features(long_path):
    forest = long_path.predictor.forest
    zeros = long_path.test.X[-1:]
    # Against a background of ones, all 80 features must come from the row, so they share equally.
    against_ones = interventional_shap.values(
        forest, zeros, np.ones((1, 80)), np.ones(1), threads=1
    )
    assert_allclose(against_ones, 1 / 80, rtol=1e-9)
    # Each feature is the only one to differ from one of the 100 training rows.
    assert_allclose(interventional_values(long_path, zeros), 1 / 100, rtol=1e-9)


def test_threads_and_blocks_change_no_bit():
    subject = trained(mixed(rows=12_000), "lightgbm", {"n_estimators": 10})
    forest = subject.predictor.forest
    X = subject.test.X

    path_dependent = path_shap.values(forest, X, threads=1)
    assert path_shap.values(forest, X, threads=3).tobytes() == path_dependent.tobytes()
    assert_allclose(path_shap.values(forest, X[-1:], threads=1), path_dependent[-1:])

    interventional = interventional_values(subject, X, threads=1)
    assert interventional_values(subject, X, threads=3).tobytes() == interventional.tobytes()
