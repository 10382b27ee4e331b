"""Commands on a finished run."""

from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from xaudit.commands.cli.terminal import (
    AllowedSigners,
    CacheFolder,
    Jobs,
    Model,
    Overrides,
    RunPath,
    command,
    say,
    watching,
)
from xaudit.core import wording
from xaudit.core.errors import ConfigError
from xaudit.core.process import workers

_SHOWN_DIFFERENCES = 20


def _beside(run: Path, purpose: str) -> Path:
    run = run.resolve()
    return run.with_name(f"{run.name}.{purpose}-{datetime.now():%Y%m%d-%H%M%S-%f}")


@command
def explain(
    run: RunPath,
    rows: Annotated[Path, typer.Option(help="A file with the rows to explain.")],
    model: Model = None,
    set_feature: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Ask a what-if.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="By default a new folder beside the run.")
    ] = None,
    notice: Annotated[
        bool, typer.Option("--notice", help="Also write a page for each person.")
    ] = False,
    overrides: Overrides = None,
) -> None:
    """Explain new rows with a run's model, without retraining."""
    from xaudit.commands.explain import steps as explain_rows
    from xaudit.runs.folder import RunFolder

    if not rows.is_file():
        raise ConfigError(f"--rows: there is no file {rows}.")
    out = out or _beside(run, "explain")
    given = rows, model, set_feature or (), out, overrides or (), notice
    say("\n".join(explain_rows.explain(RunFolder(run), *given)))


@command
def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN_A", help="The earlier run.")],
    after: Annotated[Path, typer.Argument(metavar="RUN_B", help="The later run.")],
    out: Annotated[
        Path | None, typer.Option(help="Also write HTML and JSON to this folder.")
    ] = None,
) -> None:
    """Say what changed from one run to another."""
    from xaudit.commands import render as republish
    from xaudit.runs.folder import RunFolder

    for line in republish.compare(RunFolder(before), RunFolder(after), out):
        say(line)


@command
def remedy(
    run: RunPath,
    out: Annotated[
        Path | None, typer.Option(help="By default a new folder beside the run.")
    ] = None,
    model: Model = None,
    overrides: Overrides = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
) -> None:
    """Try the remedies for a run's findings, and write the config that does best."""
    from xaudit.commands.remedy import steps
    from xaudit.core.engine.scheduler import Engine
    from xaudit.core.store.cache import Cache
    from xaudit.runs.folder import RunFolder

    with watching() as progress, TemporaryDirectory() as scratch:
        engine = Engine(Cache.at(cache), jobs=workers(jobs), progress=progress)
        given = model, out or _beside(run, "remedy"), overrides or (), Path(scratch)
        lines = steps.remedy(RunFolder(run), *given, engine)
    say("\n".join(lines))


@command
def reproduce(run: RunPath, overrides: Overrides = None, jobs: Jobs = None) -> int:
    """Recompute a run without the cache and compare. Exits with 1 if a result differs."""
    from xaudit.commands.reproduce import TOLERANCE, reproduce
    from xaudit.core.engine.scheduler import Engine
    from xaudit.runs.folder import RunFolder

    with watching() as progress, TemporaryDirectory() as scratch:
        engine = Engine(jobs=workers(jobs), progress=progress)
        differences, notes = reproduce(RunFolder(run), overrides or (), engine, Path(scratch))
    if not differences:
        say(f"Reproduced: every result agrees to a relative {TOLERANCE:g}.")
        return 0
    heading = f"NOT REPRODUCED: {wording.count(len(differences), 'difference')}"
    say("\n".join([heading, *differences[:_SHOWN_DIFFERENCES], *notes]))
    return 1


@command
def render(
    run: RunPath,
    out: Annotated[
        Path | None, typer.Option(help="By default a new folder beside the run.")
    ] = None,
    pdf: Annotated[
        bool, typer.Option("--pdf", help="Also write PDF; needs the pdf extra.")
    ] = False,
    allowed_signers: AllowedSigners = None,
) -> None:
    """Rebuild a run's reports, with its sign-offs, and without its data or models."""
    from xaudit.commands import render as republish
    from xaudit.runs.folder import RunFolder

    folder = republish.render(RunFolder(run), out or _beside(run, "render"), pdf, allowed_signers)
    say(str(folder / "index.html"))


@command
def send(run: RunPath, overrides: Overrides = None) -> None:
    """Email a run, with its config's email settings and any --set email.KEY=VALUE."""
    from xaudit.commands import render as republish
    from xaudit.runs.folder import RunFolder

    with watching():
        recipients = republish.send(RunFolder(run), overrides or ())
    say(f"Sent to {wording.listing(recipients)}.")
