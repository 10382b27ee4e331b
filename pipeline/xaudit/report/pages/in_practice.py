"""Says in business terms what a model does: how often it decides what, and how that turns out."""

import math

from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.periods import Period
from xaudit.checks.levels import levels_of
from xaudit.checks.threshold.measure import CutOffs
from xaudit.core.wording import count, listing, number, percent
from xaudit.metrics.catalog import metric_phrase
from xaudit.metrics.records import Performance

# Accuracy says little about two classes: where 5% default, approving everyone is right 95 in 100.
_METRICS_OF_TWO_CLASSES = ("roc_auc", "gini", "log_loss")


def main_metrics(page: Page) -> tuple[str, ...]:
    """Return the few metrics that suit the task."""
    return _METRICS_OF_TWO_CLASSES if page.data.task == "binary" else page.data.rules.headline


def on_the_test(page: Page) -> str:
    """Return sentences on a model of two classes in its test, or "" for any other model."""
    performance = page.model.performance
    if page.data.task != "binary" or performance is None or not performance.classes:
        return ""
    event = page.quoted(page.data.classes[1])
    (of_event,) = performance.classes
    text = f"Of the test rows, {percent(of_event.prevalence)} are {event}"
    for level in levels_of(page.data, performance).levels:
        if (share := level.predicted_share) is not None:
            predicted = percent(1 - share if level.is_complement else share)
            text += f", and the model's average probability is {predicted}"
    cut_offs = page.find(CutOffs)
    if cut_offs is None:
        return f"{text}."
    cut = cut_offs.in_use
    text += f". It catches {percent(cut.recall)} of the rows that are {event}."
    if not math.isnan(cut.precision):
        text += f" When it decides {event}, it is right {percent(cut.precision)} of the time."
    return text


def on_all_rows(page: Page, models: list[str]) -> str:
    """Return a sentence on these models' headline metric on all rows, or "" if none has one."""
    metric = page.data.rules.headline[0]
    scores = []
    for name in models:
        all_rows = page.results.models[name].all_rows
        for record in all_rows.records() if all_rows else []:
            if isinstance(record, Performance):
                scores.append(f"{number(record.metrics[metric].value)} for “{name}”")
    if not scores or not page.data.has_random_test:
        return ""
    return (
        f"A small test set can be lucky or unlucky, so expect {metric_phrase(metric)} to be about "
        f"{listing(scores)}. That comes from cross-validation on all the rows."
    )


def in_a_period(page: Page, period: Period, name: str, output: int) -> str:
    """Return sentences on a classifier's decisions and outcomes in a monitored period, or ""."""
    if not page.data.classes or period.flagged is None:
        return ""
    event = page.quoted(page.data.outputs[output])
    text = (
        f"{name}, the model decided {event} for {percent(period.flagged.value)} of "
        f"{count(period.rows, 'row')}"
    )
    monitoring = page.results.monitoring
    if monitoring and monitoring.audited_rate is not None:
        text += f", against {percent(monitoring.audited_rate)} in its audit"
    outcome = period.portfolio
    if outcome is None or not outcome.rows or not page.data.probabilities:
        return f"{text}."
    rows = "the rows" if outcome.rows == period.rows else f"the {outcome.rows:,} rows with a label"
    return (
        f"{text}. Its average probability of {event} was {percent(outcome.predicted)}, and "
        f"{percent(outcome.observed)} of {rows} really were {event}."
    )
