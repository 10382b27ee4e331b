"""Measures how far the curves, their ranks and the decisions depend on the chance of the fit.

A band from resampling the test set says how well the curve of *this* model is known. Another
sample of training rows would have given another model, and that usually matters more.
"""

import numpy as np

from xaudit.analysis import refitting
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.explainers.effects.records import PartialDependence, Stability
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Z95
from xaudit.models.predictor import Edit
from xaudit.models.refits import Recipe

_MOST_ROWS = 300  # The refits' curves all use the same rows, so few show how they differ.


def explain(subject: ModelUnderAudit, recipe: Recipe, pdp: PartialDependence) -> Stability:
    """Return the spread over refits of the curves in `pdp`, of their ranks, and of decisions."""
    data = subject.data
    predictors = refitting.on_resamples(subject, recipe)
    rows = subject.sampled_test(_MOST_ROWS, "stability")
    shares = rows.weights / rows.weights.sum()
    edits = [
        Edit.grid(
            [data.names.index(name)],
            np.array([data.features[name].code(value) for value in effect.values]),
        )
        for name, effect in pdp.effects.items()
    ]
    by_refit = [
        [shares @ predictions for predictions in predictor.what_if(rows.X, edits)]
        for predictor in predictors
    ]
    half_widths = {}
    sizes = []
    for (name, effect), curves in zip(pdp.effects.items(), map(np.array, zip(*by_refit))):
        half_widths[name] = Z95 * curves.std(axis=0, ddof=1)
        sizes.append(arrays.weighted_sd(curves.swapaxes(0, 1), effect.mass).mean(axis=-1))
    # A curve's rank is one more than the number of curves that are larger, as [feature, refit].
    by_feature = np.reshape(sizes, (len(sizes), len(predictors)))
    ranks = 1 + np.array([(by_feature > size).sum(axis=0) for size in by_feature])

    flipped = None
    if data.classes:
        test = subject.test
        decisions = [
            decide(predictor.predict(test.X), subject.threshold) for predictor in predictors
        ]
        flipped = np.average(np.mean(decisions != subject.decisions, axis=0), weights=test.weights)
    return Stability(
        path=predictors[0].path,
        refits=len(predictors),
        half_widths=half_widths,
        ranks={name: (int(own.min()), int(own.max())) for name, own in zip(pdp.effects, ranks)},
        flipped=flipped,
    )
