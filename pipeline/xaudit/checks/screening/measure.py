"""Screens an audit's data for leaks, repeated rows, drift, markers and unseen levels.

Nearly all of these compare the test set with the earlier rows, which are those that a model
may learn from.
"""

import numpy as np
import pandas as pd

from xaudit.checks.screening import leaks
from xaudit.checks.screening.inputs import in_season, span_of_later_test, times_of
from xaudit.checks.screening.markers import find_marker
from xaudit.checks.screening.over_time import MOST_SUMMED_ROWS, InputsOverTime
from xaudit.checks.screening.records import (
    Giveaway,
    Marker,
    Repeats,
    Screening,
    Shift,
    UnseenLevels,
)
from xaudit.checks.screening.seasons import Seasons
from xaudit.checks.screening.stability import ColumnSummary, RowShifts
from xaudit.checks.screening.unseen import one_off_share, unseen_levels
from xaudit.core import arrays, seeds
from xaudit.data.preparing.split import halves
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.metrics.clusters import Clusters


def screen_workspace(space: Workspace) -> Screening:
    """Return the screening of an audit's data, however that is split."""
    test = space.part("test")
    if space.training_parts:
        return screen(space.data, space.background, test, space.seed)
    # Every row is tested here. A feature's predictive power must be judged on other rows than it
    # was learnt from, so one half of the test stands in for the earlier rows.
    in_first_half = halves(test, space.seed)
    return screen(space.data, test.take(in_first_half), test.take(~in_first_half), space.seed)


def screen(data: DataSummary, earlier: Rows, test: Rows, seed: int) -> Screening:
    """Return every measurement of the test set against the earlier rows."""
    power = leaks.PredictivePower(data, earlier, test)
    earlier_hashes = _hash_features(earlier)
    test_hashes = _hash_features(test)
    is_repeated = pd.Index(test_hashes).isin(earlier_hashes)
    repeats = None
    if is_repeated.any():
        repeats = _measure_repeats(
            earlier_hashes, earlier, test_hashes[is_repeated], test.y[is_repeated], seed
        )
    populations = (earlier.without_exposure(data), test.without_exposure(data))
    return Screening(
        power={name: power.of_feature(position) for position, name in enumerate(data.names)},
        formula=leaks.find_formula(data, earlier, test, seed),
        giveaways=_giveaways(data, earlier, test),
        repeated=Clusters(test).mean(is_repeated).share(),
        repeated_rows=is_repeated.sum(),
        repeats=repeats,
        shared_ids=_count_shared_ids(earlier, test) if data.id_column else 0,
        drift=_shifts(data, *populations, seed),
        constant=_constant_features(data, earlier, test),
        unseen=_unseen_levels(data, *populations),
        markers=_markers(data, earlier, test),
    )


def _giveaways(data: DataSummary, earlier: Rows, test: Rows) -> dict[str, Giveaway]:
    """Return the rows whose class a feature gives away, by feature. A regression has none."""
    if not data.classes:
        return {}
    giveaways = {}
    for position, name in enumerate(data.names):
        if giveaway := leaks.find_giveaway(data, position, earlier, test):
            giveaways[name] = giveaway
    return giveaways


def _shifts(data: DataSummary, earlier: Rows, test: Rows, seed: int) -> dict[str, Shift]:
    """Return each feature's shift from the earlier rows to the test."""
    span = span_of_later_test(data, test)
    sample = earlier.take(seeds.sample(len(earlier), MOST_SUMMED_ROWS, seed, "over time"))
    times = times_of(data, sample) if span else None
    over_time = InputsOverTime.of(data.columns, sample.X, sample.weights, times)
    season = Seasons(over_time.slices).of(span)
    row_shifts = RowShifts(earlier, test, seed, tests=len(data.columns))
    shifts = {}
    for position, feature in enumerate(data.columns):
        shift = row_shifts.of_input(
            feature, earlier.X[:, position], test.X[:, position], earlier.distribution(position)
        )
        later = ColumnSummary(test.distribution(position), row_shifts.later_size)
        sums = over_time.columns[feature.name]
        shifts[feature.name] = in_season(shift, feature, later, sums, season)
    return shifts


def _constant_features(data: DataSummary, earlier: Rows, test: Rows) -> list[str]:
    """Return the features with a single value in training, or in all rows if all are tested."""
    constant = []
    for position, name in enumerate(data.names):
        column = earlier.X[:, position]
        if "train" not in data.parts:
            column = np.concatenate([column, test.X[:, position]])
        if arrays.same(column, column[0]).all():
            constant.append(name)
    return constant


def _unseen_levels(data: DataSummary, earlier: Rows, test: Rows) -> dict[str, UnseenLevels]:
    """Return the levels that only the test set has, by feature."""
    clusters = Clusters(test)

    def of_feature(position: int) -> UnseenLevels | None:
        return unseen_levels(
            data.columns[position],
            earlier=earlier.distribution(position),
            later=test.distribution(position),
            expected=lambda: one_off_share(earlier.X[:, position], earlier),
            share_of=lambda codes: clusters.mean(np.isin(test.X[:, position], codes)).share(),
        )

    unseen = {}
    for position, feature in enumerate(data.columns):
        levels = of_feature(position) if feature.has_levels else None
        if levels:
            unseen[feature.name] = levels
    return unseen


def _markers(data: DataSummary, earlier: Rows, test: Rows) -> dict[str, Marker]:
    """Return the numbers that stand for "missing" in a regression's target and in the features."""
    markers = {}
    if not data.classes:
        # Zeros in a target are real results, such as no claim.
        targets = _targets_as_written(data, earlier, test)
        markers[data.target] = find_marker(targets, may_be_zero=False)
    for position, feature in enumerate(data.columns):
        if feature.kind == "numeric" and feature.formula is None:
            column = np.concatenate([earlier.X[:, position], test.X[:, position]])
            markers[feature.name] = find_marker(column)
    return {name: marker for name, marker in markers.items() if marker is not None}


def _targets_as_written(data: DataSummary, earlier: Rows, test: Rows) -> np.ndarray:
    """Return all rows' targets as the file has them, and not per unit of exposure."""
    totals = np.concatenate([rows.y * rows.exposure(data) for rows in (earlier, test)])
    # Dividing by the exposure and multiplying again can change the last digits.
    return totals.round(9) if data.exposure else totals


def _count_shared_ids(earlier: Rows, test: Rows) -> int:
    """Return how many ids occur in both sets of rows. An empty id does not count."""
    return int(np.count_nonzero(np.intersect1d(test.ids, earlier.ids) != ""))


def _hash_features(rows: Rows) -> np.ndarray:
    """Return a hash of each row's features. Adding 0.0 makes -0.0 hash like 0.0."""
    return arrays.hash_rows(column + 0.0 for column in rows.X.T)


def _measure_repeats(
    earlier_hashes: np.ndarray,
    earlier: Rows,
    repeated_hashes: np.ndarray,
    repeated_targets: np.ndarray,
    seed: int,
) -> Repeats:
    """Return how often the test rows that repeat an earlier row's features repeat its target too.

    Those test rows are given by the hashes of their features, and by their targets.
    """
    repeated = pd.Index(arrays.hash_rows([repeated_targets + 0.0], start=repeated_hashes))

    def share_with_same_target(earlier_targets: np.ndarray) -> float:
        hashes_with_target = arrays.hash_rows([earlier_targets + 0.0], start=earlier_hashes)
        return float(repeated.isin(hashes_with_target).mean())

    shuffled_targets = seeds.generator(seed, "repeats").permutation(earlier.y)
    return Repeats(
        usual=1 - one_off_share(earlier_hashes, earlier),
        same_target=share_with_same_target(earlier.y),
        by_chance=share_with_same_target(shuffled_targets),
    )
