"""The closing summary that the terminal shows after an audit or a monitoring job."""

from collections.abc import Iterator

from xaudit.analysis.schema.findings import Finding
from xaudit.commands.shared.messenger import Delivery
from xaudit.commands.shared.publishing import FinishedRun
from xaudit.core import wording
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import grid
from xaudit.report.pages.findings import check_titles, waiver_note
from xaudit.report.pages.monitoring import NO_HISTORY, open_in_audit_in_words


def lines(finished: FinishedRun) -> Iterator[str]:
    """Yield the verdict, each model's score and report, and what was mailed."""
    results = finished.results
    seconds = finished.manifest.seconds
    yield f"{results.name}: {results.verdict} ({seconds:.1f} s; {_describe_work(finished)})"
    if finished.is_retry:
        yield "  The folder already holds this run, so its stored outcome is given again."
    if results.monitoring:
        if results.monitoring.earlier_runs == 0:
            yield f"  {NO_HISTORY}"
        if results.monitoring.labels:
            yield f"  {results.monitoring.labels.in_words()}"
        for sentence in results.monitoring.not_tested:
            yield f"  {sentence}"
    for name in results.models:
        yield from _model_lines(finished, name)
    if results.monitoring:
        if still_open := open_in_audit_in_words(results.monitoring):
            yield f"  {still_open}"
        yield f"  {results.monitoring.approval.text}"
    else:
        yield f"  All models: {finished.folder / 'index.html'}"
    yield from (f"  {sentence}" for sentence in delivery_in_words(finished.delivery))


def delivery_in_words(delivery: Delivery) -> Iterator[str]:
    """Yield a sentence on the emails that were sent, and one on the calls of the webhook."""
    with_earlier = "with those that earlier runs could not deliver"
    if delivery.emails == 1:
        yield "The email was sent."
    elif delivery.emails:
        yield f"{delivery.emails} emails were sent, {with_earlier}."
    if delivery.posts == 1:
        yield "The webhook was told."
    elif delivery.posts:
        yield f"The webhook was sent {delivery.posts} messages, {with_earlier}."


def _describe_work(finished: FinishedRun) -> str:
    """Return how many rows were monitored, or how much of an audit came from the cache."""
    if finished.results.monitoring:
        return wording.count(finished.results.data.rows, "row")
    stages = finished.manifest.stages
    return f"{sum(stage.cached for stage in stages)} of {len(stages)} stages from the cache"


def _model_lines(finished: FinishedRun, name: str) -> Iterator[str]:
    """Yield a model's verdict and score, its failed stages, changed findings and report's path."""
    results = finished.results
    model = results.models[name]
    title = name
    if not model.is_loaded and not results.monitoring:
        is_beside_production = results.models[results.decisive[0]].is_loaded
        if is_beside_production or name == results.champion:
            title += " (challenger)" if is_beside_production else " (champion)"
    heading = f"  {title}: {model.verdict}"
    metric = results.data.rules.headline[0]  # This is the task's main metric, such as ROC AUC.
    if score := model.metrics.get(metric):
        heading += f", {metric_title(metric)} {wording.interval(score)}"
    yield heading
    if model.watch and len(model.watch.periods) > 1:
        yield f"    {grid.section(model.watch.periods).lead}"
    counting = [finding for finding in model.findings if finding.counts]
    for status, verb in {"fail": "fails on", "warn": "has warnings on"}.items():
        if titles := check_titles(finding for finding in counting if finding.status == status):
            yield f"    It {verb} {wording.listing(titles)}."
    undecided = [finding for finding in model.findings if finding.status == "too_little_data"]
    if model.watch and undecided:
        yield f"    Some tests of {wording.listing(check_titles(undecided))} are inconclusive."
    for stage, error in model.failures.items():
        yield f"    stage {stage} failed: {error}"
    if name in results.decisive:
        for finding in model.findings:
            if _is_told(finding, is_monitoring=model.watch is not None):
                text = " ".join(filter(None, [finding.summary, waiver_note(finding)]))
                value = "" if finding.value is None else f", value {wording.number(finding.value)}"
                yield f"    {finding.standing}: {text} [{finding.id}{value}]"
    if model.watch:  # Only a monitoring run has this record.
        for change in model.watch.changes:
            description = change.after.summary if change.after else change.id
            yield f"    {change.state}: {description}"
    yield f"    {finished.report_of(name)}"


def _is_told(finding: Finding, is_monitoring: bool) -> bool:
    """Return whether a finding gets a line. In monitoring, one that counts has it as a change."""
    if finding.advisory:
        return finding.on_page_one
    return finding.raised and not finding.follows and (finding.waived or not is_monitoring)
