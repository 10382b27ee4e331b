"""Computes individual conditional expectation (ICE): one row's prediction along one feature.

Only the curves of a few rows are stored. Those of a larger sample measure interaction: if a feature
interacts with no other, all rows' curves are parallel, and they coincide once each is centred.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from xaudit.analysis import grids, sampling
from xaudit.analysis.grids import Grid
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.data.rows import Rows
from xaudit.explainers.effects import averages
from xaudit.explainers.effects.records import Ice, IceCurves, IceSettings
from xaudit.models.predictor import USUAL_BUDGET, Edit

_DEFAULT_ROWS = 10
_MAX_SAMPLE_ROWS = 500
# Curves that vary by less than these limits are flat, apart from rounding error.
_RELATIVE_NOISE = 1e-9  # as a share of the predictions' standard deviation
_NOISE_VARIANCE = 1e-28  # This keeps the limit above 0 if the predictions are constant.


def explain(subject: ModelUnderAudit, settings: IceSettings, columns: Sequence[int] = ()) -> Ice:
    """Return the configured rows' curves along each feature that varies, or those in `columns`."""
    test = subject.test
    # A file is often sorted, so its first rows would not show how the curves differ.
    spread_out = np.unique(np.linspace(0, len(test) - 1, _DEFAULT_ROWS).round().astype(int))
    shown_rows = [row for row in settings.positions or spread_out.tolist() if row < len(test)]
    grid_by_column = _varying_grids(subject, columns or subject.data.free, settings.points)
    edits = [Edit.grid([column], grid.points) for column, grid in grid_by_column.items()]
    sample, curves_by_edit = _predict_curves(subject, shown_rows, edits)

    features = {}
    for (column, grid), curves in zip(grid_by_column.items(), curves_by_edit):
        shown_curves = curves[:, : len(shown_rows)]
        sample_curves = curves[:, len(shown_rows) :]
        spread, interaction_share = _measure_interaction(subject, grid, sample, sample_curves)
        features[grid.feature.name] = IceCurves(
            values=grid.values,
            curves=shown_curves.swapaxes(0, 1),
            own=[grid.feature.value(code) for code in test.X[shown_rows, column]],
            spread=spread,
            interaction_share=interaction_share,
        )
    return Ice(
        path=subject.predictor.path,
        rows=shown_rows,
        predictions=subject.predictions[shown_rows],
        spread_rows=len(sample),
        features=features,
    )


def _varying_grids(
    subject: ModelUnderAudit, columns: Sequence[int], max_points: int
) -> dict[int, Grid]:
    """Return a grid by column, for those columns that are not constant."""
    grid_by_column = {}
    for column in columns:
        feature = subject.data.columns[column]
        grid = grids.build(feature, subject.test.distribution(column), max_points)
        if len(grid.points) > 1:
            grid_by_column[column] = grid
    return grid_by_column


def _predict_curves(
    subject: ModelUnderAudit, shown_rows: list[int], edits: list[Edit]
) -> tuple[Rows, Iterator[np.ndarray]]:
    """Return a sample of the test, and for each edit the predictions [point, row, output].

    Along the axis of rows, the shown rows come first, and those of the sample follow.
    """
    test = subject.test
    predictor = subject.predictor
    predictions_per_row = sum(len(edit.index) for edit in edits)
    sample_size = min(_MAX_SAMPLE_ROWS, len(test))
    if sampling.is_cheap(subject, sample_size, predictions_per_row, USUAL_BUDGET):
        sample = subject.sampled_test(sample_size, "ice")
        return sample, predictor.what_if(np.concatenate([test.X[shown_rows], sample.X]), edits)

    # For a slow model, take the rows that partial dependence samples first, to share predictions.
    sample_size = predictor.affordable_rows(sampling.FIRST_ROWS, predictions_per_row, USUAL_BUDGET)
    positions = sampling.order(subject)[:sample_size]
    shown_curves_by_edit = predictor.what_if(test.X[shown_rows], edits)
    curves_by_edit = (
        np.hstack([shown_curves, averages.row_curves(subject, edit, positions)])
        for edit, shown_curves in zip(edits, shown_curves_by_edit)
    )
    return test.take(positions), curves_by_edit


def _measure_interaction(
    subject: ModelUnderAudit, grid: Grid, sample: Rows, curves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how much the sample's curves [point, row, output] differ once they are centred.

    The first array [output] is the standard deviation between the curves. The second is the share
    of the curves' total variance that lies between them, or 0 if the curves are flat.
    """
    centred = curves - np.average(curves, axis=0, weights=grid.shares)
    variance_by_point = arrays.weighted_sd(centred.swapaxes(0, 1), sample.weights) ** 2
    variance_between_rows = np.average(variance_by_point, axis=0, weights=grid.shares)
    cell_weights = np.outer(grid.shares, sample.weights)
    total_variance = np.average(centred**2, axis=(0, 1), weights=cell_weights)

    has_effect = total_variance > (_RELATIVE_NOISE * subject.spread) ** 2 + _NOISE_VARIANCE
    share = np.zeros_like(total_variance)
    share[has_effect] = variance_between_rows[has_effect] / total_variance[has_effect]
    return np.sqrt(variance_between_rows), share
