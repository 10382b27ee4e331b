"""Shows a model's figures period by period: as charts, as a table and as a sheet of the workbook.

A series is one figure followed over the periods, such as the ROC AUC. Each series becomes a chart,
and a column of the table. An audit's report and a monitoring page both use them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Sheet, Table, Text
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide, Line, Mark, join_lines, span
from xaudit.analysis.display.colours import BLUE, GREY, INK
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.periods import Period
from xaudit.checks import limit_chart
from xaudit.checks.backtest import section as backtest
from xaudit.checks.decay.development import AgainstDevelopment
from xaudit.checks.decay.measure import Timeline
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.data.records import Feature
from xaudit.data.summaries import periods as calendar
from xaudit.metrics.catalog import metric_title

_UNFOLDED_CHARTS = 3
_INDEX = "Stability index"
_MOST_PERIOD_LABELS = 6
_CHART_WIDTH = 310
_CHART_HEIGHT = 170
_UNKNOWN = Estimate(value=np.nan, low=np.nan, high=np.nan)  # A chart leaves such a point out.


@dataclass(frozen=True)
class _Series:
    """One figure, followed over the periods."""

    title: str
    estimates: Sequence[Estimate | None]  # one for each period; None where it was not measured
    guide: float = np.nan  # the height of a dashed line across the chart; NaN for no line
    axis_shows_zero: bool = False
    unit: str = ""  # the title of the vertical axis, if the chart's own title does not name it
    digits: int = 2  # the significant digits in the table


def blocks(page: Page) -> Iterator[Block]:
    """Yield an audit's test beside development, and then its charts and table of periods."""
    yield from limit_chart.figures(page, "decay")
    yield from page.why_absent("against_development")
    leads = page.find(AgainstDevelopment)
    if leads and leads.development and leads.test:
        yield _against_development(page, leads.development.metric, leads.test.metric)
    yield from _periods_of_the_test(page)


def _against_development(page: Page, development: Estimate, test: Estimate) -> Figure:
    """Return a figure with a bar for the headline metric in development, and one for the test."""
    title = metric_title(page.data.rules.headline[0])
    chart = bars(
        f"{title} in development and on the test set",
        ["Development", "Test set"],
        [development.value, test.value],
        title,
        [(development.low, development.high), (test.low, test.high)],
    )
    how = "the rows that the model has learnt from"
    if page.record(AgainstDevelopment).is_held_out:
        how = "random training rows, as predicted by a refit that has not seen them"
    caption = (
        f"{title} is {interval(test)} on the test set, and {interval(development)} in "
        f"development. The figure for development is measured on {how}."
    )
    return Figure([chart], caption)


def _periods_of_the_test(page: Page) -> Iterator[Block]:
    """Yield an audit's charts and table of periods, or why it has none."""
    yield from page.why_absent("timeline")
    timeline = page.find(Timeline)
    if timeline is None:
        return
    if _is_ordered_by_id(page):
        yield Text("The periods are ranges of ids, so they are in results.json alone.", "note")
        return
    if not timeline.periods:
        return
    whole = figure(
        page, timeline.periods, timeline.output, page.model.metrics, "the whole test set"
    )
    yield replace(whole, charts=whole.charts[:_UNFOLDED_CHARTS])
    folded: list[Block] = []
    if further_charts := whole.charts[_UNFOLDED_CHARTS:]:
        caption = (
            "Each period's scores are compared with those of the whole test set, and its inputs "
            "with the training rows."
        )
        folded.append(Figure(further_charts, caption))
    folded.append(table(page, timeline.periods, timeline.output))
    yield Fold("Drift and volume, and the same as a table", folded)
    yield backtest.section(page, timeline.periods)


def figure(
    page: Page,
    periods: Sequence[Period],
    output: int,
    reference_metrics: dict[str, Estimate],
    reference_name: str,
) -> Figure:
    """Return a figure with a chart for each series, and one for the number of rows.

    `output` is the column of the predictions that the periods are about. The headline metric in
    `reference_metrics` is drawn as a dashed line, which the legend calls `reference_name`.
    """
    metric = page.data.rules.headline[0]
    reference_score = reference_metrics.get(metric, _UNKNOWN).value
    volume = _Series("Rows", [_exact(period.rows) for period in periods], axis_shows_zero=True)
    all_series = [*_measured_series(page, periods, output, reference_score), volume]
    keys = [
        Key("a period, with its 95% interval", BLUE, "dot"),
        Key(f"{reference_name}, or outcomes that match the predictions", GREY, "dashes"),
    ]
    charts = [_chart(periods, series) for series in all_series]
    return Figure(charts, _trend_in_words(periods, metric), keys)


def table(page: Page, periods: Sequence[Period], output: int) -> Table:
    """Return a table with a row for each period, and a column for each series."""
    all_series = _measured_series(page, periods, output)
    rows = []
    for position, period in enumerate(periods):
        cells = [name_of(period), f"{period.rows:,}", percent(period.labelled / period.rows)]
        for series in all_series:
            estimate = series.estimates[position]
            cells.append(interval(estimate, series.digits) if estimate else "")
        rows.append(cells)
    head = ["Period", "Rows", "Labelled", *(series.title for series in all_series)]
    return Table(head, rows, figures_from=1)


def sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet of periods, whether they are monitored or an audit's own."""
    monitoring = page.model.watch
    if monitoring:
        yield Sheet("Periods", [_sheet_row(period) for period in monitoring.periods])
    elif not _is_ordered_by_id(page):
        timeline = page.find(Timeline)
        periods = timeline.periods if timeline else []
        yield Sheet("Periods", [_sheet_row(period) for period in periods])


def name_of(period: Period) -> str:
    """Return what a period is called on a page, such as "2027-03" or "week of 2027-03-01"."""
    return calendar.name(period.start, period.every)


def _is_ordered_by_id(page: Page) -> bool:
    """Return whether the ids serve as the time. Naming a period would then show a person's id."""
    return page.data.id_column is not None and page.data.date_column == page.data.id_column


def _sheet_row(period: Period) -> dict[str, object]:
    """Return a period's figures without their intervals, by column name."""
    row: dict[str, object] = {
        "start": period.start,
        "rows": period.rows,
        "labelled": period.labelled,
        "predicted": period.predicted,
    }
    estimates = {
        **period.metrics,
        "bias": period.bias,
        "flagged": period.flagged,
        "score_drift": period.score_drift,
    }
    for name, estimate in estimates.items():
        if estimate:
            row[name] = estimate.value
    for name, level in period.levels.items():
        row[f"observed over predicted: {name}"] = level.value
    return row


def _trend_in_words(periods: Sequence[Period], metric: str) -> str:
    """Return a sentence on a metric in the first and in the last period that has it."""
    scored = [
        period for period in periods if np.isfinite(period.metrics.get(metric, _UNKNOWN).value)
    ]
    if not scored:
        return "No period has enough labels for a score."
    first = _score_in_words(scored[0], metric)
    last = _score_in_words(scored[-1], metric)
    if first == last:
        return f"{metric_title(metric)} is {first}."
    return f"{metric_title(metric)} goes from {first} to {last}."


def _score_in_words(period: Period, metric: str) -> str:
    """Return a period's metric with its interval, and with the period's name if it has dates."""
    score = interval(period.metrics[metric])
    return f"{score} in {name_of(period)}" if period.every else score


def _measured_series(
    page: Page, periods: Sequence[Period], output: int, reference_score: float = np.nan
) -> list[_Series]:
    """Return the series that have a value in some period, with the headline metric first."""
    metric = page.data.rules.headline[0]
    scores = [period.metrics.get(metric) for period in periods]
    input_drifts = [_largest_input_drift(period) for period in periods]
    candidates = [
        _Series(metric_title(metric), scores, guide=reference_score, digits=3),
        _level_series(page, periods, output),
        _Series("Actual minus predicted", [period.bias for period in periods], guide=0),
        _prediction_series(page, periods, output),
        _score_drift_series(page, periods, output),
        _Series("Largest drift of an input", input_drifts, axis_shows_zero=True, unit=_INDEX),
    ]
    return [series for series in candidates if any(series.estimates)]


def _level_series(page: Page, periods: Sequence[Period], output: int) -> _Series:
    """Return the series of the observed total over the predicted one, for the output's class.

    Of two classes only the rarer has this measured, so the series may be about the other class.
    """
    outcome = page.data.outputs[output]
    measured_outcomes = [name for period in periods for name in period.levels]
    if measured_outcomes and outcome not in measured_outcomes:
        outcome = measured_outcomes[0]
    title = "Observed over predicted"
    if outcome in page.data.classes:
        title += f" for {page.quoted(outcome)}"
    return _Series(title, [period.levels.get(outcome) for period in periods], guide=1)


def _prediction_series(page: Page, periods: Sequence[Period], output: int) -> _Series:
    """Return the share that is decided for the output's class, or else the mean prediction."""
    if not page.data.classes:
        return _Series("Mean prediction", [_exact(period.predicted) for period in periods])
    class_name = page.quoted(page.data.outputs[output])
    return _Series(
        f"Share decided {class_name}", [period.flagged for period in periods], unit="Share of rows"
    )


def _score_drift_series(page: Page, periods: Sequence[Period], output: int) -> _Series:
    """Return the score's stability index. The title names its class if the model has several."""
    title = "Drift of the score"
    if len(page.data.outputs) > 1:
        title += f", {page.class_name(page.data.outputs[output])}"
    return _Series(
        title, [period.score_drift for period in periods], axis_shows_zero=True, unit=_INDEX
    )


def _largest_input_drift(period: Period) -> Estimate | None:
    """Return the largest stability index of a period's inputs, or None if it has none."""
    return _exact(max(period.input_drift.values())) if period.input_drift else None


def _exact(value: float) -> Estimate:
    """Return a value as an estimate whose interval has no width."""
    return Estimate(value=value, low=value, high=value)


def _chart(periods: Sequence[Period], series: _Series) -> Chart:
    """Return a series as a line through dots, each with a vertical bar for its interval."""
    x, time_axis = _time_axis(periods)
    estimates = [estimate or _UNKNOWN for estimate in series.estimates]
    values = [estimate.value for estimate in estimates]
    intervals = [[estimate.low, estimate.high] for estimate in estimates]
    bar_x, bar_y = join_lines([[position, position] for position in x], intervals)

    marks: list[Mark] = []
    if np.isfinite(series.guide):
        marks.append(Guide(series.guide, dashed=True))
    marks.append(Line(bar_x, bar_y, INK, width=1))
    marks.append(Line(x, values, BLUE, width=1.2))
    marks.append(Dots(x, values, BLUE, size=5))

    zero = [0] if series.axis_shows_zero else []
    value_axis = Axis(series.unit, span(np.array(intervals), series.guide, zero))
    alt = f"{series.title} by period, from {number(values[0])} to {number(values[-1])}"
    return Chart(alt, time_axis, value_axis, marks, _CHART_WIDTH, _CHART_HEIGHT, series.title)


def _time_axis(periods: Sequence[Period]) -> tuple[list[float], Axis]:
    """Return each period's position on the horizontal axis, and that axis."""
    # The axis extends by half a period at each end, so that a single period has room too.
    margin = calendar.DAYS[periods[0].every or "day"] / 2
    if all(period.every for period in periods):
        date = Feature(name="", kind="date")
        days = [date.code(period.start) for period in periods]
        names = [name_of(period).removeprefix("week of ") for period in periods]
        # The labels are counted back from the latest period, so that it always has one.
        step = math.ceil(len(periods) / _MOST_PERIOD_LABELS)
        labels = list(zip(days, names))[::-step][::-1]
        return days, Axis("", span(min(days) - margin, max(days) + margin), "date", labels=labels)
    if isinstance(periods[0].start, str):
        # Monitored rows without dates start at the time of their run, and are shown in turn.
        turns = [float(turn) for turn in range(1, len(periods) + 1)]
        return turns, Axis("Run", span(1 - margin, len(periods) + margin), "whole")
    # Here the time is a plain number, and each period is a range of it.
    counter = Feature(name="", kind="numeric")
    starts = [counter.code(period.start) for period in periods]
    return starts, Axis("", span(starts), "number")
