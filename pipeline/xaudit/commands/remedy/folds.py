"""Splits the rows outside the test set into folds, each of which is the data of a small audit.

The search for remedies tries many models. If it looked at the test set, it would tune them to
that test, and the final audit would flatter the winner.
"""

from dataclasses import replace

import numpy as np

from xaudit.data.preparing import split
from xaudit.data.preparing.parts import describe_parts
from xaudit.data.rows import TEST, TRAIN, VALIDATION
from xaudit.data.workspace import Workspace

FOLDS = 3
# The rows that a fold fits on are split into this many inner folds. The last of them is held out as
# validation rows, to select parameters and thresholds.
_INNER_FOLDS = 4
_ADVICE = "remedies need more rows outside the test set"


def fold_workspaces(space: Workspace) -> list[Workspace]:
    """Return a workspace for each fold, in which that fold plays the part of the test set.

    The other folds are its train and validation rows. Like the audit's own split, the folds keep
    groups whole and time in order.
    """
    data = space.data
    pool = space.part(*space.training_parts)
    workspaces = []
    folds = split.class_folds(data, pool, FOLDS, space.seed, _ADVICE)
    for number, (is_fitted, is_scored) in enumerate(folds):
        fitted_rows = pool.take(is_fitted)
        inner_folds = split.class_folds(data, fitted_rows, _INNER_FOLDS, space.seed, _ADVICE)
        _, is_validation = inner_folds[-1]  # With a split by time, the last fold is the latest.
        part = np.full(len(pool), TEST, np.int8)
        part[is_fitted] = np.where(is_validation, VALIDATION, TRAIN)
        # With a split by time, the rows after the scored ones are in neither mask.
        rows = replace(pool, part=part).take(is_fitted | is_scored)
        parts = describe_parts(rows, len(data.classes), None)
        fold_data = data.model_copy(update={"parts": parts})
        cache_key = f"{space.cache_key} fold {number}"
        workspaces.append(Workspace(cache_key, fold_data, rows, space.seed, space.threads))
    return workspaces
