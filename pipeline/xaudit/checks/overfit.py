"""The overfit check: a model that scores much better on its training rows than on unseen ones.

The score is the task's headline metric: ROC AUC, R², or Gini for counts and amounts. A drop alone
does no harm, since a random forest fits its training rows closely and still predicts well. Noise
that a model has learnt also makes its predictions too extreme, which shows as a calibration slope
under 1. Without that sign, the finding is advisory.
"""

import math
from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import regularisations
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.records import Performance

_ROUNDING_ERROR = 1e-9  # Equal scores must always read as "0% lower", whatever their last digits.


class OverfitLimits(Limits):
    """The overfit check's key under `checks.limits`."""

    overfit: Positive = Field(
        0.1, description="Largest relative drop of the headline metric from training to the test."
    )


def judge(context: CheckContext, limits: OverfitLimits) -> Iterator[Finding]:
    """Yield the finding on the headline metric's drop from training to the external test."""
    performance = context.find(Performance)
    if performance is None:
        yield NOT_MEASURED
        return
    if not context.model.knows_training:
        yield NO_TRAINING_ROWS
        return
    metric = context.data.rules.headline[0]
    training_score = performance.training[metric]
    test_score = performance.metrics[metric]
    if math.isnan(training_score) or training_score <= 0:
        yield not_applicable("The model does not fit even its training rows.")
        return

    relative_drop = Estimate(
        value=1 - test_score.value / training_score,
        low=1 - test_score.high / training_score,
        high=1 - test_score.low / training_score,
    )
    comparison = "lower" if relative_drop.value > -_ROUNDING_ERROR else "higher"
    summary = (
        f"{metric_title(metric)} is {number(training_score)} in training and "
        f"{interval(test_score)} on the external test: {percent(abs(relative_drop.value))} "
        f"{comparison}, limit {percent(limits.overfit)} lower."
    )
    multiplicity_factor = context.multiplicity_factor()
    bound = Bound(limits.overfit, ideal=0, multiplicity_factor=multiplicity_factor)
    finding = bound.judge(relative_drop, summary)
    if finding.raised and not _may_be_overconfident(performance, multiplicity_factor):
        finding = finding.with_sentence("Yet its predictions are not clearly too extreme.")
        finding = finding.as_advisory()
    yield finding


def _may_be_overconfident(performance: Performance, multiplicity_factor: float) -> bool:
    """Return whether any calibration slope is clearly under 1, or cannot be known."""
    outputs = [performance.residuals] if performance.residuals else performance.classes
    slopes = [output.calibration.slope for output in outputs if output.calibration]
    if not slopes or any(math.isnan(slope.value) for slope in slopes):
        return True
    at_least_one = Bound(1, direction=-1, ideal=1, multiplicity_factor=multiplicity_factor)
    return any(at_least_one.judge(slope, summary="").raised for slope in slopes)


OVERFIT = Check(
    name="overfit",
    title="Overfit",
    why="What is only noise in training will not hold in use.",
    judge=judge,
    limits=OverfitLimits,
    evidence="performance",
    remedies=regularisations,
    advice={"": "Try fewer or larger leaves, a stronger penalty, or early stopping."},
    causes=("data_quality.target_marker", "drift"),
    in_periods=None,
)
