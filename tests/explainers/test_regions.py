"""Regions within which ICE curves agree. The first examples are those that effector publishes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import known, schema_of
from xaudit.data.records import Feature
from xaudit.explainers.regions import compute
from xaudit.explainers.tree import clauses

X = np.random.default_rng(0).uniform(-1, 1, (4000, 4))


def by_quadrant(*functions):
    """Return a function of x0 that is another one for each pair of signs of x1 and x2."""
    return lambda X: np.choose(
        2 * (X[:, 1] >= 0) + (X[:, 2] >= 0), [function(X[:, 0]) for function in functions]
    )


def members(subject, region):
    data = subject.data
    return np.logical_and.reduce(
        [
            clauses.holds(
                clause,
                data.features[clause.feature],
                subject.test.X[:, data.names.index(clause.feature)],
            )
            for clause in region.clauses
        ]
    )


def assert_divides_like(subject, regions, labels):
    """Assert that the regions are the groups with equal labels, but for a few rows."""
    assert len(regions) == len(np.unique(labels))
    commonest = [np.bincount(labels[members(subject, region)]).max() for region in regions]
    assert sum(commonest) >= 0.98 * len(labels)


def test_a_conditional_interaction_has_two_regions_with_their_own_curves():
    subject = known(lambda X: np.sign(X[:, 1]) * X[:, 0] ** 2 + np.exp(X[:, 2]), X)
    found = compute.explain(subject, ["x0", "x2"]).features
    assert list(found) == ["x0"]
    assert_divides_like(subject, found["x0"].regions, X[:, 1] >= 0)
    assert found["x0"].explained > 0.97
    for region in found["x0"].regions:
        inside = X[members(subject, region)]
        curve = np.sign(inside[:, 1]).mean() * np.square(region.values)
        assert_allclose(region.mean[:, 0], curve + np.exp(inside[:, 2]).mean())
        assert region.rows == len(inside)


@pytest.mark.parametrize(
    "function",
    [
        by_quadrant(lambda x: -3 * x**2, np.square, lambda x: -np.exp(x), lambda x: np.exp(3 * x)),
        by_quadrant(lambda x: -(x**2), np.square, lambda x: -(x**4), lambda x: x**4),
    ],
    ids=["double conditional", "four regions"],
)
def test_two_conditions_give_four_regions(function):
    subject = known(lambda X: function(X) + np.exp(X[:, 3]), X)
    found = compute.explain(subject, ["x0"]).features["x0"]
    assert_divides_like(subject, found.regions, 2 * (X[:, 1] >= 0) + (X[:, 2] >= 0))


def test_a_smooth_interaction_is_split_on_the_partner_alone():
    subject = known(lambda X: X[:, 0] * X[:, 1] ** 2 + np.exp(X[:, 2]), X)
    found = compute.explain(subject, ["x0"]).features["x0"]
    assert {name for region in found.regions for name in region.features} == {"x1"}


def test_the_effect_of_a_category_is_split_at_its_gate():
    rows = np.column_stack([np.arange(len(X)) % 3, X[:, 1:]])
    category = Feature(name="x0", kind="categorical", levels=list("abc"))

    def function(X):
        level = X[:, 0].astype(int)
        return np.take([0, 1, 3], level) + np.take([1, -1, 0], level) * X[:, 1] * (X[:, 2] > 0)

    subject = known(function, rows, schema=schema_of([category, *schema_of(4).columns[1:]]))
    found = compute.explain(subject, ["x0", "x1"]).features
    assert {name for region in found["x0"].regions for name in region.features} == {"x1", "x2"}
    assert {name for region in found["x1"].regions for name in region.features} == {"x0", "x2"}


def test_a_split_that_other_rows_do_not_confirm_is_not_shown():
    """The slope of x0 differs between rows, but no threshold on x1 can tell how."""
    subject = known(lambda X: X[:, 0] * np.sin(1e6 * X[:, 1]), X[:300])
    assert compute.explain(subject, ["x0"]).features == {}
