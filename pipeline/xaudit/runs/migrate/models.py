"""Supplies what a run of format 1 did not store about its models.

A card describes a fitted model, and its `form` is "linear", "tree" or "other". A stamp is the
description that xaudit saves inside a model's file. Control rows are stored with their audited
predictions, to show later that the model still behaves the same.
"""

import json
from pathlib import Path

import numpy as np

from xaudit.analysis.schema.cases import Cases
from xaudit.analysis.schema.results import Results
from xaudit.core.store import hashing
from xaudit.data.rows import Rows
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD
from xaudit.models.control import ControlRows
from xaudit.runs.migrate.old_run import OldRun, Tree

_MOST_CONTROL_ROWS = 500
_ROWS = "models/rows.npz"


def add_forms(results: Tree, run: OldRun) -> None:
    """Give each model's card the form that the earliest runs did not record."""
    fits = [model.get("fit") for model in results["models"].values()]
    for fit in filter(None, [*fits, results.get("deployment")]):
        _add_form(fit["card"])


def _add_form(card: Tree) -> None:
    """Set a card's form from the name of its estimator's class, unless the card has a form."""
    if card.get("form"):
        return
    if card["estimator"].startswith(("Linear", "Logistic", "Ridge", "Lasso", "ElasticNet")):
        card["form"] = "linear"
    elif card["estimator"].startswith("DecisionTree"):
        card["form"] = "tree"
    else:
        card["form"] = "other"


def upgrade_stamp(stamp: Tree) -> None:
    """Edit the stamp of a saved model of format 1, in which 0.5 stood for no stated threshold."""
    card = stamp["card"]
    _add_form(card)
    if card.get("threshold") is not None:
        is_default = card["threshold"] == DEFAULT_THRESHOLD
        card["threshold_source"] = "default" if is_default else "model_file"


def stamp_from_run(content: bytes, path: Path) -> Tree | None:
    """Return a stamp of format 1 for a model file that was saved before files had stamps.

    The stamp is built from the results of the run in which the file lies, as RUN/models/FILE. It is
    None if the file is not part of a run, or if xaudit did not train the model.
    """
    run = path.parent.parent
    try:
        manifest = json.loads((run / "manifest.json").read_bytes())
        if manifest["hashes"][f"models/{path.name}"] != hashing.of_bytes(content):
            return None
        return _stamp_in(json.loads((run / "results.json").read_bytes()), path.stem)
    except (OSError, ValueError, KeyError, TypeError):  # The file does not lie in a run.
        return None


def _stamp_in(results: Tree, stem: str) -> Tree | None:
    """Return the stamp for the model file with this stem, or None if the user supplied it."""
    by_stem = {model["file"]: model for model in results["models"].values()}
    if stem in by_stem:
        model = by_stem[stem]
        card = model["fit"]["card"]
    else:  # The only other model file is the deployment model, a refit of the champion.
        model = results["models"][results["champion"]]
        card = results["deployment"]["card"]
    if model["type"] == "loaded":
        return None
    features = results["data"]["features"]
    return {
        "card": card | {"threshold": model["threshold"]},
        "classes": results["data"]["classes"],
        "kinds": {given["feature"]: features[given["feature"]]["kind"] for given in card["inputs"]},
    }


def control_rows(run: OldRun, results: Results, name: str) -> ControlRows:
    """Return the rows of which a run of format 1 holds both the inputs and the predictions.

    These are the external test where the run stored it, and otherwise the explained rows.
    """
    model = results.models[name]
    test_X = Rows.from_arrays(run.arrays(_ROWS)).of("test").X if _ROWS in run.files else None
    if test_X is not None and len(test_X):
        X = test_X[:_MOST_CONTROL_ROWS]
        predictions = run.arrays(f"models/{model.file}.test.npz")["predictions"][: len(X)]
    elif (explained := model.find(Cases)) and explained.cases:
        features = results.data.columns
        X = np.array([[f.code(case.values[f.name]) for f in features] for case in explained.cases])
        predictions = np.array([case.prediction for case in explained.cases])
    else:
        return ControlRows.none()
    return ControlRows(X, predictions, is_real=np.ones(len(X), bool))
