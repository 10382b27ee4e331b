"""Rebuilds a file's own values from our matrix. A `spec` holds the fields of `data.records.Raw`.

This module also runs in a model's own interpreter, so it must import nothing from xaudit, and keep
to Python 3.8.
"""

from __future__ import annotations

import re

import numpy as np
import pandas as pd


def frame(specs: dict[str, dict], X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {name: column(spec, X[:, at]) for at, (name, spec) in enumerate(specs.items())}
    )


def column(spec: dict, codes: np.ndarray) -> pd.Series:
    dtype, gaps = spec["dtype"], np.isnan(codes)
    gap = None if spec["nulls"] else np.nan
    missing = gap if spec["missing"] is None else spec["missing"]
    if spec["values"] is not None:
        cells = [gap if value is None else value for value in spec["values"]]
        return _spread(spec, [*cells, missing], np.where(gaps, -1, codes).astype(int))
    if dtype.startswith("datetime"):
        moments = _moments(codes).dt.tz_localize("UTC").dt.tz_convert(spec["zone"])
        return moments.astype(dtype)
    if dtype in ("text", "date") or spec["pattern"]:
        distinct, place = np.unique(codes[~gaps], return_inverse=True)
        at = np.full(len(codes), -1)
        at[~gaps] = place
        return _spread(spec, [*_written(spec, distinct), missing], at)
    return _typed(pd.Series(np.where(gaps, np.nan if missing is None else missing, codes)), dtype)


def _spread(spec: dict, cells: list, at: np.ndarray) -> pd.Series:
    distinct = pd.Series(cells)  # pandas gives text the type that this version of it reads text as
    if spec["categories"] is not None:
        known = distinct.astype(object).where(distinct.isin(spec["categories"]))
        distinct = pd.Series(pd.Categorical(known, spec["categories"], spec["ordered"]))
    taken = distinct.take(at).reset_index(drop=True)
    return taken if spec["categories"] is not None else _typed(taken, spec["dtype"])


def _typed(values: pd.Series, dtype: str) -> pd.Series:
    """As in a file, a gap or a fraction among whole numbers makes them all floats."""
    if dtype in ("text", "date"):
        return values
    if dtype.startswith(("int", "uint", "bool")) and values.isna().any():
        return values
    if "int" in dtype.lower() and (values.dropna() % 1 != 0).any():
        return values
    return values.astype(dtype)


def _moments(days: np.ndarray) -> pd.Series:
    return pd.Series(np.round(days * 86_400e6).astype("datetime64[us]"))


def _written(spec: dict, codes: np.ndarray) -> list:
    pattern = spec["pattern"]
    if spec["dtype"] == "date":
        return list(_moments(codes).dt.date)
    if "{" in pattern:
        return [_number(pattern, code, spec.get("all_digits", False)) for code in codes.tolist()]
    texts = list(_moments(codes).dt.strftime(pattern))
    return texts if spec["dtype"] == "text" else [int(text) for text in texts]


def _number(pattern: str, value: float, all_digits: bool) -> str:
    """Return the number as text, with more decimals than the pattern has if it needs them."""
    decimals = re.search(r"\.(\d+)f\}", pattern)
    if all_digits and decimals and round(value, int(decimals[1])) != value:
        pattern = pattern.replace(decimals[0], ".15g}")
    return pattern.format(value)
