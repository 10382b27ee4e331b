"""Encodes a DataFrame that a model takes as it is, so that its very values can be made again.

A file's cells have to be interpreted. A frame's do not: its types are the user's own statement of
what each column is, and the model was fitted on exactly those.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from xaudit.core.errors import DataError
from xaudit.data.columns.typed import numeric_feature
from xaudit.data.records import LARGEST_NUMBER, Feature, Raw

_LARGEST_EXACT_INTEGER = 2**53
_DATE_DECIMALS = 5  # A hundred-thousandth of a day is just under a second.


def as_frame(rows: Any) -> pd.DataFrame:
    """Return a table, a matrix or a single row as a DataFrame, or raise a DataError."""
    if isinstance(rows, pd.Series):
        rows = rows.to_frame().T.infer_objects()
    elif isinstance(rows, np.ndarray) and rows.ndim == 2:
        rows = pd.DataFrame(rows).add_prefix("x")
    elif hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    if not isinstance(rows, pd.DataFrame):
        raise DataError(f"The rows must be a DataFrame or a matrix, not {type(rows).__name__}.")
    if rows.empty:
        raise DataError("There are no rows, or they have no columns.")
    if rows.columns.astype(str).has_duplicates:
        raise DataError("Two columns have the same name.")
    return rows


def encode(column: pd.Series) -> tuple[Feature, np.ndarray]:
    """Return the feature that a column is, and the column's codes."""
    name = str(column.name)
    dtype = column.dtype
    values = column.infer_objects()
    if types.is_datetime64_any_dtype(values):
        codes = _days(values)
        is_whole = bool(np.all(np.isnan(codes) | (codes % 1 == 0)))
        raw = Raw(dtype=str(values.dtype), zone=values.dt.tz and str(values.dt.tz))
        decimals = 0 if is_whole else _DATE_DECIMALS
        return Feature(name=name, kind="date", integer=is_whole, decimals=decimals, raw=raw), codes
    if types.is_any_real_numeric_dtype(values):
        codes = _numbers(values)
        return numeric_feature(name, codes).model_copy(update={"raw": Raw(dtype=str(dtype))}), codes
    if dtype.kind in "mc":
        raise DataError(f"The column {name!r} has the type {dtype}. Convert it to plain numbers.")

    is_category = isinstance(dtype, pd.CategoricalDtype)
    # Categories may be anything, such as pd.cut's intervals, so the record is not validated.
    raw = Raw.model_construct(
        dtype=str(dtype),
        values=[],
        nulls=any(value is None for value in column[column.isna()]),
        categories=[] if is_category else None,
        ordered=is_category and dtype.ordered,
    )
    feature = Feature(name=name, kind="categorical").model_copy(update={"raw": raw})
    if is_category:
        feature = _with_levels(feature, dtype.categories.tolist())
    return encode_like(feature, column)


def encode_like(feature: Feature, column: pd.Series) -> tuple[Feature, np.ndarray]:
    """Return a feature with any new levels of another column of it, and that column's codes."""
    try:
        if feature.kind == "date":
            return feature, _days(pd.to_datetime(column))
        if feature.kind == "numeric":
            return feature, _numbers(column)
        positions, distinct = pd.factorize(column)
    except (TypeError, ValueError) as error:
        raise DataError(f"The column {feature.name!r} cannot be read: {error}") from None
    assert feature.raw is not None
    known = set(feature.raw.values or ())
    new_values = [value for value in distinct.tolist() if value not in known]
    if new_values:
        feature = _with_levels(feature, sorted(new_values, key=str))
    assert feature.raw is not None
    code_of = {value: code for code, value in enumerate(feature.raw.values or ())}
    codes = np.array([*(code_of[value] for value in distinct.tolist()), np.nan])
    return feature, codes[positions]  # A missing value has the position -1.


def _with_levels(feature: Feature, new_values: list) -> Feature:
    assert feature.raw is not None
    values = [*(feature.raw.values or ()), *new_values]
    levels = list(map(str, values))
    if len(set(levels)) < len(levels):
        raise DataError(f"The column {feature.name!r} mixes types, as in 1 and '1'. Give it one.")
    categories = None if feature.raw.categories is None else values
    raw = feature.raw.model_copy(update={"values": values, "categories": categories})
    return feature.model_copy(update={"levels": levels, "raw": raw})


def _numbers(column: pd.Series) -> np.ndarray:
    codes = column.to_numpy(float, na_value=np.nan)
    largest = _LARGEST_EXACT_INTEGER if types.is_integer_dtype(column) else LARGEST_NUMBER
    if (np.abs(codes) > largest).any():
        raise DataError(f"The column {column.name!r} has infinite numbers, or some too large.")
    return codes


def _days(column: pd.Series) -> np.ndarray:
    """Return timestamps as days since 1970. Those with a zone are taken in UTC."""
    epoch = pd.Timestamp(0, tz=column.dt.tz and "UTC")
    return ((column - epoch) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
