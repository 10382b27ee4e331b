"""Control rows: inputs with their audited predictions, which every reopened model must repeat.

A model can change without any change to its own file, through a folder, a helper module, a file
of coefficients or a new version of its library. Asking it again is the one test that sees all
of these.

Some control rows are real rows of the test set. The others are made up, so that they reach
rare values, and so that a run which may store no real row still has some.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.core import seeds
from xaudit.core.errors import ConfigError, ModelChanged, in_one_line
from xaudit.core.store.cache import Arrays
from xaudit.data.derived import Derivations
from xaudit.data.workspace import Workspace
from xaudit.models.model import Model

_REAL_ROWS = 200
_MADE_UP_ROWS = 300
_MAX_MADE_UP_ROWS = 1000  # There are more than the usual number if a feature has more levels.
_ROWS_TRIED_ALONE = 50  # This many are scored one by one if the model refuses the whole batch.
# Rounding can differ between batches and settle a tie another way, so a few rows may not repeat.
_MAX_UNREPEATABLE_SHARE = 0.05
# Another processor may add up a float32 model's terms in another order.
_RELATIVE_TOLERANCE = 5e-7
_TOLERANCE_IN_STANDARD_DEVIATIONS = 1e-4


@dataclass(frozen=True)
class ControlRows:
    """Rows with the predictions that a model gave them when it was audited."""

    X: np.ndarray  # [row, feature]
    predictions: np.ndarray  # [row, output]
    is_real: np.ndarray  # [row]: whether it is a row of the test set, or else made up

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "ControlRows":
        """Return the rows that `to_arrays` has stored among these arrays."""
        return cls(arrays["control_X"], arrays["control_predictions"], arrays["control_is_real"])

    @classmethod
    def none(cls) -> "ControlRows":
        """Return no rows, for a column of scores, which cannot be asked for predictions."""
        return cls(np.empty((0, 0)), np.empty((0, 0)), np.empty(0, bool))

    def to_arrays(self) -> Arrays:
        """Return the rows as named arrays, for the cache or a run's folder."""
        return {
            "control_X": self.X,
            "control_predictions": self.predictions,
            "control_is_real": self.is_real,
        }

    def made_up_only(self) -> "ControlRows":
        """Return the rows that describe nobody, for a run that may keep no real row."""
        keep = ~self.is_real
        return ControlRows(self.X[keep], self.predictions[keep], self.is_real[keep])

    def check(self, model: Model) -> None:
        """Raise ModelChanged unless the model gives these rows their stored predictions."""
        if not len(self.X):
            return
        try:
            predictions = model.predict(self.X)
        except Exception as error:  # The model's own code may raise anything.
            raise ModelChanged(
                f"It fails on rows that it scored when it was audited ({in_one_line(error)})."
            ) from None
        differs = _differing_rows(predictions, self.predictions)
        if differs.any():
            largest_difference = np.abs(predictions - self.predictions).max()
            raise ModelChanged(
                f"It scores {differs.sum():,} of {len(differs):,} stored rows differently, by up "
                f"to {largest_difference:.3g}."
            )


def choose_control_rows(
    model: Model, space: Workspace, test_predictions: np.ndarray
) -> ControlRows:
    """Return a sample of the test set and some made-up rows, scored by a fresh model.

    Raises a ConfigError if the model does not repeat its own `test_predictions`, since no
    explanation of such a model could be right.
    """
    test_X = space.part("test").X
    sampled = seeds.sample(len(test_X), _REAL_ROWS, space.seed, "control rows")
    real_predictions = model.predict(test_X[sampled])
    differs = _differing_rows(real_predictions, test_predictions[sampled])
    if differs.mean() > _MAX_UNREPEATABLE_SHARE:
        raise ConfigError(
            f"asked twice about the same {len(sampled):,} rows, it gave {differs.sum():,} of them "
            "another prediction. A row's prediction must depend on that row alone, and not on "
            "chance or on the rows that are scored with it."
        )
    made_up_X, made_up_predictions = _score_accepted_rows(model, _make_up_rows(space))
    X = np.vstack([test_X[sampled], made_up_X])
    return ControlRows(
        X=X,
        predictions=np.vstack([real_predictions, made_up_predictions]),
        is_real=np.arange(len(X)) < len(sampled),
    )


def _make_up_rows(space: Workspace) -> np.ndarray:
    """Return rows whose columns are drawn independently, so that no row is a person's.

    Each column includes its levels or its extremes, and a missing value if the data has one. So
    the rows also detect a change in how the model treats a rare value.
    """
    features = space.data.columns
    largest_level_count = max(len(feature.levels) for feature in features)
    count = min(max(_MADE_UP_ROWS, largest_level_count + 1), _MAX_MADE_UP_ROWS)
    generator = seeds.generator(space.seed, "made-up control rows")
    X = np.empty((count, len(features)))
    for position, feature in enumerate(features):
        column = space.rows.X[:, position]
        required = _required_values(column, feature.has_levels)
        # The column is sorted first. Otherwise the seed, which is known, would reveal the row
        # that each value was drawn from.
        values = generator.choice(np.sort(column), count)
        values[: len(required)] = required[:count]
        X[:, position] = generator.permutation(values)
    return Derivations(space.data).refresh(X)


def _required_values(column: np.ndarray, has_levels: bool) -> list[float]:
    """Return NaN if the column has a missing value, and then its level codes or its extremes."""
    present = column[~np.isnan(column)]
    required: list[float] = []
    if len(present) < len(column):
        required.append(np.nan)
    if has_levels:
        required.extend(np.flatnonzero(np.bincount(present.astype(int))))
    elif len(present):
        required.extend([present.min(), present.max()])
    return required


def _score_accepted_rows(model: Model, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that the model scores, and their predictions.

    A model may validate its input, and refuse a combination of values that cannot exist.
    """
    try:
        return X, model.predict(X)
    except Exception:  # The model's own code may raise anything.
        accepted = [row for row in range(_ROWS_TRIED_ALONE) if _accepts(model, X[[row]])]
        return X[accepted], model.predict(X[accepted])


def _accepts(model: Model, X: np.ndarray) -> bool:
    """Return whether the model scores these rows without an error."""
    try:
        model.predict(X)
    except Exception:
        return False
    return True


def _differing_rows(predictions: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return for each row whether the two differ by more than rounding explains."""
    tolerance = _TOLERANCE_IN_STANDARD_DEVIATIONS * expected.std(axis=0)
    tolerance = tolerance + _RELATIVE_TOLERANCE * np.abs(expected)
    return (np.abs(predictions - expected) > tolerance).any(axis=1)
