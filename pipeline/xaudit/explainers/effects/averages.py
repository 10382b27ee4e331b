"""Mean predictions along grids: over every row where that is cheap, and else from a sample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.models.predictor import Edit

TOLERANCE = 0.03  # of the predictions' standard deviation


@dataclass(frozen=True)
class Average:
    mean: np.ndarray  # [point, output]
    rows: int
    error: float | None = None


def along(subject: ModelUnderAudit, edits: list[Edit], most: int, budget: int) -> list[Average]:
    most, points = min(most, len(subject.test)), sum(len(edit.index) for edit in edits)
    if not sampling.is_cheap(subject, most, points, budget):
        most = subject.predictor.affordable_rows(most, points, budget)
        return [_sampled(subject, edit, most) for edit in edits]
    rows = subject.sampled_test(most, "pdp")
    distinct, place = arrays.distinct_rows(rows.X)
    shares = np.bincount(place, rows.weights) / rows.weights.sum()
    return [Average(shares @ curves, most) for curves in subject.predictor.what_if(distinct, edits)]


def shared_curves(subject: ModelUnderAudit, edit: Edit, positions: np.ndarray) -> np.ndarray:
    """[point, row, output]. Those of the first rows are kept, for partial dependence and ICE."""

    def predict() -> np.ndarray:
        return next(subject.predictor.what_if(subject.test.X[positions], [edit]))

    if positions[0] != sampling.order(subject)[0]:
        return predict()
    return subject.shared((tuple(edit.columns), edit.table.tobytes(), len(positions)), predict)


def _sampled(subject: ModelUnderAudit, edit: Edit, most: int) -> Average:
    """Every row's own prediction is known, so only the change from it is estimated."""
    found = sampling.until_precise(
        subject, most, partial(_changes, subject, edit), lambda _: TOLERANCE * subject.spread
    )
    mean = found.mean + np.average(subject.predictions, axis=0, weights=subject.test.weights)
    if subject.data.classes and subject.data.probabilities:
        mean = np.clip(mean, 0, 1)
    return Average(mean, len(found.positions), float(found.error.max()) or None)


def _changes(subject: ModelUnderAudit, edit: Edit, positions: np.ndarray) -> np.ndarray:
    changes = shared_curves(subject, edit, positions) - subject.predictions[positions]
    return changes.swapaxes(0, 1)
