"""The report's section on performance on the test set: the metrics, and their tables.

The figures come from `performance_figures`. Calibration is a subsection, to which explainers add
their tables. A model of amounts predicts counts or sums, such as insurance claims.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.checks.floors import FLOORS
from xaudit.core.wording import apart, interval, number, percent
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.records import Performance
from xaudit.report.pages import performance_figures

_CALIBRATION_ID = "calibration"
# These metrics are folded away, unless the config asks about them.
_MINOR_METRICS = {"average_precision", "brier", "balanced_accuracy", "precision", "recall", "f1"}
_MINOR_METRICS_OF_AMOUNTS = {"r2", "rmse", "mae"}


def section(page: Page) -> Section:
    """Return the section "Performance on the test set"."""
    performance = page.model.performance
    if performance:
        blocks = list(_blocks(page, performance))
        lead = _lead(page, performance)
    else:
        blocks = page.why_absent("performance")
        lead = ""
    for stage in page.model.failures:
        if stage.startswith("metric "):  # Each metric of a plug-in is a stage of its own.
            blocks += page.why_absent(stage)
    return Section("performance", "Performance on the test set", blocks, lead, stays_open=True)


def _lead(page: Page, performance: Performance) -> str:
    metric = page.data.rules.headline[0]
    return (
        f"{metric_title(metric)} is {interval(performance.metrics[metric])} on the test set, "
        f"where always predicting the average gives {performance.baseline[metric].value:z.2f}."
    )


def _blocks(page: Page, performance: Performance) -> Iterator[Block]:
    """Yield the main metrics, and then the figures and tables that suit the task."""
    minor = _minor_metrics(page)
    main_metrics = [name for name in performance.metrics if name not in minor]
    minor_metrics = [name for name in performance.metrics if name in minor]
    yield _table_of_metrics(page, performance, main_metrics)
    yield _note_on_metrics(page, performance)

    minor_table = _table_of_metrics(page, performance, minor_metrics)
    if page.data.amounts:
        yield Fold("Other metrics", [minor_table])
        yield Section(_CALIBRATION_ID, "Actual and expected", [])  # An explainer fills it.
    elif performance.residuals:  # This is any other regression.
        yield performance_figures.predicted_and_actual(page, performance, performance.residuals)
        residuals = performance_figures.residual_distribution(page, performance.residuals)
        yield Section(_CALIBRATION_ID, "Calibration", [residuals])
    if performance.confusion is not None:  # Only a classifier has a confusion matrix.
        yield performance_figures.ranking_curves(page, performance)
        confusion = _confusion_matrix(page, performance.confusion)
        yield Fold("Other metrics, and the confusion matrix", [minor_table, confusion])
        calibration = performance_figures.class_calibration(page, performance)
        yield Section(_CALIBRATION_ID, "Calibration", [calibration])


def _minor_metrics(page: Page) -> set[str]:
    """Return the metrics to fold away.

    A metric stays in view if the config sets a floor (a required level) for it, or selects by it.
    """
    minor = set(_MINOR_METRICS)
    if page.data.amounts:
        minor |= _MINOR_METRICS_OF_AMOUNTS
    floors = FLOORS.settings_in(page.config).floors
    return minor - {*floors, page.config.selection.metric}


def _table_of_metrics(page: Page, performance: Performance, metrics: list[str]) -> Table:
    """Return the named metrics of the model, of a naive prediction, and on the training rows."""
    shows_training = page.model.knows_training
    head = ["Metric", "This model", "Naive baseline"]
    if shows_training:
        head.append("On its training rows")
    rows = []
    for metric in metrics:
        row = [
            metric_title(metric),
            interval(performance.metrics[metric]),
            interval(performance.baseline[metric]),
        ]
        if shows_training:
            row.append(number(performance.training[metric]))
        rows.append(row)
    return Table(head, rows, figures_from=1)


def _note_on_metrics(page: Page, performance: Performance) -> Text:
    sentences = [
        f"The brackets hold 95% intervals, from {performance.resamples} bootstrap resamples.",
        "The naive baseline always predicts the training average.",
    ]
    if "gini" in performance.metrics and page.model.knows_training:
        in_training, in_test = apart(
            performance.training["gini"], performance.metrics["gini"].value
        )
        sentences.append(f"Gini is {in_training} on the training rows, and {in_test} on the test.")
    if page.data.task == "multiclass":
        sentences.append("Metrics of one class are averaged over the classes.")
    return Text(" ".join(sentences), "note")


def _confusion_matrix(page: Page, confusion: np.ndarray) -> Table:
    """Return the table of the rows' weights [actual class, decided class]."""
    classes = page.data.classes
    are_whole_numbers = (confusion == confusion.round()).all()
    rows = []
    for name, weights in zip(classes, confusion):
        cells = [f"{weight:,.0f}" if are_whole_numbers else number(weight) for weight in weights]
        rows.append([f"Actually {name}", *cells])
    head = [page.label(page.data.target), *(f"Decided {name}" for name in classes)]
    title = "Confusion matrix (weighted)" if page.data.weight_column else "Confusion matrix"
    accuracy = np.trace(confusion) / confusion.sum()
    caption = f"{title}: {percent(accuracy)} of decisions are right"
    return Table(head, rows, figures_from=1, caption=caption)
