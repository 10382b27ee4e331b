"""Targets that are counts or amounts, such as claims or their cost.

Such a target follows a Poisson, gamma or Tweedie distribution. It may be a total over an exposure,
such as the years for which a policy ran.
"""

from collections.abc import Callable

import numpy as np

from xaudit.core.errors import DataError
from xaudit.core.wording import count, exact
from xaudit.data.columns.typed import ColumnReader
from xaudit.data.records import Amounts
from xaudit.data.settings import Data
from xaudit.data.tasks import Family

_NAMES_OF_DISTRIBUTIONS = {"poisson": "Poisson", "gamma": "gamma", "tweedie": "Tweedie"}
# In a column of counts, each of the smallest values is clearly rarer than the one before it: 1 has
# under 0.8 times as many rows as 0, and likewise 2 against 1, and 3 against 2.
_FALLING_COUNTS = 4
_FALLING_SHARE = 0.8


def read(
    totals: np.ndarray, options: Data, reader: ColumnReader, is_labelled: np.ndarray
) -> tuple[Amounts, np.ndarray]:
    """Return the description of a target with these `totals`, and each row's exposure.

    Without `data.exposure`, every exposure is 1. Only rows in the mask `is_labelled` are checked.
    """
    exposure = reader.read(options.exposure, "numeric").values if options.exposure else None
    family = options.distribution or _usual_family(totals[is_labelled & ~np.isnan(totals)])
    powers = {"poisson": 1, "gamma": 2, "tweedie": options.tweedie_power}
    amounts = Amounts(distribution=family, power=powers[family], exposure=options.exposure)
    check(totals, exposure, options.target, amounts, reader.table.place, is_labelled)
    if exposure is None:
        exposure = np.ones(len(totals))
    return amounts, exposure


def check(
    totals: np.ndarray,
    exposure: np.ndarray | None,
    target: str,
    amounts: Amounts,
    place: Callable[[int], str],
    is_labelled: np.ndarray,
) -> None:
    """Raise DataError if a labelled row has a total or an exposure that the distribution forbids.

    `target` is the name of the totals' column, and `place` gives a row's file and line.
    """

    def refuse(breaks_rule: np.ndarray, column: str | None, values: np.ndarray, rule: str) -> None:
        wrong_rows = np.flatnonzero(is_labelled & breaks_rule)
        if len(wrong_rows):
            first = int(wrong_rows[0])
            raise DataError(
                f"{place(first)}, column {column!r}: {rule}, and this is "
                f"{exact(values[first])}. In all: {count(len(wrong_rows), 'such row')}."
            )

    if exposure is not None:
        refuse(exposure <= 0, amounts.exposure, exposure, "an exposure must be above zero")
    refuse(totals < 0, target, totals, "a count or amount cannot be negative")
    if amounts.distribution == "gamma":
        refuse(totals == 0, target, totals, "gamma needs amounts above zero (tweedie allows zeros)")


def note(amounts: Amounts) -> str:
    """Return the report's sentence on how the target was read."""
    text = f"Target of a {_NAMES_OF_DISTRIBUTIONS[amounts.distribution]} regression"
    if amounts.distribution == "tweedie":
        text += f" with power {amounts.power:g}"
    if amounts.exposure:
        text += f", divided by {amounts.exposure}"
    return f"{text}."


def look_like_counts(values: np.ndarray) -> bool:
    """Return whether the values are 0, 1, 2 and so on, with each of the first few clearly rarer."""
    distinct, row_counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2 or (distinct % 1 != 0).any():
        return False
    smallest = distinct[:_FALLING_COUNTS]
    row_counts = row_counts[:_FALLING_COUNTS]
    start_from_zero = (smallest == np.arange(len(smallest))).all()
    become_rarer = (row_counts[1:] < _FALLING_SHARE * row_counts[:-1]).all()
    return bool(start_from_zero and become_rarer)


def _usual_family(totals: np.ndarray) -> Family:
    """Return the distribution that is usual for such values, if the config names none."""
    if look_like_counts(totals) or np.isin(totals, (0, 1)).all():
        return "poisson"
    return "gamma" if totals.min() > 0 else "tweedie"
