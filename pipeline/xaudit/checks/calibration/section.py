"""The end of the report's section on calibration: the figures that were judged, and a conclusion.

The conclusion speaks of the *total*, which is the check's level, and of the *spread*, its slope.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from xaudit.analysis.display.blocks import Block, Figure, Text
from xaudit.analysis.display.chart import Guide
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks import limit_chart
from xaudit.checks.bounds import gravest_first
from xaudit.checks.calibration.limits import SLOPE, CalibrationLimits
from xaudit.checks.levels import Level, levels_of
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, listing
from xaudit.data.records import Schema
from xaudit.metrics.records import Performance

SLOPE_AXIS = "Calibration slope (1 is ideal)"
ALL_PREDICTIONS = "This model"  # the name of a regression's bar, where a classifier has a class
_CHECK = "calibration"


class _Judged(NamedTuple):
    """What one kind of test was made on, and what came of it."""

    performance: Performance
    on_all_rows: bool
    finding: Finding | None  # the gravest one with a value; None if all passed clearly


def name_of_level(data: Schema, level: Level) -> str:
    """Return what a chart calls the outcome that a level is about."""
    if not data.classes:
        return ALL_PREDICTIONS
    name = data.class_name(level.outcome)
    return f"not {name}" if level.is_complement else name


def blocks(page: Page) -> Iterator[Block]:
    """Yield the charts of the findings and of the slopes, and then the conclusion."""
    yield from limit_chart.figures(page, _CHECK, ("level", "shape"))
    judged = _judged(page, SLOPE)
    if judged and _slopes(page, judged.performance):
        yield _slope_figure(page, judged)
    if conclusion := _conclusion(page):
        yield Text(conclusion)


def lead(page: Page) -> str:
    """Return the conclusion if the check is undecided. Otherwise its finding opens the section."""
    findings = [finding for finding in page.model.findings if finding.check == _CHECK]
    return _conclusion(page) if all(finding.undecided for finding in findings) else ""


def _limits(page: Page) -> CalibrationLimits:
    return page.config.checks.limits.narrowed_to(CalibrationLimits)


def _judged(page: Page, kind: str) -> _Judged | None:
    """Return the record and the finding of one kind of test, or None if it was not made."""
    listed = [finding for finding in page.model.findings if finding.check == _CHECK]
    on_test = page.model.performance
    if on_test is None or not listed or not page.data.probabilities:
        return None
    findings = gravest_first(
        finding
        for finding in [*listed, *page.model.unsettled]
        if finding.check == _CHECK and finding.kind == kind and finding.value is not None
    )
    on_all_rows = all(finding.on_all_rows for finding in findings[:1] or listed)
    performance = page.find_as_judged(Performance, _CHECK) if on_all_rows else on_test
    assert performance is not None
    return _Judged(performance, performance is not on_test, findings[0] if findings else None)


def _slopes(page: Page, performance: Performance) -> dict[str, Estimate]:
    """Return the slopes that could be fitted by the names of their bars, the furthest off first."""
    curves = {page.data.class_name(entry.name): entry.calibration for entry in performance.classes}
    if performance.residuals:
        curves[ALL_PREDICTIONS] = performance.residuals.calibration
    slopes = [
        (name, curve.slope)
        for name, curve in curves.items()
        if curve and math.isfinite(curve.slope.value)
    ]
    return dict(sorted(slopes, key=lambda entry: -abs(entry[1].value - 1)))


def _slope_figure(page: Page, judged: _Judged) -> Figure:
    """Return a bar for each slope, with a dashed line at each of the two limits."""
    limits = _limits(page)
    lowest = 1 - limits.tolerance_below_one(judged.on_all_rows)
    highest = 1 + limits.calibration
    readings = [
        Reading(subject=name, estimate=slope, limit=highest)
        for name, slope in _slopes(page, judged.performance).items()
    ]
    chart = limit_chart.chart("The calibration slope against its limits", SLOPE_AXIS, readings)
    chart = replace(chart, marks=[*chart.marks, Guide(lowest, dashed=True, is_limit=True)])
    caption = f"The calibration slope should lie between {lowest:g} and {highest:g}."
    if judged.on_all_rows:
        caption += " It is measured here on all rows, by cross-validation."
    return Figure([chart], caption, [limit_chart.LIMIT_KEY])


def _conclusion(page: Page) -> str:
    """Return sentences on the total, on the spread and on any band that is off, or ""."""
    total = _judged(page, "level")
    spread = _judged(page, SLOPE)
    shape = _judged(page, "shape")
    if not (total and spread and shape):
        return ""
    sentences = [_total_in_words(page, total), _spread_in_words(page, spread)]
    if shape.finding and shape.finding.raised:
        first_sentence, _, _ = shape.finding.summary.partition(". The limit")
        sentences.append(f"{first_sentence}, which is further off than the limit allows.")
    if total.on_all_rows and spread.on_all_rows:
        sentences.append("These figures are from all rows, and not from the test set alone.")
    elif total.on_all_rows or spread.on_all_rows:
        sentences.append(f"The {'total' if total.on_all_rows else 'slope'} is that of all rows.")
    return " ".join(filter(None, sentences))


def _total_in_words(page: Page, judged: _Judged) -> str:
    """Return a sentence on the level that was judged gravest, or else is furthest off."""
    levels = levels_of(page.data, judged.performance).levels
    levels = [level for level in levels if math.isfinite(level.estimate.value)]
    if not levels:
        return ""
    quoted = judged.finding.value if judged.finding else None
    level = max(
        levels,
        key=lambda level: (
            level.estimate.value == quoted,
            abs(level.estimate.value - _ideal(level)),
        ),
    )
    limits = _limits(page)
    tolerance = limits.bias if level.is_bias else limits.calibration_level
    opening = _verdict("predicted total", judged.finding, level.estimate, _ideal(level), tolerance)
    if level.mean_error:
        return f"{opening}: actual minus predicted is {interval(level.mean_error)} on average."
    of_class = f" for “{name_of_level(page.data, level)}”" if page.data.classes else ""
    return (
        f"{opening}: observed over predicted{of_class} is {interval(level.estimate)}, and should "
        f"lie between {1 - tolerance:g} and {1 + tolerance:g}."
    )


def _ideal(level: Level) -> float:
    return 0 if level.is_bias else 1


def _spread_in_words(page: Page, judged: _Judged) -> str:
    """Return a sentence on the slope that was judged gravest, and one on classes without any."""
    slopes = _slopes(page, judged.performance)
    if not slopes:
        return "These rows cannot settle the spread, since no calibration slope can be fitted."
    quoted = judged.finding.value if judged.finding else None
    name = max(slopes, key=lambda name: slopes[name].value == quoted)
    slope = slopes[name]
    limits = _limits(page)
    tolerance = limits.calibration
    if slope.value < 1:
        tolerance = limits.tolerance_below_one(judged.on_all_rows)
    fault = "too wide" if slope.value < 1 else "too narrow"
    opening = _verdict("spread of the predictions", judged.finding, slope, 1, tolerance, fault)
    of_class = f" for “{name}”" if page.data.classes else ""
    text = f"{opening}: the calibration slope{of_class} is {interval(slope)}."
    classes = [page.data.class_name(entry.name) for entry in judged.performance.classes]
    if unfitted := [f"“{other}”" for other in classes if other not in slopes]:
        text += f" No slope can be fitted for {listing(unfitted)}."
    return text


def _verdict(
    noun: str,
    finding: Finding | None,
    estimate: Estimate,
    ideal: float,
    tolerance: float,
    fault: str = "off",
) -> str:
    """Return a clause such as "The predicted total is right". It claims only what is shown."""
    if finding and finding.raised:
        return f"The {noun} is {fault}"
    if abs(estimate.value - ideal) > tolerance or (finding and finding.undecided):
        if not estimate.low <= ideal <= estimate.high:
            return f"The {noun} looks {fault}, but is not clearly enough past its limit to warn"
        return f"These rows cannot settle whether the {noun} is right"
    if not estimate.high - estimate.low <= 2 * tolerance:
        return f"The {noun} is within its limits, though these rows leave it uncertain"
    if estimate.low <= ideal <= estimate.high:
        return f"The {noun} is right"
    return f"The {noun} is within its limits"
