"""Estimates a mean over the test set from as few of its rows as make it precise enough.

Explainers such as partial dependence average a costly value over the test rows. Here the rows are
put in a random order, and the sample is doubled until the mean's 95% interval is narrow enough.
The interval is for the mean over all test rows, so it has no width once they are all used.

A budget is the largest number of predictions that an explainer may ask the model for.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds

FIRST_ROWS = 256  # The size of the first sample.
# Work that needs no more than a sixteenth of its budget is too little to be worth sampling.
_CHEAP_BUDGET_DIVISOR = 16
_UPPER_PROBABILITY = 0.975  # This is the upper end of a two-sided 95% interval.


@dataclass(frozen=True)
class SampledMean:
    """A weighted mean over a sample of the test rows. A row's value may be an array."""

    positions: np.ndarray  # The sampled rows' positions in the test.
    values: np.ndarray  # [sampled row, ...]
    mean: np.ndarray  # [...]
    error: np.ndarray  # [...]: half the width of the 95% interval for the mean over all test rows.


def is_cheap(subject: ModelUnderAudit, rows: int, predictions_per_row: int, budget: int) -> bool:
    """Return whether `rows` rows cost so little that all should be used, without sampling."""
    predictor = subject.predictor
    # A predictor that is not `budgeted` is a fast path, which is limited by its estimated time.
    allowance = budget // _CHEAP_BUDGET_DIVISOR if predictor.budgeted else budget
    return predictor.affordable_rows(rows, predictions_per_row, allowance) == rows


def order(subject: ModelUnderAudit) -> np.ndarray:
    """Return the positions of the test rows in the random order in which they are sampled.

    All explainers use the same order, so that they can share predictions.
    """
    generator = seeds.generator(subject.seed, "order")
    return subject.shared("order", lambda: generator.permutation(len(subject.test)))


def until_precise(
    subject: ModelUnderAudit,
    max_rows: int,
    measure: Callable[[np.ndarray], np.ndarray],
    tolerance: Callable[[np.ndarray], float],
) -> SampledMean:
    """Return the mean of a value over a sample of the test rows.

    The sample is doubled until the mean is precise, or the sample has `max_rows` rows.
    `measure` returns the values [row, ...] for some positions in the test, and gets each row once.
    `tolerance` returns the largest error that is acceptable, given the mean so far.
    """
    positions = order(subject)[:max_rows]
    batches = []
    start = 0
    end = FIRST_ROWS
    while True:
        batches.append(measure(positions[start:end]))
        estimate = _estimate_mean(subject, positions[:end], np.concatenate(batches))
        if end >= len(positions) or estimate.error.max() <= tolerance(estimate.mean):
            return estimate
        start = end
        end *= 2


def _estimate_mean(
    subject: ModelUnderAudit, positions: np.ndarray, values: np.ndarray
) -> SampledMean:
    """Return the weighted mean of the sampled rows' values, with its error by Student's t."""
    weights = subject.test.weights[positions]
    shares = weights / weights.sum()
    mean = np.tensordot(shares, values, 1)

    row_count = len(positions)
    degrees_of_freedom = max(row_count - 1, 1)
    finite_population_correction = 1 - row_count / len(subject.test)
    weighted_squares = np.tensordot(shares**2, (values - mean) ** 2, 1)
    variance = weighted_squares * finite_population_correction * row_count / degrees_of_freedom
    critical_value = stdtrit(degrees_of_freedom, _UPPER_PROBABILITY)
    return SampledMean(positions, values, mean, critical_value * np.sqrt(variance))
