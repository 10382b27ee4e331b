"""Scores a candidate. Nothing here is ever handed a row of the external test."""

import numpy as np

from xaudit.data import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import TRAIN, VALIDATION, Rows
from xaudit.errors import DataError
from xaudit.metrics import bootstrap, thresholds
from xaudit.metrics.performance import Scored, resampled
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import ThresholdSetting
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
    threshold: ThresholdSetting,
    seed: int,
    ready: Trained | None = None,
    threads: int = 1,
) -> tuple[Candidate, dict[str, np.ndarray]]:
    """`rows` are train and validation; `ready` is a fit on train that need not be made again.

    A tuned threshold uses the held-out predictions of all folds. The arrays hold the score on
    resamples that are the same for every candidate.
    """
    held_out, rounds, folds = [], [], _folds(data, rows, how, seed)
    for fitting, scoring in folds:
        scored = rows.take(scoring)
        stopping = Stopping(scored, spec.early_stopping) if spec.early_stopping else None
        trained = ready or train(
            spec.type, spec.params, data, rows.take(fitting), seed, stopping, None, spec.shaping
        )
        held_out.append(Scored(scored, trained.model.predict(scored.X, threads)))
        rounds.append(trained.rounds)
    cut = None
    if not isinstance(threshold, float):
        every = rows.take(np.concatenate([np.flatnonzero(scoring) for _, scoring in folds]))
        scores = np.concatenate([one.predictions[:, 0] for one in held_out])
        cut = thresholds.pick(threshold, every, scores)
    elif data.rules.has_threshold:
        cut = threshold
    draws = np.array(
        [
            resampled(
                metric, Scorer(one.rows.y, one.predictions, cut), one.rows, _RESAMPLES, seed + at
            )
            for at, one in enumerate(held_out)
        ]
    )
    scores = draws[:, 0]
    if np.isnan(scores).all():
        raise DataError(f"{metric.name} cannot be computed on any fold; lower selection.folds.")
    found = [count for count in rounds if count is not None]
    candidate = Candidate(
        params=spec.params,
        score=np.nanmean(scores),
        fold_scores=scores,
        rounds=round(float(np.mean(found))) if found else None,
        threshold=cut,
    )
    units = sum(bootstrap.units(one.rows, bool(data.classes)) for one in held_out)
    filled = np.where(np.isnan(draws), draws[:, :1], draws)[~np.isnan(scores)]
    return candidate, {"draws": filled.mean(axis=0), "units": np.array([units])}


def _folds(
    data: DataSummary, rows: Rows, how: SelectionSettings, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    if how.method == "validation":
        return [(rows.part == TRAIN, rows.part == VALIDATION)]
    return split.class_folds(data, rows, how.folds, seed)
