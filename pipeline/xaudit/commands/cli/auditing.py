"""The commands run, demo, init and validate."""

import traceback
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from xaudit.commands import api
from xaudit.commands.cli import running
from xaudit.commands.cli.running import FailOn, Out, Scheduler, Timeout
from xaudit.commands.cli.terminal import (
    CacheFolder,
    Jobs,
    Overrides,
    command,
    complain,
    say,
    watching,
)
from xaudit.core import wording
from xaudit.core.errors import XauditError


@command
def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="YAML files.")],
    out: Out = None,
    cache: CacheFolder = None,
    jobs: Jobs = None,
    overrides: Overrides = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Run just these explainers: shap,pdp.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Recompute what is cached.")] = False,
    fail_on: FailOn = None,
    scheduler: Scheduler = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log failed stages' tracebacks.")
    ] = False,
    timeout: Timeout = None,
) -> int:
    """Audit each config. One that fails does not stop the rest; the highest exit code wins."""
    from xaudit.core.store.run_folder import file_stems

    explainers = [name.strip() for entry in only or () for name in entry.split(",")]
    codes = []
    for config, stem in zip(configs, file_stems(config.stem for config in configs)):
        folder = out / stem if out and len(configs) > 1 else out
        try:
            with watching(verbose) as progress:
                finished = api.run(
                    config,
                    out=folder,
                    cache=cache,
                    jobs=jobs,
                    overrides=running.with_timeout(overrides, timeout),
                    only=explainers,
                    force=force,
                    scheduler=scheduler,
                    progress=progress,
                )
        except XauditError as error:
            codes.append(complain(error))
        except Exception:  # A fault in xaudit must not keep the other configs from running.
            say(f"{config}: unexpected error\n{traceback.format_exc()}", error=True)
            codes.append(1)
        else:
            codes.append(running.announce(finished, fail_on))
    return max(codes)


def demo(out: Out = None, cache: CacheFolder = None, jobs: Jobs = None) -> None:
    """Audit three credit-risk models on bundled data."""
    run([Path(str(resources.files("xaudit.configs") / "credit.yaml"))], out, cache, jobs)


@command
def init(
    data: Annotated[Path, typer.Argument(help="The data file.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="The config to write.")] = Path("xaudit.yaml"),
    model: Annotated[Path | None, typer.Option(help="A fitted model to audit as it is.")] = None,
    overrides: Overrides = None,
) -> None:
    """Write a commented config for a data file."""
    from xaudit.commands import init as write_config

    write_config.write(data, target, out, overrides or [], model)
    say(f"Wrote {out}. Next: xaudit run {out}")


@command
def validate(
    config: Annotated[Path, typer.Argument(help="A YAML file.")], overrides: Overrides = None
) -> None:
    """Check a config against its data, and try its loaded models. Nothing is fitted."""
    from xaudit.commands.run import idle_settings, opening, reading
    from xaudit.commands.shared import querying
    from xaudit.core.config.source import Source
    from xaudit.core.engine.scheduler import Engine

    source = Source.open(config, overrides or ())
    with TemporaryDirectory() as scratch:
        querying.fetch(source, Path(scratch))
        inputs = opening.open_inputs(source, Engine())
        idle_settings.refuse(source, inputs.config)
        space, _ = reading.read(inputs, Engine())
    reading.try_loaded_models(inputs, space)
    rows = wording.count(space.data.rows, "row")
    features = wording.count(len(space.data.features), "feature")
    models = wording.count(len(inputs.config.models), "model")
    say(f"{config} is valid: {space.data.task}, {rows}, {features}, {models}.")
