"""What is measured on the inputs alone, whatever the model."""

from typing import Literal

from xaudit.core.records import Estimate, Record
from xaudit.data.records import if_set

Cause = Literal["", "unit", "constant", "empty", "gaps"]


class Shift(Record):
    """A population stability index, and what sampling alone would give."""

    psi: float
    noise: float  # the index that sampling gives on average
    noise_ceiling: float  # an index that sampling rarely exceeds
    arm: float = 0  # half the width of its 95% interval
    cause: Cause = if_set("")  # It is set where the input looks broken.
    factor: float | None = if_set()  # of a change of unit
    shares: dict[str, tuple[float, float]] = if_set({})  # of a notable shift: by bin, then and now

    @property
    def beyond_noise(self) -> bool:
        """Return whether sampling is unlikely to account for it."""
        return self.psi > self.noise_ceiling

    @property
    def estimate(self) -> Estimate:
        """Return the index with its interval. Sampling only adds, so the low end is without it."""
        low = max(self.psi - self.noise - self.arm, 0)
        return Estimate(value=self.psi, low=low, high=self.psi + self.arm)


class UnseenLevels(Record):
    """The levels of one feature that a sample has and the earlier rows lack."""

    share: Estimate  # of the sample's rows
    expected: float  # the share that the earlier rows' own one-off levels predict
    examples: list[str] = if_set([])  # the commonest of them, where they may be shown


class InputComparison(Record):
    """A sample's inputs against those of the earlier rows, by feature."""

    drift: dict[str, Shift]
    unseen: dict[str, UnseenLevels]


class FeedFaults(Record):
    """What is known about a later file's inputs from how it is written."""

    lost: list[str]  # inputs that it has no column for
    new_units: dict[str, str]  # by input: the unit that it is written in
    # In these, one value nearly filled training too, so a period with no other is not broken.
    nearly_constant: list[str]


class Giveaway(Record):
    """Rows that one feature sets apart, and that nearly all have one class."""

    text: str
    label: str
    rows: int
    others: int  # of these rows, those of another class
    odds: float  # of the class there, over its odds in all rows


class Marker(Record):
    """A number that stands for "missing"."""

    value: float
    rows: int


class Repeats(Record):
    """How far the repeated test rows are more than a coincidence."""

    usual: float  # share of training rows that repeat a row of another group or date
    same_target: float  # share of the repeated rows that have a twin with their target
    by_chance: float  # the same, with the training targets shuffled


class Screening(InputComparison):
    """All that an audit measures on its data."""

    power: dict[str, Estimate]
    formula: list[str]  # features of whose linear combination the target is a monotone function
    giveaways: dict[str, Giveaway] = {}
    repeated: Estimate
    repeated_rows: int
    repeats: Repeats | None = None
    shared_ids: int
    constant: list[str]
    markers: dict[str, Marker] = {}  # by feature or target
