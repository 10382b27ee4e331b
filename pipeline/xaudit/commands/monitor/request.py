"""What a monitoring run was asked to do, checked before any row is read.

A monitoring run takes its settings from the audit. The user may override those that monitoring
uses, and any other override is refused, since it would silently have no effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.checks.catalog import CHECKS
from xaudit.commands.shared import retrying
from xaudit.commands.shared.messenger import Slot
from xaudit.commands.shared.publishing import parent_of
from xaudit.core.config.source import Location, Source
from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing
from xaudit.report.outbox import Outbox
from xaudit.runs import overrides, saved_model
from xaudit.runs.folder import MANIFEST, RunFolder

# Each check adds its own settings and limits to these.
_OVERRIDABLE_KEYS = [
    *overrides.FILE_KEYS,
    *overrides.PAGE_KEYS,
    "about.owner",
    "about.tier",
    "adverse",
    "checks.counts",
    "checks.findings",
    "checks.protected",
    "checks.responses",
    "checks.waivers",
    "data.as_of",
    "data.date",
    "data.outcome_window",
    "data.path",
    "data.sql",
    "data.weight",
    "email",
    "periods",
    "plugins",
    "report.pdf",
    "seed",
    "timeout",
    "webhook",
]
_REFUSAL = (
    "monitoring does not use this. It keeps the audit's model, threshold and features; to change "
    "those, audit again."
)


QUERY_PREFIX = "sql:"  # After this, --labels has a query on the database of `data.sql`.


@dataclass(frozen=True)
class Arguments:
    """What a monitoring job is given."""

    run: RunFolder  # the audit
    source: Source  # the audit's config as a tree; the new rows are an override of `data.path`
    model: str | None = None  # by default the one that the audit's verdict is about
    out: Path | None = None  # the folder to write; None for the default
    labels: str | None = None  # the path of a table of late labels, or a query for it
    history: Path | None = None  # the folder of the earlier runs; by default the parent of `out`
    slot: Slot | None = None  # the job's place in a portfolio, if it is part of one

    @property
    def outbox(self) -> Outbox:
        """Return where undelivered news waits. The next job must find it, whatever its `out`."""
        parent = parent_of(self.out)
        if self.history and (not self.out or parent.is_relative_to(self.history.absolute())):
            return Outbox(self.history.absolute())
        return Outbox(parent)


@dataclass(frozen=True)
class MonitoringRequest:
    """The checked arguments of a monitoring run."""

    run: RunFolder
    model: str
    source: Source
    config: Config  # the source, validated
    out: Path | None
    has_rows: bool  # whether it brings new rows, and not only labels
    labels: str | None
    history: Path | None
    may_lack_labels: bool  # whether the job goes on with its rows if the labels have not arrived

    @classmethod
    def checked(cls, arguments: Arguments) -> "MonitoringRequest":
        """Return the request, or raise a ConfigError for an argument that cannot be used."""
        run, source, out = arguments.run, arguments.source, arguments.out
        name = saved_model.choose_model(run, arguments.model)
        if out:
            run.refuse_inside(out)
            retrying.check_usable(out)
        _check_history(arguments)
        of_checks = [key for check in CHECKS.values() for key in check.keys_used_in_monitoring()]
        honoured: list[str | Location] = [
            *_OVERRIDABLE_KEYS,
            *of_checks,
            ("models", name, "logged"),
        ]
        overrides.refuse_ignored(source, honoured, _REFUSAL)
        has_rows = _check_feeds(source, arguments.labels)
        return cls(
            run=run,
            model=name,
            source=source,
            config=overrides.config_with_overrides(run, name, source),
            out=out,
            has_rows=has_rows,
            labels=arguments.labels,
            history=arguments.history,
            may_lack_labels=arguments.slot is not None,
        )

    @property
    def has_file(self) -> bool:
        """Return whether the new rows were given as a file. Otherwise they come from a query."""
        return ("data", "path") in self.source.overridden

    def require_named_columns(self, absent_columns: set[str]) -> None:
        """Raise a ConfigError if an override names one of the columns that the rows lack."""
        data = self.config.data
        columns_by_key: dict[tuple[str, ...], Sequence[str | None]] = {
            ("data", "date"): [data.date],
            ("data", "id"): [data.id],
            ("data", "weight"): [data.weight],
            ("models", self.model, "logged"): self.config.models[self.model].logged,
        }
        for key, columns in columns_by_key.items():
            for column in columns:
                if column in absent_columns and self.source.is_overridden(key):
                    raise ConfigError(f"--set {'.'.join(key)}: the rows have no column {column!r}.")


def _check_feeds(source: Source, labels: str | None) -> bool:
    """Return whether the job has new rows, or raise a ConfigError if its feeds are unclear."""
    has_file = ("data", "path") in source.overridden
    database = source.section("data", "sql")
    has_new_query = "query" in database and source.is_overridden(("data", "sql", "query"))
    names_database = source.is_overridden(("data", "sql"))
    if labels and labels.startswith(QUERY_PREFIX):
        if not database:
            raise ConfigError("A query for --labels needs --set data.sql.url_env=VARIABLE.")
        database.setdefault("query", labels.removeprefix(QUERY_PREFIX))  # The section needs one.
        names_database = False  # It is named for the labels, and so says nothing about the rows.
    if has_file and (has_new_query or names_database):
        raise source.error([(("data", "sql"), "give either a query or --data, and not both.")])
    if not (has_file or database or labels):
        raise ConfigError("Give the new rows with --data. Only a query can be asked again.")
    # Together with labels, the audit's own query is not asked again.
    return has_file or has_new_query or names_database or not labels


def _check_history(arguments: Arguments) -> None:
    """Raise a ConfigError for a history that does not exist, unless this run is to begin it."""
    history = arguments.history
    if history is None:
        return
    arguments.run.refuse_inside(history)
    if arguments.outbox.folder != history.absolute() and not history.is_dir():
        raise ConfigError(f"--history: there is no folder {history}.")


def mail_topic(run: RunFolder, model: str | None) -> str:
    """Return a key that all news about the monitoring of this audit and model has in common."""
    return hashing.of_values("monitoring", hashing.of_file(run.path / MANIFEST), model)
