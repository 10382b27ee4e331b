"""Measures how far the features give the target away, which may show that it has leaked into them.

There are three measurements, each for another kind of leak:

- `PredictivePower` is near 1 for a feature that restates the target in nearly all rows.
- `find_giveaway` finds a field that is filled in only after the outcome, such as the date of a
  default. Such a field settles the class of few rows, but settles those for certain.
- `find_formula` finds a regression's target that is computed from several features.

Each is learnt on the earlier rows, which are those that a model may learn from.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from xaudit.checks.screening.records import Giveaway
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.records import Feature, Schema, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.by_row import indicators
from xaudit.metrics.clusters import Clusters, Measured

# For its predictive power, a numeric feature is cut into bins within these bounds.
_FEWEST_ROWS_PER_BIN = 10
_FEWEST_BINS = 4
_MOST_BINS = 64

# The rows of a giveaway must meet all of these conditions.
_FEWEST_GIVEAWAY_ROWS = 20
_LEAST_SHARE_OF_CLASS = 0.05
_LEAST_ODDS = 9  # of the class in these rows
_LEAST_ODDS_RATIO = 20  # of those odds to the class's odds in all rows

_MOST_FORMULA_ROWS = 5000
_MOST_UNEXPLAINED_VARIANCE = 1e-6  # the share that a formula of the target may leave
_MOST_RANK_SHORTFALL = 1e-5  # of the rank correlation from 1, for a formula of the target's order
_KNOTS = 30  # of the piecewise linear function that stands in for an unknown link
_TARGETS_PER_PARAMETER = 4  # With fewer distinct targets, a formula could fit by chance.
_LEAST_TERM = 0.005  # A feature is named if its term has this share of the formula's spread.


class PredictivePower:
    """Measures how well single features predict the target.

    A feature is cut into bins, and each bin predicts the mean target of its earlier rows. The power
    is the share of the naive model's squared error on the test that these predictions remove. A
    numeric target counts by its rank, and classes count as if they were equally common.
    """

    def __init__(self, schema: Schema, earlier: Rows, test: Rows) -> None:
        self._schema = schema
        self._earlier = earlier
        self._test = test
        self._test_clusters = Clusters(test)
        if schema.classes:
            earlier_targets = earlier.y
            test_targets = test.y
            self._earlier_weights = earlier.weights * _class_balance(earlier)
            self._test_balance = _class_balance(test)
        else:
            ranks = pd.Series(np.concatenate([earlier.y, test.y])).rank(pct=True).to_numpy()
            earlier_targets, test_targets = np.split(ranks, [len(earlier)])
            self._earlier_weights = earlier.weights
            self._test_balance = np.ones(len(test))
        # The truth is [row, output]: an indicator of each class, or else the target's rank.
        self._earlier_truth = indicators(earlier_targets, len(schema.outputs))
        self._test_truth = indicators(test_targets, len(schema.outputs))
        self._naive_prediction = np.average(
            self._earlier_truth, axis=0, weights=self._earlier_weights
        )
        self._naive_error = self._test_error(self._naive_prediction)

    def of_feature(self, position: int) -> Estimate:
        """Return the power of the feature at `position`: 0 for a useless one, and at most 1."""
        feature = self._schema.columns[position]
        bins_for_numbers = np.clip(
            len(self._earlier) // _FEWEST_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS
        )
        most_bins = len(feature.levels) or int(bins_for_numbers)
        bins = Bins.learn(feature, self._earlier.distribution(position), most_bins)
        bin_means = self._bin_means(bins.of(self._earlier.X[:, position]), bins.size)
        predictions = bin_means[bins.of(self._test.X[:, position])]
        remaining = (self._test_error(predictions) / self._naive_error).estimate()
        return Estimate(
            value=1 - remaining.value, low=1 - remaining.high, high=min(1 - remaining.low, 1)
        )

    def _bin_means(self, bin_of_row: np.ndarray, bin_count: int) -> np.ndarray:
        """Return the earlier rows' mean truth [bin, output]. An empty bin gets the overall mean."""
        weights = self._earlier_weights
        bin_weights = np.bincount(bin_of_row, weights, bin_count)[:, None]
        sums = np.column_stack(
            [np.bincount(bin_of_row, weights * truth, bin_count) for truth in self._earlier_truth.T]
        )
        means = sums / np.where(bin_weights > 0, bin_weights, 1)
        return np.where(bin_weights > 0, means, self._naive_prediction)

    def _test_error(self, predictions: np.ndarray) -> Measured:
        """Return the mean squared error on the test of predictions [row, output] or [output]."""
        squared_errors = ((self._test_truth - predictions) ** 2).sum(axis=1)
        return self._test_clusters.mean(squared_errors * self._test_balance)


def _class_balance(rows: Rows) -> np.ndarray:
    """Return a factor for each row's weight, with which every class weighs the same in total."""
    class_of_row = rows.y.astype(int)
    return 1 / np.bincount(class_of_row, rows.weights)[class_of_row]


class _Partition(NamedTuple):
    """A way to divide rows into groups by one feature."""

    names: list[str]  # of the groups
    group_of_row: np.ndarray  # each row's position in `names`


def find_giveaway(schema: Schema, position: int, earlier: Rows, test: Rows) -> Giveaway | None:
    """Return the rows whose class the feature at `position` gives away, or None if it does not.

    The earlier rows and the test are counted together, without their weights.
    """
    column = np.concatenate([earlier.X[:, position], test.X[:, position]])
    class_of_row = np.concatenate([earlier.y, test.y]).astype(int)
    partitions = _partitions(schema.columns[position], column, earlier.distribution(position))
    candidates = [
        _surest_group(partition, class_of_row, schema.classes) for partition in partitions
    ]
    giveaways = [candidate for candidate in candidates if candidate.odds > _LEAST_ODDS_RATIO]
    return max(giveaways, key=lambda giveaway: giveaway.odds, default=None)


def _partitions(
    feature: Feature, column: np.ndarray, earlier: Distribution
) -> Iterator[_Partition]:
    """Yield the ways to group rows by a column: by being missing, by level, by its usual value.

    Ranges of a number are not among them, since any strong feature is nearly certain in its tail.
    """
    is_missing = np.isnan(column)
    if is_missing.any():
        yield _Partition(["not missing", "missing"], is_missing.astype(int))
    if feature.has_levels:
        codes = np.where(is_missing, len(feature.levels), column).astype(int)
        yield _Partition([*feature.levels, "missing"], codes)
    if len(earlier.values) and earlier.weights.max() > earlier.weights.sum() / 2:
        usual_value = earlier.commonest(1)[0]
        name = show(feature.value(usual_value))
        yield _Partition([f"not {name}", name], (column == usual_value).astype(int))


def _surest_group(partition: _Partition, class_of_row: np.ndarray, classes: list[str]) -> Giveaway:
    """Return the group and class with the highest odds ratio, which is 0 if none qualifies."""
    class_count = len(classes)
    class_rows = np.bincount(class_of_row, minlength=class_count)
    cell_of_row = partition.group_of_row * class_count + class_of_row
    cell_rows = np.bincount(cell_of_row, minlength=len(partition.names) * class_count)
    # These arrays are [group, class]: the group's rows that have the class, and those that do not.
    with_class = cell_rows.reshape(-1, class_count)
    without_class = with_class.sum(axis=1, keepdims=True) - with_class

    # Adding half a row, as Haldane did, keeps the odds of a group without any exception finite.
    odds = with_class / (without_class + 0.5)
    # This divides by the class's odds in all rows. A group with 50 rows of the class and no other
    # has odds of 100. If the class has 10% of all rows, which is odds of 1/9, the ratio is 900.
    odds_ratios = odds * (len(class_of_row) - class_rows) / class_rows
    is_large = with_class >= np.maximum(_FEWEST_GIVEAWAY_ROWS, _LEAST_SHARE_OF_CLASS * class_rows)
    is_nearly_pure = with_class > _LEAST_ODDS * without_class
    odds_ratios = np.where(is_large & is_nearly_pure, odds_ratios, 0)

    group, class_code = np.unravel_index(odds_ratios.argmax(), odds_ratios.shape)
    return Giveaway(
        text=partition.names[group],
        label=classes[class_code],
        rows=with_class[group].sum(),
        others=without_class[group, class_code],
        odds=odds_ratios[group, class_code],
    )


def find_formula(schema: Schema, earlier: Rows, test: Rows, seed: int) -> list[str]:
    """Return the features of a linear formula that gives a regression's target, or its order.

    The formula is fitted on the earlier rows, and must hold on the test. Without such a formula,
    the list is empty.
    """
    if schema.classes:
        return []
    usable = _complete_numeric_features(schema, earlier, test)
    # With too few rows for each feature, a formula would fit the earlier rows whatever they are.
    if not 0 < len(usable) < len(earlier) / 2:
        return []
    sample = earlier.take(seeds.sample(len(earlier), _MOST_FORMULA_ROWS, seed, "formula"))
    centre = sample.X[:, usable].mean(axis=0)
    scale = earlier.X[:, usable].std(axis=0)
    X_sample = (sample.X[:, usable] - centre) / scale
    X_test = (test.X[:, usable] - centre) / scale

    slopes = _slopes_that_give_the_target(X_sample, sample.y, X_test, test.y)
    if slopes is None:
        slopes = _slopes_that_give_the_order(X_sample, sample.y, X_test, test.y)
    if slopes is None:
        return []
    matters = np.abs(slopes) > _LEAST_TERM * np.std(X_sample @ slopes)
    return [schema.names[position] for position in np.compress(matters, usable)]


def _complete_numeric_features(schema: Schema, earlier: Rows, test: Rows) -> list[int]:
    """Return the positions of the features that are not categorical, constant or ever missing."""
    has_missing = np.isnan(earlier.X).any(axis=0) | np.isnan(test.X).any(axis=0)
    positions = []
    for position, feature in enumerate(schema.columns):
        if feature.kind == "categorical" or has_missing[position]:
            continue
        if np.ptp(earlier.X[:, position]) > 0:
            positions.append(position)
    return positions


def _slopes_that_give_the_target(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray
) -> np.ndarray | None:
    """Return the least-squares slopes on a centred X, or None unless they fit the test exactly."""
    slopes = np.linalg.lstsq(X, y - y.mean())[0]
    test_error = np.mean((y_test - y.mean() - X_test @ slopes) ** 2)
    return None if test_error > _MOST_UNEXPLAINED_VARIANCE * np.var(y_test) else slopes


def _slopes_that_give_the_order(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray
) -> np.ndarray | None:
    """Return slopes whose formula ranks the test exactly as its target does, or None.

    They exist if the target is a monotone function of a linear formula, such as its logarithm.
    """
    parameters = _KNOTS + X.shape[1]
    if len(np.unique(y)) < _TARGETS_PER_PARAMETER * parameters or len(y_test) < _KNOTS:
        return None
    slopes = _slopes_under_unknown_link(X, y)
    rank_correlation = pd.Series(X_test @ slopes).rank().corr(pd.Series(y_test).rank())
    return slopes if 1 - abs(rank_correlation) < _MOST_RANK_SHORTFALL else None


def _slopes_under_unknown_link(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the slopes of the linear formula that best fits some piecewise linear function of y.

    This is the first canonical correlation between X and a basis of such functions. Rows in the
    tails of y are left out, since a link tends to bend most there.
    """
    knots = np.unique(np.quantile(y, np.linspace(0.05, 0.95, _KNOTS)))
    is_inside = (knots[0] <= y) & (y <= knots[-1])
    # Each ramp rises from 0 to 1 between two neighbouring knots: [row, ramp].
    ramps = np.clip((y[is_inside, None] - knots[:-1]) / np.diff(knots), 0, 1)
    basis, _ = np.linalg.qr(ramps - ramps.mean(axis=0))
    if not basis.size:
        return np.zeros(X.shape[1])
    X_inside = X[is_inside] - X[is_inside].mean(axis=0)
    slopes_by_function = np.linalg.lstsq(X_inside, basis)[0]
    # The first right singular vector is the mix of the basis functions that X fits best.
    best_mix = np.linalg.svd(X_inside @ slopes_by_function, full_matrices=False).Vh[0]
    return slopes_by_function @ best_mix
