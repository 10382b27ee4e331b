"""Measures how many rows go against a feature's declared direction.

A row's ICE (individual conditional expectation) curve is its prediction as one feature rises along
a grid and all others stay fixed. Its *step back* is the largest fall from any earlier point if the
curve should rise, or the largest rise if it should fall. Where no row steps back, the trees of a
tree model may prove that no row ever can.
"""

from collections.abc import Mapping

import numpy as np

from xaudit.analysis import grids
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.monotone.records import Monotone, Violation
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.models.predictor import Edit
from xaudit.models.trees.flat import in_class_order, is_provably_monotone

_GRID_POINTS = 20
_PREDICTION_BUDGET = 1_000_000
_MOST_STORED_CURVES = 5
# A step back within this tolerance is ignored. For probabilities it is an absolute difference, and
# for any other kind of prediction a share of the predictions' standard deviation.
_TOLERANCE = 0.01
_ROUNDING_ERROR = 1e-12
# These links turn the sum of the trees into the prediction without changing its direction.
_INCREASING_LINKS = ("identity", "sigmoid", "exp")


def measure(subject: ModelUnderAudit, directions: Mapping[str, str], output: int) -> Monotone:
    """Return, for each feature, how the ICE curves of some test rows go against its direction.

    `directions` has "increasing" or "decreasing" by feature, and `output` is the column of the
    predictions that they are about.
    """
    predictions_per_row = _GRID_POINTS * len(directions)
    most_rows = subject.predictor.affordable_rows(
        len(subject.test), predictions_per_row, _PREDICTION_BUDGET
    )
    rows = subject.sampled_test(most_rows, "monotone")
    violations = {
        name: _violation(subject, rows, name, direction, output)
        for name, direction in directions.items()
    }
    return Monotone(features=violations)


def _violation(
    subject: ModelUnderAudit, rows: Rows, name: str, direction: str, output: int
) -> Violation:
    """Return how far these rows' ICE curves along one feature step back."""
    data = subject.data
    position = data.names.index(name)
    feature = data.columns[position]
    grid = grids.build(feature, subject.test.distribution(position), _GRID_POINTS).points
    grid = grid[~np.isnan(grid)]  # A missing value has no place in the feature's order.
    if len(grid):
        predictions = next(subject.predictor.what_if(rows.X, [Edit.grid([position], grid)]))
        curves = predictions[..., output]  # [grid point, row]
        steps_back = _steps_back(curves, direction)
    else:  # The feature is missing in every test row.
        curves = np.empty((0, len(rows)))
        steps_back = np.zeros(len(rows))

    predicts_probabilities = data.classes and data.probabilities
    tolerance = _TOLERANCE if predicts_probabilities else _TOLERANCE * subject.spread
    violates = steps_back > max(tolerance, _ROUNDING_ERROR)
    stored_curves = min(violates.sum(), _MOST_STORED_CURVES)
    worst_rows = np.argsort(-steps_back, kind="stable")[:stored_curves]
    return Violation(
        direction=direction,
        share=Clusters(rows).mean(violates).share(),
        rows=violates.sum(),
        probed_rows=len(rows),
        tolerance=tolerance,
        largest=steps_back.max(),
        proven=not violates.any() and is_proven(subject, name, direction),
        values=[feature.value(point) for point in grid] if violates.any() else [],
        worst=list(curves.T[worst_rows]),
    )


def _steps_back(curves: np.ndarray, direction: str) -> np.ndarray:
    """Return each row's largest move against the direction. `curves` is [grid point, row]."""
    should_rise = curves if direction == "increasing" else -curves
    highest_so_far = np.maximum.accumulate(should_rise)
    return (highest_so_far - should_rise).max(axis=0)


def is_proven(subject: ModelUnderAudit, name: str, direction: str) -> bool:
    """Return whether every tree keeps the direction in a feature, so that the model always does.

    False means only that there is no such proof.
    """
    model = subject.model
    data = subject.data
    # On this path, the trees that were read from the model are verified to give its predictions.
    has_verified_trees = subject.predictor.path == "tree kernels"
    if model is None or model.takes_frames or not has_verified_trees:
        return False
    ensemble = model.library.trees(model.estimator)
    if not ensemble or ensemble.link not in _INCREASING_LINKS or len(data.outputs) > 1:
        return False

    trees = in_class_order(ensemble, model.card.class_order).trees
    sign = 1 if direction == "increasing" else -1
    moving_features = data.with_derived([name])  # the feature itself, and those derived from it
    for position, model_input in enumerate(model.card.inputs):
        if model_input.feature not in moving_features:
            continue
        is_the_feature = model_input.feature == name
        if is_the_feature and model_input.role == "missing":
            continue  # A flag for missing values stays as it is while the value rises.
        if not is_the_feature or model_input.role != "value":
            return False  # A derived or encoded input may move either way as the feature rises.
        if not all(is_provably_monotone(tree, position, sign) for tree in trees):
            return False
    return True
