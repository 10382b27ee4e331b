"""Makes rows, as the measurements take them, of what was gathered for a period."""

from dataclasses import replace

import numpy as np

from xaudit.commands.monitor.gathering import Gathered
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics.performance import Scored

_NEARLY_ALL_LABELLED = 0.95
_HARMLESS_GAP = 0.1  # between the mean scores of the labelled rows and the rest, in their SDs
_GAP_BY_CHANCE = 2.5  # standard errors


def kept_column(period: Gathered, name: str) -> np.ndarray | None:
    """Return a column that the job kept for every row, or None if a file lacks it."""
    return period.column(f"protected {name}")


def labels_of(period: Gathered) -> np.ndarray:
    """Return each row's label, or NaN."""
    return np.concatenate(period.parts["y"])


def scored_rows(period: Gathered) -> Scored | None:
    """Return all the rows without their inputs, or None if they could not be scored."""
    predictions = period.column("predictions")
    if predictions is None:
        return None
    rows = Rows.plain(predictions[:, :0], labels_of(period), period.weights, period.column("units"))
    return Scored(rows, predictions)


def labelled_rows(period: Gathered) -> Scored | None:
    """Return the scored rows that have a label, without their inputs, or None if none has."""
    y = period.column("y")
    predictions = period.column("predictions")
    if y is None or predictions is None or np.isnan(y).all():
        return None
    # Where every row has a label, a slice saves a copy of each array.
    labelled = ~np.isnan(y) if np.isnan(y).any() else slice(None)
    weights = period.weights
    if (exposure := period.column("exposure")) is not None:
        weights = weights * exposure
    clusters = period.column("units")
    if clusters is not None:
        clusters = clusters[labelled]
    predictions = predictions[labelled]
    rows = Rows.plain(predictions[:, :0], y[labelled], weights[labelled], clusters)
    return Scored(rows, predictions)


def with_columns(
    scored: Scored, period: Gathered, data: DataSummary, which: np.ndarray | slice
) -> Scored:
    """Return `which` of a period's rows with their features and extras. Absent ones are NaN."""

    def matrix(names: list[str]) -> np.ndarray:
        columns = np.full((len(scored.rows), len(names)), np.nan, order="F")
        for position, name in enumerate(names):
            if (column := kept_column(period, name)) is not None:
                columns[:, position] = column[which]
        return columns

    rows = replace(
        scored.rows,
        X=matrix(data.names),
        y=scored.rows.y.astype(float),
        extras=matrix(list(data.extras)),
    )
    return Scored(rows, scored.predictions)


def labels_are_fair(scores: np.ndarray, is_labelled: np.ndarray) -> bool:
    """Return whether the labelled rows are like the rest.

    Bad outcomes tend to be known first, and then the labelled rows have the higher scores.
    """
    if not 0 < is_labelled.mean() < _NEARLY_ALL_LABELLED:
        return True
    gap = abs(scores[is_labelled].mean() - scores[~is_labelled].mean()) / (scores.std() or 1)
    standard_error = np.sqrt(1 / is_labelled.sum() + 1 / (~is_labelled).sum())
    return bool(gap <= max(_HARMLESS_GAP, _GAP_BY_CHANCE * standard_error))
