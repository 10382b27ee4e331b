"""Accumulated local effects (Apley and Zhu): rows only ever move to neighbouring values."""

from dataclasses import dataclass

import numpy as np

from xaudit.analysis import grids, sampling
from xaudit.analysis.grids import Grid
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays, seeds
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.explainers.effects import averages, level_order
from xaudit.explainers.effects.records import AleSettings, Effect, LocalEffects
from xaudit.metrics import bootstrap
from xaudit.models.predictor import Edit

_ORDERING_ROWS = 2000
_BAND_UNITS = _TRIAL_ROWS = 1000


@dataclass(frozen=True)
class _Steps:
    """Each row is moved to a lower and a higher point. Step s leads from `origin[s]` to s + 1."""

    grid: Grid
    moves: np.ndarray  # [lower or higher, row], positions in the grid
    origin: np.ndarray
    own: np.ndarray | None = None  # for levels: where the row itself stands, or -1


def explain(subject: ModelUnderAudit, settings: AleSettings) -> LocalEffects:
    """A trial on few rows shows how many make the bands narrow enough."""
    tested, cost = len(subject.test), 2 * len(subject.data.free)
    most = subject.predictor.affordable_rows(tested, cost, settings.budget)
    if most <= 4 * _TRIAL_ROWS or sampling.is_cheap(subject, tested, cost, settings.budget):
        return _on_rows(subject, settings, most)
    trial = _on_rows(subject, settings, _TRIAL_ROWS)
    widest = max(map(_half_band, trial.effects.values()), default=0)
    needed = _TRIAL_ROWS * (widest / (averages.TOLERANCE * subject.spread or 1)) ** 2
    return trial if needed <= _TRIAL_ROWS else _on_rows(subject, settings, int(min(needed, most)))


def _half_band(effect: Effect) -> float:
    assert effect.low is not None and effect.high is not None
    return np.average((effect.high - effect.low) / 2, 0, effect.mass).max()


def _on_rows(subject: ModelUnderAudit, settings: AleSettings, affordable: int) -> LocalEffects:
    data, predictor = subject.data, subject.predictor
    picked = seeds.sample(len(subject.test), affordable, subject.seed, "ale")
    rows = subject.sampled_test(affordable, "ale")
    order = level_order.LevelOrder(data, subject.sampled_test(_ORDERING_ROWS, "level order").X)
    plans, skipped = {}, {}
    for at in data.free:
        feature, column = data.columns[at], rows.X[:, at]
        if arrays.same(column, column[0]).all():
            skipped[feature.name] = grids.CONSTANT
        elif feature.has_levels:
            grid = grids.build(feature, rows.distribution(at), settings.bins)
            plans[at] = _level_steps(grid, order(at, grid.points), column)
        else:
            plans[at] = _number_steps(feature, column, rows.distribution(at), settings)

    average = np.average(subject.predictions, axis=0, weights=subject.test.weights)
    bundle, counts = _resamples(rows, settings.resamples, subject.seed)
    units = bootstrap.effective_clusters(rows)
    edits = (Edit([at], plan.grid.points[:, None], plan.moves) for at, plan in plans.items())
    effects = {}
    for plan, (lower, higher) in zip(plans.values(), predictor.what_if(rows.X, edits)):
        row, step, change = _differences(plan, lower, subject.predictions[picked], higher)
        curves = _accumulate(plan, step, change, rows.weights[row], bundle[row], counts) + average
        low, high = bootstrap.interval(curves[0], curves[1:], units)
        effects[plan.grid.feature.name] = Effect(
            values=plan.grid.values,
            mean=curves[0],
            mass=plan.grid.shares,
            importance=plan.grid.importance(curves[0]),
            shapes=plan.grid.shapes(curves[0], subject.spread),
            levels_left_out=plan.grid.levels_left_out,
            low=low,
            high=high,
            bin_rows=_rows_per_point(plan, step),
        )
    return LocalEffects(
        path=predictor.path, effects=effects, skipped=skipped, rows=len(rows), average=average
    )


def _number_steps(
    feature: Feature, column: np.ndarray, seen: Distribution, settings: AleSettings
) -> _Steps:
    edges = values = seen.values
    if feature.name in settings.edges:
        given = [parse_value(feature, text) for text in settings.edges[feature.name]]
        edges = np.union1d(np.clip(given, edges[0], edges[-1]), edges[[0, -1]])
        # An empty bin has no local effect, so it joins the next one.
        edges = edges[np.union1d(0, np.maximum(np.searchsorted(edges, values), len(edges) > 1))]
    elif len(edges) > settings.bins + 1:
        shares = np.linspace(0, 1, settings.bins + 1)
        edges = np.unique(seen.quantiles(shares))
    grid = grids.over(feature, edges, seen)
    higher = np.maximum(np.searchsorted(edges, column), len(edges) > 1)  # missing sorts last
    origin = np.arange(len(grid.points) - 1)
    if seen.missing:  # missing is one step away from the median
        origin[-1] = np.searchsorted(grid.shares[:-1].cumsum(), grid.shares[:-1].sum() / 2)
    return _Steps(grid, np.array([np.append(0, origin)[higher], higher]), origin)


def _level_steps(grid: Grid, order: np.ndarray, column: np.ndarray) -> _Steps:
    grid = Grid(grid.feature, grid.points[order], grid.shares[order], grid.levels_left_out)
    own = level_order.positions(grid.points, column)
    moves = np.clip([own - 1, own + 1], 0, len(order) - 1)
    return _Steps(grid, moves, np.arange(len(order) - 1), own)


def _differences(
    plan: _Steps, lower: np.ndarray, own: np.ndarray, higher: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(row, step, change in prediction). A level's rows measure the steps on both its sides."""
    if plan.own is None:
        row = np.flatnonzero(plan.moves[1] > 0)
        return row, plan.moves[1][row] - 1, (higher - lower)[row]
    down = np.flatnonzero(plan.own > 0)
    up = np.flatnonzero((plan.own >= 0) & (plan.own < len(plan.origin)))
    return (
        np.concatenate([down, up]),
        np.concatenate([plan.own[down] - 1, plan.own[up]]),
        np.concatenate([(own - lower)[down], (higher - own)[up]]),
    )


def _resamples(rows: Rows, resamples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bundle, and how often each bundle counts: once in line 0, then as resampled.

    Units are dealt at random into bundles, which leaves the variance of a mean as it is.
    """
    generator = seeds.generator(seed, "ale band")
    unit_of, units = rows.cluster_codes, rows.cluster_codes.max() + 1
    bundles = min(units, _BAND_UNITS)
    drawn = generator.integers(bundles, size=(resamples, bundles))
    counts = [np.ones(bundles), *(np.bincount(draw, minlength=bundles) for draw in drawn)]
    return (generator.permutation(units) % bundles)[unit_of], np.array(counts)


def _accumulate(
    plan: _Steps,
    step: np.ndarray,
    change: np.ndarray,
    weights: np.ndarray,
    bundle: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Centred curves [resample, point, output]."""
    steps, bundles = len(plan.origin), counts.shape[1]

    def resampled(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(bundle * steps + step, values, bundles * steps)
        return counts @ sums.reshape(bundles, steps)

    mass = resampled(weights)[..., None]
    sums = np.stack([resampled(weights * output) for output in change.T], axis=-1)
    # A resample that misses a bin keeps the bin's own estimate.
    local = np.where(mass > 0, sums / np.maximum(mass, 1e-300), sums[0] / mass[0])
    curves = np.zeros((len(counts), steps + 1, change.shape[1]))
    for at, origin in enumerate(plan.origin):
        curves[:, at + 1] = curves[:, origin] + local[:, at]
    return curves - np.average(curves, axis=1, weights=plan.grid.shares, keepdims=True)


def _rows_per_point(plan: _Steps, step: np.ndarray) -> list[int]:
    """For a level its rows; for an edge, the rows in the bin that ends there."""
    members = step + 1 if plan.own is None else plan.own[plan.own >= 0]
    return np.bincount(members, minlength=len(plan.grid.points)).tolist()
