"""Opens the data at a path, whatever its format.

A path is a file, a folder, or a pattern such as `exports/*.csv`. Its members are the data files
that it stands for. Each format has a module of its own beside this one.
"""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from xaudit.core.config.fields import matching
from xaudit.core.errors import DataError, NoRows
from xaudit.core.store import hashing
from xaudit.data.reading import (
    delimited,
    headers,
    limits,
    parquet,
    stacking,
    statistical,
    workbooks,
)
from xaudit.data.reading.table import ArrowRows, TextTable
from xaudit.data.settings import Data

_BINARY_SUFFIXES = (*parquet.SUFFIXES, *workbooks.SUFFIXES, *statistical.SUFFIXES)
_DATA_SUFFIXES = (*_BINARY_SUFFIXES, ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_HIDDEN_PREFIXES = (".", "_", "~")  # as in .DS_Store, Spark's _SUCCESS and Excel's ~$book.xlsx
# These formats keep replaced and deleted rows in their files, and only their log says which.
_LOG_OF_TABLE_FORMAT = {
    "Delta": "_delta_log",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
}


def members(path: Path) -> list[Path]:
    """Return the file itself, or the data files of a folder or pattern, in order of their names.

    Raises NoRows if there are none, and DataError if they cannot be read as one table.
    """
    if path.is_file():
        if not path.stat().st_size:
            raise NoRows(f"{path.name} is empty, so it has no rows.")
        return [path]
    if path.is_dir():
        entries = [
            entry for entry in path.rglob("*") if entry.name.lower().endswith(_DATA_SUFFIXES)
        ]
    else:
        entries = matching(path)
        if not entries and not path.exists():
            raise NoRows(f"There is no file {path}.")
    root = _root_folder(path)
    files = sorted(entry for entry in entries if entry.is_file() and not _is_hidden(entry, root))
    if not files:
        raise NoRows(f"There is no CSV, Excel, Parquet, SAS, SPSS or Stata file at {path}.")
    _refuse_tables_with_a_log(files, root)
    if len({_is_parquet(file) for file in files}) > 1:
        raise DataError(f"{path} has Parquet and other files. Give a pattern such as *.parquet.")
    return files


def digest(path: Path) -> str:
    """Return the hash of all that is read for `path`, including any catalogs of SAS."""
    files = members(path)
    # Hashing is slow, so what is plainly too large is refused first. Parquet has no such limit
    # here, since it can be read in batches.
    limits.check_size(sum(file.stat().st_size for file in files if not _is_parquet(file)), path)
    catalogs = [statistical.catalog_of(file) for file in files]
    files += [catalog for catalog in catalogs if catalog]
    if files == [path]:
        return hashing.of_file(path)
    return hashing.of_values([(_name_within(path, file), hashing.of_file(file)) for file in files])


def read_names(path: Path, options: Data) -> list[str]:
    """Return the column names, reading no more of the data than they need."""
    first = members(path)[0]
    if _is_parquet(first):
        return headers.checked_names(_open_parquet(path).schema.names, path.name)
    if first.suffix.lower() in workbooks.SUFFIXES:
        return list(workbooks.read(first, options).columns)
    if first.suffix.lower() in statistical.SUFFIXES:
        return statistical.read_names(first, options)
    return delimited.read_names(first, options)


def read(path: Path, options: Data) -> TextTable:
    """Return all the rows at `path` as one table."""
    return stacking.join(read_by_format(path, options))


def read_by_format(path: Path, options: Data) -> list[TextTable]:
    """Return the rows at `path` in order. Consecutive files of one format share a table."""
    files = members(path)
    if _is_parquet(files[0]):
        return [_read_parquet(path)]
    tables = [_read_member(file, path, options) for file in files]
    stacking.check_no_further_columns(tables)
    return [stacking.join(list(alike)) for _, alike in itertools.groupby(tables, _format_key)]


def in_batches(path: Path, options: Data) -> Iterator[TextTable | ArrowRows]:
    """Yield the rows at `path`: Parquet in batches of bounded size, and other files one by one."""
    files = members(path)
    if not _is_parquet(files[0]):
        for file in files:
            yield _read_member(file, path, options)
        return
    root = parquet.folder_above_partitions(_root_folder(path))
    rows_so_far = 0
    for alike in parquet.grouped_by_schema(files, path.name):
        for rows in parquet.merge_small_batches(parquet.stream(alike, path.name, root)):
            yield ArrowRows(rows, path.name, skipped=rows_so_far)
            rows_so_far += len(rows)


def idle_keys(paths: Iterable[Path], options: Data) -> Iterator[tuple[str, str]]:
    """Yield each key under `data` that is set but applies to none of the files, and the reason."""
    suffixes = {file.suffix.lower() for path in paths for file in members(path)}
    if options.sheet and suffixes.isdisjoint(workbooks.SUFFIXES):
        yield "sheet", "no file is a workbook"
    if options.separator and suffixes.issubset(_BINARY_SUFFIXES):
        yield "separator", "no file is a text file"


def _refuse_tables_with_a_log(files: list[Path], root: Path) -> None:
    """Raise DataError for the files of a Delta, Iceberg or Hudi table, or of a partition of one."""
    top = parquet.folder_above_partitions(root)
    if top.name == "data":  # Iceberg keeps its files in this folder, beside that of its log.
        top = top.parent
    parents = {folder for file in files for folder in file.absolute().parents}
    for folder in sorted(parent for parent in parents if parent.is_relative_to(top)):
        for table_format, log_pattern in _LOG_OF_TABLE_FORMAT.items():
            if any(folder.glob(log_pattern)):
                raise DataError(
                    f"{folder} is a table in the {table_format} format, whose files also hold rows "
                    "that were replaced or deleted. Export its current rows as Parquet, query them "
                    "through data.sql, or pass them from Python as a data frame."
                )


def _is_parquet(file: Path) -> bool:
    return file.suffix.lower() in parquet.SUFFIXES


def _is_hidden(file: Path, root: Path) -> bool:
    """Return whether the file's name, or that of its folder below `root`, marks it hidden."""
    names = file.absolute().relative_to(root).parts
    return any(name.startswith(_HIDDEN_PREFIXES) for name in names)


def _root_folder(path: Path) -> Path:
    """Return the path if it is a folder, and else the nearest existing folder above it."""
    candidates = (path.absolute(), *path.absolute().parents)
    return next(filter(os.path.isdir, candidates))


def _name_within(path: Path, member: Path) -> str:
    """Return the name by which one of the members of `path` is known in reports and hashes."""
    return member.absolute().relative_to(_root_folder(path)).as_posix()


def _format_key(table: TextTable) -> object:
    """Return a value that is equal for files whose cells can be typed as one table."""
    if table.schema is not None:
        return table.files  # Each file of SAS, SPSS or Stata has value labels of its own.
    return table.separator, table.percent_cells


def _read_member(member: Path, path: Path, options: Data) -> TextTable:
    """Return the rows of one of the members of `path`, in any format but Parquet."""
    if member.suffix.lower() in workbooks.SUFFIXES:
        table = workbooks.read(member, options)
    elif member.suffix.lower() in statistical.SUFFIXES:
        table = ArrowRows(statistical.read(member, options), member.name).as_texts()
    else:
        table = delimited.read(member, options)
    return replace(table, files=[_name_within(path, member)])


def _open_parquet(path: Path) -> Any:
    """Return all the members of `path` as one `pyarrow.dataset.Dataset`."""
    return parquet.open_dataset(members(path), path.name, _root_folder(path))


def _read_parquet(path: Path) -> TextTable:
    dataset = _open_parquet(path)
    with parquet.naming_errors(path.name):
        # The file's size says little, since a run of equal values takes next to no room in it.
        limits.check_cell_count(dataset.count_rows() * len(dataset.schema), path)
        return ArrowRows(dataset.to_table(), path.name).as_texts()
