"""Overfit: a score that falls from training to the external test."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check, Context, Draft, above, found
from xaudit.config.fields import Positive
from xaudit.metrics.catalog import metric_title
from xaudit.schema.config import Limits
from xaudit.wording import interval, number, percent


class OverfitLimits(Limits):
    overfit: Positive = Field(0.1, description="Relative drop from training to test.")


def judge(c: Context, limits: OverfitLimits) -> Iterator[Draft]:
    performance = c.model.performance
    if performance is None or not c.knows_training:
        yield NO_TRAINING_ROWS if performance else NOT_MEASURED
        return
    metric, limit = c.data.rules.headline[0], limits.overfit
    trained, tested = performance.training[metric], performance.metrics[metric]
    if not trained > 0:
        yield found("not_applicable", "The model does not fit even its training rows.")
        return
    drop = 1 - tested.value / trained
    summary = (
        f"{metric_title(metric)} is {number(trained)} in training and {interval(tested)} on the "
        f"external test: {percent(abs(drop))} {'lower' if drop > -1e-9 else 'higher'}, limit "
        f"{percent(limit)} lower."
    )
    yield found(above(drop, 1 - tested.high / trained, limit), summary, "", (), drop, limit)


_WHY = "What is only noise in training will not hold in use."
OVERFIT = Check("overfit", "Overfit", _WHY, judge, OverfitLimits, (), "performance")
