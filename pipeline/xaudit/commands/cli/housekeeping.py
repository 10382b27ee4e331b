"""The command line of `cache`, `schema` and `--version`.

A docstring here is the command's help. Each command imports its work late, to keep `--help` quick.
"""

import json
import math
from importlib import metadata
from typing import Annotated, Literal

import typer

from xaudit.commands.cli import options
from xaudit.commands.cli.terminal import StrictCommand, command, echo

_BYTES_PER_MB = 1e6
_BYTES_PER_GB = 1e9

cache = typer.Typer(help="Look at the stage cache, or shrink it.", no_args_is_help=True)


@cache.command(cls=StrictCommand)
@command
def info(folder: options.CacheFolder = None) -> None:
    """Show where the cache is, and its size."""
    from xaudit.core.store.cache import Cache

    stage_cache = Cache.at(folder)
    usage = stage_cache.usage()
    echo(f"{stage_cache.folder}: {usage.entries:,} entries, {usage.size / _BYTES_PER_MB:,.1f} MB")


@cache.command(cls=StrictCommand)
@command
def prune(
    folder: options.CacheFolder = None,
    max_gb: Annotated[
        float | None,
        typer.Option(min=0, help="Keep the most recently used entries, up to this many gigabytes."),
    ] = None,
    days: Annotated[
        float | None,
        typer.Option(min=0, help="Keep the entries that were used within this many days."),
    ] = None,
) -> None:
    """Empty the cache, or shrink it to what you ask to keep. This is safe during a run."""
    from xaudit.core.store.cache import Cache

    if max_gb is None and days is None:
        max_gb = 0
    max_bytes = math.inf if max_gb is None else max_gb * _BYTES_PER_GB
    max_days = math.inf if days is None else days
    removed = Cache.at(folder).prune(max_bytes, max_days)
    echo(f"Removed {removed.entries:,} entries, {removed.size / _BYTES_PER_MB:,.1f} MB")


@command
def schema(
    of: Annotated[
        Literal["config", "results", "manifest"],
        typer.Argument(help="The file whose schema to print."),
    ],
) -> None:
    """Print the JSON Schema of a config, results.json or manifest.json."""
    from xaudit.analysis.schema.manifest import Manifest
    from xaudit.runs.formats import Config, Results

    # A config's schema says what xaudit reads, and the other two say what it writes.
    if of == "config":
        json_schema = Config.model_json_schema()
    elif of == "results":
        json_schema = Results.model_json_schema(mode="serialization")
    else:
        json_schema = Manifest.model_json_schema(mode="serialization")
    echo(json.dumps(json_schema, indent=1))


def _print_version(is_asked_for: bool) -> None:
    """Print the version and exit, if --version was given."""
    if is_asked_for:
        echo(f"xaudit {metadata.version('xaudit')}")
        raise typer.Exit


def declare_version_flag(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Do nothing. Typer takes the flags of `xaudit` itself from this function's parameters."""
