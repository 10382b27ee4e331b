"""Helpers for Arrow columns whose file gives them a type, as Parquet does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.errors import DataError

ArrowColumn: TypeAlias = pa.Array | pa.ChunkedArray

PANDAS_INDEX = "__index_level_0__"  # the column in which pandas saves an index without a name
TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # by the unit of a time or duration
_MOST_DECIMAL_DIGITS = 38  # in Arrow's decimal128
# Arrow writes large floats with an exponent. Whole ones in this range are exact, and may be ids.
_LONG_WHOLE_NUMBERS = (1e9, 1e15)


def is_text(arrow_type: pa.DataType) -> bool:
    """Return whether this is any of Arrow's types for text."""
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def is_nested(arrow_type: pa.DataType) -> bool:
    """Return whether this type holds lists or records, perhaps inside an extension type."""
    return bool(pa.types.is_nested(getattr(arrow_type, "storage_type", arrow_type)))


def as_text(column: ArrowColumn) -> ArrowColumn:
    """Return typed values as text. The decimal 1.50 is 1.5, and a long id keeps all its digits."""
    if column.type == pa.float64() and _are_long_whole_numbers(column):
        column = column.cast(pa.int64())
    texts = column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        # This turns 0E-10 into 0, 2.00 into 2, and 1.50 into 1.5.
        return pc.replace_substring_regex(texts, r"^(0)E-\d+$|\.0+$|(\.\d*[1-9])0+$", r"\1\2")
    return texts


def array_of_decimals(cells: Sequence[Decimal | None]) -> pa.Array:
    """Return Decimals as floats, unless all are whole: a long id would not survive as a float."""
    if all(_fits_a_whole_decimal(cell) for cell in cells if cell is not None):
        integers = [None if cell is None else int(cell) for cell in cells]
        return pa.array(integers, pa.decimal128(_MOST_DECIMAL_DIGITS))
    return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())


@contextmanager
def refusing_unreadable_types(file: str) -> Iterator[None]:
    """Turn Arrow's error at a column that has no text form into a DataError that names the file."""
    try:
        yield
    except pa.ArrowException as error:
        raise DataError(f"Cannot read {file} as a flat table: {error}") from None


def _are_long_whole_numbers(column: ArrowColumn) -> bool:
    extremes = pc.min_max(column).as_py()  # Both are None if the column has no values.
    largest_size = max(-(extremes["min"] or 0), extremes["max"] or 0)
    low, high = _LONG_WHOLE_NUMBERS
    if not low <= largest_size < high:
        return False
    return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())


def _fits_a_whole_decimal(cell: Decimal) -> bool:
    return cell.is_finite() and abs(cell) < 10 ** (_MOST_DECIMAL_DIGITS - 1) and cell == int(cell)
