"""The Predictor, which is all that explainers know of a model.

A Predictor gives predictions for rows [row, feature], and what-ifs: the predictions after some
features of those rows have been edited. The class here simply calls the model, so it suits any
model. This is the "general path", and the reference for the faster subclasses.

The sizes of the explainers' samples follow from a budget, which is a number of predictions, and
from an estimate of the time that a prediction takes. The estimate comes from the model's size and
never from a clock, so that every run of an audit draws the same samples.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xaudit.core import arrays
from xaudit.data.derived import Derivations
from xaudit.data.records import Schema
from xaudit.models.trees.links import Link, apply_link

# A function from rows [row, feature] to an array with one entry, or one line, for each row.
RowFunction = Callable[[np.ndarray], np.ndarray]

USUAL_BUDGET = 4_000_000  # predictions
_NANOSECONDS_PER_PREDICTION = 3000  # the time that one prediction of a budget stands for
_MIN_AFFORDABLE_ROWS = 20  # However small a budget is, it allows a sample of this size.
_MAX_CELLS_PER_BATCH = 2**22  # This bounds the memory of the edited rows.


@dataclass(frozen=True)
class Edit:
    """Several variants of the same rows, each with other values in some features.

    In variant v, row r has the values `table[index[v, r]]` in the features `columns`.
    """

    columns: Sequence[int]
    table: np.ndarray  # [entry, edited feature]
    index: np.ndarray  # [variant, row], or [variant, 1] if all rows get the same entry

    @classmethod
    def grid(cls, columns: Sequence[int], points: np.ndarray) -> "Edit":
        """Return the edit with one variant for each point, in which all rows have that point."""
        table = points.reshape(len(points), -1)
        return cls(columns, table, index=np.arange(len(points))[:, None])

    def values(self) -> dict[int, np.ndarray]:
        """Return each edited feature's new values, in the shape of `index`."""
        return {
            feature: self.table[:, position][self.index]
            for position, feature in enumerate(self.columns)
        }


class Predictor:
    """Gives predictions and what-ifs by calling `predict`, which is the model's own function."""

    threads = 1  # how many threads may evaluate the model at once
    path = "general"  # the name under which the report shows this way of evaluating a model
    # Whether a budget counts the predictions. Otherwise it only limits the estimated time.
    budgeted = True
    precision = 1e-5  # the relative error to allow, since an unknown model may work in float32
    link: Link = "identity"  # the function that turns margins into predictions
    # Whether `margin` is on the scale on which the model adds up its parts, such as its trees.
    has_own_scale = False
    work = 0.0  # the estimated nanoseconds of one prediction in a what-if, or 0 if unknown

    def __init__(self, schema: Schema, predict: RowFunction) -> None:
        self.schema = schema
        self.derivations = Derivations(schema)  # computes the features that others define
        self._predict = predict

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the predictions [row, output]."""
        return apply_link(self.link, self.margin(X))

    def margin(self, X: np.ndarray) -> np.ndarray:
        """Return the scores [row, output] before the link, such as log-odds."""
        return self.predict_exactly(X)

    def with_link(self, link: Link, predict: RowFunction) -> Self:
        """Return a copy for the model `predict`, which has the same margin and another link.

        This is for the fast subclasses, whose `margin` comes from their own trees or terms. Here in
        the base class, `margin` is the model's prediction itself, so there is no link to replace.
        """
        relinked = copy.copy(self)
        relinked.link = link
        relinked._predict = predict
        return relinked

    def covers(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return for each of a feature's values whether `margin` is known to be right there."""
        return np.ones(len(values), bool)

    def predict_exactly(self, X: np.ndarray) -> np.ndarray:
        """Return the predictions [row, output] of the model itself, bypassing any fast path."""
        return np.reshape(self._predict(X), (len(X), len(self.schema.outputs)))

    def predict_made_up(self, X: np.ndarray) -> np.ndarray:
        """Return the predictions for made-up rows, after recomputing their derived features."""
        return self.predict(self.derivations.refresh(X))

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Yield the predictions [variant, row, output] for each edit of the rows.

        Features that are derived from an edited one are recomputed.
        """
        for edit in edits:
            yield self._predict_variants(X, edit)

    def _predict_variants(self, X: np.ndarray, edit: Edit) -> np.ndarray:
        """Build every variant of every row, and return the predictions [variant, row, output]."""
        new_values = self.derivations.follow(X, edit.values())
        variant_count = len(edit.index)
        shape = (variant_count, len(X))
        predictions = np.empty((*shape, len(self.schema.outputs)))
        for batch in arrays.blocks(variant_count * len(X), _MAX_CELLS_PER_BATCH // X.shape[1]):
            # A row's variants stay next to each other, so that the model scores equal ones once.
            rows, variants = np.divmod(np.arange(batch.start, batch.stop), variant_count)
            edited = X[rows]
            for feature, values in new_values.items():
                edited[:, feature] = np.broadcast_to(values, shape)[variants, rows]
            predictions[variants, rows] = self.predict(edited)
        return predictions

    def scaled(self, predictions: int) -> int:
        """Return a number of predictions, reduced in proportion if this model is a slow one.

        A model that takes twice the time that a budget assumes gets half as many.
        """
        nanoseconds = max(self.work, _NANOSECONDS_PER_PREDICTION)
        return int(predictions * _NANOSECONDS_PER_PREDICTION / nanoseconds)

    def affordable_rows(self, rows: int, predictions_per_row: int, budget: int) -> int:
        """Return how many rows, up to `rows`, an explainer may use within its budget."""
        if self.budgeted:
            affordable = self.scaled(budget) // max(predictions_per_row, 1)
        else:
            affordable = affordable_repeats(budget, self.work * predictions_per_row)
        return min(rows, max(affordable, _MIN_AFFORDABLE_ROWS))


def affordable_repeats(budget: int, nanoseconds: float) -> int:
    """Return how often a fast path may repeat a computation that takes that long.

    A budget below the usual one counts as the usual one, since a user lowers it for the sake of
    models on the general path.
    """
    available = max(budget, USUAL_BUDGET) * _NANOSECONDS_PER_PREDICTION
    return int(available / max(nanoseconds, 1))
