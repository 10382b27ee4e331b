"""How outcomes and errors differ between the groups of each protected column, in an audit."""

from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.fairness.groups import column_of, groups_of
from xaudit.checks.fairness.rates import GroupRates
from xaudit.checks.fairness.records import Fairness, Group
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.data.summaries import association
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.performance import Scored

_FLIP_BUDGET = 1_000_000  # predictions
_MOST_FLIP_GROUPS = 50
_LEAST_MOVE = 0.01  # of a regression's predictions, in their standard deviations
_MOST_PROXY_ROWS = 5000
_MOST_PROXIES = 6
_LEAST_PROXY_ASSOCIATION = 0.3


class _Error(NamedTuple):
    by_row: np.ndarray
    counted: np.ndarray  # whether each row counts towards it


class _Flips(NamedTuple):
    share: Estimate | None = None
    flipped_rows: int = 0
    probed_rows: int = 0


def measure(
    subject: ModelUnderAudit, protected: list[str], bands: dict[str, list[str]], adverse: int | None
) -> Fairness:
    """Return each protected column's groups, with their rates, errors, flips and proxies."""
    data = subject.data
    test = Scored(subject.test, subject.predictions)
    rates = GroupRates(data, test, subject.threshold, adverse, comparisons=len(protected))
    errors = _errors(subject)
    columns = {}
    for name in protected:
        feature, values = column_of(data, subject.test, name)
        names, group_of_row = groups_of(feature, values, subject.test.weights, bands.get(name))
        column = rates.of_column(names, group_of_row)
        flips = _flips(subject, feature, values, group_of_row)
        columns[name] = column.model_copy(
            update={
                "groups": _with_errors(column.groups, group_of_row, errors, rates, len(protected)),
                "flips": flips.share,
                "flipped_rows": flips.flipped_rows,
                "probed_rows": flips.probed_rows,
                "proxies": _proxies(subject, name),
            }
        )
    return rates.record(columns)


def _errors(subject: ModelUnderAudit) -> dict[str, _Error]:
    """Return the kinds of error that suit the task, by name."""
    y = subject.test.y
    weights = subject.test.weights
    every_row = np.ones(len(y), bool)
    if subject.data.amounts:  # A group with a higher rate has larger errors by chance alone.
        predicted = subject.predictions[:, 0]
        overestimate = (predicted - y) / (np.average(predicted, weights=weights) or 1)
        return {"overestimate relative to the mean": _Error(overestimate, every_row)}
    if not subject.data.classes:
        missed = np.abs(y - subject.predictions[:, 0])
        relative = missed / (np.average(missed, weights=weights) or 1)
        return {"absolute error relative to the whole": _Error(relative, every_row)}
    is_wrong = subject.decisions != y
    if subject.data.task == "multiclass":
        return {"error rate": _Error(is_wrong, every_row)}
    return {
        "false positive rate": _Error(is_wrong, y == 0),
        "false negative rate": _Error(is_wrong, y == 1),
    }


def _with_errors(
    groups: list[Group],
    group_of_row: np.ndarray,
    errors: dict[str, _Error],
    rates: GroupRates,
    protected_columns: int,
) -> list[Group]:
    """Return the groups with their mean errors, and the judged ones' gaps to all other rows."""
    tests = protected_columns * len(errors) * sum(group.judged for group in groups)
    means = {
        name: rates.means(error.by_row, group_of_row, error.counted)
        for name, error in errors.items()
    }
    completed = []
    for group, position in zip(groups, np.unique(group_of_row), strict=True):
        gaps = {}
        for name, error in errors.items() if group.judged else ():
            inside = error.counted & (group_of_row == position)
            outside = error.counted & (group_of_row != position)
            if min(inside.sum(), outside.sum()) >= MIN_ROWS:
                mean_inside = rates.clusters.mean(error.by_row, inside)
                mean_outside = rates.clusters.mean(error.by_row, outside)
                gaps[name] = (mean_inside - mean_outside).estimate(tests)
        mean_errors = {name: float(by_group[position]) for name, by_group in means.items()}
        completed.append(group.model_copy(update={"errors": mean_errors, "gaps": gaps}))
    return completed


def _flips(
    subject: ModelUnderAudit, feature: Feature, values: np.ndarray, group_of_row: np.ndarray
) -> _Flips:
    """Return how many decisions, or else predictions, change with another group's median value."""
    can_be_set = feature.name in subject.data.features and not feature.formula
    if not can_be_set or (subject.model and not subject.model.card.can_predict):
        return _Flips()
    medians = {}
    for group in np.argsort(-np.bincount(group_of_row), kind="stable")[:_MOST_FLIP_GROUPS]:
        rising = np.sort(values[group_of_row == group])
        if len(rising) and not np.isnan(rising[0]):
            medians[group] = rising[len(rising) // 2]
    most_rows = subject.predictor.affordable_rows(len(values), len(medians), _FLIP_BUDGET)
    probed = seeds.sample(len(values), most_rows, subject.seed, "flips")
    rows = subject.test.take(probed)
    # A forest's vote can sit exactly on the threshold, so whole predictions are compared.
    before = subject.predictor.predict(rows.X)
    flipped = np.zeros(len(rows), bool)
    for group, median in medians.items():
        edited = rows.X.copy()
        edited[:, subject.data.names.index(feature.name)] = median
        after = subject.predictor.predict_made_up(edited)
        if subject.data.classes:
            changed = decide(after, subject.threshold) != decide(before, subject.threshold)
        else:
            changed = np.abs(after - before)[:, 0] > max(_LEAST_MOVE * subject.spread, 1e-12)
        flipped |= changed & (group_of_row[probed] != group)
    return _Flips(Clusters(rows).mean(flipped).share(), int(flipped.sum()), len(rows))


def _proxies(subject: ModelUnderAudit, name: str) -> dict[str, float]:
    """Return the features that go with a column most closely in training, strongest first."""
    data = subject.data
    feature, values = column_of(data, subject.fitted, name)
    sampled = seeds.sample(len(values), _MOST_PROXY_ROWS, subject.seed, "association")
    X = np.column_stack([subject.fitted.X[sampled], values[sampled]])
    strengths = association.matrix(X, [*data.columns, feature])[-1, :-1]
    return {
        data.names[position]: min(float(strengths[position]), 1.0)
        for position in np.argsort(-strengths, kind="stable")[:_MOST_PROXIES]
        if strengths[position] >= _LEAST_PROXY_ASSOCIATION and data.names[position] != name
    }
