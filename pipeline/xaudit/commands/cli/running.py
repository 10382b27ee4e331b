"""What the commands that make a run folder share: options, the summary and the exit code."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from xaudit.commands import api
from xaudit.commands.cli.terminal import say

Out = Annotated[Path | None, typer.Option(help="By default a new dated folder under reports/.")]
FailOn = Annotated[Literal["warn", "fail"] | None, typer.Option(help="Exit 3 from this verdict.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop and fail a stage after this.")
]
_FAILING_VERDICTS = {"warn": ("warn", "fail"), "fail": ("fail",), None: ()}
_EXIT_ON_VERDICT = 3


def with_timeout(overrides: list[str] | None, timeout: float | None) -> list[str]:
    """Return the values of --set, with --timeout as one more of them."""
    overrides = list(overrides or ())
    if timeout is not None:
        overrides.append(f"timeout={timeout}")
    return overrides


def announce(run: api.Run, fail_on: str | None) -> int:
    """Print how a run went, and return the command's exit code."""
    say(run.summary)
    if run.undelivered:
        advice = f"The next run will send it. To send this run now: xaudit send {run.folder}"
        say(f"{run.undelivered} {advice}", error=True)
    if run.exit_code:
        return run.exit_code
    return _EXIT_ON_VERDICT if run.verdict in _FAILING_VERDICTS[fail_on] else 0
