"""Adds what a review of fair lending asks of each column that the config lists as protected.

Each judged group is compared with the *reference* group, which gets the favourable decision most
often. Without `adverse`, the positive class stands in for the adverse one.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.fairness import adjusting
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.fairness.records import GapSources, Group, Protected
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.backtesting import auc_with_error
from xaudit.metrics.by_period import probability_of
from xaudit.metrics.clusters import Z95, Clusters
from xaudit.models import training
from xaudit.models.scales import unit_of
from xaudit.models.settings import Shaping

_MOST_COMPARED_GROUPS = 12  # The largest are adjusted.
_MOST_ADJUSTED_ROWS = 200_000
_EXPLAINED_ROWS = 2000  # of each of two groups
_MOST_SOURCES = 6
_ROWS_FOR_PROXIES = 8000
_PROXY_MODEL = {"n_estimators": 60, "num_leaves": 8, "learning_rate": 0.15}


class LendingReview:
    """Measures the gaps of one model. `adverse` is the position of the unfavourable class."""

    def __init__(self, subject: ModelUnderAudit, adverse: int, controls: list[str]) -> None:
        self._subject = subject
        self._adverse = adverse
        self._is_adverse = subject.decisions == adverse
        self._clusters = Clusters(subject.test)
        self._controls = [column_of(subject.data, subject.test, name) for name in controls]

    def added_to(
        self,
        column: Protected,
        name: str,
        group_of_row: np.ndarray,
    ) -> Protected:
        """Return a column's record with its gaps."""
        names = [group.name for group in column.groups]
        if column.reference is None:
            return column
        positions = dict(zip(names, np.unique(group_of_row), strict=True))
        in_reference = group_of_row == positions[column.reference]
        largest = sorted(column.groups, key=lambda group: -group.rows)[:_MOST_COMPARED_GROUPS]
        groups = []
        for group in column.groups:
            in_group = group_of_row == positions[group.name]
            if group.judged:
                group = group.model_copy(update={"calibration": self._calibration(in_group)})
            if group.judged and group.name != column.reference:
                is_adjusted = any(other.name == group.name for other in largest)
                group = self._with_gaps(group, in_group, in_reference, is_adjusted)
            groups.append(group)
        compared = [group for group in groups if group.difference]
        lowest = min(compared, key=lambda group: group.outcome)
        in_lowest = group_of_row == positions[lowest.name]
        update = {
            "groups": groups,
            "lowest": lowest.name,
            "sources": self._sources(in_lowest, in_reference),
            "predictability": self._predictability(name, in_lowest, in_reference),
        }
        return column.model_copy(update=update)

    def _with_gaps(
        self, group: Group, in_group: np.ndarray, in_reference: np.ndarray, is_adjusted: bool
    ) -> Group:
        subject = self._subject
        mean = self._clusters.mean
        gap = mean(self._is_adverse, in_group) - mean(self._is_adverse, in_reference)
        p_value = float(gap.value == 0)
        if gap.error > 0:
            p_value = 2 * stdtr(max(gap.clusters - 1, 1), -abs(gap.value) / gap.error)

        scores = probability_of(subject.predictions, self._adverse)
        score_gap = mean(scores, in_group) - mean(scores, in_reference)
        variances = [
            mean((scores - mean(scores, members).value) ** 2, members).value
            for members in (in_group, in_reference)
        ]
        spread = np.sqrt(np.mean(variances)) or np.nan
        update: dict[str, object] = {
            "difference": gap.estimate(),
            "p_value": p_value,
            "score_difference": score_gap.estimate().transformed(lambda value: value / spread),
        }
        if self._controls and is_adjusted:
            both = np.flatnonzero(in_group | in_reference)
            both = both[seeds.sample(len(both), _MOST_ADJUSTED_ROWS, subject.seed, "controls")]
            controls = [(feature, values[both]) for feature, values in self._controls]
            sample = (subject.test.take(both), self._is_adverse[both], in_group[both], controls)
            if difference := adjusting.adjusted_difference(*sample):
                update["adjusted_difference"] = difference
                update["adjusted_odds_ratio"] = adjusting.adjusted_odds_ratio(*sample)
        return group.model_copy(update=update)

    def _calibration(self, in_group: np.ndarray) -> Estimate | None:
        """Return the group's adverse outcomes over those predicted, if both are known."""
        subject = self._subject
        if not (subject.data.probabilities and subject.has_honest_outcomes):
            return None
        observed = self._clusters.mean(subject.test.y == self._adverse, in_group)
        predicted = self._clusters.mean(
            probability_of(subject.predictions, self._adverse), in_group
        )
        if not predicted.value > 0:
            return None
        if observed.value in (0, 1):  # The delta method would give no width.
            return observed.share().transformed(lambda share: share / predicted.value)
        return (observed / predicted).estimate()

    def _sources(self, in_group: np.ndarray, in_reference: np.ndarray) -> GapSources | None:
        """Return each feature's part in the gap between two groups' scores, if SHAP is exact."""
        from xaudit.explainers.shap import attribution  # It loads numba.

        subject = self._subject
        predictor = subject.predictor
        if not attribution.has_exact_values(predictor):
            return None
        work = attribution.estimated_work(predictor, 2 * _EXPLAINED_ROWS, None)
        most_rows = max(int(_EXPLAINED_ROWS * min(1e9 / max(work, 1), 1)), MIN_ROWS)  # a second
        means = []
        for members in (in_group, in_reference):
            rows = subject.test.take(members)
            rows = rows.take(seeds.sample(len(rows), most_rows, subject.seed, "sources"))
            values = attribution.values_up_to_constant(predictor, rows.X, subject.test.X[:1])
            means.append(np.average(values, axis=0, weights=rows.weights))
        gaps = means[0] - means[1]  # [feature, output]
        if gaps.shape[1] > 1:
            towards_adverse = gaps[:, self._adverse]
        else:
            towards_adverse = gaps[:, 0] if self._adverse == 1 else -gaps[:, 0]
        largest = np.argsort(-np.abs(towards_adverse), kind="stable")[:_MOST_SOURCES]
        return GapSources(
            unit=unit_of(predictor.link, subject.data),
            total=towards_adverse.sum(),
            by_feature={subject.data.names[at]: towards_adverse[at] for at in largest},
        )

    def _predictability(
        self, name: str, in_group: np.ndarray, in_reference: np.ndarray
    ) -> Estimate | None:
        """Return the ROC AUC with which the model's other inputs tell two groups apart.

        A small booster is fitted on half of their rows, and scored on the other half.
        """
        subject = self._subject
        data = subject.data
        taken = (
            {spec.feature for spec in subject.model.card.inputs} if subject.model else data.names
        )
        inputs = set(taken) - data.with_derived([name])
        both = np.flatnonzero(in_group | in_reference)
        both = both[seeds.sample(len(both), _ROWS_FOR_PROXIES, subject.seed, "proxies")]
        rows = replace(subject.test.take(both), y=in_group[both].astype(float))
        clusters = rows.cluster_codes
        is_held_out = (seeds.generator(subject.seed, "proxies").permutation(len(rows)) % 2 == 0)[
            clusters
        ]
        halves = [rows.take(~is_held_out), rows.take(is_held_out)]
        fewest = min(np.bincount(half.y.astype(int), minlength=2).min() for half in halves)
        if not inputs or fewest < MIN_ROWS // 2:
            return None
        schema = data.scored(True).model_copy(update={"task": "binary", "classes": ["0", "1"]})
        # A feature that is derived from a dropped one would be dropped too, so its inputs stay.
        needed = inputs.union(*(data.features[input_name].made_of for input_name in inputs))
        shaping = Shaping(drop=[other for other in data.names if other not in needed])
        fitting, scoring = halves
        fit = training.train(
            "lightgbm", _PROXY_MODEL, schema, fitting, subject.seed, shaping=shaping
        )
        auc, error = auc_with_error(scoring.y, fit.model.predict(scoring.X)[:, 0], scoring.weights)
        return Estimate(value=auc, low=max(auc - Z95 * error, 0), high=min(auc + Z95 * error, 1))
