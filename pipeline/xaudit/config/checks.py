"""Settings under `checks:`."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from xaudit.config.fields import AnyCase, Column, Label, Many, Section, Share
from xaudit.results.findings import CheckCode

Positive = Annotated[float, Field(ge=0)]


class Limits(Section):
    leakage: Share = Field(0.8, description="Predictive power of one feature that warns.")
    leakage_fail: Share = Field(0.95, description="Predictive power of one feature that fails.")
    perfect: Share = Field(0.999, description="ROC AUC or R² that is implausibly good.")
    id_importance: Share = Field(0.01, description="Rise in loss when an id is shuffled.")
    overlap: Share = Field(0.05, description="External-test rows that also occur in training.")
    overfit: Positive = Field(0.1, description="Relative drop from training to test.")
    baseline: Positive = Field(0.1, description="Least relative gain over the naive model.")
    calibration: Positive = Field(0.2, description="Distance of the calibration slope from 1.")
    drift: Positive = Field(0.1, description="Population stability index that warns.")
    drift_fail: Positive = Field(0.25, description="Population stability index that fails.")
    weak_segment: Positive = Field(0.2, description="A segment's error above the whole's.")
    selection_ratio: Share = Field(0.8, description="Least ratio of favourable rates.")
    error_gap: Positive = Field(0.1, description="A group's error rate above the other rows'.")
    flips: Share = Field(0.01, description="Decisions that flip on a protected column alone.")
    proxy: Share = Field(0.7, description="Association of a feature with a protected column.")
    monotone: Share = Field(0.01, description="Rows that go against a declared direction.")
    correlation: Share = Field(0.9, description="Association between two features.")
    agreement: Share = Field(0.5, description="Least rank correlation between two methods.")
    missing: Share = Field(0.2, description="Missing values in a feature.")
    rare_class: Share = Field(0.02, description="Least share of a class.")
    unseen: Share = Field(0.05, description="External-test rows with a level new to the model.")
    left_out: Share = Field(0.02, description="Rows left out of the audit.")


class Waiver(Section):
    check: Annotated[CheckCode, AnyCase] = Field(description="The finding's check.")
    features: Many[Column] = Field([], description="Must cover every feature the finding names.")
    model: str | None = Field(None, description="By default every model.")
    owner: str = Field(min_length=1, description="Who answers for it.")
    reason: str = Field(min_length=1, description="Why the finding is accepted.")
    expires: date = Field(description="Its last day, such as 2027-06-30.")


class Checks(Section):
    protected: Many[Column] = Field([], description="Columns for fairness; features or dropped.")
    bands: dict[Column, Many[Label]] = Field(
        {}, description="Where each band of a numeric protected column starts; default quartiles."
    )
    monotone: dict[Column, Annotated[Literal["increasing", "decreasing"], AnyCase]] = Field(
        {}, description="How the prediction must move as a feature rises."
    )
    limits: Limits = Limits()
    waivers: list[Waiver] = Field([], description="Accepted findings. They stay visible.")
