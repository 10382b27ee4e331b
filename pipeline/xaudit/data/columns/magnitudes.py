"""Tells by the size of a later file's numbers which of two readings is that of the audit."""

import numpy as np

from xaudit.data.columns.column_texts import Ambiguous
from xaudit.data.records import Notation

# Readings differ by a factor of 100 or 1,000, so at most one is within this of the audit's.
_TYPICAL_FACTOR = 6
_FEWEST_ROWS = 10
_SAMPLED_ROWS = 10_000
_BEYOND_LARGEST = 3


def sizes_of(distinct: np.ndarray, by_row: np.ndarray) -> tuple[float | None, float | None]:
    """Return a column's typical and largest size, to one digit, ignoring zeros."""
    sizes = _sizes(distinct)
    if not len(sizes):
        return None, None
    sampled = _sizes(by_row[:: len(by_row) // _SAMPLED_ROWS + 1])
    typical = np.median(sampled if len(sampled) else sizes)
    return float(f"{typical:.0e}"), float(f"{sizes.max():.0e}")


def are_typical(values: np.ndarray, notation: Notation) -> bool:
    """Say whether the numbers are of the size that the audit saw."""
    sizes = _sizes(values)
    if notation.typical is None or not len(sizes):
        return False
    return bool(1 / _TYPICAL_FACTOR < np.median(sizes) / notation.typical < _TYPICAL_FACTOR)


def in_audited_percent(
    values: np.ndarray, unit: str, percent_cells: bool, notation: Notation, where: str
) -> np.ndarray:
    """Return a later column on the audit's scale, where only one of the two has a percent sign.

    Without the sign, 15% may be written as 15 or as 0.15. `where` names the file and the column.
    """
    if {unit, notation.unit} != {"%", ""} or not len(_sizes(values)):
        return values
    converted = np.round(values / 100, 15) if unit == "%" else np.round(values * 100, 11)
    if notation.fractions:
        return converted
    if notation.largest is None or notation.typical is None:
        # An older run did not store sizes, and it read a workbook's 15% as 0.15.
        return converted if percent_cells else values
    smaller, larger = (converted, values) if unit == "%" else (values, converted)
    if unit == "%" and notation.typical >= 2:
        return values  # The audit's numbers were too large to be fractions.
    if np.count_nonzero(~np.isnan(values)) >= _FEWEST_ROWS:
        for reading in (values, converted):
            if are_typical(reading, notation):
                return reading
    if np.nanmax(np.abs(larger)) > _BEYOND_LARGEST * notation.largest:
        return smaller
    if unit == "" and are_typical(values, notation):
        return values
    if percent_cells:
        return converted
    theirs = "had a percent sign" if notation.unit else "had no percent sign"
    raise Ambiguous(
        f"{where}: the audit's numbers {theirs}, unlike these, so 15% could be 15 or 0.15. Write "
        "them as the audit's file did."
    )


def _sizes(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    return sizes[sizes > 0]
