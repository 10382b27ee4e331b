"""Measurements behind the findings."""

from xaudit.results.base import Estimate, Number, Record


class Shift(Record):
    """Population stability index, and what sampling alone would give: on average, and rarely."""

    psi: float
    noise: float
    noise_ceiling: float


class Screening(Record):
    """About the data, whatever the model."""

    power: dict[str, Estimate]
    formula: list[str]  # features of which the target is a linear combination
    repeated: Estimate
    repeated_rows: int
    shared_ids: int
    drift: dict[str, Shift]
    constant: list[str]
    unseen: dict[str, float]


class Segment(Record):
    feature: str
    text: str
    rows: int
    error: float
    ratio: Estimate  # to the whole; the interval allows for the number of segments searched


class Segments(Record):
    metric: str
    error: float
    searched: int
    worst: list[Segment]
    score_drift: Shift


class Group(Record):
    name: str
    rows: int
    judged: bool
    outcome: Number  # favourable rate, or else the mean prediction
    ratio: Estimate | None
    errors: dict[str, Number]
    gaps: dict[str, Estimate]  # against all other rows


class Protected(Record):
    groups: list[Group]
    reference: str | None
    flips: Estimate | None
    flipped_rows: int
    probed_rows: int
    proxies: dict[str, float]


class Fairness(Record):
    favourable: str | None
    columns: dict[str, Protected]


class Violation(Record):
    direction: str
    share: Estimate
    rows: int
    probed_rows: int
    tolerance: float
    largest: float


class Monotone(Record):
    features: dict[str, Violation]


class Challenge(Record):
    """This model's score minus a simpler one's, on the external test."""

    metric: str
    differences: dict[str, Estimate]
