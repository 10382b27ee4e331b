"""Writes a first, commented config for a data file."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xaudit.commands.run import opening, reading
from xaudit.core.config.fields import fold
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, StorageError
from xaudit.data.columns.amounts import look_like_counts
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.reading import files
from xaudit.data.records import DataSummary
from xaudit.data.settings import Data

_FEW_ROWS = 2500
_COUNTS = {
    "distribution": "  # the target looks like counts; remove this if it holds classes",
    "exposure": "  # what each count is a total over, such as years",
}
_TEMPLATE = """\
# Run it with: xaudit run {file}
name: {name}

data:
  path: {path}  # relative to this file
  target: {target}  # {task}
{positive}  # drop: []  # columns that would not be known at the time of the prediction
  # id: COLUMN  # names rows, and keeps each in its part when the file grows
  # weight: COLUMN
  # missing: ['-999']  # further spellings of "missing"
  # types: {{COLUMN: categorical}}  # or numeric, boolean, date
  # How the columns were read:
{columns}

{models}
{choices}# about: {{owner: NAME, purpose: TEXT, limits: TEXT}}
# explain:
#   counterfactuals: {{immutable: [COLUMN]}}
# checks:
#   protected: [COLUMN]
#   monotone: {{COLUMN: decreasing}}
"""
_TRAINED = """\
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
_LOADED = """\
split:
  test: 1  # every row is tested, so the model should have been fitted on none of them

models:
  live:
{settings}    # logged: COLUMN  # the scores that production logged, to show that this is that model
    # python: PATH  # the interpreter that it runs in, if it needs other versions
"""


def write(
    data: Path, target: str, out: Path, overrides: list[str], model: Path | None = None
) -> None:
    if out.exists():
        raise ConfigError(f"{out} exists already. Choose another --out.")
    tree: dict[str, Any] = {"data": {"path": data, "target": target}}
    if model:
        tree |= {"split": {"test": 1}, "models": {"live": {"path": model}}}
    inputs = opening.open_inputs(Source.open(tree, overrides), Engine())
    hints = _for_counts(inputs.config.data)
    if hints and not model:
        tree["data"] |= hints
        inputs = opening.open_inputs(Source.open(tree, overrides), Engine())
    config, space, models = inputs.config, reading.read(inputs, Engine())[0], _TRAINED
    if model:
        reading.try_loaded_models(inputs, space)
        own = config.models["live"].model_dump(mode="json", exclude_defaults=True)
        own["path"] = os.path.relpath(model.absolute(), out.absolute().parent)
        models = _LOADED.format(
            settings="".join(f"    {k}: {_quoted(v)}\n" for k, v in own.items())
        )
    summary = space.data
    given = config.data.model_dump(mode="json", exclude_defaults=True, exclude={"path", "target"})
    if summary.task == "binary":
        given["positive"] = summary.classes[1]
    notes = [f"{d.column}: {d.text}" for d in summary.decisions if d.column != summary.target]
    text = _TEMPLATE.format(
        file=_comment(out.name),
        name=_quoted(data.name.split(".")[0]),
        path=_quoted(os.path.relpath(data.absolute(), out.absolute().parent)),
        target=_quoted(summary.target),
        task=summary.task,
        models=models,
        choices="".join(_choices(summary, trains=not model)),
        positive="".join(_data_lines(given, hints)),
        columns="\n".join(f"  #   {_comment(note)}" for note in notes),
    )
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise StorageError(f"Cannot write {out}: {error.strerror}.") from None


def _for_counts(options: Data) -> dict[str, str]:
    """The keys to suggest, if the target looks like counts and nothing says otherwise."""
    if options.task or options.of_amounts or options.target in options.types:
        return {}
    table = files.read(options.path, options)
    typed = ColumnTyper(table, options).read(options.target, None)
    if typed.feature.kind != "numeric" or not look_like_counts(typed.values):
        return {}
    named = [name for name in table.columns if fold(name) == "exposure" and name != options.target]
    return {"distribution": "poisson"} | ({"exposure": named[0]} if named else {})


def _data_lines(given: dict[str, Any], hints: dict[str, str]) -> Iterator[str]:
    for key, value in (hints | given).items():
        note = _COUNTS[key] if key in hints else ""
        yield f"  {'# ' * (key not in given)}{key}: {_quoted(value)}{note}\n"
    if hints and "exposure" not in hints:
        yield f"  # exposure: COLUMN{_COUNTS['exposure']}\n"


def _choices(data: DataSummary, trains: bool) -> Iterator[str]:
    if trains and data.rows < _FEW_ROWS:
        yield "selection: {method: cross_validation}  # one validation part would be too small\n"
    if data.task == "binary":
        either = _comment(" or ".join(map(_quoted, data.classes)))
        yield f"# adverse: CLASS  # {either}, whichever goes against the person; notices need it\n"
    elif data.classes:
        yield "# adverse: CLASS  # the unfavourable one, for fairness and reasons\n"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is valid YAML


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
