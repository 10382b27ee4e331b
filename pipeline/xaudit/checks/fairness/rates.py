"""Compares how often the groups of a protected column get a decision, in audits and in monitoring.

The rates are those of the *counted decision*: any but the `adverse` class, or the first of two
classes if the config names no adverse one. Each group's rate is divided by that of the *reference*
group, which has the highest rate. Under the four-fifths rule, that ratio must be at least 0.8.

A regression has no decision to count, and nor has a multiclass task without `adverse`. Their
groups get a mean prediction, and no ratio.
"""

from typing import NamedTuple

import numpy as np

from xaudit.checks.fairness.records import Fairness, Group, Protected
from xaudit.core.records import Estimate
from xaudit.data.records import Schema
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Clusters, ratio_of_shares
from xaudit.metrics.performance import Scored

_COMPARED_DECIMALS = 12  # Rounding errors must not choose between two equal rates.


class _Ratios(NamedTuple):
    """The ratios of the groups' rates of one decision. Groups are known by their positions."""

    reference: int  # the group with the highest rate
    by_group: dict[int, Estimate]  # each judged group's rate over that of the reference


class GroupRates:
    """Measures the groups' rates of decisions in one sample of scored rows. It needs no labels."""

    def __init__(
        self,
        data: Schema,
        sample: Scored,
        threshold: float | None,
        adverse: int | None,
        comparisons: int,
    ) -> None:
        """Take the sample's decisions at the `threshold`.

        `adverse` is the position of the unfavourable class, or None. `comparisons` is the number of
        protected columns, with which the intervals widen.
        """
        self._data = data
        self._adverse = adverse
        self._comparisons = comparisons
        self.clusters = Clusters(sample.rows)
        # With two classes and no `adverse`, either decision may be the favourable one.
        self._either_may_be_favourable = adverse is None and data.rules.has_threshold
        self._counts_a_decision = self._either_may_be_favourable or adverse is not None
        # A row's outcome is whether it gets the counted decision, or else its highest prediction.
        if self._either_may_be_favourable:
            self._outcomes = decide(sample.predictions, threshold) == 0
        elif adverse is not None:
            self._outcomes = decide(sample.predictions, threshold) != adverse
        else:
            self._outcomes = sample.predictions.max(axis=1)

    def of_column(
        self, names: list[str], group_of_row: np.ndarray, most_judged: int | None = None
    ) -> Protected:
        """Return a column's groups with their rates, and without their errors, flips or proxies.

        `group_of_row` has each row's position in `names`. A group is judged if it has enough rows,
        and is among the `most_judged` largest where that is given. Empty groups are left out.
        """
        rows_by_group = np.bincount(group_of_row, minlength=len(names))
        largest = np.argsort(-rows_by_group, kind="stable")[:most_judged].tolist()
        judged = [group for group in sorted(largest) if rows_by_group[group] >= MIN_ROWS]
        ratios = None
        if self._counts_a_decision:
            ratios = self._ratios(self._outcomes, group_of_row, judged)
        mean_outcomes = self.means(self._outcomes, group_of_row)
        groups = [
            Group(
                name=names[group],
                rows=rows_by_group[group],
                judged=group in judged,
                outcome=mean_outcomes[group],
                ratio=ratios.by_group.get(group) if ratios else None,
            )
            for group in np.flatnonzero(rows_by_group).tolist()
        ]
        column = Protected(groups=groups, reference=names[ratios.reference] if ratios else None)
        if self._data.rules.has_threshold:
            return self._with_other_decision(column, names, group_of_row, judged)
        return column

    def record(self, columns: dict[str, Protected]) -> Fairness:
        """Return the record of these columns, which says of what decision their rates are."""
        classes = [self._data.class_name(name) for name in self._data.classes]
        if self._either_may_be_favourable:
            return Fairness(favourable=None, columns=columns, decisions=(classes[0], classes[1]))
        if self._adverse is None:
            return Fairness(favourable=None, columns=columns)
        if len(classes) == 2:
            return Fairness(favourable=classes[1 - self._adverse], columns=columns)
        return Fairness(favourable=f"not {classes[self._adverse]}", columns=columns)

    def means(
        self, values: np.ndarray, group_of_row: np.ndarray, included: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each group's weighted mean of its rows' values, or NaN for a group without rows.

        If `included` is given, only the rows that it marks are averaged.
        """
        weights = self.clusters.weights
        if included is not None:
            weights = np.where(included, weights, 0)
        total_weights = np.bincount(group_of_row, weights)
        weighted_sums = np.bincount(group_of_row, weights * values)
        return weighted_sums / np.where(total_weights > 0, total_weights, np.nan)

    def _with_other_decision(
        self, column: Protected, names: list[str], group_of_row: np.ndarray, judged: list[int]
    ) -> Protected:
        """Return the column with `other_way` set, for the decision that is not the counted one.

        Of the groups' ratios for that decision, it is the one whose interval has the lowest top.
        """
        ratios = self._ratios(~self._outcomes, group_of_row, judged)
        if ratios is None:
            return column
        compared = [group for group in judged if group != ratios.reference]
        lowest = min(compared, key=lambda group: ratios.by_group[group].high)
        return column.model_copy(
            update={
                "other_way": ratios.by_group[lowest],
                "other_way_groups": (names[lowest], names[ratios.reference]),
            }
        )

    def _ratios(
        self, gets_decision: np.ndarray, group_of_row: np.ndarray, judged: list[int]
    ) -> _Ratios | None:
        """Return each judged group's rate of a decision over the highest such rate.

        It returns None if fewer than two groups are judged, or none of them gets the decision.
        """
        if len(judged) < 2:
            return None
        rates = self.means(gets_decision, group_of_row)
        reference = max(judged, key=lambda group: round(rates[group], _COMPARED_DECIMALS))
        if not rates[reference] > 0:
            return None
        # The reference is picked after the fact, so the intervals allow for every pair of groups.
        pairs = len(judged) * (len(judged) - 1) // 2
        tests = self._comparisons * pairs
        reference_rate = self.clusters.mean(gets_decision, group_of_row == reference)
        by_group = {reference: Estimate(value=1, low=1, high=1)}
        for group in judged:
            if group != reference:
                rate = self.clusters.mean(gets_decision, group_of_row == group)
                by_group[group] = ratio_of_shares(rate, reference_rate, tests)
        return _Ratios(reference, by_group)
