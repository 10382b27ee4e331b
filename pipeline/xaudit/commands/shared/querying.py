"""Runs a config's SQL query, and saves the answer as the config's data file.

This happens before the config is validated, since validation checks the names of columns against
the file's header. From then on, the rest of a job needs to know only `data.path`.
"""

from pathlib import Path

from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Source
from xaudit.data.reading import sql
from xaudit.data.settings import Sql
from xaudit.runs.folder import QUERY
from xaudit.runs.validation import validate_section


def fetch(source: Source, scratch: Path) -> None:
    """Save the answer to `data.sql` in the folder `scratch`, and make it the source's `data.path`.

    Without a query, this does nothing. If an override gives `data.path`, that file takes the place
    of the query, which is removed from the source.
    """
    if ("data", "path") in source.overridden:
        source.remove("data.sql")
    data = source.section("data")
    if is_null(data.get("sql")):
        return
    if not is_null(data.get("path")):
        raise source.error([(("data", "sql"), "give either this or `path`.")])
    settings = validate_section(Sql, source, "data", "sql")
    path = scratch / QUERY
    # A supervisor starts a job again after a crash, and the job must then get the same rows.
    if not path.exists():
        sql.save(settings, path)
    data["path"] = str(path)
