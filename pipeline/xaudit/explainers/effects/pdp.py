"""Computes partial dependence: the mean prediction when every row is given the same value.

Each feature gets a curve over a grid of its values. The pairs that the user names, or else those
that the decomposition has found to interact most, get a two-way surface on coarser grids.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from xaudit.analysis import grids
from xaudit.analysis.grids import Grid
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.explainers.effects import averages, level_order
from xaudit.explainers.effects.averages import AverageCurve
from xaudit.explainers.effects.records import Effect, PartialDependence, PdpSettings, Surface
from xaudit.metrics.by_row import indicators
from xaudit.models.predictor import Edit

_SURFACE_POINTS = 10  # along each of the two features
_SURFACE_ROWS = 5000
_SURFACE_BUDGET_DIVISOR = 4


def explain(
    subject: ModelUnderAudit,
    settings: PdpSettings,
    interacting: Sequence[Sequence[str]] = (),
    columns: Sequence[int] = (),
) -> PartialDependence:
    """Return the partial dependence on each feature or on those in `columns`, and on some pairs.

    `interacting` has the pairs that interact notably, from the strongest down.
    """
    names = subject.data.names
    test_size = len(subject.test)
    all_grids = _build_grids(subject, columns or subject.data.free, settings.points, settings.grid)
    varying = {column: grid for column, grid in all_grids.items() if len(grid.points) > 1}
    constant_columns = [column for column in all_grids if column not in varying]

    edits = [Edit.grid([column], grid.points) for column, grid in varying.items()]
    curves = averages.average_curves(subject, edits, test_size, settings.budget)
    effects = {
        column: _effect(subject, column, varying[column], curve)
        for column, curve in zip(varying, curves)
    }

    chooses_pairs = isinstance(settings.pairs, int)
    named = interacting[: settings.pairs] if isinstance(settings.pairs, int) else settings.pairs
    pairs = [(names.index(first), names.index(second)) for first, second in named]
    surfaces = _surfaces(subject, pairs, settings.budget)
    surface_rows = [surface.rows for surface in surfaces]
    return PartialDependence(
        path=subject.predictor.path,
        effects={names[column]: effect for column, effect in effects.items()},
        skipped={names[column]: grids.CONSTANT for column in constant_columns},
        rows=min((curve.rows for curve in curves), default=test_size),
        average=averages.mean_prediction(subject),
        spread=subject.spread,
        surfaces=surfaces,
        surface_rows=min(surface_rows, default=min(test_size, _SURFACE_ROWS)),
        pairs_screened=math.comb(len(effects), 2) if chooses_pairs else 0,
    )


def _build_grids(
    subject: ModelUnderAudit,
    columns: Iterable[int],
    max_points: int,
    configured_points: dict[str, list[str]],
) -> dict[int, Grid]:
    """Return a grid by column: the points that the config gives, or else observed values."""
    grid_by_column = {}
    for column in columns:
        feature = subject.data.columns[column]
        distribution = subject.test.distribution(column)
        configured = configured_points.get(feature.name)
        grid_by_column[column] = grids.build(feature, distribution, max_points, configured)
    return grid_by_column


def _effect(subject: ModelUnderAudit, column: int, grid: Grid, curve: AverageCurve) -> Effect:
    """Return the stored form of one feature's curve."""
    return Effect(
        values=grid.values,
        mean=curve.mean,
        sampling_error=curve.error,
        mass=grid.shares,
        importance=grid.importance(curve.mean),
        shapes=grid.shapes(curve.mean, subject.spread),
        levels_left_out=grid.levels_left_out,
        observed=_observed_means(subject, column, grid) if grid.feature.has_levels else None,
    )


def _observed_means(subject: ModelUnderAudit, column: int, grid: Grid) -> np.ndarray:
    """Return the mean actual outcome [level, output], which is NaN for a level without rows."""
    test = subject.test
    # Group 0 collects the rows whose level is not on the grid, and is dropped at the end.
    group_of_row = level_order.level_positions(grid.points, test.X[:, column]) + 1
    group_count = len(grid.points) + 1
    outcomes = indicators(test.y, len(subject.data.outputs))
    sums = np.column_stack(
        [np.bincount(group_of_row, test.weights * outcome, group_count) for outcome in outcomes.T]
    )
    weights = np.bincount(group_of_row, test.weights, group_count)
    with np.errstate(invalid="ignore"):
        means = sums / weights[:, None]
    return means[1:]


def _surfaces(subject: ModelUnderAudit, pairs: list[tuple[int, int]], budget: int) -> list[Surface]:
    """Return the two-way partial dependence for each pair of columns."""
    if not pairs:
        return []
    columns = set(itertools.chain.from_iterable(pairs))
    grid_by_column = _build_grids(subject, columns, _SURFACE_POINTS, configured_points={})
    edits = []
    for first, second in pairs:
        points = itertools.product(grid_by_column[first].points, grid_by_column[second].points)
        edits.append(Edit.grid([first, second], np.array(list(points))))
    surface_budget = budget // _SURFACE_BUDGET_DIVISOR
    curves = averages.average_curves(subject, edits, _SURFACE_ROWS, surface_budget)
    return [
        _surface(grid_by_column[first], grid_by_column[second], curve)
        for (first, second), curve in zip(pairs, curves)
    ]


def _surface(first: Grid, second: Grid, curve: AverageCurve) -> Surface:
    """Return the stored form of a curve whose points are all combinations of two grids."""
    mean = curve.mean.reshape(len(first.points), len(second.points), -1)
    # Centring along both axes removes the two separate effects, and leaves the interaction.
    interaction = mean - np.average(mean, axis=0, weights=first.shares)
    interaction -= np.average(interaction, axis=1, weights=second.shares)[:, None]
    cell_shares = np.outer(first.shares, second.shares)
    mean_square = np.average(interaction**2, axis=(0, 1), weights=cell_shares)
    return Surface(
        features=(first.feature.name, second.feature.name),
        values=(first.values, second.values),
        mean=mean,
        rows=curve.rows,
        sampling_error=curve.error,
        strength=np.sqrt(mean_square).mean(),
    )
