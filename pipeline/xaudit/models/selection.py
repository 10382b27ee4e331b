"""Scores a candidate. Nothing here is ever handed a row of the external test."""

import numpy as np

from xaudit.core.errors import DataError
from xaudit.data.preparing import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import TRAIN, VALIDATION, Rows
from xaudit.metrics import bootstrap, thresholds
from xaudit.metrics.performance import Scored, resampled
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import AnyRule, StatedThreshold
from xaudit.models.records import Candidate
from xaudit.models.settings import ModelSettings, SelectionSettings
from xaudit.models.training import Stopping, Trained, train

_RESAMPLES = 100


def score(
    spec: ModelSettings,
    data: DataSummary,
    rows: Rows,
    how: SelectionSettings,
    metric: Metric,
    stated: StatedThreshold | None,
    seed: int,
    ready: Trained | None = None,
    threads: int = 1,
) -> tuple[Candidate, dict[str, np.ndarray]]:
    """Return a candidate's held-out score, and that score on resamples which all candidates share.

    `rows` are the train and validation rows. `ready` is a fit on the train rows that need not be
    made again. A rule picks the threshold on the held-out predictions of all folds together.
    """
    folds = _folds(data, rows, how, seed)
    held_out = []
    rounds = []
    for fitting, scoring in folds:
        fold = rows.take(scoring)
        stopping = Stopping(fold, spec.early_stopping) if spec.early_stopping else None
        trained = ready or train(
            spec.type, spec.params, data, rows.take(fitting), seed, stopping, None, spec.shaping
        )
        held_out.append(Scored(fold, trained.model.predict(fold.X, threads)))
        if trained.rounds is not None:
            rounds.append(trained.rounds)

    def pick_by(rule: AnyRule) -> float:
        positions = np.concatenate([np.flatnonzero(scoring) for _, scoring in folds])
        predictions = np.concatenate([fold.predictions[:, 0] for fold in held_out])
        return thresholds.pick(rule, rows.take(positions), predictions)

    threshold = thresholds.resolve(stated, pick_by=pick_by) if data.rules.has_threshold else None
    cut = threshold.value if threshold else None
    draws = _draws(metric, held_out, cut, seed)
    fold_scores = draws[:, 0]
    if np.isnan(fold_scores).all():
        raise DataError(f"{metric.name} cannot be computed on any fold; lower selection.folds.")
    candidate = Candidate(
        params=spec.params,
        score=np.nanmean(fold_scores),
        fold_scores=fold_scores,
        rounds=round(float(np.mean(rounds))) if rounds else None,
        threshold=cut,
        threshold_source=threshold.source if threshold else None,
    )
    clusters = sum(bootstrap.effective_clusters(fold.rows, bool(data.classes)) for fold in held_out)
    # A resample on which the metric is undefined takes its fold's own score.
    filled = np.where(np.isnan(draws), draws[:, :1], draws)[~np.isnan(fold_scores)]
    return candidate, {"draws": filled.mean(axis=0), "units": np.array([clusters])}


def _draws(metric: Metric, folds: list[Scored], threshold: float | None, seed: int) -> np.ndarray:
    """Return the scores [fold, draw]: first on the fold as it is, and then on its resamples."""
    draws = []
    for number, fold in enumerate(folds):
        scorer = Scorer(fold.rows.y, fold.predictions, threshold)
        draws.append(resampled(metric, scorer, fold.rows, _RESAMPLES, seed + number))
    return np.array(draws)


def _folds(
    data: DataSummary, rows: Rows, how: SelectionSettings, seed: int
) -> list[split.FoldMasks]:
    """Return for each fold a mask of the rows to fit on, and one of the rows to score."""
    if how.method == "validation":
        return [split.FoldMasks(rows.part == TRAIN, rows.part == VALIDATION)]
    return split.class_folds(data, rows, how.folds, seed)
