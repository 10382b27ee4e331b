"""Tells whether an input looks broken: a fault in its feed, and not a new population or season.

The input may be empty, be missing far more often, be stuck at one value, or have changed its unit.
None of these is a fault if development's own periods showed the like: snowfall is 0 all summer, and
December's temperatures are a fraction of July's.
"""

from typing import NamedTuple

import numpy as np

from xaudit.checks.screening.over_time import ColumnOverTime, log_terms
from xaudit.checks.screening.records import Cause, Shift
from xaudit.checks.screening.seasons import Season
from xaudit.checks.screening.stability import ColumnSummary
from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.clusters import Z95, share_of_rows

# Missing values are a fault once they take this share of the values that were left in development's
# worst period. That period's share is first given a margin: its distance from the average.
_LEAST_LOST_SHARE = 0.05
_LEAST_PILE = 0.15  # One value is a pile if it has this much more of the rows than any ever had.
_COMMON_SHARE = 0.1
# An input with a single value is stuck, unless one value filled this share of some period of
# development. Less suffices where development has not seen the season, or has no periods.
_NEARLY_CONSTANT = 0.95
_NEARLY_CONSTANT_IF_UNSURE = 0.8

LEAST_FACTOR = 1.5  # Values that have grown or shrunk by less have merely drifted.
FAILING_FACTOR = 3  # Prices can double with the season, without any change of unit.
_SURE_FACTOR = 10  # Such a factor is a fault whatever the shape, as when only some rows have it.
_SCALE_MARGIN = 2  # A factor must exceed development's usual one by this power.
# A change of unit keeps the spread of the logarithms, which may differ by this factor by chance.
_MOST_CHANGE_OF_SHAPE = 1.5
_LEAST_LOG_SPREAD = 0.02


class _Fault(NamedTuple):
    """How an input looks broken. The fields are those of `Shift` with the same names."""

    cause: Cause
    size: Estimate
    allowed: float


def with_cause(
    shift: Shift, feature: Feature, later: ColumnSummary, over_time: ColumnOverTime, season: Season
) -> Shift:
    """Return an input's shift with what shows that the input is broken, if it looks so."""
    if later.size < MIN_ROWS:
        return shift
    by_period = season.by_period(over_time.weights)
    if not by_period[:, 1:].any():  # Development had no values to lose.
        return shift
    fault = _missing_values(later, by_period) or _one_value(later, over_time, season)
    if fault and not shift.beyond_noise:
        fault = None
    # A new unit turns a value that was always common, such as a meter's highest, into a new pile.
    is_pile = fault and fault.cause == "constant" and fault.size.value < _NEARLY_CONSTANT_IF_UNSURE
    if feature.kind == "numeric" and (fault is None or is_pile):
        fault = _new_unit(feature, later, over_time, season) or fault
    return shift.model_copy(update=fault._asdict()) if fault else shift


def _missing_values(later: ColumnSummary, by_period: np.ndarray) -> _Fault | None:
    """Return the fault of an input that is empty or often missing. `by_period` is [period, bin]."""
    distribution = later.distribution
    totals = by_period.sum(axis=1)
    worst = (by_period[:, 0] / np.maximum(totals, 1e-12)).max()
    average = by_period[:, 0].sum() / totals.sum()
    share = share_of_rows(distribution.missing_share, later.size)
    if not len(distribution.values):
        return _Fault("empty", share, allowed=worst) if worst < share.low else None
    with_margin = min(worst + (worst - average), 1)
    allowed = with_margin + _LEAST_LOST_SHARE * (1 - with_margin)
    return _Fault("gaps", share, allowed) if share.low > allowed else None


def _one_value(later: ColumnSummary, over_time: ColumnOverTime, season: Season) -> _Fault | None:
    """Return the fault of an input of which all values, or very many, are the same."""
    distribution = later.distribution
    if not len(distribution.values):
        return None
    size = later.size * (1 - distribution.missing_share)
    share = share_of_rows(distribution.weights.max() / distribution.weights.sum(), size)
    largest_before = _largest_share_of_one_value(over_time, season)
    if len(distribution.values) == 1:
        most = _NEARLY_CONSTANT if season.is_known else _NEARLY_CONSTANT_IF_UNSURE
        is_stuck = largest_before < min(most, share.low)
        return _Fault("constant", share, allowed=largest_before) if is_stuck else None
    # A level that has grown is a change of the population, however large it is. So is the growth of
    # a value that was common already, such as 0 or a meter's highest reading.
    if over_time.commonest is None:
        return None
    values, weights = over_time.commonest.T
    weight_before = weights[values == distribution.commonest(1)[0]].sum()
    was_common = weight_before > _COMMON_SHARE * over_time.weights[:, 1:].sum()
    allowed = largest_before + _LEAST_PILE
    return _Fault("constant", share, allowed) if share.low > allowed and not was_common else None


def _largest_share_of_one_value(over_time: ColumnOverTime, season: Season) -> float:
    """Return the largest share that a single value had of the values of a period of development."""
    by_period = season.by_period(over_time.weights)[:, 1:]
    present = np.maximum(by_period.sum(axis=1), 1e-12)
    if over_time.commonest is None:
        # The bins are levels, but for the last, which all rarer levels share.
        return float((by_period[:, :-1].max(axis=1, initial=0) / present).max())
    values, weights = over_time.commonest.T
    distinct, value_of_slice = np.unique(values, return_inverse=True)
    by_slice_and_value = np.eye(len(distinct))[value_of_slice] * weights[:, None]
    return float((season.by_period(by_slice_and_value).max(axis=1) / present).max())


def _new_unit(
    feature: Feature, later: ColumnSummary, over_time: ColumnOverTime, season: Season
) -> _Fault | None:
    """Return the fault of a number whose values all seem to have been multiplied by one factor.

    A number's *scale* is the geometric mean of its magnitudes, which a change of unit multiplies.
    """
    assert over_time.log_sums is not None
    distribution = later.distribution
    total_weight = distribution.weights.sum() + distribution.missing
    weights = distribution.weights * later.size / total_weight
    sums = np.sum(log_terms(distribution.values, weights), axis=1)
    by_period = season.by_period(over_time.log_sums)
    rows = by_period[:, 0]
    likes = season.by_like(by_period, rows)
    if sums[0] < MIN_ROWS or not len(likes):
        return None

    scale, spread = _log_scale_and_spread(sums)
    like_scales, like_spreads = _log_scale_and_spread(likes)
    distance = np.abs(scale - like_scales).min()
    usual = season.usual(feature.name, by_period, rows, _distance_of_scales)
    # Where the season is not known, it may explain a factor that would otherwise warn.
    least_factor = FAILING_FACTOR if season.is_known is False else LEAST_FACTOR
    allowed = max(np.log(least_factor), _SCALE_MARGIN * usual)
    half_width = Z95 * spread * np.sqrt(1 / sums[0] + 1 / likes[:, 0].max())
    if distance - half_width <= allowed:
        return None
    least_spread = like_spreads.min() / _MOST_CHANGE_OF_SHAPE
    has_same_shape = least_spread <= spread <= like_spreads.max() * _MOST_CHANGE_OF_SHAPE
    if not has_same_shape and distance < np.log(_SURE_FACTOR):
        return None
    log_factor = scale - np.median(like_scales)
    ends = np.exp([log_factor - half_width, log_factor + half_width])
    factor = Estimate(value=np.exp(log_factor), low=ends[0], high=ends[1])
    return _Fault("unit", factor, allowed=np.exp(np.sign(log_factor) * allowed))


def _log_scale_and_spread(log_sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of the logarithms behind `log_sums` [..., 3]."""
    weight, logs, squares = np.moveaxis(log_sums, -1, 0)
    mean = logs / weight
    return mean, np.sqrt(np.maximum(squares / weight - mean**2, _LEAST_LOG_SPREAD**2))


def _distance_of_scales(log_sums: np.ndarray, likes: np.ndarray) -> np.ndarray:
    """Return the logarithm of the factor between a sample's scale and that of each like."""
    return np.abs(_log_scale_and_spread(log_sums)[0] - _log_scale_and_spread(likes)[0])
