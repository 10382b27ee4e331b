"""The distance between rows, against values that are worked out by hand."""

import numpy as np
import pytest

from tests.helpers import rows_of, schema_of
from xaudit.analysis.distance import Distance
from xaudit.data.records import Feature

SCHEMA = schema_of(
    [
        Feature(name="size", kind="numeric", decimals=0),
        Feature(name="colour", kind="categorical", levels=["red", "green", "blue"]),
    ]
)


def test_numbers_count_in_standard_deviations_and_levels_count_one():
    distance = Distance(SCHEMA, rows_of([[0, 0], [4, 1]]))  # The size's standard deviation is 2.
    others = np.array([[0, 0], [3, 0], [0, 2], [np.nan, 1]])
    assert distance.between(np.zeros(2), others) == pytest.approx([0, 1.5, 1, 2])


def test_two_missing_values_are_the_same():
    distance = Distance(SCHEMA, rows_of([[0, 0], [4, 1]]))
    assert list(distance.along(0, np.nan, np.array([np.nan, 7]))) == [0, 1]


def test_the_centre_has_medians_and_commonest_levels():
    distance = Distance(SCHEMA, rows_of([[1, 0], [2, 2], [90, 2]]))
    assert list(distance.centre()) == [2, 2]


def test_the_centre_is_missing_where_most_rows_are():
    distance = Distance(SCHEMA, rows_of([[1, 0], [np.nan, 0], [np.nan, 0]]))
    assert np.isnan(distance.centre()[0])
