"""The command line: each command's flags, what it prints, and its exit code.

A command here is a function whose docstring and annotations Typer turns into its help. It imports
the module that does the work only when it is called. So `--help` and a mistyped flag are answered
at once, and no command loads the libraries of another.
"""

from collections.abc import Callable

import typer

from xaudit.commands.cli import auditing, housekeeping, monitoring, reviewing, signing
from xaudit.commands.cli.terminal import StrictCommand
from xaudit.core import process
from xaudit.core.store import user_folders

# `xaudit --help` lists the commands in this order.
_COMMANDS: list[Callable[..., None]] = [
    auditing.run,
    auditing.demo,
    auditing.init,
    auditing.validate,
    monitoring.monitor,
    monitoring.overview,
    reviewing.explain,
    reviewing.compare,
    reviewing.remedy,
    signing.sign,
    signing.verify,
    reviewing.reproduce,
    reviewing.render,
    reviewing.send,
    housekeeping.schema,
]

app = typer.Typer(
    help="Audit a model for tabular data, explain it, and monitor it. Start with `xaudit init`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in _COMMANDS:
    app.command(cls=StrictCommand)(_command)
app.add_typer(housekeeping.cache, name="cache")
app.callback()(housekeeping.declare_version_flag)


def main() -> None:
    """Run the `xaudit` command, and exit the process with its exit code."""
    process.mark_as_command_line()
    user_folders.redirect_libraries()
    app(prog_name="xaudit")
