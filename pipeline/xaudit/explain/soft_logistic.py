"""Logistic regression with probabilities as labels, which scikit-learn only takes as extra rows."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from xaudit import arrays

_INVERSE_PENALTY = 100
_MOST_NEWTON_UNKNOWNS = 600
_MOST_STEPS, _SETTLED = 100, 1e-7


def fit(design: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> LogisticRegression:
    """`targets` is [row, class], or the positive class alone."""
    small = design.shape[1] * targets.shape[1] <= _MOST_NEWTON_UNKNOWNS
    model = LogisticRegression(C=_INVERSE_PENALTY)
    if small:  # the usual tolerance leaves a rare level's coefficient wrong in its third digit
        model.set_params(solver="newton-cholesky", tol=_SETTLED)
    weights = weights / weights.mean()
    if small and targets.shape[1] == 1:
        found = _newton(design, targets[:, 0], weights)
        model.classes_, model.coef_, model.intercept_ = np.arange(2), found[None, :-1], found[-1:]
        return model
    shares = np.hstack([1 - targets, targets]) if targets.shape[1] == 1 else targets
    return model.fit(  # each row stands once per class, weighted by its probability
        np.tile(design, (shares.shape[1], 1)),
        np.repeat(np.arange(shares.shape[1]), len(design)),
        sample_weight=(shares.T * weights).ravel(),
    )


def _newton(design: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The slopes, then the intercept, which has no penalty."""
    design = np.vstack([design.T, np.ones(len(design))]).T
    penalty = np.append(np.full(design.shape[1] - 1, 1 / _INVERSE_PENALTY), 0)

    def loss(point: np.ndarray) -> float:
        margin = design @ point
        return weights @ (np.logaddexp(0, margin) - targets * margin) + penalty @ point**2 / 2

    point, scaled = np.zeros(len(penalty)), np.empty_like(design)
    for _ in range(_MOST_STEPS):
        fitted = arrays.sigmoid(design @ point)
        gradient = (weights * (fitted - targets)) @ design + penalty * point
        np.multiply(design, np.sqrt(weights * fitted * (1 - fitted))[:, None], out=scaled)
        step = np.linalg.solve(scaled.T @ scaled + np.diag(penalty + 1e-12), gradient)
        if gradient @ step <= _SETTLED * len(design):
            return point - step
        before = loss(point)
        while loss(point - step) > before:
            step /= 2
        point -= step
    raise ArithmeticError("the logistic surrogate did not converge")
