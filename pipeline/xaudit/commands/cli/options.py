"""The flags and arguments that several commands have, as types to annotate a parameter with."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a config key.")
]
CacheFolder = Annotated[
    Path | None, typer.Option("--cache", help="By default $XAUDIT_CACHE, or ~/.cache/xaudit.")
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Workers; by default the cores, up to 8.")]
ModelName = Annotated[str | None, typer.Option(help="By default the loaded one, or the champion.")]
AllowedSigners = Annotated[Path | None, typer.Option(help="An OpenSSH allowed-signers file.")]
NewRunFolder = Annotated[
    Path | None, typer.Option(help="By default a new dated folder under reports/.")
]
FolderBesideRun = Annotated[
    Path | None, typer.Option(help="By default a new folder beside the run.")
]
FailOn = Annotated[Literal["warn", "fail"] | None, typer.Option(help="Exit 3 from this verdict.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the outcome as one line of JSON.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop and fail a stage after this.")
]


def with_timeout(overrides: list[str] | None, timeout: float | None) -> list[str]:
    """Return the values of --set, with --timeout as one more of them."""
    overrides = list(overrides or ())
    if timeout is not None:
        overrides.append(f"timeout={timeout}")
    return overrides


def folder_beside(run: Path, command: str) -> Path:
    """Return the default --out of a command on a run, such as RUN.render-DATE-TIME."""
    run = run.resolve()
    return run.with_name(f"{run.name}.{command}-{datetime.now():%Y%m%d-%H%M%S-%f}")
