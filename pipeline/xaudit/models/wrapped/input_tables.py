"""Learns, by probing, how a Pipeline's transformers turn features into its estimator's inputs.

Transformers may run any code, so they are treated as a black box, and fed made-up rows:

1. Changing one feature of a base row at a time shows which feature each input is made from.
2. Each input is tabulated at all values that its feature has in the data.
3. The tables must give the inputs of real and of unusual rows. That fails if the transformers mix
   features.

An input may be the same on all rows, as the one-hot column of a level that the data lacks is.
Values beyond the data's are then tried, to find its feature.
"""

from contextlib import suppress

import numpy as np

from xaudit.core import arrays, wording
from xaudit.models import probing
from xaudit.models.predictor import RowFunction
from xaudit.models.probing import ROWS_PER_CALL, Probes
from xaudit.models.trees.flat import Unsupported

UNKNOWN = -1  # the feature of an input that nothing was seen to change
_CHECKED_ROWS_PER_CALL = 4 * ROWS_PER_CALL
_STEPS_BEYOND_DATA = np.array([-1e6, -1e3, -1, 1, 1e3, 1e6])
# Vector instructions may round the same value in two ways, depending on its place in a batch.
_RELATIVE_ROUNDING_ERROR = 1e-14


class InputTables:
    """An estimator's inputs, at each value that their feature has in the data.

    `prepare` turns rows [row, feature] into inputs [row, input]. The constructor raises Unsupported
    if an input depends on several features. `stated_features` may give some inputs' features.
    """

    feature_of_input: np.ndarray  # Where that is unknown, feature 0 stands in.
    untraced_inputs: dict[int, float]  # the constant value of each input whose feature is unknown
    inputs_of: dict[int, np.ndarray]  # by feature: the positions of the inputs made from it
    tables: dict[int, np.ndarray]  # by feature: [value in the data, input of this feature]

    def __init__(
        self, prepare: RowFunction, probes: Probes, stated_features: np.ndarray | None = None
    ) -> None:
        self._prepare = prepare
        self._probes = probes
        self._base_row = probes.real_rows[0]
        self._base_inputs = prepare(self._base_row[None])[0]
        features = self._find_feature_of_each_input()
        if stated_features is not None:
            features = np.where(features == UNKNOWN, stated_features, features)
            if UNKNOWN in features:
                features = np.where(features == UNKNOWN, self._find_beyond_the_data(), features)
        untraced = np.flatnonzero(features == UNKNOWN).tolist()
        self.untraced_inputs = {position: self._base_inputs[position] for position in untraced}
        self.feature_of_input = features.clip(min=0)
        self.inputs_of = {
            feature: np.flatnonzero(self.feature_of_input == feature)
            for feature in np.unique(self.feature_of_input).tolist()
        }
        self.tables = self.tabulate({feature: probes.values[feature] for feature in self.inputs_of})
        for rows in (probes.unusual_rows(), probes.real_rows):
            self._check(rows)

    def look_up(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs [row, input] of the rows X, and whether each row's are known.

        They are known if the data has each of the row's values.
        """
        inputs = np.empty((len(self.feature_of_input), len(X)))
        is_known = np.ones(len(X), bool)
        for feature, values in enumerate(self._probes.values):
            column = np.ascontiguousarray(X[:, feature])
            positions = np.searchsorted(values, column).clip(max=len(values) - 1)
            is_known &= arrays.same(values[positions], column)
            if feature in self.tables:
                inputs[self.inputs_of[feature]] = self.tables[feature].T.take(positions, axis=1)
        return inputs.T, is_known

    def tabulate(self, values_by_feature: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Return each feature's inputs [value, input of this feature] at the given values.

        No input depends on two features, so one row can probe a value of every feature at once.
        """
        tables = {
            feature: np.empty((len(values), len(self.inputs_of[feature])), order="F")
            for feature, values in values_by_feature.items()
        }
        row_count = max((len(values) for values in values_by_feature.values()), default=0)
        for batch in arrays.blocks(row_count, ROWS_PER_CALL):
            rows = np.tile(self._base_row, (batch.stop - batch.start, 1))
            for feature, values in values_by_feature.items():
                batch_values = values[batch]  # A feature may run out of values before the others.
                rows[: len(batch_values), feature] = batch_values
            inputs = self._prepare(rows)
            for feature, table in tables.items():
                table[batch] = inputs[: len(table[batch]), self.inputs_of[feature]]
        return tables

    def _find_feature_of_each_input(self) -> np.ndarray:
        """Return each input's feature, or UNKNOWN if no value in the data changes the input."""
        names = self._probes.schema.names
        samples = {feature: self._probes.sample_values(feature) for feature in range(len(names))}
        affects = self._affects(samples)
        mixed_inputs = np.flatnonzero(affects.sum(axis=0) > 1)
        if len(mixed_inputs):
            mixed = [names[feature] for feature in np.flatnonzero(affects[:, mixed_inputs[0]])]
            raise Unsupported(f"its preprocessing combines {wording.listing(mixed, 'and', 3)}")
        return np.where(affects.any(axis=0), affects.argmax(axis=0), UNKNOWN)

    def _find_beyond_the_data(self) -> np.ndarray:
        """Return the one feature that changes each input at further values, or else UNKNOWN."""
        levels = {}
        numbers = {}
        for position, feature in enumerate(self._probes.schema.columns):
            if feature.has_levels:
                levels[position] = np.arange(len(feature.levels), dtype=float)
            elif feature.kind == "numeric":
                numbers[position] = np.nan_to_num(self._base_row[position]) + _STEPS_BEYOND_DATA
        missing = dict.fromkeys(range(len(self._base_row)), np.array([np.nan]))
        affects = np.zeros((len(self._base_row), len(self._base_inputs)), bool)
        for values_by_feature in (levels, numbers, missing):
            with suppress(Exception):  # The transformers may refuse such values in any way.
                affects |= self._affects(values_by_feature)
        return np.where(affects.sum(axis=0) == 1, affects.argmax(axis=0), UNKNOWN)

    def _affects(self, values_by_feature: dict[int, np.ndarray]) -> np.ndarray:
        """Return whether some value of each feature changes each input, as [feature, input]."""
        affects = np.zeros((len(self._base_row), len(self._base_inputs)), bool)
        for changed_features, rows in probing.single_changes(self._base_row, values_by_feature):
            row_numbers, inputs = np.nonzero(_differ(self._prepare(rows), self._base_inputs))
            affects[changed_features[row_numbers], inputs] = True
        return affects

    def _check(self, X: np.ndarray) -> None:
        """Raise Unsupported unless looking up each feature alone gives these rows' inputs."""
        for batch in arrays.blocks(len(X), _CHECKED_ROWS_PER_CALL):
            looked_up, _ = self.look_up(X[batch])
            if _differ(self._prepare(X[batch]), looked_up).any():
                raise Unsupported("its preprocessing combines columns on some rows")


def _differ(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return where two arrays differ by more than a rounding error. NaN equals NaN."""
    differs = actual != expected
    if differs.any():  # The tolerant comparison is slow, so it gets only the unequal cells.
        expected = np.broadcast_to(expected, actual.shape)
        differs[differs] = ~np.isclose(
            actual[differs], expected[differs], _RELATIVE_ROUNDING_ERROR, atol=0, equal_nan=True
        )
    return differs
