"""Stored form of what the data alone gives away."""

from xaudit.records import Estimate, Record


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
