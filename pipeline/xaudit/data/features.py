"""Which columns become features, with the configured date and derived columns."""

from collections.abc import Iterator

import numpy as np

from xaudit.core.errors import ConfigError, DataError
from xaudit.data import centuries, dates, derived, identifiers, spellings
from xaudit.data.columns import ColumnReader, Typed, numeric_feature
from xaudit.data.records import Feature
from xaudit.data.settings import Data
from xaudit.data.table import Table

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


def composed_date(name: str, parts: tuple[str, str, str], typist: ColumnReader) -> Typed:
    year, month, day = parts
    months = typist.read(month, "categorical")
    numbers = [
        float(spellings.number_in(level) or dates.MONTHS.get(level.lower(), 0))
        for level in months.feature.levels
    ]
    years = typist.read(year, "numeric").values
    if (is_short := (years >= 0) & (years < 100)).any():
        first_year = typist.options.first_year or centuries.first_year_for(years[is_short], year)
        years = np.where(is_short, first_year + (years - first_year) % 100, years)
    triples = np.column_stack(
        [
            years,
            np.array([*numbers, np.nan])[np.nan_to_num(months.values, nan=-1).astype(int)],
            typist.read(day, "numeric").values,
        ]
    )
    _, first, inverse = np.unique(triples @ [1e6, 1e3, 1], return_index=True, return_inverse=True)
    days = np.array([dates.from_parts(*triple) for triple in triples[first]])[inverse]
    invalid = np.isnan(days) & ~np.isnan(triples).any(axis=1)
    if invalid.any():
        row = int(np.argmax(invalid))
        written = " ".join(typist.table.columns[part].text(row) for part in parts)
        raise DataError(f"{typist.table.place(row)}: {written!r} is not a date (data.dates).")
    feature = Feature(name=name, kind="date", integer=True, missing=int(np.isnan(days).sum()))
    return Typed(feature, days, f"A date made of {year}, {month} and {day}.")


def derive(
    options: Data, features: dict[str, Typed], table: Table, typist: ColumnReader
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
