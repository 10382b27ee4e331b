"""The commands. Each imports the heavy libraries late, so that help and errors come at once."""

import typer

from xaudit.commands.cli import auditing, housekeeping, monitoring, reviewing, signing
from xaudit.commands.cli.terminal import StrictCommand
from xaudit.core import process

app = typer.Typer(
    help="From one YAML file to a model audit report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    auditing.run, auditing.demo, auditing.init, auditing.validate, monitoring.monitor,
    monitoring.overview, reviewing.explain,
    reviewing.compare, reviewing.remedy, signing.sign, signing.verify,
    reviewing.reproduce, reviewing.render,
    reviewing.send, housekeeping.schema,
):  # fmt: skip
    app.command(cls=StrictCommand)(command)
app.add_typer(housekeeping.cache, name="cache")
app.callback()(housekeeping.version_option)


def main() -> None:
    """Run the `xaudit` command."""
    process.mark_as_command_line()
    app(prog_name="xaudit")
