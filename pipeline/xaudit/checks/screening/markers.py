"""Finds numbers such as -999 that stand for "missing"."""

import numpy as np

from xaudit.checks.screening.records import Marker

_NINES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
_USUAL = np.array([*_NINES, 999.9, 9999.9, 99.99, 999.99, 888, 8888], float)
_USUAL = np.concatenate([_USUAL, -_USUAL, [-9, -99.9, -100, -200, -1000, -10_000]])
_LEAST_ROWS, _LEAST_VALUES = 3, 10
_SPIKE = 30  # times as common as the values around it
_FAR = 10  # for any other number: ranges of the rest between it and them


def find_marker(column: np.ndarray) -> Marker | None:
    """The commonest one. It must be repeated, and lie apart from the real values or stick out."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    usual = np.isin(values, _USUAL)
    real, found = values[~usual], []
    for at in np.flatnonzero(usual & (counts >= _LEAST_ROWS) & (len(real) > 1)).tolist():
        value, around = values[at], np.delete(counts, at)[max(at - 5, 0) : at + 5]
        apart = np.abs(real - value).min() > np.ptp(real) or value < 0 <= real[0]
        if apart or (
            value < 0 and len(real) >= _LEAST_VALUES and counts[at] > _SPIKE * around.mean()
        ):
            found.append(at)
    for at, rest in ((0, values[1:]), (-1, values[:-1])) if len(values) > _LEAST_VALUES else ():
        if counts[at] >= _LEAST_ROWS and np.abs(rest - values[at]).min() > _FAR * np.ptp(rest):
            found.append(at)
    best = max(found, key=counts.__getitem__, default=None)
    return None if best is None else Marker(value=values[best], rows=counts[best])
