"""Opens any supported source as a table of text."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from xaudit.core.config.fields import matching
from xaudit.core.errors import DataError, NoRows
from xaudit.core.store import hashing
from xaudit.data.reading import delimited, parquet, statistical, table, workbooks
from xaudit.data.settings import Data

_TYPED_SUFFIXES = (*parquet.SUFFIXES, *workbooks.SUFFIXES, *statistical.SUFFIXES)
_KINDS = (*_TYPED_SUFFIXES, ".csv", ".tsv", ".csv.gz", ".tsv.gz")
# These tables keep replaced and deleted rows in their files, and only their log says which.
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


def members(path: Path) -> list[Path]:
    """Return the file itself, or those of a folder or pattern, in order and without hidden ones."""
    if path.is_file():
        if not path.stat().st_size:
            raise NoRows(f"{path.name} is empty, so it has no rows.")
        return [path]
    if not path.exists() and not matching(path):
        raise NoRows(f"There is no file {path}.")
    paths = matching(path)
    if path.is_dir():
        paths = sorted(member for member in path.rglob("*") if member.name.lower().endswith(_KINDS))
    root = _root(path)
    paths = [
        member
        for member in paths
        if member.is_file()
        and not any(part[0] in "._~" for part in member.absolute().relative_to(root).parts)
    ]
    if not paths:
        raise NoRows(f"There is no CSV, Excel, Parquet, SAS, SPSS or Stata file at {path}.")
    _refuse_logged_tables(paths, root)
    if len(set(map(_is_parquet, paths))) > 1:
        raise DataError(f"{path} has Parquet and other files. Give a pattern such as *.parquet.")
    return paths


def digest(path: Path) -> str:
    """Return the files' hash. What is plainly too large is refused first, as hashing is slow."""
    paths = members(path)
    table.check_size(sum(file.stat().st_size for file in paths if not _is_parquet(file)), path)
    paths += filter(None, map(statistical.catalog_of, list(paths)))
    if paths == [path]:
        return hashing.of_file(path)
    return hashing.of_values([(_name(file, path), hashing.of_file(file)) for file in paths])


def read_names(path: Path, options: Data) -> list[str]:
    """Return the column names, reading no more of the file than they need."""
    first = members(path)[0]
    if _is_parquet(first):
        return table.check_names(_open_parquet(path).schema.names, path.name)
    if first.suffix.lower() in workbooks.SUFFIXES:
        return list(workbooks.read(first, options).columns)
    if first.suffix.lower() in statistical.SUFFIXES:
        return statistical.read_names(first, options)
    return delimited.read_names(first, options)


def read(path: Path, options: Data) -> table.TextTable:
    """Return all the rows at `path` as one table."""
    return table.join(read_alike(path, options))


def read_alike(path: Path, options: Data) -> list[table.TextTable]:
    """Return the rows at `path` in order, with a table for each run of files in one format."""
    paths = members(path)
    if _is_parquet(paths[0]):
        return [_read_parquet(path)]
    tables = [_read_member(member, path, options) for member in paths]
    table.check_same_columns(tables)
    return [table.join(list(run)) for _, run in itertools.groupby(tables, _format_of)]


def idle_keys(paths: Iterable[Path], options: Data) -> Iterator[tuple[str, str]]:
    """Yield each key under `data` that is set for a format that none of the files has, and why."""
    suffixes = {member.suffix.lower() for path in paths for member in members(path)}
    if options.sheet and not suffixes.intersection(workbooks.SUFFIXES):
        yield "sheet", "no file is a workbook"
    if options.separator and suffixes <= set(_TYPED_SUFFIXES):
        yield "separator", "no file is a text file"


def in_batches(path: Path, options: Data) -> Iterator[table.TextTable | table.ArrowRows]:
    """Yield Parquet in parts of a bounded size, and other files one by one."""
    paths = members(path)
    if not _is_parquet(paths[0]):
        yield from (_read_member(member, path, options) for member in paths)
        return
    root = parquet.table_root(_root(path))
    done = 0
    for alike in parquet.runs_of_one_schema(paths, path.name):
        for rows in _in_larger_parts(parquet.stream(alike, path.name, root)):
            yield table.ArrowRows(rows, path.name, done)
            done += len(rows)


def _in_larger_parts(stream: pa.RecordBatchReader) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    for batch in stream:
        waiting.append(batch)
        if sum(map(len, waiting)) >= parquet.batch_rows(stream.schema) / 2:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)


def _refuse_logged_tables(paths: list[Path], root: Path) -> None:
    """Refuse the files of a Delta, Iceberg or Hudi table, or of one of its partitions."""
    top = parquet.table_root(root)
    if top.name == "data":  # Iceberg keeps its files here, beside its log.
        top = top.parent
    folders = {folder for path in paths for folder in path.absolute().parents}
    for folder in sorted(folder for folder in folders if folder.is_relative_to(top)):
        for kind, log in _LOGS.items():
            if any(folder.glob(log)):
                raise DataError(
                    f"{folder} is a table in the {kind} format, whose files also hold rows that "
                    "were replaced or deleted. Export its current rows as Parquet, query them "
                    "through data.sql, or pass them from Python as a data frame."
                )


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in parquet.SUFFIXES


def _root(path: Path) -> Path:
    return next(filter(os.path.isdir, (path.absolute(), *path.absolute().parents)))


def _name(member: Path, path: Path) -> str:
    return member.absolute().relative_to(_root(path)).as_posix()


def _format_of(rows: table.TextTable) -> object:
    """Return a value that is equal for files whose cells can be typed as one table."""
    if rows.schema is not None:
        return rows.files  # Each such file has a codebook of its own.
    return rows.separator, rows.percent_cells


def _read_member(member: Path, path: Path, options: Data) -> table.TextTable:
    if member.suffix.lower() in workbooks.SUFFIXES:
        rows = workbooks.read(member, options)
    elif member.suffix.lower() in statistical.SUFFIXES:
        rows = table.ArrowRows(statistical.read(member, options), member.name).as_texts()
    else:
        rows = delimited.read(member, options)
    return replace(rows, files=[_name(member, path)])


def _open_parquet(path: Path) -> Any:
    return parquet.opened(members(path), path.name, _root(path))


def _read_parquet(path: Path) -> table.TextTable:
    whole = _open_parquet(path)
    with parquet.explained(path.name):
        # This counts cells, since a run of equal values takes no room in the file.
        table.check_size(8 * whole.count_rows() * len(whole.schema), path)
        return table.ArrowRows(whole.to_table(), path.name).as_texts()
