"""Tells whether an input's shift looks like a fault in its feed, and not like a new population.

The input may have changed its unit, be empty, be stuck at one value, or be missing far more often.
All of these are read from the column's distributions in the earlier and in the later rows.
"""

import numpy as np

from xaudit.checks.screening.records import Cause, Shift
from xaudit.core import arrays
from xaudit.data.records import Feature
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.data.summaries.distribution import Distribution

_COMPARED_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_FEWEST_VALUES = 10  # The quantiles of fewer distinct values jump too much to show a factor.
_LEAST_FACTOR = 1.5  # Values that have grown or shrunk by less have merely drifted.
_SURE_FACTOR = 10  # Such a factor counts even where noise could explain the stability index.
# A change of unit multiplies all quantiles alike. So the range of their log ratios must be under
# this share of the median log ratio.
_MOST_UNEVENNESS = 0.4


def with_cause(
    shift: Shift, feature: Feature, earlier: Distribution, later: Distribution, rows: int
) -> Shift:
    """Return the shift with its `cause` and `factor` set, if the input looks broken.

    `rows` is the number of the earlier or of the later rows, whichever is smaller.
    """
    if rows < MIN_ROWS or not len(earlier.values):
        return shift
    factor = _common_factor(earlier, later) if feature.kind == "numeric" else None
    if factor and (shift.beyond_noise or abs(np.log(factor)) >= np.log(_SURE_FACTOR)):
        return shift.model_copy(update={"cause": "unit", "factor": factor})
    if not shift.beyond_noise:
        return shift
    return shift.model_copy(update={"cause": _loss_of_values(earlier, later, shift.psi, rows)})


def _loss_of_values(earlier: Distribution, later: Distribution, psi: float, rows: int) -> Cause:
    """Return in which way a column with the stability index `psi` has lost its values, or ""."""
    if not len(later.values):
        return "empty"
    if len(later.values) == 1 and len(earlier.values) > 1 and not later.missing:
        return "constant"
    missing_before = _missing_share(earlier)
    missing_now = _missing_share(later)
    if missing_now <= missing_before:
        return ""
    # This is the term of the stability index for the bin of missing values. As in the index, an
    # empty bin counts as half a row.
    log_ratio = np.log(missing_now / max(missing_before, 0.5 / rows))
    term_of_missing = (missing_now - missing_before) * log_ratio
    # The cause "gaps" means that added missing values make up most of the index.
    return "gaps" if term_of_missing > psi / 2 else ""


def _missing_share(distribution: Distribution) -> float:
    """Return the weighted share of a column's rows that have no value."""
    return distribution.missing / (distribution.missing + distribution.weights.sum())


def _common_factor(earlier: Distribution, later: Distribution) -> float | None:
    """Return the factor by which all values seem to have been multiplied, or None if none fits."""
    earlier_quantiles = _quantiles_of_magnitudes(earlier)
    later_quantiles = _quantiles_of_magnitudes(later)
    if earlier_quantiles is None or later_quantiles is None:
        return None
    log_ratios = np.log(later_quantiles / earlier_quantiles)
    log_factor = np.median(log_ratios)
    is_even = np.ptp(log_ratios) < _MOST_UNEVENNESS * abs(log_factor)
    if is_even and abs(log_factor) > np.log(_LEAST_FACTOR):
        return float(np.exp(log_factor))
    return None


def _quantiles_of_magnitudes(distribution: Distribution) -> np.ndarray | None:
    """Return quantiles of the absolute values other than 0, or None if there are too few."""
    is_nonzero = distribution.values != 0
    if is_nonzero.sum() < _FEWEST_VALUES:
        return None
    magnitudes = np.abs(distribution.values[is_nonzero])
    return arrays.quantiles(magnitudes, distribution.weights[is_nonzero], _COMPARED_QUANTILES)
