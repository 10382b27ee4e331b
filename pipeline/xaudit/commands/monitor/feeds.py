"""Finds the files that a monitoring job is to read: its new rows, and its late labels.

The answer to a query is saved as a file, and is from then on read and hashed like any other.
"""

from dataclasses import dataclass
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.commands.monitor.request import QUERY_PREFIX, MonitoringRequest
from xaudit.commands.shared import querying
from xaudit.core.errors import DataError, NoRows
from xaudit.data.reading import files, sql


@dataclass(frozen=True)
class Feeds:
    """The files of a monitoring job. It has rows, labels or both."""

    config: Config  # the job's config, without what was about the audit's own rows
    rows: Path | None
    labels: Path | None
    absent_labels: str | None  # why the labels are not there, in a job that goes on without them
    hashes: dict[str, str]  # of the rows and the labels, by their keys in the manifest

    def check_unchanged(self) -> None:
        """Raise a DataError if a file is no longer the one that was hashed."""
        for key, path in {"data.path": self.rows, "labels": self.labels}.items():
            if path and files.digest(path) != self.hashes[key]:
                raise DataError(f"{path} changed while it was being read. Run again.")


def fetch_feeds(request: MonitoringRequest, scratch: Path) -> Feeds:
    """Return the job's files, or raise NoRows if one has not arrived. Queries go to `scratch`."""
    hashes = {}
    rows = labels = absent_labels = None
    if request.has_rows:
        rows = _fetch_rows(request, scratch)
        hashes["data.path"] = files.digest(rows)
    if request.labels:
        try:
            labels = _fetch_labels(request.labels, request.config, scratch)
            hashes["labels"] = files.digest(labels)
        except NoRows as error:
            if not (rows and request.may_lack_labels):
                raise
            labels, absent_labels = None, str(error)

    changes: dict[str, object] = {"path": rows or labels}
    if not request.source.is_overridden(("data", "as_of")):
        changes["as_of"] = None
    if request.has_file or not rows:
        changes["sql"] = None
    config = request.config
    config = config.model_copy(update={"data": config.data.model_copy(update=changes)})
    return Feeds(config, rows, labels, absent_labels, hashes)


def _fetch_rows(request: MonitoringRequest, scratch: Path) -> Path:
    data_section = request.source.section("data")
    if not request.has_file:
        data_section.pop("path")  # That is where the audit saved its own answer to the query.
    querying.fetch(request.source, scratch)
    return Path(data_section["path"])


def _fetch_labels(given: str, config: Config, scratch: Path) -> Path:
    if not given.startswith(QUERY_PREFIX):
        return Path(given).expanduser().absolute()
    assert config.data.sql is not None
    path = scratch / "labels.parquet"
    if not path.exists():  # A job that is started again after a crash must get the same labels.
        query = given.removeprefix(QUERY_PREFIX)
        sql.save(config.data.sql.model_copy(update={"query": query}), path)
    return path
