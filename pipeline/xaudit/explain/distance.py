"""How far apart two rows are: L1 in standard deviations, and 1 for another level."""

from functools import cached_property

import numpy as np

from xaudit import arrays
from xaudit.data.rows import Rows
from xaudit.results.data import Schema


class Distance:
    def __init__(self, schema: Schema, rows: Rows) -> None:
        self.schema, self.rows = schema, rows
        self.spreads = np.ones(len(schema.columns))
        for at, feature in enumerate(schema.columns):
            if not feature.has_levels:
                values, weights = self.known(at)
                if len(values) and np.ptp(values) > 0:
                    self.spreads[at] = arrays.weighted_sd(values, weights)

    def known(self, at: int) -> tuple[np.ndarray, np.ndarray]:
        """A feature's values that are not missing, with their weights."""
        column = self.rows.X[:, at]
        present = ~np.isnan(column)
        if present.all():
            return column, self.rows.weights
        return column[present], self.rows.weights[present]

    @cached_property
    def seen(self) -> dict[int, np.ndarray]:
        """Each free feature's distinct values, in order."""
        return {at: np.unique(self.known(at)[0]) for at in self.schema.free}

    def along(self, at: int, value: float, others: np.ndarray) -> np.ndarray:
        """Between missing and any value it is 1."""
        if np.isnan(value):
            return (~np.isnan(others)).astype(float)
        if self.schema.columns[at].has_levels:
            return (others != value).astype(float)
        apart = np.abs(others - value) / self.spreads[at]
        apart[np.isnan(apart)] = 1
        return apart

    def between(self, x: np.ndarray, X: np.ndarray) -> np.ndarray:
        total = np.zeros(len(X))
        for at in self.schema.free:
            total += self.along(at, x[at], X[:, at])
        return total

    def centre(self) -> np.ndarray:
        """Each feature's median or commonest level; missing where most rows are."""
        centre = np.full(len(self.spreads), np.nan)
        for at, feature in enumerate(self.schema.columns):
            values, weights = self.known(at)
            if weights.sum() < self.rows.weights.sum() / 2:
                continue
            if feature.has_levels:
                centre[at] = np.bincount(values.astype(int), weights).argmax()
            else:
                centre[at] = arrays.quantiles(values, weights, np.array([0.5]))[0]
        return centre
