"""Measures what the choice of a split does to a trained model's score, by refitting its recipe.

Each comparison makes two fits on equally many train and validation rows, and scores the same
held-out rows with both. One fit may learn from whatever a random split would let it. The other is
kept from what will not be there in use:

- *by time*, from all rows that are later than the earliest held-out one;
- *by event*, from the other rows of the held-out rows' events, such as their night or customer.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.words import as_gini, largest_fall
from xaudit.core import seeds
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import apart, percent
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics import bootstrap
from xaudit.metrics.catalog import METRICS, metric_phrase
from xaudit.metrics.change import chance_level
from xaudit.metrics.performance import draws_of
from xaudit.metrics.scorer import Scorer
from xaudit.models.refits import MOST_REFITTED_ROWS, Recipe

_HELD_OUT_SHARE = 0.25  # of the dates or events; half of their rows are scored
_FEWEST_ROWS = 200
_RESAMPLES = 200
_IN_FILE_ORDER = 0.95  # the least correlation of a date with the line, for it to date the rows
_NAME_OF_THE_ROWS_DATE = re.compile(r"(?i)date|day|time|date[\W_]?time|time[\W_]?stamp")


class SplitLimits(Limits):
    """The key under `checks.limits` that the checks of leakage and overlap share."""

    split_loss: Positive = Field(
        0.1,
        description="Largest share of its Gini that a model may owe to a random split of dated "
        "rows or of events. For a regression, that is a share of its error.",
    )


class SplitComparison(Record):
    """A recipe's score on the same rows, after a random split and after a stricter one."""

    column: str  # the column of the times or of the events
    metric: str
    at_random: float
    if_split: float
    loss: Estimate  # the share of the lead over chance that is lost, or of the error that is added


class Holdouts(Record):
    """What other splits would cost. A comparison is None where it does not apply."""

    by_time: SplitComparison | None
    by_event: SplitComparison | None


def measure(subject: ModelUnderAudit, recipe: Recipe) -> Holdouts:
    """Return the comparisons with a split by time and with one by event."""
    data = subject.data
    rows = subject.fitted
    generator = seeds.generator(subject.seed, "holdouts")
    by_time = None
    if column := _time_column(data, rows):
        _, times = column_of(data, rows, column)
        is_dated = ~np.isnan(times)
        dated = replace(rows.take(is_dated), clusters=np.floor(times[is_dated]))
        is_late = dated.clusters > np.nanquantile(np.floor(times), 1 - _HELD_OUT_SHARE)
        by_time = _compare(subject, recipe, column, dated, is_late)
    by_event = None
    if data.event_column:
        is_chosen = generator.random(rows.events.max() + 1) < _HELD_OUT_SHARE
        by_events = replace(rows, clusters=rows.events)
        by_event = _compare(subject, recipe, data.event_column, by_events, is_chosen[rows.events])
    return Holdouts(by_time=by_time, by_event=by_event)


def _time_column(data: DataSummary, rows: Rows) -> str | None:
    """Return `data.date`, or else a feature that evidently dates the rows, or else None.

    A date of birth does not. So a date must have a plain name, or the file must be in its order.
    """
    if data.date_column:
        return data.date_column
    for position, feature in enumerate(data.columns):
        if feature.kind != "date" or len(rows.distribution(position).values) < 2:
            continue
        is_dated = ~np.isnan(rows.X[:, position])
        correlation = np.corrcoef(rows.X[is_dated, position], rows.lines[is_dated])[0, 1]
        if _NAME_OF_THE_ROWS_DATE.fullmatch(feature.name) or abs(correlation) > _IN_FILE_ORDER:
            return feature.name
    return None


def _compare(
    subject: ModelUnderAudit, recipe: Recipe, column: str, rows: Rows, is_held_out: np.ndarray
) -> SplitComparison | None:
    """Return the scores of two fits on half of the held-out rows, or None if rows are too few.

    The strict fit learns from none of the held-out rows. The other may learn from their other half.
    """
    data = subject.data
    generator = seeds.generator(subject.seed, "holdouts", column)
    is_scored = is_held_out & (generator.random(len(rows)) < 0.5)
    size = min(int(np.sum(~is_held_out)), MOST_REFITTED_ROWS)

    def sample_of(is_allowed: np.ndarray) -> Rows:
        return rows.take(np.sort(generator.permutation(np.flatnonzero(is_allowed))[:size]))

    scoring = sample_of(is_scored)
    fitting_sets = [sample_of(~is_scored), sample_of(~is_held_out)]
    parts = [scoring, *fitting_sets]
    if size < _FEWEST_ROWS or not all(has_every_outcome(data, part) for part in parts):
        return None
    scorers = [
        Scorer(scoring.y, recipe.predict(data, fitting, scoring, subject.seed), subject.threshold)
        for fitting in fitting_sets
    ]
    metric = METRICS["rmse" if data.rules.headline[0] == "r2" else data.rules.headline[0]]
    draws = draws_of([metric], scorers, scoring, _RESAMPLES, generator)
    at_random, if_split = (by_metric[metric.name] for by_metric in draws)
    with np.errstate(all="ignore"):
        if metric.name == "rmse":
            losses = 1 - at_random / if_split
        else:
            losses = (at_random - if_split) / np.maximum(at_random - chance_level(data), 0)
    clusters = bootstrap.effective_clusters(scoring, bool(data.classes))
    return SplitComparison(
        column=column,
        metric=metric.name,
        at_random=at_random[0],
        if_split=if_split[0],
        loss=bootstrap.estimate(losses[0], losses[1:], clusters),
    )


def has_every_outcome(data: DataSummary, rows: Rows) -> bool:
    """Return whether rows can be fitted on and scored: they have each class, or a varied target."""
    return len(np.unique(rows.y)) >= max(len(data.classes), 2)


def judge_split_by_time(context: CheckContext, limit: float) -> Iterator[Finding]:
    """Yield the finding on what a split by time would cost, if that was measured."""
    holdouts = context.find(Holdouts)
    if holdouts and holdouts.by_time:
        opening = "The random split lets the model learn from rows later than its test rows."
        advice = (
            "Ask for an audit that tests on the latest rows, and rely on that one. In the config, "
            f"set `split: {{method: time, column: {holdouts.by_time.column}}}`."
        )
        yield _judge(context, holdouts.by_time, limit, "time", opening).with_advice(advice)


def judge_split_by_event(context: CheckContext, limit: float) -> Iterator[Finding]:
    """Yield the finding on what a split by event would cost, if that was measured."""
    holdouts = context.find(Holdouts)
    if holdouts and holdouts.by_event:
        column = holdouts.by_event.column
        label = context.label_of(column)
        opening = f"Rows with the same {label} lie on both sides of the split."
        advice = (
            f"Ask for an audit that keeps the rows of each {label} together, and rely on that one. "
            f"In the config, set `split: {{method: group, column: {column}}}`."
        )
        yield _judge(context, holdouts.by_event, limit, "events", opening).with_advice(advice)


def _judge(
    context: CheckContext, comparison: SplitComparison, limit: float, kind: str, opening: str
) -> Finding:
    """Return the finding on one comparison, which is unlisted if it passes."""
    label = context.label_of(comparison.column)
    if comparison.metric == "rmse":
        name = metric_phrase("rmse")
        at_random = comparison.at_random
        if_split = comparison.if_split
        quantity = "Error that a random split hides"
        limit_in_words = (
            f"So the random split hides {percent(max(comparison.loss.value, 0))} of the error, and "
            f"the limit is {percent(limit)}."
        )
    else:
        name = "Gini"
        at_random = as_gini(context.data, comparison.at_random)
        if_split = as_gini(context.data, comparison.if_split)
        quantity = "Fall in Gini"
        limit_in_words = largest_fall(limit, at_random)
    on_random, on_split = apart(at_random, if_split)
    summary = (
        f"{opening} Two trial copies of the model were compared. The {name} was {on_random} "
        f"with a random split, and {on_split} with a split by {label}. {limit_in_words}"
    )
    bound = Bound(limit, ideal=0, multiplicity_factor=context.multiplicity_factor())
    finding = bound.judge(comparison.loss, summary, kind, [comparison.column])
    finding = finding.with_percent_chart(quantity, f"Split by {label}")
    is_settled = finding.status == "pass" or finding.value is None
    return finding.unlisted() if is_settled else finding


def _arguments(planning: PlanningContext) -> tuple | None:
    """Return the recipe, or None unless a trained model has a random split of dates or events."""
    data = planning.data
    has_dates = data.date_column or any(feature.kind == "date" for feature in data.columns)
    if planning.recipe is None or data.split_method != "random":
        return None
    return (planning.recipe,) if has_dates or data.event_column else None


HOLDOUTS = Analysis("holdouts", Holdouts, measure, _arguments)
