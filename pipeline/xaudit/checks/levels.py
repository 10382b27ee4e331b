"""The level of a model's predictions: whether they are right in total, over all the rows.

For a class, a count or an amount, the level is the observed total over the predicted one, which is
ideally 1. For any other regression it is the *bias*: the mean of actual minus predicted, in
standard deviations of the target, which is ideally 0. The calibration check judges these records,
for an audit's test set and for monitored periods.
"""

import math

from xaudit.core.records import Estimate, Record
from xaudit.data.records import Schema
from xaudit.metrics.records import Performance


class Level(Record):
    """The level of the predictions of one outcome."""

    outcome: str  # a class, or the target of a regression
    estimate: Estimate  # observed over predicted, or the bias
    is_complement: bool = False  # If true, the level is that of all the classes but `outcome`.
    mean_error: Estimate | None = None  # the bias in the target's own unit; None for a ratio
    observed_share: float | None = None  # for a class: the share of the rows that have the outcome
    # For a period: how far this level strayed among development's own periods, beyond sampling.
    usual_half_width: float = 0

    @classmethod
    def of_bias(cls, target: str, mean_error: Estimate, target_sd: float) -> "Level":
        """Return a regression's bias, from its mean error and the target's standard deviation."""
        bias = Estimate(
            value=mean_error.value / target_sd,
            low=mean_error.low / target_sd,
            high=mean_error.high / target_sd,
        )
        return cls(outcome=target, estimate=bias, mean_error=mean_error)

    @property
    def is_bias(self) -> bool:
        """Return whether this is a bias, and not a ratio of observed over predicted."""
        return self.mean_error is not None

    @property
    def predicted_share(self) -> float | None:
        """Return the share of the rows that were predicted to have the outcome, if known."""
        if self.observed_share is None or not 0 < self.estimate.value < math.inf:
            return None
        return self.observed_share / self.estimate.value

    @property
    def scale(self) -> float:
        """Return the factor that turns a bias into the target's unit, or NaN if that is unknown.

        It is 1 for a ratio, which has no unit.
        """
        if self.mean_error is None:
            return 1
        if self.estimate.value:
            return self.mean_error.value / self.estimate.value
        return self.mean_error.high / (self.estimate.high or math.nan)


class Levels(Record):
    """All the levels that were measured on one sample."""

    levels: list[Level]

    def like(self, other: Level) -> Level | None:
        """Return the level that measures the same as `other`, from another sample, or None."""
        for level in self.levels:
            if (
                level.outcome == other.outcome
                and level.is_complement == other.is_complement
                and level.is_bias == other.is_bias
            ):
                return level
        return None


def levels_of(data: Schema, performance: Performance) -> Levels:
    """Return the levels of a test set.

    For a class that has most of the rows, the level is that of all the other classes together,
    since a ratio on the commoner side stays near 1 even if the rarer side is far off. If 99% are
    predicted and 98% observed, the ratio is 0.99 for that class, but 2 for the others.
    """
    levels = []
    if residuals := performance.residuals:
        if not data.amounts and residuals.spread is not None:
            levels.append(Level.of_bias(data.target, residuals.mean, residuals.spread))
        if residuals.calibration and residuals.calibration.level:
            levels.append(Level(outcome=data.target, estimate=residuals.calibration.level))
    for output in performance.classes:
        curve = output.calibration
        if curve and curve.level:
            level = Level(
                outcome=output.name,
                estimate=curve.level,
                is_complement=not curve.rarer,
                observed_share=output.prevalence if curve.rarer else 1 - output.prevalence,
            )
            levels.append(level)
    return Levels(levels=levels)
