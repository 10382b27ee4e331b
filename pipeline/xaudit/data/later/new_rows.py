"""The few new rows that `xaudit explain` is asked about."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, DataError, suggest
from xaudit.data.derived import Derivations
from xaudit.data.later.options import options_for
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.reading import files, totals
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.settings import Data

MAX_ROWS = 100


def read(
    path: Path, options: Data, data: DataSummary, hidden: set[str]
) -> tuple[DataSummary, Rows, list[str]]:
    """The schema with any new levels added, the rows, and notes on what the model has not seen."""
    free = [data.columns[at] for at in data.free]
    names = [feature.name for feature in free]
    options = options_for(options, free)
    table = totals.leave_out(files.read(path, options), data.target)
    given = LaterFileReader(table, options, [*names, *filter(None, [options.id])], data.notations)
    if lost := [name for name in names if not given.has(name)]:
        raise DataError(f"{path.name} has no column {lost[0]!r}.")
    count = len(given.lines)
    if not 0 < count <= MAX_ROWS:
        raise DataError(f"{path.name} has {count:,} rows; `explain` takes 1 to {MAX_ROWS}.")
    X, known, notes = np.full((count, len(data.names)), np.nan), dict(data.features), []
    for at, feature in zip(data.free, free):
        known[feature.name], X[:, at] = given.read(feature)
        given.check_unit(known[feature.name], feature)
        if new := known[feature.name].levels[len(feature.levels) :]:
            what = "a level" if feature.name in hidden else ", ".join(map(repr, new))
            notes.append(f"The model has never seen {what} in {feature.name}.")
    schema = data.with_features(known)
    rows = Rows.plain(Derivations(schema).refresh(X), np.full(count, np.nan), np.ones(count))
    rows = replace(
        rows,
        lines=given.lines,
        keys=np.zeros(count, np.uint64),
        extras=np.full((count, len(data.extras)), np.nan),
    )
    if options.id and given.has(options.id):
        rows = replace(
            rows, ids=np.array(list(map(given.identifiers(options.id).text, range(count))))
        )
    return schema, rows, notes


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
