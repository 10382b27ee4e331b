"""Calibration: whether predictions are right in level, in slope and in shape."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import BROKEN_FEEDS, NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.context import CheckContext
from xaudit.checks.levels import Level, Levels, levels_of
from xaudit.checks.remedies import Remedy, RemedyCase, restraints
from xaudit.core.config.fields import Positive
from xaudit.core.wording import interval, number
from xaudit.metrics.change import difference
from xaudit.metrics.records import Calibration, Performance

_SHAPE_OVER_LEVEL = 2  # A tenth of the rows may be off by this many times the limit for all rows.
_SLOPE = ""  # The slope's finding has the id `calibration`, without a kind.
_WEIGHTING_PARAMETERS = {"class_weight", "scale_pos_weight", "is_unbalance"}


class CalibrationLimits(Limits):
    calibration: Positive = Field(0.2, description="Distance of the calibration slope from 1.")
    calibration_level: Positive = Field(0.1, description="Distance of observed/predicted from 1.")
    calibration_gap: Positive = Field(
        0.05, description="Observed minus predicted probability in a tenth of the rows."
    )
    bias: Positive = Field(0.1, description="A regression's mean error, in the target's SDs.")


def judge(context: CheckContext, limits: CalibrationLimits) -> Iterator[Finding]:
    """Yield every test, and list only the leading one, since they tend to go wrong together.

    A monitored period has its levels measured, and no slope or shape.
    """
    if not context.data.probabilities:
        yield not_applicable("Its scores are no probabilities.")
        return
    performance = context.find(Performance)
    measured = levels_of(context.data, performance) if performance else context.find(Levels)
    if measured is None:
        yield NOT_MEASURED
        return
    findings = [_judge_level(context, level, limits) for level in measured.levels]
    if performance:
        findings += _judge_slopes(context, performance, limits)
        findings += _judge_shapes(context, performance, limits)
    ranked = _leading_first(findings)
    yield from ranked[:1]
    yield from (finding.unlisted() for finding in ranked[1:])


def _leading_first(findings: list[Finding]) -> list[Finding]:
    """Return the gravest finding first, or the slope's if all is well."""
    ranked = gravest_first(findings)
    # Noise takes some tenth of the rows past the limit in most tests, so a shape leads only if it
    # is raised.
    ranked.sort(key=lambda finding: finding.kind == "shape" and not finding.raised)
    if ranked and ranked[0].status == "pass":
        ranked.sort(key=lambda finding: finding.kind != _SLOPE)
    return ranked


def _bound(
    context: CheckContext, ideal: float, tolerance: float, value: float, allowed_for: int = 1
) -> Bound:
    """Return a two-sided bound that allows for a test of each output."""
    factor = context.multiplicity_factor(len(context.data.outputs), allowed_for)
    return Bound.around(ideal, tolerance, value, factor)


def _between(tolerance: float) -> str:
    """Return the words for the range that a ratio should lie in."""
    return f"it should lie between {1 - tolerance:g} and {1 + tolerance:g}"


def _judge_level(context: CheckContext, level: Level, limits: CalibrationLimits) -> Finding:
    """Return the finding on a level. Against a reference, it must have moved that way as well."""
    estimate = level.estimate
    if level.mean_error:
        tolerance = limits.bias
        bound = _bound(context, 0, tolerance, estimate.value)
        summary = (
            f"Actual minus predicted is {interval(level.mean_error)} on average: a bias of "
            f"{number(estimate.value, 2)} times the target's standard deviation, limit "
            f"{tolerance:g}."
        )
    else:
        tolerance = limits.calibration_level
        bound = _bound(context, 1, tolerance, estimate.value)
        summary = f"{_ratio_in_words(context, level)}; {_between(tolerance)}."
    finding = bound.judge(estimate, summary, "level")

    reference_levels = context.reference.find(Levels) if context.reference else None
    audited = reference_levels.like(level) if reference_levels else None
    if audited is None:
        return finding
    finding = finding.with_sentence(f"The audit had {interval(audited.estimate)}.")
    move = difference(estimate, audited.estimate)
    if bound.direction * move.value <= tolerance:
        return Finding(status="pass", summary=finding.summary, kind="level")
    if finding.raised and move.low <= 0 <= move.high:
        return finding.with_status("too_little_data")
    return finding


def _ratio_in_words(context: CheckContext, level: Level) -> str:
    """Return the clause that states an observed over a predicted total."""
    ratio = interval(level.estimate)
    if not context.data.classes:
        adjective = "expected" if context.data.amounts else "predicted"
        return f"The actual total is {ratio} times the {adjective} one"
    outcome = f"“{context.data.class_name(level.outcome)}”"
    if level.is_complement:
        outcome = f"Anything but {outcome}"
    return f"{outcome} occurs {ratio} times as often as predicted"


def _curves(context: CheckContext, performance: Performance) -> Iterator[tuple[str, Calibration]]:
    """Yield each output's calibration with its class's name, which is empty for a regression."""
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
        whose = f" for {class_name}" if class_name else ""
        summary = (
            f"The calibration slope{whose} is {interval(slope)}; {_between(limits.calibration)}."
        )
        finding = _bound(context, 1, limits.calibration, slope.value).judge(slope, summary, _SLOPE)
        if finding.raised:
            noun = "probabilities" if class_name else "predictions"
            fault = "extreme" if slope.value < 1 else "timid"
            finding = finding.with_sentence(f"The {noun} look too {fault}.")
        yield finding


def _judge_shapes(
    context: CheckContext, performance: Performance, limits: CalibrationLimits
) -> Iterator[Finding]:
    """Yield the finding on each output's tenth of the rows that is most surely off."""
    for class_name, curve in _curves(context, performance):
        tolerance = _shape_tolerance(context, performance, curve, limits)
        band, gap = max(enumerate(curve.gaps), key=lambda pair: max(pair[1].low, -pair[1].high))
        predicted = f"the predicted probability of {class_name}" if class_name else "the prediction"
        observed = "share" if class_name else "mean"
        summary = (
            f"Where {predicted} is about {number(curve.predicted[band])}, the observed {observed} "
            f"is {number(curve.observed[band])}: off by {interval(gap, 2)}, limit "
            f"{number(tolerance, 2)}."
        )
        bound = _bound(context, 0, tolerance, gap.value, allowed_for=len(curve.gaps))
        yield bound.judge(gap, summary, "shape")


def _shape_tolerance(
    context: CheckContext, performance: Performance, curve: Calibration, limits: CalibrationLimits
) -> float:
    """Return by how much the outcomes of a tenth of the rows may be off."""
    if performance.residuals is None:
        return limits.calibration_gap
    if context.data.amounts:  # Chance makes their standard deviation huge, so it is no yardstick.
        return _SHAPE_OVER_LEVEL * limits.calibration_level * float(np.mean(curve.predicted))
    assert performance.residuals.spread is not None
    return _SHAPE_OVER_LEVEL * limits.bias * performance.residuals.spread


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield the removal of class weights, recalibration, and for a wrong slope, restraints."""
    for key in sorted(case.spec.params.keys() & _WEIGHTING_PARAMETERS):
        yield Remedy(f"Remove {key}", {"params": {key: None}})
    if case.data.classes and not case.spec.calibrate:
        for method in ("sigmoid", "isotonic"):
            yield Remedy(f"Recalibrate ({method})", {"calibrate": method})
    if finding.kind == _SLOPE:
        yield from restraints(case)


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
    in_periods=InPeriods(needs_rows=False, causes=BROKEN_FEEDS),
)
