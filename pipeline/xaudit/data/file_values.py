"""Rebuilds a file's own values from xaudit's matrix, for a model that the user trained elsewhere.

Such a model must get each column as pandas would have read it from the file. In the matrix, a level
is its position, a date is days since 1970, and a missing value is NaN. These floats are the codes.
A `spec` says how to turn one column's codes back. It holds the fields of `data.records.Raw`, where
each is explained.

This module also runs in a model's own interpreter, so it must import nothing from xaudit, and keep
to Python 3.8.
"""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

_MICROSECONDS_A_DAY = 86_400e6


def frame(specs: dict[str, dict], X: np.ndarray) -> pd.DataFrame:
    """Return the file's values for X [row, column]. `specs` is by name, in the columns' order."""
    columns = {}
    for (name, spec), codes in zip(specs.items(), X.T):
        numbers = _plain_numbers(spec, codes)
        columns[name] = column(spec, codes) if numbers is None else numbers
    return pd.DataFrame(columns)


def _plain_numbers(spec: dict, codes: np.ndarray) -> np.ndarray | None:
    """Return what `column` does for the commonest kinds of column, much faster. Otherwise None."""
    if spec["values"] is not None or spec["pattern"] or spec["missing"] is not None:
        return None
    if spec["dtype"] == "float64":
        return codes
    if spec["dtype"] == "int64":
        is_whole = (np.rint(codes) == codes).all()  # This is false for NaN too.
        return codes.astype("int64") if is_whole else codes
    return None


def column(spec: dict, codes: np.ndarray) -> pd.Series:
    """Return the file's values for one column's codes."""
    dtype = spec["dtype"]
    is_missing = np.isnan(codes)
    null = None if spec["nulls"] else np.nan
    missing_value = null if spec["missing"] is None else spec["missing"]

    if spec["values"] is not None:
        levels = [null if value is None else value for value in spec["values"]]
        positions = np.where(is_missing, -1, codes).astype(int)  # -1 picks `missing_value`.
        return _take(spec, [*levels, missing_value], positions)
    if dtype.startswith("datetime"):
        in_utc = _timestamps(codes).dt.tz_localize("UTC")
        return in_utc.dt.tz_convert(spec["zone"]).astype(dtype)
    if dtype in ("text", "date") or spec["pattern"]:
        # Formatting is slow, so each distinct value is formatted only once.
        distinct, inverse = np.unique(codes[~is_missing], return_inverse=True)
        positions = np.full(len(codes), -1)
        positions[~is_missing] = inverse
        return _take(spec, [*_formatted(spec, distinct), missing_value], positions)
    missing_number = np.nan if missing_value is None else missing_value
    return _cast(pd.Series(np.where(is_missing, missing_number, codes)), dtype)


def _take(spec: dict, values: list, positions: np.ndarray) -> pd.Series:
    """Return the value at each position, in the file's type. Position -1 is the last value."""
    distinct = pd.Series(values)  # Text gets the type that this version of pandas reads text as.
    categories = spec["categories"]
    if categories is None:
        return _cast(distinct.take(positions).reset_index(drop=True), spec["dtype"])
    known = distinct.astype(object).where(distinct.isin(categories))
    categorical = pd.Series(pd.Categorical(known, categories, spec["ordered"]))
    return categorical.take(positions).reset_index(drop=True)


def _cast(values: pd.Series, dtype: str) -> pd.Series:
    """Return the values as `dtype`, if that can hold them.

    As when pandas reads a file, a missing value or a fraction makes all whole numbers floats.
    """
    if dtype in ("text", "date", str(values.dtype)):
        return values
    if dtype.startswith(("int", "uint", "bool")) and values.isna().any():
        return values
    if "int" in dtype.lower() and (values.dropna() % 1 != 0).any():
        return values
    return values.astype(dtype)


def _timestamps(days: np.ndarray) -> pd.Series:
    return pd.Series(np.round(days * _MICROSECONDS_A_DAY).astype("datetime64[us]"))


def _formatted(spec: dict, codes: np.ndarray) -> list:
    """Return numbers or dates as the file has them: as text, as `date`s, or as 20250731."""
    if spec["dtype"] == "date":
        return list(_timestamps(codes).dt.date)
    pattern = spec["pattern"]
    is_number_format = "{" in pattern
    if is_number_format:
        all_digits = spec.get("all_digits", False)
        return [_number_as_text(pattern, code, all_digits) for code in codes.tolist()]
    texts = list(_timestamps(codes).dt.strftime(pattern))
    if spec["dtype"] == "text":
        return texts
    return [int(text) for text in texts]


def _number_as_text(pattern: str, value: float, all_digits: bool) -> str:
    """Return the number in this format. With `all_digits`, it keeps any further decimals."""
    decimals = re.search(r"\.(\d+)f\}", pattern)
    if all_digits and decimals and round(value, int(decimals[1])) != value:
        pattern = pattern.replace(decimals[0], ".15g}")
    return pattern.format(value)
