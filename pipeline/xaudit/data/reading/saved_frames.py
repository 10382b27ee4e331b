"""Saves a data frame as a Parquet file, so that it is then hashed and read like any other file.

Parquet cannot hold all that pandas can, so columns of objects and of categories are saved as text.
A model that the user trained on the frame must still get the frame's own values, and the file's
metadata records what is needed to restore them.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from xaudit.core.errors import DataError
from xaudit.data.reading import headers, parquet
from xaudit.data.reading.arrow_values import PANDAS_INDEX, array_of_decimals
from xaudit.data.reading.cells import cell_text
from xaudit.data.records import Plain

if TYPE_CHECKING:  # pandas is slow to load, so only the functions that need it import it.
    import pandas as pd

# The keys in the file's metadata, each of which holds JSON.
FRAME_VALUES_KEY = b"xaudit.values"  # by column: the frame's value for each saved text
FRAME_NULLS_KEY = b"xaudit.nulls"  # the columns in which the frame has None for a missing value


def save_frame(frame: Any, path: Path) -> None:
    """Write a pandas DataFrame, or any frame that Arrow can read, to `path`."""
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        _save_pandas_frame(frame, path)
    elif hasattr(frame, "__arrow_c_stream__"):
        _save_arrow_stream(frame, path)
    else:
        raise DataError(
            f"`data` must be a DataFrame or an Arrow table, not {type(frame).__name__}."
        )


def _save_arrow_stream(frame: Any, path: Path) -> None:
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
        schema = pa.schema(_as_parquet_takes_it(field) for field in reader.schema)
        parquet.write(reader.cast(schema), path)
    except pa.ArrowException as error:
        raise DataError(f"The data frame cannot be read as a flat table: {error}") from None


def _as_parquet_takes_it(field: pa.Field) -> pa.Field:
    """Return the field, with plain strings for the string views of polars' categories."""
    if pa.types.is_dictionary(field.type) and field.type.value_type == pa.string_view():
        return field.with_type(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    return field


def _save_pandas_frame(frame: "pd.DataFrame", path: Path) -> None:
    """Write the frame's columns, and its index unless that only counts the rows."""
    names = headers.checked_names([str(name) for name in frame.columns], "The data frame")
    if len(names) < frame.shape[1]:
        raise DataError("The data frame has a column without a name.")
    columns = {name: frame.iloc[:, position] for position, name in enumerate(names)}
    if list(frame.index) != list(range(len(frame))):
        columns[PANDAS_INDEX] = frame.index.to_flat_index().to_series().astype(object)

    frame_values = {}
    columns_with_none = []
    for name, column in columns.items():
        value_of_text = _values_to_restore(column)
        if value_of_text is not None and name != PANDAS_INDEX:
            frame_values[name] = value_of_text
        if column.dtype == object and any(value is None for value in column):
            columns_with_none.append(name)
    metadata = {
        FRAME_VALUES_KEY: json.dumps(frame_values),
        FRAME_NULLS_KEY: json.dumps(columns_with_none),
    }
    arrays = {name: _as_arrow(column) for name, column in columns.items()}
    parquet.write(pa.table(arrays, metadata=metadata).combine_chunks().to_reader(), path)


def _as_arrow(column: "pd.Series") -> pa.Array:
    """Return a column for Arrow. Categories become text, and so do objects other than Decimals."""
    from pandas.api.types import infer_dtype

    if column.dtype == "category":  # Arrow has no text form for some, such as pd.cut's intervals.
        texts = column.astype(object).map(cell_text, na_action="ignore")
        return pa.array(texts, pa.string(), from_pandas=True).dictionary_encode()
    if column.dtype != object:
        return pa.array(column, from_pandas=True)
    if infer_dtype(column) == "decimal":
        return array_of_decimals(column.where(column.notna(), None).tolist())
    return pa.array(column.map(str, na_action="ignore"), from_pandas=True)


def _values_to_restore(column: "pd.Series") -> dict[str, Plain] | None:
    """Return the frame's value for each text that `_as_arrow` makes of the column.

    Returns None if nothing is lost by the text, or if JSON cannot hold the values.
    """
    if column.dtype == "category":
        value_of_text = {cell_text(value): value for value in column.cat.categories.tolist()}
    elif column.dtype == object:
        value_of_text = {str(value): value for value in column.dropna()}
        if all(isinstance(value, str) for value in value_of_text.values()):
            return None
    else:
        return None
    if all(isinstance(value, Plain) for value in value_of_text.values()):
        return value_of_text
    return None
