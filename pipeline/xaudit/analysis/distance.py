"""How far apart two rows are: L1 in standard deviations, and 1 for another level."""

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.data.rows import Rows


class Distance:
    def __init__(self, schema: Schema, rows: Rows) -> None:
        self.schema, self.rows = schema, rows
        self.spreads = np.ones(len(schema.columns))
        for at, feature in enumerate(schema.columns):
            if not feature.has_levels and len((seen := rows.distribution(at)).values) > 1:
                self.spreads[at] = arrays.weighted_sd(seen.values, seen.weights)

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
            seen = self.rows.distribution(at)
            if seen.weights.sum() >= seen.missing:
                middle = (
                    seen.commonest(1) if feature.has_levels else seen.quantiles(np.array([0.5]))
                )
                centre[at] = middle[0]
        return centre
