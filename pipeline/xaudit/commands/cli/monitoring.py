"""The commands monitor and overview."""

from pathlib import Path
from typing import Annotated

import typer

from xaudit.commands import api
from xaudit.commands.cli import running
from xaudit.commands.cli.running import FailOn, Out, Scheduler, Timeout
from xaudit.commands.cli.terminal import Jobs, Model, Overrides, RunPath, command, say, watching


@command
def monitor(
    run: RunPath,
    data: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Or a folder or pattern. By default the audit's query."),
    ] = None,
    out: Out = None,
    model: Model = None,
    fail_on: FailOn = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> int:
    """Score new rows with a run's model, and hold them against that run."""
    with watching() as progress:
        finished = api.monitor(
            run,
            data,
            out=out,
            model=model,
            jobs=jobs,
            overrides=running.with_timeout(overrides, timeout),
            scheduler=scheduler,
            progress=progress,
        )
    return running.announce(finished, fail_on)


@command
def overview(
    folder: Annotated[Path, typer.Argument(help="A folder with runs in it, at any depth.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("overview.html"),
    days: Annotated[int, typer.Option(min=1, help="After which an audit is overdue.")] = 365,
) -> None:
    """Write one page on all the models that have runs in a folder."""
    from xaudit.commands.overview.steps import write

    for line in write(folder, out, days):
        say(line)
