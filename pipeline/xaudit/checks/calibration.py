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
from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import BROKEN_FEEDS, NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.context import CheckContext
from xaudit.checks.levels import Level, Levels, levels_of
from xaudit.checks.pooling import judge_with_earlier
from xaudit.checks.remedies import Remedy, RemedyCase, regularisations
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number
from xaudit.metrics.change import mean_of
from xaudit.metrics.records import Calibration, Performance
from xaudit.models.refits import FOLDS

_SLOPE = ""  # The slope is the check's main test, so its kind is empty and its id is `calibration`.
# One band of a regression may be off by this many times the limit that holds for all its rows.
_BAND_TOLERANCE_FACTOR = 2
# These parameters of the estimators weight the classes, which distorts their probabilities.
_CLASS_WEIGHT_PARAMETERS = {"class_weight", "scale_pos_weight", "is_unbalance"}


class CalibrationLimits(Limits):
    """The calibration check's keys under `checks.limits`."""

    calibration: Positive = Field(
        0.2, description="Largest distance of the calibration slope from 1."
    )
    calibration_level: Positive = Field(
        0.1, description="Largest distance of the observed over the predicted total from 1."
    )
    calibration_gap: Positive = Field(
        0.05,
        description="Largest gap between the observed and the predicted probability in a tenth of "
        "the rows.",
    )
    bias: Positive = Field(
        0.1, description="Largest mean error of a regression, in the target's standard deviations."
    )
    calibration_level_fail: float = Field(
        1.4,
        gt=1,
        description="A monitored period fails if observed over predicted is above this, or below "
        "its inverse.",
    )
    bias_fail: Positive = Field(0.5, description="The `bias` that fails a monitored period.")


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
        ranked.sort(key=lambda finding: finding.kind != _SLOPE)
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


def _range_in_words(tolerance: float) -> str:
    """Return the clause that says in which range around 1 a ratio should lie."""
    return f"it should lie between {1 - tolerance:g} and {1 + tolerance:g}"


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
    else:
        tolerance = limits.calibration_level
        bound = _two_sided_bound(context, level.estimate, ideal=1, tolerance=tolerance)
        fails_at = limits.calibration_level_fail**bound.direction
        summary = f"{_ratio_in_words(context, level, audited)}; {_range_in_words(tolerance)}."
    if context.policy.outcomes_fail:
        bound = replace(bound, fails_at=fails_at)
    if context.is_period:
        half_width = math.hypot(level.usual_half_width, _error_of_fitting(context, level))
        bound = replace(bound, ideal_half_width=half_width)

    earlier_levels = [sample.find(Levels) for sample in context.earlier]
    earlier = [levels and levels.like(level) for levels in earlier_levels]
    estimates = [level.estimate, *(before.estimate if before else None for before in earlier)]
    finding = judge_with_earlier(
        bound,
        level.estimate,
        earlier=estimates[1:],
        pooled=lambda periods: mean_of(list(filter(None, estimates[: periods + 1]))),
        summary=summary,
        describe=interval,
        kind="level",
    )
    if finding.inconclusive and level.usual_half_width:
        usual = number(level.usual_half_width, 2)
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
    return (
        f"{clause}: a bias of {number(level.estimate.value, 2)} times the target's standard "
        f"deviation, limit {tolerance:g}."
    )


def _ratio_in_words(context: CheckContext, level: Level, audited: Level | None) -> str:
    """Return the clause that states observed over predicted, beside the audit's if it is given."""
    data = context.data
    ratio = interval(level.estimate)
    if not data.classes:
        adjective = "expected" if data.amounts else "predicted"
        clause = f"The actual total is {ratio} times the {adjective} one"
    elif level.is_complement:
        name = data.class_name(level.outcome)
        clause = f"Anything but “{name}” occurs {ratio} times as often as predicted"
    elif context.is_period:
        name = data.class_name(level.outcome)
        clause = f"The event rate of “{name}” is {ratio} times what was predicted"
    else:
        clause = f"“{data.class_name(level.outcome)}” occurs {ratio} times as often as predicted"
    if audited:
        clause += f", where the audit had {interval(audited.estimate)}"
    return clause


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
        if math.isnan(slope.value):
            summary = "The predictions separate the classes or do not vary, so there is no slope."
            yield Finding(status="too_little_data", summary=summary, kind=_SLOPE)
            continue
        subject = "The calibration slope"
        if class_name:
            subject += f" for {class_name}"
        tolerance = limits.calibration
        limit_in_words = _range_in_words(tolerance)
        if context.sample.is_all_rows and slope.value < 1:
            # Overfit takes from the slope in inverse proportion to the rows that a fit learns from.
            tolerance *= FOLDS / (FOLDS - 1)
            if slope.value < 1 - limits.calibration:
                limit_in_words += f", and may be {1 - tolerance:g} for refits on fewer rows"
        summary = f"{subject} is {interval(slope)}; {limit_in_words}."
        bound = _two_sided_bound(context, slope, ideal=1, tolerance=tolerance)
        finding = bound.judge(slope, summary, _SLOPE)
        if finding.raised:
            noun = "probabilities" if class_name else "predictions"
            fault = "extreme" if slope.value < 1 else "timid"
            finding = finding.with_sentence(f"The {noun} look too {fault}.")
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
        if class_name:
            predicted = f"the predicted probability of {class_name}"
            observed = "the observed share"
        else:
            predicted = "the prediction"
            observed = "the observed mean"
        summary = (
            f"Where {predicted} is about {number(curve.predicted[band])}, {observed} is "
            f"{number(curve.observed[band])}: off by {interval(gap, 2)}, limit "
            f"{number(tolerance, 2)}."
        )
        bound = _two_sided_bound(
            context, gap, ideal=0, tolerance=tolerance, already_allowed_for=len(curve.gaps)
        )
        yield bound.judge(gap, summary, "shape")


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
    if finding.kind == _SLOPE:
        yield from regularisations(case)


CALIBRATION = Check(
    name="calibration",
    title="Calibration",
    why="Prices and limits built on the predictions will be off.",
    judge=judge,
    limits=CalibrationLimits,
    evidence="calibration",
    remedies=_remedies,
    charted=(_SLOPE, "level", "shape"),
    advice={
        _SLOPE: "Recalibrate, as `calibrate: sigmoid` does. If predictions are too extreme, "
        "regularise more.",
        "level": "Look for class weights or resampling in training, or for a change in the "
        "outcome's rate; then recalibrate on recent held-out rows.",
        "shape": "Recalibrate, as `calibrate: isotonic` does, or fit a freer model.",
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
)
