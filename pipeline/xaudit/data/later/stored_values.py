"""Reads numbers and dates directly from a later file that stores their types, as Parquet does.

The audit types every column from its text. For the millions of rows that are monitored that would
be slow, so these functions give the same values without the text.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.data.parsing.numbers import numbers_among
from xaudit.data.reading.arrow_values import TICKS_A_SECOND, ArrowColumn
from xaudit.data.records import LARGEST_NUMBER, SECONDS_A_DAY, Notation


def as_numbers(column: ArrowColumn, markers: list[str], audited: Notation) -> np.ndarray | None:
    """Return the column as floats, or None if it has to be read from its text after all.

    None is returned for text, for values so large that an error must name their line, and for
    float32, whose 0.1 would be cast to 0.10000000149. `markers` are the user's spellings of
    "missing", and `audited` says how the audit's file wrote the column.
    """
    if pa.types.is_duration(column.type):
        return _durations_in_audited_unit(column, audited)
    if pa.types.is_decimal(column.type):  # Only by way of text does each become the nearest float.
        column = column.cast(pa.string()).cast(pa.float64())
    if not (pa.types.is_integer(column.type) or column.type == pa.float64()):
        return None
    values = column.to_numpy(zero_copy_only=False).astype(float)
    if markers:
        values[np.isin(values, numbers_among(markers))] = np.nan
    if audited.codebook.missing_ranges:
        values[audited.codebook.declares_missing(values)] = np.nan
    if (np.abs(values) > LARGEST_NUMBER).any():
        return None
    return values


def holds_dates(column: ArrowColumn) -> bool:
    """Return whether the column's type is a date or a timestamp."""
    return bool(pa.types.is_date(column.type) or pa.types.is_timestamp(column.type))


def local_times_and_offsets(column: ArrowColumn) -> tuple[np.ndarray, np.ndarray]:
    """Return dates as local days since 1970, and the days that each is ahead of UTC.

    The offsets are NaN if the column has no zone.
    """
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    stored_days = _days_since_1970(column)
    if not column.type.tz:
        return stored_days, np.broadcast_to(np.nan, len(stored_days))
    local_days = _days_since_1970(pc.local_timestamp(column))
    return local_days, local_days - stored_days


def _durations_in_audited_unit(column: ArrowColumn, audited: Notation) -> np.ndarray:
    """Return durations in the audit's unit, or in their own if the audit had plain numbers."""
    audited_ticks_a_second = 1 if audited.unit == "s" else audited.ticks_a_second
    if not audited_ticks_a_second:
        return _ticks(column)
    return _ticks(column) * audited_ticks_a_second / TICKS_A_SECOND[column.type.unit]


def _days_since_1970(timestamps: ArrowColumn) -> np.ndarray:
    return _ticks(timestamps) / (SECONDS_A_DAY * TICKS_A_SECOND[timestamps.type.unit])


def _ticks(column: ArrowColumn) -> np.ndarray:
    """Return times or durations as counts of their own unit, with NaN for a null."""
    return column.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
