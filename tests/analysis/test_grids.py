"""Grids hold values that the feature takes, weigh them by the data, and name a curve's shape."""

import numpy as np
import pytest

from tests.helpers import rows_of
from xaudit.analysis import grids
from xaudit.data.records import Feature

NUMBER = Feature(name="x", kind="numeric", decimals=3)
LEVELS = Feature(name="x", kind="categorical", levels=["a", "b", "c"])


def distribution_of(values):
    """Return the distribution of a column in which every row has the weight 1."""
    return rows_of(np.array(values, float)[:, None]).distribution(0)


def test_few_values_are_all_points_and_missing_comes_last():
    grid = grids.build(NUMBER, distribution_of([3, 1, 1, np.nan]), 10)
    assert grid.values == [1, 3, None]
    assert grid.shares == pytest.approx([0.5, 0.25, 0.25])


def test_many_values_give_observed_quantiles_without_the_outliers():
    values = [*range(999), 1e9]
    grid = grids.build(NUMBER, distribution_of(values), 20)
    assert len(grid.points) == 20
    assert set(grid.points) <= set(range(999))
    assert grid.shares.sum() == pytest.approx(1)


def test_a_nearly_constant_feature_still_gets_a_curve():
    grid = grids.build(NUMBER, distribution_of([*np.zeros(5000), *range(1, 31)]), 10)
    assert len(grid.points) >= 3


def test_rare_levels_are_left_out_and_counted():
    grid = grids.build(LEVELS, distribution_of([0, 0, 1, 2, 2, 2]), 2)
    assert grid.values == ["a", "c"]
    assert grid.levels_left_out == 1
    assert grid.shares == pytest.approx([2 / 6, 3 / 6])


def test_a_row_between_two_given_points_counts_more_towards_the_nearer():
    grid = grids.build(NUMBER, distribution_of([2.5]), 10, given=["0", "10"])
    assert grid.shares == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("curve", "shape"),
    [
        ([0, 0.001, 0, 0.001, 0], "flat"),
        ([0, 1, 2, 3, 4], "linear"),
        ([0, 0, 0, 1, 9], "rising"),
        ([9, 1, 1.5, 0, 0], "falling"),
        ([0, 4, 9, 4, 0], "complex"),
    ],
)
def test_a_curve_is_named_by_its_shape(curve, shape):
    grid = grids.build(NUMBER, distribution_of(range(5)), 10)
    assert grid.shapes(np.array(curve, float)[:, None], spread=1) == [shape]
