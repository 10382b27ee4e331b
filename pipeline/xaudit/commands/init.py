"""`xaudit init`: writes a first config for a data file, with comments on what to decide next.

The data is read as an audit would read it, so the comments can say how each column was understood.
The config is filled into text templates, since a YAML library would not write comments.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from xaudit.analysis.schema.config import Config
from xaudit.checks.fairness.traits import named_like_traits
from xaudit.commands.run import opening, reading
from xaudit.commands.shared.printable import printable_line
from xaudit.core.config.fields import fold
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, StorageError
from xaudit.data.columns.amounts import look_like_counts
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.reading import files
from xaudit.data.records import DataSummary
from xaudit.data.settings import Data

_LOADED_MODEL_NAME = "live"
_COMMENTS_ON_COUNT_KEYS = {
    "distribution": "the target looks like counts; remove this if it holds classes",
    "exposure": "what each count is a total over, such as years",
}
_CONFIG_TEMPLATE = """\
# Run it with: xaudit run {file}
name: {name}

data:
  path: {path}  # relative to this file
  target: {target}  # {task}
{data_keys}  # drop: []  # columns that would not be known at the time of the prediction
  # id: COLUMN  # names rows, and keeps each in its part when the file grows
  # weight: COLUMN
  # missing: ['-999']  # further spellings of "missing"
  # types: {{COLUMN: categorical}}  # or numeric, boolean, date
  # How the columns were read:
{column_notes}

{models}
{general_keys}# about: {{owner: NAME, purpose: TEXT, limits: TEXT}}
# explain:
#   counterfactuals: {{immutable: [COLUMN]}}
# checks:
#   protected: {protected}
#   monotone: {{COLUMN: decreasing}}
"""
_TRAINED_MODELS = """\
split:
  method: random  # if rows of one customer or day belong together: group or time, with `column`

models:
  lightgbm:
    type: lightgbm
    params: {n_estimators: 500, learning_rate: 0.05}
    grid: {num_leaves: [7, 31]}
    early_stopping: 30
  linear: {type: linear}
  tree: {type: tree, params: {max_leaf_nodes: 12, min_samples_leaf: 0.01}}
  # live: {path: model.joblib}  # the model in production, audited as it is
"""
_LOADED_MODEL_TEMPLATE = """\
split:
  test: 1  # every row is tested, so the model should have been fitted on none of them

models:
  {name}:
{settings}    # logged: COLUMN  # the scores that production logged, to show that this is that model
    # python: PATH  # the interpreter that it runs in, if it needs other versions
"""


def write_config(
    data_file: Path, target: str, out: Path, overrides: Sequence[str], model_file: Path | None
) -> None:
    """Write a config to `out` that trains models on the data, or that audits `model_file` on it."""
    if out.exists():
        raise ConfigError(f"{out} exists already. Choose another --out.")
    engine = Engine()
    tree: dict[str, Any] = {"data": {"path": data_file, "target": target}}
    if model_file:
        tree["split"] = {"test": 1}
        tree["models"] = {_LOADED_MODEL_NAME: {"path": model_file}}
    inputs = opening.open_inputs(Source.open(tree, overrides), engine)

    # A loaded model decides what its target is. For it, these keys are only offered as comments.
    count_keys = _keys_for_counts(inputs.config.data)
    if count_keys and not model_file:
        tree["data"] |= count_keys
        inputs = opening.open_inputs(Source.open(tree, overrides), engine)

    workspace, _ = reading.read(inputs, engine)
    data = workspace.data
    models = _TRAINED_MODELS
    if model_file:
        reading.try_loaded_models(inputs, workspace)
        models = _loaded_model_section(inputs.config, _relative_path(model_file, out))
    text = _CONFIG_TEMPLATE.format(
        file=printable_line(out.name),
        name=_as_yaml(data_file.name.split(".")[0]),
        path=_as_yaml(_relative_path(data_file, out)),
        target=_as_yaml(data.target),
        task=data.task,
        data_keys="".join(_data_lines(inputs.config.data, data, count_keys)),
        column_notes="\n".join(_column_notes(data)),
        models=models,
        protected=_protected_columns(data),
        general_keys="".join(_general_lines(data)),
    )
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise StorageError(f"Cannot write {out}: {error.strerror}.") from None


def _keys_for_counts(settings: Data) -> dict[str, str]:
    """Return the keys of `data` to suggest if the target looks like counts, and otherwise none.

    Nothing is suggested if an override has already said what kind of target it is.
    """
    if settings.task or settings.of_amounts or settings.target in settings.types:
        return {}
    table = files.read(settings.path, settings)
    target = ColumnTyper(table, settings).read(settings.target, None)
    if target.feature.kind != "numeric" or not look_like_counts(target.values):
        return {}
    for name in table.columns:
        if fold(name) == "exposure" and name != settings.target:
            return {"distribution": "poisson", "exposure": name}
    return {"distribution": "poisson"}


def _loaded_model_section(config: Config, model_path: str) -> str:
    """Return the sections `split` and `models` for a loaded model, with any overridden keys."""
    settings = config.models[_LOADED_MODEL_NAME].model_dump(mode="json", exclude_defaults=True)
    settings["path"] = model_path
    lines = [f"    {key}: {_as_yaml(value)}\n" for key, value in settings.items()]
    return _LOADED_MODEL_TEMPLATE.format(name=_LOADED_MODEL_NAME, settings="".join(lines))


def _data_lines(settings: Data, data: DataSummary, count_keys: dict[str, str]) -> Iterator[str]:
    """Yield the lines of `data` after its path and target.

    A key that was used to read the data is written out. One that is only suggested is a comment.
    """
    used = settings.model_dump(mode="json", exclude_defaults=True, exclude={"path", "target"})
    if data.task == "binary":
        used["positive"] = data.classes[1]
    for key, value in (count_keys | used).items():
        line = f"{key}: {_as_yaml(value)}"
        if key not in used:
            line = f"# {line}"
        if key in count_keys:
            line += f"  # {_COMMENTS_ON_COUNT_KEYS[key]}"
        yield f"  {line}\n"
    if count_keys and "exposure" not in count_keys:
        yield f"  # exposure: COLUMN  # {_COMMENTS_ON_COUNT_KEYS['exposure']}\n"


def _column_notes(data: DataSummary) -> Iterator[str]:
    """Yield a comment for each decision on how to read a column other than the target."""
    for decision in data.decisions:
        if decision.column != data.target:
            yield "  #   " + printable_line(f"{decision.column}: {decision.text}")


def _general_lines(data: DataSummary) -> Iterator[str]:
    """Yield the top-level keys that this data calls for."""
    if data.task == "binary":
        either = printable_line(" or ".join(_as_yaml(label) for label in data.classes))
        yield f"# adverse: CLASS  # {either}, whichever goes against the person; notices need it\n"
    elif data.classes:
        yield "# adverse: CLASS  # the unfavourable one, for fairness and reasons\n"


def _protected_columns(data: DataSummary) -> str:
    """Return what to propose for `checks.protected`: the features that are named like traits."""
    names = named_like_traits(data.names)
    if not names:
        return "[COLUMN]"
    return printable_line(_as_yaml(names)) + "  # these look protected; add them to data.drop too"


def _relative_path(path: Path, config_file: Path) -> str:
    """Return a path as a config must give it, which is relative to the config's own folder."""
    return os.path.relpath(path.absolute(), config_file.absolute().parent)


def _as_yaml(value: object) -> str:
    """Return a value as YAML on one line. JSON is valid YAML, and quotes every text."""
    return json.dumps(value, ensure_ascii=False)
