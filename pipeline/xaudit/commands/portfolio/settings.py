"""The keys of a portfolio's file. The fields' descriptions become part of docs/config.md."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from xaudit.analysis.schema.publishing import Email, Webhook
from xaudit.core.config.fields import ConfigSection, Many
from xaudit.core.config.source import Source
from xaudit.core.errors import ConfigError
from xaudit.runs.config_messages import describe_error

PERIOD = "{period}"  # This is replaced by the value of --period.


def _check_folder_name(name: str) -> str:
    if not name.isprintable() or name[:1] in ("", ".") or "/" in name or "\\" in name:
        raise ValueError("this names a folder, so it cannot have a slash or begin with a dot.")
    return name


class Member(ConfigSection):
    """An entry of a portfolio's `models`: an audit, and where its feeds arrive."""

    audit: Path = Field(description="The folder of the model's audit.")
    model: str | None = Field(None, description="Which of the audit's models, as with `--model`.")
    data: str | None = Field(
        None, description="The new rows, as with `--data`. Here and below, `{period}` is filled in."
    )
    query: str | None = Field(
        None, description="In place of `data`: a query. By default the audit's, if it had one."
    )
    labels: str | None = Field(
        None, description="Late labels, as with `--labels`. The job goes on if they are not there."
    )
    set: Many[str] = Field([], description="Changes to the audit's settings, each `KEY=VALUE`.")

    @property
    def needs_period(self) -> bool:
        """Return whether any of its texts has the placeholder for the period."""
        return any(
            PERIOD in (text or "") for text in (self.data, self.query, self.labels, *self.set)
        )


class Portfolio(ConfigSection):
    """The whole file of a portfolio."""

    name: str = Field("Model portfolio", description="The digest's title.")
    out: Path = Field(Path("monitoring"), description="A model's runs go under `OUT/NAME`.")
    models: dict[Annotated[str, AfterValidator(_check_folder_name)], Member] = Field(
        min_length=1, description="The models to monitor, each under a name of your choice."
    )
    overview: Many[Path] = Field(
        [Path("overview.html"), Path("overview.json")],
        description="The overview's files, relative to `out`. Add `overview.prom` for Prometheus.",
    )
    audit_days: int = Field(365, ge=1, description="The age from which an audit is overdue.")
    email: Email | None = None
    webhook: Webhook | None = None


def read(path: Path, overrides: Iterable[str], out: Path | None) -> Portfolio:
    """Return the portfolio in a file, with an absolute `out`, or raise a ConfigError."""
    source = Source.open(path, overrides)
    if "data" in source.tree:
        raise ConfigError(
            f"{path} is the config of an audit. Give the folder of its run, or a portfolio's file."
        )
    try:
        portfolio = Portfolio.model_validate(source.tree, context={"folder": source.folder})
    except ValidationError as error:
        problems = [describe_error(details, root=Portfolio) for details in error.errors()]
        raise source.error(problems) from None
    folder = out.absolute() if out else source.folder / portfolio.out.expanduser()
    return portfolio.model_copy(update={"out": folder})
