"""The limit and the stored records of the weak segment check.

A *segment* is the rows that meet a condition on one feature, or on each of two. Some rows *pick*
the segments in which the model seems to do badly, and other rows must *confirm* that.
"""

import math
from collections.abc import Callable

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate, Number, Record
from xaudit.core.wording import with_short_numbers


class SegmentLimits(Limits):
    """The weak segment check's key under `checks.limits`."""

    weak_segment: Positive = Field(
        0.2,
        description="Largest bias of a segment, in standard deviations of the residuals, or for "
        "amounts as a share of the prediction. It is also the largest share of a segment's squared "
        "error that another model may save.",
    )


class Weakness(Record):
    """What is wrong in a segment: its predictions are biased, or another model does better."""

    # This is the bias, in the unit of the limit `weak_segment`. With a `rival`, it is instead the
    # share of the segment's squared error that the rival saves.
    size: Estimate
    # Whether the weakness also shows on the rows that did not pick the segment: `confirmed` after
    # allowing for all the segments that were tried, and `likely` only for those of one round.
    confirmed: bool
    likely: bool
    output: int  # the column of the predictions that the next two fields are about
    predicted: float  # the mean prediction in the segment
    observed: float  # the mean outcome in the segment
    recalibrated: Number = (
        math.nan
    )  # the mean prediction, corrected for the overall level and slope
    rival: str | None  # the name of the model that does better, or None for a bias


class Segment(Record):
    """One segment, as it is measured on the test set."""

    feature: str
    text: str  # the feature's level or range in words, such as "over 40"
    also: tuple[str, str] | None = None  # a second feature and its text, if there is one
    rows: int
    error: float  # the model's error in the segment, by `Segments.metric`
    ratio: Estimate  # that error over the error in the whole test set
    weakness: Weakness | None = None

    @property
    def conditions(self) -> list[tuple[str, str]]:
        """Return the one or two conditions, each as a feature and its level or range in words."""
        conditions = [(self.feature, self.text)]
        if self.also:
            conditions.append(self.also)
        return conditions

    def in_words(self, label_of: Callable[[str], str]) -> str:
        """Return a clause such as "Age is over 40 and Job is fixed", with the features' labels."""
        return " and ".join(
            f"{label_of(name)} is {with_short_numbers(text)}" for name, text in self.conditions
        )


class Segments(Record):
    """The result of the search for weak segments."""

    metric: str  # the metric of the errors
    error: float  # the model's error in the whole test set
    searched: int  # the number of segments that the search covered
    worst: list[Segment]  # the surest and largest weakness first


class FixedSegments(Record):
    """The segments that were fixed beforehand. Those of one entry follow each other."""

    segments: list[FixedSegment]
