"""Rows whose ICE curve goes against a declared direction."""

from collections.abc import Mapping

import numpy as np

from xaudit.evidence.bins import Clusters
from xaudit.evidence.screening import share_of
from xaudit.explain import grids
from xaudit.explain.subject import Subject
from xaudit.models.predictor import Edit
from xaudit.results.evidence import Monotone, Violation

_POINTS, _BUDGET = 20, 1_000_000
_TOLERANCE = 0.01  # in probability, or in standard deviations of a regression's predictions


def measure(subject: Subject, directions: Mapping[str, str], output: int) -> Monotone:
    data, test, found = subject.data, subject.test, {}
    most = subject.predictor.affordable_rows(len(test), _POINTS * len(directions), _BUDGET)
    rows = subject.sampled_test(most, "monotone")
    tolerance = _TOLERANCE * (1 if data.classes else subject.spread)
    for name, direction in directions.items():
        at = data.names.index(name)
        points = grids.build(data.columns[at], test.distribution(at), _POINTS).points
        against = np.zeros(len(rows))
        if len(points := points[~np.isnan(points)]):
            curves = next(subject.predictor.what_if(rows.X, [Edit.grid([at], points)]))[..., output]
            rising = curves if direction == "increasing" else -curves
            against = (np.maximum.accumulate(rising) - rising).max(axis=0)
        broken = against > max(tolerance, 1e-12)
        found[name] = Violation(
            direction=direction,
            share=share_of(broken, Clusters(rows)),
            rows=broken.sum(),
            probed_rows=len(rows),
            tolerance=tolerance,
            largest=against.max(),
        )
    return Monotone(features=found)
