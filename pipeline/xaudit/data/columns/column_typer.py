"""Types the columns of one table: converts each one's text to floats, and records how.

A column's kind is configured, or else inferred from its texts. A cell that does not suit the kind
raises a DataError that names its line. The record of how the column was written is its `Notation`.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from xaudit.core import wording
from xaudit.data.columns import levels, magnitudes, value_labels
from xaudit.data.columns.column_texts import ColumnTexts, TableTexts
from xaudit.data.columns.conventions import AuditConventions, Conventions
from xaudit.data.columns.inference import InferredKind, infer_kind
from xaudit.data.columns.typed import TypedColumn, missing_count, numeric_feature
from xaudit.data.parsing import centuries, dates, durations, zones
from xaudit.data.parsing.dates import DateScan
from xaudit.data.parsing.masks import matches
from xaudit.data.reading.arrow_values import TICKS_A_SECOND
from xaudit.data.reading.table import TextTable
from xaudit.data.records import LARGEST_NUMBER, Feature, Kind, Notation
from xaudit.data.settings import Data

_CORRECT_OR_LIST = "Correct it, or list it under data.missing."
_CORRECT_LIST_OR_RETYPE = (
    "Correct it, list it under data.missing, or set data.types to categorical for this column."
)


class ColumnTyper:
    """A reader of one table's columns.

    If the table is not the audit's first file, `audited` says how that file was written.
    """

    def __init__(
        self, table: TextTable, options: Data, audited: AuditConventions | None = None
    ) -> None:
        self.table = table
        self.options = options
        self._audited = audited or AuditConventions()
        self.texts = TableTexts(table, options.missing, self._audited.notations)
        self._conventions = Conventions(table, options, self._audited, self.texts)

    def has_labels(self, name: str) -> bool:
        """Return whether the file gives a column's codes labels that can serve as its levels."""
        labels = self.table.codebook(name).labels
        return value_labels.cover_most_values(self.table.columns[name], labels)

    def read(
        self,
        name: str,
        kind: Kind | None = None,
        *,
        as_written: bool = False,
        ignore_labels: bool = False,
    ) -> TypedColumn:
        """Return a column as `kind`, or by default as the kind that its cells suggest.

        With `as_written`, dates that have a zone keep their local time, and are not put in UTC.
        With `ignore_labels`, a column of SAS, SPSS or Stata is read by its codes.
        """
        column = self.texts.column(name)
        codebook = self.table.codebook(name)
        uses_labels = (
            not ignore_labels and kind not in ("numeric", "date") and self.has_labels(name)
        )
        if uses_labels:
            column = self.texts.of_cells(
                name, value_labels.as_labels(column.cells, codebook.labels)
            )

        kind, remark = self._choose_kind(column, kind, uses_labels)
        if kind == "numeric":
            typed = self._read_numbers(column)
        elif kind == "date":
            typed = self._read_dates(column, as_written)
        elif kind == "boolean":
            typed = levels.read_flag(column)
        else:
            labels = codebook.labels if uses_labels else {}
            typed = levels.read_categorical(column, name in self.options.verbatim, labels)

        typed = replace(typed, note=f"{typed.note}{remark}.")
        typed = typed.with_feature(missing=missing_count(typed.values))
        return typed.with_notation(
            separator=self.table.separator, codebook=codebook, labelled=uses_labels
        )

    def _choose_kind(
        self, column: ColumnTexts, configured: Kind | None, uses_labels: bool
    ) -> InferredKind:
        """Return the kind that the config or the file gives a column, or else the inferred one."""
        if configured:
            return InferredKind(configured, " as configured")
        if column.name in self.table.categorical or column.name in self.options.verbatim:
            return InferredKind("categorical", " as configured")
        inferred = infer_kind(column)
        if uses_labels and inferred.kind != "boolean":
            return InferredKind("categorical", ", from the file's value labels")
        return inferred

    def _read_numbers(self, column: ColumnTexts) -> TypedColumn:
        """Return a column of numbers, or of durations as seconds."""
        is_duration = durations.are_durations(column.present_texts)
        if is_duration.any():
            return _read_durations(column, is_duration)
        _check_all_are_numbers(column)
        mark = self._conventions.decimal_mark(column)
        values = _values_with_mark(column, mark)

        scan = column.number_scan
        units = scan.distinct_units()
        note = f"Read as numbers in {wording.listing(units)}" if units else "Read as numbers"
        # A stored number gets its point from the conversion to text, so it shows no convention.
        is_written_as_text = self.table.holds_text(column.name) and not self.table.from_workbook
        shows_mark = (is_written_as_text or mark == ",") and scan.has_mark().any()
        if shows_mark and mark == ",":
            note += " with a decimal comma"
        unit = units[0] if len(units) == 1 else ""
        typed = _numeric_column(column, values, unit, note)
        stored_type = self.table.stored_type(column.name)
        if pa.types.is_duration(stored_type):
            typed = typed.with_notation(ticks_a_second=TICKS_A_SECOND[stored_type.unit])
        return typed.with_notation(decimal=mark if shows_mark else None)

    def _read_dates(self, column: ColumnTexts, as_written: bool) -> TypedColumn:
        """Return a column of dates as days since 1970."""
        audited = self._audited.notations.get(column.name)
        scan = self._scan_dates(column, audited)
        day_first = self._conventions.day_first(column, scan)
        order = "day-first" if day_first else "month-first"
        local_days = scan.local_days[bool(day_first)]
        if np.isnan(local_days).any():
            complaint = f"is not {order}, unlike the rest, the audit's file or data.day_first."
            column.refuse(np.isnan(local_days), complaint)
        if as_written:
            days = zones.as_written(local_days, scan.offsets, audited)
        else:
            where = self.table.place_of_column(column.name)
            days = zones.as_feature(local_days, scan.offsets, audited, where)

        feature = Feature(name=column.name, kind="date", integer=bool((days % 1 == 0).all()))
        note = "Read as dates" if day_first is None else f"Read as dates, {order}"
        if len(days):
            note += f", from {feature.value(days.min())} to {feature.value(days.max())}"
        if len(scan.short_years) and self.options.first_year is None:
            note += "; data.first_year sets the century of the two-digit years"
        stored_zone = getattr(self.table.stored_type(column.name), "tz", None)
        notation = Notation(
            kind="date",
            day_first=day_first,
            first_year=centuries.window_around(days),
            zone=stored_zone or zones.name_of(scan.offsets),
        )
        return TypedColumn(feature, column.by_row(days), note, notation)

    def _scan_dates(self, column: ColumnTexts, audited: Notation | None) -> DateScan:
        """Return the scan of a column that must hold dates, with each year in its century."""
        first_year = self.options.first_year
        if first_year is None and audited:
            first_year = audited.first_year
        texts = column.present_texts.to_pylist()
        scan = column.date_scan
        if scan is None or not scan.is_date.all():
            texts = dates.numbers_as_iso_dates(texts, self.table.from_workbook, first_year)
            scan = dates.scan(texts, known_to_be_dates=True)
        if not scan.is_date.all():
            column.refuse(~scan.is_date, f"is not a date. {_CORRECT_LIST_OR_RETYPE}")
        if not len(scan.short_years):
            return scan
        first_year = first_year or centuries.first_year_for(scan.short_years, column.name)
        if scan.has_usual_centuries(first_year):
            return scan
        return dates.scan(texts, first_year, known_to_be_dates=True)


def _check_all_are_numbers(column: ColumnTexts) -> None:
    is_number = column.number_scan.is_number
    if is_number.all():
        return
    is_infinite = matches(column.present_texts, "(?i)^[-+]?inf")
    if is_infinite.any():
        column.refuse(is_infinite, f"is infinite. {_CORRECT_OR_LIST}")
    column.refuse(~is_number, f"is not a number. {_CORRECT_LIST_OR_RETYPE}")


def _values_with_mark(column: ColumnTexts, mark: str) -> np.ndarray:
    """Return each present text's value with this decimal mark, or refuse one that does not suit."""
    scan = column.number_scan
    if not scan.fits[mark].all():
        column.refuse(
            ~scan.fits[mark],
            f"is not a number with the decimal mark {mark!r}, which the rest of the column, "
            "the audit's file or data.decimal uses.",
        )
    values = scan.values(mark)
    is_too_large = np.abs(values) > LARGEST_NUMBER
    if is_too_large.any():
        column.refuse(is_too_large, f"is beyond ±{LARGEST_NUMBER:g}, so in effect infinite.")
    if "%" in scan.distinct_units():
        # Beside 15%, a bare 0.2 could be 0.2% or 20%. Only zero is the same either way.
        is_bare = (scan.units == "") & (values != 0)
        if is_bare.any():
            complaint = "has no percent sign, unlike other cells. Write them all one way."
            column.refuse(is_bare, complaint)
    return values


def _read_durations(column: ColumnTexts, is_duration: np.ndarray) -> TypedColumn:
    """Return a column in seconds. If only some texts are durations, refuse the rarer sort."""
    seconds = np.full(len(is_duration), np.nan)
    seconds[is_duration] = durations.seconds(column.present_texts.filter(is_duration))
    if np.isnan(seconds).any():
        advice = f"unlike the rest. {_CORRECT_OR_LIST}"
        if column.share_of_rows(is_duration) > 0.5:
            column.refuse(np.isnan(seconds), f"is not a duration, {advice}")
        column.refuse(is_duration, f"is not a number, {advice}")
    return _numeric_column(column, seconds, "s", "Read as a duration or time of day, in seconds")


def _numeric_column(column: ColumnTexts, values: np.ndarray, unit: str, note: str) -> TypedColumn:
    """Return the typed column, given the value of each present text."""
    by_row = column.by_row(values)
    typical, largest = magnitudes.typical_and_largest(values, by_row)
    notation = Notation(kind="numeric", unit=unit, typical=typical, largest=largest)
    return TypedColumn(numeric_feature(column.name, values, unit), by_row, note, notation)
