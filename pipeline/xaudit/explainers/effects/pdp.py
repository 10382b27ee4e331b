"""Partial dependence: the mean prediction when every row is given the same value."""

import itertools
from collections.abc import Iterable

import numpy as np

from xaudit.analysis import grids
from xaudit.analysis.grids import Grid
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.explainers.effects import averages, level_order
from xaudit.explainers.effects.records import Effect, PartialDependence, PdpSettings, Surface
from xaudit.metrics.by_row import indicators
from xaudit.models.predictor import USUAL_BUDGET, Edit

_SCREENED_FEATURES = 6
_SCREEN_POINTS, _SCREEN_ROWS = 6, 500
_SURFACE_POINTS, _SURFACE_ROWS = 10, 5000


def explain(subject: ModelUnderAudit, settings: PdpSettings) -> PartialDependence:
    predictor, names = subject.predictor, subject.data.names
    every = _grids(subject, subject.data.free, settings.points, settings.grid)
    varied = {at: grid for at, grid in every.items() if len(grid.points) > 1}
    edits = [Edit.grid([at], grid.points) for at, grid in varied.items()]
    curves = averages.along(subject, edits, len(subject.test), settings.budget)
    effects = {
        names[at]: Effect(
            values=grid.values,
            mean=curve.mean,
            sampling_error=curve.error,
            mass=grid.shares,
            importance=grid.importance(curve.mean),
            shapes=grid.shapes(curve.mean, subject.spread),
            levels_left_out=grid.levels_left_out,
            observed=_observed(subject, at, grid) if grid.feature.has_levels else None,
        )
        for (at, grid), curve in zip(varied.items(), curves)
    }

    leading = sorted(varied, key=lambda at: -effects[names[at]].importance)[:_SCREENED_FEATURES]
    pairs = list(itertools.combinations(leading, 2)) if settings.pairs else []
    screened = surfaces(subject, pairs, _SCREEN_POINTS, _SCREEN_ROWS, settings.budget // 8)
    order = np.argsort([-surface.strength for surface in screened], kind="stable")
    chosen = [pairs[at] for at in order[: settings.pairs]]
    strongest = surfaces(subject, chosen, _SURFACE_POINTS, _SURFACE_ROWS, settings.budget // 4)
    return PartialDependence(
        path=predictor.path,
        effects=effects,
        skipped={names[at]: grids.CONSTANT for at in every if at not in varied},
        rows=min((curve.rows for curve in curves), default=len(subject.test)),
        average=np.average(subject.predictions, axis=0, weights=subject.test.weights),
        surfaces=sorted(strongest, key=lambda surface: -surface.strength),
        surface_rows=min(
            (s.rows for s in strongest), default=min(len(subject.test), _SURFACE_ROWS)
        ),
        pairs_screened=len(pairs),
    )


def surfaces(
    subject: ModelUnderAudit,
    pairs: list[tuple[int, int]],
    points: int,
    most_rows: int,
    budget: int = USUAL_BUDGET,
) -> list[Surface]:
    """Two-way curves. Strength is the root mean square of what the two do not add up to."""
    grid_of = _grids(subject, {at for pair in pairs for at in pair}, points, {})
    edits = [
        Edit.grid(pair, np.array(list(itertools.product(*(grid_of[at].points for at in pair)))))
        for pair in pairs
    ]
    found = []
    for pair, flat in zip(pairs, averages.along(subject, edits, most_rows, budget)):
        first, second = (grid_of[at] for at in pair)
        mean = flat.mean.reshape(len(first.points), len(second.points), -1)
        joint = mean - np.average(mean, axis=0, weights=first.shares)
        joint -= np.average(joint, axis=1, weights=second.shares)[:, None]
        squares = np.average(joint**2, axis=(0, 1), weights=np.outer(first.shares, second.shares))
        found.append(
            Surface(
                features=(first.feature.name, second.feature.name),
                values=(first.values, second.values),
                mean=mean,
                rows=flat.rows,
                sampling_error=flat.error,
                strength=np.sqrt(squares).mean(),
            )
        )
    return found


def _grids(
    subject: ModelUnderAudit, columns: Iterable[int], most: int, given: dict[str, list[str]]
) -> dict[int, Grid]:
    features, test = subject.data.columns, subject.test
    return {
        at: grids.build(features[at], test.distribution(at), most, given.get(features[at].name))
        for at in columns
    }


def _observed(subject: ModelUnderAudit, at: int, grid: Grid) -> np.ndarray:
    test, size = subject.test, len(grid.points) + 1
    member = level_order.positions(grid.points, test.X[:, at]) + 1
    truth = indicators(test.y, len(subject.data.outputs))
    sums = np.column_stack([np.bincount(member, test.weights * y, size) for y in truth.T])
    with np.errstate(invalid="ignore"):
        return (sums / np.bincount(member, test.weights, size)[:, None])[1:]
