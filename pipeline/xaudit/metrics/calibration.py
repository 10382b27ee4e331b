"""Measures calibration: whether outcomes are as frequent, or as high, as predicted.

The *level* is the mean outcome over the mean prediction. The *slope* is that of the outcome's
regression on the prediction. Both are 1 for a calibrated model. The *gaps* are observed minus
predicted within bands of rows that have similar predictions.
"""

import numpy as np
from scipy.special import expit, logit

from xaudit.core import arrays
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters, Measured, effective_count
from xaudit.metrics.records import Calibration

_BANDS = 10
_SMALLEST_PROBABILITY = 1e-6  # A probability of 0 or 1 has no log-odds.
_MAX_CONDITION_NUMBER = 1e12
_UNDEFINED = Estimate(value=np.nan, low=np.nan, high=np.nan)


def calibrate(truth: np.ndarray, probability: np.ndarray, rows: Rows) -> Calibration:
    """Return the calibration of one class's probabilities. `truth` is 1 for its rows, or else 0."""
    clusters = Clusters(rows)
    bands = _band_masks(probability, rows)
    predicted = _band_means(probability, rows, bands)
    observed = [clusters.mean(truth, band).share(tests=len(bands)) for band in bands]
    # A ratio of two rates near 1 hides any error, so the level is that of the rarer outcome:
    # having the class, or not having it.
    class_is_rarer = bool(clusters.mean(truth).value <= 0.5)
    if class_is_rarer:
        level = _level(truth, probability, clusters)
    else:
        level = _level(1 - truth, 1 - probability, clusters)
    return Calibration(
        predicted=predicted,
        observed=[share.value for share in observed],
        rows=[band.sum() for band in bands],
        slope=_logistic_slope(truth, probability, clusters),
        level=level,
        rarer=class_is_rarer,
        gaps=[
            Estimate(value=share.value - mean, low=share.low - mean, high=share.high - mean)
            for share, mean in zip(observed, predicted)
        ],
    )


def of_amounts(actual: np.ndarray, predicted: np.ndarray, rows: Rows) -> Calibration:
    """Return the calibration of a regression. A target with negative values has no level."""
    clusters = Clusters(rows)
    bands = _band_masks(predicted, rows)
    return Calibration(
        predicted=_band_means(predicted, rows, bands),
        observed=_band_means(actual, rows, bands),
        rows=[band.sum() for band in bands],
        slope=_linear_slope(actual, predicted, clusters),
        level=_level(actual, predicted, clusters) if actual.min() >= 0 else None,
        gaps=[clusters.mean(actual - predicted, band).estimate(tests=len(bands)) for band in bands],
    )


def _band_masks(predicted: np.ndarray, rows: Rows) -> list[np.ndarray]:
    """Return a mask of the rows for each band of predictions, from the lowest."""
    edges, band_of_row = arrays.quantile_bands(predicted, rows.weights, _BANDS)
    return [band_of_row == band for band in range(len(edges) + 1)]


def _band_means(values: np.ndarray, rows: Rows, bands: list[np.ndarray]) -> list[float]:
    return [np.average(values[band], weights=rows.weights[band]) for band in bands]


def _level(actual: np.ndarray, predicted: np.ndarray, clusters: Clusters) -> Estimate | None:
    """Return mean actual over mean predicted, or None unless the latter is positive."""
    expected = clusters.mean(predicted)
    if not expected.value > 0:
        return None
    level = (clusters.mean(actual) / expected).estimate()
    return level.model_copy(update={"low": max(level.low, 0.0)})


def _linear_slope(actual: np.ndarray, predicted: np.ndarray, clusters: Clusters) -> Estimate:
    """Return the least-squares slope of actual on predicted, or NaN for constant predictions."""
    if not np.ptp(predicted) > 1e-9 * np.abs(predicted).max():
        return _UNDEFINED
    centred_predicted = predicted - clusters.mean(predicted).value
    centred_actual = actual - clusters.mean(actual).value
    slope = clusters.mean(centred_predicted * centred_actual) / clusters.mean(centred_predicted**2)
    # A few far-out predictions can decide a slope, so clusters count by their leverage.
    leverage = clusters.sums(clusters.weights * centred_predicted**2)
    return Measured(slope.value, slope.influence, effective_count(leverage)).estimate()


def _logistic_slope(truth: np.ndarray, probability: np.ndarray, clusters: Clusters) -> Estimate:
    """Return the slope of a logistic regression of the outcome on the predicted log-odds.

    It is NaN where no finite slope fits best, or where the predictions hardly vary.
    """
    from sklearn.linear_model import LogisticRegression  # A cached run never loads scikit-learn.

    weights = clusters.weights
    log_odds = logit(np.clip(probability, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
    design = np.column_stack([np.ones(len(log_odds)), log_odds])
    if _are_separated(truth, log_odds) or _is_singular((design.T * weights) @ design):
        return _UNDEFINED
    regression = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    regression.fit(log_odds[:, None], truth, sample_weight=weights)
    slope = regression.coef_.item()

    # A row's influence is the gradient of its log-likelihood over the Fisher information.
    fitted = expit(regression.intercept_.item() + slope * log_odds)
    gradients = design * (weights * (truth - fitted))[:, None]
    information = (design.T * (weights * fitted * (1 - fitted))) @ design
    if _is_singular(information):
        return _UNDEFINED
    _, influence_on_slope = np.linalg.solve(information, gradients.T)
    influence = clusters.sums(influence_on_slope)
    by_class = [
        effective_count(clusters.sums(weights * is_class)) for is_class in (truth, 1 - truth)
    ]
    return Measured(slope, influence, min(by_class)).estimate()


def _are_separated(truth: np.ndarray, scores: np.ndarray) -> bool:
    """Return whether a class is absent, or no score of one class exceeds a score of the other."""
    positives = scores[truth == 1]
    negatives = scores[truth == 0]
    if not len(positives) or not len(negatives):
        return True
    return positives.min() >= negatives.max() or negatives.min() >= positives.max()


def _is_singular(matrix: np.ndarray) -> bool:
    return bool(np.linalg.cond(matrix) > _MAX_CONDITION_NUMBER)
