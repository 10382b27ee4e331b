"""The flags and arguments that several commands have, as types to annotate a parameter with."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a finished run.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key of the config, as in --set seed=1. May be repeated.",
    ),
]
CacheFolder = Annotated[
    Path | None,
    typer.Option(
        "--cache", help="The cache's folder. By default $XAUDIT_CACHE, or ~/.cache/xaudit."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, help="How many workers to use. By default one for each core, up to 8."),
]
ModelName = Annotated[
    str | None,
    typer.Option(
        help="Which of the run's models. By default the one you supplied, or the champion."
    ),
]
AllowedSigners = Annotated[
    Path | None,
    typer.Option(help="An OpenSSH allowed-signers file, which lists the keys that you trust."),
]
NewRunFolder = Annotated[
    Path | None,
    typer.Option(help="The folder to write. By default a new dated one under reports/."),
]
FolderBesideRun = Annotated[
    Path | None, typer.Option(help="The folder to write. By default a new one beside the run.")
]
FailOn = Annotated[
    Literal["warn", "fail"] | None,
    typer.Option(help="Exit with code 3 if the verdict is this one or worse."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the outcome as one line of JSON.")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="The address of a Dask scheduler to compute on."),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help="Stop any stage that takes longer, and report it as failed."
    ),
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
