"""Measures how an audited model treats the groups of each protected column.

The groups' rates of decisions come from `rates.py`, which monitoring uses too. An audit adds:

- each group's errors, and their *gaps* to those of all the other rows;
- *flips*: the rows whose decision changes if they are given another group's value, all else equal;
- *proxies*: the features that are associated with the protected column.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.fairness.groups import column_of, groups_of
from xaudit.checks.fairness.lending import LendingReview
from xaudit.checks.fairness.rates import GroupRates
from xaudit.checks.fairness.records import (
    LEAST_STORED_ASSOCIATION,
    MOST_PROXY_ROWS,
    Fairness,
    Group,
    Intersection,
)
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
# A regression's prediction flips if it moves by this share of the predictions' standard deviation.
_LEAST_MOVE = 0.01
_ROUNDING_ERROR = 1e-12
_MOST_PROXIES = 6
_MOST_PAIRS = 10
_MOST_JOINT_GROUPS = 30  # The largest are judged.


class _RowErrors(NamedTuple):
    """One kind of error, such as false positives, for each row of the test set."""

    values: np.ndarray
    # Whether the row can have this error. Only a negative row can be a false positive, for example.
    applies: np.ndarray


class _Flips(NamedTuple):
    """How many rows flipped. The defaults stand for a column in which no flip can be tried."""

    share: Estimate | None = None
    flipped_rows: int = 0
    probed_rows: int = 0


def measure(
    subject: ModelUnderAudit,
    protected: list[str],
    bands: dict[str, list[str]],
    adverse: int | None,
    listed: Sequence[str] = (),
    controls: Sequence[str] = (),
) -> Fairness:
    """Return each protected column's groups, with their rates, errors, flips and proxies.

    `bands` has, for some numeric columns, the values at which their groups start. `adverse` is the
    position of the unfavourable class, or None if the config names none. Only the columns
    that the config has `listed` get the review of fair lending, with these `controls`.
    """
    data = subject.data
    test = Scored(subject.test, subject.predictions)
    rates = GroupRates(data, test, subject.threshold, adverse, comparisons=len(protected))
    errors = _errors_by_name(subject) if subject.has_honest_outcomes else {}
    position = 1 if adverse is None and data.rules.has_threshold else adverse
    review = None if position is None else LendingReview(subject, position, list(controls))
    columns = {}
    groupings = {}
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
        if review and name in listed:
            columns[name] = review.added_to(columns[name], name, group_of_row)
            groupings[name] = (names, group_of_row)
    update = {"controls": list(controls), "intersections": list(_intersections(rates, groupings))}
    return rates.record(columns).model_copy(update=update)


def _intersections(
    rates: GroupRates, groupings: dict[str, tuple[list[str], np.ndarray]]
) -> Iterator[Intersection]:
    """Yield the rates for pairs of columns, given each one's names of groups and rows' groups."""
    for first, second in itertools.islice(itertools.combinations(groupings, 2), _MOST_PAIRS):
        first_names, first_groups = groupings[first]
        second_names, second_groups = groupings[second]
        pairs, group_of_row = np.unique(
            first_groups * len(second_names) + second_groups, return_inverse=True
        )
        names = [
            f"{first_names[one]} and {second_names[other]}"
            for one, other in zip(*np.divmod(pairs, len(second_names)))
        ]
        column = rates.of_column(names, group_of_row, _MOST_JOINT_GROUPS)
        if column.reference:
            judged = [group for group in column.groups if group.judged]
            yield Intersection(features=(first, second), groups=judged, reference=column.reference)


def _errors_by_name(subject: ModelUnderAudit) -> dict[str, _RowErrors]:
    """Return the kinds of error that suit the task, by the names that the report gives them."""
    y = subject.test.y
    weights = subject.test.weights
    every_row = np.ones(len(y), bool)
    if subject.data.amounts:
        # A group with a higher rate has larger absolute errors by chance, so the sign is kept.
        predicted = subject.predictions[:, 0]
        overestimate = (predicted - y) / (np.average(predicted, weights=weights) or 1)
        return {"overestimate relative to the mean": _RowErrors(overestimate, every_row)}
    if not subject.data.classes:
        absolute_errors = np.abs(y - subject.predictions[:, 0])
        relative_errors = absolute_errors / (np.average(absolute_errors, weights=weights) or 1)
        return {"absolute error relative to the whole": _RowErrors(relative_errors, every_row)}
    is_wrong = subject.decisions != y
    if subject.data.task == "multiclass":
        return {"error rate": _RowErrors(is_wrong, every_row)}
    return {
        "false positive rate": _RowErrors(is_wrong, applies=y == 0),
        "false negative rate": _RowErrors(is_wrong, applies=y == 1),
    }


def _with_errors(
    groups: list[Group],
    group_of_row: np.ndarray,
    errors: dict[str, _RowErrors],
    rates: GroupRates,
    protected_columns: int,
) -> list[Group]:
    """Return the groups with their mean errors, and the judged ones with their gaps too.

    `groups` has an entry for each distinct value of `group_of_row`, in rising order.
    """
    judged_groups = sum(group.judged for group in groups)
    tests = protected_columns * len(errors) * judged_groups
    means_by_error = {
        name: rates.means(error.values, group_of_row, error.applies)
        for name, error in errors.items()
    }
    completed = []
    for group, position in zip(groups, np.unique(group_of_row), strict=True):
        mean_errors = {name: float(means[position]) for name, means in means_by_error.items()}
        gaps = {}
        if group.judged:
            gaps = _gaps(group_of_row == position, errors, rates.clusters, tests)
        completed.append(group.model_copy(update={"errors": mean_errors, "gaps": gaps}))
    return completed


def _gaps(
    in_group: np.ndarray, errors: dict[str, _RowErrors], clusters: Clusters, tests: int
) -> dict[str, Estimate]:
    """Return a group's mean error minus the other rows', for each error that has enough rows.

    The intervals are widened so that `tests` such intervals hold at once with 95% confidence.
    """
    gaps = {}
    for name, error in errors.items():
        inside = error.applies & in_group
        outside = error.applies & ~in_group
        if min(inside.sum(), outside.sum()) >= MIN_ROWS:
            gap = clusters.mean(error.values, inside) - clusters.mean(error.values, outside)
            gaps[name] = gap.estimate(tests)
    return gaps


def _flips(
    subject: ModelUnderAudit, feature: Feature, values: np.ndarray, group_of_row: np.ndarray
) -> _Flips:
    """Return how many rows' outcomes change when they are given any other group's median value."""
    can_be_set = feature.name in subject.data.features and not feature.formula
    is_column_of_scores = subject.model is not None and not subject.model.card.can_predict
    if not can_be_set or is_column_of_scores:
        return _Flips()
    medians = _medians_of_largest_groups(values, group_of_row)
    most_rows = subject.predictor.affordable_rows(len(values), len(medians), _FLIP_BUDGET)
    probed = seeds.sample(len(values), most_rows, subject.seed, "flips")
    rows = subject.test.take(probed)
    # A forest's vote can sit exactly on the threshold, where the last digit decides. So the rows
    # are scored again here, by the same code as their edited copies.
    before = subject.predictor.predict(rows.X)
    flipped = np.zeros(len(rows), bool)
    for group, median in medians.items():
        edited = rows.X.copy()
        edited[:, subject.data.names.index(feature.name)] = median
        after = subject.predictor.predict_made_up(edited)
        is_in_another_group = group_of_row[probed] != group
        flipped |= is_in_another_group & _outcome_changes(subject, before, after)
    return _Flips(Clusters(rows).mean(flipped).share(), int(flipped.sum()), len(rows))


def _medians_of_largest_groups(values: np.ndarray, group_of_row: np.ndarray) -> dict[int, float]:
    """Return the median of each of the largest groups, except the group of missing values.

    A median is never interpolated, so it is a value that some row of the group has.
    """
    largest_first = np.argsort(-np.bincount(group_of_row), kind="stable")
    medians = {}
    for group in largest_first[:_MOST_FLIP_GROUPS]:
        rising = np.sort(values[group_of_row == group])
        if len(rising) and not np.isnan(rising[0]):
            medians[group] = rising[len(rising) // 2]
    return medians


def _outcome_changes(subject: ModelUnderAudit, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return for each row whether two predictions give other decisions, or differ notably."""
    if subject.data.classes:
        return decide(after, subject.threshold) != decide(before, subject.threshold)
    least_move = max(_LEAST_MOVE * subject.spread, _ROUNDING_ERROR)
    return np.abs(after - before)[:, 0] > least_move


def _proxies(subject: ModelUnderAudit, name: str) -> dict[str, float]:
    """Return the features that are most associated with a column in training, strongest first."""
    data = subject.data
    feature, values = column_of(data, subject.fitted, name)
    sampled = seeds.sample(len(values), MOST_PROXY_ROWS, subject.seed, "association")
    # The protected column goes last, so its associations are the matrix's last row.
    X = np.column_stack([subject.fitted.X[sampled], values[sampled]])
    strengths = association.matrix(X, [*data.columns, feature])[-1, :-1]
    proxies = {}
    for position in np.argsort(-strengths, kind="stable")[:_MOST_PROXIES]:
        if strengths[position] >= LEAST_STORED_ASSOCIATION and data.names[position] != name:
            proxies[data.names[position]] = min(float(strengths[position]), 1.0)
    return proxies
