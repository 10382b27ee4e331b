"""Reads the columns of a later file, so that the same data gives the same matrix as in the audit.

A later file is any file after the audit's first: a given test set, a month to monitor, or rows to
explain. It may come in another format, and write its numbers, dates and levels otherwise. Nothing
is inferred from it: each column is read by the audit's `Feature` and `Notation` for it.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from xaudit.core import arrays
from xaudit.core.errors import DataError, suggest
from xaudit.data.columns import magnitudes
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.columns.composed_dates import composed_date
from xaudit.data.columns.conventions import AuditConventions
from xaudit.data.columns.levels import read_flag
from xaudit.data.columns.target import class_of_number, find_class
from xaudit.data.later import stored_values
from xaudit.data.later.levels import check_no_digits_were_lost, read_later_flag, read_later_levels
from xaudit.data.later.model_levels import read_model_levels
from xaudit.data.later.options import LaterOptions
from xaudit.data.parsing import spellings, zones
from xaudit.data.parsing.numbers import numbers_among
from xaudit.data.reading import headers
from xaudit.data.reading.arrow_values import ArrowColumn
from xaudit.data.reading.cells import Cells
from xaudit.data.reading.table import ArrowRows, TextTable
from xaudit.data.records import Feature, Kind, Notation
from xaudit.data.settings import Data

_CURRENCY_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}


class LaterFileReader:
    """A reader of one later file, or of one batch of its rows.

    `names` are all the columns that will be asked for, of which the file may lack some.
    `notations` says how the audit's file wrote each column.
    """

    def __init__(
        self,
        rows: TextTable | ArrowRows,
        options: Data,
        names: list[str],
        notations: Mapping[str, Notation],
    ) -> None:
        self.lines = rows.lines
        self._rows = rows
        self._options = options
        if isinstance(options, LaterOptions):
            self._audited = AuditConventions(
                notations, options.audited_decimal, options.audited_day_first
            )
        else:
            self._audited = AuditConventions(notations)
        if isinstance(rows, TextTable):
            self.file = rows.files[0]
            header = list(rows.columns)
        else:
            self.file = rows.file
            header = rows.rows.column_names
        needed = [column for name in names for column in self._source_columns(name)]
        self._name_in_file = headers.names_in_file(header, needed)

    def has(self, name: str) -> bool:
        """Return whether the file has this column, or all three that this date is made of."""
        return all(column in self._name_in_file for column in self._source_columns(name))

    def read(self, feature: Feature, as_written: bool = False) -> tuple[Feature, np.ndarray]:
        """Return one of the audit's features as this file has it, and its column of the matrix.

        The returned feature has any new levels appended. If the file's numbers are in another unit,
        it has that unit; see `check_unit`. With `as_written`, dates keep their local time.
        """
        name = feature.name
        notation = self._notation(name, feature.kind)
        if feature.raw and feature.raw.values is not None:
            return read_model_levels(self._typer(name), feature, notation)
        if feature.kind == "categorical":
            return read_later_levels(self._typer(name), feature, notation)
        if feature.kind == "boolean":
            return feature, read_later_flag(self._typer(name), feature, notation)
        if feature.kind == "date":
            return feature, self._read_dates(name, as_written)
        return self._read_numbers(feature, notation)

    def check_unit(self, feature: Feature, audited: Feature) -> None:
        """Raise DataError if the feature that `read` returned has another unit than the audit's."""
        if feature.unit != audited.unit:
            raise DataError(
                f"{self.file}: {feature.name} is in {feature.unit} here, but was in {audited.unit}."
            )

    def numbers(self, name: str) -> np.ndarray:
        """Return a numeric column that is no feature, such as the weights, in the audit's unit."""
        notation = self._notation(name, "numeric")
        audited = Feature(name=name, kind="numeric", unit=notation.unit)
        feature, values = self._read_numbers(audited, notation)
        self.check_unit(feature, audited)
        return values

    def times(self, name: str) -> np.ndarray:
        """Return the local times by which the rows are put into periods, as days since 1970."""
        return self._read_dates(name, as_written=True)

    def classes(self, name: str, classes: list[str]) -> np.ndarray:
        """Return each row's position in the audit's `classes`, or NaN if it has no label.

        Raises DataError for a class that the audit did not have.
        """
        notation = self._notation(name, "categorical")
        target = Feature(name=name, kind="categorical", levels=classes)
        typer = self._typer(name)
        if notation.kind == "boolean":
            is_yes = read_later_flag(typer, target, notation)
            # The classes are in the audit's order, in which yes need not be the second.
            return is_yes if spellings.truth_of(classes[1]) else 1 - is_yes
        if notation.kind == "numeric" and typer.texts.column(name).number_scan.is_number.all():
            labels, label_of_row = _numbers_as_labels(self.numbers(name))
        else:
            target, label_of_row = read_later_levels(typer, target, notation)
            labels = target.levels

        positions = []
        for code, label in enumerate(labels):
            if label in classes:
                positions.append(classes.index(label))
                continue
            place = self.place(int(np.argmax(label_of_row == code)))
            if not notation.merges_codes:  # Only loose matching accepts another spelling.
                hint = suggest(label, classes)
                raise DataError(f"{place}: the target has no class {label!r}. {hint}")
            positions.append(find_class(label, classes, place))
        return arrays.recode(label_of_row, positions)

    def identifiers(self, name: str) -> Cells:
        """Return ids or groups as the audit's file wrote them, so that 7 or 7.0 may become 007."""
        cells = self._as_text_table([name]).columns[name]
        width = self._notation(name, "categorical").code_width
        if width is None:
            return cells
        check_no_digits_were_lost(self._typer(name).texts.column(name))
        is_padded_or_empty = pc.match_substring_regex(cells.texts, rf"^(\d{{{width},}})?$")
        if pc.all(is_padded_or_empty).as_py():
            return cells
        return cells.with_texts(
            [spellings.as_code(text, width) for text in cells.texts.to_pylist()]
        )

    def place(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        return self._as_text_table([]).place(row)

    def _read_numbers(self, feature: Feature, notation: Notation) -> tuple[Feature, np.ndarray]:
        """Return what `read` does, for a numeric feature."""
        name = feature.name
        raw = feature.raw
        markers = self._options.missing
        if raw and raw.dtype != "text":
            # A loaded model was trained on a marker such as -999 as a number, so it stays one.
            markers = [marker for marker in markers if not len(numbers_among([marker]))]
        values, units = self._numbers_and_units(name, markers, notation)
        if raw and isinstance(raw.missing, int | float):
            # Only this marker may become NaN, since `file_values` puts it back for the model.
            values = np.where(values == raw.missing, np.nan, values)
        if len(units) <= 1:  # A column with several units has no one scale to convert.
            unit = units[0] if units else ""
            values = magnitudes.on_audited_percent_scale(
                values, unit, self._has_percent_cells(name), notation, self._place_of_column(name)
            )

        other_units = [unit for unit in units if not _are_one_unit(unit, feature.unit)]
        if feature.unit and other_units:
            feature = feature.model_copy(update={"unit": other_units[0]})
        if raw and raw.would_round(values):
            unrounded = raw.model_copy(update={"all_digits": True})
            feature = feature.model_copy(update={"raw": unrounded})
        return feature, values

    def _numbers_and_units(
        self, name: str, markers: list[str], notation: Notation
    ) -> tuple[np.ndarray, list[str]]:
        """Return a column's numbers, with NaN for the `markers`, and the units that they have."""
        stored = self._stored_column(name)
        if stored is not None:
            values = stored_values.as_numbers(stored, markers, notation)
            if values is not None:
                return values, []

        typer = self._typer(name)
        if markers != self._options.missing:
            options = self._options.model_copy(update={"missing": markers})
            typer = ColumnTyper(typer.table, options, self._audited)
        column = typer.texts.column(name)
        # Numbers that were 0 and 1 in the audit may have been saved as false and true.
        may_be_flag = notation.largest == 1 and not column.number_scan.is_number.any()
        if may_be_flag and spellings.are_one_flag(column.present_texts.to_pylist()):
            return read_flag(column).values, []
        typed = typer.read(name, "numeric")
        unit = typed.feature.unit
        if unit == "s" and notation.ticks_a_second:  # The audit's file stored these as durations.
            return typed.values * notation.ticks_a_second, []
        units = [unit] if unit else column.number_scan.distinct_units()
        return typed.values, units

    def _read_dates(self, name: str, as_written: bool) -> np.ndarray:
        """Return a column of dates as days since 1970: in UTC, or `as_written` in local time."""
        if name in self._options.dates:
            columns = self._options.dates[name]
            return composed_date(name, columns, self._typer(*columns)).values
        stored = self._stored_column(name)
        if stored is None or not stored_values.holds_dates(stored):
            return self._typer(name).read(name, "date", as_written=as_written).values
        times, offsets = stored_values.local_times_and_offsets(stored)
        audited = self._audited.notations.get(name)
        if as_written:
            return zones.as_written(times, offsets, audited)
        return zones.as_feature(times, offsets, audited, self._place_of_column(name))

    def _source_columns(self, name: str) -> tuple[str, ...]:
        """Return the three columns that a date under `data.dates` is made of, or just `name`."""
        return self._options.dates.get(name, (name,))

    def _notation(self, name: str, kind: Kind) -> Notation:
        """Return the audit's notation of a column, or a blank one if the audit did not read it."""
        return self._audited.notations.get(name) or Notation(kind=kind)

    def _place_of_column(self, name: str) -> str:
        return f"{self.file}, column {name!r}"

    def _has_percent_cells(self, name: str) -> bool:
        rows = self._rows
        return isinstance(rows, TextTable) and self._name_in_file[name] in rows.percent_cells

    def _stored_column(self, name: str) -> ArrowColumn | None:
        """Return a column with the type that its file gives it, or None if it gives none."""
        name_in_file = self._name_in_file[name]
        if isinstance(self._rows, ArrowRows):
            return self._rows.rows[name_in_file]
        return self._rows.originals[name_in_file] if self._rows.schema else None

    def _typer(self, *names: str) -> ColumnTyper:
        """Return a typer that holds at least these columns.

        In a table of text, it holds them all, since they help to settle each other's decimal marks
        and orders of day and month. Of typed rows, only the named ones are converted to text.
        """
        if isinstance(self._rows, TextTable):
            return self._typer_of_all_columns
        return ColumnTyper(self._as_text_table(list(names)), self._options, self._audited)

    @cached_property
    def _typer_of_all_columns(self) -> ColumnTyper:
        table = self._as_text_table(list(self._name_in_file))
        return ColumnTyper(table, self._options, self._audited)

    def _as_text_table(self, names: list[str]) -> TextTable:
        """Return these columns as text, under the names that the audit knows them by."""
        if isinstance(self._rows, TextTable):
            return self._rows.select(names)
        return self._rows.select_as_texts({name: self._name_in_file[name] for name in names})


def _numbers_as_labels(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the distinct numbers as names of classes, and each row's position in them or NaN."""
    is_present = ~np.isnan(values)
    distinct, positions = np.unique(values[is_present], return_inverse=True)
    label_of_row = np.full(len(values), np.nan)
    label_of_row[is_present] = positions
    return [class_of_number(number) for number in distinct], label_of_row


def _are_one_unit(first: str, second: str) -> bool:
    """Return whether two units are one, such as EUR and €.

    Letter case tells apart only units of one or two letters, such as mW and MW.
    """
    if len(first) > 2 or len(second) > 2:
        first = first.lower()
        second = second.lower()
    return _CURRENCY_SYMBOLS.get(first, first) == _CURRENCY_SYMBOLS.get(second, second)
