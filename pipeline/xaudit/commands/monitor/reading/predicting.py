"""Scores one batch of new rows with the audited model.

A tree model scores a large batch through the tree kernels, which are xaudit's own compiled routines
for walking trees. That about halves the time to monitor a large month. The kernels' predictions are
used only if the model itself agrees with them on a sample of the batch.
"""

import numpy as np

from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.core import seeds
from xaudit.data.records import DataSummary
from xaudit.metrics.by_row import decide
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor

_FEWEST_ROWS_FOR_KERNELS = 50_000  # With fewer, loading the kernels takes longer than it saves.
_VERIFIED_ROWS = 1000
_TOLERANCE = 1e-9  # The kernels add the trees in another order, so their last digits may differ.


def predict(job: ScoringJob, batch_data: DataSummary, X: np.ndarray) -> np.ndarray:
    """Return the model's predictions [row, output] for a batch.

    `batch_data` describes the batch, and has any levels and decimals that the audit did not meet.
    Rows with such a value need the model opened with that description. The others take the faster
    way.
    """
    has_new_value = _has_new_value(job.data, batch_data, X)
    if not has_new_value.any():
        return _predict_known_values(job, X)
    model_with_new_levels = job.open_model(batch_data)
    if has_new_value.all():
        return model_with_new_levels.predict(X)
    predictions = np.empty((len(X), len(batch_data.outputs)))
    predictions[has_new_value] = model_with_new_levels.predict(X[has_new_value])
    predictions[~has_new_value] = _predict_known_values(job, X[~has_new_value])
    return predictions


def _has_new_value(audited: DataSummary, batch_data: DataSummary, X: np.ndarray) -> np.ndarray:
    """Return for each row whether it has a value that the audit's description does not cover."""
    has_new_value = np.zeros(len(X), bool)
    for in_audit, in_batch, column in zip(audited.columns, batch_data.columns, X.T):
        if len(in_batch.levels) > len(in_audit.levels):
            has_new_value |= column >= len(in_audit.levels)  # New levels get the next codes.
        elif in_batch.raw != in_audit.raw:
            # `raw` says how to write a number as text again, for a model that takes the file's own
            # values. A batch changes it if its numbers have more decimals than the audit's had.
            # The audit's description would round those, so no row may be scored by it.
            has_new_value[:] = True
    return has_new_value


def _predict_known_values(job: ScoringJob, X: np.ndarray) -> np.ndarray:
    """Return the predictions for rows without new levels, by the kernels where that pays."""
    model = job.open_model(job.data)
    if len(X) < _FEWEST_ROWS_FOR_KERNELS or model.takes_frames:
        return model.predict(X)
    verified_rows = seeds.sample(len(X), _VERIFIED_ROWS, job.seed, "verified")
    expected = model.predict(X[verified_rows])
    kernel = job.memo("kernel", lambda: _tree_kernel(model, X[verified_rows], expected))
    if kernel is None:
        return model.predict(X)
    predictions = kernel.predict(X)
    if not np.allclose(predictions[verified_rows], expected, rtol=_TOLERANCE, atol=1e-12):
        return model.predict(X)
    if job.threshold is not None:
        # Where a last digit could change the decision, the model itself has the say.
        if_lower = decide(predictions - _TOLERANCE, job.threshold)
        if_higher = decide(predictions + _TOLERANCE, job.threshold)
        is_close = if_lower != if_higher
        # `Model.predict` accepts an empty matrix, which this nearly always is.
        predictions[is_close] = model.predict(X[is_close])
    return predictions


def _tree_kernel(model: Model, X: np.ndarray, predictions: np.ndarray) -> Predictor | None:
    """Return the kernel that gives the model's `predictions` for X, or None if none may be used."""
    # These modules load numba, which a run with only small batches never needs.
    from xaudit.models.fast_path import choose
    from xaudit.models.tree_predictor import TreePredictor

    predictor, _ = choose(model, X, predictions)
    if not isinstance(predictor, TreePredictor):
        return None
    # A forest's votes often tie, and ties count in the ranking metrics. Adding the votes in another
    # order would break those ties. The link of a classifier that averages votes is the identity.
    averages_votes = bool(model.schema.classes) and predictor.link == "identity"
    return None if averages_votes else predictor
