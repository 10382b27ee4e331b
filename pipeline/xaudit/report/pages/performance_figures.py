"""The figures on a model's performance on the test set.

A classifier gets its ROC, precision-recall and gains curves, and a calibration curve, with a line
for each class against all others. A regression gets its predictions and its residuals.
"""

import math
from itertools import cycle, pairwise

import numpy as np

from xaudit.analysis.display.blocks import Figure, Key, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Guide, Line, Mark, span
from xaudit.analysis.display.colours import BLUE, CLASSES, GREY
from xaudit.analysis.display.page import Page
from xaudit.core.wording import interval, listing, number, percent, sentence
from xaudit.metrics.records import Calibration, ClassPerformance, Performance, Residuals

_SHARE_LIMITS = (-0.02, 1.02)  # An axis from 0 to 1, with room for a line along its edge.
# Charts of this size stand three abreast.
_SMALL_WIDTH = 310
_SMALL_HEIGHT = 230
_SCATTER_HEIGHT = 270


def ranking_curves(page: Page, performance: Performance) -> Figure:
    """Return a classifier's ROC, precision-recall and gains curves."""
    classes = _plotted_classes(page, performance)
    roc: list[Mark] = [_diagonal((0, 1))]
    gains: list[Mark] = [_diagonal((0, 1))]
    precision_recall: list[Mark] = []
    if len(classes) == 1:  # Precision by chance is the prevalence, which differs between classes.
        only_class, _ = classes[0]
        precision_recall.append(Guide(only_class.prevalence, dashed=True))

    for scores, colour in classes:
        false_positive_rate = scores.roc.x
        true_positive_rate = scores.roc.y
        roc.append(Line(false_positive_rate, true_positive_rate, colour))
        # The flagged rows are prevalence * TPR + (1 - prevalence) * FPR of all rows. With a
        # prevalence of 0.1, a TPR of 0.8 and an FPR of 0.2, that is 0.26.
        rate_difference = true_positive_rate - false_positive_rate
        share_flagged = false_positive_rate + scores.prevalence * rate_difference
        gains.append(Line(share_flagged, true_positive_rate, colour))
        # The curve is extended horizontally to a recall of 0, where precision is not defined.
        recall = np.r_[0, scores.precision_recall.x]
        precision = np.r_[scores.precision_recall.y[0], scores.precision_recall.y]
        precision_recall.append(Line(recall, precision, colour))

    charts = [
        _chart_of_shares("ROC", "ROC curve", "False positive rate", "True positive rate", roc),
        _chart_of_shares(
            "Precision and recall",
            "Precision against recall",
            "Recall",
            "Precision",
            precision_recall,
        ),
        _chart_of_shares(
            "Gains", "Gains curve", "Share flagged", "Share of the class found", gains
        ),
    ]
    caption = " ".join(_describe_ranking(page, scores) for scores, _ in classes)
    return Figure(charts, caption, [*_legend(page, classes), Key("chance", GREY, "dashes")])


def class_calibration(page: Page, performance: Performance) -> Figure | Text:
    """Return a classifier's calibration curves, or a note if it gives no probabilities."""
    classes = _plotted_classes(page, performance)
    curves = []
    slopes = []
    for scores, colour in classes:
        if scores.calibration is None:
            continue
        curves.append((scores.calibration, colour))
        if not math.isnan(scores.calibration.slope.value):
            slope = interval(scores.calibration.slope)
            slopes.append(f"{slope} for {scores.name}" if len(classes) > 1 else slope)
    if not curves:
        text = "Its scores are not probabilities, so there is no calibration or log loss."
        return Text(text, "note")

    largest_gap = max(np.abs(curve.predicted - curve.observed).max() for curve, _ in curves)
    caption = (
        f"In up to ten equal groups of rows, the observed share is within {number(largest_gap, 2)} "
        "of the predicted probability."
    )
    if slopes:
        caption += (
            f" On the test set alone, the calibration slope is {listing(slopes)}. Below 1, the "
            "probabilities are too extreme, and above 1 they are too cautious."
        )
        if page.find_as_judged(Performance, "calibration") is not performance:
            caption += " The test set is small, so the check goes by the surer slope of all rows."
    chart = _calibration_chart(curves, "Predicted probability", "Observed share")
    return Figure([chart], caption, [*_legend(page, classes), Key("perfect", GREY, "dashes")])


def predicted_and_actual(page: Page, performance: Performance, residuals: Residuals) -> Figure:
    """Return a regression's actual values and its residuals, each against its predictions."""
    predicted = residuals.points.x
    actual = residuals.points.y
    limits = span(predicted, actual)
    predicted_label = sentence(page.quantity())
    actual_chart = Chart(
        alt="Actual against predicted",
        x=Axis(predicted_label, limits),
        y=Axis(f"Actual {page.with_unit(page.data.target)}", limits),
        marks=[_diagonal(limits), _scatter(predicted, actual)],
        height=_SCATTER_HEIGHT,
        title="Predicted and actual",
    )
    residual_chart = Chart(
        alt="Residuals against predicted",
        x=Axis(predicted_label),
        y=Axis("Actual minus predicted"),
        marks=[Guide(0, dashed=True), _scatter(predicted, actual - predicted)],
        height=_SCATTER_HEIGHT,
        title="Residuals",
    )
    caption = (
        f"Predictions miss by {number(performance.metrics['mae'].value)} on average, and R² is "
        f"{number(performance.metrics['r2'].value)}."
    )
    if len(actual) < page.data.parts["test"].rows:
        caption += f" The dots are a sample of {len(actual):,} rows."
    return Figure([actual_chart, residual_chart], caption)


def residual_distribution(page: Page, residuals: Residuals) -> Figure:
    """Return a histogram of a regression's residuals, and its calibration curve if it has one."""
    bins = zip(pairwise(residuals.edges), residuals.shares)
    rectangles = [(left, right, 0, share) for (left, right), share in bins]
    histogram = Chart(
        alt="Histogram of residuals",
        x=Axis(f"Actual minus {page.quantity()}"),
        y=Axis("Share of rows"),
        marks=[Boxes(rectangles, BLUE, edge="white")],
    )
    caption = (
        f"Nine in ten residuals lie between {number(residuals.low)} and {number(residuals.high)}; "
        f"their mean is {interval(residuals.mean, 2)}."
    )
    if residuals.calibration is None:
        return Figure([histogram], caption)
    curves = [(residuals.calibration, BLUE)]
    calibration = _calibration_chart(curves, sentence(page.quantity()), "Mean outcome")
    caption += " In up to ten equal groups of rows, the outcome should meet the dashed line."
    return Figure([histogram, calibration], caption)


def _plotted_classes(page: Page, performance: Performance) -> list[tuple[ClassPerformance, str]]:
    """Return the scores of each class that gets a line, with the line's colour."""
    scores = [performance.classes[output] for output in page.plotted_outputs]
    return list(zip(scores, cycle(CLASSES)))


def _legend(page: Page, classes: list[tuple[ClassPerformance, str]]) -> list[Key]:
    return [Key(page.class_name(scores.name), colour) for scores, colour in classes]


def _describe_ranking(page: Page, scores: ClassPerformance) -> str:
    """Return a sentence on what one class's ROC AUC and average precision mean."""
    ranked = "lower score" if page.data.is_negated else f"higher {page.data.score_name}"
    return (
        f"Given one row that is {page.quoted(scores.name)} and one that is not, the model gives "
        f"the first the {ranked} {percent(scores.roc_auc)} of the time. Its average precision is "
        f"{number(scores.average_precision, 2)}, against {number(scores.prevalence, 2)} by chance."
    )


def _chart_of_shares(title: str, alt: str, x_label: str, y_label: str, marks: list[Mark]) -> Chart:
    """Return a small chart whose axes both run from 0 to 1."""
    x = Axis(x_label, _SHARE_LIMITS)
    y = Axis(y_label, _SHARE_LIMITS)
    return Chart(alt, x, y, marks, _SMALL_WIDTH, _SMALL_HEIGHT, title)


def _calibration_chart(curves: list[tuple[Calibration, str]], x_label: str, y_label: str) -> Chart:
    """Return a chart of observed against predicted means, for curves that each have a colour.

    The axes cover only the points' range, so that those of a rare event are not lost in a corner.
    """
    predicted = [curve.predicted for curve, _ in curves]
    observed = [curve.observed for curve, _ in curves]
    limits = span(*predicted, *observed)
    marks: list[Mark] = [_diagonal(limits)]
    for curve, colour in curves:
        marks.append(Line(curve.predicted, curve.observed, colour, width=1.2))
        marks.append(Dots(curve.predicted, curve.observed, colour))
    return Chart("Calibration curve", Axis(x_label, limits), Axis(y_label, limits), marks)


def _diagonal(limits: tuple[float, float]) -> Line:
    """Return the dashed line on which y equals x."""
    return Line(limits, limits, GREY, width=0.9, dashed=True)


def _scatter(x: np.ndarray, y: np.ndarray) -> Dots:
    """Return a small, translucent dot for each row, so that crowded places look darker."""
    return Dots(x, y, size=3.5, alpha=0.4)
