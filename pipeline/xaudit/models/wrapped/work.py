"""Estimates the time of one prediction for a model that has no fast path.

Only models that compare each row with stored training rows are estimated: support vector machines,
nearest neighbours and Gaussian processes. These can be slow enough to need smaller samples.
"""

from typing import NamedTuple

from xaudit.models.wrapped.components import Component


class _Nanoseconds(NamedTuple):
    """The time that a prediction spends on each stored row, and on each cell of such a row."""

    per_row: float
    per_cell: float


# The keys are the attributes under which scikit-learn's estimators store training rows.
_TIME_BY_ATTRIBUTE = {
    "support_vectors_": _Nanoseconds(per_row=15, per_cell=0.6),
    "_fit_X": _Nanoseconds(per_row=1.5, per_cell=0.04),
    "X_train_": _Nanoseconds(per_row=15, per_cell=0.6),
}


def estimate_work(component: Component) -> float:
    """Return the nanoseconds of one prediction, for `Predictor.work`, or 0 if that is unknown."""
    if members := component.members():
        return sum(estimate_work(member.component) for member in members)
    if transformation := component.transformation():
        return estimate_work(transformation.inner)
    for attribute, time in _TIME_BY_ATTRIBUTE.items():
        stored_rows = getattr(component.estimator, attribute, None)
        if stored_rows is not None:
            row_count, column_count = stored_rows.shape
            return row_count * (time.per_row + time.per_cell * column_count)
    return 0
