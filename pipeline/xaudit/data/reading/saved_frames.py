"""Saves a data frame as a Parquet file, so that it is hashed and read like any other."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from xaudit.core.errors import DataError
from xaudit.data.reading import parquet, table
from xaudit.data.reading.workbooks import cell_text

OWN_VALUES = b"xaudit.values"
OWN_NULLS = b"xaudit.nulls"


def save_frame(frame: Any, path: Path) -> None:
    """Write a pandas DataFrame, or any frame that Arrow can read, to `path`."""
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        return _save_pandas(frame, path)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise DataError(
            f"`data` must be a DataFrame or an Arrow table, not {type(frame).__name__}."
        )
    try:
        rows = pa.RecordBatchReader.from_stream(frame)
        return parquet.write(rows.cast(pa.schema(map(_storable, rows.schema))), path)
    except pa.ArrowException as error:
        raise DataError(f"The data frame cannot be read as a flat table: {error}") from None


def _storable(field: pa.Field) -> pa.Field:
    """polars keeps its levels in a type that Parquet does not take."""
    if pa.types.is_dictionary(field.type) and field.type.value_type == pa.string_view():
        return field.with_type(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    return field


def _save_pandas(frame: Any, path: Path) -> None:
    names = table.check_names([str(name) for name in frame.columns], "The data frame")
    if len(names) < frame.shape[1]:
        raise DataError("The data frame has a column without a name.")
    series = {name: frame.iloc[:, at] for at, name in enumerate(names)}
    if list(frame.index) != list(range(len(frame))):
        series[table.PANDAS_INDEX] = frame.index.to_flat_index().to_series().astype(object)
    columns = {name: _as_arrow(values) for name, values in series.items()}
    # Levels such as pd.cut's intervals have no text form in Arrow.
    for name, values in series.items():
        if values.dtype == "category":
            texts = values.astype(object).map(cell_text, na_action="ignore")
            columns[name] = pa.array(texts, pa.string(), from_pandas=True).dictionary_encode()
    # What became text above, for a loaded model, which must get it as it was.
    own = {}
    for name, values in series.items():
        if str(values.dtype) in ("object", "category") and name != table.PANDAS_INDEX:
            distinct, text = _distinct(values), str if values.dtype == object else cell_text
            plain = all(isinstance(value, bool | int | float | str) for value in distinct)
            if plain and (values.dtype != object or not all(isinstance(v, str) for v in distinct)):
                own[name] = {text(value): value for value in distinct}
    objects = (name for name, values in series.items() if values.dtype == object)
    nulls = [name for name in objects if any(value is None for value in series[name])]
    notes = {OWN_VALUES: json.dumps(own), OWN_NULLS: json.dumps(nulls)}
    parquet.write(pa.table(columns, metadata=notes).combine_chunks().to_reader(), path)


def _as_arrow(values: Any) -> pa.Array:
    """Return a pandas column for Arrow. Objects become text, unless they are all Decimals."""
    from pandas.api.types import infer_dtype

    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    if infer_dtype(values) == "decimal":
        return table.of_decimals(values.where(values.notna(), None).tolist())
    return pa.array(values.map(str, na_action="ignore"), from_pandas=True)


def _distinct(values: Any) -> list:
    if values.dtype == "category":
        return values.cat.categories.tolist()
    return list({str(value): value for value in values.dropna()}.values())
