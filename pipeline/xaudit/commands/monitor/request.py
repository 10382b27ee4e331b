"""What a monitoring run was asked to do, checked before any row is read.

A monitoring run takes its settings from the audit. The user may override those that monitoring
uses, and any other override is refused, since it would silently have no effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.checks.catalog import CHECKS
from xaudit.core.config.source import Location, Source
from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing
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
]
_REFUSAL = (
    "monitoring does not use this. It keeps the audit's model, threshold and features; to change "
    "those, audit again."
)


@dataclass(frozen=True)
class MonitoringRequest:
    """The checked arguments of a monitoring run."""

    run: RunFolder  # the audit
    model: str  # the name of the model to monitor
    source: Source  # the audit's config as a tree, with the overrides
    config: Config  # the same, validated
    out: Path | None  # the folder to write; None for the default

    @classmethod
    def checked(
        cls, run: RunFolder, source: Source, model: str | None, out: Path | None
    ) -> "MonitoringRequest":
        """Return the request, or raise a ConfigError for an argument that cannot be used.

        Without a `model`, the one that the audit's verdict is about is monitored.
        """
        name = saved_model.choose_model(run, model)
        if out:
            run.check_outside(out)
        of_checks = [key for check in CHECKS.values() for key in check.keys_used_in_monitoring()]
        honoured: list[str | Location] = [
            *_OVERRIDABLE_KEYS,
            *of_checks,
            ("models", name, "logged"),
        ]
        overrides.refuse_ignored(source, honoured, _REFUSAL)
        has_file = ("data", "path") in source.overridden
        if has_file and source.is_overridden(("data", "sql")):
            raise source.error([(("data", "sql"), "give either a query or --data, and not both.")])
        if not has_file and not source.section("data").get("sql"):
            raise ConfigError("Give the new rows with --data. Only a query can be asked again.")
        return cls(run, name, source, overrides.config_with_overrides(run, name, source), out)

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


def mail_topic(run: RunFolder, model: str | None) -> str:
    """Return a key that all mail about the monitoring of this audit and model has in common."""
    return hashing.of_values("monitoring", hashing.of_file(run.path / MANIFEST), model)
