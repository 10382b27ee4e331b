"""Settings, limits and stored form of the fairness check."""

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.core.config.fields import Column, ConfigSection, Label, Many, Positive, Share
from xaudit.core.records import Estimate, Number, Record


class Bands(ConfigSection):
    bands: dict[Column, Many[Label]] = Field(
        {}, description="Where each band of a numeric protected column starts; default quartiles."
    )


class FairnessLimits(Limits):
    selection_ratio: Share = Field(0.8, description="Least ratio of favourable rates.")
    error_gap: Positive = Field(0.1, description="A group's error rate above the other rows'.")
    flips: Share = Field(0, description="Rows whose outcome turns on a protected column alone.")
    proxy: Share = Field(0.7, description="Association of a feature with a protected column.")


class Group(Record):
    name: str
    rows: int
    judged: bool
    outcome: Number  # the rate of the decision that `Fairness` names, or else the mean prediction
    ratio: Estimate | None
    errors: dict[str, Number] = {}
    gaps: dict[str, Estimate] = {}  # against all other rows


class Protected(Record):
    groups: list[Group]
    reference: str | None
    flips: Estimate | None = None
    flipped_rows: int = 0
    probed_rows: int = 0
    proxies: dict[str, float] = {}
    other_way: Estimate | None = None  # the worst ratio in the rates of the other decision
    other_way_groups: tuple[str, str] | None = None  # that ratio's group, and its reference group


class Fairness(Record):
    favourable: str | None  # known only from `adverse`
    columns: dict[str, Protected]
    # Of two decisions without `adverse`: the one whose rate `outcome` is, and the other.
    decisions: tuple[str, str] | None = None
