"""The calibration check: whether outcomes occur as often, or are as large, as predicted.

It makes three kinds of test, for each class or for a regression's target:

- level: whether the predictions are right in total. This is the observed total over the predicted
  one, or for a plain regression the mean error in standard deviations of the target, its *bias*.
- slope: the coefficient of a regression of the outcomes on the predictions, which is ideally 1.
  Under 1, the predictions are too extreme, and over 1, they are too timid.
- shape: with the rows sorted by prediction into ten bands, whether any band's outcomes are off.

A monitored period has only its level tested. That fails if outcomes are far from the predictions.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import BROKEN_FEEDS, NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.calibration import section
from xaudit.checks.calibration.limits import SLOPE, CalibrationLimits
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.levels import Level, Levels, levels_of
from xaudit.checks.pooling import judge_with_earlier
from xaudit.checks.remedies import Remedy, RemedyCase, regularisations
from xaudit.checks.words import percentage_points
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.metrics.change import mean_of
from xaudit.metrics.records import Calibration, Performance

# One band of a regression may be off by this many times the limit that holds for all its rows.
_BAND_TOLERANCE_FACTOR = 2
# These parameters of the estimators weight the classes, which distorts their probabilities.
_CLASS_WEIGHT_PARAMETERS = {"class_weight", "scale_pos_weight", "is_unbalance"}


def judge(context: CheckContext, limits: CalibrationLimits) -> Iterator[Finding]:
    """Yield a finding for every test. Only one is listed, since they tend to go wrong together."""
    if not context.data.probabilities:
        yield not_applicable("The model's scores are not probabilities.")
        return
    # An audit has the whole `Performance`, and a monitored period has only its `Levels`.
    performance = context.find(Performance)
    measured = levels_of(context.data, performance) if performance else context.find(Levels)
    if measured is None:
        yield NOT_MEASURED
        return
    findings = [_judge_level(context, level, limits) for level in measured.levels]
    if performance:
        findings += _judge_slopes(context, performance, limits)
        findings += _judge_shapes(context, performance, limits)
    ranked = _most_telling_first(findings)
    yield from ranked[:1]
    for finding in ranked[1:]:
        yield finding.unlisted()


def _most_telling_first(findings: list[Finding]) -> list[Finding]:
    """Return the findings in order, of which only the first gets a line in the report.

    The gravest comes first. But in most external tests, noise alone takes some band past the limit,
    so a finding on the shape comes last unless it warns or fails. If the first is then a pass, the
    slope's findings move to the front, since the slope is the usual summary of calibration.
    """

    def is_quiet_shape(finding: Finding) -> bool:
        return finding.kind == "shape" and not finding.raised

    # Each sort keeps the order among equals, and puts False before True.
    ranked = sorted(gravest_first(findings), key=is_quiet_shape)
    if ranked and ranked[0].status == "pass":
        ranked.sort(key=lambda finding: finding.kind != SLOPE)
    return ranked


def _two_sided_bound(
    context: CheckContext,
    estimate: Estimate,
    ideal: float,
    tolerance: float,
    already_allowed_for: int = 1,
) -> Bound:
    """Return the bound at `ideal` ± `tolerance`, allowing for one such test for each output.

    `already_allowed_for` is the number of tests for which the interval was widened beforehand.
    """
    factor = context.multiplicity_factor(len(context.data.outputs), already_allowed_for)
    return Bound.around(ideal, tolerance, estimate.value, factor)


def _judge_level(context: CheckContext, level: Level, limits: CalibrationLimits) -> Finding:
    """Return the finding on one level.

    In a period, it must also lie further from its ideal than development's own periods did.
    """
    audited_levels = context.reference.find(Levels) if context.reference else None
    audited = audited_levels.like(level) if audited_levels else None
    if level.is_bias:
        bound = _two_sided_bound(context, level.estimate, ideal=0, tolerance=limits.bias)
        fails_at = bound.direction * limits.bias_fail
        summary = _bias_in_words(level, audited, limits.bias)
        quantity = "Mean of actual minus predicted"
    else:
        tolerance = limits.calibration_level
        bound = _two_sided_bound(context, level.estimate, ideal=1, tolerance=tolerance)
        fails_at = limits.calibration_level_fail**bound.direction
        summary = _ratio_in_words(context, level, audited, tolerance)
        quantity = "Observed over predicted"
    scale = level.scale
    if context.policy.outcomes_fail:
        bound = replace(bound, fails_at=fails_at)
    if context.is_period:
        half_width = math.hypot(level.usual_half_width, _error_of_fitting(context, level))
        bound = replace(bound, ideal_half_width=half_width)

    def pooled_in_words(pooled: Estimate) -> str:
        noun = "mean error" if level.is_bias else "ratio"
        return f"the {noun} is {interval(pooled.transformed(lambda value: scale * value))}"

    earlier_levels = [sample.find(Levels) for sample in context.earlier]
    earlier = [levels and levels.like(level) for levels in earlier_levels]
    estimates = [level.estimate, *(before.estimate if before else None for before in earlier)]
    finding = judge_with_earlier(
        bound,
        level.estimate,
        earlier=estimates[1:],
        pooled=lambda periods: mean_of(list(filter(None, estimates[: periods + 1]))),
        summary=summary,
        describe=pooled_in_words,
        kind="level",
    ).with_chart(quantity, section.name_of_level(context.data, level), scale)
    if finding.inconclusive and level.usual_half_width:
        usual = number(scale * level.usual_half_width, 2)
        return finding.with_sentence(f"Development's own periods strayed by up to {usual}.")
    return finding


def _error_of_fitting(context: CheckContext, level: Level) -> float:
    """Return how far a sound model's level is off by the chance of its training rows, at 95%.

    That is the period's own half-width, as it would be with as many rows as the model learnt from.
    """
    fit = context.model.fit
    if fit is None or not fit.parts:
        return 0
    half_width = (level.estimate.high - level.estimate.low) / 2
    return half_width * math.sqrt(context.sample.labelled_rows / fit.rows)


def _bias_in_words(level: Level, audited: Level | None, tolerance: float) -> str:
    """Return the sentence that states a regression's bias, beside the audit's if that is given."""
    assert level.mean_error is not None
    clause = f"Actual minus predicted is {interval(level.mean_error)} on average"
    if audited and audited.mean_error:
        clause += f", where the audit had {interval(audited.mean_error)}"
    limit = f"{tolerance:g} standard deviations of the target"
    if math.isfinite(level.scale):
        limit = f"{number(tolerance * level.scale, 2)} either way, which is {limit}"
    return f"{clause}. The limit is {limit}."


def _ratio_in_words(
    context: CheckContext, level: Level, audited: Level | None, tolerance: float
) -> str:
    """Return sentences on what was predicted and observed, on the limits, and on the audit."""
    data = context.data
    ratio = interval(level.estimate)
    in_audit = (
        f", against {number(audited.estimate.value)} on the audit's test set" if audited else ""
    )
    limits = f"It should lie between {1 - tolerance:g} and {1 + tolerance:g}."
    if not data.classes:
        adjective = "expected" if data.amounts else "predicted"
        return f"The actual total over the {adjective} one is {ratio}{in_audit}. {limits}"
    outcome = f"“{data.class_name(level.outcome)}”"
    if level.is_complement:
        outcome = f"anything but {outcome}"
    if level.observed_share is None or level.predicted_share is None:
        return f"For {outcome}, observed over predicted is {ratio}{in_audit}. {limits}"
    return (
        f"The model's average probability of {outcome} is {percent(level.predicted_share)}, and it "
        f"occurs in {percent(level.observed_share)} of the rows. Observed over predicted is "
        f"{ratio}{in_audit}. {limits}"
    )


def _curves(context: CheckContext, performance: Performance) -> Iterator[tuple[str, Calibration]]:
    """Yield each output's class name, which is empty for a regression, and its calibration."""
    if performance.residuals and performance.residuals.calibration:
        yield "", performance.residuals.calibration
    for output in performance.classes:
        if output.calibration:
            yield context.data.class_name(output.name), output.calibration


def _judge_slopes(
    context: CheckContext, performance: Performance, limits: CalibrationLimits
) -> Iterator[Finding]:
    """Yield the finding on each output's calibration slope."""
    for class_name, curve in _curves(context, performance):
        slope = curve.slope
        subject = f"calibration slope for “{class_name}”" if class_name else "calibration slope"
        if math.isnan(slope.value):
            summary = (
                f"The {subject} cannot be fitted, since those predictions separate the outcomes "
                "perfectly or do not vary."
            )
            yield Finding(status="too_little_data", summary=summary, kind=SLOPE)
            continue
        below = limits.tolerance_below_one(context.sample.is_all_rows)
        summary = (
            f"The {subject} is {interval(slope)}, and should lie between {1 - below:g} and "
            f"{1 + limits.calibration:g}."
        )
        tolerance = below if slope.value < 1 else limits.calibration
        bound = _two_sided_bound(context, slope, ideal=1, tolerance=tolerance)
        finding = bound.judge(slope, summary, SLOPE)
        finding = finding.with_chart(section.SLOPE_AXIS, class_name or section.ALL_PREDICTIONS)
        if finding.raised:
            noun = "probabilities" if class_name else "predictions"
            fault = "extreme" if slope.value < 1 else "close to the average"
            finding = finding.with_sentence(f"The {noun} are too {fault}.")
        yield finding


def _judge_shapes(
    context: CheckContext, performance: Performance, limits: CalibrationLimits
) -> Iterator[Finding]:
    """Yield, for each output, the finding on the band whose outcomes are most surely off."""
    for class_name, curve in _curves(context, performance):
        tolerance = _band_tolerance(context, performance, curve, limits)
        # A band's gap is observed minus predicted. Its clearance is how far its interval lies from
        # zero, and is negative if the interval includes zero.
        clearances = [max(gap.low, -gap.high) for gap in curve.gaps]
        band = max(range(len(clearances)), key=lambda position: clearances[position])
        gap = curve.gaps[band]
        as_text = percent if class_name else number
        predicted = as_text(curve.predicted[band])
        limit = number(tolerance, 2)
        quantity = "Observed minus predicted"
        if class_name:
            predicted += f" “{class_name}”"
            limit = percentage_points(tolerance)
            quantity += " (percentage points)"
        summary = (
            f"Among the rows for which the model predicts about {predicted}, the outcome is "
            f"{as_text(curve.observed[band])}. The limit is a difference of {limit}."
        )
        bound = _two_sided_bound(
            context, gap, ideal=0, tolerance=tolerance, already_allowed_for=len(curve.gaps)
        )
        finding = bound.judge(gap, summary, "shape")
        yield finding.with_chart(quantity, f"Predicted {predicted}", 100 if class_name else 1)


def _band_tolerance(
    context: CheckContext, performance: Performance, curve: Calibration, limits: CalibrationLimits
) -> float:
    """Return by how much one band's mean outcome may differ from its mean prediction."""
    if performance.residuals is None:  # Only a regression has residuals.
        return limits.calibration_gap
    if context.data.amounts:
        # Chance makes the standard deviation of counts and amounts huge, so their mean is used.
        mean_prediction = float(np.mean(curve.predicted))
        return _BAND_TOLERANCE_FACTOR * limits.calibration_level * mean_prediction
    target_sd = performance.residuals.spread
    assert target_sd is not None
    return _BAND_TOLERANCE_FACTOR * limits.bias * target_sd


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield remedies that remove class weights, recalibrate, and for a wrong slope, regularise."""
    for parameter in sorted(case.spec.params.keys() & _CLASS_WEIGHT_PARAMETERS):
        yield Remedy(f"Remove {parameter}", {"params": {parameter: None}})
    if case.data.classes and not case.spec.calibrate:
        for method in ("sigmoid", "isotonic"):
            yield Remedy(f"Recalibrate ({method})", {"calibrate": method})
    if finding.kind == SLOPE:
        yield from regularisations(case)


_DESCRIPTION = Description(
    tests="This check tests whether the predictions can be taken at face value. Of its tests, "
    "only the total is monitored.",
    example="A model predicts 200 defaults where 260 occur. Observed over predicted is 1.3, so "
    "the check warns.",
    rules=(
        "It **warns** if the observed total over the predicted one is more than "
        "{calibration_level:g} from 1 (`calibration_level`).",
        "Predictions may run from 1% to 60% where outcomes run from 5% to 40%. They are then "
        "too extreme, and the *calibration slope* is under 1. It **warns** if that slope is "
        "more than {calibration:g} from 1 (`calibration`).",
        "It **warns** if the predicted probability in a tenth of the rows is off by "
        "{calibration_gap:g} (`calibration_gap`).",
        "It **warns** if a regression is off by {bias:g} of the target's standard deviation "
        "(`bias`), or by twice that in a tenth of the rows.",
        "A monitored period **fails** if observed over predicted is above "
        "{calibration_level_fail:g} or below its inverse (`calibration_level_fail`), or if a "
        "regression is off by {bias_fail:g} standard deviations (`bias_fail`).",
    ),
    fix="Look for class weights or resampling in training, and set the model's `calibrate`.",
)
CALIBRATION = Check(
    name="calibration",
    title="Calibration",
    description=_DESCRIPTION,
    why="Any price, provision or limit that takes the predictions at face value will be wrong.",
    judge=judge,
    limits=CalibrationLimits,
    evidence="calibration",
    remedies=_remedies,
    charted=(SLOPE, "level", "shape"),
    advice={
        SLOPE: "Have the model recalibrated, and regularised more if its predictions "
        "are too extreme. For a classifier, set the model's `calibrate: "
        "sigmoid`.",
        "level": "Ask whether the outcome has become more or less common, or whether "
        "training used class weights or resampling. Then have the model "
        "recalibrated on recent held-out rows.",
        "shape": "Have the model recalibrated, or replaced by a more flexible one. For a "
        "classifier, set the model's `calibrate: isotonic`.",
    },
    causes=("data_quality.target_marker", "drift", "overfit"),
    on_all_rows=Performance,
    needs_like_refits=True,
    in_periods=InPeriods(
        needs_rows=False,
        causes=BROKEN_FEEDS,
        may_be_seasonal=True,
        known_failure_is_advisory=True,
        audit_only_limits=("calibration", "calibration_gap"),
    ),
    section=ReportSection("calibration", "", section.blocks, lead=section.lead),
)
