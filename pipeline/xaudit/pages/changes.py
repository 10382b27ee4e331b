"""What changed since an earlier run."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from xaudit.explainers.catalog import EXPLAINERS
from xaudit.metrics.catalog import METRICS, metric_title
from xaudit.metrics.change import difference
from xaudit.pages.findings import title
from xaudit.report.blocks import Block, Fold, Section, Table, Text
from xaudit.report.page import Page
from xaudit.schema.comparison import Comparison, FindingChange, MetricChange, ModelChange
from xaudit.schema.findings import Finding
from xaudit.wording import count, from_to, interval, listing, number, percent, sentence

_NOTABLE_SHARE = 0.02
_SHOWN_METRICS = ("roc_auc", "deviance", "r2", "log_loss", "rmse")


def section(page: Page) -> Section | None:
    comparison = page.results.comparison
    if comparison is None:
        return None
    decision = page.origin.baseline_decision
    status = (
        f"whose latest sign-off says: {decision} (not verified here)"
        if decision
        else "which has no sign-off"
    )
    blocks: list[Block] = [
        Text(f"Compared with the run {comparison.baseline[:16]}, {status}.", "note")
    ]
    blocks += [Text(line) for line in data_lines(comparison)]
    if change := comparison.models.get(page.name):
        blocks.append(metrics(change))
        blocks += [Text(line) for line in model_lines(page.name, change, page.config.report.labels)]
        blocks += [Fold("Grade migration", [table]) for table in migration(change)]
    return Section(
        "changes", "Since the baseline run", blocks, conclusion(change) if change else ""
    )


def _judged(metric: str, moved: MetricChange) -> str:
    """Empty for a metric that has no better side, or whose side a stored run cannot know."""
    seen = moved.difference or difference(moved.after, moved.before)
    if metric not in METRICS or metric == "actual_to_expected" or math.isnan(seen.value):
        return ""
    if not seen.low * seen.high > 0:
        return "the same" if seen.value == 0 == seen.low else "within noise"
    return "better" if METRICS[metric].gain * seen.value > 0 else "worse"


def conclusion(change: ModelChange) -> str:
    verdicts = "The result was {}, and is {}.".format(*change.verdicts)
    metric = next((name for name in _SHOWN_METRICS if name in change.metrics), None)
    if metric is None:
        return verdicts
    moved = change.metrics[metric]
    went = f"{metric_title(metric)} went {from_to(moved.before.value, moved.after.value)}"
    return f"{sentence(_judged(metric, moved) or 'unknown')}: {went}. {verdicts}"


def metrics(model: ModelChange) -> Table:
    rows = [
        [metric_title(name), interval(one.before), interval(one.after)]
        + [interval(one.difference or difference(one.after, one.before), 2), _judged(name, one)]
        for name, one in model.metrics.items()
    ]
    paired = any(one.difference for one in model.metrics.values())
    caption = "Each change is paired, on the rows that both tests share"
    caption = (
        caption if paired else "The changes are not paired, for want of shared rows with labels"
    )
    return Table(("Metric", "Before", "Now", "Change", "That is"), rows, 1, caption)


def in_brief(page: Page) -> str:
    comparison = page.results.comparison
    change = comparison.models.get(page.name) if comparison else None
    if change is None:
        return (
            "No baseline run is set, so nothing was compared."
            if comparison is None
            else "The baseline has no model to compare with."
        )
    metric = next((name for name in _SHOWN_METRICS if name in change.metrics), None)
    parts = [f"The result was {change.verdicts[0]}."]
    if metric:
        parts = [conclusion(change)]
    states = Counter(one.state for one in _findings(change))
    tally = listing(f"{amount} {state}" for state, amount in states.items())
    parts.append(f"Findings: {tally}." if tally else "Neither run raised a finding.")
    return " ".join([*parts, _shared_rows(change)])


def as_lines(comparison: Comparison, labels: dict[str, str]) -> Iterator[str]:
    yield from data_lines(comparison)
    for name, change in comparison.models.items():
        yield f"\n{name}"
        yield f"  {conclusion(change)}"
        for metric, moved in change.metrics.items():
            if metric in _SHOWN_METRICS:
                was, now = interval(moved.before), interval(moved.after)
                yield f"  {metric_title(metric)} was {was}, and is {now}: {_judged(metric, moved)}."
        yield from (f"  {line}" for line in model_lines(name, change, labels))


def data_lines(comparison: Comparison) -> Iterator[str]:
    yield from comparison.data or ["Rows, features, levels and missing values are as before."]
    if len(set(comparison.champions)) > 1:
        yield f"The champion was {comparison.champions[0]}, and is {comparison.champions[1]}."


def model_lines(name: str, change: ModelChange, labels: dict[str, str]) -> Iterator[str]:
    if change.against != name:
        yield f"It is compared with the earlier champion, {change.against}."
    yield _shared_rows(change)
    if change.migration and len(set((rows := np.array(change.migration.rows)).shape)) == 1:
        yield (
            f"Of all shared rows, {rows.trace():,} kept their grade, {np.triu(rows, 1).sum():,} "
            f"went to a higher one and {np.tril(rows, -1).sum():,} to a lower one."
        )
    shares = sorted(change.importance.items(), key=lambda item: -abs(item[1][1] - item[1][0]))
    moves = [
        f"{labels.get(f, f)} from {percent(a)} to {percent(b)}"
        for f, (a, b) in shares
        if abs(b - a) >= _NOTABLE_SHARE
    ]
    if change.importance_method:
        what = listing(moves) if moves else f"no feature by {100 * _NOTABLE_SHARE:g} points or more"
        method = getattr(EXPLAINERS[change.importance_method].record, "title", "")
        yield f"The share of {method} importance moved for {what}."
    for feature, gap in change.curve_shifts.items():
        was, now = change.shapes[feature]
        shape = f"; its shape was {was}, and is {now}" if was != now else ""
        yield (
            f"The partial dependence on {labels.get(feature, feature)} moved by {number(gap, 2)} "
            f"on average{shape}."
        )
    for one in _findings(change):
        finding = one.after if one.after and one.after.raised else one.before
        assert finding is not None
        statuses = dict.fromkeys(_status(f) for f in (one.before, one.after) if f)
        what = f"{title(finding.check).lower()}, {' to '.join(statuses)}"
        earlier = "It was: " * (finding is one.before)
        yield f"{sentence(one.state)} finding ({what}): {earlier}{finding.summary}"


def migration(change: ModelChange) -> Iterator[Table]:
    if moves := change.migration:
        before, after = (
            [f"{at} (to {number(edge)})" for at, edge in enumerate(edges, 1)]
            + [str(len(edges) + 1)]
            for edges in moves.edges
        )
        rows = [[name, *(f"{n:,}" for n in row)] for name, row in zip(before, moves.rows)]
        caption = "Shared rows by their grade before (down) and now (across)"
        yield Table(["Grade", *after], rows, 1, caption)


def _findings(change: ModelChange) -> list[FindingChange]:
    """An older run has only the new and the resolved ones."""
    return change.findings or [
        *(FindingChange(id=f.id, state="new", before=None, after=f) for f in change.new_findings),
        *(
            FindingChange(id=f.id, state="resolved", before=f, after=None)
            for f in change.resolved_findings
        ),
    ]


def _status(finding: Finding) -> str:
    return "advisory " * finding.advisory + finding.status.replace("_", " ")


def _shared_rows(change: ModelChange) -> str:
    if not change.shared_rows:
        return "No row was found in both external tests."
    shared = f"{count(change.shared_rows, 'row')} in both external tests"
    if change.flipped_rows is None:
        return f"On the {shared}, predictions moved by {number(change.mean_shift)} on average."
    return f"The decision flipped for {change.flipped_rows:,} of the {shared}."
