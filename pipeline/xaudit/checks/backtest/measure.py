"""Measures the backtest of one period: its grades, its ranking, and the migration into it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import ndtr

from xaudit.analysis.schema.periods import GradeOutcome, Migration, Period, RankingTest
from xaudit.core.records import Estimate, Value
from xaudit.explainers.tables.grades import grade_of
from xaudit.metrics import backtesting
from xaudit.metrics.clusters import Z95, effective_count
from xaudit.metrics.performance import Scored

AnyPeriod = TypeVar("AnyPeriod", bound=Period)


class Snapshot(NamedTuple):
    """The scores of one period's rows that have an id, from the earliest row."""

    start: Value  # of the period
    ids: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Backtest:
    """What every period of one model is held against."""

    edges: list[float]  # the scores that divide the grades
    has_probabilities: bool
    development_auc: Estimate | None  # None if no honest one is known

    def added_to(self, period: AnyPeriod, scored: Scored, labelled: Scored | None) -> AnyPeriod:
        """Return the period with its backtest. `labelled` has those of its rows with a label."""
        grade_count = len(self.edges) + 1
        weights = scored.rows.weights
        by_grade = np.bincount(grade_of(self.edges, scored.predictions[:, 0]), weights, grade_count)
        update: dict[str, object] = {
            "concentration": backtesting.concentration_index(by_grade / weights.sum())
        }
        if labelled:
            grades = grade_of(self.edges, labelled.predictions[:, 0])
            update |= {
                "grades": [self._outcome(labelled, grades == at) for at in range(grade_count)],
                "portfolio": self._outcome(labelled, grades >= 0),
                "ranking": self._ranking(labelled),
            }
        return period.model_copy(update=update)

    def migration(self, before: Snapshot, after: Snapshot) -> Migration | None:
        """Return how the ids of both periods moved between grades, or None if they share none."""
        # Of several rows with one id, the first is taken, so each period is read from its end.
        _, in_before, in_after = np.intersect1d(
            before.ids[::-1], after.ids[::-1], return_indices=True
        )
        if not len(in_before):
            return None
        counts = np.zeros((len(self.edges) + 1,) * 2, int)
        moves = (
            grade_of(self.edges, before.scores[::-1][in_before]),
            grade_of(self.edges, after.scores[::-1][in_after]),
        )
        np.add.at(counts, moves, 1)
        return Migration(
            since=before.start,
            counts=counts.tolist(),
            upper_bandwidth=backtesting.upper_bandwidth(counts),
            lower_bandwidth=backtesting.upper_bandwidth(counts[::-1, ::-1]),
        )

    def _outcome(self, labelled: Scored, is_member: np.ndarray) -> GradeOutcome:
        weights = labelled.rows.weights[is_member]
        y = labelled.rows.y[is_member]
        total = weights.sum() or np.nan  # An empty grade gets NaN for its rates.
        predicted = weights @ labelled.predictions[is_member, 0] / total
        observed = weights @ y / total
        test = (predicted, observed, effective_count(weights))
        is_tested = self.has_probabilities and len(y) > 0
        return GradeOutcome(
            rows=len(y),
            events=y.sum(),
            predicted=predicted,
            observed=observed,
            p_value=backtesting.jeffreys_p_value(*test) if is_tested else np.nan,
            light=backtesting.traffic_light(*test) if is_tested else None,
        )

    def _ranking(self, labelled: Scored) -> RankingTest | None:
        then = self.development_auc
        auc, error = auc_of(labelled)
        if then is None or not error > 0:
            return None
        loss = then.value - auc
        error_of_both = math.hypot(error, (then.high - then.low) / (2 * Z95))
        return RankingTest(
            development=then.value,
            auc=auc,
            standard_error=error,
            statistic=loss / error,
            p_value=ndtr(-loss / error),
            p_value_of_both=ndtr(-loss / error_of_both),
        )


def auc_of(scored: Scored) -> tuple[float, float]:
    """Return the ROC AUC of some labelled rows, and DeLong's standard error."""
    return backtesting.auc_with_error(scored.rows.y, scored.predictions[:, 0], scored.rows.weights)
