"""The values, row by row, whose mean over a segment of the rows shows that the model is weak there.

Such a *signal* averages zero in any segment where all is well. There are two sorts:

- A *residual* is the outcome minus the prediction. A mean far from zero either way is a bias.
- A rival's *lead* is how much smaller another model's squared error is. Only a high mean matters.

What holds for the rows as a whole is taken out of both, since other checks report it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators, row_losses
from xaudit.metrics.performance import Scored

_SCORE_BANDS = 20
_MOST_OUTPUTS = 5
# The residuals' standard deviation counts as at least this share of the target's. Beside tiny
# residuals, a harmless bias would look large.
_LEAST_RESIDUAL_SD = 0.2
_LEAST_PROBABILITY = 1e-6  # The logit of 0 or 1 would be infinite.
_LEAST_AMOUNT = 1e-12


@dataclass(frozen=True)
class Signals:
    """Some signals of some rows. The residuals come before any rivals' leads."""

    values: np.ndarray  # [row, signal]
    variances: np.ndarray  # [row, signal]: an estimate of each value's variance

    def take(self, rows: np.ndarray) -> "Signals":
        """Return the signals of the rows that these positions, or this mask, select."""
        return Signals(self.values[rows], self.variances[rows])


def largest_outputs(data: Schema, rows: Rows) -> list[int]:
    """Return the columns of the predictions to look at: all, or those of the largest classes."""
    largest_first = np.argsort(-indicators(rows.y, len(data.outputs)).sum(axis=0), kind="stable")
    return sorted(largest_first[:_MOST_OUTPUTS].tolist())


def yardstick_of_bias(residuals: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> float:
    """Return the standard deviation of the residuals, in which a segment's bias is measured."""
    residual_sd = np.sqrt(np.average(residuals**2, weights=weights))
    return float(max(residual_sd, _LEAST_RESIDUAL_SD * arrays.weighted_sd(outcome, weights)))


def residual_signals(data: Schema, scored: Scored, outputs: list[int]) -> Signals:
    """Return a residual for each of these columns of the predictions."""
    rows = scored.rows
    outcomes = indicators(rows.y, len(data.outputs))
    values = []
    variances = []
    for output in outputs:
        outcome = outcomes[:, output]
        predicted = scored.predictions[:, output]
        if not data.probabilities:
            predicted = _observed_share_by_band(predicted, outcome, rows.weights)
        # These are the ways in which a wrong calibration level or slope shows in the residuals.
        trends = [np.ones(len(predicted)), (predicted - predicted.mean()) / (predicted.std() or 1)]
        if data.classes:
            predicted = np.clip(predicted, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            # A small change of the level or slope in log-odds moves a probability by these.
            sensitivity = predicted * (1 - predicted)
            trends += [sensitivity, sensitivity * logit(predicted)]
        residuals = _without_trends(outcome - predicted, np.column_stack(trends), rows.weights)
        values.append(residuals)
        expected_variances = _expected_variances(data, rows, predicted, residuals)
        variances.append(_blended_variances(residuals, expected_variances))
    return Signals(np.column_stack(values), np.column_stack(variances))


def with_rivals_leads(
    residuals: Signals, scored: Scored, rivals_predictions: list[np.ndarray]
) -> Signals:
    """Return the residuals followed by each rival's lead. Each rival predicts [row, output]."""
    y = scored.rows.y
    weights = scored.rows.weights
    squared_errors = row_losses("mse", y, scored.predictions)
    mean_squared_error = np.average(squared_errors, weights=weights) or 1
    values = [residuals.values]
    variances = [residuals.variances]
    for predictions in rivals_predictions:
        lead = squared_errors - row_losses("mse", y, predictions)
        # A rival that wins everywhere is the baseline check's to report. So its overall lead is
        # taken off, from each row in proportion to that row's error.
        overall_lead = max(np.average(lead, weights=weights), 0)
        lead = lead - squared_errors * overall_lead / mean_squared_error
        values.append(lead)
        variances.append(_blended_variances(lead, np.mean(lead**2)))
    return Signals(np.column_stack(values), np.column_stack(variances))


def variances_of_amounts(data: Schema, rows: Rows, predicted: np.ndarray) -> np.ndarray:
    """Return the variance that the target's distribution implies for each row's count or amount.

    A Tweedie variance is dispersion × mean ** power / weight. The dispersion is estimated from the
    squared residuals of all the rows.
    """
    unit_variances = np.maximum(predicted, _LEAST_AMOUNT) ** data.power
    weighted_squared_error = np.sum(rows.weights * (rows.y - predicted) ** 2)
    return unit_variances * weighted_squared_error / unit_variances.sum() / rows.weights


def _observed_share_by_band(
    scores: np.ndarray, outcome: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a probability for each score: the share of the outcome among similar scores."""
    _, band_of_row = arrays.quantile_bands(scores, weights, _SCORE_BANDS)
    shares = np.bincount(band_of_row, weights * outcome) / np.bincount(band_of_row, weights)
    return shares[band_of_row]


def _without_trends(residuals: np.ndarray, trends: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the residuals less their weighted least-squares fit on `trends`, [row, trend]."""
    root_weights = np.sqrt(weights)
    coefficients = np.linalg.lstsq(trends * root_weights[:, None], residuals * root_weights)[0]
    return residuals - trends @ coefficients


def _expected_variances(
    data: Schema, rows: Rows, predicted: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Return the variance that each row's residual would have if the model were right."""
    if data.amounts:
        return variances_of_amounts(data, rows, predicted)
    if data.classes:
        return predicted * (1 - predicted)
    return np.full(len(residuals), np.mean(residuals**2))


def _blended_variances(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the mean of each value's square and its expected variance.

    By the squares alone, a segment without any event would look certain. By the expectation alone,
    a segment that is merely noisier would look biased.
    """
    return (values**2 + expected) / 2
