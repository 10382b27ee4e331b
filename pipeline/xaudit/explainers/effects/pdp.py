"""Partial dependence: the mean prediction when every row is given the same value."""

import itertools
from collections.abc import Iterable

import numpy as np

from xaudit import arrays
from xaudit.analysis import grids
from xaudit.analysis.grids import Grid
from xaudit.analysis.model_under_audit import Subject
from xaudit.data.rows import Rows
from xaudit.explainers.effects import level_order
from xaudit.explainers.effects.records import Effect, PartialDependence, PdpSettings, Surface
from xaudit.metrics.by_row import indicators
from xaudit.models.predictor import Edit

_SCREENED_FEATURES = 6
_SCREEN_POINTS, _SCREEN_ROWS = 6, 500
_SURFACE_POINTS, _SURFACE_ROWS = 10, 5000


def explain(subject: Subject, settings: PdpSettings) -> PartialDependence:
    predictor, names = subject.predictor, subject.data.names
    every = _grids(subject, subject.data.free, settings.points, settings.grid)
    varied = {at: grid for at, grid in every.items() if len(grid.points) > 1}
    points = sum(len(grid.points) for grid in varied.values())
    affordable = predictor.affordable_rows(len(subject.test), points, settings.budget)
    rows = subject.sampled_test(affordable, "pdp")
    curves = _averages(subject, rows, (Edit.grid([at], grid.points) for at, grid in varied.items()))
    effects = {
        names[at]: Effect(
            values=grid.values,
            mean=curve,
            mass=grid.mass,
            importance=grid.importance(curve),
            shapes=grid.shapes(curve, subject.spread),
            levels_left_out=grid.levels_left_out,
            observed=_observed(subject, at, grid) if grid.feature.has_levels else None,
        )
        for (at, grid), curve in zip(varied.items(), curves)
    }

    leading = sorted(varied, key=lambda at: -effects[names[at]].importance)[:_SCREENED_FEATURES]
    pairs = list(itertools.combinations(leading, 2)) if settings.pairs else []
    screened = surfaces(subject, pairs, _SCREEN_POINTS, min(affordable, _SCREEN_ROWS))
    order = np.argsort([-surface.strength for surface in screened], kind="stable")
    surface_rows = min(affordable, _SURFACE_ROWS)
    strongest = surfaces(
        subject, [pairs[at] for at in order[: settings.pairs]], _SURFACE_POINTS, surface_rows
    )
    return PartialDependence(
        path=predictor.path,
        effects=effects,
        skipped={names[at]: grids.CONSTANT for at in every if at not in varied},
        rows=len(rows),
        average=np.average(subject.predictions, axis=0, weights=subject.test.weights),
        surfaces=sorted(strongest, key=lambda surface: -surface.strength),
        surface_rows=surface_rows,
        pairs_screened=len(pairs),
    )


def surfaces(
    subject: Subject, pairs: list[tuple[int, int]], points: int, most_rows: int
) -> list[Surface]:
    """Two-way curves. Strength is the root mean square of what the two do not add up to."""
    grid_of = _grids(subject, {at for pair in pairs for at in pair}, points, {})
    edits = (
        Edit.grid(pair, np.array(list(itertools.product(*(grid_of[at].points for at in pair)))))
        for pair in pairs
    )
    found = []
    for pair, flat in zip(pairs, _averages(subject, subject.sampled_test(most_rows, "pdp"), edits)):
        first, second = (grid_of[at] for at in pair)
        mean = flat.reshape(len(first.points), len(second.points), -1)
        joint = mean - np.average(mean, axis=0, weights=first.mass)
        joint -= np.average(joint, axis=1, weights=second.mass)[:, None]
        squares = np.average(joint**2, axis=(0, 1), weights=np.outer(first.mass, second.mass))
        found.append(
            Surface(
                features=(first.feature.name, second.feature.name),
                values=(first.values, second.values),
                mean=mean,
                strength=np.sqrt(squares).mean(),
            )
        )
    return found


def _grids(
    subject: Subject, columns: Iterable[int], most: int, given: dict[str, list[str]]
) -> dict[int, Grid]:
    features, test = subject.data.columns, subject.test
    return {
        at: grids.build(features[at], test.distribution(at), most, given.get(features[at].name))
        for at in columns
    }


def _observed(subject: Subject, at: int, grid: Grid) -> np.ndarray:
    test, size = subject.test, len(grid.points) + 1
    member = level_order.positions(grid.points, test.X[:, at]) + 1
    truth = indicators(test.y, len(subject.data.outputs))
    sums = np.column_stack([np.bincount(member, test.weights * y, size) for y in truth.T])
    with np.errstate(invalid="ignore"):
        return (sums / np.bincount(member, test.weights, size)[:, None])[1:]


def _averages(subject: Subject, rows: Rows, edits: Iterable[Edit]) -> list[np.ndarray]:
    distinct, place = arrays.distinct_rows(rows.X)
    shares = np.bincount(place, rows.weights) / rows.weights.sum()
    return [shares @ curves for curves in subject.predictor.what_if(distinct, edits)]
