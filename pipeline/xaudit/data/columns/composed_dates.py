"""Which columns become features, with the configured date and derived columns."""

import numpy as np

from xaudit.core.errors import DataError
from xaudit.data.columns.column_typer import ColumnReader, Typed
from xaudit.data.parsing import centuries, dates, spellings
from xaudit.data.records import Feature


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
