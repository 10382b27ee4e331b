"""Columns as pandas reads them, kept so that a loaded model gets exactly those values back."""

import csv
import io
import itertools
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from xaudit.core.errors import DataError
from xaudit.core.wording import count
from xaudit.data import file_values
from xaudit.data.columns import value_labels
from xaudit.data.columns.column_typer import Typed, numeric_feature
from xaudit.data.reading.saved_frames import OWN_NULLS, OWN_VALUES
from xaudit.data.reading.table import TextTable, as_text
from xaudit.data.records import Feature, Raw

# What a model wants of a column. Of several models' wishes, the last in this order wins.
InputFormat = Literal["numbers", "raw", "levels"]


def series(table: TextTable, name: str, decimal: str = ".") -> pd.Series:
    """One file's column, as `read_csv` or `read_parquet` gives it."""
    cells = table.originals[name]
    if table.schema is not None:
        notes = table.schema.metadata or {}
        if pa.types.is_decimal(cells.type):
            return pd.to_numeric(as_text(cells).to_pandas())
        alone = pa.table({name: cells}, metadata=notes).to_pandas()[name].reset_index(drop=True)
        if own := json.loads(notes.get(OWN_VALUES, "{}")).get(name):
            values = alone.astype(object).map(own)
            return (
                values.astype(pd.CategoricalDtype(list(own.values())))
                if name in table.categorical
                else values
            )
        return alone
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    used, at = np.unique(encoded.indices.to_numpy(), return_inverse=True)
    distinct = _parsed(encoded.dictionary.take(used).to_pylist(), decimal)
    return distinct.take(at).reset_index(drop=True)


def gaps_to_pandas(texts: list[str]) -> set[str]:
    """Return those of the texts that `read_csv` takes for a missing value."""
    return set(itertools.compress(texts, _parsed(texts).isna())) if texts else set()


def _parsed(texts: list[str], decimal: str = ".") -> pd.Series:
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows([text] for text in texts)
    file.seek(0)
    read = pd.read_csv(file, header=None, skip_blank_lines=False, decimal=decimal, low_memory=False)
    return read[0]


def for_model(typed: Typed, table: TextTable, wish: InputFormat) -> Typed:
    """Return a column of `table` with the record that rebuilds the file's own values from it."""
    name = typed.feature.name
    notation = typed.notation
    assert notation is not None
    if notation.labelled:
        cells = value_labels.as_labels(table.columns[name], notation.codebook.labels)
        raw = pd.Series([label or np.nan for label in cells.texts.to_pylist()]).take(cells.codes)
        raw = raw.reset_index(drop=True)
    else:
        raw = series(table, name, notation.decimal or ".")
    return replace(retyped(typed, raw, wish, has_nulls(table, name)), notation=notation)


def has_nulls(table: TextTable, name: str) -> bool:
    """Whether its gaps are None, and not NaN, where the type of the column allows."""
    notes = table.schema and table.schema.metadata or {}
    return name in json.loads(notes[OWN_NULLS]) if OWN_NULLS in notes else table.schema is not None


def retyped(typed: Typed, raw: pd.Series, wish: InputFormat, nulls: bool) -> Typed:
    """Our own reading if the file's values can be rebuilt from it; else these values as levels."""
    feature, dtype = typed.feature, _dtype(raw)
    if wish == "numbers" and dtype in ("text", "date") and feature.kind != "categorical":
        return typed
    for spec, values in (
        _readings(typed, raw, dtype) if feature.has_levels or wish != "levels" else ()
    ):
        if _equal(file_values.column(dict(spec), values), raw):
            note = typed.note
            if np.isnan(values).sum() < feature.missing:
                feature = numeric_feature(feature.name, values, feature.unit)
                note += " What stands for a gap is kept as a number, as the model gets it."
            return Typed(
                feature.model_copy(update={"raw": spec.model_copy(update={"nulls": nulls})}),
                values,
                note,
            )
    codes, distinct = pd.factorize(raw.astype(object), sort=raw.dropna().map(type).nunique() == 1)
    plain = [_plain(value) for value in distinct]
    if not all(isinstance(value, bool | int | float | str) for value in plain):
        raise DataError(
            f"The column {feature.name!r} ({raw.dtype}) cannot be handed to a model unchanged."
        )
    spec = _spec(raw, dtype, values=plain, nulls=nulls)
    levelled = Feature(
        name=feature.name, kind="categorical", levels=list(map(level_name, plain)), raw=spec
    )
    note = f"Read as the model gets it: {count(len(plain), 'level')}, each spelling on its own."
    return Typed(levelled, np.where(codes < 0, np.nan, codes), note)


def level_name(value: object) -> str:
    if isinstance(value, str):
        return value if value and value == value.strip() else repr(value)
    return str(value).removesuffix(".0")


def _readings(typed: Typed, raw: pd.Series, dtype: str) -> Iterator[tuple[Raw, np.ndarray]]:
    feature, ours = typed.feature, typed.values
    gap = next(map(_plain, raw[np.isnan(ours)]), None)
    if feature.has_levels:
        codes, first = np.unique(ours, return_index=True)
        seen = dict(zip(codes.tolist(), map(_plain, raw.iloc[first])))
        values = [seen.get(code) for code in range(len(feature.levels))]
        if all(isinstance(value, bool | int | float | str | None) for value in values):
            yield _spec(raw, dtype, values=values, missing=gap), ours
    elif dtype.startswith("datetime"):
        days = (pd.to_datetime(raw, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        yield Raw(dtype=dtype, zone=raw.dt.tz and str(raw.dt.tz)), days.to_numpy(float)
    elif dtype == "date":
        yield Raw(dtype=dtype), ours
    elif dtype == "text":
        yield from ((Raw(dtype=dtype, pattern=p, missing=gap), ours) for p in _patterns(typed, raw))
    elif feature.kind == "date" and "int" in dtype:  # such as 202507
        yield from ((Raw(dtype=dtype, pattern=form), ours) for form in ("%Y%m", "%Y%m%d"))
    elif feature.kind == "numeric":
        numbers = raw.to_numpy(float, na_value=np.nan)
        yield Raw(dtype=dtype, missing=gap), np.where(np.isnan(ours), np.nan, numbers)
        yield Raw(dtype=dtype), numbers


def _patterns(typed: Typed, raw: pd.Series) -> Iterator[str]:
    """Ways of writing that fit the first value."""
    for at in np.flatnonzero(~np.isnan(typed.values))[:1]:
        text = str(raw.iloc[at])
        if typed.feature.kind == "date":
            with warnings.catch_warnings(action="ignore"):
                yield from filter(
                    None, (guess_datetime_format(text, first) for first in (False, True))
                )
            yield from ("%-d/%-m/%Y", "%-m/%-d/%Y", "%-d.%-m.%Y", "%d.%m.%y", "%d-%b-%y", "%b-%y")
            yield from ("%b-%Y", "%b %Y", "%B %Y", "%m/%Y", "%Y/%m", "%Y%m", "%Y%m%d")
            yield from ("%d/%m/%y", "%m/%d/%y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+00:00")
        elif parts := re.fullmatch(r"([^-\d{}]*)-?[\d,]+(?:\.(\d*))?([^\d{}]*)", text):
            for digits in (f".{len(parts[2] or '')}f", ".15g", ""):
                yield from (f"{parts[1]}{{:{group}{digits}}}{parts[3]}" for group in ("", ","))


def _dtype(raw: pd.Series) -> str:
    inner = raw.cat.categories.dtype if raw.dtype == "category" else raw.dtype
    if inner.kind != "O":
        return str(inner)
    return "date" if isinstance(next(iter(raw.dropna()), None), date) else "text"


def _spec(raw: pd.Series, dtype: str, **fields: Any) -> Raw:
    if raw.dtype == "category":
        fields |= {"categories": raw.cat.categories.tolist(), "ordered": raw.cat.ordered}
    return Raw(dtype=dtype, **fields)


def _plain(value: Any) -> Any:
    return None if pd.isna(value) else value.item() if isinstance(value, np.generic) else value


def _equal(rebuilt: pd.Series, raw: pd.Series) -> bool:
    gaps = raw.isna().to_numpy()
    same_gaps = (rebuilt.isna().to_numpy() == gaps).all()
    return same_gaps and bool((rebuilt[~gaps].astype(object) == raw[~gaps].astype(object)).all())
