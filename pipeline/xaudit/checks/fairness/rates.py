"""Compares how often the groups of a protected column get a decision."""

from typing import NamedTuple

import numpy as np

from xaudit.checks.fairness.records import Fairness, Group, Protected
from xaudit.core.records import Estimate
from xaudit.data.records import Schema
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Clusters, ratio_of_shares
from xaudit.metrics.performance import Scored


class _Ratios(NamedTuple):
    reference: int  # the group with the highest rate
    by_group: dict[int, Estimate]  # each group's rate over that


class GroupRates:
    """Measures the groups' rates of decisions in one sample, which needs no labels."""

    def __init__(
        self,
        data: Schema,
        sample: Scored,
        threshold: float | None,
        adverse: int | None,
        comparisons: int,
    ) -> None:
        """`comparisons` is the number of protected columns, times that of a run's samples."""
        self._data = data
        self._adverse = adverse
        self._comparisons = comparisons
        self.clusters = Clusters(sample.rows)
        # With two classes and no `adverse`, either decision may be the favourable one.
        self._is_unstated = adverse is None and data.rules.has_threshold
        self._has_decision = self._is_unstated or adverse is not None
        if self._has_decision:
            uncounted = 1 if self._is_unstated else adverse
            self._outcome = decide(sample.predictions, threshold) != uncounted
        else:
            self._outcome = sample.predictions.max(axis=1)

    def of_column(
        self, names: list[str], group_of_row: np.ndarray, most_judged: int | None = None
    ) -> Protected:
        """Return a column's groups with their rates, and without their errors, flips or proxies."""
        rows = np.bincount(group_of_row, minlength=len(names))
        largest = np.sort(np.argsort(-rows, kind="stable")[:most_judged])
        judged = [group for group in largest.tolist() if rows[group] >= MIN_ROWS]
        ratios = self._ratios(self._outcome, group_of_row, judged) if self._has_decision else None
        outcomes = self.means(self._outcome, group_of_row)
        groups = [
            Group(
                name=names[group],
                rows=rows[group],
                judged=group in judged,
                outcome=outcomes[group],
                ratio=ratios.by_group.get(group) if ratios else None,
            )
            for group in np.flatnonzero(rows).tolist()
        ]
        column = Protected(groups=groups, reference=names[ratios.reference] if ratios else None)
        if not self._data.rules.has_threshold:
            return column
        other = self._ratios(~self._outcome, group_of_row, judged)
        if other is None:
            return column
        behind = [group for group in judged if group != other.reference]
        lowest = min(behind, key=lambda group: other.by_group[group].high)
        return column.model_copy(
            update={
                "other_way": other.by_group[lowest],
                "other_way_groups": (names[lowest], names[other.reference]),
            }
        )

    def record(self, columns: dict[str, Protected]) -> Fairness:
        """Return the record of these columns, which says what decision their rates are of."""
        classes = [self._data.class_name(name) for name in self._data.classes]
        if self._is_unstated:
            return Fairness(favourable=None, columns=columns, decisions=(classes[0], classes[1]))
        if self._adverse is None:
            return Fairness(favourable=None, columns=columns)
        if len(classes) == 2:
            return Fairness(favourable=classes[1 - self._adverse], columns=columns)
        return Fairness(favourable=f"not {classes[self._adverse]}", columns=columns)

    def means(
        self, values: np.ndarray, group_of_row: np.ndarray, counted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each group's weighted mean over its `counted` rows, or NaN if it has none."""
        weights = self.clusters.weights
        if counted is not None:
            weights = np.where(counted, weights, 0)
        totals = np.bincount(group_of_row, weights)
        return np.bincount(group_of_row, weights * values) / np.where(totals > 0, totals, np.nan)

    def _ratios(
        self, decided: np.ndarray, group_of_row: np.ndarray, judged: list[int]
    ) -> _Ratios | None:
        """Return each group's rate over the highest, or None if no two can be compared."""
        if len(judged) < 2:
            return None
        rates = self.means(decided, group_of_row)
        # The rounding keeps a last digit from choosing between two equal rates.
        reference = max(judged, key=lambda group: round(rates[group], 12))
        if not rates[reference] > 0:
            return None
        # The reference is picked after the fact, so any pair might have been compared.
        tests = self._comparisons * len(judged) * (len(judged) - 1) // 2
        highest = self.clusters.mean(decided, group_of_row == reference)
        by_group = {reference: Estimate(value=1, low=1, high=1)}
        for group in judged:
            if group != reference:
                rate = self.clusters.mean(decided, group_of_row == group)
                by_group[group] = ratio_of_shares(rate, highest, tests)
        return _Ratios(reference, by_group)
