"""Reads a finished run's model, so that new rows can be scored with it.

A model's stamp is the description that xaudit saves inside the model's file. Its control rows are
stored with their audited predictions, to show later that the model still behaves the same.
"""

from pathlib import Path

from xaudit.core.errors import ConfigError, suggest
from xaudit.core.records import FORMAT
from xaudit.core.store import hashing
from xaudit.models.control import ControlRows
from xaudit.models.production import stamps
from xaudit.models.production.served import suffix_of
from xaudit.models.production.stamps import Stamp
from xaudit.runs.folder import RunFolder
from xaudit.runs.migrate import models as old_models


def choose_model(run: RunFolder, name: str | None) -> str:
    """Return `name` if it is a fitted model. By default, take a loaded model, or the champion."""
    results = run.results
    if results.monitoring:
        raise ConfigError(f"{run.path} is a monitoring run. Give the audit that it was made from.")
    name = name or results.decisive[0]
    fitted = [known for known, model in results.models.items() if model.fit]
    if name not in fitted:
        raise ConfigError(f"--model: the run has no fitted model {name!r}. {suggest(name, fitted)}")
    return name


def read_model_file(run: RunFolder, name: str) -> bytes:
    """Return the bytes of a model's file. They are empty for a column of scores."""
    model = run.results.models[name]
    assert model.fit is not None
    card = model.fit.card
    if not card.can_predict:
        return b""
    # A model that names its own Python interpreter is unpickled there, whatever is installed here.
    is_unpickled_here = suffix_of(card) == "joblib" and not (card.served and card.served.python)
    made_with = run.manifest.versions.get("scikit-learn")
    if is_unpickled_here and made_with != hashing.versions().get("scikit-learn"):
        raise ConfigError(
            f"The model is a pickle of scikit-learn {made_with}. Install that version to use it."
        )
    return run.read(f"models/{model.file}.{suffix_of(card)}")


def read_stamp(content: bytes, path: Path) -> Stamp | None:
    """Return the stamp of a model file that any version of xaudit saved, or else None."""
    tree = stamps.tree_in(content) or old_models.stamp_from_run(content, path)
    if tree is None:
        return None
    if "format" not in tree:  # The stamps of format 1 did not state their format.
        old_models.upgrade_stamp(tree)
    elif tree["format"] > FORMAT:
        raise ConfigError(f"{path} has format {tree['format']}. Upgrade xaudit to read it.")
    return Stamp.model_validate(tree)


def control_file(stem: str) -> str:
    """Return the name of the file that holds a model's control rows."""
    return f"models/{stem}.control.npz"


def control_rows(run: RunFolder, name: str) -> ControlRows:
    """Return the rows on which the model must repeat its audited predictions."""
    model = run.results.models[name]
    assert model.fit is not None
    card = model.fit.card
    if not card.can_predict:
        return ControlRows.none()
    if run.manifest.format == 1:
        control = old_models.control_rows(run.as_stored, run.results, name)
    else:
        control = ControlRows.from_arrays(run.arrays(control_file(model.file)))
    if not len(control.X) and card.served and card.served.path:
        raise ConfigError(
            f"The model reads files at {card.served.path}, and the run holds no rows that could "
            "show whether it has changed. Audit it again with `store_rows: true` and no mask."
        )
    return control
