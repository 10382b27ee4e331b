"""Reads what `xaudit explain` is asked about: a file of new rows, and changes to them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, DataError, suggest
from xaudit.data.derived import Derivations
from xaudit.data.later.options import options_for
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.reading import files, totals
from xaudit.data.reading.table import ArrowRows, TextTable
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.settings import Data


class RowsToExplain(NamedTuple):
    """New rows, as the audit's model takes them."""

    data: DataSummary  # the audit's, with any new levels appended to its features
    rows: Rows  # Their target is NaN.
    notes: list[str]  # a sentence on each feature that has new levels


def read(path: Path, options: Data, data: DataSummary, hidden: set[str]) -> RowsToExplain:
    """Return the rows at `path`, read as the audit with this `data` read its own.

    `hidden` names the features whose values the notes must not show.
    """
    options = options_for(options, [data.columns[position] for position in data.free])
    return _typed(files.read(path, options), path, options, data, hidden)


def in_batches(
    path: Path, options: Data, data: DataSummary, hidden: set[str]
) -> Iterator[RowsToExplain]:
    """Yield the same rows as `read`: Parquet in batches, and any other file whole."""
    options = options_for(options, [data.columns[position] for position in data.free])
    is_empty = True
    for table in files.in_batches(path, options):
        is_empty = False
        yield _typed(table, path, options, data, hidden)
    if is_empty:
        raise DataError(f"{path.name} has no rows.")


def _typed(
    table: TextTable | ArrowRows, path: Path, options: Data, data: DataSummary, hidden: set[str]
) -> RowsToExplain:
    reader = _open(table, path, options, data)
    row_count = len(reader.lines)
    X = np.full((row_count, len(data.names)), np.nan)
    features = {}
    notes = []
    for position in data.free:
        audited = data.columns[position]
        feature, values = reader.read(audited)
        reader.check_unit(feature, audited)
        X[:, position] = values
        features[feature.name] = feature
        if new_levels := feature.levels[len(audited.levels) :]:
            shown = "a level" if feature.name in hidden else ", ".join(map(repr, new_levels))
            notes.append(f"The model has never seen {shown} in {feature.name}.")
    data = data.with_features(features)
    Derivations(data).refresh(X)

    rows = replace(
        Rows.plain(X, y=np.full(row_count, np.nan), weights=np.ones(row_count)),
        lines=reader.lines,
        keys=np.zeros(row_count, np.uint64),
        extras=np.full((row_count, len(data.extras)), np.nan),
    )
    if options.id and reader.has(options.id):
        ids = reader.identifiers(options.id)
        rows = replace(rows, ids=np.array([ids.text(row) for row in range(row_count)]))
    return RowsToExplain(data, rows, notes)


def assignment(data: DataSummary, text: str) -> tuple[int, float]:
    """Return the column and the matrix entry that NAME=VALUE sets. An empty value is missing."""
    # A feature's name may itself hold an equals sign, so each one is tried as the divider.
    dividers = [index for index, character in enumerate(text) if character == "="]
    for divider in dividers:
        name = text[:divider]
        value = text[divider + 1 :].strip()
        for position in data.free:
            feature = data.columns[position]
            if fold(feature.name) == fold(name):
                code = parse_value(feature, value) if value else np.nan
                return position, code
    settable = [data.names[position] for position in data.free]
    raise ConfigError(
        f"--set-feature {text}: expected NAME=VALUE for a feature. "
        f"{suggest(text.split('=')[0], settable)}"
    )


def _open(
    table: TextTable | ArrowRows, path: Path, options: Data, data: DataSummary
) -> LaterFileReader:
    """Return a reader of the table. Raise DataError if it lacks an input, or has no rows."""
    inputs = [data.columns[position] for position in data.free]
    if isinstance(table, TextTable):
        table = totals.leave_out(table, data.target)
    names = [feature.name for feature in inputs]
    if options.id:
        names.append(options.id)
    reader = LaterFileReader(table, options, names, data.notations)
    for feature in inputs:
        if not reader.has(feature.name):
            raise DataError(f"{path.name} has no column {feature.name!r}.")
    if not len(reader.lines):
        raise DataError(f"{path.name} has no rows.")
    return reader
