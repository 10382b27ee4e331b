"""The settings, the limit and the stored records of the monotone check.

The config declares that the prediction must be increasing or decreasing in some features. A row's
ICE (individual conditional expectation) curve is its prediction as one feature rises and all others
stay fixed. A *step back* is how far that curve moves against the declared direction.
"""

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.core.config.fields import Column, ConfigSection, Share
from xaudit.core.records import Array, Estimate, Record, Value
from xaudit.models.settings import Direction

NONE_DECLARED = "The config declares no direction for any feature."


class Directions(ConfigSection):
    """The monotone check's key under `checks`."""

    monotone: dict[Column, Direction] = Field(
        {}, description="How the prediction must move as a feature rises."
    )


class MonotoneLimits(Limits):
    """The monotone check's key under `checks.limits`."""

    monotone: Share = Field(
        0.01, description="Largest share of rows that go against a declared direction."
    )


class Violation(Record):
    """How far the rows' ICE curves along one feature go against its declared direction."""

    direction: str  # "increasing" or "decreasing"
    share: Estimate  # the share of the probed rows that step back by more than `tolerance`
    rows: int  # the number of those rows
    probed_rows: int
    tolerance: float
    largest: float  # the largest step back of any row
    proven: bool = False  # If true, every tree keeps the direction, so the model does on any row.
    # These are the curves with the largest steps back, and the feature's values along them. Both
    # are empty if no row is past the tolerance.
    values: list[Value] = []
    worst: list[Array] = []


class Monotone(Record):
    """What was measured for each feature that has a declared direction."""

    features: dict[str, Violation]
