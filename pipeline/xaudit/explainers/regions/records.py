"""The stored regions: groups of rows for which a feature has different effects."""

from xaudit.analysis.grids import Shape
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Array, Record, Value
from xaudit.explainers.tree.records import Clause


class Region(Record):
    """The rows that meet one or two conditions, with a feature's partial dependence on them."""

    features: list[str]  # those that the conditions are about
    text: str  # the conditions in words
    clauses: list[Clause]
    rows: int  # in the test set
    values: list[Value]  # the grid points within the range that these rows have
    mean: Array  # the mean prediction, [point, output]
    mass: Array  # the share of the region's rows at each point
    shapes: list[Shape]  # by output


class FeatureRegions(Record):
    """The regions of one feature.

    Its *disagreement* is the variance between the rows' centred ICE curves, on the link scale. The
    shares of it that are explained were measured on rows that did not choose the splits.
    """

    regions: list[Region]  # two to four, after up to two levels of splits
    explained: float
    halves: list[Region]  # the two sides of the first split
    explained_by_halves: float


class RegionalEffects(Explanation):
    """The regions of each feature for which one curve does not serve."""

    features: dict[str, FeatureRegions]
    rows: int  # how many rows the curves were computed on
