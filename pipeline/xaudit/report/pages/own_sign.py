"""Gives points their own sign back, for the pages.

An audit takes a high score to speak for the positive class. Where a model's high scores speak for
the other class, as a credit scorecard's do, it therefore negates them, and stores them so. The
pages get a copy of the results in which every such number is negated again.
"""

from typing import Any

import numpy as np

from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.monitoring import FeatureMove
from xaudit.analysis.schema.periods import GradeOutcome, Period
from xaudit.analysis.schema.results import ModelResults, Results, WhatIfPrediction
from xaudit.checks.threshold.measure import Cut, CutOffs
from xaudit.core.records import Estimate, Record
from xaudit.explainers.coefficients.compute import Coefficients, Term
from xaudit.explainers.counterfactuals.records import Counterfactual, WhatIf
from xaudit.explainers.effects.records import Effect, EffectCurves, Ice, IceCurves, Surface
from xaudit.explainers.exemplars import Exemplar
from xaudit.explainers.lime.compute import LimeCase, LimeCondition
from xaudit.explainers.regions.records import Region
from xaudit.explainers.shap.records import Shap, ShapCase, ShapPoints
from xaudit.explainers.tables.grades import Grade, Grading
from xaudit.explainers.tables.stress import Scenario

# The fields that hold a score, or a signed change in one. An entry covers its subclasses too.
_SCORE_FIELDS: dict[type[Record], tuple[str, ...]] = {
    Case: ("prediction",),
    Coefficients: ("intercept",),
    Counterfactual: ("original_prediction", "prediction", "rounded_prediction"),
    Cut: ("threshold",),
    CutOffs: ("cheapest",),
    Effect: ("mean", "low", "high", "shapes"),
    EffectCurves: ("average",),
    Exemplar: ("prediction",),
    FeatureMove: ("contribution", "prediction"),
    Grade: ("up_to", "predicted"),
    GradeOutcome: ("predicted",),
    Grading: ("edges",),
    Ice: ("predictions",),
    IceCurves: ("curves",),
    LimeCase: ("intercept", "local_prediction"),
    LimeCondition: ("weight", "slope"),
    ModelResults: ("threshold",),
    Period: ("predicted",),
    Region: ("mean",),
    Scenario: ("mean_before", "mean_after"),
    Shap: ("base", "base_prediction"),
    ShapCase: ("contributions", "total"),
    ShapPoints: ("shap",),
    Surface: ("mean",),
    Term: ("coefficient", "standardised"),
    WhatIf: ("predictions", "goal"),
    WhatIfPrediction: ("prediction",),
}
_OPPOSITE_SHAPES = {"rising": "falling", "falling": "rising"}


def in_results(results: Results) -> Results:
    """Return the results with the scores of each negated model as that model gives them."""
    models = {
        name: restored(model) if results.data_for(model).is_negated else model
        for name, model in results.models.items()
    }
    return results.model_copy(update={"models": models})


def restored(value: Any) -> Any:
    """Return a copy of a record, or of any value within one, with every score negated."""
    if isinstance(value, list | tuple):
        return type(value)(map(restored, value))
    if isinstance(value, dict):
        return {key: restored(item) for key, item in value.items()}
    if not isinstance(value, Record):
        return value
    score_fields = {name for kind in type(value).__mro__ for name in _SCORE_FIELDS.get(kind, ())}
    fields = {
        name: _negated(item) if name in score_fields else restored(item)
        for name, item in value.fields()
    }
    if isinstance(value, Effect):
        fields["low"], fields["high"] = fields["high"], fields["low"]
    return value.rebuilt_from(fields)


def _negated(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_negated, value))
    if isinstance(value, Estimate):
        return Estimate(value=0 - value.value, low=0 - value.high, high=0 - value.low)
    if isinstance(value, float | np.ndarray):
        return 0 - value  # Unlike `-value`, this never gives -0.0.
    return _OPPOSITE_SHAPES.get(value, value)
