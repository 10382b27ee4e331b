"""Computes accumulated local effects (ALE), after Apley and Zhu.

A numeric feature is cut into bins. Each row is predicted at the lower and the upper edge of its
bin, and the mean difference is the bin's local effect. The curve is the running sum of those
effects. Since a row only ever moves to nearby values, it stays realistic even if features are
correlated. Levels are first put in order, and a row is then moved to the two neighbouring levels.

In this module the edges or levels are the points of a grid, and a *step* leads to a point from the
point before it. The one exception is a missing number, which is the last point of its grid and is
reached by a step from the median.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xaudit.analysis import grids, sampling
from xaudit.analysis.grids import Grid
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays, seeds
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.explainers.effects import averages
from xaudit.explainers.effects.level_order import LevelOrder, level_positions
from xaudit.explainers.effects.records import AleSettings, Effect, LocalEffects
from xaudit.metrics import bootstrap
from xaudit.models.predictor import Edit

_ORDERING_ROWS = 2000  # the sample from which the levels' order is found
_TRIAL_ROWS = 1000
_MAX_ROWS_WITHOUT_TRIAL = 4 * _TRIAL_ROWS  # With so few rows, a trial could save too little.
_MAX_BUNDLES = 1000  # See `_Resamples`.


@dataclass(frozen=True)
class _Plan:
    """The predictions that one feature's curve needs, as positions in its grid."""

    grid: Grid
    moves: np.ndarray  # [2, row]: the lower and the upper point that each row is moved to
    step_origins: np.ndarray  # Step s leads from the point `step_origins[s]` to the point s + 1.
    # Each row's point, or -1 if its level is too rare for the grid. It is None for a number.
    level_of_row: np.ndarray | None = None


class _Differences(NamedTuple):
    """Measured changes of the prediction, each of which belongs to one row and one step."""

    rows: np.ndarray
    steps: np.ndarray
    changes: np.ndarray  # [difference, output]


class _Resamples(NamedTuple):
    """Bootstrap resamples of the rows.

    Rows that must be resampled together, such as those of one group, form a cluster. To save time,
    clusters are dealt at random into a limited number of bundles, and whole bundles are drawn. That
    leaves the variance of a mean as it is.
    """

    bundle_of_row: np.ndarray
    # How often each bundle is drawn, [resample, bundle]. Resample 0 is the original sample.
    counts: np.ndarray


def explain(
    subject: ModelUnderAudit, settings: AleSettings, columns: Sequence[int] = ()
) -> LocalEffects:
    """Return the ALE curve of each feature or of those in `columns`, with a 95% confidence band.

    If the whole test would take too long, a trial on few rows shows how many rows are needed to
    make the bands narrow enough.
    """
    test_size = len(subject.test)
    columns = columns or subject.data.free
    predictions_per_row = 2 * len(columns)
    max_rows = subject.predictor.affordable_rows(test_size, predictions_per_row, settings.budget)
    is_cheap = sampling.is_cheap(subject, test_size, predictions_per_row, settings.budget)
    if is_cheap or max_rows <= _MAX_ROWS_WITHOUT_TRIAL:
        return _explain_on_sample(subject, settings, columns, max_rows)

    trial = _explain_on_sample(subject, settings, columns, _TRIAL_ROWS)
    widest_band = max(map(_band_half_width, trial.effects.values()), default=0)
    tolerance = (averages.TOLERANCE * subject.spread) or 1
    # A band narrows with the square root of the number of rows.
    needed_rows = _TRIAL_ROWS * (widest_band / tolerance) ** 2
    if needed_rows <= _TRIAL_ROWS:
        return trial
    return _explain_on_sample(subject, settings, columns, int(min(needed_rows, max_rows)))


def _band_half_width(effect: Effect) -> float:
    """Return the band's mean half-width over the data, for the output whose band is widest."""
    assert effect.low is not None and effect.high is not None
    half_widths = (effect.high - effect.low) / 2
    return np.average(half_widths, axis=0, weights=effect.mass).max()


def _explain_on_sample(
    subject: ModelUnderAudit, settings: AleSettings, columns: Sequence[int], sample_size: int
) -> LocalEffects:
    """Return the curves of these columns, from a sample of the test set."""
    # The same seed and purpose give the positions of the rows that `sampled_test` returns.
    positions = seeds.sample(len(subject.test), sample_size, subject.seed, "ale")
    rows = subject.sampled_test(sample_size, "ale")
    unedited = subject.predictions[positions]
    average = averages.mean_prediction(subject)
    resamples = _draw_resamples(rows, settings.resamples, subject.seed)
    clusters = bootstrap.effective_clusters(rows)

    plans = _plan_features(subject, rows, columns, settings)
    edits = (
        Edit([column], plan.grid.points[:, None], plan.moves) for column, plan in plans.items()
    )
    predictions_by_plan = subject.predictor.what_if(rows.X, edits)
    effects = {}
    for plan, (lower, upper) in zip(plans.values(), predictions_by_plan):
        differences = _differences(plan, lower, unedited, upper)
        curves = _accumulate(plan, differences, rows.weights, resamples) + average
        curve = curves[0]
        low, high = bootstrap.interval(curve, curves[1:], clusters)
        effects[plan.grid.feature.name] = Effect(
            values=plan.grid.values,
            mean=curve,
            mass=plan.grid.shares,
            importance=plan.grid.importance(curve),
            shapes=plan.grid.shapes(curve, subject.spread),
            levels_left_out=plan.grid.levels_left_out,
            low=low,
            high=high,
            bin_rows=_rows_per_point(plan, differences),
        )

    constant = [subject.data.names[column] for column in subject.data.free if column not in plans]
    return LocalEffects(
        path=subject.predictor.path,
        effects=effects,
        skipped=dict.fromkeys(constant, grids.CONSTANT),
        rows=len(rows),
        average=average,
        spread=subject.spread,
    )


def _plan_features(
    subject: ModelUnderAudit, rows: Rows, columns: Sequence[int], settings: AleSettings
) -> dict[int, _Plan]:
    """Return a plan by column, for those columns that are not constant."""
    level_order = LevelOrder(subject.data, subject.sampled_test(_ORDERING_ROWS, "level order").X)
    plans = {}
    for column in columns:
        feature = subject.data.columns[column]
        values = rows.X[:, column]
        if arrays.same(values, values[0]).all():
            continue
        distribution = rows.distribution(column)
        if feature.has_levels:
            grid = grids.build(feature, distribution, settings.bins)
            plans[column] = _plan_levels(grid, level_order.argsort(column, grid.points), values)
        else:
            plans[column] = _plan_numbers(feature, values, distribution, settings)
    return plans


def _plan_levels(grid: Grid, order: np.ndarray, values: np.ndarray) -> _Plan:
    """Return the plan for a feature with levels, whose grid is first rearranged by `order`."""
    ordered_grid = replace(grid, points=grid.points[order], shares=grid.shares[order])
    level_of_row = level_positions(ordered_grid.points, values)
    last_point = len(order) - 1
    moves = np.clip([level_of_row - 1, level_of_row + 1], 0, last_point)
    return _Plan(ordered_grid, moves, np.arange(last_point), level_of_row)


def _plan_numbers(
    feature: Feature, values: np.ndarray, distribution: Distribution, settings: AleSettings
) -> _Plan:
    """Return the plan for a number or a date."""
    edges = _bin_edges(feature, distribution, settings)
    grid = grids.over(feature, edges, distribution)
    step_origins = np.arange(len(grid.points) - 1)
    if distribution.missing:  # The last point is the missing value, reached from the median.
        number_shares = grid.shares[:-1]
        median_point = np.searchsorted(number_shares.cumsum(), number_shares.sum() / 2)
        step_origins[-1] = median_point
    upper_points = _upper_edges(edges, values)
    # No step leads to point 0, so a row whose upper point is 0 stays there.
    origin_by_point = np.append(0, step_origins)
    lower_points = origin_by_point[upper_points]
    return _Plan(grid, np.array([lower_points, upper_points]), step_origins)


def _bin_edges(feature: Feature, distribution: Distribution, settings: AleSettings) -> np.ndarray:
    """Return the rising bin edges, from the feature's minimum to its maximum."""
    distinct_values = distribution.values
    if feature.name in settings.edges:
        configured = [parse_value(feature, text) for text in settings.edges[feature.name]]
        minimum, maximum = distinct_values[[0, -1]]
        edges = np.union1d(np.clip(configured, minimum, maximum), [minimum, maximum])
        # An empty bin has no local effect. Dropping its upper edge merges it with the next bin.
        kept = np.union1d(0, _upper_edges(edges, distinct_values))
        return edges[kept]
    if len(distinct_values) <= settings.bins + 1:
        return distinct_values
    return np.unique(distribution.quantiles(np.linspace(0, 1, settings.bins + 1)))


def _upper_edges(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the position of the upper edge of each value's bin, or `len(edges)` if it is missing.

    A bin includes its upper edge, and the first bin includes its lower edge too.
    """
    positions = np.searchsorted(edges, values)
    if len(edges) > 1:
        return np.maximum(positions, 1)
    return positions


def _differences(
    plan: _Plan, lower: np.ndarray, unedited: np.ndarray, upper: np.ndarray
) -> _Differences:
    """Return the changes of the prediction across each step.

    The arrays [row, output] are the predictions at each row's lower point, at its actual value,
    and at its upper point. For a number, a row measures the step across its bin. For a feature
    with levels, it measures two steps: the one up to its level, and the one on to the next level.
    """
    if plan.level_of_row is None:
        upper_points = plan.moves[1]
        rows = np.flatnonzero(upper_points > 0)
        return _Differences(rows, upper_points[rows] - 1, (upper - lower)[rows])

    levels = plan.level_of_row
    last_level = len(plan.step_origins)
    moved_down = np.flatnonzero(levels > 0)
    moved_up = np.flatnonzero((levels >= 0) & (levels < last_level))
    return _Differences(
        rows=np.concatenate([moved_down, moved_up]),
        steps=np.concatenate([levels[moved_down] - 1, levels[moved_up]]),
        changes=np.concatenate([(unedited - lower)[moved_down], (upper - unedited)[moved_up]]),
    )


def _draw_resamples(rows: Rows, resample_count: int, seed: int) -> _Resamples:
    """Return the original sample, followed by `resample_count` bootstrap resamples."""
    generator = seeds.generator(seed, "ale band")
    cluster_count = rows.cluster_codes.max() + 1
    bundle_count = min(cluster_count, _MAX_BUNDLES)
    draws = generator.integers(bundle_count, size=(resample_count, bundle_count))
    resampled_counts = [np.bincount(draw, minlength=bundle_count) for draw in draws]
    bundle_of_cluster = generator.permutation(cluster_count) % bundle_count
    return _Resamples(
        bundle_of_row=bundle_of_cluster[rows.cluster_codes],
        counts=np.array([np.ones(bundle_count), *resampled_counts]),
    )


def _accumulate(
    plan: _Plan, differences: _Differences, row_weights: np.ndarray, resamples: _Resamples
) -> np.ndarray:
    """Return the curves [resample, point, output], each centred on 0."""
    local_effects = _local_effects(plan, differences, row_weights, resamples)
    resample_count, step_count, output_count = local_effects.shape
    curves = np.zeros((resample_count, step_count + 1, output_count))
    for step, origin in enumerate(plan.step_origins):
        curves[:, step + 1] = curves[:, origin] + local_effects[:, step]
    return curves - np.average(curves, axis=1, weights=plan.grid.shares, keepdims=True)


def _local_effects(
    plan: _Plan, differences: _Differences, row_weights: np.ndarray, resamples: _Resamples
) -> np.ndarray:
    """Return the weighted mean change across each step, as [resample, step, output]."""
    step_count = len(plan.step_origins)
    bundle_count = resamples.counts.shape[1]
    # Each combination of a bundle and a step gets a number, so that one `bincount` sums them all.
    cells = resamples.bundle_of_row[differences.rows] * step_count + differences.steps

    def sum_by_step(values: np.ndarray) -> np.ndarray:
        """Return the sums [resample, step] of `values` [difference]."""
        by_cell = np.bincount(cells, values, bundle_count * step_count)
        return resamples.counts @ by_cell.reshape(bundle_count, step_count)

    weights = row_weights[differences.rows]
    total_weights = sum_by_step(weights)[..., None]
    sums = np.stack([sum_by_step(weights * changes) for changes in differences.changes.T], axis=-1)
    # A resample that has no row in some step keeps the original sample's estimate for it.
    has_rows = total_weights > 0
    resampled_means = sums / np.where(has_rows, total_weights, 1)
    original_means = sums[0] / total_weights[0]
    return np.where(has_rows, resampled_means, original_means)


def _rows_per_point(plan: _Plan, differences: _Differences) -> list[int]:
    """Return how many rows have each level, or lie in the bin that ends at each edge."""
    if plan.level_of_row is None:
        point_of_row = differences.steps + 1
    else:
        point_of_row = plan.level_of_row[plan.level_of_row >= 0]
    return np.bincount(point_of_row, minlength=len(plan.grid.points)).tolist()
