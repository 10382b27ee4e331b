"""The groups of a protected column."""

import numpy as np

from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import DataSummary, Feature, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.data.summaries.distribution import Distribution

_FEW_NUMBERS = 12  # Up to so many values of a number are groups of their own.
_QUARTERS = 4


def column_of(data: DataSummary, rows: Rows, name: str) -> tuple[Feature, np.ndarray]:
    """Return a column's description and its values, whether it is a feature or was dropped."""
    if name in data.features:
        return data.features[name], rows.X[:, data.names.index(name)]
    return data.extras[name], rows.extra(data, [name])[:, 0]


def groups_of(
    feature: Feature, column: np.ndarray, weights: np.ndarray, starts: list[str] | None
) -> tuple[list[str], np.ndarray]:
    """Return the groups' names, and each row's position among them.

    `starts` are those of the user's bands. Without them, a number is cut into its quarters.
    """
    if starts:
        edges = np.unique([parse_value(feature, text) for text in starts])
        words = [show(feature.value(edge)) for edge in edges]
        middle = [f"{start} to under {end}" for start, end in zip(words, words[1:])]
        names = ["missing", f"under {words[0]}", *middle, f"{words[-1]} or more"]
        return names, np.where(np.isnan(column), 0, np.searchsorted(edges, column, "right") + 1)
    if not feature.has_levels and len(np.unique(column)) <= _FEW_NUMBERS:
        values, group_of_row = np.unique(column, return_inverse=True)
        return [show(feature.value(value)) for value in values], group_of_row
    bins = Bins.learn(feature, Distribution.of(column, weights), len(feature.levels) or _QUARTERS)
    return [bins.text(position) for position in range(bins.size)], bins.of(column)
