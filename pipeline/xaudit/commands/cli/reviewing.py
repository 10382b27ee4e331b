"""The command line of `explain`, `compare`, `remedy`, `reproduce`, `render` and `send`.

These all start from a finished run, and leave it as it is. A docstring here is the command's help.
Each command imports its work late, to keep `--help` quick.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from xaudit.commands.cli import options
from xaudit.commands.cli.terminal import command, echo, showing_progress
from xaudit.commands.shared.exit_codes import ExitCode
from xaudit.core import wording
from xaudit.core.errors import ConfigError
from xaudit.core.process import workers

_MOST_SHOWN_DIFFERENCES = 20


@command
def explain(
    run: options.RunPath,
    rows: Annotated[Path, typer.Option(help="A file with the rows to explain.")],
    model: options.ModelName = None,
    set_feature: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Also show the prediction with this value. May be repeated."
        ),
    ] = None,
    out: options.FolderBesideRun = None,
    notice: Annotated[
        bool,
        typer.Option("--notice", help="Also write a letter about the decision for each person."),
    ] = False,
    reasons: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write every row's reasons to this CSV or Parquet file, and no page.",
        ),
    ] = None,
    overrides: options.Overrides = None,
) -> None:
    """Explain new rows with a run's model, without retraining."""
    from xaudit.commands.explain import batch_reasons, steps
    from xaudit.runs.folder import RunFolder

    if not (rows.is_file() or (reasons and rows.is_dir())):
        raise ConfigError(f"--rows: there is no file {rows}.")
    if reasons:
        if notice or set_feature or out:
            raise ConfigError("--reasons writes one file. Drop --notice, --set-feature and --out.")
        echo("\n".join(batch_reasons.write(RunFolder(run), rows, model, reasons, overrides or ())))
        return
    lines = steps.explain(
        RunFolder(run),
        rows_file=rows,
        model=model,
        feature_assignments=set_feature or (),
        out=out or options.folder_beside(run, "explain"),
        overrides=overrides or (),
        with_notices=notice,
    )
    echo("\n".join(lines))


@command
def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN_A", help="The earlier run.")],
    after: Annotated[Path, typer.Argument(metavar="RUN_B", help="The later run.")],
    out: Annotated[
        Path | None, typer.Option(help="Also write HTML and JSON to this folder.")
    ] = None,
) -> None:
    """Say what changed from one run to another."""
    from xaudit.commands.compare import compare as compare_runs
    from xaudit.runs.folder import RunFolder

    for line in compare_runs(RunFolder(before), RunFolder(after), out):
        echo(line)


@command
def remedy(
    run: options.RunPath,
    out: options.FolderBesideRun = None,
    model: options.ModelName = None,
    overrides: options.Overrides = None,
    cache: options.CacheFolder = None,
    jobs: options.Jobs = None,
) -> None:
    """Try the remedies for a run's findings, and write the config that does best."""
    from xaudit.commands.remedy import steps
    from xaudit.core.engine.scheduler import Engine
    from xaudit.core.store.cache import Cache
    from xaudit.runs.folder import RunFolder

    with showing_progress() as progress, TemporaryDirectory() as scratch:
        lines = steps.remedy(
            RunFolder(run),
            model=model,
            out=out or options.folder_beside(run, "remedy"),
            overrides=overrides or (),
            scratch=Path(scratch),
            engine=Engine(Cache.at(cache), jobs=workers(jobs), progress=progress),
        )
    echo("\n".join(lines))


@command
def reproduce(
    run: options.RunPath, overrides: options.Overrides = None, jobs: options.Jobs = None
) -> int:
    """Recompute a run without the cache and compare. Exits with 1 if a result differs."""
    from xaudit.commands.reproduce import RELATIVE_TOLERANCE
    from xaudit.commands.reproduce import reproduce as reproduce_run
    from xaudit.core.engine.scheduler import Engine
    from xaudit.runs.folder import RunFolder

    with showing_progress() as progress, TemporaryDirectory() as scratch:
        engine = Engine(cache=None, jobs=workers(jobs), progress=progress)
        outcome = reproduce_run(RunFolder(run), overrides or (), engine, Path(scratch))
    if not outcome.differences:
        echo(f"Reproduced: every result agrees to a relative {RELATIVE_TOLERANCE:g}.")
        return ExitCode.DONE
    echo(f"NOT REPRODUCED: {wording.count(len(outcome.differences), 'difference')}")
    for line in [*outcome.differences[:_MOST_SHOWN_DIFFERENCES], *outcome.software_changes]:
        echo(line)
    return ExitCode.FAILED


@command
def render(
    run: options.RunPath,
    out: options.FolderBesideRun = None,
    pdf: Annotated[
        bool, typer.Option("--pdf", help="Also write each report as PDF. This needs the pdf extra.")
    ] = False,
    docx: Annotated[
        bool,
        typer.Option(
            "--docx", help="Also write a validation document in Word. This needs the docx extra."
        ),
    ] = False,
    template: Annotated[
        Path | None, typer.Option(help="With --docx: a Word file with your house styles.")
    ] = None,
    allowed_signers: options.AllowedSigners = None,
) -> None:
    """Rebuild a run's reports, with its sign-offs, and without its data or models."""
    from xaudit.commands.render import render as render_run
    from xaudit.runs.folder import RunFolder

    out = out or options.folder_beside(run, "render")
    folder = render_run(RunFolder(run), out, pdf, allowed_signers, docx, template)
    echo("\n".join(map(str, [folder / "index.html", *sorted(folder.glob("*.docx"))])))


@command
def send(run: options.RunPath, overrides: options.Overrides = None) -> None:
    """Email a run, with its config's email settings and any --set email.KEY=VALUE."""
    from xaudit.commands.send import send as send_run
    from xaudit.runs.folder import RunFolder

    with showing_progress():  # This lets the user see the log of any retries.
        recipients = send_run(RunFolder(run), overrides or ())
    echo(f"Sent to {wording.listing(recipients)}.")
