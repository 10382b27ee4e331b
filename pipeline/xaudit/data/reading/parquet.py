"""One or many Parquet files, as a stream of rows."""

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
from xaudit.data.reading.table import PANDAS_INDEX

SUFFIXES = (".parquet", ".pq")
_CELLS_PER_BATCH = 4_000_000
_WHOLE_OR_NULL = re.compile(r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__")


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {name} as Parquet: {error}") from None


def opened(paths: Sequence[Path], name: str, root: Path | None = None) -> Any:
    """Return the files as one dataset. Under `root`, a folder like `year=2024` gives a column."""
    from pyarrow import dataset

    sources = [str(path.absolute()) for path in paths]
    with explained(name):
        schemas = [_schema_of(path) for path in paths]
        _check_same_columns(paths, schemas, root)
        stored = pa.unify_schemas(schemas, promote_options="permissive")
        if root is None:
            return dataset.dataset(sources, stored, format="parquet")
        from_folders = _partition_schema(paths, root, stored.names)
        return dataset.dataset(
            sources,
            pa.schema([*stored, *from_folders], stored.metadata),
            format="parquet",
            partitioning=dataset.partitioning(from_folders, flavor="hive"),
            partition_base_dir=str(root),
        )


def runs_of_one_schema(paths: Sequence[Path], name: str) -> list[list[Path]]:
    """Return the files in order, with neighbours that have the same typed columns together."""
    with explained(name):
        return [list(run) for _, run in itertools.groupby(paths, _schema_of)]


def table_root(folder: Path) -> Path:
    """Return the folder above any partitions, so that `month=2026-03` alone keeps its column."""
    while "=" in folder.name:
        folder = folder.parent
    return folder


def _schema_of(path: Path) -> pa.Schema:
    from pyarrow import parquet

    return parquet.read_schema(path)


def _check_same_columns(paths: Sequence[Path], schemas: list[pa.Schema], root: Path | None) -> None:
    """Refuse a file that lacks a column of the others, since Arrow would fill it with gaps."""
    everywhere = {name for schema in schemas for name in schema.names} - {PANDAS_INDEX}
    for path, schema in zip(paths, schemas):
        if lacking := sorted(everywhere - set(schema.names)):
            shown = path.absolute().relative_to(root).as_posix() if root else path.name
            raise DataError(f"{shown} has no column {lacking[0]!r}, as others have.")


def _partition_schema(paths: Sequence[Path], root: Path, stored: list[str]) -> pa.Schema:
    """Return the columns that only the folders' names hold. A code such as 007 stays text."""
    values_by_column = defaultdict(set)
    for path in paths:
        for folder in path.absolute().relative_to(root).parts[:-1]:
            column, equals, value = folder.partition("=")
            if equals and unquote(column) not in stored:
                values_by_column[unquote(column)].add(value)
    return pa.schema(
        (column, pa.int64() if all(map(_WHOLE_OR_NULL.fullmatch, values)) else pa.string())
        for column, values in values_by_column.items()
    )


def stream(paths: Sequence[Path], name: str, root: Path | None = None) -> pa.RecordBatchReader:
    """In the files' order, with little read ahead."""
    from pyarrow import dataset

    whole = opened(paths, name, root)
    options = {
        "batch_size": batch_rows(whole.schema),
        "batch_readahead": 0,
        "use_threads": False,
        "fragment_scan_options": dataset.ParquetFragmentScanOptions(pre_buffer=False),
    }

    def batches() -> Iterator[pa.RecordBatch]:
        with explained(name):
            for file in whole.get_fragments():
                for group in file.split_by_row_group():
                    yield from group.to_batches(schema=whole.schema, **options)

    return pa.RecordBatchReader.from_batches(whole.schema, batches())


def batch_rows(schema: pa.Schema) -> int:
    return min(max(_CELLS_PER_BATCH // max(len(schema), 1), 1000), 250_000)


def write(rows: pa.RecordBatchReader, path: Path) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(path, rows.schema) as writer:
        for batch in rows:
            writer.write(batch)
