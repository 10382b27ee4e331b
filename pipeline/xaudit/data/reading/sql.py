"""Saves a query's rows as a Parquet file, which is then hashed and read like any other."""

import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import pyarrow as pa

from xaudit.core.errors import ConfigError, DataError, NoRows
from xaudit.data.reading import parquet, table
from xaudit.data.settings import Sql

_ROWS = 50_000


def save(settings: Sql, path: Path) -> None:
    """In parts, since a column's type is known only after its last row."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for at, part in enumerate(_parts(settings)):
            parquet.write(part.to_reader(), Path(folder, f"{at:09}.parquet"))
        if not (parts := sorted(Path(folder).iterdir())):
            raise NoRows("data.sql: the query gave no rows.")
        parquet.write(parquet.stream(parts, "the query's result"), whole := Path(folder, "whole"))
        whole.rename(path)


def _parts(settings: Sql) -> Iterator[pa.Table]:
    try:
        import sqlalchemy
    except ImportError:
        raise ConfigError("data.sql needs xaudit's sql extra, and the database's driver.") from None
    name = settings.url_env
    if not os.environ.get(name):
        raise ConfigError(f"data.sql.url_env: the environment variable {name} is not set.")
    try:
        url = sqlalchemy.make_url(os.environ[name])
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ConfigError(f"{name} is no URL such as postgresql://user:word@host/db.") from None
    if "@" in f"{url.host}{url.database}" and url.password:  # the rest would be shown as a host
        raise ConfigError(f"{name}: write each @ in the password as %40.")
    if url.get_backend_name() == "sqlite" and not (url.query or Path(url.database or "").is_file()):
        raise DataError(f"data.sql: there is no database {url.database}.")
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:  # it ends with a rollback
            connection.execution_options(stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(settings.query)
            names = list(result.keys())
            table.check_names(names, "The query's result")
            for rows in result.partitions(_ROWS):
                yield pa.table(list(map(_column, names, zip(*rows))), names)
    except ImportError as error:
        raise ConfigError(f"data.sql: install the database's driver, {error.name}.") from None
    except (sqlalchemy.exc.SQLAlchemyError, OSError, TypeError) as error:
        said = _without_secrets(str(getattr(error, "orig", None) or error), url)
        raise DataError(f"data.sql: the database in {name} could not be read: {said}") from None


def _column(name: str, cells: Sequence) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    try:
        if Decimal in kinds and kinds <= {Decimal, int, float}:
            return table.of_decimals([None if cell is None else Decimal(cell) for cell in cells])
        if kinds == {uuid.UUID}:
            cells = [None if cell is None else str(cell) for cell in cells]
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        raise DataError(
            f"data.sql: the column {name!r} mixes types. Cast it to one in the query."
        ) from None


def _without_secrets(text: str, url: Any) -> str:
    """Some drivers take the password as an option, or inside a string of options."""
    options = (one for values in url.normalized_query.values() for one in values)
    inner = (pair.partition("=")[2] or pair for one in options for pair in one.split(";"))
    for secret in sorted(filter(None, [url.password, *inner]), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(spelling, "***")
    return " ".join(text.split())[:500]
