"""The page of a monitoring run."""

from collections import Counter
from collections.abc import Iterator

from xaudit.analysis.display.blocks import (
    Block,
    Figure,
    Fold,
    Key,
    Section,
    Table,
    Text,
    long_table,
)
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.colours import BLUE, GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.monitoring import ModelMonitoring, MonitoredPeriod, Monitoring
from xaudit.checks import parity
from xaudit.checks.decay import section as by_period
from xaudit.checks.decay.section import name_of
from xaudit.checks.drift.section import shares_chart
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, listing, number, percent, signed
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import findings, page_one
from xaudit.report.pages.page_one import Summary, shorten

_BARS, _DRIVERS, _LISTED = 6, 3, 10


def _records(page: Page) -> tuple[Monitoring, ModelMonitoring, MonitoredPeriod]:
    """With this run's latest period."""
    monitoring, watch = page.results.monitoring, page.model.watch
    assert monitoring and watch
    own = [one for one in watch.periods if one.seen == watch.run_started]
    return monitoring, watch, (own or watch.periods)[-1]


def summarise(page: Page) -> Summary:
    monitoring, watch, latest = _records(page)
    data, part = page.data, page.data.parts["test"]
    size = count(data.rows, "row")
    size += f", from {str(part.first)[:10]} to {str(part.last)[:10]}" * bool(part.first)
    labelled = sum(one.labelled for one in watch.periods if one.seen == watch.run_started)
    assert page.model.fit is not None
    facts = [
        ("Model", f"{page.name} ({page.model.fit.card.estimator})"),
        ("Overdue", findings.overdue(page)),
        ("Owner", page.config.about.owner),
        (
            "Audited",
            f"On {monitoring.audited}: {monitoring.verdict}; run {monitoring.fingerprint[:16]}",
        ),
        ("Approval", _approval(page, monitoring)),
        ("Data", f"{listing(data.files, most=3)}: {size}; {labelled:,} with a label"),
    ]
    metrics = [name for name in data.rules.headline if name in watch.metrics]
    rows = [
        [name, *(interval(own[metric]) if metric in own else "" for metric in metrics)]
        for name, own in (("These rows", watch.metrics), ("The audit's test", watch.audited))
    ]
    untested = [
        f"{findings.title(one.check)}: {one.summary}"
        for one in page.model.findings
        if one.status == "not_applicable" and one.check != "approval"
    ]
    doubts = {
        findings.title(f.check).lower(): 0
        for f in page.model.findings
        if f.status == "too_little_data"
    }
    untested += [f"Too close to call: {listing(doubts)}."] * bool(doubts)
    return Summary(
        facts=[(name, shorten(text, 300)) for name, text in facts if text],
        verdict=page.model.verdict,
        tally=" ".join([*monitoring.not_tested, page_one.tally(page)]),
        findings=page_one.worst_findings(page),
        performance=Table(["With 95% intervals", *map(metric_title, metrics)], rows, 1)
        if metrics
        else None,
        drivers=list(_drivers(page, latest)),
        chart=_moves_chart(page, latest, _BARS),
        changes=_news(watch),
        untested=shorten(" ".join([*untested, *monitoring.notes]), 420)
        or " ".join(monitoring.not_tested)
        or "Every check could be run.",
        tested="the labelled rows",
        chart_title="What moved the score" + f" in {name_of(latest)}" * bool(latest.every),
    )


def _news(watch: ModelMonitoring) -> str:
    states = Counter(one.state for one in watch.changes)
    tally = listing(f"{amount} {state}" for state, amount in states.items())
    return f"Findings: {tally}." if tally else "No finding is new, and none was open."


def _approval(page: Page, monitoring: Monitoring) -> str:
    text = monitoring.approval.text
    if monitoring.approval.state != "approved":
        return text
    if page.model.verdict == "pass":
        return f"{text} It still stands."
    return f"{text} It has not ended, but was given without what is below: ask the signers."


def _changes(period: MonitoredPeriod) -> tuple[dict[str, Estimate], bool]:
    """By feature, largest first; and whether they are SHAP's, or else from undoing shifts."""
    found = {name: one.contribution for name, one in period.moves.items() if one.contribution}
    by_shap = bool(found)
    if not by_shap:
        undone = {n: one.prediction for n, one in period.moves.items() if one.prediction}
        found = {name: Estimate(value=x, low=x, high=x) for name, x in undone.items()}
    return dict(sorted(found.items(), key=lambda item: -abs(item[1].value))), by_shap


def _drivers(page: Page, period: MonitoredPeriod) -> Iterator[str]:
    changes, by_shap = _changes(period)
    output = _records(page)[1].output
    unit = (
        f"in {page.scale_name(period.unit)}" if by_shap else f"in the mean {page.quantity(output)}"
    )
    if by_shap:
        total = signed(sum(one.value for one in changes.values()), 2)
        yield f"Against the training rows, the mean score has moved by {total} {unit}."
    clear = [name for name, one in changes.items() if one.low * one.high > 0]
    for name in clear[:_DRIVERS]:
        size = interval(changes[name], 2) + f" {unit}" * (not by_shap)
        yield f"{page.label(name)} accounts for {size}."
    if not clear:
        yield "No feature has clearly moved it."


def _moves_chart(page: Page, period: MonitoredPeriod, most: int) -> Chart | None:
    changes, by_shap = _changes(period)
    if not (names := list(changes)[:most]):
        return None
    along = f"Change in the mean SHAP value ({page.scale_name(period.unit)})"
    return bars(
        f"What moved the score: {page.labels(names)}.",
        [shorten(page.label(name), 28) for name in names],
        [changes[name].value for name in names],
        along if by_shap else "Change in the mean prediction",
        [(changes[name].low, changes[name].high) for name in names],
        signed=True,
    )


def sections(page: Page) -> Iterator[Section]:
    monitoring, watch, latest = _records(page)
    yield findings.section(page)
    if watch.changes:
        rows = [
            [one.id, one.state, watch.open[one.id].since if one.id in watch.open else ""]
            for one in watch.changes
        ]
        table = Table(("Finding", "Is", "Open since"), rows)
        yield Section("changes", "Since the run before", [table], _news(watch))
    yield Section(
        "periods",
        "Period by period",
        [
            by_period.figure(page, watch.periods, watch.output, watch.audited, "the audit's test"),
            Section(
                "calibration",
                "The same as a table",
                [by_period.table(page, watch.periods, watch.output)],
            ),
            Section(
                "performance", "Every metric", list(_metrics(page, watch)), _score(page, watch)
            ),
        ],
    )
    when = f" in {name_of(latest)}" * bool(latest.every)
    yield from _parity_section(page, watch)
    yield Section("drift", f"Inputs{when}", list(_inputs(page, latest)))
    yield Section("fairness", f"Decisions by group{when}", list(_groups(page, latest)))
    read = f"{count(page.data.rows, 'row')} came from {listing(page.data.files, most=3)}."
    yield Section("data", "Data and sources", list(_sources(page, monitoring)), read)


def _parity_section(page: Page, watch: ModelMonitoring) -> Iterator[Section]:
    """Yield the latest period in which the logged scores differ, or else the latest with any."""
    compared = [period for period in watch.periods if period.parity]
    failing = [period for period in compared if period.parity and period.parity.differing]
    for period in (failing or compared)[-1:]:
        assert period.parity is not None
        title = "Parity with production"
        if period.every:
            title += f" in {name_of(period)}"
        yield Section("parity", title, list(parity.evidence(page, period.parity)))


def _score(page: Page, watch: ModelMonitoring) -> str:
    metric = page.data.rules.headline[0]
    if metric not in watch.metrics or metric not in watch.audited:
        return ""
    now, then = interval(watch.metrics[metric]), interval(watch.audited[metric])
    return (
        f"{metric_title(metric)} is {now} on this run's labelled rows, and was {then} in the audit."
    )


def _metrics(page: Page, watch: ModelMonitoring) -> Iterator[Block]:
    yield from page.why_absent("scoring")
    rows = [
        [
            metric_title(name),
            interval(now),
            interval(watch.audited[name]) if name in watch.audited else "",
        ]
        for name, now in watch.metrics.items()
    ]
    table = Table(("Metric", "This run's labelled rows", "The audit's test"), rows, 1)
    yield table if rows else Text("Too few rows have a label. None is estimated without.", "note")
    metric = page.data.rules.headline[0]
    rows = [
        [name_of(period), one.seen[:16], f"{one.rows:,}", f"{one.labelled:,}"]
        + [interval(one.metrics[metric]) if metric in one.metrics else ""]
        for period in watch.periods
        for one in period.replaced
    ]
    if rows:
        head = ("Period", "Measured on", "Rows", "Labelled", metric_title(metric))
        yield Fold("Earlier figures that later runs replaced", [Table(head, rows, 2)])


def _inputs(page: Page, period: MonitoredPeriod) -> Iterator[Block]:
    charts = [shares_chart(page.label(name), shares) for name, shares in period.shares.items()]
    if charts:
        keys = [Key("training", GREY, "box"), Key("now", BLUE, "box")]
        yield Figure(
            charts, "The inputs that have drifted most, by the bins that moved most.", keys
        )
    elif chart := _moves_chart(page, period, _LISTED):
        yield Figure([chart], "No input has clearly drifted past the limit.")
    rows = []
    for name in dict.fromkeys([*_changes(period)[0], *period.input_drift]):
        move, index = period.moves.get(name), period.input_drift.get(name)
        rows.append(
            [
                page.label(name),
                "by the calendar" if index is None else number(index, 2),
                interval(move.contribution, 2) if move and move.contribution else "",
                " to ".join(number(x, 2) for x in move.spreads) if move and move.spreads else "",
                signed(move.prediction, 2) if move and move.prediction is not None else "",
            ]
        )
    head = (
        "Input",
        "Stability index",
        "Change in mean SHAP",
        "Spread of SHAP",
        "Effect of its drift",
    )
    yield from long_table(Table(head, rows, 1), _LISTED, "inputs") if rows else ()
    yield Text(
        "Inputs are held against the rows that the model learnt from, and the score against the "
        "audit's external test. SHAP values are of up to 2,000 rows, where the model has an exact "
        "form. The effect of a drift is what the mean prediction would lose if that were undone.",
        "note",
    )


def _groups(page: Page, period: MonitoredPeriod) -> Iterator[Block]:
    axis = "Favourable share"
    if page.config.adverse is None and page.data.classes:
        axis = f"Share decided {page.quoted(page.data.classes[0])}"
    for name, groups in period.groups.items():
        if not groups:
            continue
        names, rates = [f"{g.name} ({g.rows:,})" for g in groups], [g.favourable for g in groups]
        chart = bars(f"Decisions by {page.label(name)}", names[:25], rates[:25], axis)
        lowest = min((g for g in groups if g.ratio), key=lambda g: g.favourable, default=None)
        caption = f"By {page.label(name)}, with each group's rows in brackets."
        if lowest and lowest.ratio:
            caption += (
                f" The lowest is {lowest.name}, at {percent(lowest.favourable)}: "
                f"{interval(lowest.ratio, 2)} times the highest."
            )
        yield Figure([chart], caption)


def _sources(page: Page, monitoring: Monitoring) -> Iterator[Block]:
    yield from (Text(note, "caution") for note in monitoring.notes)
    left = Counter[str]()
    for entry in page.data.left_out:
        left[entry.reason] += len(entry.lines)
    yield from (Text(f"Left out for {why}: {count(rows, 'row')}.") for why, rows in left.items())
    facts = [
        ("Fingerprint", page.origin.fingerprint),
        ("The audit's fingerprint", monitoring.fingerprint),
        ("SHA-256 of the rows", page.origin.inputs["data.path"]),
    ]
    yield Table((), facts)
    yield Text(
        "The model, its encoders and its threshold are the audit's, and nothing was refitted. The "
        "sign-offs' signatures were checked, but not whose keys they are.",
        "note",
    )
