"""Scores a candidate. Nothing here is ever handed a row of the external test."""

import numpy as np

from xaudit.config.schema import Model, Selection
from xaudit.data import split
from xaudit.data.rows import TRAIN, VALIDATION, Rows
from xaudit.errors import DataError
from xaudit.evaluate.metrics import Scorer, best_threshold
from xaudit.models.training import Stopping, Trained, train
from xaudit.results.data import DataSummary
from xaudit.results.models import Candidate


def score(
    spec: Model,
    data: DataSummary,
    rows: Rows,
    how: Selection,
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
    elif data.task == "binary":
        cut = threshold
    scores = [Scorer(data.task, y, p, cut).value(how.metric, w) for y, p, w in held_out]
    if np.isnan(scores).all():
        raise DataError(f"{how.metric} cannot be computed on any fold; lower selection.folds.")
    found = [count for count in rounds if count is not None]
    return Candidate(
        params=spec.params,
        score=np.nanmean(scores),
        fold_scores=scores,
        rounds=round(float(np.mean(found))) if found else None,
        threshold=cut,
    )


def _folds(
    data: DataSummary, rows: Rows, how: Selection, seed: int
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
