"""How every command deals with the terminal: printing, progress, errors and exit codes."""

import functools
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ParamSpec, TextIO

import typer
from typer.core import TyperCommand

from xaudit.commands.shared.exit_codes import ExitCode
from xaudit.commands.shared.printable import printable_line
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


class StrictCommand(TyperCommand):
    """A command that refuses a repeated flag, of which Typer would keep only the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Fail on a repeated flag that takes one value, and otherwise parse as Typer does."""
        # The parser's third result lists a parameter once for each time that it was given.
        _, _, given_parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter in given_parameters:
            takes_one_value = not (parameter.multiple or getattr(parameter, "is_flag", False))
            if takes_one_value and given_parameters.count(parameter) > 1:
                ctx.fail(f"{parameter.opts[0]} is given more than once, and takes only one value.")
        return super().parse_args(ctx, args)


def command(function: Callable[Arguments, int | None]) -> Callable[Arguments, None]:
    """Decorate a command, so that it exits with the code that it returns, or with 0 for None.

    An error that is the user's to fix is printed as a sentence, without a traceback.
    """

    @functools.wraps(function)
    def run_and_exit(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            with naming_system_errors():
                exit_code = function(*args, **kwargs)
        except XauditError as error:
            echo_error(str(error))
            exit_code = exit_code_for(error)
        raise typer.Exit(int(exit_code or ExitCode.DONE))

    return run_and_exit


def exit_code_for(error: XauditError) -> ExitCode:
    """Return the exit code for an error's kind."""
    if isinstance(error, DeliveryError):
        return ExitCode.UNDELIVERED
    if isinstance(error, StorageError | Aborted):
        return ExitCode.FAILED
    return ExitCode.BAD_INPUT


def echo(text: str) -> None:
    """Print a text to standard output."""
    _print_safely(text, sys.stdout)


def echo_error(text: str) -> None:
    """Print a text to standard error."""
    _print_safely(text, sys.stderr)


def _print_safely(text: str, stream: TextIO) -> None:
    """Print a text without control characters, and with escapes for what the stream cannot encode.

    The text may quote names from the user's data, which must not be able to steer the terminal.
    """
    printable = "\n".join(printable_line(line) for line in text.split("\n"))
    encoding = stream.encoding or "utf-8"
    print(printable.encode(encoding, "backslashreplace").decode(encoding), file=stream)


@contextmanager
def showing_progress(verbose: bool = False) -> Iterator["Progress"]:
    """Log to standard error for the duration, and yield the object that stages report to.

    Progress is a bar on a terminal. Anywhere else, or if `verbose`, it is lines with timestamps.
    """
    from xaudit.core.engine import progress  # It loads pydantic, which `--help` does not need.

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    log = logging.getLogger("xaudit")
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
