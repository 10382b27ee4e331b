"""Measures the gap between two groups' decisions that is left after legitimate factors.

Those factors, the *controls*, are named under `checks.controls`. The adjusted difference is the
group's coefficient in a least-squares regression of the decisions on the group and the controls. A
cut-off makes decisions anything but linear in a number, so each number enters as a line that bends
at its quantiles. The odds ratio is that of a logistic regression on the controls as they are.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters, Measured, critical_value, effective_count

Control = tuple[Feature, np.ndarray]

_MOST_LEVELS = 50  # Rarer ones are taken together.
_MOST_BENDS = 9
_ROWS_PER_BEND = 60
_ROWS_PER_TERM = 5  # With fewer, nothing is adjusted.
_LEAST_OVERLAP = 0.01  # The controls must leave this share of the group's variance unexplained.
_NEWTON_STEPS = 40
_SETTLED = 1e-8


def adjusted_difference(
    rows: Rows, is_adverse: np.ndarray, in_group: np.ndarray, controls: Sequence[Control]
) -> Estimate | None:
    """Return the group's excess in the rate of adverse decisions over the other rows.

    It is None if the rows are too few, or if the controls alone tell the two groups apart.
    """
    bends = min(len(rows) // (_ROWS_PER_BEND * len(controls)), _MOST_BENDS)
    terms = _terms(controls, bends)
    if len(rows) < _ROWS_PER_TERM * terms.shape[1]:
        return None
    clusters = Clusters(rows)
    weights = clusters.weights
    # The coefficient is the slope between what the controls leave unexplained of each.
    both = np.column_stack([in_group, is_adverse]).astype(float)
    root = np.sqrt(weights)[:, None]
    solution, _, rank, _ = np.linalg.lstsq(root * terms, root * both)
    group, adverse = (both - terms @ solution).T
    spread = weights @ group**2
    if spread < _LEAST_OVERLAP * (weights @ (in_group - np.average(in_group, None, weights)) ** 2):
        return None
    slope = weights @ (group * adverse) / spread
    correction = np.sqrt(len(rows) / (len(rows) - rank - 1))
    influence = clusters.sums(weights * group * (adverse - slope * group)) / spread * correction
    return Measured(slope, influence, effective_count(clusters.sums(weights * group**2))).estimate()


def adjusted_odds_ratio(
    rows: Rows, is_adverse: np.ndarray, in_group: np.ndarray, controls: Sequence[Control]
) -> Estimate | None:
    """Return the group's odds of an adverse decision over the other rows', or None if infinite.

    That is so where a cut-off on a control, or the group itself, separates the decisions.
    """
    X = np.column_stack([in_group, _terms(controls, bends=0)])
    clusters = Clusters(rows)
    weights = clusters.weights
    coefficients = np.zeros(X.shape[1])
    for _ in range(_NEWTON_STEPS):
        probabilities = expit(X @ coefficients)
        variances = weights * probabilities * (1 - probabilities)
        inverse = np.linalg.pinv(X.T @ (variances[:, None] * X), hermitian=True)
        residuals = weights * (is_adverse - probabilities)
        step = inverse @ (residuals @ X)
        coefficients += step
        # A level with only one decision never settles, and does not need to.
        if abs(step[0]) < _SETTLED and np.abs(variances * (X @ step)).sum() < _SETTLED * len(X):
            break
    else:
        return None
    if min(variances[in_group].sum(), variances[~in_group].sum()) < 0.5:
        return None  # Hardly one of a group's decisions is in any doubt.
    error = np.linalg.norm(clusters.sums(residuals * (X @ inverse[0])))
    half_width = critical_value(clusters.count) * error
    value, low, high = np.exp(coefficients[0] + np.array([0, -half_width, half_width]))
    return Estimate(value=value, low=low, high=high)


def _terms(controls: Sequence[Control], bends: int) -> np.ndarray:
    """Return a constant and the controls' terms [row, term]. A number gets so many bends."""
    columns = [np.ones(len(controls[0][1]))]
    for feature, values in controls:
        is_missing = np.isnan(values)
        present = values[~is_missing]
        if is_missing.any():
            columns.append(is_missing)
        if not len(present) or np.ptp(present) == 0:
            continue
        levels, counts = np.unique(present, return_counts=True)
        if feature.has_levels:
            commonest_first = levels[np.argsort(-counts, kind="stable")]
            # The commonest level needs no term, unless rare ones are left to share the constant.
            first = int(len(levels) <= _MOST_LEVELS)
            columns += [values == level for level in commonest_first[first:_MOST_LEVELS]]
            continue
        standard = np.where(is_missing, 0, (values - present.mean()) / present.std())
        knots = np.unique(np.quantile(standard[~is_missing], np.linspace(0, 1, bends + 2)))[1:-1]
        columns += [standard, *(np.maximum(standard - knot, 0) for knot in knots)]
    return np.column_stack(columns)
