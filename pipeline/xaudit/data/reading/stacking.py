"""Puts the tables of several files one below the other. Names match in any letter case."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.reading import headers
from xaudit.data.reading.arrow_values import as_text
from xaudit.data.reading.cells import Cells
from xaudit.data.reading.table import TextTable


def check_no_further_columns(tables: Sequence[TextTable]) -> None:
    """Raise DataError if one of a folder's files has a column that the first file lacks."""
    first_names = {fold(name) for name in tables[0].columns}
    for table in tables:
        for name in table.columns:
            if fold(name) not in first_names:
                raise DataError(f"{tables[0].files[0]} has no column {name!r}, as others have.")


def stack(
    tables: Sequence[TextTable], names: Sequence[str], optional: Sequence[Collection[str]]
) -> TextTable:
    """Return the text of the columns `names` in all the tables, without their original values.

    `optional` lists for each table the columns that it may lack. Its cells of those are empty.
    """
    pieces: dict[str, list[Cells]] = {name: [] for name in names}
    for table, may_lack in zip(tables, optional):
        name_in_file = headers.names_in_file(list(table.columns), names)
        for name in names:
            if name in name_in_file:
                pieces[name].append(table.columns[name_in_file[name]])
            elif name in may_lack:
                pieces[name].append(Cells.empty(len(table.lines)))
            else:
                raise DataError(f"{table.files[0]} has no column {name!r}.")
    file_offsets = np.cumsum([0, *(len(table.files) for table in tables)])
    file_of_row = [table.file_of_row + offset for table, offset in zip(tables, file_offsets)]
    return TextTable(
        columns={name: Cells.join(cells) for name, cells in pieces.items()},
        lines=np.concatenate([table.lines for table in tables]),
        files=[file for table in tables for file in table.files],
        file_of_row=np.concatenate(file_of_row),
        separator=tables[0].separator,
        categorical=tables[0].categorical,
        left_out=tuple(record for table in tables for record in table.left_out),
    )


def join(tables: Sequence[TextTable]) -> TextTable:
    """Return one table of files that all have the first one's columns.

    Unlike `stack`, this keeps the cells' originals, as text, so that the result can be typed.
    """
    first = tables[0]
    if len(tables) == 1:
        return first
    names = list(first.columns)
    stacked = stack(tables, names, optional=[()] * len(tables))
    selected = [table.select(names) for table in tables]
    originals = {}
    for name in names:
        pieces = [as_text(table.originals[name]) for table in selected]
        originals[name] = pa.chunked_array(pieces).combine_chunks()
    return replace(
        stacked,
        originals=originals,
        from_workbook=first.from_workbook,
        percent_cells=first.percent_cells,
    )
