"""Makes up rows, called probes, that show how a model responds to each of its features.

Probing is how the fast paths learn about a model whose code they cannot read, such as a Pipeline.
A probe holds only values that occur in the data, though in new combinations, so a model that
scores the data has no reason to refuse it.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.core import arrays, seeds
from xaudit.data.records import Schema
from xaudit.models.predictor import RowFunction

ROWS_PER_CALL = 8192  # A model is asked about this many probes at a time, to bound the memory.
_MAX_UNUSUAL_ROWS = 16_384
_MAX_UNUSUAL_CELLS = 2**21
_SAMPLED_VALUES = 256
_COMMONEST_VALUES = 64
_UNSEEN_VALUES_TRIED = 8


class Probes:
    """The distinct rows and values of the data `X` [row, feature], from which probes are made."""

    def __init__(self, schema: Schema, X: np.ndarray) -> None:
        self.schema = schema
        self.real_rows, _ = arrays.distinct_rows(X)
        # For each feature, its distinct values in rising order with NaN last, and their counts.
        self.values: list[np.ndarray] = []
        self._counts: list[np.ndarray] = []
        for column in self.real_rows.T:
            values, counts = np.unique(column, return_counts=True)
            self.values.append(values)
            self._counts.append(counts)

    def sample_values(self, feature: int, count: int = _SAMPLED_VALUES) -> np.ndarray:
        """Return all of a feature's levels, or about `count` of its numbers, in rising order.

        The numbers are spread evenly by rank. They include both extremes, a missing value if there
        is one, and the commonest values, which is where a marker such as -999 would be.
        """
        values = self.values[feature]
        if self.schema.columns[feature].has_levels or len(values) <= count:
            return values
        commonest = np.argsort(-self._counts[feature], kind="stable")[:_COMMONEST_VALUES]
        # The last value may be NaN, in which case the one before it is the largest number.
        last = len(values) - 1
        spread = np.linspace(0, last - 1, count).astype(int)
        return values[np.unique(np.r_[spread, commonest, last])]

    def unusual_rows(self) -> np.ndarray:
        """Return rows in which rare and extreme values meet far more often than in real rows.

        Each cell is equally likely to come from a real row, from the feature's distinct values,
        or from its extremes.
        """
        generator = seeds.generator(0, "odd rows")
        count = min(_MAX_UNUSUAL_ROWS, _MAX_UNUSUAL_CELLS // len(self.values))
        rows = np.empty((count, len(self.values)), order="F")
        for feature, values in enumerate(self.values):
            second_last = max(len(values) - 2, 0)  # the largest number, if the last value is NaN
            rarest = int(self._counts[feature].argmin())
            extremes = values[[0, -1, second_last, rarest]]
            pools = (self.real_rows[:, feature], values, extremes)
            draws = [generator.choice(pool, count) for pool in pools]
            rows[:, feature] = np.choose(generator.integers(len(pools), size=count), draws)
        return rows


def single_changes(
    base_row: np.ndarray, values_by_feature: dict[int, np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of copies of `base_row`, in each of which one feature has one of its values.

    A batch is a pair: the changed feature of each row, and the rows [row, feature].
    """
    counts = [len(values) for values in values_by_feature.values()]
    features = np.repeat(list(values_by_feature), counts)
    values = np.concatenate(list(values_by_feature.values()))
    for batch in arrays.blocks(len(values), ROWS_PER_CALL):
        rows = np.tile(base_row, (batch.stop - batch.start, 1))
        rows[np.arange(len(rows)), features[batch]] = values[batch]
        yield features[batch], rows


def features_taken_as_codes(
    schema: Schema, predict: RowFunction, base_row: np.ndarray, known_values: dict[int, np.ndarray]
) -> set[int]:
    """Return the numeric features for which the model refuses a value between the known ones.

    A Pipeline that one-hot encodes a column of numbers does so. `known_values` holds each
    feature's distinct values in rising order.
    """
    trial_rows = {}
    for feature, values in known_values.items():
        if schema.columns[feature].has_levels:
            continue
        unseen_values = _values_between(values, schema.columns[feature].decimals)
        if len(unseen_values):
            trial_rows[feature] = np.tile(base_row, (len(unseen_values), 1))
            trial_rows[feature][:, feature] = unseen_values

    def is_refused(*row_blocks: np.ndarray) -> bool:
        try:
            predict(np.vstack([base_row, *row_blocks]))
        except Exception:  # The model's own code may raise anything.
            return True
        return False

    # Most models refuse nothing, and a single call shows that.
    if not is_refused(*trial_rows.values()):
        return set()
    return {feature for feature, rows in trial_rows.items() if is_refused(rows)}


def _values_between(values: np.ndarray, decimals: int) -> np.ndarray:
    """Return a few numbers with that many decimals that lie between the values, if any do."""
    steps_per_unit = 10.0**decimals
    midpoints = np.round((values[1:] + values[:-1]) / 2 * steps_per_unit) / steps_per_unit
    unseen = np.setdiff1d(midpoints[~np.isnan(midpoints)], values)
    if not len(unseen):
        return unseen
    return unseen[np.linspace(0, len(unseen) - 1, _UNSEEN_VALUES_TRIED).astype(int)]
