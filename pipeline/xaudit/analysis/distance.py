"""The distance between two rows, by which explainers find near rows and small changes.

It is a sum over the features. A number adds its absolute difference, in standard deviations. A
feature with levels (categories) adds 1 if the levels differ. A missing value is 1 away from any
other value. Derived features are left out, since their inputs are already counted.

Rows are encoded as in `Rows.X`: a level is its position in the feature's list, and NaN is missing.
"""

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.data.rows import Rows


class Distance:
    """Distances on the scale of some reference rows, which are usually the training rows.

    `spreads` holds each feature's standard deviation in those rows, or 1 for levels and constants.
    """

    def __init__(self, schema: Schema, rows: Rows) -> None:
        self.schema = schema
        self.rows = rows
        self.spreads = np.ones(len(schema.columns))
        for column, feature in enumerate(schema.columns):
            if feature.has_levels:
                continue
            distribution = rows.distribution(column)
            if len(distribution.values) > 1:
                self.spreads[column] = arrays.weighted_sd(distribution.values, distribution.weights)

    def along(self, column: int, value: float, others: np.ndarray) -> np.ndarray:
        """Return the distance from one value of a feature to each of its values in `others`."""
        if np.isnan(value):
            return (~np.isnan(others)).astype(float)
        if self.schema.columns[column].has_levels:
            return (others != value).astype(float)
        distances = np.abs(others - value) / self.spreads[column]
        distances[np.isnan(distances)] = 1
        return distances

    def between(self, x: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Return the distance from the row `x` [feature] to each row of `X` [row, feature]."""
        distances = np.zeros(len(X))
        for column in self.schema.free:
            distances += self.along(column, x[column], X[:, column])
        return distances

    def centre(self) -> np.ndarray:
        """Return a row of each feature's median or commonest level in the reference rows.

        A feature that is missing in most of those rows is NaN.
        """
        centre = np.full(len(self.spreads), np.nan)
        for column, feature in enumerate(self.schema.columns):
            distribution = self.rows.distribution(column)
            if distribution.missing > distribution.weights.sum():
                continue
            if feature.has_levels:
                centre[column] = distribution.commonest(1)[0]
            else:
                centre[column] = distribution.quantiles(np.array([0.5]))[0]
        return centre
