"""The refits behind a tree's instability, against a search of every split by hand."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from xaudit.explainers.tree.instability import TopSplits, refit_top
from xaudit.models.trees.flat import LEAF


def weighted_sample(seed):
    """Return inputs, a target and weights, all continuous, so that no two splits tie."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(120, 4)).astype(np.float32)
    y = np.sin(2 * X) @ generator.normal(size=4) + generator.normal(size=len(X))
    return X, y, generator.lognormal(size=len(X))


def squared_error(y, weights):
    return weights @ (y - np.average(y, weights=weights)) ** 2


def best_split(X, y, weights, least_rows):
    """Return the input whose best cut leaves the least error, and the rows that go left."""
    least_error, best = np.inf, (LEAF, None)
    for position, column in enumerate(X.T):
        for cut in np.sort(column)[least_rows - 1 : len(column) - least_rows]:
            left = column <= cut
            error = sum(squared_error(y[side], weights[side]) for side in (left, ~left))
            if error < least_error:
                least_error, best = error, (position, left)
    return best


def top_splits_by_hand(X, y, weights, least_rows):
    root, left = best_split(X, y, weights, least_rows)
    children = [best_split(X[side], y[side], weights[side], least_rows) for side in (left, ~left)]
    return TopSplits(root, *(position for position, _ in children))


@pytest.mark.parametrize("least_rows", [10, 25, 45])
@pytest.mark.parametrize("seed", range(5))
def test_a_refit_has_the_best_splits_that_the_weights_and_the_leaf_size_allow(seed, least_rows):
    sample = weighted_sample(seed)
    tree = DecisionTreeRegressor(min_samples_leaf=least_rows)
    refit = refit_top(tree, *sample, np.random.default_rng(0))
    assert refit == top_splits_by_hand(*sample, least_rows)


def test_the_refit_of_a_stump_or_of_a_single_leaf_is_no_deeper():
    sample = weighted_sample(0)
    generator = np.random.default_rng(0)
    root, _ = best_split(*sample, least_rows=1)
    assert refit_top(DecisionTreeRegressor(max_depth=1), *sample, generator) == (root, LEAF, LEAF)
    single_leaf = DecisionTreeRegressor(min_samples_leaf=100)
    assert refit_top(single_leaf, *sample, generator) == (LEAF, LEAF, LEAF)
