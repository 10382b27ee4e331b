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
from xaudit.checks.description import Description
from xaudit.checks.remedies import regularisations
from xaudit.checks.words import largest_fall
from xaudit.core.config.fields import Positive, Share
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.explainers.permutation.compute import Permutation
from xaudit.explainers.shap.records import Shap
from xaudit.metrics.catalog import metric_phrase, metric_title
from xaudit.metrics.records import Performance

_OVERCONFIDENT_SLOPE = 0.9  # With enough rows, even a harmless 0.98 is clearly under 1.
_LEAST_USE = 0.5  # the share of the help that its SHAP values promise, which a feature must give
_ROUNDING_ERROR = 1e-9  # Equal scores must never read as a fall, whatever their last digits.


class OverfitLimits(Limits):
    """The overfit check's key under `checks.limits`."""

    overfit: Positive = Field(
        0.1, description="Largest relative drop of the headline metric from training to the test."
    )
    idle_share: Share = Field(
        0.08, description="Largest share of the SHAP values for a feature that does not help."
    )


def judge(context: CheckContext, limits: OverfitLimits) -> Iterator[Finding]:
    """Yield the finding on the headline metric's drop from training to the test set."""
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
    where = "held-out rows" if context.sample.is_all_rows else "the test set"
    in_training = f"{metric_title(metric)} is {number(training_score)} in training"
    held_out = f"{interval(test_score)} on {where}"
    if relative_drop.value > _ROUNDING_ERROR:
        limit = largest_fall(limits.overfit, training_score)
        summary = f"{in_training}, and falls to {held_out}. {limit}"
    else:
        summary = f"{in_training} and {held_out}, so it does not fall."
    multiplicity_factor = context.multiplicity_factor()
    bound = Bound(limits.overfit, ideal=0, multiplicity_factor=multiplicity_factor)
    finding = bound.judge(relative_drop, summary)
    finding = finding.with_percent_chart(f"Fall in {metric_phrase(metric)} from training")
    if finding.raised and not _may_be_overconfident(performance, multiplicity_factor):
        finding = finding.with_sentence(
            "This is only advisory, since its predictions are not clearly overconfident."
        )
        finding = finding.as_advisory()
    yield finding
    yield from _features_without_use(context, limits.idle_share)


def _features_without_use(context: CheckContext, limit: float) -> Iterator[Finding]:
    """Yield an advisory finding on each feature that moves predictions, and does not help.

    SHAP values show how far the model leans on a feature. Shuffling it on the test set shows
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
            f"The model leans on {context.label_of(name)}, yet predicts the test set about as well "
            f"with that feature shuffled. It has {percent(share)} of the SHAP importance, and the "
            f"limit for such a feature is {percent(limit)}."
        )
        finding = Finding(
            status="warn", summary=summary, kind="noise", features=[name], value=share, limit=limit
        )
        finding = finding.with_percent_chart("Share of the SHAP values", context.label_of(name))
        yield finding.as_advisory().shown_on_page_one()


def _may_be_overconfident(performance: Performance, multiplicity_factor: float) -> bool:
    """Return whether any calibration slope is notably and clearly under 1, or cannot be known."""
    outputs = [performance.residuals] if performance.residuals else performance.classes
    slopes = [output.calibration.slope for output in outputs if output.calibration]
    if not slopes or any(math.isnan(slope.value) for slope in slopes):
        return True
    bound = Bound(_OVERCONFIDENT_SLOPE, -1, ideal=1, multiplicity_factor=multiplicity_factor)
    return any(bound.status_of(slope) == "warn" for slope in slopes)


_DESCRIPTION = Description(
    tests="This check tests whether the model has learnt noise.",
    example="ROC AUC is 0.99 in training and 0.83 on the test set, and the predicted "
    "probabilities are too extreme. The check warns.",
    rules=(
        "It **warns** if ROC AUC or R² is {overfit:.0%} lower on the test set than in "
        "training (`overfit`). Counts and amounts are judged by Gini. This is advisory unless "
        "the calibration slope is under 0.9, and clearly under 1.",
        "It **advises**, on page one, if a feature has {idle_share:.0%} of the SHAP values "
        "(`idle_share`), and yet shuffling it does not clearly raise the loss on the test "
        "set.",
    ),
    fix="Use fewer or larger leaves, a stronger penalty, or early stopping.",
)
OVERFIT = Check(
    name="overfit",
    title="Overfit",
    title_by_kind={"noise": "Unhelpful feature"},
    description=_DESCRIPTION,
    why="What the model has learnt from noise in its training rows will not hold in use.",
    judge=judge,
    limits=OverfitLimits,
    evidence="performance",
    remedies=regularisations,
    advice={
        "": "Ask for a more regularised model, with fewer or larger leaves, a "
        "stronger penalty or early stopping. In the config, these are the "
        "model's `params` and `early_stopping`.",
        "noise": "The effect of {features} may be noise, or the test set too small to show it. To "
        "find out, compare this audit with one that lists it under `data.drop`.",
    },
    on_all_rows=Performance,
    needs_like_refits=True,
    causes=("data_quality.target_marker", "drift"),
    in_periods=None,
)
