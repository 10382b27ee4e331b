"""Averages the predictions over the test set at each point of a grid.

This is the core of partial dependence. A grid is given as an `Edit`, which sets some columns of
every row to each point in turn. If predictions are cheap, every row is used. Otherwise rows are
sampled until the average is precise enough, or until the budget of predictions is spent.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.models.predictor import Edit

# The sampling error that a curve may keep, as a share of the predictions' standard deviation.
TOLERANCE = 0.03


@dataclass(frozen=True)
class AverageCurve:
    """The mean prediction at each point of a grid."""

    mean: np.ndarray  # [point, output]
    rows: int  # how many rows it is the mean of
    error: float | None = None  # the largest 95% sampling error, if rows were sampled as needed


def mean_prediction(subject: ModelUnderAudit) -> np.ndarray:
    """Return the weighted mean prediction [output] on the test set as it is."""
    return np.average(subject.predictions, axis=0, weights=subject.test.weights)


def average_curves(
    subject: ModelUnderAudit, edits: list[Edit], max_rows: int, budget: int
) -> list[AverageCurve]:
    """Return a curve for each edit, from up to `max_rows` rows and about `budget` predictions."""
    row_count = min(max_rows, len(subject.test))
    predictions_per_row = sum(len(edit.index) for edit in edits)
    if not sampling.is_cheap(subject, row_count, predictions_per_row, budget):
        affordable_rows = subject.predictor.affordable_rows(row_count, predictions_per_row, budget)
        return [_sampled_average(subject, edit, affordable_rows) for edit in edits]

    # Equal rows are predicted only once, and count by their summed weight.
    rows = subject.sampled_test(row_count, "pdp")
    distinct_rows, distinct_index = arrays.distinct_rows(rows.X)
    shares = np.bincount(distinct_index, rows.weights) / rows.weights.sum()
    predictions_by_edit = subject.predictor.what_if(distinct_rows, edits)
    return [AverageCurve(shares @ predictions, row_count) for predictions in predictions_by_edit]


def row_curves(subject: ModelUnderAudit, edit: Edit, positions: np.ndarray) -> np.ndarray:
    """Return the predictions [point, row, output] for the test rows at `positions`.

    `positions` must be a slice of `sampling.order`, the random order in which rows are sampled.
    Partial dependence and ICE both ask for the first slice, so its predictions are cached.
    """

    def predict() -> np.ndarray:
        return next(subject.predictor.what_if(subject.test.X[positions], [edit]))

    is_first_slice = positions[0] == sampling.order(subject)[0]
    if not is_first_slice:
        return predict()
    cache_key = (tuple(edit.columns), edit.table.tobytes(), len(positions))
    return subject.shared(cache_key, predict)


def _sampled_average(subject: ModelUnderAudit, edit: Edit, max_rows: int) -> AverageCurve:
    """Return an estimate of the curve, from as few rows as bring its error within `TOLERANCE`.

    The mean of the unedited predictions is known exactly. Only the change from a row's unedited
    prediction is therefore estimated, which varies much less between rows than the prediction does.
    """

    def changes(positions: np.ndarray) -> np.ndarray:
        """Return how the edit changes these rows' predictions, as [row, point, output]."""
        by_point = row_curves(subject, edit, positions) - subject.predictions[positions]
        return by_point.swapaxes(0, 1)

    tolerance = TOLERANCE * subject.spread
    sample = sampling.until_precise(subject, max_rows, changes, lambda means: tolerance)
    mean = sample.mean + mean_prediction(subject)
    if subject.data.classes and subject.data.probabilities:
        mean = np.clip(mean, 0, 1)
    largest_error = float(sample.error.max())
    return AverageCurve(mean, len(sample.positions), error=largest_error or None)
