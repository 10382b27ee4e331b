"""Turns a config's `data.sql` into a file."""

from pathlib import Path

from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Source
from xaudit.data.reading import sql
from xaudit.data.settings import Sql
from xaudit.runs.folder import QUERY
from xaudit.runs.validation import validate_section


def fetch(source: Source, scratch: Path) -> None:
    """Sets `data.path`, unless an override has. The file lasts as long as `scratch`."""
    data = source.section("data")
    if ("data", "path") in source.overridden:
        data.pop("sql", None)
    if is_null(data.get("sql")):
        return
    if not is_null(data.get("path")):
        raise source.error([(("data", "sql"), "give either this or `path`.")])
    settings = validate_section(Sql, source, "data", "sql")
    if not (path := scratch / QUERY).exists():  # a supervisor may start the job again
        sql.save(settings, path)
    data["path"] = str(path)
