"""Fits a trained model's recipe again on other rows, to learn what one fit and one test cannot.

A *recipe* is a model's type with its chosen parameters. Refitted on each fold of the train and
validation rows, it gives an honest prediction for every one of those rows: one by a model that has
not seen the row. Where the test set is small, the checks use these rows beside it.

No refit is ever handed a row of the test set.
"""

from typing import Any, NamedTuple

import numpy as np

from xaudit.core.errors import DataError
from xaudit.core.store.cache import Arrays
from xaudit.data.preparing import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.models import training
from xaudit.models.records import FurtherRows
from xaudit.models.settings import Shaping

FOLDS = 5
_LEAST_FITTED_SHARE = 0.45
_LARGEST_SMALL_TEST = 4000  # Such a test leaves too many checks inconclusive.
_FEWEST_TEST_ROWS_OF_A_CLASS = 200
MOST_REFITTED_ROWS = 30_000  # With more, the refits would take longer than the rest of an audit.


class Recipe(NamedTuple):
    """All that is needed to train a model again."""

    type: str
    params: dict[str, Any]
    rounds: int | None  # the number of boosting rounds, if early stopping chose it
    shaping: Shaping

    def predict(self, data: DataSummary, fitting: Rows, scoring: Rows, seed: int) -> np.ndarray:
        """Return the predictions [row, output] for `scoring`, of a fit on the rows `fitting`."""
        trained = training.train(
            self.type, self.params, data, fitting, seed, rounds=self.rounds, shaping=self.shaping
        )
        return trained.model.predict(scoring.X)


def has_small_test(data: DataSummary) -> bool:
    """Return whether the test set needs further rows, and those are few enough to refit on."""
    test = data.parts["test"]
    has_rare_class = any(rows < _FEWEST_TEST_ROWS_OF_A_CLASS for rows in test.class_rows)
    is_small = test.rows <= _LARGEST_SMALL_TEST or has_rare_class
    return is_small and 0 < data.rows - test.rows <= MOST_REFITTED_ROWS


def folds_of(space: Workspace) -> list[split.FoldMasks]:
    """Return the folds for the refits, or none if the rows cannot be divided into them.

    In a split by time, the earliest folds learn from a small part of the rows. They would make any
    recipe look bad, and are left out.
    """
    rows = space.background
    try:
        folds = split.class_folds(space.data, rows, FOLDS, space.seed)
    except DataError:  # There are too few groups or dates, or too few rows of a class.
        return []
    return [fold for fold in folds if fold.fitting.mean() >= _LEAST_FITTED_SHARE]


def predict_by_folds(space: Workspace, recipe: Recipe) -> tuple[FurtherRows, Arrays]:
    """Return the recipe's predictions for the held-out rows of each fold, as a stage's result."""
    rows = space.background
    folds = folds_of(space)
    positions = np.concatenate([np.flatnonzero(fold.scoring) for fold in folds])
    by_fold = [
        recipe.predict(space.data, rows.take(fold.fitting), rows.take(fold.scoring), space.seed)
        for fold in folds
    ]
    arrays = {"positions": positions, "predictions": np.concatenate(by_fold)}
    return FurtherRows(rows=len(positions), folds=len(folds)), arrays
