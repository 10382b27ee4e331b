"""The numeric helpers that several layers share."""

from fractions import Fraction

import numpy as np
import pytest

from xaudit.core import arrays


@pytest.mark.parametrize("weight", [1.0, 0.1])
def test_a_quantile_that_falls_between_two_rows_is_the_lower_one(weight):
    for count in range(10, 400, 10):
        values = np.arange(count, dtype=float)
        exact = [np.ceil(float(Fraction(step, 20) * count)) - 1 for step in range(1, 20)]
        shares = np.arange(1, 20) / 20
        assert arrays.quantiles(values, np.full(count, weight), shares).tolist() == exact


def test_bands_have_equal_weight_and_keep_ties_together():
    scores = np.array([4.0, 1, 2, 3])
    edges, bands = arrays.quantile_bands(scores, np.array([3.0, 1, 1, 1]), 2)
    assert edges.tolist() == [3] and bands.tolist() == [1, 0, 0, 0]
    tied = np.repeat([0.0, 0.5, 1], [50, 10, 40])
    edges, bands = arrays.quantile_bands(tied, np.ones(100), 10)
    assert edges.tolist() == [0, 0.5] and np.bincount(bands).tolist() == [50, 10, 40]


def test_rows_hash_alike_only_if_they_are_equal():
    X = np.random.default_rng(0).choice([-1.0, 0, 1, 2, np.nan], (20_000, 6))
    _, by_cells = np.unique(np.nan_to_num(X, nan=9), axis=0, return_inverse=True)
    hashes = arrays.hash_rows(X.T)
    assert len(set(hashes)) == len(set(by_cells)) == len(set(zip(hashes, by_cells)))


def test_distinct_rows_keeps_apart_rows_whose_hashes_collide():
    X = np.array([[np.nan, 1], [np.inf, 1], [np.nan, 1], [2, 1]])
    distinct, positions = arrays.distinct_rows(X)
    assert len(distinct) == 3
    np.testing.assert_array_equal(distinct[positions], X)
