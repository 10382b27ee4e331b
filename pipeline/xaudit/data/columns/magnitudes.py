"""Chooses between two readings of a later file's numbers by how large the audit's numbers were.

15% may be written as 15 or as 0.15, and 1,234 may be a thousand or about one. The audit's
`Notation` of a column records its typical and its largest size, where a size is the absolute value
of a number other than zero.
"""

import numpy as np

from xaudit.data.columns.column_texts import Ambiguous
from xaudit.data.records import Notation

# Two readings differ by a factor of 100 or 1,000, so at most one of them is within this factor of
# the audit's typical size.
_TYPICAL_FACTOR = 6
_FEWEST_ROWS = 10  # Fewer rows may be untypical by chance.
_SAMPLED_ROWS = 10_000
_IMPLAUSIBLE_FACTOR = 3  # A reading that exceeds the audit's largest size this many times is wrong.
_TOO_LARGE_FOR_FRACTIONS = 2  # As a fraction, this typical size would be 200%.


def typical_and_largest(
    distinct: np.ndarray, by_row: np.ndarray
) -> tuple[float | None, float | None]:
    """Return a column's median and largest size to one digit, or two Nones if it has only zeros.

    The column is given both as its `distinct` values and `by_row`.
    """
    distinct_sizes = _sizes(distinct)
    if not len(distinct_sizes):
        return None, None
    step = len(by_row) // _SAMPLED_ROWS + 1
    sampled_sizes = _sizes(by_row[::step])
    typical = np.median(sampled_sizes if len(sampled_sizes) else distinct_sizes)
    return float(f"{typical:.0e}"), float(f"{distinct_sizes.max():.0e}")


def are_typical(values: np.ndarray, notation: Notation) -> bool:
    """Return whether the numbers' median size is near that of the audit's numbers."""
    sizes = _sizes(values)
    if notation.typical is None or not len(sizes):
        return False
    return bool(1 / _TYPICAL_FACTOR < np.median(sizes) / notation.typical < _TYPICAL_FACTOR)


def on_audited_percent_scale(
    values: np.ndarray, unit: str, are_percent_cells: bool, notation: Notation, where: str
) -> np.ndarray:
    """Return a later column on the audit's scale, if only one of the two has a percent sign.

    Whichever lacks the sign may write 15% as 15, so that nothing changes, or as 0.15, so that the
    `values` are rescaled. `unit` is that of the later column, and `are_percent_cells` says whether
    it comes from a workbook's percent cells. If the sizes do not decide, this raises Ambiguous with
    `where`, which names the file and the column.
    """
    if {unit, notation.unit} != {"%", ""} or not len(_sizes(values)):
        return values
    has_percent_sign = unit == "%"
    # Rounding removes the error of the arithmetic, by which 0.07 * 100 is not quite 7.
    rescaled = np.round(values / 100, 15) if has_percent_sign else np.round(values * 100, 11)
    if notation.fractions:  # The audit's file had percent cells, which were read as 0.15.
        return rescaled
    if notation.largest is None or notation.typical is None:
        # With no size to go by, a percent cell is taken as the fraction that it stores.
        return rescaled if are_percent_cells else values
    if has_percent_sign and notation.typical >= _TOO_LARGE_FOR_FRACTIONS:
        return values

    if np.count_nonzero(~np.isnan(values)) >= _FEWEST_ROWS:
        for reading in (values, rescaled):
            if are_typical(reading, notation):
                return reading
    # The rows are too few for their median to decide, or neither reading is typical.
    larger_reading = values if has_percent_sign else rescaled
    smaller_reading = rescaled if has_percent_sign else values
    if np.nanmax(np.abs(larger_reading)) > _IMPLAUSIBLE_FACTOR * notation.largest:
        return smaller_reading
    if not has_percent_sign and are_typical(values, notation):
        return values
    if are_percent_cells:
        return rescaled
    in_the_audit = "had no percent sign" if has_percent_sign else "had a percent sign"
    raise Ambiguous(
        f"{where}: the audit's numbers {in_the_audit}, unlike these, so 15% could be 15 or 0.15. "
        "Write them as the audit's file did."
    )


def _sizes(values: np.ndarray) -> np.ndarray:
    """Return the absolute values, without zeros and NaN."""
    sizes = np.abs(values)
    return sizes[sizes > 0]
