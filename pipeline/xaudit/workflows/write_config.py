"""Writes a first, commented config for a data file."""

import json
import os
from pathlib import Path

from xaudit.config.source import Source
from xaudit.data import dataset
from xaudit.engine.scheduler import Engine
from xaudit.errors import ConfigError, StorageError
from xaudit.workflows.audit import opening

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

split:
  method: random  # if rows of one customer or day belong together: group or time, with `column`

models:
  lightgbm:
    type: lightgbm
    params: {{n_estimators: 500, learning_rate: 0.05}}
    grid: {{num_leaves: [7, 31]}}
    early_stopping: 30
  linear: {{type: linear}}
  tree: {{type: tree, params: {{max_leaf_nodes: 12, min_samples_leaf: 0.01}}}}
  # live: {{path: model.joblib}}  # the model in production, audited as it is

# about: {{owner: NAME, purpose: TEXT, limits: TEXT}}
# explain:
#   counterfactuals: {{immutable: [COLUMN]}}
# checks:
#   protected: [COLUMN]
#   monotone: {{COLUMN: decreasing}}
"""


def write(data: Path, target: str, out: Path, overrides: list[str]) -> None:
    if out.exists():
        raise ConfigError(f"{out} exists already. Choose another --out.")
    source = Source.open({"data": {"path": data, "target": target}}, overrides)
    config = opening.open_inputs(source, Engine()).config
    summary, _ = dataset.load(config.data, config.split, config.seed, True)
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
        positive="".join(f"  {key}: {_quoted(value)}\n" for key, value in given.items()),
        columns="\n".join(f"  #   {_comment(note)}" for note in notes),
    )
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise StorageError(f"Cannot write {out}: {error.strerror}.") from None


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is valid YAML


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
