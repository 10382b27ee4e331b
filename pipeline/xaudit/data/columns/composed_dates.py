"""Makes a date of three columns that hold a year, a month and a day, as `data.dates` asks."""

import numpy as np

from xaudit.core import arrays
from xaudit.core.errors import DataError
from xaudit.data.columns.typed import ColumnReader, TypedColumn, missing_count
from xaudit.data.parsing import centuries, dates, spellings
from xaudit.data.parsing.date_forms import MONTHS
from xaudit.data.records import Feature


def composed_date(name: str, columns: tuple[str, str, str], reader: ColumnReader) -> TypedColumn:
    """Return the date `name`, as days since 1970, from the `columns` of its year, month and day.

    It is missing where any of the three is. A date that does not exist raises DataError.
    """
    year_column, month_column, day_column = columns
    months = _read_months(month_column, reader)
    years = _read_years(year_column, reader)
    days_of_month = reader.read(day_column, "numeric").values
    parts = np.column_stack([years, months, days_of_month])

    # Each distinct date is converted only once. One number for each date is quicker to sort.
    # The clipping keeps an impossible day, such as 1001, from taking the key of a real date.
    sort_keys = np.clip(parts, 0, [9999, 99, 99]) @ [1e6, 1e3, 1]
    _, first_rows, date_of_row = np.unique(sort_keys, return_index=True, return_inverse=True)
    distinct_days = np.array([dates.from_parts(*date_parts) for date_parts in parts[first_rows]])
    days = distinct_days[date_of_row]

    is_invalid = np.isnan(days) & ~np.isnan(parts).any(axis=1)
    if is_invalid.any():
        row = int(np.argmax(is_invalid))
        written = " ".join(reader.table.columns[column].text(row) for column in columns)
        raise DataError(f"{reader.table.place(row)}: {written!r} is not a date (data.dates).")
    feature = Feature(name=name, kind="date", integer=True, missing=missing_count(days))
    note = f"A date made of {year_column}, {month_column} and {day_column}."
    return TypedColumn(feature, days, note)


def _read_months(column: str, reader: ColumnReader) -> np.ndarray:
    """Return each row's month from its number or its English name. Other text gives month 0."""
    typed = reader.read(column, "categorical")
    month_of_level = [
        float(spellings.number_in(level) or MONTHS.get(level.lower(), 0))
        for level in typed.feature.levels
    ]
    return arrays.recode(typed.values, month_of_level)


def _read_years(column: str, reader: ColumnReader) -> np.ndarray:
    """Return each row's year, with a century added to those of two digits."""
    years = reader.read(column, "numeric").values
    is_short = (years >= 0) & (years < 100)
    if not is_short.any():
        return years
    first_year = reader.options.first_year or centuries.first_year_for(years[is_short], column)
    return np.where(is_short, centuries.in_window(years, first_year), years)
