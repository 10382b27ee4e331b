"""The settings, the limits and the stored records of the fairness check.

The rows are divided into groups by each protected column. The groups' rates are those of the
*counted decision*. That is the favourable decision if the config names the `adverse` class. With
two classes and no `adverse`, it is the first class, and the other decision is compared as well.
"""

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.core.config.fields import Column, ConfigSection, Label, Many, Positive, Share
from xaudit.core.records import Estimate, Number, Record
from xaudit.data.records import if_set

NONE_PROTECTED = "The config lists no protected column."
MOST_PROXY_ROWS = 5000  # Associations are measured on a sample of the training rows.
LEAST_STORED_ASSOCIATION = 0.3  # A feature with a weaker one is not listed among the `proxies`.


class Bands(ConfigSection):
    """The key under `checks` that divides a protected number into groups."""

    bands: dict[Column, Many[Label]] = Field(
        {},
        description="The value at which each band of a numeric protected column starts. By default "
        "the column is cut at its quartiles.",
    )


class FairnessSettings(Bands):
    """All the fairness check's keys under `checks`."""

    controls: Many[Column] = Field(
        [], description="Legitimate factors, after which the groups' gaps are measured again."
    )


class FairnessLimits(Limits):
    """The fairness check's keys under `checks.limits`."""

    selection_ratio: Share = Field(
        0.8, description="Least ratio of a group's rate of favourable decisions to the highest."
    )
    error_gap: Positive = Field(
        0.1, description="Largest excess of a group's error rate over that of the other rows."
    )
    flips: Share = Field(
        0, description="Largest share of rows whose outcome turns on a protected column alone."
    )
    proxy: Share = Field(
        0.7, description="Largest association of a feature with a protected column."
    )
    joint_proxy: Share = Field(
        0.8, description="Largest ROC AUC with which all other inputs tell two groups apart."
    )


class Group(Record):
    """The rows that have one level, or lie in one band, of a protected column."""

    name: str
    rows: int
    judged: bool  # whether it has enough rows to be compared with the others
    # The rate of the counted decision. If there is no such decision, this is the mean prediction,
    # or with many classes the mean probability of the predicted class.
    outcome: Number
    ratio: Estimate | None  # that rate over the reference group's; None if it was not compared
    errors: dict[str, Number] = {}  # the group's mean error, by the name of each kind of error
    gaps: dict[str, Estimate] = {}  # the same, minus that of all other rows
    # The rest is only for a column that the config lists. These compare with the reference group.
    difference: Estimate | None = None  # in the rate of adverse decisions
    p_value: float | None = None  # of that difference
    adjusted_difference: Estimate | None = None  # the same, after `checks.controls`
    adjusted_odds_ratio: Estimate | None = None  # None also if it is infinite
    score_difference: Estimate | None = None  # towards the adverse class, in standard deviations
    calibration: Estimate | None = None  # its own adverse outcomes over those predicted


class GapSources(Record):
    """How far each input moves one group's mean score towards the adverse class, from another's."""

    unit: str
    total: float
    by_feature: dict[str, float]  # the largest first


class Intersection(Record):
    """The groups that two protected columns make together, as far as they have enough rows."""

    features: tuple[str, str]
    groups: list[Group]
    reference: str


class Protected(Record):
    """What was measured for one protected column."""

    groups: list[Group]
    reference: str | None  # the group with the highest rate; None if no rates were compared
    # The share of the probed rows whose decision or prediction changes if they are given another
    # group's value. It is None if that cannot be tried, as for a column that is not a feature.
    flips: Estimate | None = None
    flipped_rows: int = 0
    probed_rows: int = 0
    # Each feature's association with the protected column, the strongest first.
    proxies: dict[str, float] = {}
    # With two classes, this is the lowest ratio between the groups' rates of the other decision,
    # the one that is not counted.
    other_way: Estimate | None = None
    other_way_groups: tuple[str, str] | None = None  # that ratio's group, and its reference group
    # These compare the group with the lowest rate to the reference group.
    lowest: str | None = if_set()
    sources: GapSources | None = if_set()
    predictability: Estimate | None = if_set()  # the ROC AUC of all the other inputs together


class Fairness(Record):
    """What was measured for all the protected columns of one sample."""

    favourable: str | None  # the favourable decision; None unless `adverse` is set
    columns: dict[str, Protected]
    # With two classes and no `adverse`, these are the counted decision and the other one.
    decisions: tuple[str, str] | None = None
    controls: list[str] = if_set([])
    intersections: list[Intersection] = if_set([])

    @property
    def counted_decision(self) -> str | None:
        """Return the decision whose rates the groups hold, or None if they hold none."""
        return self.decisions[0] if self.decisions else self.favourable
