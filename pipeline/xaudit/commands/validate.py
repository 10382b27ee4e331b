"""`xaudit validate`: takes the first steps of an audit, and stops before anything is fitted."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from xaudit.commands.run import idle_settings, opening, reading
from xaudit.commands.shared import querying
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.wording import count


def validate(config_file: Path, overrides: Sequence[str]) -> str:
    """Check a config against its data, try its loaded models, and return a line for the terminal.

    Whatever would stop an audit at these steps raises a ConfigError or a DataError.
    """
    source = Source.open(config_file, overrides)
    engine = Engine()  # It has no cache, so nothing is written.
    with TemporaryDirectory() as scratch:
        querying.fetch(source, Path(scratch))
        inputs = opening.open_inputs(source, engine)
        idle_settings.refuse(source, inputs.config)
        workspace, _ = reading.read(inputs, engine)
    reading.try_loaded_models(inputs, workspace)
    data = workspace.data
    rows = count(data.rows, "row")
    features = count(len(data.features), "feature")
    models = count(len(inputs.config.models), "model")
    return f"{config_file} is valid: {data.task}, {rows}, {features}, {models}."
