"""Scores a candidate. Nothing here is ever handed a row of the external test."""

import numpy as np

from xaudit.data import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import TRAIN, VALIDATION, Rows
from xaudit.errors import DataError
from xaudit.metrics.ranking import best_threshold
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.models.records import Candidate
from xaudit.models.settings import ModelSettings, SelectionSettings
from xaudit.models.training import Stopping, Trained, train


def score(
    spec: ModelSettings,
    data: DataSummary,
    rows: Rows,
    how: SelectionSettings,
    metric: Metric,
    threshold: float | str,
    seed: int,
    ready: Trained | None = None,
    threads: int = 1,
) -> Candidate:
    """`rows` are train and validation; `ready` is a fit on train that need not be made again.

    A tuned threshold uses the held-out predictions of all folds.
    """
    held_out, rounds = [], []
    for fitting, scoring in _folds(data, rows, how, seed):
        scored = rows.take(scoring)
        stopping = Stopping(scored, spec.early_stopping) if spec.early_stopping else None
        trained = ready or train(spec.type, spec.params, data, rows.take(fitting), seed, stopping)
        held_out.append((scored.y, trained.model.predict(scored.X, threads), scored.weights))
        rounds.append(trained.rounds)
    cut = None
    if isinstance(threshold, str):
        y, predictions, weights = map(np.concatenate, zip(*held_out))
        cut = best_threshold(threshold, y, predictions[:, 0], weights)
    elif data.rules.has_threshold:
        cut = threshold
    scores = [Scorer(y, p, cut).value(metric, w) for y, p, w in held_out]
    if np.isnan(scores).all():
        raise DataError(f"{metric.name} cannot be computed on any fold; lower selection.folds.")
    found = [count for count in rounds if count is not None]
    return Candidate(
        params=spec.params,
        score=np.nanmean(scores),
        fold_scores=scores,
        rounds=round(float(np.mean(found))) if found else None,
        threshold=cut,
    )


def _folds(
    data: DataSummary, rows: Rows, how: SelectionSettings, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    if how.method == "validation":
        return [(rows.part == TRAIN, rows.part == VALIDATION)]
    folds = split.folds(rows, how.folds, data.split_method == "time", bool(data.classes), seed)
    for fitting, _ in folds:
        for code, name in enumerate(data.classes):
            if code not in rows.y[fitting]:
                raise DataError(
                    f"The class {name!r} is missing from a fold; lower selection.folds."
                )
    return folds
