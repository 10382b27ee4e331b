"""Supplies what a run of format 1 did not store about its models."""

import numpy as np

from xaudit.data.rows import Rows
from xaudit.models.control import ControlRows
from xaudit.runs.migrate.old_run import OldRun
from xaudit.schema.cases import Cases
from xaudit.schema.results import Results

_MOST_CONTROL_ROWS = 500
_ROWS = "models/rows.npz"


def control_rows(run: OldRun, results: Results, name: str) -> ControlRows:
    """Return the rows of which a run of format 1 holds both the inputs and the predictions.

    These are the external test where the run stored it, and otherwise the explained rows.
    """
    model = results.models[name]
    test_X = Rows(**run.arrays(_ROWS)).of("test").X if _ROWS in run.files else None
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
