"""Individual conditional expectation: partial dependence before it is averaged."""

import numpy as np

from xaudit.analysis import grids, sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.explainers.effects import averages
from xaudit.explainers.effects.records import Ice, IceCurves, IceSettings
from xaudit.models.predictor import USUAL_BUDGET, Edit

_SPREAD_ROWS = 500


def explain(subject: ModelUnderAudit, settings: IceSettings) -> Ice:
    data, test, predictor = subject.data, subject.test, subject.predictor
    shown = [row for row in settings.positions if row < len(test)]
    every = {
        at: grids.build(data.columns[at], test.distribution(at), settings.points)
        for at in data.free
    }
    varied = {at: grid for at, grid in every.items() if len(grid.points) > 1}
    points = sum(len(grid.points) for grid in varied.values())
    edits = [Edit.grid([at], grid.points) for at, grid in varied.items()]
    if sampling.is_cheap(subject, min(_SPREAD_ROWS, len(test)), points, USUAL_BUDGET):
        others = subject.sampled_test(_SPREAD_ROWS, "ice")
        found = predictor.what_if(np.concatenate([test.X[shown], others.X]), edits)
    else:
        most = predictor.affordable_rows(sampling.FIRST_ROWS, points, USUAL_BUDGET)
        others = test.take(first := sampling.order(subject)[:most])
        found = (
            np.hstack([own, averages.shared_curves(subject, edit, first)])
            for edit, own in zip(edits, predictor.what_if(test.X[shown], edits))
        )
    features = {}
    for (at, grid), curves in zip(varied.items(), found):
        sampled = curves[:, len(shown) :]
        centred = sampled - np.average(sampled, axis=0, weights=grid.shares)
        variance = arrays.weighted_sd(centred.swapaxes(0, 1), others.weights) ** 2
        between = np.average(variance, axis=0, weights=grid.shares)
        total = np.average(centred**2, axis=(0, 1), weights=np.outer(grid.shares, others.weights))
        moves = total > (1e-9 * subject.spread) ** 2 + 1e-28
        features[data.names[at]] = IceCurves(
            values=grid.values,
            curves=curves[:, : len(shown)].swapaxes(0, 1),
            own=[grid.feature.value(code) for code in test.X[shown, at]],
            spread=np.sqrt(between),
            interaction_share=np.divide(between, total, out=np.zeros_like(total), where=moves),
        )
    return Ice(
        path=predictor.path,
        rows=shown,
        predictions=subject.predictions[shown],
        spread_rows=len(others),
        features=features,
    )
