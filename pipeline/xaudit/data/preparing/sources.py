"""Reads all the files of an audit as text, and finds the columns that cannot be features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xaudit.core.errors import DataError, NoRows
from xaudit.data.reading import files, stacking, totals
from xaudit.data.reading.arrow_values import PANDAS_INDEX, is_nested
from xaudit.data.reading.table import TextTable
from xaudit.data.rows import PARTS
from xaudit.data.settings import ColumnNeeds, Data, Split


@dataclass(frozen=True)
class Sources:
    """The text of an audit's files. The first training file decides which columns there are."""

    files: list[TextTable]  # Consecutive files of one format share a table.
    table: TextTable  # all the files, one below the other
    part_of_row: np.ndarray  # the part that each row's file is given for, as a value of PARTS
    roles: dict[str, str]  # for each column that cannot be a feature: the report's note on why


def read_sources(options: Data, split: Split, needs: ColumnNeeds) -> Sources:
    """Return the rows of `data.path`, and of any validation, test and unlabelled files."""
    tables = []
    parts = []
    for part, path in options.files.items():
        for table in _read_without_totals(path, options):
            tables.append(table)
            parts.append(part)

    roles = _roles(tables[0], options, split, needs)
    # These are the columns that a file may lack, though the first training file has them.
    optional_if_labelled = {*options.drop, *needs.scores}
    optional_if_unlabelled = {options.target, *roles}
    optional = [
        optional_if_unlabelled if part == "unlabelled" else optional_if_labelled for part in parts
    ]
    part_codes = np.array([PARTS[part] for part in parts], np.int8)
    return Sources(
        files=tables,
        table=stacking.stack(tables, list(tables[0].columns), optional),
        part_of_row=np.repeat(part_codes, [len(table.lines) for table in tables]),
        roles=roles,
    )


def _read_without_totals(path: Path, options: Data) -> list[TextTable]:
    tables = files.read_by_format(path, options)
    if not any(len(table.lines) for table in tables):
        raise NoRows(f"{tables[0].files[0]} has a header and no rows.")
    return [totals.leave_out(table, options.target) for table in tables]


def _roles(table: TextTable, options: Data, split: Split, needs: ColumnNeeds) -> dict[str, str]:
    """Return the note on each column that is no feature. Of several reasons, the last is given."""
    reasons = {}
    for field in table.schema or ():
        if is_nested(field.type):
            if field.name == options.target or field.name in needs.named:
                raise DataError(
                    f"The column {field.name!r} holds lists or records. Convert it to "
                    "columns of single values."
                )
            reasons[field.name] = "it holds lists or records"
    for name in options.drop:
        reasons[name] = "listed under data.drop"

    # A column with one of these roles is a feature all the same if a loaded model takes it.
    for column, reason in [
        (PANDAS_INDEX, "it is the data frame's index"),
        (options.id, "it names the rows"),
        (options.weight, "it weights the rows"),
        (options.date, "it dates the rows"),
        (split.column, "it decides the split"),
    ]:
        if column and column not in needs.named:
            reasons[column] = reason

    for name in needs.forecasts:
        if name not in needs.named:
            reasons[name] = "it is the forecast to beat"
    for name in needs.scores:
        reasons[name] = "it holds a model's scores"
    if options.exposure:
        if options.exposure in needs.named:
            raise DataError(
                f"A loaded model takes the exposure {options.exposure!r} as an input, so it does "
                "not predict a rate. Audit it through a `function` that sets that input to 1."
            )
        reasons[options.exposure] = "it is the exposure"
    return {name: f"Not a feature: {reason}." for name, reason in reasons.items()}
