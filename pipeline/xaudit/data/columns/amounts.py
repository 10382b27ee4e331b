"""Targets that are counts or amounts, perhaps as totals over an exposure."""

from collections.abc import Callable

import numpy as np

from xaudit.core.errors import DataError
from xaudit.core.wording import count, exact, sentence
from xaudit.data.columns.column_typer import ColumnReader
from xaudit.data.records import Amounts
from xaudit.data.settings import Data
from xaudit.data.tasks import Family

_FIRST_COUNTS = 4


def read(
    totals: np.ndarray, options: Data, typist: ColumnReader, labelled: np.ndarray
) -> tuple[Amounts, np.ndarray]:
    """The target's description, and each row's exposure. Only `labelled` rows have to suit."""
    exposure = typist.read(options.exposure, "numeric").values if options.exposure else None
    family = options.distribution or _usual(totals[labelled & ~np.isnan(totals)])
    power = {"poisson": 1, "gamma": 2, "tweedie": options.tweedie_power}[family]
    amounts = Amounts(distribution=family, power=power, exposure=options.exposure)
    check(totals, exposure, options.target, amounts, typist.table.place, labelled)
    return amounts, np.ones(len(totals)) if exposure is None else exposure


def check(
    totals: np.ndarray,
    exposure: np.ndarray | None,
    target: str,
    amounts: Amounts,
    place: Callable[[int], str],
    labelled: np.ndarray,
) -> None:
    rules = [(totals < 0, target, totals, "a count or amount cannot be negative")]
    if exposure is not None:
        rule = "an exposure must be above zero"
        rules.insert(0, (exposure <= 0, str(amounts.exposure), exposure, rule))
    if amounts.distribution == "gamma":
        rule = "gamma needs amounts above zero (tweedie allows zeros)"
        rules.append((totals == 0, target, totals, rule))
    for broken, column, values, rule in rules:
        if (wrong := labelled & broken).any():
            first = int(np.argmax(wrong))
            raise DataError(
                f"{place(first)}, column {column!r}: {rule}, and this is "
                f"{exact(values[first])}. In all: {count(wrong.sum(), 'such row')}."
            )


def note(amounts: Amounts) -> str:
    name = sentence(amounts.distribution) * (amounts.distribution != "gamma") or "gamma"
    power = f" with power {amounts.power:g}" * (amounts.distribution == "tweedie")
    rate = f", divided by {amounts.exposure}" * bool(amounts.exposure)
    return f"Target of a {name} regression{power}{rate}."


def look_like_counts(values: np.ndarray) -> bool:
    """Whole numbers from 0 up, each of the first few rarer than the one before."""
    distinct, rows = np.unique(values[~np.isnan(values)], return_counts=True)
    first = distinct[:_FIRST_COUNTS]
    return bool(
        len(distinct) > 2
        and (distinct % 1 == 0).all()
        and (first == np.arange(len(first))).all()
        and (rows[1 : len(first)] < 0.8 * rows[: len(first) - 1]).all()
    )


def _usual(totals: np.ndarray) -> Family:
    if look_like_counts(totals) or np.isin(totals, (0, 1)).all():
        return "poisson"
    return "gamma" if totals.min() > 0 else "tweedie"
