"""Stored form of the search for weak segments."""

from xaudit.core.records import Estimate, Record


class Weakness(Record):
    """Biased predictions, or with `rival`, a larger squared error than that model's."""

    size: Estimate  # in standard deviations of the residuals, or as a share of the error there
    confirmed: bool  # on rows that did not pick the segment
    likely: bool  # the same, without allowing for the number of segments tried
    output: int
    predicted: float
    observed: float
    rival: str | None


class Segment(Record):
    feature: str
    text: str
    also: tuple[str, str] | None = None  # a second feature, and its text
    rows: int
    error: float
    ratio: Estimate  # of that error to the whole's
    weakness: Weakness | None = None

    @property
    def conditions(self) -> list[tuple[str, str]]:
        return [(self.feature, self.text), *filter(None, [self.also])]


class Segments(Record):
    metric: str
    error: float
    searched: int
    worst: list[Segment]
