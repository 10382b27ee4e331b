"""The command line of `monitor` and `overview`, which follow models after their audits.

A docstring here is the command's help. Each command imports its work late, to keep `--help` quick.
"""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xaudit.commands import api
from xaudit.commands.cli import options
from xaudit.commands.cli.outcome import SENT_LATER, Outcome, attempt, output_set_aside
from xaudit.commands.cli.terminal import command, echo, echo_error, showing_progress
from xaudit.commands.shared.exit_codes import ExitCode
from xaudit.core.errors import ConfigError, naming_system_errors
from xaudit.core.process import workers

if TYPE_CHECKING:
    from xaudit.commands.portfolio.steps import PortfolioOutcome


@command
def monitor(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="An audit's folder, or a portfolio's YAML file.")
    ],
    data: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The new rows: a file, a folder or a pattern. By default the audit's query.",
        ),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Ids and outcomes for rows that were monitored before. Or sql: and a query.",
        ),
    ] = None,
    out: options.NewRunFolder = None,
    history: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where earlier runs are. By default beside --out."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="For a portfolio: what {period} stands for, as 2027-03.")
    ] = None,
    model: options.ModelName = None,
    fail_on: options.FailOn = None,
    overrides: options.Overrides = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
    as_json: options.AsJson = False,
) -> int:
    """Score new rows with an audit's model, and compare them with that audit."""
    is_portfolio = not run.is_dir() and (run.is_file() or run.suffix.lower() in (".yaml", ".yml"))
    if not is_portfolio:
        if period is not None:
            refusal = ConfigError("--period is for a portfolio's file. Rows have their own dates.")
            return Outcome.of_error("monitoring", refusal).report(as_json)
        work = partial(
            api.monitor,
            run,
            data,
            labels=labels,
            history=history,
            out=out,
            model=model,
            jobs=jobs,
            overrides=options.with_timeout(overrides, timeout),
            scheduler=scheduler,
        )
        return attempt(work, "monitoring", fail_on, as_json=as_json).report(as_json)

    from xaudit.commands.portfolio import settings, steps
    from xaudit.core.engine.scheduler import Engine

    try:
        flags = {"--data": data, "--labels": labels, "--history": history, "--model": model}
        for flag, value in flags.items():
            if value is not None:
                raise ConfigError(f"{flag} is for one audit. A portfolio's file says this itself.")
        portfolio = settings.read(run, overrides or (), out)
        with naming_system_errors(), output_set_aside(as_json), showing_progress() as progress:
            engine = Engine(jobs=workers(jobs), progress=progress, scheduler=scheduler)
            for_each = options.with_timeout(None, timeout)
            finished = steps.monitor_all(portfolio, run, period, for_each, engine)
    except Exception as error:
        return Outcome.of_error("monitoring", error).report(as_json)
    return _report_portfolio(finished, fail_on, as_json)


def _report_portfolio(finished: "PortfolioOutcome", fail_on: str | None, as_json: bool) -> int:
    """Print how a portfolio's job went, and return the highest of its exit codes."""
    from xaudit.commands.shared.summary import delivery_in_words

    outcomes = {
        name: Outcome.of_run("monitoring", ending, fail_on)
        if isinstance(ending, api.Run)
        else Outcome.of_error("monitoring", ending)
        for name, ending in finished.endings.items()
    }
    exit_codes = [outcome.exit_code for outcome in outcomes.values()]
    for name, outcome in outcomes.items():
        if not as_json:
            echo(f"== {name} ==\n{outcome.run.summary if outcome.run else 'incomplete'}")
        if outcome.error:
            echo_error(f"{name}: {outcome.error}")
    if finished.overview_failure:
        echo_error(f"The overview was not written. {finished.overview_failure}")
        exit_codes.append(ExitCode.FAILED)
    if finished.delivery.failure:
        echo_error(f"{finished.delivery.failure} {SENT_LATER}")
        exit_codes.append(ExitCode.UNDELIVERED)
    exit_code = int(max(exit_codes))
    if as_json:
        document = {
            "job": "portfolio",
            "period": finished.period,
            "verdict": finished.verdict,
            "exit_code": exit_code,
            "models": {name: outcome.as_json() for name, outcome in outcomes.items()},
            "overview": [str(path) for path in finished.overview],
            "undelivered": finished.delivery.failure,
        }
        echo(json.dumps(document))
    else:
        closing = [f"All models, {finished.period}: {finished.verdict}", *finished.overview]
        echo("\n  ".join(map(str, [*closing, *delivery_in_words(finished.delivery)])))
    return exit_code


@command
def overview(
    folder: Annotated[Path, typer.Argument(help="A folder with runs in it, at any depth.")],
    out: Annotated[
        Path,
        typer.Option(help="The file to write: a page, or else .json, or .prom for Prometheus."),
    ] = Path("overview.html"),
    days: Annotated[
        int, typer.Option(min=1, help="The age in days from which an audit is overdue.")
    ] = 365,
) -> None:
    """Write one page on all the models that have runs in a folder."""
    from xaudit.commands.overview.steps import write_overview

    echo("\n".join(write_overview(folder, out, days)))
