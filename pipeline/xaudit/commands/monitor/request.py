"""What a monitoring run was asked to do, checked before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.core.config.source import Source
from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing
from xaudit.runs import overrides, saved_model
from xaudit.runs.folder import MANIFEST, RunFolder

_LIMITS = (
    "selection_ratio", "calibration_level", "bias", "drift", "drift_fail", "drift_effect", "decay",
    "unseen", "left_out",
)  # fmt: skip
_HONOURED = [
    *overrides.FILE_KEYS,
    *overrides.PAGE_KEYS,
    *(f"data.{key}" for key in ("path", "sql", "date", "weight")),
    *(
        f"checks.{key}"
        for key in ("protected", "counts", "bands", "floors", "waivers", "responses")
    ),
    *(f"checks.limits.{key}" for key in _LIMITS),
    *("periods", "plugins", "seed", "adverse", "timeout", "email", "about.owner", "report.pdf"),
]
_IGNORED = (
    "monitoring does not use this. It keeps the audit's model, threshold and features; to change "
    "those, audit again."
)


@dataclass(frozen=True)
class Request:
    run: RunFolder  # the audit
    model: str
    source: Source  # The new rows are an override of `data.path`.
    config: Config
    out: Path | None

    @classmethod
    def checked(
        cls, run: RunFolder, source: Source, model: str | None, out: Path | None
    ) -> "Request":
        """Return the request, or raise a ConfigError for an argument that cannot be used."""
        name = saved_model.choose_model(run, model)
        if out:
            run.check_outside(out)
        overrides.refuse_ignored(source, [*_HONOURED, ("models", name, "logged")], _IGNORED)
        has_path = ("data", "path") in source.overridden
        if has_path and source.is_overridden(("data", "sql")):
            raise source.error([(("data", "sql"), "give either a query or --data, and not both.")])
        if not has_path and not source.section("data").get("sql"):
            raise ConfigError("Give the new rows with --data. Only a query can be asked again.")
        return cls(run, name, source, overrides.config_with_overrides(run, name, source), out)

    @property
    def named_columns(self) -> dict[str, str]:
        """The columns that an override names, by its key. The rows must have them."""
        data = self.config.data
        columns: dict[tuple[str, ...], Sequence[str | None]] = {
            ("data", "date"): [data.date],
            ("data", "id"): [data.id],
            ("data", "weight"): [data.weight],
            ("models", self.model, "logged"): self.config.models[self.model].logged,
        }
        return {
            name: ".".join(at)
            for at, names in columns.items()
            for name in names
            if name and self.source.is_overridden(at)
        }


def mail_topic(run: RunFolder, model: str | None) -> str:
    """Return what the mail about this model's monitoring has in common from run to run."""
    return hashing.of_values("monitoring", hashing.of_file(run.path / MANIFEST), model)
