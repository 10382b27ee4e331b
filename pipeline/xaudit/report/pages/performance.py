"""Performance and calibration on the external test."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section, Table, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Guide, Line, Mark, span
from xaudit.analysis.display.colours import BLUE, CLASSES, GREY
from xaudit.analysis.display.page import Page
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, listing, number, percent, sentence
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.records import Calibration, ClassPerformance, Performance, Residuals

_UNIT = (-0.02, 1.02)
_DIAGONAL = Line([0, 1], [0, 1], GREY, 0.9, dashed=True)


def _chart(title: str, alt: str, x: Axis, y: Axis, marks: list[Mark]) -> Chart:
    return Chart(alt, x, y, marks, height=270, title=title)


def _square(title: str, alt: str, x: str, y: str, marks: list[Mark]) -> Chart:
    return _chart(title, alt, Axis(x, _UNIT), Axis(y, _UNIT), marks)


def section(page: Page) -> Section:
    measured = page.model.performance
    blocks = list(_blocks(page, measured)) if measured else page.why_absent("performance")
    failed = [stage for stage in page.model.failures if stage.startswith("metric ")]
    blocks += [block for stage in failed for block in page.why_absent(stage)]
    return Section("performance", "Performance on the external test", blocks)


def _blocks(page: Page, measured: Performance) -> Iterator[Block]:
    known = bool(page.model.fit and page.model.fit.parts)
    rows = {
        name: [metric_title(name), interval(own), interval(measured.baseline[name])]
        + [number(measured.training[name])] * known
        for name, own in measured.metrics.items()
    }
    head = ["Metric", "This model", "Naive baseline", *["On its training rows"] * known]
    minor = _minor(page)
    yield Table(head, [row for name, row in rows.items() if name not in minor], 1)
    others: list[Block] = [Table(head, [rows[name] for name in rows if name in minor], 1)]
    note = (
        f"In brackets: 95% intervals from {measured.resamples} bootstrap resamples. The naive "
        "baseline always predicts the training average."
    )
    yield Text(
        note
        + _development(page, measured)
        + " Metrics of one class are averaged over the classes." * (page.data.task == "multiclass"),
        "note",
    )
    if page.data.amounts:
        yield Fold("Other metrics", others)
        yield Section("calibration", "Actual and expected", [])
    elif measured.residuals:
        yield from _regression(page, measured, measured.residuals)
    if measured.confusion is not None:
        yield from _ranking(page, measured)
        others += _confusion(page, measured.confusion)
        yield Fold("Other metrics, and the confusion matrix", others)
        yield Section("calibration", "Calibration", list(_calibration(page, measured)))


def _minor(page: Page) -> set[str]:
    """Metrics to fold away, unless the config speaks of them."""
    minor = {"average_precision", "brier", "balanced_accuracy", "precision", "recall", "f1"}
    minor |= {"r2", "rmse", "mae"} if page.data.amounts else set()
    return minor - {*dict(page.config.checks)["floors"], page.config.selection.metric}


def _development(page: Page, measured: Performance) -> str:
    """How far Gini falls from the training rows, which count as known, to the external test."""
    if "gini" not in measured.metrics or not (page.model.fit and page.model.fit.parts):
        return ""
    trained, tested = measured.training["gini"], measured.metrics["gini"]
    drop = Estimate(
        value=trained - tested.value, low=trained - tested.high, high=trained - tested.low
    )
    return f" From development to test, Gini drops by {interval(drop, 2)}."


def _shown(page: Page, measured: Performance) -> list[tuple[ClassPerformance, str]]:
    return [
        (measured.classes[at], CLASSES[n % len(CLASSES)])
        for n, at in enumerate(page.plotted_outputs)
    ]


def _ranking(page: Page, measured: Performance) -> Iterator[Block]:
    shown = _shown(page, measured)
    keys = [Key(page.class_name(one.name), colour) for one, colour in shown]
    roc = [Line(one.roc.x, one.roc.y, colour) for one, colour in shown]
    gains = [
        Line(one.roc.x + one.prevalence * (one.roc.y - one.roc.x), one.roc.y, colour)
        for one, colour in shown
    ]
    recall: list[Mark] = [Guide(shown[0][0].prevalence, dashed=True)] * (len(shown) == 1)
    for line, colour in ((one.precision_recall, colour) for one, colour in shown):
        recall.append(Line(np.r_[0, line.x], np.r_[line.y[0], line.y], colour))
    charts = [
        _square("ROC", "ROC curve", "False positive rate", "True positive rate", [_DIAGONAL, *roc]),
        _square("Precision and recall", "Precision against recall", "Recall", "Precision", recall),
        _square(
            "Gains", "Gains curve", "Share flagged", "Share of the class found", [_DIAGONAL, *gains]
        ),
    ]
    caption = " ".join(
        f"A row of the class {page.quoted(one.name)} gets a higher {page.data.score_name} of it "
        "than "
        f"another class's row {percent(one.roc_auc)} of the time; average precision is "
        f"{number(one.average_precision, 2)}, against {number(one.prevalence, 2)} by chance."
        for one, _ in shown
    )
    narrow = [replace(chart, width=310, height=230) for chart in charts]
    yield Figure(narrow, caption, [*keys, Key("chance", GREY, "dashes")])


def _calibration(page: Page, measured: Performance) -> Iterator[Block]:
    shown = _shown(page, measured)
    keys = [Key(page.class_name(one.name), colour) for one, colour in shown]
    curves = [(one.name, one.calibration, colour) for one, colour in shown if one.calibration]
    if not curves:
        yield Text(
            "Its scores are no probabilities, so there is no calibration or log loss.", "note"
        )
        return
    each = [(curve, colour) for _, curve, colour in curves]
    chart = _curves(each, "Predicted probability", "Observed share")
    gap = max(np.abs(curve.predicted - curve.observed).max() for _, curve, _ in curves)
    slopes = [
        interval(curve.slope) + f" for {name}" * (len(shown) > 1)
        for name, curve, _ in curves
        if not math.isnan(curve.slope.value)
    ]
    yield Figure(
        [chart],
        f"In up to ten equal groups of rows, the observed share is within {number(gap, 2)} of the "
        "predicted probability."
        + f" The calibration slope is {listing(slopes)}; below 1, probabilities are too extreme."
        * bool(slopes),
        [*keys, Key("perfect", GREY, "dashes")],
    )


def _curves(curves: list[tuple[Calibration, str]], x: str, y: str) -> Chart:
    """Over the range that the points have, so that a rare event's are not lost in a corner."""
    limits = span(*(values for one, _ in curves for values in (one.predicted, one.observed)))
    marks: list[Mark] = [Line(limits, limits, GREY, 0.9, dashed=True)]
    for curve, colour in curves:
        points = curve.predicted, curve.observed
        marks += [Line(*points, colour, 1.2), Dots(*points, colour)]
    return Chart("Calibration curve", Axis(x, limits), Axis(y, limits), marks)


def _confusion(page: Page, table: np.ndarray) -> Iterator[Block]:
    names = page.data.classes
    whole = (table == table.round()).all()
    rows = [
        [f"Actually {name}", *(f"{cell:,.0f}" if whole else number(cell) for cell in row)]
        for name, row in zip(names, table)
    ]
    right = np.trace(table) / table.sum()
    caption = (
        f"Confusion matrix{' (weighted)' * bool(page.data.weight_column)}: {percent(right)} of "
        "decisions are right"
    )
    yield Table(
        [page.label(page.data.target), *(f"Decided {name}" for name in names)], rows, 1, caption
    )


def _regression(page: Page, measured: Performance, residuals: Residuals) -> Iterator[Block]:
    predicted, actual = residuals.points.x, residuals.points.y
    limits, along = span(predicted, actual), sentence(page.quantity())
    sampled = f" The dots are a sample of {len(actual):,} rows." * (
        len(actual) < page.data.parts["test"].rows
    )
    dots = partial(Dots, predicted, size=3.5, alpha=0.4)
    fit: list[Mark] = [Line(limits, limits, GREY, 0.9, dashed=True), dots(actual)]
    errors: list[Mark] = [Guide(0, dashed=True), dots(actual - predicted)]
    both = Axis(along, limits), Axis(f"Actual {page.with_unit(page.data.target)}", limits)
    missed = Axis(along), Axis("Actual minus predicted")
    yield Figure(
        [
            _chart("Predicted and actual", "Actual against predicted", *both, fit),
            _chart("Residuals", "Residuals against predicted", *missed, errors),
        ],
        f"Predictions miss by {number(measured.metrics['mae'].value)} on average, and R² is "
        f"{number(measured.metrics['r2'].value)}.{sampled}",
    )
    corners = [
        (a, b, 0, h) for a, b, h in zip(residuals.edges, residuals.edges[1:], residuals.shares)
    ]
    axes = Axis(f"Actual minus {page.quantity()}"), Axis("Share of rows")
    boxes = [Boxes(corners, BLUE, edge="white")]
    charts = [Chart("Histogram of residuals", *axes, boxes)]
    caption = (
        f"Nine in ten residuals lie between {number(residuals.low)} and {number(residuals.high)}; "
        f"their mean is {interval(residuals.mean, 2)}."
    )
    if curve := residuals.calibration:
        charts.append(_curves([(curve, BLUE)], along, "Mean outcome"))
        caption += " In up to ten equal groups of rows, the outcome should meet the dashed line."
    yield Section("calibration", "Calibration", [Figure(charts, caption)])
