"""Measures what the shifts in the inputs' distributions do to one model's predictions.

To *undo* an input's shift is to give it back its earlier distribution, with as little change to
each row as possible, and with all other inputs left alone. A number keeps its rank, and is replaced
by the earlier value of that rank. Rows leave the levels that have grown for those that have shrunk.
The shift's *effect* is how far the predictions then move.
"""

from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.drift.records import ShiftEffects
from xaudit.core import arrays, seeds
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import Predictor

MOST_PROBED_ROWS = 2000
PREDICTION_BUDGET = 100_000
_LEAST_SPREAD = 1e-12  # Predictions with a smaller standard deviation are constant.


class UndoneShift(NamedTuple):
    """How the predictions differ from those with one input's shift undone."""

    effect: float  # the root mean square difference, in standard deviations of the predictions
    mean_move: np.ndarray  # [output]: by how much the shift has raised the mean prediction
    row_move: np.ndarray  # [output]: how far it has moved a row's prediction on average, either way
    changed_decisions: float | None  # the share that it has changed; None for a regression


def measure_effects(subject: ModelUnderAudit, names: list[str]) -> ShiftEffects:
    """Return the effects of these features' shifts from the training rows to the test set."""
    most_rows = subject.predictor.affordable_rows(MOST_PROBED_ROWS, len(names), PREDICTION_BUDGET)
    rows = subject.sampled_test(most_rows, "drift").without_exposure(subject.data)
    training = subject.fitted.without_exposure(subject.data)
    test = subject.test.without_exposure(subject.data)
    positions = [subject.data.names.index(name) for name in names]
    distributions = {
        position: (training.distribution(position), test.distribution(position))
        for position in positions
    }
    undone = undo_shifts(subject.predictor, rows, distributions, subject.seed, subject.threshold)
    return ShiftEffects(moves={name: shift.effect for name, shift in undone.items()})


def undo_shifts(
    predictor: Predictor,
    rows: Rows,
    distributions: dict[int, tuple[Distribution, Distribution]],
    seed: int,
    threshold: float | None,
) -> dict[str, UndoneShift]:
    """Return, by feature, how undoing its shift alone moves the predictions for these rows.

    `distributions` has, by the position of a column, its earlier and its later distribution. The
    `rows` are a sample of the later rows.
    """
    if not distributions:
        return {}
    predictions = predictor.predict(rows.X)
    undone = {}
    for position, (earlier, later) in distributions.items():
        feature = predictor.schema.columns[position]
        generator = seeds.generator(seed, "undo", feature.name)
        X = rows.X.copy()
        if feature.has_levels:
            X[:, position] = _restored_levels(feature, X[:, position], earlier, later, generator)
        else:
            X[:, position] = _restored_numbers(X[:, position], earlier, later, generator)
        # `predict_made_up` computes the derived features anew, so that they follow the edit. If the
        # edited feature is itself a derived one, that would discard the edit.
        restored = predictor.predict(X) if feature.formula else predictor.predict_made_up(X)
        changed = None
        if predictor.schema.classes:
            is_changed = decide(predictions, threshold) != decide(restored, threshold)
            changed = float(np.average(is_changed, weights=rows.weights))
        undone[feature.name] = _compare_predictions(predictions, restored, rows.weights, changed)
    return undone


def _compare_predictions(
    predictions: np.ndarray, restored: np.ndarray, weights: np.ndarray, changed: float | None
) -> UndoneShift:
    """Return how the predictions differ from the `restored` ones. Both are [row, output]."""
    difference = predictions - restored
    root_mean_square = np.sqrt(np.average((difference**2).sum(axis=1), weights=weights))
    # A broken input can make the predictions constant, so the larger spread is the yardstick.
    spread = max(
        np.linalg.norm(arrays.weighted_sd(predictions, weights)),
        np.linalg.norm(arrays.weighted_sd(restored, weights)),
    )
    return UndoneShift(
        effect=root_mean_square / spread if spread > _LEAST_SPREAD else 0.0,
        mean_move=np.average(difference, axis=0, weights=weights),
        row_move=np.average(np.abs(difference), axis=0, weights=weights),
        changed_decisions=changed,
    )


def _restored_levels(
    feature: Feature,
    column: np.ndarray,
    earlier: Distribution,
    later: Distribution,
    generator: np.random.Generator,
) -> np.ndarray:
    """Return a column of level codes in which the levels have their earlier shares."""
    missing_code = len(feature.levels)  # Missing values are treated as one more level.

    def weight_by_code(distribution: Distribution) -> np.ndarray:
        codes = distribution.values.astype(int)
        by_level = np.bincount(codes, distribution.weights, minlength=len(feature.levels))
        return np.append(by_level, distribution.missing)

    codes = np.where(np.isnan(column), missing_code, column).astype(int)
    codes = _rebalanced(codes, weight_by_code(earlier), weight_by_code(later), generator)
    return np.where(codes == missing_code, np.nan, codes)


def _restored_numbers(
    column: np.ndarray, earlier: Distribution, later: Distribution, generator: np.random.Generator
) -> np.ndarray:
    """Return a numeric column with its earlier quantiles and its earlier share of missing ones."""
    if not len(earlier.values):
        return np.full(len(column), np.nan)
    is_missing = np.isnan(column)
    # A missing value keeps this random rank, in case it is filled in below.
    ranks = generator.random(len(column))
    if len(later.values):
        ranks[~is_missing] = _ranks(column[~is_missing], later, tie_breakers=ranks[~is_missing])

    # Whether a value is missing is rebalanced like a feature with the levels 0 (no) and 1 (yes).
    becomes_missing = _rebalanced(
        is_missing.astype(int),
        earlier_weights=np.array([earlier.weights.sum(), earlier.missing]),
        later_weights=np.array([later.weights.sum(), later.missing]),
        generator=generator,
    )
    return np.where(becomes_missing, np.nan, earlier.quantiles(ranks))


def _ranks(values: np.ndarray, distribution: Distribution, tie_breakers: np.ndarray) -> np.ndarray:
    """Return each value's rank in a distribution, from 0 to 1.

    `tie_breakers` are uniform from 0 to 1. They spread equal values over the ranks that they share.
    """
    # A distribution that was thinned to save memory can end below the highest value.
    last_position = len(distribution.values) - 1
    positions = np.minimum(np.searchsorted(distribution.values, values), last_position)
    weights = distribution.weights
    weight_below = weights.cumsum()[positions] - tie_breakers * weights[positions]
    return weight_below / weights.sum()


def _rebalanced(
    codes: np.ndarray,
    earlier_weights: np.ndarray,
    later_weights: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Return the rows' codes, with just enough changed at random to restore the earlier shares.

    The weights are by code. Rows leave the codes that have grown for those that have shrunk.
    """
    earlier_shares = earlier_weights / earlier_weights.sum()
    later_shares = later_weights / later_weights.sum()
    shortfall = np.maximum(earlier_shares - later_shares, 0)
    if not shortfall.any():
        return codes
    replacements = generator.choice(len(shortfall), len(codes), p=shortfall / shortfall.sum())
    # A row stays with a probability of its code's earlier share over its later one. If a code has
    # grown from 20% to 50%, two in five of its rows stay.
    leaves = generator.random(len(codes)) * later_shares[codes] > earlier_shares[codes]
    return np.where(leaves, replacements, codes)
