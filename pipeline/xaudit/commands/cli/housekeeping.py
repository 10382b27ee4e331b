"""cache, schema and --version."""

import json
from importlib import metadata
from typing import Annotated, Literal

import typer

from xaudit.commands.cli.terminal import CacheFolder, StrictCommand, command, say

cache = typer.Typer(help="Look at the stage cache, or shrink it.", no_args_is_help=True)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"xaudit {metadata.version('xaudit')}")
        raise typer.Exit


def version_option(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


@cache.command(cls=StrictCommand)
@command
def info(folder: CacheFolder = None) -> None:
    """Show where the cache is, and its size."""
    from xaudit.core.store.cache import Cache

    store = Cache.at(folder)
    usage = store.usage()
    say(f"{store.folder}: {usage.entries:,} entries, {usage.size / 1e6:,.1f} MB")


@cache.command(cls=StrictCommand)
@command
def prune(
    folder: CacheFolder = None,
    max_gb: Annotated[
        float | None, typer.Option(min=0, help="Keep the newest up to this size.")
    ] = None,
    days: Annotated[
        float | None, typer.Option(min=0, help="Keep what was used this recently.")
    ] = None,
) -> None:
    """Remove entries: all of them, unless told what to keep. Safe during a run."""
    from xaudit.core.store.cache import Cache

    unlimited = float("inf")
    size = max_gb * 1e9 if max_gb is not None else 0 if days is None else unlimited
    removed = Cache.at(folder).prune(size, unlimited if days is None else days)
    say(f"Removed {removed.entries:,} entries, {removed.size / 1e6:,.1f} MB")


@command
def schema(
    of: Annotated[Literal["config", "results", "manifest"], typer.Argument(help="Which file.")],
) -> None:
    """Print the JSON Schema of a config, results.json or manifest.json."""
    from xaudit.analysis.schema.manifest import Manifest
    from xaudit.runs.formats import Config, Results

    if of == "config":
        described = Config.model_json_schema()
    else:
        described = (Results if of == "results" else Manifest).model_json_schema(
            mode="serialization"
        )
    say(json.dumps(described, indent=1))
