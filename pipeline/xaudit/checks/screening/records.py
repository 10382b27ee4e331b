"""The records of what is measured on the inputs alone, whatever the model.

Most of them compare a sample with earlier rows. In an audit the sample is the test set, and in
monitoring it is a period. The earlier rows are those that the model learnt from.
"""

import math
from typing import Literal

from pydantic import ConfigDict, Field

from xaudit.analysis.schema.periods import Precedent
from xaudit.core.records import Estimate, Record
from xaudit.data.records import if_set
from xaudit.metrics.clusters import Z95

# The ways in which an input can look broken: it has another "unit", is "constant", is "empty", or
# is missing far more often than before ("gaps"). The empty string means none of these.
Cause = Literal["", "unit", "constant", "empty", "gaps"]


class Shift(Record):
    """A column's population stability index, and what sampling alone would give."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    psi: float  # the population stability index
    noise: float  # the index that sampling alone gives on average
    noise_ceiling: float  # an index that sampling alone rarely exceeds
    half_width: float = Field(0, alias="arm")  # half the width of the index's 95% interval
    cause: Cause = if_set("")  # how the input looks broken, if it does
    # With a cause: the later values over the earlier for "unit", and else the share of the rows
    # that are missing or stuck. `allowed` is how far that could go by development's own periods.
    size: Estimate | None = if_set()
    allowed: float | None = if_set()
    precedent: Precedent | None = if_set()  # None unless the rows have dates
    # For a notable shift: the shares of the bins that moved most, as (earlier rows, sample).
    shares: dict[str, tuple[float, float]] = if_set({})

    @property
    def beyond_noise(self) -> bool:
        """Return whether sampling alone is unlikely to give such an index."""
        return self.psi > self.noise_ceiling

    @property
    def estimate(self) -> Estimate:
        """Return the index with its interval.

        Sampling can only add to an index, so the noise is taken off the low end.
        """
        low = max(self.psi - self.noise - self.half_width, 0)
        return Estimate(value=self.psi, low=low, high=self.psi + self.half_width)

    @property
    def judged(self) -> Estimate:
        """Return the index that the drift check judges: against the same season, if it can be."""
        return self.precedent.index if self.precedent else self.estimate


class UnseenLevels(Record):
    """The levels of one feature that a sample has and the earlier rows lack."""

    share: Estimate  # the share of the sample's rows that have such a level
    expected: float  # the share to expect, given how many levels occur only once in earlier rows
    examples: list[str] = if_set([])  # the commonest of these levels, if they may be shown


class Marker(Record):
    """A number that seems to stand for "missing", such as -999."""

    value: float
    rows: int  # how many rows have it
    # The share of the sample's rows that have it, if it is new: if the earlier rows lack it.
    share: Estimate | None = if_set()


class InputComparison(Record):
    """A sample's inputs against those of the earlier rows."""

    drift: dict[str, Shift]  # by feature
    unseen: dict[str, UnseenLevels]  # by feature, for those that have new levels
    # By feature, or in an audit under the target's name. A period has only those that are new.
    markers: dict[str, Marker] = {}


class FeedFaults(Record):
    """What the monitored files show to be wrong with the inputs, whatever their values."""

    lost: list[str]  # the inputs for which a file has no column
    new_units: dict[str, str]  # the unit that is written now, by input whose unit has changed


class Giveaway(Record):
    """Rows that one feature sets apart, and that nearly all have the same class."""

    text: str  # what the feature is in these rows, such as a level or "missing"
    label: str  # the class that nearly all of them have
    rows: int
    others: int  # how many of these rows have another class
    odds: float  # the odds of the class in these rows, over its odds in all rows

    @property
    def odds_with_interval(self) -> Estimate:
        """Return `odds` with a 95% interval, which is normal on the scale of its logarithm."""
        # As in `odds` itself, half a row is added to those of another class.
        error = math.sqrt(1 / (self.rows - self.others) + 1 / (self.others + 0.5))
        factor = math.exp(Z95 * error)
        return Estimate(value=self.odds, low=self.odds / factor, high=self.odds * factor)


class Repeats(Record):
    """The evidence on whether test rows that repeat a training row are a mere coincidence.

    A row repeats another if the two are equal in every feature.
    """

    # The share of training rows that repeat another training row. If the split uses groups or
    # dates, the other row must be of another group or date.
    usual: float
    same_target: float  # the share of the repeating test rows that repeat the target too
    by_chance: float  # that share again, after the training rows' targets were shuffled


class Screening(InputComparison):
    """All that an audit measures on its data."""

    power: dict[str, Estimate]  # by feature: how well it predicts the target alone, up to 1
    # The features of a linear formula that gives the target or its order, if there is one.
    formula: list[str]
    giveaways: dict[str, Giveaway] = {}  # by feature
    repeated: Estimate  # the share of test rows that equal a training row in every feature
    repeated_rows: int  # the number of such rows
    repeats: Repeats | None = None  # None if there is no such row
    shared_ids: int  # how many ids occur in both the training rows and the test
    constant: list[str]  # the features that have a single value in training
