"""Words a segment's bias in the unit of the predictions.

A bias is judged in standard deviations of the residuals, or as a share of a predicted amount. A
reader is told what was predicted and what occurred, and the limit as a difference between those.
"""

import math

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks.weak_segment.records import Weakness
from xaudit.checks.words import percentage_points
from xaudit.core.wording import number, percent
from xaudit.data.records import Schema

Means = Weakness | FixedSegment
# A sentence gives the corrected prediction if the correction is over this share of the bias.
_NOTABLE_CORRECTION = 0.25


def scale_of(means: Means) -> float:
    """Return the factor that turns a segment's bias into observed minus predicted, or NaN."""
    bias = means.size if isinstance(means, Weakness) else means.bias
    if bias is None or not bias.value:
        return math.nan
    return (means.observed - _corrected_prediction(means)) / bias.value


def difference_in_words(data: Schema, difference: float) -> str:
    """Return the size of a difference between outcomes and predictions."""
    return percentage_points(difference) if data.classes else number(abs(difference), 2)


def bias_in_words(data: Schema, means: Means, limit: float) -> str:
    """Return a clause on a segment's mean prediction and outcome, and a sentence on the limit."""
    as_text = percent if data.classes else number
    predicted = as_text(means.predicted)
    observed = as_text(means.observed)
    if data.classes:
        name = data.class_name(data.outputs[means.output])
        verb = "the model predicts" if data.probabilities else "the scores imply"
        text = f"{verb} {predicted} “{name}” where {observed} occurs."
    else:
        text = f"the model predicts {predicted} on average where {observed} occurs."
    largest_difference = limit * abs(scale_of(means))
    if not math.isfinite(largest_difference):
        return text

    allowed = f"a difference of {difference_in_words(data, largest_difference)}"
    corrected = _corrected_prediction(means)
    error = abs(means.observed - corrected)
    is_notable = abs(corrected - means.predicted) > _NOTABLE_CORRECTION * error
    seems_past_limit = abs(means.observed - means.predicted) > largest_difference
    if is_notable or seems_past_limit != (error > largest_difference):
        return (
            f"{text} Even after recalibration, it would predict {as_text(corrected)}. The limit is "
            f"{allowed} after recalibration."
        )
    return f"{text} The limit is {allowed}."


def with_bias_chart(finding: Finding, data: Schema, means: Means, segment: str) -> Finding:
    """Return the finding on a segment's bias with its chart, in the unit of `bias_in_words`."""
    quantity = "Observed minus corrected prediction"
    if data.classes:
        return finding.with_chart(f"{quantity} (percentage points)", segment, 100 * scale_of(means))
    return finding.with_chart(quantity, segment, scale_of(means))


def _corrected_prediction(means: Means) -> float:
    """Return the mean prediction with the overall level and slope put right, if that is stored."""
    return means.predicted if math.isnan(means.recalibrated) else means.recalibrated
