"""Robust counterfactuals, which can be offered to a person in the notice of an adverse decision.

A change is robust if it turns the decision with its values as printed, and also with nearly all
random values near those, which `sturdiness.py` draws.

The adverse class is the unfavourable decision, given by its position in the list of classes.
"""

import math
from dataclasses import replace

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import wording
from xaudit.data.parsing.user_values import parse_value
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.records import Counterfactual, CounterfactualSettings
from xaudit.explainers.counterfactuals.sturdiness import draw_nearby
from xaudit.metrics.by_row import decide

# A row without a robust change is searched again, with each of these margins past the threshold.
_WIDER_MARGINS = (0.05, 0.1, 0.2)
_MIN_SHARE_TURNED = 0.95  # This share of the nearby rows must get the favourable decision.


def find_changes(
    subject: ModelUnderAudit, settings: CounterfactualSettings, adverse: int
) -> dict[int, list[Counterfactual]]:
    """Return robust changes in readable numbers, for each picked row with the adverse decision.

    A row's list is empty if none was found. No change asks for a missing value.
    """
    adverse_rows = [row for row in subject.cases if subject.decisions[row] == adverse]
    changes_by_row: dict[int, list[Counterfactual]] = {row: [] for row in adverse_rows}
    wider_margins = [margin for margin in _WIDER_MARGINS if margin > settings.margin]
    for margin in [settings.margin, *wider_margins]:
        rows_left = [row for row in adverse_rows if not changes_by_row[row]]
        if not rows_left:
            break
        picking = subject.picking.model_copy(update={"positions": rows_left})
        with_margin = settings.model_copy(update={"margin": margin})
        counterfactuals = search.explain(replace(subject, picking=picking), with_margin, adverse)
        for item in counterfactuals.items:
            if item.row not in rows_left:  # Rows can be picked by more than their position.
                continue
            robust_item = _robust_form(subject, settings, item, adverse)
            if robust_item is not None:
                changes_by_row[item.row].append(robust_item)
    return changes_by_row


def is_robust(subject: ModelUnderAudit, item: Counterfactual, adverse: int) -> bool:
    """Return whether the change turns the decision as it stands, and for most nearby values."""
    predictor = subject.predictor
    original = subject.test.X[item.row]
    changed = original.copy()
    for name, value in item.changes.items():
        changed[subject.data.names.index(name)] = subject.data.features[name].code(value)

    as_offered = predictor.derivations.refresh(changed[None].copy())
    if decide(predictor.predict_exactly(as_offered), subject.threshold)[0] == adverse:
        return False
    nearby = draw_nearby(subject, original, changed)
    decisions = decide(predictor.predict_made_up(nearby), subject.threshold)
    return bool((decisions != adverse).mean() >= _MIN_SHARE_TURNED)


def _robust_form(
    subject: ModelUnderAudit, settings: CounterfactualSettings, item: Counterfactual, adverse: int
) -> Counterfactual | None:
    """Return the counterfactual in its rounder or else its exact numbers, if either is robust."""
    for changes in (item.rounded, item.changes):
        if not changes or None in changes.values():
            continue
        readable = dict(changes)
        for name, value in changes.items():
            if isinstance(value, float):
                readable[name] = _readable_number(subject, settings, item, name, value)
        candidate = item.model_copy(update={"changes": readable})
        if is_robust(subject, candidate, adverse):
            return candidate
    return None


def _readable_number(
    subject: ModelUnderAudit,
    settings: CounterfactualSettings,
    item: Counterfactual,
    name: str,
    new_value: float,
) -> float:
    """Return a feature's new value with no more decimals than belong in a letter.

    It is rounded away from the original value, so that the change still suffices. If the configured
    bounds forbid that, it is rounded the other way, or else not at all.
    """
    decimals = wording.letter_decimals(new_value)
    if round(new_value, decimals) == new_value:
        return new_value
    scale = 10**decimals
    candidates = [math.ceil(new_value * scale) / scale, math.floor(new_value * scale) / scale]
    original = item.original[name]
    if isinstance(original, float) and new_value < original:
        candidates.reverse()
    if name in settings.bounds:
        feature = subject.data.features[name]
        low, high = (parse_value(feature, text) for text in settings.bounds[name])
        candidates = [value for value in candidates if low <= value <= high]
    return candidates[0] if candidates else new_value
