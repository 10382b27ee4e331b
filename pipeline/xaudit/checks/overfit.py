"""The overfit check: a model that scores much better on its training rows than on unseen ones.

The score is the task's headline metric: ROC AUC, R², or Gini for counts and amounts. A drop alone
does no harm, since a random forest fits its training rows closely and still predicts well. Noise
that a model has learnt also makes its predictions too extreme, which shows as a calibration slope
under 1. Without that sign, the finding is advisory.

The kind "noise" names a feature that the model leans on, and that does not help on unseen rows.
"""

import math
from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check, not_applicable, not_run
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import regularisations
from xaudit.core.config.fields import Positive, Share
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.explainers.permutation.compute import Permutation
from xaudit.explainers.shap.records import Shap
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.records import Performance

_OVERCONFIDENT_SLOPE = 0.9  # With enough rows, even a harmless 0.98 is clearly under 1.
_LEAST_USE = 0.5  # the share of the help that its SHAP values promise, which a feature must give
_ROUNDING_ERROR = 1e-9  # Equal scores must always read as "0% lower", whatever their last digits.


class OverfitLimits(Limits):
    """The overfit check's key under `checks.limits`."""

    overfit: Positive = Field(
        0.1, description="Largest relative drop of the headline metric from training to the test."
    )
    idle_share: Share = Field(
        0.08, description="Largest share of the SHAP values for a feature that does not help."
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
    where = "held-out rows" if context.sample.is_all_rows else "the external test"
    comparison = "lower" if relative_drop.value > -_ROUNDING_ERROR else "higher"
    summary = (
        f"{metric_title(metric)} is {number(training_score)} in training and "
        f"{interval(test_score)} on {where}: {percent(abs(relative_drop.value))} "
        f"{comparison}, limit {percent(limits.overfit)} lower."
    )
    multiplicity_factor = context.multiplicity_factor()
    bound = Bound(limits.overfit, ideal=0, multiplicity_factor=multiplicity_factor)
    finding = bound.judge(relative_drop, summary)
    if finding.raised and not _may_be_overconfident(performance, multiplicity_factor):
        finding = finding.with_sentence("Yet its predictions are not clearly too extreme.")
        finding = finding.as_advisory()
    yield finding
    yield from _features_without_use(context, limits.idle_share)


def _features_without_use(context: CheckContext, limit: float) -> Iterator[Finding]:
    """Yield an advisory finding on each feature that moves predictions, and does not help.

    SHAP values show how far the model leans on a feature. Shuffling it on the external test shows
    whether that is of any use there.
    """
    shap = context.find(Shap)
    permutation = context.find(Permutation)
    if shap is None or permutation is None:
        yield not_run("noise")
        return
    leaning = shap.importances()
    total_leaning = sum(leaning.values())
    squares = sum(value**2 for value in leaning.values()) or 1
    total_help = sum(max(rise, 0) for rise in permutation.importances().values())
    for name, shuffled in permutation.single.items():
        share = leaning.get(name, 0) / (total_leaning or 1)
        rise = shuffled.difference
        # A useful feature adds to the loss about in proportion to the square of its SHAP values.
        rise_if_useful = total_help * leaning.get(name, 0) ** 2 / squares
        is_useless = rise.low <= 0 and rise.value < _LEAST_USE * rise_if_useful
        if share <= limit or not is_useless or context.data.correlated_with(name):
            continue
        summary = (
            f"The model leans on {context.label_of(name)} for {percent(share)} of its SHAP values "
            f"(limit {percent(limit)}), yet that does not clearly help on the external test: "
            f"shuffling it changes the loss by {interval(rise, 2)}."
        )
        finding = Finding(
            status="warn", summary=summary, kind="noise", features=[name], value=share, limit=limit
        )
        yield finding.as_advisory().shown_on_page_one()


def _may_be_overconfident(performance: Performance, multiplicity_factor: float) -> bool:
    """Return whether any calibration slope is notably and clearly under 1, or cannot be known."""
    outputs = [performance.residuals] if performance.residuals else performance.classes
    slopes = [output.calibration.slope for output in outputs if output.calibration]
    if not slopes or any(math.isnan(slope.value) for slope in slopes):
        return True
    bound = Bound(_OVERCONFIDENT_SLOPE, -1, ideal=1, multiplicity_factor=multiplicity_factor)
    return any(bound.status_of(slope) == "warn" for slope in slopes)


OVERFIT = Check(
    name="overfit",
    title="Overfit",
    why="What is only noise in training will not hold in use.",
    judge=judge,
    limits=OverfitLimits,
    evidence="performance",
    remedies=regularisations,
    advice={
        "": "Try fewer or larger leaves, a stronger penalty, or early stopping.",
        "noise": "Drop the feature and refit. Until then, do not read its effect as real.",
    },
    on_all_rows=Performance,
    needs_like_refits=True,
    causes=("data_quality.target_marker", "drift"),
    in_periods=None,
)
