"""Corrects an estimator's probabilities by what it predicted for rows that it had not seen."""

import numpy as np

from xaudit.core import arrays
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.models.records import Calibrator

_JUST_BELOW = 1 - 1e-12


def fit(method: str, rows: Rows, predictions: np.ndarray) -> list[Calibrator]:
    """Each class against the rest."""
    truth, weights = indicators(rows.y, predictions.shape[1]), rows.weights / rows.weights.mean()
    one = _isotonic if method == "isotonic" else _sigmoid
    return [one(y, own, weights) for y, own in zip(truth.T, predictions.T)]


def keeping_decisions(
    calibrators: list[Calibrator], threshold: float | None
) -> tuple[list[Calibrator], float | None]:
    """Return calibrators and a threshold under which every row keeps its decision.

    `threshold` is the model's own, or None if it decides the most likely of several classes.
    """
    if len(calibrators) > 1:
        kept = {"keeps_top_class": True}
        return [calibrator.model_copy(update=kept) for calibrator in calibrators], None
    if threshold is None:
        return calibrators, None
    calibrator = calibrators[0].model_copy(update={"threshold": threshold})
    return [calibrator], _mapped(calibrator, np.array([threshold])).item()


def apply(calibrators: list[Calibrator], probabilities: np.ndarray) -> np.ndarray:
    """Return the calibrated probabilities, in the same shape [..., output]."""
    by_class = [
        _mapped(calibrator, probabilities[..., position])
        for position, calibrator in enumerate(calibrators)
    ]
    calibrated = np.stack(by_class, axis=-1)
    first = calibrators[0]
    if len(calibrators) > 1:
        calibrated = calibrated / calibrated.sum(axis=-1, keepdims=True)
        if first.keeps_top_class:
            return _with_top_class(calibrated, probabilities.argmax(axis=-1))
    elif first.threshold is not None:
        # A flat stretch of the curve must not lift rows from below the threshold onto it.
        cut = _mapped(first, np.array([first.threshold]))
        below = np.minimum(calibrated, cut * _JUST_BELOW)
        return np.where(probabilities >= first.threshold, np.maximum(calibrated, cut), below)
    return calibrated


def _with_top_class(probabilities: np.ndarray, top_class: np.ndarray) -> np.ndarray:
    """Return the nearest probabilities in which each row's `top_class` is the most likely.

    That class and those that have overtaken it share their probability equally.
    """
    is_top = np.arange(probabilities.shape[-1]) == top_class[..., None]
    top_first = np.argsort(np.where(is_top, -np.inf, -probabilities), axis=-1)
    totals = np.take_along_axis(probabilities, top_first, axis=-1).cumsum(axis=-1)
    shared = (totals / np.arange(1, totals.shape[-1] + 1)).max(axis=-1, keepdims=True)
    return np.where(is_top, shared, np.minimum(probabilities, shared * _JUST_BELOW))


def _mapped(calibrator: Calibrator, probability: np.ndarray) -> np.ndarray:
    if calibrator.knots:
        return np.clip(
            np.interp(probability, *calibrator.knots), calibrator.floor, 1 - calibrator.floor
        )
    log_odds = _log_odds(probability, calibrator.floor)
    return arrays.sigmoid(calibrator.slope * log_odds + calibrator.intercept)


def _log_odds(probability: np.ndarray, floor: float) -> np.ndarray:
    clipped = np.clip(probability, floor, 1 - floor)
    return np.log(clipped) - np.log1p(-clipped)


def _sigmoid(y: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> Calibrator:
    from sklearn.linear_model import LogisticRegression

    # A forest's 0 and 1 have no log-odds, so they go halfway to the nearest other value.
    margins = np.minimum(probability, 1 - probability)
    floor = max(margins[margins > 0].min(initial=0.02) / 2, 1e-12)
    # Platt's softened targets keep the slope finite where the classes are separated.
    events, rest = y.sum(), (1 - y).sum()
    soft = np.where(y == 1, (events + 1) / (events + 2), 1 / (rest + 2))
    line = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(
        np.tile(_log_odds(probability, floor), 2)[:, None],
        np.repeat([1, 0], len(y)),
        np.r_[weights * soft, weights * (1 - soft)],
    )
    if line.coef_.item() <= 0:  # it must never turn the ranking round
        share = np.average(soft, weights=weights)
        return Calibrator(floor=floor, slope=0, intercept=np.log(share / (1 - share)))
    return Calibrator(floor=floor, slope=line.coef_.item(), intercept=line.intercept_.item())


def _isotonic(y: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> Calibrator:
    from sklearn.isotonic import IsotonicRegression

    steps = IsotonicRegression().fit(probability, y, sample_weight=weights)
    knots = steps.X_thresholds_.tolist(), steps.y_thresholds_.tolist()
    return Calibrator(floor=1 / (len(y) + 2), knots=knots)
