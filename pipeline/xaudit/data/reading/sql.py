"""Saves a query's rows as a Parquet file, which is then hashed and read like any other file.

The database's URL may hold a password, so it comes from the environment and no message shows it.
SQLAlchemy is an optional extra, and is imported only when there is a query.
"""

import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus

import pyarrow as pa

from xaudit.core.errors import ConfigError, DataError, NoRows
from xaudit.data.reading import headers, parquet
from xaudit.data.reading.arrow_values import array_of_decimals
from xaudit.data.settings import Sql

if TYPE_CHECKING:
    from sqlalchemy import URL

_ROWS_PER_BATCH = 50_000
_LONGEST_MESSAGE = 500


def save(settings: Sql, path: Path) -> None:
    """Run the query, and write its rows to the Parquet file `path`.

    A column's type is known only after its last row. So each batch is saved with the types that it
    happens to have, and the batches are then merged into one file with common types.
    """
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        batch_files = []
        for number, batch in enumerate(_fetch_batches(settings)):
            batch_file = Path(folder, f"{number:09}.parquet")
            parquet.write(batch.to_reader(), batch_file)
            batch_files.append(batch_file)
        if not batch_files:
            raise NoRows("data.sql: the query gave no rows.")
        merged_file = Path(folder, "merged")
        parquet.write(parquet.stream(batch_files, "the query's result"), merged_file)
        merged_file.rename(path)


def _fetch_batches(settings: Sql) -> Iterator[pa.Table]:
    """Yield the query's rows in batches. Its transaction is rolled back at the end."""
    try:
        import sqlalchemy
    except ImportError:
        raise ConfigError("data.sql needs xaudit's sql extra, and the database's driver.") from None
    url = _url_from_environment(settings.url_env)
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            connection.execution_options(stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(settings.query)
            names = list(result.keys())
            headers.checked_names(names, "The query's result")
            for rows in result.partitions(_ROWS_PER_BATCH):
                columns = [_as_arrow(name, cells) for name, cells in zip(names, zip(*rows))]
                yield pa.table(columns, names)
    except ImportError as error:
        raise ConfigError(f"data.sql: install the database's driver, {error.name}.") from None
    except (sqlalchemy.exc.SQLAlchemyError, OSError, TypeError) as error:
        drivers_error = getattr(error, "orig", None) or error
        reason = _without_secrets(str(drivers_error), url)
        raise DataError(
            f"data.sql: the database in {settings.url_env} could not be read: {reason}"
        ) from None


def _url_from_environment(variable: str) -> "URL":
    """Return the database's URL in this environment variable, after checking it for typos."""
    import sqlalchemy

    if not os.environ.get(variable):
        raise ConfigError(f"data.sql.url_env: the environment variable {variable} is not set.")
    try:
        url = sqlalchemy.make_url(os.environ[variable])
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ConfigError(
            f"{variable} is not a URL such as postgresql://user:word@host/db."
        ) from None
    # What follows an @ in a password is taken for the host, and a driver's error would show it.
    if url.password and "@" in f"{url.host}{url.database}":
        raise ConfigError(f"{variable}: write each @ in the password as %40.")
    # SQLite would create a file that does not exist. With options, the name need not be a path.
    names_a_file = url.get_backend_name() == "sqlite" and not url.query
    if names_a_file and not Path(url.database or "").is_file():
        raise DataError(f"data.sql: there is no database {url.database}.")
    return url


def _as_arrow(name: str, cells: Sequence) -> pa.Array:
    """Return one column of a batch, whose cells are Python values, as an Arrow array."""
    types = {type(cell) for cell in cells if cell is not None}
    try:
        if Decimal in types and types <= {Decimal, int, float}:
            return array_of_decimals([None if cell is None else Decimal(cell) for cell in cells])
        if types == {uuid.UUID}:
            cells = [None if cell is None else str(cell) for cell in cells]
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        raise DataError(
            f"data.sql: the column {name!r} mixes types. Cast it to one in the query."
        ) from None


def _without_secrets(message: str, url: "URL") -> str:
    """Return a driver's message in one line, with stars for whatever could be a password."""
    # The longest go first, so that hiding a short secret does not leave part of a long one.
    for secret in sorted(filter(None, _possible_secrets(url)), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return " ".join(message.split())[:_LONGEST_MESSAGE]


def _possible_secrets(url: "URL") -> Iterator[str | None]:
    """Yield the URL's password and the values of its options.

    Some drivers take the password as an option, or inside one such as `UID=me;PWD=secret`.
    """
    yield url.password
    for options in url.normalized_query.values():
        for option in options:
            for setting in option.split(";"):
                yield setting  # This may be a password that has an equals sign of its own.
                _, _, value = setting.partition("=")
                yield value
