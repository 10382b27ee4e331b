"""Means over the external test, from as many of its rows as make them precise enough."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds

FIRST_ROWS = 256
_SMALL_SHARE = 16  # a job within this part of its budget is simply done in full


@dataclass(frozen=True)
class SampledMean:
    positions: np.ndarray
    values: np.ndarray  # [row, ...]
    mean: np.ndarray
    error: np.ndarray  # half the 95% interval for the mean over every row


def is_cheap(subject: ModelUnderAudit, rows: int, predictions_per_row: int, budget: int) -> bool:
    predictor = subject.predictor
    share = budget // _SMALL_SHARE if predictor.budgeted else budget
    return predictor.affordable_rows(rows, predictions_per_row, share) == rows


def order(subject: ModelUnderAudit) -> np.ndarray:
    """One for all methods, so that they can share predictions."""
    generator = seeds.generator(subject.seed, "order")
    return subject.shared("order", lambda: generator.permutation(len(subject.test)))


def until_precise(
    subject: ModelUnderAudit,
    most: int,
    measure: Callable[[np.ndarray], np.ndarray],
    tolerance: Callable[[np.ndarray], float],
) -> SampledMean:
    """Doubles the rows, up to `most`, until no error is above the `tolerance` for those means.

    `measure` gives values [row, ...] for positions in the test.
    """
    positions, parts, done = order(subject)[:most], [], 0
    while True:
        parts.append(measure(positions[done : (done := max(2 * done, FIRST_ROWS))]))
        found = _summed(subject, positions[:done], np.concatenate(parts))
        if done >= len(positions) or found.error.max() <= tolerance(found.mean):
            return found


def _summed(subject: ModelUnderAudit, positions: np.ndarray, values: np.ndarray) -> SampledMean:
    weights, count = subject.test.weights[positions], len(positions)
    shares, freedom = weights / weights.sum(), max(count - 1, 1)
    mean = np.tensordot(shares, values, 1)
    unseen = 1 - count / len(subject.test)
    variance = np.tensordot(shares**2, (values - mean) ** 2, 1) * unseen * count / freedom
    return SampledMean(positions, values, mean, stdtrit(freedom, 0.975) * np.sqrt(variance))
