"""Charts and a table of results by period, for audits and for monitoring."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Sheet, Table, Text
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide, Line, Mark, join_lines, span
from xaudit.analysis.display.colours import BLUE, GREY, INK
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.periods import Period
from xaudit.checks.decay.measure import Timeline
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.data.records import Feature
from xaudit.data.summaries import periods as calendar
from xaudit.metrics.catalog import metric_title

_UNKNOWN = Estimate(value=np.nan, low=np.nan, high=np.nan)
_LEVEL, _BIAS = "Observed over predicted", "Actual minus predicted"
_Series = dict[str, Callable[[Period], Estimate | None]]


def _is_ordered_by_id(page: Page) -> bool:
    return page.data.id_column is not None and page.data.date_column == page.data.id_column


def blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("timeline")
    if page.find(Timeline) and _is_ordered_by_id(page):
        yield Text("The periods are ranges of ids, so they are in results.json alone.", "note")
    elif (found := page.find(Timeline)) and found.periods:
        charts = figure(page, found.periods, found.output, page.model.metrics, "the whole test")
        first, rest = charts.charts[:3], charts.charts[3:]
        note = "The score's drift is against the whole test, and the inputs' against training."
        yield replace(charts, charts=first)
        more: list[Block] = [Figure(rest, note)] if rest else []
        more.append(table(page, found.periods, found.output))
        yield Fold("Drift and volume, and the same as a table", more)


def figure(
    page: Page, periods: Sequence[Period], output: int, usual: dict[str, Estimate], whose: str
) -> Figure:
    """`usual` has the metrics to draw as a line across, and `whose` says what they are."""
    metric = page.data.rules.headline[0]
    title = metric_title(metric)
    guides = {title: usual.get(metric, _UNKNOWN).value, _LEVEL: 1, _BIAS: 0}
    charts = [
        _chart(
            periods,
            name,
            [of(one) or _UNKNOWN for one in periods],
            guides.get(name.split(",")[0], np.nan),
        )
        for name, of in _series(page, periods, output).items()
    ]
    scored = [one for one in periods if np.isfinite(one.metrics.get(metric, _UNKNOWN).value)]
    caption = "No period has enough labels for a score."
    if scored:
        ends = dict.fromkeys(
            f"{interval(one.metrics[metric])}" + f" in {name_of(one)}" * bool(one.every)
            for one in (scored[0], scored[-1])
        )
        caption = f"{title} {'goes from' if len(ends) > 1 else 'is'} {' to '.join(ends)}."
    keys = [
        Key("with its 95% interval", BLUE, "dot"),
        Key(f"{whose}; as predicted", GREY, "dashes"),
    ]
    return Figure(charts, caption, keys)


def table(page: Page, periods: Sequence[Period], output: int) -> Table:
    series = _series(page, periods, output)
    del series["Rows"]
    rows = [
        [name_of(one), f"{one.rows:,}", percent(one.labelled / one.rows)]
        + [
            interval(found, 2 if at else 3) if (found := of(one)) else ""
            for at, of in enumerate(series.values())
        ]
        for one in periods
    ]
    return Table(["Period", "Rows", "Labelled", *series], rows, 1)


def name_of(period: Period) -> str:
    return calendar.name(period.start, period.every)


def _series(page: Page, periods: Sequence[Period], output: int) -> _Series:
    metric = page.data.rules.headline[0]
    series: _Series = {metric_title(metric): lambda one: one.metrics.get(metric)}
    levelled = [name for one in periods for name in one.levels]
    of = (
        page.data.outputs[output]
        if page.data.outputs[output] in levelled
        else "".join(levelled[:1])
    )
    series[_LEVEL + f", {page.class_name(of)}" * (of in page.data.classes)] = lambda p: (
        p.levels.get(of)
    )
    series[_BIAS] = lambda one: one.bias
    if page.data.classes:
        series[f"Decided {page.class_name(page.data.outputs[output])}"] = lambda one: one.flagged
    else:
        series["Mean prediction"] = lambda one: _exact(one.predicted)
    series["Drift of the score"] = lambda one: one.score_drift
    series["Largest drift of an input"] = lambda one: (
        _exact(max(one.input_drift.values())) if one.input_drift else None
    )
    series["Rows"] = lambda one: _exact(one.rows)
    return {name: of for name, of in series.items() if any(map(of, periods))}


def _exact(value: float) -> Estimate:
    return Estimate(value=value, low=value, high=value)


def _chart(periods: Sequence[Period], title: str, seen: list[Estimate], guide: float) -> Chart:
    dated = all(one.every for one in periods)
    time = Feature(name="", kind="date" if dated else "numeric")
    numbered = not dated and isinstance(periods[0].start, str)  # files without dates, in turn
    x = [at if numbered else time.code(one.start) for at, one in enumerate(periods, 1)]
    values, ends = [one.value for one in seen], [[one.low, one.high] for one in seen]
    marks: list[Mark] = [Guide(guide, dashed=True)] if np.isfinite(guide) else []
    marks += [Line(*join_lines([[at, at] for at in x], ends), INK, 1), Line(x, values, BLUE, 1.2)]
    marks.append(Dots(x, values, BLUE, 5))
    air = calendar.DAYS[periods[0].every or "day"] / 2
    along = Axis(
        "Run" * numbered,
        span(x, *([min(x) - air, max(x) + air],) * (dated or numbered)),
        "date" if dated else "whole" if numbered else "number",
    )
    zero = 0 if "rift" in title or title == "Rows" else np.nan
    alt = f"{title} by period, from {number(values[0])} to {number(values[-1])}"
    return Chart(alt, along, Axis("", span(np.array(ends), guide, zero)), marks, 310, 170, title)


def sheets(page: Page) -> Iterator[Sheet]:
    if _is_ordered_by_id(page) and not page.model.watch:
        return
    found = page.model.watch or page.find(Timeline)
    periods = found.periods if found else []
    rows = [
        {key: getattr(one, key) for key in ("start", "rows", "labelled", "predicted")}
        | {
            name: found.value
            for name, found in (*one.metrics.items(), *one)
            if isinstance(found, Estimate)
        }
        | {f"observed over predicted: {name}": level.value for name, level in one.levels.items()}
        for one in periods
    ]
    yield Sheet("Periods", rows)
