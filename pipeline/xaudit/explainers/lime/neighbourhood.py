"""The made-up rows around an explained row, and the terms by which LIME's local model sees them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.data.records import Feature, show
from xaudit.data.summaries.distribution import Distribution

# A neighbour differs from the row in only some of its numbers, each with this probability. A
# number's rank, from 0 to 1, then moves by this standard deviation.
_MOVE_PROBABILITY = 1 / 3
_RANK_DEVIATION = 0.1
# With this probability a value is drawn anew from all training rows. That goes for levels, for
# missing values, and for a number that so many rows share that its rank cannot move it.
_SWAP_PROBABILITY = 0.1
_MOST_CELLS = 12  # The local model tells this many other levels, or ranges of a number, apart.
_DRAWS_FOR_CELLS = 2000


@dataclass(frozen=True)
class Condition:
    """A condition on one feature that the explained row just meets."""

    feature: Feature
    sign: Literal["=", "≤", "≥"]
    value: float  # the row's own, as it stands in the matrix

    def is_met(self, values: np.ndarray) -> np.ndarray:
        """Return for each of the feature's values whether it meets the condition."""
        if self.sign == "=":
            return arrays.same(values, self.value)
        return values <= self.value if self.sign == "≤" else values >= self.value

    @property
    def text(self) -> str:
        """Return the condition as it is shown, such as "Income ≤ 90"."""
        return f"{self.feature.name} {self.sign} {show(self.feature.value(self.value))}"


class Neighbourhood:
    """The neighbourhood of the row `x` [feature]. It covers the features that are not derived."""

    def __init__(self, subject: ModelUnderAudit, x: np.ndarray) -> None:
        self._subject = subject
        self._x = x
        self._columns = subject.data.free
        self.conditions = [self._condition(column) for column in self._columns]
        generator = subject.generator("lime cells", x)
        self._edges = [
            _edges_of_cells(self._values(position, _DRAWS_FOR_CELLS, generator), condition.value)
            for position, condition in enumerate(self.conditions)
        ]

    def draw(self, count: int, repeat: int) -> np.ndarray:
        """Return `count` neighbours [neighbour, feature]. `repeat` selects the seed."""
        generator = self._subject.generator("lime", self._x, repeat)
        X = np.asfortranarray(np.tile(self._x, (count, 1)))
        for position, column in enumerate(self._columns):
            X[:, column] = self._values(position, count, generator)
        return X

    def values(self, X: np.ndarray, position: int) -> np.ndarray:
        """Return the neighbours' values of the feature that has this position in `conditions`."""
        return X[:, self._columns[position]]

    def cells(self, X: np.ndarray, position: int) -> np.ndarray:
        """Return each neighbour's cell: the row's own value, another level, or a narrow range."""
        return np.searchsorted(self._edges[position], self.values(X, position))

    def terms(self, X: np.ndarray, position: int) -> np.ndarray:
        """Return a feature's terms [neighbour, term] in the local model.

        There is a flag for each cell. A number also has its distance from the row's value, in
        standard deviations.
        """
        flags = np.eye(len(self._edges[position]) + 1)[self.cells(X, position)]
        condition = self.conditions[position]
        if condition.sign == "=":
            return flags
        spread = self._subject.distance.spreads[self._columns[position]]
        return np.column_stack([flags, (self.values(X, position) - condition.value) / spread])

    def _values(self, position: int, count: int, generator: np.random.Generator) -> np.ndarray:
        """Return one feature's values in `count` new neighbours."""
        condition = self.conditions[position]
        training = self._subject.fitted.distribution(self._columns[position])
        values = np.full(count, condition.value)
        if condition.sign != "=":
            moved = np.flatnonzero(generator.random(count) < _MOVE_PROBABILITY)
            values[moved] = _of_about_equal_rank(training, condition.value, len(moved), generator)
        if condition.sign == "=" or _share_at(training, condition.value) > _RANK_DEVIATION:
            swapped = np.flatnonzero(generator.random(count) < _SWAP_PROBABILITY)
            values[swapped] = _any_values(training, condition, len(swapped), generator)
        return values

    def _condition(self, column: int) -> Condition:
        """Return "≤" for a number that is low among the training rows, and "≥" for a high one."""
        feature = self._subject.data.columns[column]
        training = self._subject.fitted.distribution(column)
        value = self._x[column]
        if feature.has_levels or np.isnan(value) or len(training.values) < 2:
            return Condition(feature, "=", value)
        is_low = _rank_of(training, value) < 0.5 and value < training.values[-1]
        return Condition(feature, "≤" if is_low or value <= training.values[0] else "≥", value)


def _edges_of_cells(values: np.ndarray, own: float) -> np.ndarray:
    """Return the upper ends of cells that share the other values about equally.

    The row's own value has a cell to itself, and a missing value comes after the last end.
    """
    others = values[(values != own) & ~np.isnan(values)]
    ends = np.unique(others)
    if len(ends) > _MOST_CELLS:
        ends = np.quantile(others, np.arange(1, _MOST_CELLS) / _MOST_CELLS, method="lower")
    around_own = [] if np.isnan(own) else [np.nextafter(own, -np.inf), own]
    return np.unique([*ends, *around_own, np.inf])


def _share_at(training: Distribution, value: float) -> float:
    return float(training.weights[training.values == value].sum() / training.weights.sum())


def _rank_of(training: Distribution, value: float) -> float:
    """Return the share of the training values below this one, with half of those that equal it."""
    below = training.weights[training.values < value].sum() / training.weights.sum()
    return float(below + _share_at(training, value) / 2)


def _of_about_equal_rank(
    training: Distribution, value: float, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Return training values near a value. They are real ones, so whole numbers stay whole."""
    ranks = generator.normal(_rank_of(training, value), _RANK_DEVIATION, count)
    # A rank beyond either end is reflected, lest the most extreme row be drawn again and again.
    return training.quantiles(1 - np.abs(1 - np.abs(ranks)))


def _any_values(
    training: Distribution, condition: Condition, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Return values of random training rows, but no rare level, and no missing one for a number."""
    weights = training.weights
    if condition.feature.has_levels:
        weights = weights * np.isin(training.values, training.commonest(_MOST_CELLS))
    values = np.append(training.values, np.nan)
    weights = np.append(weights, training.missing if condition.sign == "=" else 0)
    return arrays.quantiles_of_sorted(values, weights, generator.random(count))
