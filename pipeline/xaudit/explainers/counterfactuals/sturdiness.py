"""Measures whether a counterfactual still works for nearby values, and for refits of the model.

The cheapest change often lies just across one of the model's thresholds. It may stop working if the
person overshoots it or if any other number drifts a little, and another fit may not have that
threshold at all. A change *holds* if it still turns the decision. In a regression, it must bring
most of the wanted change.
"""

from collections.abc import Sequence

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.explainers.counterfactuals.problem import Changes, SearchProblem
from xaudit.explainers.counterfactuals.records import Counterfactual
from xaudit.models.predictor import Predictor

_NEARBY_DRAWS = 200
# In standard deviations, a changed number may go this much further, and any other drift this much.
_MAX_OVERSHOOT = 0.2
_MAX_DRIFT = 0.02
_MOST_MISSED_CHANGE = 0.3  # as a share of the change that a regression's goal asks for
# A sturdier change is sought with goals that are harder by these probabilities, or for a regression
# by these shares of its change.
_EXTRA_MARGINS = (0.05, 0.15)
_EXTRA_CHANGES = (0.25, 0.75)


def measured(
    problem: SearchProblem, changes: Changes, record: Counterfactual, refits: Sequence[Predictor]
) -> Counterfactual:
    """Return a change's record with the shares of nearby rows and of refits for which it holds."""
    subject = problem.space.subject
    slack = problem.space.settings.margin
    if not subject.data.classes:
        slack = _MOST_MISSED_CHANGE * float(problem.goal.shortfall(problem.prediction))

    def share_that_holds(predictions: np.ndarray) -> float:
        return float(np.mean(problem.goal.shortfall(predictions) <= slack))

    changed = problem.edited(changes)
    nearby = subject.predictor.predict_made_up(draw_nearby(subject, problem.x, changed))
    update = {"holds_nearby": share_that_holds(nearby)}
    if refits:
        both = np.array([problem.x, changed])
        before, after = np.stack([refit.predict(both) for refit in refits], axis=1)
        if not subject.data.classes:  # The goal is a change, from whatever each refit predicts.
            after += problem.prediction - before
        update["holds_in_refits"] = share_that_holds(after)
    return record.model_copy(update=update)


def extra_margins(problem: SearchProblem) -> list[float]:
    """Return by how much to make the goal harder, in turn, to find a sturdier change."""
    if problem.space.schema.classes:
        return list(_EXTRA_MARGINS)
    return [share * float(problem.goal.shortfall(problem.prediction)) for share in _EXTRA_CHANGES]


def draw_nearby(subject: ModelUnderAudit, original: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """Return random rows [draw, column] near the changed row [column]. Levels stay as they are."""
    generator = subject.generator("steady", original)
    nearby = np.tile(changed, (_NEARBY_DRAWS, 1))
    for column in subject.data.free:
        feature = subject.data.columns[column]
        training = subject.fitted.distribution(column)
        if feature.has_levels or len(training.values) < 2:
            continue
        if changed[column] > original[column]:
            moves = generator.uniform(0, _MAX_OVERSHOOT, _NEARBY_DRAWS)
        elif changed[column] < original[column]:
            moves = generator.uniform(-_MAX_OVERSHOOT, 0, _NEARBY_DRAWS)
        else:  # The number is unchanged, or fills in a missing value.
            moves = generator.uniform(-_MAX_DRIFT, _MAX_DRIFT, _NEARBY_DRAWS)
        standard_deviation = subject.distance.spreads[column]
        nearby[:, column] += (moves * standard_deviation).round(feature.decimals)
    return nearby
