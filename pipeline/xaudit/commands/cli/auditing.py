"""The command line of `run`, `demo`, `init` and `validate`, which start from a config or data.

A docstring here is the command's help. Each command imports its work late, to keep `--help` quick.
"""

from functools import partial
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from xaudit.commands import api
from xaudit.commands.cli import options
from xaudit.commands.cli.outcome import attempt
from xaudit.commands.cli.terminal import command, echo


@command
def run(
    configs: Annotated[
        list[Path], typer.Argument(metavar="CONFIG...", help="One or more config files, in YAML.")
    ],
    out: options.NewRunFolder = None,
    cache: options.CacheFolder = None,
    jobs: options.Jobs = None,
    overrides: options.Overrides = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Run only these explainers, as in --only shap,pdp.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Compute everything again, even what is cached.")
    ] = False,
    fail_on: options.FailOn = None,
    scheduler: options.Scheduler = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log the traceback of any stage that fails.")
    ] = False,
    timeout: options.Timeout = None,
    as_json: options.AsJson = False,
) -> int:
    """Audit the models of each config. If one config fails, the others still run."""
    explainers = []
    for comma_separated in only or ():
        explainers += [name.strip() for name in comma_separated.split(",")]
    exit_codes = []
    for config, folder in zip(configs, _run_folders(configs, out)):
        audit = partial(
            api.run,
            config,
            out=folder,
            cache=cache,
            jobs=jobs,
            overrides=options.with_timeout(overrides, timeout),
            only=explainers,
            force=force,
            scheduler=scheduler,
        )
        outcome = attempt(audit, "audit", fail_on, verbose=verbose, as_json=as_json)
        exit_codes.append(outcome.report(as_json))
    return max(exit_codes)


def _run_folders(configs: list[Path], out: Path | None) -> list[Path | None]:
    """Return each config's run folder, or None for the default.

    With several configs, `out` is the parent of their folders.
    """
    from xaudit.core.store.run_folder import file_stems

    if out is None or len(configs) == 1:
        return [out] * len(configs)
    return [out / stem for stem in file_stems(config.stem for config in configs)]


def demo(
    out: options.NewRunFolder = None, cache: options.CacheFolder = None, jobs: options.Jobs = None
) -> None:
    """Audit three credit-risk models on bundled data."""
    config = Path(str(resources.files("xaudit.configs") / "credit.yaml"))
    run([config], out=out, cache=cache, jobs=jobs)  # This call exits with the audit's exit code.


@command
def init(
    data: Annotated[Path, typer.Argument(help="The data file.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="The config to write.")] = Path("xaudit.yaml"),
    model: Annotated[Path | None, typer.Option(help="A fitted model to audit as it is.")] = None,
    overrides: options.Overrides = None,
) -> None:
    """Write a commented config for a data file."""
    from xaudit.commands.init import write_config

    write_config(data, target, out, overrides or (), model)
    echo(f"Wrote {out}. Next: xaudit run {out}")


@command
def validate(
    config: Annotated[Path, typer.Argument(help="The config file, in YAML.")],
    overrides: options.Overrides = None,
) -> None:
    """Check a config against its data, and try its loaded models. Nothing is fitted."""
    from xaudit.commands.validate import validate as validate_config

    echo(validate_config(config, overrides or ()))
