"""Puts into words and tables what changed between two runs.

The same `Comparison` is shown in a report's section on its baseline, on the page of
`xaudit compare`, and in the terminal. Shared rows are those that both runs' test sets hold. A
grade is a band of scores, and the migration counts the shared rows by their old and new grade.
"""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from xaudit.analysis.display.blocks import Badge, Block, Cell, Fold, Link, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.comparison import (
    Comparison,
    FindingChange,
    MetricChange,
    ModelChange,
    State,
)
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import Ranked
from xaudit.checks.verdict import SEVERITY
from xaudit.core.records import Estimate
from xaudit.core.wording import count, from_to, interval, listing, number, percent, sentence
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.metrics.catalog import METRICS, metric_phrase, metric_title
from xaudit.metrics.change import difference
from xaudit.report.pages.findings import title_of

_NOTABLE_SHARE = 0.02  # A smaller change in a feature's share of the importance goes unsaid.
# The terminal shows only these metrics. The first of them that a model has is its leading one.
_SHOWN_METRICS = ("roc_auc", "deviance", "r2", "log_loss", "rmse")
_MOST_NAMED_METRICS = 4
_MEANING_OF_JUDGEMENT = {
    "better": ", which is clearly better",
    "worse": ", which is clearly worse",
    "within noise": ", which may be chance",
}
HEAD_OF_FINDINGS = ("Before", "After", "Change", "Finding")
_FINGERPRINT_DIGITS = 16  # This many digits are enough to tell runs apart.


class ComparedRuns(NamedTuple):
    """The two runs of `xaudit compare`, each with its name and the address of its folder."""

    earlier: Link
    later: Link
    reports: dict[str, tuple[str, str]]  # by the later model's name: the files of the two reports


def section(page: Page, comparison: Comparison) -> Section:
    """Return the report's section on the changes since the baseline run."""
    status = "which has no sign-off"
    if decision := page.origin.baseline_decision:
        status = f"whose latest sign-off says: {decision} (not verified here)"
    name = page.config.baseline.name if page.config.baseline else ""
    fingerprint = comparison.baseline[:_FINGERPRINT_DIGITS]
    blocks: list[Block] = [
        Text(f"The baseline is the run {name} ({fingerprint}), {status}.", "note")
    ]
    blocks += [Text(line) for line in _data_lines(comparison)]
    lead = ""
    if change := comparison.models.get(page.name):
        lead = _conclusion(change)
        blocks += _model_blocks(page.name, change, page.config.report.labels)
    return Section("changes", "Since the baseline run", blocks, lead, stays_open=True)


def comparison_sections(
    comparison: Comparison, labels: dict[str, str], runs: ComparedRuns
) -> list[Section]:
    """Return the sections of the page of `xaudit compare`: one for each model, then the data.

    Here and below, `labels` says what to call each feature.
    """
    sections = []
    for position, (name, change) in enumerate(comparison.models.items()):
        reports = [
            Link(f"{model} in {run.text}", f"{run.target}/{file}")
            for model, run, file in zip((change.against, name), runs[:2], runs.reports[name])
        ]
        blocks = [
            *map(Text, _change_of_champion(comparison, name)),
            Text(_next_step(change, name, runs.later.text)),
            Text("Read the two reports:", links=reports),
            *_model_blocks(name, change, labels),
        ]
        sections.append(Section(f"model-{position}", name, blocks, _conclusion(change)))
    sections.append(Section("data", "Data", [Text(line) for line in _data_lines(comparison)]))
    return sections


def _change_of_champion(comparison: Comparison, name: str) -> Iterator[str]:
    """Yield a sentence if this model has become the champion, and is compared with itself."""
    before, after = comparison.champions
    if before and before != after == name == comparison.models[name].against:
        yield (
            f"This section compares the two versions of “{name}”. It does not say whether that is "
            f"better than “{before}”, which was the earlier run's champion."
        )


def _model_blocks(name: str, change: ModelChange, labels: dict[str, str]) -> list[Block]:
    """Return what changed in one model: its decisions, findings and metrics, and then the rest."""
    blocks: list[Block] = [Text(" ".join(_decision_lines(name, change, labels)))]
    if change.findings:
        rows = [row_of_finding(finding) for finding in change.findings]
        blocks.append(Table(HEAD_OF_FINDINGS, rows, caption="The findings of the two runs"))
    blocks.append(_table_of_metrics(change))
    details: list[Block] = [Text(line) for line in _detail_lines(change, labels)]
    details += _migration_table(change)
    return [*blocks, Fold("Grades, importance and curves", details)] if details else blocks


def _conclusion(change: ModelChange) -> str:
    """Return whether the later model is better: first by its findings, then by its performance."""
    before, after = change.verdicts
    states = {finding.state for finding in change.findings if counts(finding)}
    has_gained, has_lost = states & {"resolved", "better"}, states & {"new", "worse"}
    if "incomplete" in change.verdicts:
        on_checks = f"The checks cannot be compared: the result was {before}, and is {after}."
    elif before != after and _differs_only_by_waivers(change):
        on_checks = f"The result goes from {before} to {after} only because of what is waived."
    elif before != after:
        direction = "better" if SEVERITY.index(after) < SEVERITY.index(before) else "worse"
        on_checks = (
            f"The later model does {direction} in the checks: the result goes from {before} to "
            f"{after}."
        )
    elif has_gained and has_lost:
        on_checks = f"The result is still {after}, with some findings better and others worse."
    elif has_gained or has_lost:
        direction = "better" if has_gained else "worse"
        on_checks = f"The later model's findings are {direction}, though the result stays {after}."
    else:
        on_checks = f"The result of the checks is still {after}."
    return " ".join([on_checks, *performance_lines(change)])


def _differs_only_by_waivers(change: ModelChange) -> bool:
    """Return whether the two runs would have the same result if nothing were waived."""

    def statuses(findings: Iterable[Finding | None]) -> set[str]:
        return {each.status for each in findings if each and each.raised and not each.advisory}

    before = statuses(finding.before for finding in change.findings)
    after = statuses(finding.after for finding in change.findings)
    return ("fail" in before, bool(before)) == ("fail" in after, bool(after))


def performance_lines(change: ModelChange) -> Iterator[str]:
    """Yield a sentence on the leading metric, and on the other ones that have clearly changed."""
    metric = _leading_metric(change)
    if metric is None:
        return
    moved = change.metrics[metric]
    judgement = _judgement(metric, moved)
    movement = from_to(moved.before.value, moved.after.value)
    meaning = _MEANING_OF_JUDGEMENT.get(judgement, "")
    yield f"On the test set, {metric_phrase(metric)} went {movement}{meaning}."
    for direction in ("worse", "better"):
        others = [
            metric_phrase(name)
            for name, other in change.metrics.items()
            if name != metric and _judgement(name, other) == direction
        ]
        if others:
            verb = "is" if len(others) == 1 else "are"
            names = sentence(listing(others, most=_MOST_NAMED_METRICS))
            yield f"{names} {verb} clearly {direction}."


def _next_step(change: ModelChange, name: str, run: str) -> str:
    """Return what to do about the later model. `run` is the name of its folder."""
    arguments = shlex.join([run, "--model", name])
    if change.verdicts[1] in ("fail", "incomplete"):
        return (
            "The later model cannot be used as it is. To search for fixes, run "
            f"`xaudit remedy {arguments}`."
        )
    return (
        "If the later model is to replace the earlier one, read its report, and sign it with "
        f"`xaudit sign {arguments}`."
    )


def counts(change: FindingChange) -> bool:
    """Return whether a finding bears on the verdict of either run."""
    return any(finding and finding.counts for finding in (change.before, change.after))


def tally_of_states(amounts: Mapping[State, int]) -> str:
    """Return a sentence such as "2 findings are new and 1 is resolved."."""
    clauses: list[str] = []
    for state, amount in amounts.items():
        subject = f"{amount:,}" if clauses else count(amount, "finding")
        clauses.append(f"{subject} {'is' if amount == 1 else 'are'} {state}")
    return f"{listing(clauses)}."


def row_of_finding(change: FindingChange) -> list[Cell]:
    """Return a finding's badges before and after, how it changed, and what it last said."""
    last_raised = change.after if change.after and change.after.raised else change.before
    assert last_raised is not None
    if change.after:
        standing_after = change.after.standing
    else:
        standing_after = "pass" if change.state == "resolved" else "not_applicable"
    return [
        Badge(change.before.standing) if change.before else "",
        Badge(standing_after),
        _state_in_words(change),
        f"{title_of(last_raised)}. {_what_it_says(change)}",
    ]


def _what_it_says(change: FindingChange) -> str:
    """Return a finding's summary. If it is no longer raised, the earlier one comes first."""
    if change.after and change.after.raised:
        return change.after.summary
    assert change.before is not None
    now = f" Now: {change.after.summary}" if change.after else ""
    return f"Before: {change.before.summary}{now}"


def _state_in_words(change: FindingChange) -> str:
    passes_now = change.after is not None and change.after.status == "pass"
    if change.state in ("unchanged", "better") and passes_now:
        return "narrowly passes"  # Only a clear pass resolves a finding.
    if change.after and change.after.inconclusive and not change.after.raised:
        return "now inconclusive"
    statuses = {finding.status for finding in (change.before, change.after) if finding}
    return "within noise" if change.state == "unchanged" and len(statuses) > 1 else change.state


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
            interval(_difference(moved)),
            _judgement(name, moved),
        ]
        for name, moved in change.metrics.items()
    ]
    if any(moved.difference for moved in change.metrics.values()):
        caption = "Each change is measured on the rows that both tests share"
    else:
        caption = "The two tests share too few labelled rows, so the changes are less certain"
    head = ("Metric", "Before", "Now", "Change", "Judgement")
    return Table(head, rows, figures_from=1, caption=caption)


def in_brief(page: Page) -> str:
    """Return the few sentences on the changes that page one has room for."""
    comparison = page.results.comparison
    if comparison is None:
        return "This audit was not compared with an earlier one."
    change = comparison.models.get(page.name)
    if change is None:
        return "The baseline has no model to compare with."
    states = Counter(finding.state for finding in change.findings)
    findings = tally_of_states(states) if states else "Neither run raised a finding."
    return f"{_conclusion(change)} {findings} {_describe_shared_rows(change)}"


def as_lines(comparison: Comparison, labels: dict[str, str]) -> Iterator[str]:
    """Yield the whole comparison as lines for the terminal."""
    yield from _data_lines(comparison)
    for name, change in comparison.models.items():
        yield f"\n{name}"
        yield f"  {_conclusion(change)}"
        yield from (f"  {line}" for line in _decision_lines(name, change, labels))
        yield from (f"  {describe_finding(finding)}" for finding in change.findings)
        for metric, moved in change.metrics.items():
            if metric in _SHOWN_METRICS:
                yield (
                    f"  {metric_title(metric)} was {interval(moved.before)}, and is "
                    f"{interval(moved.after)}: {_judgement(metric, moved) or 'unknown'}."
                )
        for line in _detail_lines(change, labels):
            yield f"  {line}"


def _data_lines(comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each change in the data, and for a change of champion."""
    yield from comparison.data or [
        "The data's rows, columns, levels and missing values are as before."
    ]
    before, after = comparison.champions
    if before != after and before and before not in comparison.models:
        yield f"The earlier run's champion, “{before}”, is not among the later run's models."
    elif before != after:
        yield f"The champion has changed from “{before}” to “{after}”."


def _decision_lines(name: str, change: ModelChange, labels: dict[str, str]) -> Iterator[str]:
    """Yield a sentence for each change in a model's inputs and decisions."""
    if change.against != name:
        yield f"It is compared with the earlier champion, {change.against}."
    for verb, features in {
        "no longer": change.dropped_inputs,
        "now also": change.added_inputs,
    }.items():
        if features:
            yield f"It {verb} uses {listing(labels.get(name, name) for name in features)}."
    yield from cost_in_decisions(change)


def cost_in_decisions(change: ModelChange) -> Iterator[str]:
    """Yield sentences on how the later model's decisions differ, and on how they turn out."""
    yield _describe_shared_rows(change)
    if change.decided is None:
        return
    before, after = change.decided
    if before == after:
        return
    event = f"“{after.name}”"
    earlier = f"{before.caught:,.0f}"
    if round(before.events) != round(after.events):
        earlier += f" of {before.events:,.0f}"
    yield (
        f"Of the {after.events:,.0f} test rows that are really {event}, the later model catches "
        f"{after.caught:,.0f}, where the earlier one caught {earlier}. It wrongly decides "
        f"{event} for {count(round(after.false_alarms), 'row')}, where the earlier one did so for "
        f"{before.false_alarms:,.0f}."
    )


def _detail_lines(change: ModelChange, labels: dict[str, str]) -> Iterator[str]:
    """Yield a sentence for each change in a model's grades and explanations."""
    yield from _describe_grades(change)
    yield from _describe_importance(change, labels)
    for feature, shift in change.curve_shifts.items():
        before, after = change.shapes[feature]
        # A linear curve also rises or falls, so that word tells of no change.
        has_new_shape = before != after and "linear" not in (before, after)
        shape = f"; its shape went from “{before}” to “{after}”" if has_new_shape else ""
        yield (
            f"The partial dependence on {labels.get(feature, feature)} moved by "
            f"{number(shift, 2)} on average{shape}."
        )


def _describe_shared_rows(change: ModelChange) -> str:
    """Return how many shared rows got another decision, or how far predictions moved."""
    if not change.shared_rows:
        return "The two test sets have no row in common."
    shared = f"{count(change.shared_rows, 'test row')} that the two runs share"
    if change.flipped_rows is None:
        return f"On the {shared}, predictions moved by {number(change.mean_shift)} on average."
    return f"The decision changes for {change.flipped_rows:,} of the {shared}."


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
            f"Each run sorts the rows into {grades_after} bands of scores, or grades. Of the "
            f"shared rows, {kept:,} kept their band, {higher:,} moved up and {lower:,} moved down."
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


def describe_finding(change: FindingChange) -> str:
    """Return a finding's state and its summary, as a line for the terminal."""
    finding = change.after or change.before
    assert finding is not None
    # This gives "warn to fail" if the status changed, and just "warn" if it did not.
    versions = [version for version in (change.before, change.after) if version]
    statuses = dict.fromkeys(map(_status, versions))
    tense = "" if change.after else "was "
    subject = f"{title_of(finding).lower()}, {tense}{' to '.join(statuses)}"
    return f"{sentence(_state_in_words(change))} ({subject}). {_what_it_says(change)}"


def _status(finding: Finding) -> str:
    return finding.standing.replace("too_little_data", "inconclusive").replace("_", " ")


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
