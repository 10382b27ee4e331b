"""Supplies what a run of format 1 did not store. The run's own bytes are never changed."""

import numpy as np

from xaudit.data.rows import Rows
from xaudit.models.control import ControlRows
from xaudit.runs.folder import ROWS, RunFolder
from xaudit.schema.cases import Cases
from xaudit.schema.manifest import Manifest

_MOST_CONTROL_ROWS = 500


def saw_unnamed_rejection(manifest: Manifest) -> bool:
    """Return whether a monitoring run of format 1 found its audit rejected.

    Such a run does not list the sign-offs that it saw, but only words their outcome.
    """
    outcome = manifest.baseline_decision or ""
    return manifest.format == 1 and outcome.startswith("The audit was rejected")


def control_rows(run: RunFolder, name: str) -> ControlRows:
    """Return the rows of which a run of format 1 holds both the inputs and the predictions.

    These are the external test where the run stored it, and otherwise the explained rows.
    """
    model = run.results.models[name]
    test_X = Rows(**run.arrays(ROWS)).of("test").X if ROWS in run.manifest.hashes else None
    if test_X is not None and len(test_X):
        X = test_X[:_MOST_CONTROL_ROWS]
        predictions = run.arrays(f"models/{model.file}.test.npz")["predictions"][: len(X)]
    elif (explained := model.find(Cases)) and explained.cases:
        features = run.results.data.columns
        X = np.array([[f.code(case.values[f.name]) for f in features] for case in explained.cases])
        predictions = np.array([case.prediction for case in explained.cases])
    else:
        return ControlRows.none()
    return ControlRows(X, predictions, is_real=np.ones(len(X), bool))
