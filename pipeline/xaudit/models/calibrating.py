"""Fits and applies calibrators: curves that correct a classifier's probabilities.

A calibrator is fitted on predictions for rows that the classifier was not trained on. The method
"sigmoid" is Platt scaling, a straight line on the log-odds. The method "isotonic" is any curve
that never falls. With more than two classes, each class is calibrated against the rest, and the
results are scaled to sum to 1.
"""

import numpy as np
from scipy.special import expit

from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.models.records import Calibrator

_JUST_BELOW_ONE = 1 - 1e-12  # A probability times this is lower by more than a rounding error.
# A sigmoid calibrator clips probabilities at a distance from 0 and 1 within these limits.
_SMALLEST_FLOOR = 1e-12
_LARGEST_FLOOR = 0.01
_NO_PENALTY = 1e12  # as the inverse strength `C` of a logistic regression's penalty


def fit(method: str, rows: Rows, predictions: np.ndarray) -> list[Calibrator]:
    """Return a calibrator for each output, from held-out `predictions` [row, output] of `rows`."""
    outcomes = indicators(rows.y, predictions.shape[1])
    weights = rows.weights / rows.weights.mean()
    fit_output = _fit_isotonic if method == "isotonic" else _fit_sigmoid
    return [
        fit_output(y, probabilities, weights) for y, probabilities in zip(outcomes.T, predictions.T)
    ]


def keeping_decisions(
    calibrators: list[Calibrator], threshold: float | None
) -> tuple[list[Calibrator], float | None]:
    """Return calibrators and a new threshold under which every row keeps its decision.

    `threshold` is the model's own, or None if it decides the most likely of several classes.
    """
    if len(calibrators) > 1:
        update = {"keeps_top_class": True}
        return [calibrator.model_copy(update=update) for calibrator in calibrators], None
    if threshold is None:
        return calibrators, None
    calibrator = calibrators[0].model_copy(update={"threshold": threshold})
    return [calibrator], _apply_curve(calibrator, np.array([threshold])).item()


def apply(calibrators: list[Calibrator], probabilities: np.ndarray) -> np.ndarray:
    """Return the calibrated probabilities, in the same shape [..., output]."""
    by_output = [
        _apply_curve(calibrator, probabilities[..., output])
        for output, calibrator in enumerate(calibrators)
    ]
    calibrated = np.stack(by_output, axis=-1)
    if len(calibrators) == 1:
        return _keep_side_of_threshold(calibrators[0], probabilities, calibrated)
    calibrated = calibrated / calibrated.sum(axis=-1, keepdims=True)
    if calibrators[0].keeps_top_class:
        return _with_top_class(calibrated, probabilities.argmax(axis=-1))
    return calibrated


def _keep_side_of_threshold(
    calibrator: Calibrator, uncalibrated: np.ndarray, calibrated: np.ndarray
) -> np.ndarray:
    """Return the calibrated probabilities, each on its old side of the calibrator's threshold.

    Where the curve is flat, it would otherwise lift rows from below the threshold onto it.
    """
    if calibrator.threshold is None:
        return calibrated
    new_threshold = _apply_curve(calibrator, np.array([calibrator.threshold]))
    if_positive = np.maximum(calibrated, new_threshold)
    if_negative = np.minimum(calibrated, new_threshold * _JUST_BELOW_ONE)
    return np.where(uncalibrated >= calibrator.threshold, if_positive, if_negative)


def _with_top_class(probabilities: np.ndarray, top_class: np.ndarray) -> np.ndarray:
    """Return the nearest probabilities in which each row's `top_class` is the most likely.

    That class and those that have overtaken it share their probability equally. With the first as
    the top class, (0.3, 0.5, 0.2) becomes (0.4, just below 0.4, 0.2).
    """
    is_top = np.arange(probabilities.shape[-1]) == top_class[..., None]
    # With the top class first and the others in falling order, the running mean rises for as long
    # as a class has overtaken it. So the largest running mean is the shared probability.
    order = np.argsort(np.where(is_top, -np.inf, -probabilities), axis=-1)
    running_totals = np.take_along_axis(probabilities, order, axis=-1).cumsum(axis=-1)
    running_means = running_totals / np.arange(1, running_totals.shape[-1] + 1)
    shared = running_means.max(axis=-1, keepdims=True)
    return np.where(is_top, shared, np.minimum(probabilities, shared * _JUST_BELOW_ONE))


def _apply_curve(calibrator: Calibrator, probabilities: np.ndarray) -> np.ndarray:
    """Return the calibrator's curve at these probabilities of its class."""
    if calibrator.knots:
        on_curve = np.interp(probabilities, *calibrator.knots)
        return np.clip(on_curve, calibrator.floor, 1 - calibrator.floor)
    log_odds = _log_odds(probabilities, calibrator.floor)
    return expit(calibrator.slope * log_odds + calibrator.intercept)


def _log_odds(probabilities: np.ndarray, floor: float) -> np.ndarray:
    """Return the log-odds of the probabilities, after moving them `floor` away from 0 and 1."""
    # scipy's `logit` rounds differently, which could flip a stored model's decision at a tie.
    clipped = np.clip(probabilities, floor, 1 - floor)
    return np.log(clipped) - np.log1p(-clipped)


def _fit_sigmoid(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Calibrator:
    """Return the straight line on the log-odds that best predicts the outcomes `y`, 0 or 1."""
    from sklearn.linear_model import LogisticRegression  # It is slow to import.

    # A forest may predict 0 or 1, which have no log-odds. Such a prediction is moved inwards, by
    # half the distance at which the most extreme other prediction lies from 0 or 1.
    distances = np.minimum(probabilities, 1 - probabilities)
    floor = (distances[distances > 0] / 2).min(initial=_LARGEST_FLOOR)
    floor = max(floor, _SMALLEST_FLOOR)

    # Platt's softened targets keep the slope finite even if the classes are separated.
    positives = y.sum()
    negatives = (1 - y).sum()
    targets = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    # A soft target is fitted by entering its row once for each class, with those weights.
    regression = LogisticRegression(C=_NO_PENALTY, solver="newton-cholesky", tol=1e-10).fit(
        np.tile(_log_odds(probabilities, floor), 2)[:, None],
        np.repeat([1, 0], len(y)),
        sample_weight=np.r_[weights * targets, weights * (1 - targets)],
    )
    slope = regression.coef_.item()
    if slope <= 0:  # A calibrator must never reverse the ranking, so this one is constant.
        base_rate = np.average(targets, weights=weights)
        return Calibrator(floor=floor, slope=0, intercept=np.log(base_rate / (1 - base_rate)))
    return Calibrator(floor=floor, slope=slope, intercept=regression.intercept_.item())


def _fit_isotonic(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Calibrator:
    """Return the never-falling curve that best predicts the outcomes `y`, 0 or 1."""
    from sklearn.isotonic import IsotonicRegression  # It is slow to import.

    regression = IsotonicRegression().fit(probabilities, y, sample_weight=weights)
    knots = (regression.X_thresholds_.tolist(), regression.y_thresholds_.tolist())
    # By Laplace's rule of succession, n rows cannot justify a probability below 1 / (n + 2).
    return Calibrator(floor=1 / (len(y) + 2), knots=knots)
