"""Types a column so that a loaded model can be given exactly the values that it was trained on.

A loaded model is one that the user trained elsewhere, on the file as pandas reads it. xaudit's own
reading may differ: it takes "15%" for a number, and "north" and "North" for one level. So each of
the model's columns gets a `Raw` record, by which `file_values` turns the matrix back into pandas'
values. Candidate records are tried until one reproduces the whole column. If none does, each
distinct value of the file becomes a level.
"""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from xaudit.core.errors import DataError
from xaudit.core.wording import count
from xaudit.data import file_values
from xaudit.data.columns import value_labels
from xaudit.data.columns.typed import TypedColumn, missing_count, numeric_feature
from xaudit.data.reading.arrow_values import as_text
from xaudit.data.reading.saved_frames import FRAME_NULLS_KEY, FRAME_VALUES_KEY
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Feature, Plain, Raw
from xaudit.data.settings import InputFormat

# The ways to write a date that pandas does not guess from an example.
_FURTHER_DATE_PATTERNS = (
    "%-d/%-m/%Y", "%-m/%-d/%Y", "%-d.%-m.%Y", "%d.%m.%y", "%d-%b-%y", "%b-%y", "%b-%Y", "%b %Y",
    "%B %Y", "%m/%Y", "%Y/%m", "%Y%m", "%Y%m%d", "%d/%m/%y", "%m/%d/%y", "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S+00:00",
)  # fmt: skip
_INTEGER_DATE_PATTERNS = ("%Y%m", "%Y%m%d")
# Such as "$1,200.50" or "15 kg". Braces are excluded, since the parts go into a format string.
_NUMBER_AS_TEXT = re.compile(
    r"(?P<prefix>[^-\d{}]*)-?[\d,]+(?:\.(?P<decimals>\d*))?(?P<suffix>[^\d{}]*)"
)


def for_model(typed: TypedColumn, table: TextTable, input_format: InputFormat) -> TypedColumn:
    """Return a column of `table` with the `Raw` record that gives a model the file's own values.

    `typed` is xaudit's own reading of the column. If the model needs numbers, but pandas would give
    text or dates, the model gets xaudit's parsed values, and `typed` is returned unchanged.
    """
    original = _original_values(typed, table)
    is_text_or_date = _dtype_name(original) in ("text", "date")
    if input_format == "numbers" and is_text_or_date and typed.feature.kind != "categorical":
        return typed
    nulls = _has_none_for_missing(table, typed.feature.name)
    must_become_levels = input_format == "levels" and not typed.feature.has_levels
    if not must_become_levels:
        for raw, values in _candidate_records(typed, original):
            if _are_equal(file_values.column(dict(raw), values), original):
                return _with_record(typed, raw.model_copy(update={"nulls": nulls}), values)
    return _with_each_value_as_a_level(typed, original, nulls)


def missing_to_pandas(texts: list[str]) -> set[str]:
    """Return those of the texts that `pandas.read_csv` takes for a missing value."""
    if not texts:
        return set()
    return {text for text, is_missing in zip(texts, _read_csv(texts).isna()) if is_missing}


def level_name(value: object) -> str:
    """Return the name of the level for a file's value. Quotes show a text's stray spaces."""
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    return value if value and value == value.strip() else repr(value)


def _original_values(typed: TypedColumn, table: TextTable) -> pd.Series:
    """Return the column as pandas reads it from the file, with value labels if those are used."""
    name = typed.feature.name
    notation = typed.notation
    assert notation is not None
    if notation.labelled:
        cells = value_labels.as_labels(table.columns[name], notation.codebook.labels)
        labels = pd.Series([label or np.nan for label in cells.texts.to_pylist()])
        return labels.take(cells.codes).reset_index(drop=True)
    if table.schema is not None:
        return _as_read_parquet_gives_it(table, name)
    column = table.originals[name]
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    # Only the texts that rows still use may decide the type, and not those of a row of totals.
    used_codes, position_of_row = np.unique(column.indices.to_numpy(), return_inverse=True)
    distinct = _read_csv(column.dictionary.take(used_codes).to_pylist(), notation.decimal or ".")
    return distinct.take(position_of_row).reset_index(drop=True)


def _as_read_parquet_gives_it(table: TextTable, name: str) -> pd.Series:
    """Return a column of a file with types. That of a saved data frame gets the frame's values."""
    column = table.originals[name]
    if pa.types.is_decimal(column.type):
        return pd.to_numeric(as_text(column).to_pandas())
    metadata = _metadata(table)
    series = pa.table({name: column}, metadata=metadata).to_pandas()[name].reset_index(drop=True)
    value_of_text = json.loads(metadata.get(FRAME_VALUES_KEY, "{}")).get(name)
    if not value_of_text:
        return series
    restored = series.astype(object).map(value_of_text)
    if name in table.categorical:
        return restored.astype(pd.CategoricalDtype(list(value_of_text.values())))
    return restored


def _read_csv(texts: list[str], decimal: str = ".") -> pd.Series:
    """Return what `pandas.read_csv` makes of a column with these cells."""
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows([text] for text in texts)
    file.seek(0)
    frame = pd.read_csv(
        file, header=None, skip_blank_lines=False, decimal=decimal, low_memory=False
    )
    return frame[0]


def _metadata(table: TextTable) -> dict[bytes, Any]:
    if table.schema is None:
        return {}
    return table.schema.metadata or {}


def _has_none_for_missing(table: TextTable, name: str) -> bool:
    """Return whether pandas has None, and not NaN, for a missing object in this column."""
    metadata = _metadata(table)
    if FRAME_NULLS_KEY in metadata:
        return name in json.loads(metadata[FRAME_NULLS_KEY])
    return table.schema is not None


def _candidate_records(typed: TypedColumn, original: pd.Series) -> Iterator[tuple[Raw, np.ndarray]]:
    """Yield records that may rebuild the `original`, each with the matrix column that it needs."""
    feature = typed.feature
    values = typed.values
    dtype = _dtype_name(original)
    # The file's marker for a missing value, such as -999, is taken from the first such row.
    marker = next(map(_as_plain, original[np.isnan(values)]), None)
    if feature.has_levels:
        codes, first_rows = np.unique(values, return_index=True)
        value_of_code = dict(zip(codes.tolist(), map(_as_plain, original.iloc[first_rows])))
        by_level = [value_of_code.get(code) for code in range(len(feature.levels))]
        if all(value is None or isinstance(value, Plain) for value in by_level):
            yield _record_for_levels(original, values=by_level, missing=marker), values
    elif dtype.startswith("datetime"):
        since_1970 = pd.to_datetime(original, utc=True) - pd.Timestamp(0, tz="UTC")
        days = (since_1970 / pd.Timedelta(days=1)).to_numpy(float)
        zone = str(original.dt.tz) if original.dt.tz else None
        yield Raw(dtype=dtype, zone=zone), days
    elif dtype == "date":
        yield Raw(dtype=dtype), values
    elif dtype == "text":
        for pattern in _text_patterns(typed, original):
            yield Raw(dtype=dtype, pattern=pattern, missing=marker), values
    elif feature.kind == "date" and "int" in dtype:
        for pattern in _INTEGER_DATE_PATTERNS:
            yield Raw(dtype=dtype, pattern=pattern), values
    elif feature.kind == "numeric":
        numbers = original.to_numpy(float, na_value=np.nan)
        yield Raw(dtype=dtype, missing=marker), np.where(np.isnan(values), np.nan, numbers)
        # With several markers, or with one beside empty cells, the markers have to stay numbers.
        yield Raw(dtype=dtype), numbers


def _text_patterns(typed: TypedColumn, original: pd.Series) -> Iterator[str]:
    """Yield formats that may write the column's dates or numbers as the file's text does."""
    rows_with_a_value = np.flatnonzero(~np.isnan(typed.values))
    if not len(rows_with_a_value):
        return
    example = str(original.iloc[rows_with_a_value[0]])
    if typed.feature.kind == "date":
        with warnings.catch_warnings(action="ignore"):
            guesses = [guess_datetime_format(example, day_first) for day_first in (False, True)]
        yield from filter(None, guesses)
        yield from _FURTHER_DATE_PATTERNS
    elif parts := _NUMBER_AS_TEXT.fullmatch(example):
        decimals = len(parts["decimals"] or "")
        for precision in (f".{decimals}f", ".15g", ""):
            for grouping in ("", ","):
                yield parts["prefix"] + "{:" + grouping + precision + "}" + parts["suffix"]


def _with_record(typed: TypedColumn, raw: Raw, values: np.ndarray) -> TypedColumn:
    """Return the column with a record that was shown to work, and the values that it works on."""
    if missing_count(values) < typed.feature.missing:  # Markers such as -999 have stayed numbers.
        feature = numeric_feature(typed.feature.name, values, typed.feature.unit)
        note = (
            f"{typed.note} Placeholders for a missing value are kept as numbers, because the "
            "model receives them that way."
        )
        typed = replace(typed, feature=feature, note=note)
    return replace(typed, values=values).with_feature(raw=raw)


def _with_each_value_as_a_level(
    typed: TypedColumn, original: pd.Series, nulls: bool
) -> TypedColumn:
    """Return the column as a categorical one, whose levels are the file's distinct values."""
    name = typed.feature.name
    can_be_sorted = original.dropna().map(type).nunique() == 1
    codes, distinct = pd.factorize(original.astype(object), sort=can_be_sorted)
    by_level = [_as_plain(value) for value in distinct]
    if not all(isinstance(value, Plain) for value in by_level):
        raise DataError(
            f"The column {name!r} ({original.dtype}) cannot be handed to a model unchanged."
        )
    feature = Feature(
        name=name,
        kind="categorical",
        levels=[level_name(value) for value in by_level],
        raw=_record_for_levels(original, values=by_level, nulls=nulls),
    )
    note = (
        f"Read as the model gets it: {count(len(by_level), 'level')}, with each spelling as a "
        "separate level."
    )
    return TypedColumn(feature, np.where(codes < 0, np.nan, codes), note, typed.notation)


def _record_for_levels(original: pd.Series, **fields: Any) -> Raw:
    """Return a record with these fields, and with the type and any categories of the `original`."""
    if original.dtype == "category":
        fields["categories"] = original.cat.categories.tolist()
        fields["ordered"] = original.cat.ordered
    return Raw(dtype=_dtype_name(original), **fields)


def _dtype_name(series: pd.Series) -> str:
    """Return pandas' name for the type of the values, or for objects "date" or "text"."""
    dtype = series.cat.categories.dtype if series.dtype == "category" else series.dtype
    if dtype.kind != "O":
        return str(dtype)
    first_value = next(iter(series.dropna()), None)
    return "date" if isinstance(first_value, date) else "text"


def _as_plain(value: Any) -> Any:
    """Return a NumPy scalar as Python's own, and any missing value as None."""
    if pd.isna(value):
        return None
    return value.item() if isinstance(value, np.generic) else value


def _are_equal(rebuilt: pd.Series, original: pd.Series) -> bool:
    """Return whether the two have the same values, and are missing in the same rows."""
    is_present = original.notna().to_numpy()
    if (rebuilt.notna().to_numpy() != is_present).any():
        return False
    return bool((rebuilt[is_present].astype(object) == original[is_present].astype(object)).all())
