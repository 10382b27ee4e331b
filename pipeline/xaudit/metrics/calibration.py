"""Whether predicted probabilities come true as often as they say."""

import numpy as np

from xaudit import arrays
from xaudit.data.rows import Rows
from xaudit.metrics.records import Calibration
from xaudit.records import Estimate

_BINS = 10
_CLIP = 1e-6


def calibrate(truth: np.ndarray, probability: np.ndarray, rows: Rows) -> Calibration:
    edges = arrays.quantiles(probability, rows.weights, np.arange(1, _BINS) / _BINS)
    _, bin_of = np.unique(np.searchsorted(edges, probability), return_inverse=True)
    mass = np.bincount(bin_of, rows.weights)
    return Calibration(
        predicted=np.bincount(bin_of, rows.weights * probability) / mass,
        observed=np.bincount(bin_of, rows.weights * truth) / mass,
        rows=np.bincount(bin_of).tolist(),
        slope=_slope(truth, probability, rows),
    )


def _slope(truth: np.ndarray, probability: np.ndarray, rows: Rows) -> Estimate:
    """Logistic regression of the outcome on the predicted log-odds, with a clustered interval."""
    undefined = Estimate(value=np.nan, low=np.nan, high=np.nan)
    clipped = np.clip(probability, _CLIP, 1 - _CLIP)
    logit = np.log(clipped / (1 - clipped))
    if np.ptp(truth) == 0 or logit[truth == 1].min() >= logit[truth == 0].max():
        return undefined  # the classes are separated, so the slope is infinite
    design, beta = np.column_stack([np.ones(len(logit)), logit]), np.zeros(2)
    for _ in range(100):
        fitted = arrays.sigmoid(design @ beta)
        scores = design * (rows.weights * (truth - fitted))[:, None]
        information = (design.T * (rows.weights * fitted * (1 - fitted))) @ design
        if np.linalg.cond(information) > 1e12:
            return undefined
        step = np.linalg.solve(information, scores.sum(axis=0))
        beta += step
        if np.abs(step).max() < 1e-10:
            break
    else:
        return undefined
    by_unit = np.bincount(rows.units, np.linalg.solve(information, scores.T)[1])
    reach = 1.959964 * np.sqrt((by_unit**2).sum())
    return Estimate(value=beta[1], low=beta[1] - reach, high=beta[1] + reach)
