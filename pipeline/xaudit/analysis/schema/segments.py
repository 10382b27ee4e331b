"""The stored figures of a segment of rows, which audits and monitored periods share."""

import math
from collections.abc import Callable

from xaudit.analysis.schema.periods import Lead
from xaudit.core.records import Estimate, Number, Record
from xaudit.core.wording import with_short_numbers
from xaudit.data.records import if_set


class FixedSegment(Record):
    """A segment that was fixed beforehand, as it is measured for one output on labelled rows."""

    features: list[str]
    text: str  # its column's level or range in words, or else the whole condition
    entry: str = if_set("")  # the entry of `checks.segments` that names it, if one does
    rows: int
    output: int  # the column of the predictions that the figures are about
    # The figures are unknown if the segment has too few rows.
    predicted: Number = math.nan
    observed: Number = math.nan
    recalibrated: Number = (
        math.nan
    )  # the mean prediction, corrected for the overall level and slope
    # In standard deviations of the residuals, or for counts and amounts as a share of the
    # prediction. It is positive if more is observed than predicted.
    bias: Estimate | None = None
    error: Estimate | None = None  # the same, with what a wrong overall level or slope explains
    # Observed over predicted, for classes, counts and amounts. Where most of the segment's rows
    # have the class, it is that of not having the class.
    level: Estimate | None = if_set()
    lead: Lead | None = if_set()  # only for a named segment

    @property
    def key(self) -> tuple:
        """Return what tells this segment and output from all others, in any sample."""
        return *self.features, self.text, self.output

    def in_words(self, label_of: Callable[[str], str]) -> str:
        """Return a clause such as "Job is fixed" or "Income < 100"."""
        is_condition = self.text == self.entry and self.features != [self.entry]
        if is_condition:
            return self.text
        return f"{label_of(self.features[0])} is {with_short_numbers(self.text)}"
