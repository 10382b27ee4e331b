"""What commands share: options, logging, and turning errors into sentences and exit codes."""

import functools
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer
from typer.core import TyperCommand

from xaudit.core.errors import (
    Aborted,
    DeliveryError,
    StorageError,
    XauditError,
    naming_system_errors,
)

if TYPE_CHECKING:
    from xaudit.core.engine.progress import Progress

Arguments = ParamSpec("Arguments")
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a config key.")
]
CacheFolder = Annotated[
    Path | None, typer.Option("--cache", help="By default $XAUDIT_CACHE, or ~/.cache/xaudit.")
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Workers; by default the cores, up to 8.")]
Model = Annotated[str | None, typer.Option(help="By default the loaded one, or the champion.")]
AllowedSigners = Annotated[Path | None, typer.Option(help="An OpenSSH allowed-signers file.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]


class StrictCommand(TyperCommand):
    """Refuses a repeated flag of which only the last value would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter in given:
            takes_one_value = not (parameter.multiple or getattr(parameter, "is_flag", False))
            if takes_one_value and given.count(parameter) > 1:
                ctx.fail(f"{parameter.opts[0]} is given more than once, and takes only one value.")
        return super().parse_args(ctx, args)


def say(text: str, error: bool = False) -> None:
    """Control characters in a user's names must not reach the terminal."""
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(shown.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def complain(error: XauditError) -> int:
    say(str(error), error=True)
    return (
        5
        if isinstance(error, DeliveryError)
        else 1
        if isinstance(error, StorageError | Aborted)
        else 2
    )


def command(function: Callable[Arguments, int | None]) -> Callable[Arguments, None]:
    """The function returns its exit code."""

    @functools.wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            with naming_system_errors():
                code = function(*args, **kwargs)
        except XauditError as error:
            code = complain(error)
        raise typer.Exit(code or 0)

    return guarded


@contextmanager
def watching(verbose: bool = False) -> Iterator["Progress"]:
    """A bar on a terminal; timestamped lines anywhere else."""
    from xaudit.core.engine import progress

    handler, log = logging.StreamHandler(sys.stderr), logging.getLogger("xaudit")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    try:
        if sys.stderr.isatty() and not verbose:
            with progress.bar() as bar:
                yield bar
        else:
            yield progress.Progress()
    finally:
        log.removeHandler(handler)
