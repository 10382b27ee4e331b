"""Approximates a piece of one feature's term by a straight line, and bounds the line's error.

An additive model's margin, or raw score, is a sum of one term for each feature. The programme in
`linear_programme.py` can only hold straight lines, so it needs one for every range of values that
a number may move to. Positions are whole numbers of ticks, where a tick is one unit of the
feature's last decimal.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.explainers.counterfactuals.problem import value_of_tick
from xaudit.models.additive import Additive

_MAX_SAMPLES = 2049
# A term that bends in more places than this is taken to be a curve, and is cut into equal parts.
_MAX_KINKS = 64
_PARTS_OF_A_CURVE = 4


@dataclass(frozen=True)
class LinearPiece:
    """The straight line through the two ends of a piece of a term."""

    start: np.ndarray  # [output]: the term at the piece's first tick
    slope: np.ndarray  # [output]: its rise per tick
    # [sample, output]: how far the term may lie above the line, or None if the term is straight
    deviations: np.ndarray | None = None
    kinks: tuple[int, ...] = ()  # the ticks at which the piece is best cut into straighter ones


def fit_piece(
    predictor: Additive, column: int, ticks_per_unit: float, first_tick: int, last_tick: int
) -> LinearPiece:
    """Return the line for a column's term from one tick to another, both included.

    A long piece is only sampled. Between two sampled ticks, the term is assumed to stay between
    its values at those two.
    """
    tick_count = last_tick - first_tick + 1
    sample_count = min(2 if predictor.straight else _MAX_SAMPLES, tick_count)
    ticks = np.linspace(first_tick, last_tick, sample_count).round()
    terms = predictor.term(column, value_of_tick(ticks, ticks_per_unit))  # [sample, output]
    slope = (terms[-1] - terms[0]) / max(last_tick - first_tick, 1)
    line = terms[0] + (ticks - first_tick)[:, None] * slope

    deviations = terms - line
    rounding_error = predictor.precision * np.abs(terms).max()
    if np.abs(deviations).max() <= rounding_error:
        return LinearPiece(terms[0], slope)
    if sample_count < tick_count:
        # Between two samples, the term may have either one's value anywhere along the line.
        deviations = np.vstack([deviations, terms[1:] - line[:-1], terms[:-1] - line[1:]])
    return LinearPiece(terms[0], slope, deviations, _kinks(ticks, terms, rounding_error))


def _kinks(ticks: np.ndarray, terms: np.ndarray, rounding_error: float) -> tuple[int, ...]:
    """Return the sampled ticks at which the slope of the terms [sample, output] changes."""
    steps = np.diff(ticks)
    slopes = np.diff(terms, axis=0) / steps[:, None]
    slope_changes = np.abs(np.diff(slopes, axis=0)).max(axis=1)
    kinks = ticks[1:-1][slope_changes > rounding_error / steps[0]]
    if len(kinks) > _MAX_KINKS:
        kinks = np.linspace(ticks[0], ticks[-1], _PARTS_OF_A_CURVE + 1)[1:-1]
    return tuple(kinks.astype(int).tolist())
