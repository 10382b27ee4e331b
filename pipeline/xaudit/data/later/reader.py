"""Reads the columns of a later file by the record of how the audit read its own."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.arrays import recode
from xaudit.core.errors import DataError, suggest
from xaudit.data.columns import magnitudes
from xaudit.data.columns.column_typer import LARGEST, ColumnTyper
from xaudit.data.columns.composed_dates import composed_date
from xaudit.data.columns.conventions import AuditConventions
from xaudit.data.columns.target import find_class
from xaudit.data.later import levels as later_levels
from xaudit.data.later.options import LaterOptions
from xaudit.data.parsing import numbers, spellings, zones
from xaudit.data.reading.table import (
    TICKS_A_SECOND,
    ArrowRows,
    Cells,
    TextTable,
    as_text,
    flat,
    names_in_file,
    renamed,
    renamed_schema,
)
from xaudit.data.records import Feature, Kind, Notation
from xaudit.data.settings import Data

_SECONDS_A_DAY = 86_400
_CURRENCIES = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}


class LaterFileReader:
    """`names` are all the columns that will be asked for. The rows may lack some."""

    def __init__(
        self,
        rows: TextTable | ArrowRows,
        options: Data,
        names: list[str],
        notations: Mapping[str, Notation],
    ) -> None:
        self.lines = rows.lines
        self.file = rows.files[0] if isinstance(rows, TextTable) else rows.file
        self._rows = rows
        self._options = options
        self._audited = AuditConventions(notations)
        if isinstance(options, LaterOptions):
            self._audited = AuditConventions(
                notations, options.audited_decimal, options.audited_day_first
            )
        in_file = list(rows.columns) if isinstance(rows, TextTable) else rows.rows.column_names
        parts = (part for name in names for part in options.dates.get(name, [name]))
        self._name_in_file = names_in_file(in_file, parts)

    def has(self, name: str) -> bool:
        return set(self._options.dates.get(name, [name])) <= self._name_in_file.keys()

    def read(self, feature: Feature, as_written: bool = False) -> tuple[Feature, np.ndarray]:
        """Return the feature, with any new levels and the unit that it has here, and its values.

        `as_written` keeps the local time of dates with a zone.
        """
        name = feature.name
        notation = self._notation(name, feature.kind)
        if feature.raw and feature.raw.values is not None:
            return later_levels.of_loaded_model(self._typist(name), feature, notation)
        if feature.kind == "categorical":
            return later_levels.levels(self._typist(name), feature, notation)
        if feature.kind == "boolean":
            return feature, later_levels.flags(self._typist(name), feature, notation)
        if feature.kind == "date":
            return feature, self._dates(name, as_written)
        return self._numeric(feature, notation)

    def numbers(self, name: str) -> np.ndarray:
        """Return a column that is no feature, such as the weights, in the audit's unit."""
        notation = self._notation(name, "numeric")
        audited = Feature(name=name, kind="numeric", unit=notation.unit)
        feature, values = self._numeric(audited, notation)
        self.check_unit(feature, audited)
        return values

    def check_unit(self, feature: Feature, audited: Feature) -> None:
        """Refuse a column that came back from `read` with another unit."""
        if feature.unit != audited.unit:
            raise DataError(
                f"{self.file}: {feature.name} is in {feature.unit} here, but was in {audited.unit}."
            )

    def times(self, name: str) -> np.ndarray:
        """Return the dates that put the rows into periods."""
        return self._dates(name, as_written=True)

    def classes(self, name: str, classes: list[str]) -> np.ndarray:
        """Return each row's position in `classes`, and refuse a class that the audit lacked."""
        notation = self._notation(name, "categorical")
        target = Feature(name=name, kind="categorical", levels=classes)
        if notation.kind == "boolean":
            truth = later_levels.flags(self._typist(name), target, notation)
            return truth if spellings.flag_word(classes[1]) in spellings.TRUE else 1 - truth
        typist = self._typist(name)
        if notation.kind == "numeric" and typist.column(name).numbers.numeric.all():
            values = self.numbers(name)
            distinct, codes = np.unique(values[~np.isnan(values)], return_inverse=True)
            labels = [f"{value:.15g}" for value in distinct]
            values[~np.isnan(values)] = codes
        else:
            target, values = later_levels.levels(typist, target, notation)
            labels = target.levels
        places = [
            classes.index(label) if label in classes else self._class(label, classes, values == at)
            for at, label in enumerate(labels)
        ]
        return recode(values, places)

    def identifiers(self, name: str) -> Cells:
        """Return ids or groups as the audit's file wrote them: 7 or 7.0 may have been 007."""
        cells = self._table([name]).columns[name]
        width = self._notation(name, "categorical").code_width
        if width is None:
            return cells
        later_levels.check_exact(self._typist(name).column(name))
        as_audited = pc.match_substring_regex(cells.texts, rf"^(\d{{{width},}})?$")
        if pc.all(as_audited).as_py():
            return cells
        return cells.respelt([spellings.as_code(text, width) for text in cells.texts.to_pylist()])

    def place(self, row: int) -> str:
        return self._table([]).place(row)

    def _class(self, label: str, classes: list[str], rows: np.ndarray) -> int:
        """Return the class that an older run took the label for. For any other run, refuse."""
        place = self.place(int(np.argmax(rows)))
        if all(notation.merges_codes for notation in self._audited.notations.values()):
            return find_class(label, classes, place)
        raise DataError(f"{place}: the target has no class {label!r}. {suggest(label, classes)}")

    def _notation(self, name: str, kind: Kind) -> Notation:
        return self._audited.notations.get(name) or Notation(kind=kind)

    def _numeric(self, feature: Feature, notation: Notation) -> tuple[Feature, np.ndarray]:
        name = feature.name
        raw = feature.raw
        markers = self._options.missing
        if raw and raw.dtype != "text":  # A marker such as -999 reaches the model as a number.
            markers = [marker for marker in markers if not len(numbers.among([marker]))]
        values = self._stored_numbers(name, markers, notation)
        units: list[str] = []
        if values is None:
            values, units = self._written_numbers(name, markers, notation)
        if raw and isinstance(raw.missing, int | float):
            values = np.where(values == raw.missing, np.nan, values)
        if len(units) < 2:
            percent_cells = isinstance(self._rows, TextTable) and (
                self._name_in_file[name] in self._rows.percent_cells
            )
            where = f"{self.file}, column {name!r}"
            unit = "".join(units)
            values = magnitudes.in_audited_percent(values, unit, percent_cells, notation, where)
        if feature.unit and (others := [u for u in units if not _same_unit(u, feature.unit)]):
            feature = feature.model_copy(update={"unit": others[0]})
        if raw and raw.would_round(values):
            feature = feature.model_copy(
                update={"raw": raw.model_copy(update={"all_digits": True})}
            )
        return feature, values

    def _written_numbers(
        self, name: str, markers: list[str], notation: Notation
    ) -> tuple[np.ndarray, list[str]]:
        """Return the column's numbers, and the units that they are written with."""
        typist = self._typist(name)
        if markers != self._options.missing:
            options = self._options.model_copy(update={"missing": markers})
            typist = ColumnTyper(typist.table, options, self._audited)
        column = typist.column(name)
        # Numbers that were 0 and 1 may have been saved as false and true.
        may_be_flag = notation.largest == 1 and not column.numbers.numeric.any()
        if may_be_flag and spellings.are_one_flag(column.texts.to_pylist()):
            return typist.flag(column).values, []
        typed = typist.read(name, "numeric")
        if typed.feature.unit == "s" and notation.ticks_a_second:
            return typed.values * notation.ticks_a_second, []
        units = [typed.feature.unit] if typed.feature.unit else column.numbers.distinct_units()
        return typed.values, units

    def _stored_numbers(
        self, name: str, markers: list[str], notation: Notation
    ) -> np.ndarray | None:
        """Return the values where the way through text would give the same, much more slowly."""
        column = self._stored(name)
        if column is None:
            return None
        if pa.types.is_duration(column.type):
            ticks = column.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
            audited = 1 if notation.unit == "s" else notation.ticks_a_second
            return ticks * audited / TICKS_A_SECOND[column.type.unit] if audited else ticks
        if pa.types.is_decimal(column.type):  # By way of text, each becomes the nearest float.
            column = column.cast(pa.string()).cast(pa.float64())
        if not (pa.types.is_integer(column.type) or column.type == pa.float64()):
            return None
        values = column.to_numpy(zero_copy_only=False).astype(float)
        if markers:
            values[np.isin(values, numbers.among(markers))] = np.nan
        if notation.codebook.missing_ranges:
            values[notation.codebook.declares_missing(values)] = np.nan
        return None if (np.abs(values) > LARGEST).any() else values

    def _dates(self, name: str, as_written: bool) -> np.ndarray:
        if name in self._options.dates:
            parts = self._options.dates[name]
            return composed_date(name, parts, self._typist(*parts)).values
        column = self._stored(name)
        if column is not None and pa.types.is_date(column.type):
            column = column.cast(pa.timestamp("s"))
        if column is None or not pa.types.is_timestamp(column.type):
            return self._typist(name).read(name, "date", as_written=as_written).values
        times = _days(column)
        offsets = np.broadcast_to(np.nan, len(times))
        if column.type.tz:
            local = _days(pc.local_timestamp(column))
            offsets = local - times
            times = local
        audited = self._audited.notations.get(name)
        if as_written:
            return zones.as_written(times, offsets, audited)
        return zones.as_feature(times, offsets, audited, f"{self.file}, column {name!r}")

    def _stored(self, name: str) -> pa.Array | pa.ChunkedArray | None:
        """Return the column with the type that its file gives it, if the file stores types."""
        if isinstance(self._rows, ArrowRows):
            return self._rows.rows[self._name_in_file[name]]
        return self._rows.originals[self._name_in_file[name]] if self._rows.schema else None

    def _typist(self, *names: str) -> ColumnTyper:
        """Return a typist. In a text file, all columns help to settle marks and date orders."""
        if isinstance(self._rows, TextTable):
            return self._common_typist
        return ColumnTyper(self._table(list(names)), self._options, self._audited)

    @cached_property
    def _common_typist(self) -> ColumnTyper:
        return ColumnTyper(self._table(list(self._name_in_file)), self._options, self._audited)

    def _table(self, names: list[str]) -> TextTable:
        """Return these columns under the names that the audit knows them by."""
        rows = self._rows
        if isinstance(rows, TextTable):
            return renamed(rows, names)
        in_file = {name: self._name_in_file[name] for name in names}
        originals = {name: rows.rows[spelt] for name, spelt in in_file.items()}
        with flat(rows.file):
            columns = {name: Cells.of(as_text(column)) for name, column in originals.items()}
        first = np.zeros(len(self.lines), np.int8)
        schema = renamed_schema(rows.rows.schema, in_file)
        return TextTable(
            columns, self.lines, [rows.file], first, originals=originals, schema=schema
        )


def _days(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    ticks = column.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
    return ticks / (_SECONDS_A_DAY * TICKS_A_SECOND[column.type.unit])


def _same_unit(first: str, second: str) -> bool:
    """Say whether two units are one, such as EUR and €. Letter case tells only short ones apart."""
    if len(first) > 2 or len(second) > 2:
        first = first.lower()
        second = second.lower()
    return _CURRENCIES.get(first, first) == _CURRENCIES.get(second, second)
