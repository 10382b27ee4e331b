"""Which columns become features, with the configured date and derived columns."""

from collections.abc import Iterator

import numpy as np

from xaudit.core.errors import ConfigError, DataError
from xaudit.data import derived
from xaudit.data.columns.column_typer import ColumnReader, Typed, numeric_feature
from xaudit.data.preparing import identifiers
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Feature
from xaudit.data.settings import Data

MAX_LEVELS = 20_000
_PROSE_WORDS = 3


def why_not_a_feature(typed: Typed) -> str | None:
    """The reason to set aside a column that the user said nothing about."""
    if typed.feature.missing == len(typed.values):
        return "Not a feature: it is empty."
    if sign := identifiers.sign_of_id(typed):
        levels = typed.feature.levels[:: len(typed.feature.levels) // 200 + 1]
        if levels and np.median([len(level.split()) for level in levels]) >= _PROSE_WORDS:
            return "Not a feature: it is free text. Make numbers or levels of it, to use it."
        return f"Not a feature: {sign}. To use it, give it a kind under data.types."
    return None


def check_levels(feature: Feature) -> None:
    if len(feature.levels) > MAX_LEVELS:
        raise DataError(
            f"The column {feature.name!r} has {len(feature.levels):,} levels; the limit is "
            f"{MAX_LEVELS:,}. List it under data.drop."
        )


def derive(
    options: Data, features: dict[str, Typed], table: TextTable, typist: ColumnReader
) -> Iterator[Typed]:
    """Each derived feature. One that the file holds too must agree with its formula."""
    columns = {n: t.values for n, t in features.items() if t.feature.kind != "categorical"}
    made_of: dict[str, list[str]] = {}
    for name, text in options.derived.items():
        try:
            formula = derived.parse(text, columns)
        except ConfigError as error:
            raise ConfigError(f"data.derived.{name}: {error}") from None
        values = formula(columns.__getitem__)
        made_of[name] = sorted({root for i in formula.inputs for root in made_of.get(i, [i])})
        if name in table.columns:
            stored = typist.read(name, "numeric")
            slack = 0 if stored.feature.integer else 0.51 * 10.0**-stored.feature.decimals
            differs = np.abs(stored.values - values) > slack + 1e-6 * np.abs(values)
            if differs.any():
                row = int(np.argmax(differs))
                raise DataError(
                    f"{table.place(row)}: {name!r} is {stored.values[row]:g}, but its formula "
                    f"under data.derived gives {values[row]:g}."
                )
        columns[name] = values
        feature = numeric_feature(name, values).model_copy(
            update={"formula": text, "made_of": made_of[name]}
        )
        yield Typed(feature, values, f"Derived as {text}; every what-if recomputes it.")
