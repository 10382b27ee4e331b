"""The command line of `monitor` and `overview`, which follow models after their audits.

A docstring here is the command's help. Each command imports its work late, to keep `--help` quick.
"""

from pathlib import Path
from typing import Annotated

import typer

from xaudit.commands import api
from xaudit.commands.cli import options
from xaudit.commands.cli.outcome import report_run
from xaudit.commands.cli.terminal import command, echo, showing_progress


@command
def monitor(
    run: options.RunPath,
    data: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Or a folder or pattern. By default the audit's query."),
    ] = None,
    out: options.NewRunFolder = None,
    model: options.ModelName = None,
    fail_on: options.FailOn = None,
    overrides: options.Overrides = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
) -> int:
    """Score new rows with an audit's model, and compare them with that audit."""
    with showing_progress() as progress:
        finished = api.monitor(
            run,
            data,
            out=out,
            model=model,
            jobs=jobs,
            overrides=options.with_timeout(overrides, timeout),
            scheduler=scheduler,
            progress=progress,
        )
    return report_run(finished, fail_on)


@command
def overview(
    folder: Annotated[Path, typer.Argument(help="A folder with runs in it, at any depth.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("overview.html"),
    days: Annotated[int, typer.Option(min=1, help="After which an audit is overdue.")] = 365,
) -> None:
    """Write one page on all the models that have runs in a folder."""
    from xaudit.commands.overview.steps import write_overview

    echo("\n".join(write_overview(folder, out, days)))
