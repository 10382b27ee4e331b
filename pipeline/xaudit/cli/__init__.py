"""The commands. Each imports the heavy libraries late, so that help and errors come at once."""

import gc
import os

import typer

from xaudit.cli import auditing, housekeeping, reviewing

app = typer.Typer(
    help="From one YAML file to a model audit report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    auditing.run, auditing.demo, auditing.init, auditing.validate, reviewing.explain,
    reviewing.compare, reviewing.sign, reviewing.verify, reviewing.reproduce, reviewing.render,
    reviewing.send, housekeeping.schema,
):  # fmt: skip
    app.command()(command)
app.add_typer(housekeeping.cache, name="cache")
app.callback()(housekeeping.version_option)


def main() -> None:
    # Importing the libraries makes many lasting objects, which collections only revisit.
    gc.set_threshold(1_000_000)
    # Every stage limits it to one thread anyway, and its spare ones spin as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="xaudit")
    finally:
        gc.freeze()
