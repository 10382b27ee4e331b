"""What explainers know of a model: predictions, and predictions after an edit.

This general version works for any model, and is the reference for the fast ones.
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

_CELLS_PER_BATCH = 2**22
USUAL_BUDGET = 4_000_000
_USUAL_WORK = 3000  # what a budget allows for each prediction


@dataclass(frozen=True)
class Edit:
    """In variant v, row r gets `table[index[v, r]]` in `columns`. A 1-wide index fits all rows."""

    columns: Sequence[int]
    table: np.ndarray
    index: np.ndarray

    @classmethod
    def grid(cls, columns: Sequence[int], points: np.ndarray) -> "Edit":
        """Every row gets each point in turn."""
        return cls(columns, points.reshape(len(points), -1), np.arange(len(points))[:, None])

    def values(self) -> dict[int, np.ndarray]:
        return {column: self.table[:, at][self.index] for at, column in enumerate(self.columns)}


class Predictor:
    path = "general"
    budgeted = True  # it has no fast form, so a budget counts its predictions
    precision = 1e-5  # relative; an unknown model may work in float32
    link: Link = "identity"
    # About the nanoseconds of one prediction in a what-if; 0 if unknown. It comes from the model's
    # size and never from a clock, so that sample sizes repeat.
    work = 0.0

    def __init__(self, schema: Schema, predict: Callable[[np.ndarray], np.ndarray]) -> None:
        self.schema, self._predict = schema, predict
        self.derivations = Derivations(schema)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """[row, output]"""
        return apply_link(self.link, self.margin(X))

    def margin(self, X: np.ndarray) -> np.ndarray:
        """The predictions before `link`."""
        return self.predict_exactly(X)

    def relinked(self, link: Link, predict: Callable[[np.ndarray], np.ndarray]) -> Self:
        """For a model that has the same margin, and makes something else of it."""
        other = copy.copy(self)
        other.link, other._predict = link, predict
        return other

    def covers(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Which of the values `margin` is known to hold for."""
        return np.ones(len(values), bool)

    def predict_exactly(self, X: np.ndarray) -> np.ndarray:
        """Through the model's own library, whatever fast path there is."""
        return np.reshape(self._predict(X), (len(X), len(self.schema.outputs)))

    def predict_made_up(self, X: np.ndarray) -> np.ndarray:
        """For rows that a method built itself: brings their derived columns up to date first."""
        return self.predict(self.derivations.refresh(X))

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """For each edit, predictions [variant, row, output]. Derived columns follow."""
        for edit in edits:
            changes = self.derivations.follow(X, edit.values())
            shape = (len(edit.index), len(X))
            result = np.empty((*shape, len(self.schema.outputs)))
            for batch in arrays.blocks(shape[0] * shape[1], _CELLS_PER_BATCH // X.shape[1]):
                # A row's variants stand together, so that equal ones are scored once.
                row, variant = np.divmod(np.arange(batch.start, batch.stop), shape[0])
                edited = X[row]
                for column, values in changes.items():
                    edited[:, column] = np.broadcast_to(values, shape)[variant, row]
                result[variant, row] = self.predict(edited)
            yield result

    def scaled(self, predictions: int) -> int:
        """As many predictions, or fewer in proportion where each is dear."""
        return int(predictions * _USUAL_WORK / max(self.work, _USUAL_WORK))

    def affordable_rows(self, rows: int, predictions_per_row: int, budget: int) -> int:
        if not self.budgeted:
            return min(rows, max(affordable_repeats(budget, self.work * predictions_per_row), 20))
        return min(rows, max(self.scaled(budget) // max(predictions_per_row, 1), 20))


def affordable_repeats(budget: int, work: float) -> int:
    """How often a kernel may do that much work. A budget can raise this, but not lower it."""
    return int(max(budget, USUAL_BUDGET) * _USUAL_WORK / max(work, 1))
