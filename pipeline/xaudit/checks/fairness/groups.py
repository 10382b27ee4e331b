"""Divides rows into groups by a protected column, such as sex or age."""

import math

import numpy as np

from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import DataSummary, Feature, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.data.summaries.distribution import Distribution

# A number with no more distinct values than this is taken for a code, with a group for each value.
_MOST_CODED_VALUES = 12
_QUARTERS = 4
_MOST_DECIMALS = 8


def column_of(data: DataSummary, rows: Rows, name: str) -> tuple[Feature, np.ndarray]:
    """Return a column's description and its values, whether it is a feature or was dropped."""
    if name in data.features:
        return data.features[name], rows.X[:, data.names.index(name)]
    return data.extras[name], rows.extra(data, [name])[:, 0]


def groups_of(
    feature: Feature, column: np.ndarray, weights: np.ndarray, starts: list[str] | None
) -> tuple[list[str], np.ndarray]:
    """Return the groups' names, and for each row the position of its group among them.

    `starts` are the values at which the user's bands begin, as the config spells them. Without
    them, each level is a group, and a number is cut into quarters. Missing values form a group too.
    Some of the groups may have no rows.
    """
    if starts:
        return _bands(feature, column, starts)
    if not feature.has_levels and len(np.unique(column)) <= _MOST_CODED_VALUES:
        values, group_of_row = np.unique(column, return_inverse=True)
        return [show(feature.value(value)) for value in values], group_of_row
    most_bins = len(feature.levels) or _QUARTERS
    bins = Bins.learn(feature, Distribution.of(column, weights), most_bins)
    if feature.kind == "numeric":
        bins = Bins(feature, np.array([_short_edge(cut, column) for cut in bins.cuts]))
    return [bins.text(position) for position in range(bins.size)], bins.of(column)


def _short_edge(edge: float, column: np.ndarray) -> float:
    """Return a shorter edge that divides the rows alike, such as 25.42 for 25.41667."""
    rows_below = np.count_nonzero(column <= edge)
    for decimals in range(_MOST_DECIMALS):
        rounded_up = math.ceil(edge * 10**decimals) / 10**decimals
        if np.count_nonzero(column <= rounded_up) == rows_below:
            return float(rounded_up)
    return edge


def _bands(feature: Feature, column: np.ndarray, starts: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the names of the user's bands, after one for missing values, and each row's band."""
    edges = np.unique([parse_value(feature, text) for text in starts])
    edge_texts = [show(feature.value(edge)) for edge in edges]
    inner_bands = [f"{start} to under {end}" for start, end in zip(edge_texts, edge_texts[1:])]
    names = ["missing", f"under {edge_texts[0]}", *inner_bands, f"{edge_texts[-1]} or more"]
    edges_reached = np.searchsorted(edges, column, side="right")
    return names, np.where(np.isnan(column), 0, edges_reached + 1)
