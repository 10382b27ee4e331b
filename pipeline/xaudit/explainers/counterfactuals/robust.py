"""Counterfactuals that a person can count on: they hold for nearby values too."""

import math
from dataclasses import replace

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays, wording
from xaudit.data.parsing.user_values import parse_value
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.records import Counterfactual, CounterfactualSettings
from xaudit.metrics.by_row import decide

_MARGINS = (0.05, 0.1, 0.2)  # tried in turn, after the configured one
_DRAWS, _HOLDS = 200, 0.95
_FURTHER, _WOBBLE = 0.2, 0.02  # in SDs: past a changed number, and around any other


def find_changes(
    subject: ModelUnderAudit, settings: CounterfactualSettings, adverse: int
) -> dict[int, list[Counterfactual]]:
    """Return steady changes in readable numbers, by row that gets the adverse decision.

    None of them asks for a value to be left out.
    """
    found = {
        row: list[Counterfactual]() for row in subject.cases if subject.decisions[row] == adverse
    }
    for margin in (settings.margin, *(one for one in _MARGINS if one > settings.margin)):
        if not (waiting := [row for row, own in found.items() if not own]):
            break
        picking = subject.picking.model_copy(update={"positions": waiting})
        wider = settings.model_copy(update={"margin": margin})
        for item in search.explain(replace(subject, picking=picking), wider, adverse).items:
            rounder = item.model_copy(update={"changes": item.rounded or item.changes})
            usable = (
                _readable(subject, settings, candidate)
                for candidate in (rounder, item)
                if candidate.changes and None not in candidate.changes.values()
            )
            found[item.row] += [one for one in usable if is_robust(subject, one, adverse)][:1]
    return found


def _readable(
    subject: ModelUnderAudit, settings: CounterfactualSettings, item: Counterfactual
) -> Counterfactual:
    """Return the change with its numbers rounded away from the old ones, within any bounds."""
    changes = dict(item.changes)
    for name, new in item.changes.items():
        if not isinstance(new, float):
            continue
        decimals = wording.letter_decimals(new)
        if round(new, decimals) == new:
            continue
        scale = 10**decimals
        candidates = [math.ceil(new * scale) / scale, math.floor(new * scale) / scale]
        old = item.original[name]
        if isinstance(old, float) and new < old:
            candidates.reverse()
        if name in settings.bounds:
            feature = subject.data.features[name]
            low, high = (parse_value(feature, text) for text in settings.bounds[name])
            candidates = [value for value in candidates if low <= value <= high]
        changes[name] = candidates[0] if candidates else new
    return item.model_copy(update={"changes": changes})


def is_robust(subject: ModelUnderAudit, item: Counterfactual, adverse: int) -> bool:
    """Return whether the change turns the decision as it stands, and for most nearby values."""
    data, own = subject.data, subject.test.X[item.row]
    X, generator = np.tile(own, (_DRAWS, 1)), subject.generator("steady", own)
    for name, value in item.changes.items():
        X[:, data.names.index(name)] = data.features[name].code(value)
    as_offered = subject.predictor.derivations.refresh(X[:1].copy())
    if decide(subject.predictor.predict_exactly(as_offered), subject.threshold)[0] == adverse:
        return False
    for at in data.free:
        feature, seen = data.columns[at], subject.fitted.distribution(at)
        changed = feature.name in item.changes
        if feature.has_levels or not len(seen.values):
            continue
        way = np.sign(X[0, at] - own[at]) if changed else 0
        low, high = sorted((0, way * _FURTHER)) if abs(way) == 1 else (-_WOBBLE, _WOBBLE)
        moves = generator.uniform(low, high, _DRAWS) * arrays.weighted_sd(seen.values, seen.weights)
        X[:, at] += moves.round(feature.decimals)
    decided = decide(subject.predictor.predict_made_up(X), subject.threshold)
    return bool((decided != adverse).mean() >= _HOLDS)
