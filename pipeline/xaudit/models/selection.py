"""Scores one candidate, which is one combination of a model's parameters, on held-out rows.

The held-out rows are the validation part, or the folds of a cross-validation of the train and
validation parts. Nothing here is ever handed a row of the test set.

Each candidate is also scored on bootstrap resamples of those rows. All candidates get the same
resamples, so the difference between any two has a paired interval.
"""

from typing import NamedTuple

import numpy as np

from xaudit.core.errors import DataError
from xaudit.core.store.cache import Arrays
from xaudit.data.preparing import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import TRAIN, VALIDATION, Rows
from xaudit.metrics import bootstrap, thresholds
from xaudit.metrics.performance import Scored, resampled
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import AnyRule, StatedThreshold, Threshold
from xaudit.models.records import Candidate
from xaudit.models.settings import ModelSettings, SelectionSettings
from xaudit.models.training import StoppingRows, Trained, train

_RESAMPLES = 100


class _FoldMasks(NamedTuple):
    """For each row, whether a fold's model is fitted on it, and whether that model scores it."""

    is_training: np.ndarray
    is_held_out: np.ndarray


def score(
    spec: ModelSettings,
    data: DataSummary,
    rows: Rows,
    settings: SelectionSettings,
    metric: Metric,
    stated_threshold: StatedThreshold | None,
    seed: int,
    finished_fit: Trained | None = None,
    threads: int = 1,
) -> tuple[Candidate, Arrays, Trained]:
    """Return the candidate `spec.params` with its score, arrays to compare it by, and its last fit.

    `rows` are the train and validation rows. `finished_fit` is this candidate's fit on the train
    rows, if it exists already and the validation part is what is held out.

    The array "draws" holds the score, and then the score on each resample. The array "units"
    holds the effective number of independent rows or clusters that were held out. The arrays
    "positions" and "predictions" hold those rows' places among `rows`, and what was predicted.
    """
    folds = _make_folds(data, rows, settings, seed)
    held_out = []
    rounds = []
    for fold in folds:
        held_out_rows = rows.take(fold.is_held_out)
        trained = finished_fit or _train_fold(spec, data, rows, fold, seed)
        held_out.append(Scored(held_out_rows, trained.model.predict(held_out_rows.X, threads)))
        if trained.rounds is not None:
            rounds.append(trained.rounds)

    positions = np.concatenate([np.flatnonzero(fold.is_held_out) for fold in folds])
    predictions = np.concatenate([scored.predictions for scored in held_out])

    threshold = None
    if data.rules.has_threshold:
        threshold = _resolve_threshold(stated_threshold, rows, positions, predictions)
    threshold_value = threshold.value if threshold else None

    draws = _score_with_resamples(metric, held_out, threshold_value, seed)
    fold_scores = draws[:, 0]
    if np.isnan(fold_scores).all():
        raise DataError(f"{metric.name} cannot be computed on any fold; lower selection.folds.")
    candidate = Candidate(
        params=spec.params,
        score=np.nanmean(fold_scores),
        fold_scores=fold_scores,
        rounds=round(float(np.mean(rounds))) if rounds else None,
        threshold=threshold_value,
        threshold_source=threshold.source if threshold else None,
    )
    clusters = sum(bootstrap.effective_clusters(fold.rows, bool(data.classes)) for fold in held_out)
    arrays = {
        "draws": _mean_over_folds(draws),
        "units": np.array([clusters]),
        "positions": positions,
        "predictions": predictions,
    }
    return candidate, arrays, trained


def _make_folds(
    data: DataSummary, rows: Rows, settings: SelectionSettings, seed: int
) -> list[_FoldMasks]:
    """Return the folds of a cross-validation, or the one fold of train against validation."""
    if settings.method == "validation":
        return [_FoldMasks(rows.part == TRAIN, rows.part == VALIDATION)]
    return [_FoldMasks(*masks) for masks in split.class_folds(data, rows, settings.folds, seed)]


def _train_fold(
    spec: ModelSettings, data: DataSummary, rows: Rows, fold: _FoldMasks, seed: int
) -> Trained:
    """Fit the candidate on a fold's training rows. Any early stopping uses its held-out rows."""
    stopping = None
    if spec.early_stopping:
        stopping = StoppingRows(rows.take(fold.is_held_out), patience=spec.early_stopping)
    training_rows = rows.take(fold.is_training)
    return train(spec.type, spec.params, data, training_rows, seed, stopping, shaping=spec.shaping)


def _resolve_threshold(
    stated: StatedThreshold | None, rows: Rows, positions: np.ndarray, predictions: np.ndarray
) -> Threshold | None:
    """Return the candidate's threshold. A rule picks it on all held-out predictions together."""

    def pick_by(rule: AnyRule) -> float:
        return thresholds.pick(rule, rows.take(positions), predictions[:, 0])

    return thresholds.resolve(stated, pick_by=pick_by)


def _score_with_resamples(
    metric: Metric, held_out: list[Scored], threshold: float | None, seed: int
) -> np.ndarray:
    """Return the scores [fold, draw]: first on the fold as it is, and then on its resamples."""
    draws = []
    for number, fold in enumerate(held_out):
        scorer = Scorer(fold.rows.y, fold.predictions, threshold)
        draws.append(resampled(metric, scorer, fold.rows, _RESAMPLES, seed + number))
    return np.array(draws)


def _mean_over_folds(draws: np.ndarray) -> np.ndarray:
    """Return the mean of the scores [fold, draw] over the folds on which the metric is defined.

    A resample on which the metric is undefined takes the score of its whole fold.
    """
    fold_scores = draws[:, 0]
    filled = np.where(np.isnan(draws), fold_scores[:, None], draws)
    return filled[~np.isnan(fold_scores)].mean(axis=0)
