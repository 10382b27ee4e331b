"""The page of a monitoring run: its first page, and the sections that follow.

The page shows the whole timeline, which includes the periods of earlier runs. The sections on the
inputs and on the groups are about this run's latest period. An input is a feature of the model, and
the score is the model's prediction.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from xaudit.analysis.display.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Fold,
    Key,
    Link,
    Section,
    Table,
    Text,
    long_table,
)
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.colours import BLUE, GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.monitoring import (
    FeatureMove,
    GroupRate,
    ModelMonitoring,
    MonitoredPeriod,
    Monitoring,
)
from xaudit.analysis.schema.periods import Precedent
from xaudit.checks import parity
from xaudit.checks.backtest import section as backtest
from xaudit.checks.base import BROKEN_FEEDS
from xaudit.checks.decay import section as by_period
from xaudit.checks.decay.section import name_of
from xaudit.checks.drift.records import main_movers
from xaudit.checks.drift.section import shares_chart
from xaudit.checks.weak_segment import WEAK_SEGMENT
from xaudit.checks.weak_segment.section import table_of_named
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, listing, number, percent, signed
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import changes, findings, grid, in_practice, page_one
from xaudit.report.pages.page_one import Summary, shorten

# These keep the first page to one sheet of paper.
_BARS_ON_PAGE_ONE = 6
_NAMED_DRIVERS = 3
_PERIODS_ON_PAGE_ONE = 2
_MOST_FACT_CHARACTERS = 300
_FIRST_RUN = "This is the first monitoring run of this model that was found."
NO_HISTORY = (
    "No earlier monitoring run of this model was found, so its history starts here. If there are "
    "some, name their folder with --history."
)
_MOST_UNTESTED_CHARACTERS = 420

_UNFOLDED_INPUTS = 10
_MOST_CHARTED_GROUPS = 25
# The figures in the table of inputs, each with the sentence that explains it.
_INPUT_COLUMNS = {
    "Stability index": "The stability index compares each input with the rows that the model was "
    "trained on.",
    "In its season": "“In its season” compares it with the most similar part of the audited data, "
    "and the brackets hold the largest index that the audited periods showed among themselves.",
    "Change in mean SHAP": "SHAP values are computed on up to 2,000 rows.",
    "Spread of SHAP": "Their spread is their standard deviation, in training and now.",
    "Effect of its drift": "“Effect of its drift” is how far the drift has moved the mean "
    "prediction.",
}


class _ScoreChanges(NamedTuple):
    """How much each input has moved the mean score in a period."""

    by_input: dict[str, Estimate]  # the largest change first
    # Whether these are changes in mean SHAP values. Otherwise they are the effects of the inputs'
    # drift on the mean prediction, which have no intervals.
    are_shap: bool


def summarise(page: Page) -> Summary:
    """Return the content of the first page."""
    latest = _latest_period(page)
    # What was not tested comes first, so that nobody reads the tally without it.
    sentences = [
        *_audit(page).not_tested,
        in_practice.in_a_period(page, latest, _opening_for(latest), _history(page).output),
        page_one.tally(page),
        open_in_audit_in_words(_audit(page)),
    ]
    tally = " ".join(filter(None, sentences))
    return Summary(
        facts=[(name, shorten(text, _MOST_FACT_CHARACTERS)) for name, text in _facts(page) if text],
        verdict=page.model.verdict,
        tally=tally,
        findings=page_one.worst_findings(page),
        performance=_headline_table(page),
        drivers=list(_drivers(page, latest)),
        chart=_changes_chart(page, latest, _BARS_ON_PAGE_ONE),
        changes=_FIRST_RUN if _audit(page).earlier_runs == 0 else _changes_in_words(_history(page)),
        untested=_untested(page),
        next_step=_next_step(page),
        inconclusive=page_one.inconclusive_tests(page),
        tested="the latest labelled rows",
        chart_title=_in_period("What moved the score", latest),
    )


def links(page: Page) -> list[Link]:
    """Return the link to the audit's report, if the run has recorded where that lies."""
    report = _audit(page).report
    return [Link("The audit of this model", report)] if report else []


def _opening_for(period: MonitoredPeriod) -> str:
    return f"In {name_of(period)}" if period.every else "On these rows"


def _next_step(page: Page) -> str:
    """Return what the model's owner should do now."""
    counting = [finding for finding in page.model.findings if finding.counts]
    if page.model.verdict == "incomplete":
        return "Find out why the stages failed, and monitor these rows again."
    if any(f"{finding.check}.{finding.kind}" in BROKEN_FEEDS for finding in counting):
        return (
            "Have the feed repaired, and review the decisions that were made with it. Then monitor "
            "the corrected rows. Do not retrain the model on the faulty ones."
        )
    if page.model.verdict == "fail":
        return (
            "Tell the model's owner now, and follow the advice above before relying on it further."
        )
    if counting:
        return "Have the model's owner look into the warnings, and see whether they last."
    if open_in_audit_in_words(_audit(page)):
        return "These rows call for no action. The findings of the audit still need an answer."
    return "No action is needed. Monitor the next period when its rows arrive."


def sections(page: Page) -> Iterator[Section]:
    """Yield the sections after the first page, in order."""
    history = _history(page)
    latest = _latest_period(page)
    yield grid.section(history.periods)
    yield findings.section(page)
    yield _open_in_audit_section(page)
    if history.changes and _audit(page).earlier_runs != 0:  # In a first run, all are new.
        yield _changes_section(history)
    yield _periods_section(page, history)
    yield backtest.section(page, history.periods)
    yield from _parity_section(page, history)
    yield Section("drift", _in_period("Inputs", latest), list(_inputs(page, latest)))
    yield _segments_section(page, latest)
    group_figures = [
        _group_figure(page, column, groups) for column, groups in latest.groups.items() if groups
    ]
    yield Section("fairness", _in_period("Decisions by group", latest), group_figures)
    origin = f"{count(page.data.rows, 'row')} came from {listing(page.data.files, most=3)}."
    yield Section("data", "Data and sources", list(_sources(page)), lead=origin)


def open_in_audit_in_words(audit: Monitoring) -> str:
    """Return a sentence on the audit's findings that still count, or "" if none does."""
    counting = [finding for finding in audit.open_in_audit or [] if finding.counts]
    if not counting:
        return ""
    checks = listing(findings.check_titles(counting))
    return f"The audit's own findings on {checks} are still open."


def _open_in_audit_section(page: Page) -> Section:
    """Return the section with the audit's findings. It is empty if the audit had none."""
    audit = _audit(page)
    rows: list[list[Cell]] = [
        [
            Badge(finding.standing),
            findings.title_of(finding),
            " ".join(
                filter(None, [finding.summary, findings.waiver_note(finding), f"[{finding.id}]"])
            ),
        ]
        for finding in audit.open_in_audit or []
    ]
    blocks: list[Block] = [Table(("Result", "Check", "Finding"), rows)] if rows else []
    if rows and audit.report:
        blocks.append(Text("The evidence is in", links=[Link("the audit's report", audit.report)]))
    lead = (
        "These findings are about the model itself, so only a new audit can close them. They do "
        "not change the result of a period."
    )
    return Section("audit-findings", "Open since the audit", blocks, lead, stays_open=True)


def _segments_section(page: Page, period: MonitoredPeriod) -> Section:
    """Return the section with the named segments' figures, and with what else was tested."""
    blocks: list[Block] = [table_of_named(page, period.segments)] if period.segments else []
    judged = [finding for finding in page.model.findings if finding.check == WEAK_SEGMENT.name]
    if judged:
        note = (
            "The commonest levels of each input, or the quarters of its values, are compared with "
            "the same groups of rows in the audit. To have a segment shown here in every period, "
            "name it under `checks.segments`."
        )
        blocks.append(Text(note, "note"))
    # The findings come gravest first. One that counts opens the section in any case.
    lead = judged[0].summary if judged and not judged[0].counts else ""
    return Section("segments", _in_period("Segments", period), blocks, lead, stays_open=True)


def _audit(page: Page) -> Monitoring:
    """Return the record of the audit that the rows were held against."""
    assert page.results.monitoring is not None
    return page.results.monitoring


def _history(page: Page) -> ModelMonitoring:
    """Return the model's periods and open findings, up to and including this run."""
    assert page.model.watch is not None
    return page.model.watch


def _periods_of_this_run(page: Page) -> list[MonitoredPeriod]:
    """Return the periods that this run measured."""
    history = _history(page)
    return [period for period in history.periods if period.run_started == history.run_started]


def _latest_period(page: Page) -> MonitoredPeriod:
    """Return this run's latest period, or the timeline's if the run added none to it."""
    periods = _periods_of_this_run(page) or _history(page).periods
    return periods[-1]


def _in_period(title: str, period: MonitoredPeriod) -> str:
    """Return a title with the period's name after it, if the rows have dates."""
    return f"{title} in {name_of(period)}" if period.every else title


def _metric_cell(metrics: dict[str, Estimate], name: str) -> str:
    """Return a metric with its interval, or "" if it was not measured."""
    return interval(metrics[name]) if name in metrics else ""


def _facts(page: Page) -> list[tuple[str, str]]:
    """Return the facts at the top of the first page as (name, text). A text may be empty."""
    audit = _audit(page)
    rows = count(page.data.rows, "row")
    part = page.data.parts["test"]
    if part.first:
        rows += f", from {str(part.first)[:10]} to {str(part.last)[:10]}"
    periods = _periods_of_this_run(page)
    joined = sum(period.rows for period in periods)
    if joined > page.data.rows:
        rows += f"; with those of earlier runs, {joined:,}"
    labelled = sum(period.labelled for period in periods)
    assert page.model.fit is not None
    return [
        ("Model", f"{page.name} ({page.model.fit.card.description})"),
        ("Overdue", findings.overdue(page)),
        ("Tier", str(page.config.about.tier or "")),
        ("Owner", page.config.about.owner),
        ("Audited", f"On {audit.audited}, with the result “{audit.verdict}”"),
        ("Approval", _approval_in_words(page)),
        ("Data", f"{listing(page.data.files, most=3)}: {rows}; {labelled:,} with a label"),
    ]


def _approval_in_words(page: Page) -> str:
    """Return the state of the audit's approval, and whether this run calls it into question."""
    approval = _audit(page).approval
    if approval.state != "approved":
        return approval.text
    if page.model.verdict == "pass":
        return f"{approval.text} It still stands."
    return f"{approval.text} That still stands, but show the signers the findings below."


def _headline_table(page: Page) -> Table | None:
    """Return the main metrics of the latest periods and of the audit, or None without labels."""
    history = _history(page)
    measured = [period for period in reversed(history.periods) if period.metrics]
    if not measured:
        return None
    names = [name for name in in_practice.main_metrics(page) if name in measured[0].metrics]
    by_title = {
        name_of(period) if period.every else f"The run of {name_of(period)}": period.metrics
        for period in measured[:_PERIODS_ON_PAGE_ONE]
    }
    by_title["The audit's test set"] = history.audited
    rows = [
        [title, *(_metric_cell(metrics, name) for name in names)]
        for title, metrics in by_title.items()
    ]
    return Table(["With 95% intervals", *map(metric_title, names)], rows, figures_from=1)


def _untested(page: Page) -> str:
    """Return a paragraph on the checks that could not be run."""
    sentences = []
    for finding in page.model.findings:
        title = findings.title_of(finding)
        # The approval has a line of its own among the facts.
        was_not_run = finding.status == "not_applicable" and finding.check != "approval"
        if was_not_run or finding.kind == page_one.TOO_SMALL:
            sentences.append(f"{title}: {finding.summary}")
    audit = _audit(page)
    sentences += audit.notes
    if sentences:
        return shorten(" ".join(sentences), _MOST_UNTESTED_CHARACTERS)
    return " ".join(audit.not_tested) or page_one.ALL_TESTED


def _changes_in_words(history: ModelMonitoring) -> str:
    """Return a sentence that counts the findings that are new, worse, resolved and so on."""
    if not history.changes:
        return "No finding is new, and none was open."
    counts = Counter(change.state for change in history.changes)
    return changes.tally_of_states(counts)


def _score_changes(period: MonitoredPeriod) -> _ScoreChanges:
    """Return what each input has done to the mean score, by SHAP values if the model has them."""
    moves = period.moves
    moved = {name: move.contribution for name, move in moves.items() if move.contribution}
    are_shap = bool(moved)
    if not are_shap:
        for name, move in moves.items():
            if effect := move.prediction:
                moved[name] = Estimate(value=effect, low=effect, high=effect)
    largest_first = sorted(moved, key=lambda name: -abs(moved[name].value))
    return _ScoreChanges({name: moved[name] for name in largest_first}, are_shap)


def _drivers(page: Page, period: MonitoredPeriod) -> Iterator[str]:
    """Yield a sentence on the whole move of the score, and one on each input that drives it."""
    moved, are_shap = _score_changes(period)
    if are_shap:
        total = sum(change.value for change in moved.values())
        direction = "lower" if total < 0 else "higher"
        yield (
            f"On average, the scores are {number(abs(total), 2)} {direction} "
            f"than on the training rows (in {page.scale_name(period.unit)})."
        )
    subject = "them" if are_shap else f"the mean {page.quantity(_history(page).output)}"
    clear_movers = [name for name, change in moved.items() if change.low > 0 or change.high < 0]
    for name in main_movers({name: moved[name].value for name in clear_movers})[:_NAMED_DRIVERS]:
        verb = "raises" if moved[name].value > 0 else "lowers"
        size = number(abs(moved[name].value), 2)
        yield f"The change in {page.label(name)} {verb} {subject} by {size}."
    if not clear_movers:
        yield "No single input has clearly moved the scores."


def _changes_chart(page: Page, period: MonitoredPeriod, most_bars: int) -> Chart | None:
    """Return a bar for each of the inputs that moved the score most, or None if none is known."""
    moved, are_shap = _score_changes(period)
    names = list(moved)[:most_bars]
    if not names:
        return None
    if are_shap:
        axis_label = f"Change in the mean SHAP value ({page.scale_name(period.unit)})"
    else:
        axis_label = "Change in the mean prediction"
    return bars(
        f"What moved the score: {page.labels(names)}.",
        [page.label(name) for name in names],
        [moved[name].value for name in names],
        axis_label,
        [(moved[name].low, moved[name].high) for name in names],
        signed=True,
    )


def _changes_section(history: ModelMonitoring) -> Section:
    """Return the section on what became of each finding since the run before."""
    rows = []
    for change in history.changes:
        entry = history.open.get(change.id)
        is_raised = change.after and change.after.raised
        finding = change.after if is_raised else change.before or change.after
        summary = f"{findings.title_of(finding)}. {finding.summary}" if finding else change.id
        rows.append([change.state, entry.since if entry else "", summary])
    table = Table(("Change", "Open since", "Finding"), rows)
    return Section(
        "changes", "Since the run before", [table], lead=_changes_in_words(history), stays_open=True
    )


def _periods_section(page: Page, history: ModelMonitoring) -> Section:
    """Return the section with the timeline's charts, its table, and all metrics."""
    periods = history.periods
    charts = by_period.figure(
        page, periods, history.output, history.audited, "the audit's test set"
    )
    table = by_period.table(page, periods, history.output)
    metrics = list(_all_metrics(page, history))
    # The findings on calibration and on floors link to the two subsections by their ids.
    blocks: list[Block] = [
        charts,
        Section("calibration", "The figures of each period", [table]),
        Section(
            "performance",
            "Every metric",
            metrics,
            lead=_headline_in_words(page, history),
            stays_open=True,
        ),
    ]
    return Section("periods", "Period by period", blocks)


def _headline_in_words(page: Page, history: ModelMonitoring) -> str:
    """Return a sentence on the headline metric now and in the audit, or "" if either is unknown."""
    metric = page.data.rules.headline[0]
    if metric not in history.metrics or metric not in history.audited:
        return ""
    return (
        f"{metric_title(metric)} is {interval(history.metrics[metric])} on this run's labelled "
        f"rows, and was {interval(history.audited[metric])} in the audit."
    )


def _all_metrics(page: Page, history: ModelMonitoring) -> Iterator[Block]:
    """Yield this run's metrics beside the audit's, and any numbers that later runs replaced."""
    yield from page.why_absent("scoring")
    rows = [
        [metric_title(name), interval(estimate), _metric_cell(history.audited, name)]
        for name, estimate in history.metrics.items()
    ]
    if rows:
        head = ("Metric", "This run's labelled rows", "The audit's test set")
        yield Table(head, rows, figures_from=1)
    else:
        yield Text("Too few rows have a label, and no metric is estimated without labels.", "note")
    yield from _replaced_figures(page, history)


def _replaced_figures(page: Page, history: ModelMonitoring) -> Iterator[Fold]:
    """Yield the earlier numbers of the periods that were measured again, if there are any."""
    metric = page.data.rules.headline[0]
    rows = []
    for period in history.periods:
        for earlier in period.replaced:
            to_the_minute = earlier.run_started[:16]
            sizes = [f"{earlier.rows:,}", f"{earlier.labelled:,}"]
            score = _metric_cell(earlier.metrics, metric)
            rows.append([name_of(period), to_the_minute, *sizes, score])
    if rows:
        head = ("Period", "Measured on", "Rows", "Labelled", metric_title(metric))
        yield Fold("Earlier figures that later runs replaced", [Table(head, rows, figures_from=2)])


def _parity_section(page: Page, history: ModelMonitoring) -> Iterator[Section]:
    """Yield the section on whether the model gives the scores that production logged.

    It shows the latest period in which they differ, or else the latest in which they were compared.
    Nothing is yielded if no period has logged scores.
    """
    compared = [(period, period.parity) for period in history.periods if period.parity]
    differing = [(period, record) for period, record in compared if record.differing]
    if compared:
        period, record = differing[-1] if differing else compared[-1]
        title = _in_period("Parity with production", period)
        yield Section("parity", title, list(parity.evidence(page, record)))


def _inputs(page: Page, period: MonitoredPeriod) -> Iterator[Block]:
    """Yield charts of the inputs that have drifted most, and a table of all inputs."""
    if period.shares:
        charts = [shares_chart(page.label(name), shares) for name, shares in period.shares.items()]
        caption = "The inputs that have drifted most, by the bins that moved most."
        yield Figure(charts, caption, [Key("training", GREY, "box"), Key("now", BLUE, "box")])
    elif chart := _changes_chart(page, period, _UNFOLDED_INPUTS):
        yield Figure([chart], "No input has clearly drifted past the limit.")
    names = dict.fromkeys([*_score_changes(period).by_input, *period.input_drift])
    if names:
        head = ("Input", *_INPUT_COLUMNS)
        rows = [_input_row(page, period, name) for name in names]
        table = Table(head, rows, figures_from=1).without_empty_columns()
        yield from long_table(table, _UNFOLDED_INPUTS, "inputs")
        yield Text(" ".join(filter(None, map(_INPUT_COLUMNS.get, table.head))), "note")


def _input_row(page: Page, period: MonitoredPeriod, name: str) -> list[str]:
    """Return an input's row in the table of inputs."""
    move = period.moves.get(name, FeatureMove())
    # Only the inputs that follow the calendar, such as the month, have no stability index.
    index = period.input_drift.get(name)
    return [
        page.label(name),
        "by the calendar" if index is None else number(index, 2),
        _precedent_cell(period.precedents.get(name)),
        interval(move.contribution, 2) if move.contribution else "",
        " to ".join(number(spread, 2) for spread in move.spreads or ()),
        "" if move.prediction is None else signed(move.prediction, 2),
    ]


def _precedent_cell(precedent: Precedent | None) -> str:
    """Return an input's index against its season, beside the largest that development showed."""
    if precedent is None:
        return ""
    return f"{number(precedent.index.value, 2)} (up to {number(precedent.usual, 2)})"


def _group_figure(page: Page, column: str, groups: list[GroupRate]) -> Figure:
    """Return the chart of the rates of decisions in one protected column's groups."""
    axis_label = "Favourable share"
    if page.config.adverse is None and page.data.classes:
        axis_label = f"Share decided {page.quoted(page.data.classes[0])}"
    charted = groups[:_MOST_CHARTED_GROUPS]
    chart = bars(
        f"Decisions by {page.label(column)}",
        [f"{group.name} ({group.rows:,})" for group in charted],
        [group.favourable for group in charted],
        axis_label,
    )
    caption = f"By {page.label(column)}, with each group's rows in brackets."
    # The group with the highest rate has no ratio, since the others' ratios are relative to it.
    below_the_highest = [group for group in groups if group.ratio]
    lowest = min(below_the_highest, key=lambda group: group.favourable, default=None)
    if lowest and lowest.ratio:
        caption += (
            f" The lowest is {lowest.name}, at {percent(lowest.favourable)}: "
            f"{interval(lowest.ratio, 2)} times the highest."
        )
    return Figure([chart], caption)


def _sources(page: Page) -> Iterator[Block]:
    """Yield the caveats, the rows that were left out, and the hashes that identify the run."""
    audit = _audit(page)
    if audit.earlier_runs == 0:
        yield Text(NO_HISTORY, "note")
    for note in audit.notes:
        yield Text(note, "caution")
    rows_by_reason: Counter[str] = Counter()
    for entry in page.data.left_out:
        rows_by_reason[entry.reason] += len(entry.lines)
    for reason, rows in rows_by_reason.items():
        yield Text(f"Left out for {reason}: {count(rows, 'row')}.")
    hashes = [
        ("Fingerprint", page.origin.fingerprint),
        ("The audit's fingerprint", audit.fingerprint),
    ]
    for key, content in {"data.path": "rows", "labels": "labels"}.items():
        if key in page.origin.inputs:
            hashes.append((f"SHA-256 of the {content}", page.origin.inputs[key]))
    yield Table(head=(), rows=hashes)
    note = "The model and its threshold are exactly those of the audit. Nothing was retrained."
    if audit.approval.state != "unsigned":
        note += " The signatures were checked, but not whose keys made them."
    yield Text(note, "note")
