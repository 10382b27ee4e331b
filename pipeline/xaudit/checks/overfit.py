"""Overfit: a score that falls from training to the external test."""

import math
from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import restraints
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.records import Performance


class OverfitLimits(Limits):
    overfit: Positive = Field(0.1, description="Relative drop from training to test.")


def judge(context: CheckContext, limits: OverfitLimits) -> Iterator[Finding]:
    """Yield the finding on the headline metric's drop from training to the external test."""
    performance = context.find(Performance)
    if performance is None or not context.knows_training:
        yield NO_TRAINING_ROWS if performance else NOT_MEASURED
        return
    metric = context.data.rules.headline[0]
    trained = performance.training[metric]
    tested = performance.metrics[metric]
    if not trained > 0:
        yield not_applicable("The model does not fit even its training rows.")
        return
    drop = Estimate(
        value=1 - tested.value / trained,
        low=1 - tested.high / trained,
        high=1 - tested.low / trained,
    )
    comparison = "lower" if drop.value > -1e-9 else "higher"
    summary = (
        f"{metric_title(metric)} is {number(trained)} in training and {interval(tested)} on the "
        f"external test: {percent(abs(drop.value))} {comparison}, limit "
        f"{percent(limits.overfit)} lower."
    )
    factor = context.multiplicity_factor()
    finding = Bound(limits.overfit, ideal=0, multiplicity_factor=factor).judge(drop, summary)
    if finding.raised and not _is_overconfident(performance, factor):
        finding = finding.with_sentence("Yet its predictions are not clearly too extreme.")
        finding = finding.as_advisory()
    yield finding


def _is_overconfident(performance: Performance, multiplicity_factor: float) -> bool:
    """Return whether a calibration slope is clearly under 1, or cannot be known.

    A forest fits its training rows closely at no cost. Noise that was learnt lowers the slope.
    """
    outputs = [performance.residuals] if performance.residuals else performance.classes
    slopes = [output.calibration.slope for output in outputs if output.calibration]
    bound = Bound(1, direction=-1, ideal=1, multiplicity_factor=multiplicity_factor)
    return not slopes or any(
        math.isnan(slope.value) or bound.judge(slope, "").raised for slope in slopes
    )


OVERFIT = Check(
    name="overfit",
    title="Overfit",
    why="What is only noise in training will not hold in use.",
    judge=judge,
    limits=OverfitLimits,
    evidence="performance",
    remedies=restraints,
    advice={"": "Try fewer or larger leaves, a stronger penalty, or early stopping."},
    causes=("data_quality.target_marker", "drift"),
    in_periods=None,
)
