"""Reads one or many Parquet files, whole or as a stream of batches, and writes one.

A partition is a folder with a name such as `year=2024`, which gives the rows in it a column `year`.
Wherever a function takes a `name`, that is what its error messages call the data.

Arrow's `dataset` and `parquet` modules are slow to load, and the first one loads pandas. So they
are imported only by the functions that use them.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from xaudit.core.errors import DataError
from xaudit.data.reading.arrow_values import PANDAS_INDEX

SUFFIXES = (".parquet", ".pq")
_CELLS_PER_BATCH = 4_000_000
_FEWEST_BATCH_ROWS = 1000
_MOST_BATCH_ROWS = 250_000
# A partition's value that fits an int64 and has no leading zero, or Hive's word for a missing one.
_INTEGER_OR_NULL = re.compile(r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__")


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Turn an error of Arrow or of the system into a DataError that names the data."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {name} as Parquet: {error}") from None


def open_dataset(paths: Sequence[Path], name: str, root: Path | None = None) -> Any:
    """Return the files as one `pyarrow.dataset.Dataset`. Partitions below `root` give columns."""
    from pyarrow import dataset

    sources = [str(path.absolute()) for path in paths]
    with naming_errors(name):
        schemas = [_read_schema(path) for path in paths]
        _check_same_columns(paths, schemas, root)
        file_schema = pa.unify_schemas(schemas, promote_options="permissive")
        if root is None:
            return dataset.dataset(sources, file_schema, format="parquet")
        partition_schema = _partition_schema(paths, root, file_schema.names)
        return dataset.dataset(
            sources,
            pa.schema([*file_schema, *partition_schema], file_schema.metadata),
            format="parquet",
            partitioning=dataset.partitioning(partition_schema, flavor="hive"),
            partition_base_dir=str(root),
        )


def stream(paths: Sequence[Path], name: str, root: Path | None = None) -> pa.RecordBatchReader:
    """Return a reader of the files' rows in order, which holds only one row group at a time."""
    from pyarrow.dataset import ParquetFragmentScanOptions

    dataset = open_dataset(paths, name, root)

    def batches() -> Iterator[pa.RecordBatch]:
        with naming_errors(name):
            for file in dataset.get_fragments():
                for row_group in file.split_by_row_group():
                    yield from row_group.to_batches(
                        schema=dataset.schema,
                        batch_size=batch_rows(dataset.schema),
                        batch_readahead=0,
                        use_threads=False,
                        fragment_scan_options=ParquetFragmentScanOptions(pre_buffer=False),
                    )

    return pa.RecordBatchReader.from_batches(dataset.schema, batches())


def merge_small_batches(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Yield the reader's rows in tables of at least half a full batch, but for the last one."""
    waiting: list[pa.RecordBatch] = []
    for batch in reader:
        waiting.append(batch)
        if sum(map(len, waiting)) >= batch_rows(reader.schema) / 2:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)


def batch_rows(schema: pa.Schema) -> int:
    """Return the number of rows in a full batch with these columns."""
    rows = _CELLS_PER_BATCH // max(len(schema), 1)
    return min(max(rows, _FEWEST_BATCH_ROWS), _MOST_BATCH_ROWS)


def grouped_by_schema(paths: Sequence[Path], name: str) -> list[list[Path]]:
    """Return the files in order, in groups of neighbours that have the same columns and types."""
    with naming_errors(name):
        return [list(group) for _, group in itertools.groupby(paths, _read_schema)]


def folder_above_partitions(folder: Path) -> Path:
    """Return the nearest folder that is not a partition: this folder, or else one above it.

    With that as the root, a single partition such as `month=2026-03` still gives its column.
    """
    while "=" in folder.name:
        folder = folder.parent
    return folder


def write(reader: pa.RecordBatchReader, path: Path) -> None:
    """Write the reader's rows to a Parquet file, one batch at a time."""
    from pyarrow import parquet

    with parquet.ParquetWriter(path, reader.schema) as writer:
        for batch in reader:
            writer.write(batch)


def _read_schema(path: Path) -> pa.Schema:
    from pyarrow import parquet

    return parquet.read_schema(path)


def _check_same_columns(paths: Sequence[Path], schemas: list[pa.Schema], root: Path | None) -> None:
    """Raise DataError if a file lacks a column of the others, which Arrow would fill with nulls."""
    all_names = {name for schema in schemas for name in schema.names} - {PANDAS_INDEX}
    for path, schema in zip(paths, schemas):
        if lacking := sorted(all_names - set(schema.names)):
            file = path.absolute().relative_to(root).as_posix() if root else path.name
            raise DataError(f"{file} has no column {lacking[0]!r}, as others have.")


def _partition_schema(paths: Sequence[Path], root: Path, file_columns: list[str]) -> pa.Schema:
    """Return the columns that only the partitions' names hold. A code such as 007 stays text."""
    values_by_column = defaultdict(set)
    for path in paths:
        for folder in path.absolute().relative_to(root).parts[:-1]:
            quoted_column, equals_sign, value = folder.partition("=")
            column = unquote(quoted_column)
            if equals_sign and column not in file_columns:
                values_by_column[column].add(value)
    fields = []
    for column, values in values_by_column.items():
        are_integers = all(_INTEGER_OR_NULL.fullmatch(value) for value in values)
        fields.append(pa.field(column, pa.int64() if are_integers else pa.string()))
    return pa.schema(fields)
