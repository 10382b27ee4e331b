"""Measures the levels that a sample has and the earlier rows lack."""

from collections.abc import Callable

import numpy as np
import pandas as pd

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
    returns the share of the later rows that have one of them.
    """
    is_new = ~np.isin(later.values, earlier.values)
    if not is_new.any():
        return None
    commonest_first = later.values[is_new][np.argsort(-later.weights[is_new], kind="stable")]
    return UnseenLevels(
        share=share_of(commonest_first),
        expected=expected(),
        examples=[str(feature.value(code)) for code in commonest_first[:most_examples]],
    )


def one_off_share(values: np.ndarray, rows: Rows) -> float:
    """Return the share of rows whose value occurs in no other group, date or row.

    That is Good and Turing's estimate of the chance that a further row has a new value.
    """
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    some_cluster = np.empty(codes.max() + 1, int)  # by value: one cluster that has it
    some_cluster[codes] = rows.cluster_codes
    is_shared = np.bincount(codes, some_cluster[codes] != rows.cluster_codes) > 0
    return float(np.average(~is_shared[codes], weights=rows.weights))
