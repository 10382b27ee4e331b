"""Types each column across all the files of an audit, such as its training and its test file.

The files may differ in format. For each column, the first file that shows how to read it is the
leading one, and settles its kind and its `Notation`. The other files are then read by that record,
just as a monitored file is later on.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from xaudit.core import arrays, wording
from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.columns import as_read
from xaudit.data.columns.column_texts import Ambiguous
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.columns.inference import FEW_VALUES
from xaudit.data.columns.typed import TypedColumn, missing_count, numeric_feature
from xaudit.data.later.options import later_options
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.parsing import spellings
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Kind, Notation, Raw
from xaudit.data.settings import Data, InputFormat


class AuditFiles:
    """A reader of the columns of `table`, which is all the `files` one below the other.

    `time_columns` are those that put rows into periods. Their dates keep their local time.
    """

    def __init__(
        self,
        files: list[TextTable],
        table: TextTable,
        options: Data,
        time_columns: Collection[str | None],
    ) -> None:
        self.table = table
        self.options = options
        self.notations: dict[str, Notation] = {}  # of each column that has been read so far
        self._time_columns = time_columns
        names = list(table.columns)
        selected = [file.select(names) for file in files]
        # Each of these lists has an entry for each file.
        self._percent_cells = [file.percent_cells for file in selected]
        self._typers = [ColumnTyper(file.with_fractions(), options) for file in selected]
        # These readers share the dictionary of notations, and so see each one as it is added.
        self._later_readers = [
            LaterFileReader(file, later_options(options), names, self.notations) for file in files
        ]

    def read(
        self, name: str, kind: Kind | None = None, input_format: InputFormat | None = None
    ) -> TypedColumn:
        """Return a column of all the files, as `kind` or else as the kind that its cells suggest.

        If a model that the user trained takes the column, `input_format` says in what form.
        """
        leader, typed = self._read_leading_file(name, kind, input_format)
        if name in self._percent_cells[leader] and not typed.feature.unit:
            typed = typed.with_notation(fractions=True)
        assert typed.notation is not None
        self.notations[name] = typed.notation
        try:
            return self._with_other_files(typed, leader)
        except Ambiguous:  # This DataError needs a setting, and does not suggest levels.
            raise
        except DataError:
            # A flag or a few numbers in one file, with further codes in another, are all levels.
            was_inferred = kind is None and typed.feature.kind in ("numeric", "boolean")
            if was_inferred and self._distinct_value_count(leader, name) <= FEW_VALUES:
                return self.read(name, "categorical", input_format)
            raise

    def _read_leading_file(
        self, name: str, kind: Kind | None, input_format: InputFormat | None
    ) -> tuple[int, TypedColumn]:
        """Return the position of the first file that shows how to read a column, and its rows.

        A file is passed over if its cells of the column are all missing, or are ambiguous.
        """
        with_column = [
            file for file, typer in enumerate(self._typers) if name in typer.table.columns
        ]
        first_error = None
        for file in with_column:
            if self._distinct_value_count(file, name):
                try:
                    return file, self._read_alone(file, name, kind, input_format)
                except Ambiguous as error:
                    first_error = first_error or error
        if first_error:
            raise first_error
        return with_column[0], self._read_alone(with_column[0], name, kind, input_format)

    def _distinct_value_count(self, file: int, name: str) -> int:
        return len(self._typers[file].texts.column(name).present_texts)

    def _read_alone(
        self, file: int, name: str, kind: Kind | None, input_format: InputFormat | None
    ) -> TypedColumn:
        """Return one file's rows of a column, typed without regard to the other files."""
        typer = self._typers[file]
        if input_format is None:
            return typer.read(name, kind, as_written=name in self._time_columns)
        if input_format != "numbers" and kind is None and typer.has_labels(name):
            raise DataError(
                f"{typer.table.place_of_column(name)} has value labels, so a loaded model may have "
                "been fitted on its codes or on its labels. Set data.types for it to numeric for "
                "the codes, or to categorical for the labels."
            )
        typed = typer.read(name, kind, ignore_labels=input_format == "numbers")
        return as_read.for_model(typed, typer.table, input_format)

    def _with_other_files(self, leading: TypedColumn, leader: int) -> TypedColumn:
        """Return the whole column, given the rows of the leading file and that file's position."""
        if len(self._later_readers) == 1:
            return leading
        feature = leading.feature
        as_written = feature.name in self._time_columns and feature.raw is None
        pieces = []
        for file, reader in enumerate(self._later_readers):
            if file == leader:
                values = leading.values
            elif reader.has(feature.name):
                feature, values = reader.read(feature, as_written)
                reader.check_unit(feature, leading.feature)
            else:
                values = np.full(len(reader.lines), np.nan)
            pieces.append(values)
        whole = _with_counts_updated(
            replace(leading, feature=feature, values=np.concatenate(pieces))
        )

        new_level_count = len(feature.levels) - len(leading.feature.levels)
        if not new_level_count:
            return whole
        note = f"{leading.note} The other files add {wording.count(new_level_count, 'level')}."
        return _with_levels_in_order(replace(whole, note=note).with_feature(kind="categorical"))


def _with_counts_updated(typed: TypedColumn) -> TypedColumn:
    """Return the column with its feature's missing rows and precision taken from its values."""
    values = typed.values
    typed = typed.with_feature(missing=missing_count(values))
    if typed.feature.kind == "numeric":
        numeric = numeric_feature(typed.feature.name, values)
        return typed.with_feature(integer=numeric.integer, decimals=numeric.decimals)
    if typed.feature.kind == "date":
        are_whole_days = (values[~np.isnan(values)] % 1 == 0).all()
        return typed.with_feature(integer=bool(are_whole_days))
    return typed


def _with_levels_in_order(typed: TypedColumn) -> TypedColumn:
    """Return the column with the levels that other files added sorted in among the rest."""
    if typed.notation and typed.notation.labelled:
        return typed  # Value labels are in the order of their codes, which must stay.
    feature = typed.feature
    keys = [fold(level) for level in feature.levels]
    rank_of_key = {key: rank for rank, key in enumerate(spellings.in_natural_order(set(keys)))}
    order = sorted(range(len(keys)), key=lambda level: rank_of_key[keys[level]])
    new_position_of_level = np.argsort(order).tolist()
    typed = replace(typed, values=arrays.recode(typed.values, new_position_of_level))
    return typed.with_feature(
        levels=[feature.levels[level] for level in order], raw=_reordered(feature.raw, order)
    )


def _reordered(raw: Raw | None, order: list[int]) -> Raw | None:
    """Return a model's record with its levels in this order, and new ones among its categories."""
    if raw is None or raw.values is None:
        return raw
    values = [raw.values[level] for level in order]
    categories = raw.categories
    if categories is not None:
        added = [value for value in values if value is not None and value not in categories]
        categories = categories + added
    return raw.model_copy(update={"values": values, "categories": categories})
