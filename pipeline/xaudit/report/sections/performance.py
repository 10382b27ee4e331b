"""Performance and calibration on the external test."""

import math
from collections.abc import Iterator

import numpy as np

from xaudit.report.chart import (
    BLUE,
    CLASSES,
    GREY,
    Axis,
    Boxes,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    span,
)
from xaudit.report.document import Block, Figure, Key, Section, Table, Text
from xaudit.report.page import Page, sentence
from xaudit.results.models import METRIC_NAMES, Performance, Residuals
from xaudit.wording import interval, listing, number, percent

_UNIT = (-0.02, 1.02)


def section(page: Page) -> Section:
    measured = page.model.performance
    blocks = list(_blocks(page, measured)) if measured else page.absent("performance")
    return Section("performance", "Performance on the external test", blocks)


def _blocks(page: Page, measured: Performance) -> Iterator[Block]:
    known = bool(page.model.fit and page.model.fit.parts)
    rows = [
        [
            METRIC_NAMES[name],
            interval(own),
            interval(measured.baseline[name]),
            *[number(measured.training[name])] * known,
        ]
        for name, own in measured.metrics.items()
    ]
    yield Table(
        ["Metric", "This model", "Naive baseline", *["On its training rows"] * known], rows, 1
    )
    note = (
        f"In brackets: 95% intervals from {measured.resamples} bootstrap resamples. The naive "
        "baseline always predicts the training average."
    )
    yield Text(
        note
        + " Metrics of one class are averaged over the classes." * (page.data.task == "multiclass"),
        "note",
    )
    if measured.residuals:
        yield from _regression(page, measured, measured.residuals)
    if measured.confusion is not None:
        yield from _ranking(page, measured)
        yield from _confusion(page, measured.confusion)


def _ranking(page: Page, measured: Performance) -> Iterator[Block]:
    shown = [(measured.classes[at], CLASSES[n % len(CLASSES)]) for n, at in enumerate(page.outputs)]
    keys = [Key(page.class_name(one.name), colour) for one, colour in shown]
    diagonal = Line([0, 1], [0, 1], GREY, 0.9, dashed=True)
    roc = [Line(one.roc.x, one.roc.y, colour) for one, colour in shown]
    recall: list[Mark] = [
        Line(np.r_[0, curve.x], np.r_[curve.y[0], curve.y], colour)
        for curve, colour in ((one.precision_recall, colour) for one, colour in shown)
    ]
    chance: list[Mark] = [Guide(shown[0][0].prevalence, dashed=True)] * (len(shown) == 1)
    yield Figure(
        [
            Chart(
                "ROC curve",
                Axis("False positive rate", _UNIT),
                Axis("True positive rate", _UNIT),
                [diagonal, *roc],
                height=270,
                title="ROC",
            ),
            Chart(
                "Precision against recall",
                Axis("Recall", _UNIT),
                Axis("Precision", _UNIT),
                chance + recall,
                height=270,
                title="Precision and recall",
            ),
        ],
        " ".join(
            f"A row of the class {page.quoted(one.name)} gets a higher probability of it than "
            f"another class's row {percent(one.roc_auc)} of the time; average "
            f"precision is {number(one.average_precision, 2)}, against "
            f"{number(one.prevalence, 2)} by chance."
            for one, _ in shown
        ),
        [*keys, Key("chance", GREY, "dashes")],
    )
    marks: list[Mark] = [diagonal]
    for one, colour in shown:
        points = one.calibration.predicted, one.calibration.observed
        marks += [Line(*points, colour, 1.2), Dots(*points, colour)]
    gap = max(
        np.abs(one.calibration.predicted - one.calibration.observed).max() for one, _ in shown
    )
    slopes = [
        f"{interval(one.calibration.slope)}{f' for {one.name}' * (len(shown) > 1)}"
        for one, _ in shown
        if not math.isnan(one.calibration.slope.value)
    ]
    yield Figure(
        [
            Chart(
                "Calibration curve",
                Axis("Predicted probability", _UNIT),
                Axis("Observed share", _UNIT),
                marks,
                height=270,
                title="Calibration",
            )
        ],
        f"In up to ten equal groups of rows, the observed share is within {number(gap, 2)} of the "
        "predicted probability."
        + (
            f" The calibration slope is {listing(slopes)}; below 1, probabilities are too extreme."
            if slopes
            else ""
        ),
        [*keys, Key("perfect", GREY, "dashes")],
    )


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
    predicted, actual, target = (
        residuals.points.x,
        residuals.points.y,
        page.with_unit(page.data.target),
    )
    limits, along = span(predicted, actual), sentence(page.quantity())
    sampled = f" The dots are a sample of {len(actual):,} rows." * (
        len(actual) < page.data.parts["test"].rows
    )
    fit: list[Mark] = [
        Line(limits, limits, GREY, 0.9, dashed=True),
        Dots(predicted, actual, BLUE, 3.5, 0.4),
    ]
    errors: list[Mark] = [
        Guide(0, dashed=True),
        Dots(predicted, actual - predicted, BLUE, 3.5, 0.4),
    ]
    yield Figure(
        [
            Chart(
                "Actual against predicted",
                Axis(along, limits),
                Axis(f"Actual {target}", limits),
                fit,
                height=270,
                title="Predicted and actual",
            ),
            Chart(
                "Residuals against predicted",
                Axis(along),
                Axis("Actual minus predicted"),
                errors,
                height=270,
                title="Residuals",
            ),
        ],
        f"Predictions miss by {number(measured.metrics['mae'].value)} on average, and R² is "
        f"{number(measured.metrics['r2'].value)}.{sampled}",
    )
    corners = [
        (a, b, 0, share)
        for a, b, share in zip(residuals.edges, residuals.edges[1:], residuals.shares)
    ]
    yield Figure(
        [
            Chart(
                "Histogram of residuals",
                Axis(f"Actual minus {page.quantity()}"),
                Axis("Share of rows"),
                [Boxes(corners, BLUE, edge="white")],
                title="Distribution of residuals",
            )
        ],
        f"Nine in ten residuals lie between {number(residuals.low)} and {number(residuals.high)}; "
        f"their mean is {interval(residuals.mean, 2)}.",
    )
