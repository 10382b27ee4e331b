"""Puts into words and tables what changed between two runs.

The same `Comparison` is shown in a report's section on its baseline, on the page of
`xaudit compare`, and in the terminal. Shared rows are those that both runs' external tests hold. A
grade is a band of scores, and the migration counts the shared rows by their old and new grade.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.comparison import Comparison, FindingChange, MetricChange, ModelChange
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import Ranked
from xaudit.core.records import Estimate
from xaudit.core.wording import count, from_to, interval, listing, number, percent, sentence
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.metrics.catalog import METRICS, metric_title
from xaudit.metrics.change import difference
from xaudit.report.pages.findings import title

_NOTABLE_SHARE = 0.02  # A smaller change in a feature's share of the importance goes unsaid.
# The terminal shows only these metrics. The first of them that a model has is its leading one.
_SHOWN_METRICS = ("roc_auc", "deviance", "r2", "log_loss", "rmse")
_FINGERPRINT_DIGITS = 16  # This many digits are enough to tell runs apart.


def section(page: Page, comparison: Comparison) -> Section:
    """Return the report's section on the changes since the baseline run."""
    status = "which has no sign-off"
    if decision := page.origin.baseline_decision:
        status = f"whose latest sign-off says: {decision} (not verified here)"
    blocks: list[Block] = [
        Text(f"Compared with the run {baseline_name(comparison)}, {status}.", "note")
    ]
    blocks += [Text(line) for line in _data_lines(comparison)]
    lead = ""
    if change := comparison.models.get(page.name):
        lead = _conclusion(change)
        blocks.append(_table_of_metrics(change))
        blocks += [
            Text(line) for line in _model_lines(page.name, change, page.config.report.labels)
        ]
        blocks += [Fold("Grade migration", [table]) for table in _migration_table(change)]
    return Section("changes", "Since the baseline run", blocks, lead, stays_open=True)


def comparison_sections(comparison: Comparison, labels: dict[str, str]) -> list[Section]:
    """Return the sections of the page of `xaudit compare`: one for each model, then the data.

    Here and below, `labels` says what to call each feature.
    """
    sections = []
    for position, (name, change) in enumerate(comparison.models.items()):
        blocks: list[Block] = [_table_of_metrics(change)]
        blocks += [Text(line) for line in _model_lines(name, change, labels)]
        blocks += _migration_table(change)
        sections.append(Section(f"model-{position}", name, blocks, _conclusion(change)))
    sections.append(Section("data", "Data", [Text(line) for line in _data_lines(comparison)]))
    return sections


def baseline_name(comparison: Comparison) -> str:
    """Return the start of the earlier run's fingerprint, by which pages name that run."""
    return comparison.baseline[:_FINGERPRINT_DIGITS]


def _conclusion(change: ModelChange) -> str:
    """Return a sentence on how the leading metric moved, and one on the two verdicts."""
    verdict_before, verdict_after = change.verdicts
    verdicts = f"The result was {verdict_before}, and is {verdict_after}."
    metric = _leading_metric(change)
    if metric is None:
        return verdicts
    moved = change.metrics[metric]
    judgement = sentence(_judgement(metric, moved) or "unknown")
    movement = from_to(moved.before.value, moved.after.value)
    return f"{judgement}: {metric_title(metric)} went {movement}. {verdicts}"


def _leading_metric(change: ModelChange) -> str | None:
    """Return the metric that sums up a model's change, or None if none was compared."""
    return next((name for name in _SHOWN_METRICS if name in change.metrics), None)


def _difference(moved: MetricChange) -> Estimate:
    """Return the paired difference, or else that of two independent estimates."""
    return moved.difference or difference(moved.after, moved.before)


def _judgement(metric: str, moved: MetricChange) -> str:
    """Return "better", "worse", "within noise" or "the same".

    Return "" if the change cannot be judged, which happens in three cases:

    - The metric is a plug-in's, and a stored run does not say whether higher or lower is better.
    - The metric is actual over expected, which is best at 1, so neither direction is better.
    - The change is NaN, as when the metric is undefined in one of the runs.
    """
    change = _difference(moved)
    has_better_direction = metric in METRICS and metric != "actual_to_expected"
    if not has_better_direction or math.isnan(change.value):
        return ""
    if change.low > 0 or change.high < 0:
        improvement = METRICS[metric].gain * change.value  # `gain` is -1 if lower is better.
        return "better" if improvement > 0 else "worse"
    return "the same" if change.value == 0 and change.low == 0 else "within noise"


def _table_of_metrics(change: ModelChange) -> Table:
    """Return the table of every metric before and now."""
    rows = [
        [
            metric_title(name),
            interval(moved.before),
            interval(moved.after),
            interval(_difference(moved), 2),
            _judgement(name, moved),
        ]
        for name, moved in change.metrics.items()
    ]
    if any(moved.difference for moved in change.metrics.values()):
        caption = "Each change is paired, on the rows that both tests share"
    else:
        caption = "The changes are not paired, for want of shared rows with labels"
    head = ("Metric", "Before", "Now", "Change", "That is")
    return Table(head, rows, figures_from=1, caption=caption)


def in_brief(page: Page) -> str:
    """Return the few sentences on the changes that page one has room for."""
    comparison = page.results.comparison
    if comparison is None:
        return "No baseline run is set, so nothing was compared."
    change = comparison.models.get(page.name)
    if change is None:
        return "The baseline has no model to compare with."
    verdict_before, _ = change.verdicts
    opening = (
        _conclusion(change) if _leading_metric(change) else f"The result was {verdict_before}."
    )
    states = Counter(finding.state for finding in change.findings)
    tally = listing(f"{amount} {state}" for state, amount in states.items())
    findings = f"Findings: {tally}." if tally else "Neither run raised a finding."
    return f"{opening} {findings} {_describe_shared_rows(change)}"


def as_lines(comparison: Comparison, labels: dict[str, str]) -> Iterator[str]:
    """Yield the whole comparison as lines for the terminal."""
    yield from _data_lines(comparison)
    for name, change in comparison.models.items():
        yield f"\n{name}"
        yield f"  {_conclusion(change)}"
        for metric, moved in change.metrics.items():
            if metric in _SHOWN_METRICS:
                yield (
                    f"  {metric_title(metric)} was {interval(moved.before)}, and is "
                    f"{interval(moved.after)}: {_judgement(metric, moved) or 'unknown'}."
                )
        for line in _model_lines(name, change, labels):
            yield f"  {line}"


def _data_lines(comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each change in the data, and for a change of champion."""
    yield from comparison.data or ["Rows, features, levels and missing values are as before."]
    before, after = comparison.champions
    if before != after:
        yield f"The champion was {before}, and is {after}."


def _model_lines(name: str, change: ModelChange, labels: dict[str, str]) -> Iterator[str]:
    """Yield a sentence for each change in a model's decisions, explanations and findings."""
    if change.against != name:
        yield f"It is compared with the earlier champion, {change.against}."
    yield _describe_shared_rows(change)
    yield from _describe_grades(change)
    yield from _describe_importance(change, labels)
    for feature, shift in change.curve_shifts.items():
        before, after = change.shapes[feature]
        shape = f"; its shape was {before}, and is {after}" if before != after else ""
        yield (
            f"The partial dependence on {labels.get(feature, feature)} moved by "
            f"{number(shift, 2)} on average{shape}."
        )
    yield from map(_describe_finding, change.findings)


def _describe_shared_rows(change: ModelChange) -> str:
    """Return how many shared rows got another decision, or how far predictions moved."""
    if not change.shared_rows:
        return "No row was found in both external tests."
    shared = f"{count(change.shared_rows, 'row')} in both external tests"
    if change.flipped_rows is None:
        return f"On the {shared}, predictions moved by {number(change.mean_shift)} on average."
    return f"The decision flipped for {change.flipped_rows:,} of the {shared}."


def _describe_grades(change: ModelChange) -> Iterator[str]:
    """Yield how many rows changed their grade, if both runs have equally many grades."""
    if change.migration is None:
        return
    row_counts = np.array(change.migration.rows)
    grades_before, grades_after = row_counts.shape
    if grades_before == grades_after:
        kept = row_counts.trace()
        higher = np.triu(row_counts, 1).sum()
        lower = np.tril(row_counts, -1).sum()
        yield (
            f"Of all shared rows, {kept:,} kept their grade, {higher:,} went to a higher one "
            f"and {lower:,} to a lower one."
        )


def _describe_importance(change: ModelChange, labels: dict[str, str]) -> Iterator[str]:
    """Yield a sentence on the features whose share of the importance moved.

    Nothing is yielded unless both runs ranked the features by the same method.
    """
    if not change.importance_method:
        return
    shifts = {
        feature: abs(after - before) for feature, (before, after) in change.importance.items()
    }
    moves = []
    for feature in sorted(shifts, key=lambda feature: -shifts[feature]):
        if shifts[feature] >= _NOTABLE_SHARE:
            before, after = change.importance[feature]
            label = labels.get(feature, feature)
            moves.append(f"{label} from {percent(before)} to {percent(after)}")
    features = listing(moves) or f"no feature by {100 * _NOTABLE_SHARE:g} points or more"
    ranking = EXPLAINERS[change.importance_method].record
    assert issubclass(ranking, Ranked)
    yield f"The share of {ranking.title} importance moved for {features}."


def _describe_finding(change: FindingChange) -> str:
    """Return a finding's state, with its summary from the last run in which it warned or failed."""
    if change.after and change.after.raised:
        finding = change.after
        summary = finding.summary
    else:
        assert change.before is not None
        finding = change.before
        summary = f"It was: {finding.summary}"
    # This gives "warn to fail" if the status changed, and just "warn" if it did not.
    versions = [version for version in (change.before, change.after) if version]
    statuses = dict.fromkeys(map(_status, versions))
    subject = f"{title(finding.check).lower()}, {' to '.join(statuses)}"
    return f"{sentence(change.state)} finding ({subject}): {summary}"


def _status(finding: Finding) -> str:
    status = finding.status.replace("_", " ")
    return f"advisory {status}" if finding.advisory else status


def _migration_table(change: ModelChange) -> Iterator[Table]:
    """Yield the table of shared rows by their grade in each run, if the model has grades."""
    if change.migration is None:
        return
    grades_before, grades_after = map(_grade_names, change.migration.edges)
    rows = [
        [grade, *(f"{amount:,}" for amount in amounts)]
        for grade, amounts in zip(grades_before, change.migration.rows)
    ]
    caption = "Shared rows by their grade before (down) and now (across)"
    yield Table(["Grade", *grades_after], rows, figures_from=1, caption=caption)


def _grade_names(edges: list[float]) -> list[str]:
    """Return each grade's number with its upper edge. The last grade has no such edge."""
    bounded = [f"{grade} (to {number(edge)})" for grade, edge in enumerate(edges, 1)]
    return [*bounded, str(len(edges) + 1)]
