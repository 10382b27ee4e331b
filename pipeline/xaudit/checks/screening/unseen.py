"""Measures the levels of a categorical feature that a later sample has and earlier rows lack.

Some new levels are to be expected wherever the earlier rows have rare ones, so their share is
stored together with the share to expect.
"""

from collections.abc import Callable

import numpy as np

from xaudit.checks.screening.records import UnseenLevels
from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution


def unseen_levels(
    feature: Feature,
    earlier: Distribution,
    later: Distribution,
    expected: Callable[[], float],
    share_of: Callable[[np.ndarray], Estimate],
    most_examples: int = 0,
) -> UnseenLevels | None:
    """Return the record of a feature's new levels, or None if it has none.

    `expected` returns the earlier rows' `one_off_share`. `share_of` is given some level codes, and
    returns the share of the later rows that have one of them. Both are called only if there is a
    new level. The record names up to `most_examples` of the new levels.
    """
    is_new = ~np.isin(later.values, earlier.values)
    if not is_new.any():
        return None
    new_codes = later.values[is_new]
    commonest_first = new_codes[np.argsort(-later.weights[is_new], kind="stable")]
    return UnseenLevels(
        share=share_of(commonest_first),
        expected=expected(),
        examples=[str(feature.value(code)) for code in commonest_first[:most_examples]],
    )


def one_off_share(values: np.ndarray, rows: Rows) -> float:
    """Return the weighted share of rows whose value occurs in no other cluster.

    That is Good and Turing's estimate of the chance that a further row has a new value. `values`
    has an entry for each of `rows`. A cluster is a row, or a group or date if the split uses them.
    """
    _, value_codes = np.unique(values, return_inverse=True)  # All NaNs share one code.
    # Each value is assigned any one of the clusters that have it. It is then shared between
    # clusters exactly if one of its rows lies in a different cluster.
    assigned_cluster = np.empty(value_codes.max() + 1, int)
    assigned_cluster[value_codes] = rows.cluster_codes
    lies_elsewhere = assigned_cluster[value_codes] != rows.cluster_codes
    is_shared = np.bincount(value_codes, lies_elsewhere) > 0
    return float(np.average(~is_shared[value_codes], weights=rows.weights))
