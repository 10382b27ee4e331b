"""Measures what a binary model's threshold does on the test set, and what others would do.

A row is *flagged* if its score reaches the threshold, and it is an *event* if it is of the positive
class. All shares are weighted.
"""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.fairness.groups import column_of, groups_of
from xaudit.core import arrays
from xaudit.core.records import Array, Estimate, Number, Record
from xaudit.data.preparing.split import halves
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.thresholds import Costs, ThresholdRule, best_threshold

# The table has a threshold that flags each of these shares of the rows: every multiple of 5%, and
# finer steps at the ends, where the thresholds for rare events lie.
_FLAGGED_SHARES = np.concatenate([[0.002, 0.005, 0.01, 0.02], np.arange(1, 20) / 20, [0.99, 0.98]])
_MOST_GROUPS = 50
_FINEST_ROUNDING = 1e-15


class Cut(Record):
    """What one threshold would do."""

    threshold: float
    flagged: float  # the share of the rows that it flags
    precision: Number  # the share of events among the flagged rows
    recall: float  # the share of all events that it flags
    rest: Number  # the share of events among the rows that it does not flag
    cost: float | None  # the mean cost of errors per row; None if the config states no costs


class CutOffs(Record):
    """The model's threshold, and a table of others."""

    cuts: list[Cut]  # by rising threshold
    at: int  # the position of the model's own threshold among them
    prevalence: float  # the share of events among all the rows
    flagged: Estimate  # the share of the rows that the model's threshold flags
    flagged_rows: int
    # By protected column and then by group, this has the share that each of the `cuts` flags.
    by_group: dict[str, dict[str, Array]]
    # These two are set if errors have costs. `cheapest` is the cheapest threshold for this test.
    # `saving` is the share of the cost that a threshold saves on rows that it was not picked on.
    cheapest: float | None = None
    saving: Estimate | None = None

    @property
    def in_use(self) -> Cut:
        """Return the cut at the model's own threshold."""
        return self.cuts[self.at]


class _ThresholdSums:
    """Sums up any values of the rows on both sides of each of some rising thresholds."""

    def __init__(self, thresholds: np.ndarray, scores: np.ndarray) -> None:
        self.thresholds = thresholds
        # A row is flagged by as many of the lowest thresholds as its score reaches.
        self._thresholds_reached = np.searchsorted(thresholds, scores, side="right")

    def flagged(self, values: np.ndarray) -> np.ndarray:
        """Return, for each threshold, the sum of the values of the rows that it flags."""
        from_the_top = self._sums_by_thresholds_reached(values)[::-1].cumsum()[::-1]
        return from_the_top[1:]

    def unflagged(self, values: np.ndarray) -> np.ndarray:
        """Return, for each threshold, the sum of the values of the rows that it does not flag."""
        return self._sums_by_thresholds_reached(values).cumsum()[:-1]

    def _sums_by_thresholds_reached(self, values: np.ndarray) -> np.ndarray:
        """Return the sums over the rows that reach no threshold, one threshold, and so on."""
        return np.bincount(self._thresholds_reached, values, minlength=len(self.thresholds) + 1)


def measure_cut_offs(
    subject: ModelUnderAudit, costs: Costs | None, protected: list[str], bands: dict[str, list[str]]
) -> CutOffs:
    """Return what the model's threshold and some others do, overall and in each protected group.

    `bands` has, for some numeric protected columns, the values at which their groups start.
    """
    test = subject.test
    scores = subject.predictions[:, 0]
    in_use = subject.threshold
    assert in_use is not None
    quantiles = arrays.quantiles(scores, test.weights, 1 - _FLAGGED_SHARES)
    thresholds = np.union1d(_rounded_down(quantiles), [in_use])
    sums = _ThresholdSums(thresholds, scores)
    row_shares = test.weights / test.weights.sum()

    by_group = {}
    for name in protected:
        feature, values = column_of(subject.data, test, name)
        names, group_of_row = groups_of(feature, values, test.weights, bands.get(name))
        by_group[name] = _flagged_by_group(sums, row_shares, names, group_of_row)

    cheapest = None
    saving = None
    if costs:
        cheapest = best_threshold(ThresholdRule(costs=costs), test.y, scores, test.weights)
        saving = _saving(costs, test, scores, in_use, subject.seed)
    is_flagged = scores >= in_use
    return CutOffs(
        cuts=_cuts(sums, row_shares, test.y, costs),
        at=np.searchsorted(thresholds, in_use),
        prevalence=row_shares @ test.y,
        flagged=Clusters(test).mean(is_flagged).share(),
        flagged_rows=is_flagged.sum(),
        by_group=by_group,
        cheapest=cheapest,
        saving=saving,
    )


def _cuts(
    sums: _ThresholdSums, row_shares: np.ndarray, y: np.ndarray, costs: Costs | None
) -> list[Cut]:
    """Return what each threshold does. `row_shares` are the rows' weights, scaled to sum to 1."""
    flagged = sums.flagged(row_shares)
    unflagged = sums.unflagged(row_shares)
    true_positives = sums.flagged(row_shares * y)
    false_negatives = sums.unflagged(row_shares * y)
    false_positives = flagged - true_positives
    with np.errstate(invalid="ignore"):  # A threshold may flag no rows, or all of them.
        precision = true_positives / flagged
        recall = true_positives / (row_shares @ y)
        event_rate_of_the_rest = false_negatives / unflagged
    mean_costs = None
    if costs:
        mean_costs = costs.false_positive * false_positives + costs.false_negative * false_negatives
    # A sum of shares can exceed 1 by a rounding error, so the shares are capped.
    return [
        Cut(
            threshold=threshold,
            flagged=min(flagged[position], 1),
            precision=precision[position],
            recall=min(recall[position], 1),
            rest=event_rate_of_the_rest[position],
            cost=None if mean_costs is None else mean_costs[position],
        )
        for position, threshold in enumerate(sums.thresholds)
    ]


def _flagged_by_group(
    sums: _ThresholdSums, row_shares: np.ndarray, names: list[str], group_of_row: np.ndarray
) -> dict[str, np.ndarray]:
    """Return, for the largest groups with enough rows, the share that each threshold flags."""
    rows_by_group = np.bincount(group_of_row)
    largest = np.argsort(-rows_by_group, kind="stable")[:_MOST_GROUPS]
    flagged = {}
    for group in np.sort(largest):
        if rows_by_group[group] >= MIN_ROWS:
            weights = np.where(group_of_row == group, row_shares, 0)
            flagged[names[group]] = np.minimum(sums.flagged(weights) / weights.sum(), 1)
    return flagged


def _rounded_down(thresholds: np.ndarray) -> list[float]:
    """Return the distinct thresholds, rounded down to few digits so that they can be typed in.

    Each moves by at most half the way to the next lower one, and by at most a tenth of its size.
    So 0.4372, with a lower neighbour of 0.41, may move by 0.0136, and becomes 0.43.
    """
    distinct = np.unique(thresholds)
    # The lowest threshold has no lower neighbour, so it is given the whole range as its distance.
    below_lowest = distinct[0] - (np.ptp(distinct) or 1)
    distances = np.diff(distinct, prepend=below_lowest)
    tenths = np.where(distinct != 0, np.abs(distinct) / 10, np.inf)
    largest_moves = np.maximum(np.minimum(distances / 2, tenths), _FINEST_ROUNDING)
    decimals = -np.floor(np.log10(largest_moves)).astype(int)
    rounded = []
    for threshold, places in zip(distinct, decimals):
        floored = np.floor(threshold * 10.0**places) / 10.0**places
        rounded.append(round(float(floored), int(places)))  # This removes the division's error.
    return rounded


def _saving(costs: Costs, test: Rows, scores: np.ndarray, in_use: float, seed: int) -> Estimate:
    """Return the share of the cost at the threshold `in_use` that a better threshold would save.

    The cheapest threshold for some rows flatters itself on those rows. So each half of the test is
    decided by the threshold that is cheapest for the other half.
    """
    current_costs = costs.by_row(test.y, scores >= in_use)
    if not current_costs.any():
        return Estimate(value=0, low=0, high=0)
    rule = ThresholdRule(costs=costs)
    in_first_half = halves(test, seed)
    threshold_of_row = np.empty(len(test))
    for picking in (in_first_half, ~in_first_half):
        cheapest = best_threshold(rule, test.y[picking], scores[picking], test.weights[picking])
        threshold_of_row[~picking] = cheapest
    alternative_costs = costs.by_row(test.y, scores >= threshold_of_row)
    clusters = Clusters(test)
    mean_saving = clusters.mean(current_costs - alternative_costs)
    return (mean_saving / clusters.mean(current_costs)).estimate()
