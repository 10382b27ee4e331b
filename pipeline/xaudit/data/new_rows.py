"""Rows that came after a run, typed as that run typed its own."""

from pathlib import Path

import numpy as np
import pandas as pd

from xaudit.config.fields import fold
from xaudit.data import as_read, features, files
from xaudit.data.cells import parse_value
from xaudit.data.columns import Typed, Typist
from xaudit.data.derived import Derivations
from xaudit.data.records import DataSummary, Feature
from xaudit.data.rows import TEST, Rows
from xaudit.data.settings import Data
from xaudit.data.table import stack
from xaudit.errors import ConfigError, DataError, suggest

MAX_ROWS = 100


def read(path: Path, options: Data, data: DataSummary) -> tuple[DataSummary, Rows, list[str]]:
    """The schema with any new levels added, the rows, and notes on what the model has not seen."""
    free = [data.columns[at] for at in data.free]
    needed = [column for f in free for column in options.dates.get(f.name, [f.name])]
    # The run's file may have had another encoding, separator or sheet.
    options = options.model_copy(update={"target": needed[0], "separator": None, "sheet": None})
    names = list(dict.fromkeys([*needed, *filter(None, [options.id])]))
    file = files.read(path, options)
    table = stack([file], names, [{options.id or ""}])
    count = len(table.lines)
    if not 0 < count <= MAX_ROWS:
        raise DataError(f"{path.name} has {count:,} rows; `explain` takes 1 to {MAX_ROWS}.")
    typist, X = Typist(table, options), np.full((count, len(data.names)), np.nan)
    known, notes = dict(data.features), []
    for at, feature in zip(data.free, free):
        if feature.raw and feature.raw.values is not None:
            known[feature.name], X[:, at] = _as_read(feature, as_read.series(file, feature.name))
            notes += _unseen(feature, known[feature.name])
            continue
        if feature.name in options.dates:
            typed = features.composed_date(feature.name, options.dates[feature.name], typist)
        else:
            typed = typist.read(feature.name, feature.kind, feature.levels)
        X[:, at] = typed.values
        if feature.raw and feature.kind == "numeric" and feature.raw.dtype != "text":
            numbers = pd.to_numeric(as_read.series(file, feature.name), errors="coerce")
            X[:, at] = np.where(
                np.isnan(typed.values), numbers.mask(numbers == feature.raw.missing), typed.values
            )
        if feature.kind == "categorical":
            known[feature.name], X[:, at] = _recode(
                feature, typed, feature.name in options.verbatim
            )
            notes += _unseen(feature, known[feature.name])
        elif typed.feature.unit not in ("", feature.unit) and feature.unit:
            raise DataError(
                f"{feature.name} is in {typed.feature.unit} here, but was in {feature.unit}."
            )
    schema = DataSummary.model_validate(dict(data) | {"features": known})
    ids = [table.columns[options.id].text(row) if options.id else "" for row in range(count)]
    rows = Rows(
        X=Derivations(schema).refresh(X),
        y=np.full(count, np.nan),
        weights=np.ones(count),
        units=np.arange(count),
        part=np.full(count, TEST),
        lines=table.lines,
        ids=np.array(ids),
        keys=np.zeros(count, np.uint64),
        extras=np.full((count, len(data.extras)), np.nan),
    )
    return schema, rows, notes


def _unseen(before: Feature, after: Feature) -> list[str]:
    new = after.levels[len(before.levels) :]
    return [f"The model has never seen {', '.join(map(repr, new))} in {after.name}."] * bool(new)


def _as_read(feature: Feature, cells: pd.Series) -> tuple[Feature, np.ndarray]:
    """For a loaded model, another spelling is another level."""
    assert feature.raw and feature.raw.values is not None
    values, levels, codes = list(feature.raw.values), list(feature.levels), []
    for cell in cells.tolist():
        if feature.raw.dtype == "text" and not pd.isna(cell) and cell not in values:
            cell = as_read.level_name(cell) if not isinstance(cell, str) else cell
        if pd.isna(cell) or cell == feature.raw.missing:
            codes.append(np.nan)
            continue
        if cell not in values:
            values.append(cell)
            levels.append(as_read.level_name(cell))
        codes.append(values.index(cell))
    raw = feature.raw.model_copy(update={"values": values})
    return feature.model_copy(update={"levels": levels, "raw": raw}), np.array(codes, float)


def _recode(feature: Feature, typed: Typed, verbatim: bool) -> tuple[Feature, np.ndarray]:
    key = str if verbatim else fold
    levels, codes = list(feature.levels), []
    position = {key(level): at for at, level in enumerate(levels)}
    for level in typed.feature.levels:
        codes.append(position.get(key(level), len(levels)))
        levels += [level] * (key(level) not in position)
    values = np.array([*codes, np.nan])[np.nan_to_num(typed.values, nan=-1).astype(int)]
    return feature.model_copy(update={"levels": levels}), values


def assignment(data: DataSummary, text: str) -> tuple[int, float]:
    """NAME=VALUE as a column and a matrix entry. An empty value means missing."""
    for cut in [at for at, character in enumerate(text) if character == "="]:
        for at in data.free:
            if fold(data.names[at]) == fold(text[:cut]):
                value = text[cut + 1 :].strip()
                return at, parse_value(data.columns[at], value) if value else np.nan
    settable = [data.names[at] for at in data.free]
    raise ConfigError(
        f"--set-feature {text}: expected NAME=VALUE for a feature. "
        f"{suggest(text.split('=')[0], settable)}"
    )
