"""What-if curves: one row's prediction as one feature varies, and all others stay as they are.

They are shown beside the row's counterfactuals, so that the reader sees why a change works.
"""

import numpy as np

from xaudit.analysis import grids
from xaudit.explainers.counterfactuals.problem import Changes, SearchProblem
from xaudit.explainers.counterfactuals.records import WhatIf
from xaudit.models.predictor import Edit

_MAX_CURVES = 3
_MAX_POINTS = 60
_MAX_LEVELS = 10


def what_if_curves(problem: SearchProblem, counterfactuals: list[Changes]) -> list[WhatIf]:
    """Return the curves of the first few features that the row's counterfactuals change.

    Without a counterfactual, return the curves of the features that move the prediction most.
    Those of the features under `curves` in the settings come first.
    """
    suggested: Changes = {}  # each changed column's value in the first counterfactual that has it
    for changes in counterfactuals:
        for column, value in changes.items():
            suggested.setdefault(column, value)
    space = problem.space
    if suggested:
        curves = _curves(problem, list(suggested)[:_MAX_CURVES], suggested)
    else:
        curves = _curves(problem, space.mutable or space.schema.free, suggested)
        curves = sorted(curves, key=lambda curve: -np.ptp(curve.predictions))[:_MAX_CURVES]
    chosen = [space.schema.names.index(name) for name in dict.fromkeys(space.settings.curves)]
    others = [curve for curve in curves if curve.feature not in space.settings.curves]
    return [*_curves(problem, chosen, suggested), *others]


def _curves(problem: SearchProblem, columns: list[int], suggested: Changes) -> list[WhatIf]:
    """Return a curve for each column, which passes through the row's value and a suggested one."""
    space = problem.space
    goal = problem.goal
    points_by_column = {}
    for column in columns:
        feature = space.schema.columns[column]
        max_points = _MAX_LEVELS if feature.has_levels else _MAX_POINTS
        grid = grids.build(feature, space.real_rows.distribution(column), max_points)
        marked = [problem.x[column], suggested.get(column, problem.x[column])]
        points_by_column[column] = np.unique([*grid.points, *marked])

    edits = [Edit.grid([column], points) for column, points in points_by_column.items()]
    predictions_by_edit = problem.predictor.what_if(problem.x[None], edits)
    curves = []
    for column, predictions in zip(columns, predictions_by_edit):
        feature = space.schema.columns[column]
        curve = WhatIf(
            row=problem.row,
            feature=feature.name,
            output=goal.output,
            values=[feature.value(point) for point in points_by_column[column]],
            predictions=predictions[:, 0, goal.output],
            # A goal of leading the other classes has no fixed height that could be drawn.
            goal=[] if goal.is_lead else goal.finite_ends,
        )
        curves.append(curve)
    return curves
