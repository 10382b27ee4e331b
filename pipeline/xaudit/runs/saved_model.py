"""A finished run's model, to score new rows with."""

from xaudit.errors import ConfigError, suggest
from xaudit.models.control import ControlRows
from xaudit.production.served import suffix_of
from xaudit.runs.folder import RunFolder
from xaudit.runs.migrate import models as old_models
from xaudit.store import hashing


def chosen(run: RunFolder, name: str | None) -> str:
    """By default the loaded one, or else the champion."""
    results = run.results
    if results.monitoring:
        raise ConfigError(f"{run.path} is a monitoring run. Give the audit that it was made from.")
    name = name or results.decisive[0]
    fitted = [known for known, found in results.models.items() if found.fit]
    if name not in fitted:
        raise ConfigError(f"--model: the run has no fitted model {name!r}. {suggest(name, fitted)}")
    return name


def content(run: RunFolder, name: str) -> bytes:
    """Empty for a column of scores."""
    model = run.results.models[name]
    assert model.fit is not None
    card, made_with = model.fit.card, run.manifest.versions.get("scikit-learn")
    if (
        suffix_of(card) == "joblib"
        and not (card.served and card.served.python)
        and made_with != hashing.versions().get("scikit-learn")
    ):
        raise ConfigError(
            f"The model is a pickle of scikit-learn {made_with}. Install that version to use it."
        )
    return run.read(f"models/{model.file}.{suffix_of(card)}") if card.can_predict else b""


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
