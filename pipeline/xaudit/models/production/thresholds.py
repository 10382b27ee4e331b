"""Finds a loaded model's own threshold, and compares the config's threshold with it.

A threshold, or cut, is the score from which the explained class is decided. One that the model's
maker chose and saved is binding: the config may repeat it, but not replace it. In place of a
number, the config may state a rule that picks a threshold from data, which `loading` applies later.
"""

import numpy as np
from scipy.special import expit

from xaudit.core.errors import ConfigError
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD, StatedThreshold, Threshold, resolve
from xaudit.models.production.facts import Facts
from xaudit.models.records import ModelCard

_SAME_CUT = 1e-6  # Two cuts this close differ only in how they decide a tie.
_ROUNDED_CUT = 1e-4  # A config may repeat the model's threshold with fewer digits.


def of_foreign_model(
    facts: Facts,
    card: ModelCard,
    scores: np.ndarray,
    decided: np.ndarray | None,
    stated: StatedThreshold | None,
) -> Threshold | None:
    """Return the threshold of a model that xaudit did not save, before any rule is applied.

    `scores` [row] are for the explained class, and `decided` are the model's own decisions, if it
    makes any. Scores on a scale of their own have no threshold unless one is stated.
    """
    usual = 0.0 if facts.score_kind == "margins" else DEFAULT_THRESHOLD
    of_model = _own_threshold(facts, card, scores, decided, usual)
    if stated is None or not isinstance(stated.setting, float):  # The config gives no number.
        if decided is not None and of_model is None:
            raise ConfigError(
                "its decisions do not follow from its scores by any threshold. Give the one that "
                "is used under `threshold`."
            )
        return of_model
    number = stated.setting
    if card.scaling and not 0 < number < 1:
        number = card.cut_at(number)
    is_own_scale = not card.probabilities and facts.score_kind != "labels"
    if is_own_scale and card.class_order == [1, 0]:
        # High scores mean the other class, so the audit negates them. The explained class is then
        # decided if -score > -number, and the next float makes that bound inclusive.
        number = float(np.nextafter(-number, np.inf))
    is_binding = False
    if of_model is not None and decided is not None:
        is_binding = facts.carries_threshold
        # The config's number is accepted if it gives the same decisions, or is nearly the same.
        if is_binding and not ((scores >= number) == decided).all():
            _refuse_another(of_model, number)
        # If both are the usual threshold, the model's cut is taken, since it also decides a score
        # that lies exactly on the threshold as the model does.
        if number == usual and abs(of_model.value - usual) < _SAME_CUT:
            number = of_model.value
    return resolve(stated._replace(setting=number), of_model, is_binding=is_binding)


def of_stamped_model(card: ModelCard, stated: StatedThreshold | None) -> Threshold | None:
    """Return the threshold of a model that xaudit saved, before any rule is applied.

    The threshold of its audit is binding, unless that was only the default.
    """
    of_model = card.resolved_threshold
    if of_model is None:
        return None
    is_binding = of_model.source != "default"
    if is_binding:
        of_model = Threshold(of_model.value, "model_file")
        if stated and isinstance(stated.setting, float):
            _refuse_another(of_model, stated.setting)
    return resolve(stated, of_model, is_binding=is_binding)


def _refuse_another(of_model: Threshold, number: float) -> None:
    """Raise a ConfigError unless the config's number repeats the model's threshold."""
    if abs(of_model.value - number) > _ROUNDED_CUT:
        raise ConfigError(
            f"the model has its own threshold, {of_model.value:.6g}, and the config says "
            f"{number:g}. Remove the config's."
        )


def _own_threshold(
    facts: Facts, card: ModelCard, scores: np.ndarray, decided: np.ndarray | None, usual: float
) -> Threshold | None:
    """Return the threshold that the model has without a config, or None if it has none."""
    if decided is not None:
        cut = _cut_behind(scores, decided, _cuts_in_file(facts), usual)
        if cut is None:
            return None
        is_chosen = facts.carries_threshold or abs(cut - usual) > _SAME_CUT
        return Threshold(cut, "model_file" if is_chosen else "default")
    if card.probabilities or facts.score_kind == "margins":
        return Threshold(usual, "default")
    distinct = np.unique(scores)
    if len(distinct) == 2:  # These scores are the model's decisions.
        return Threshold(float(distinct.mean()), "model_file")
    return None


def _cuts_in_file(facts: Facts) -> list[float]:
    """Return where the threshold in the model's file may lie on the explained class's scale.

    The file does not say which scale it means. Its threshold may be for the other class, and it
    may be in log-odds although the scores are probabilities.
    """
    if facts.threshold is None:
        return []
    as_probability = float(expit(facts.threshold))
    return [
        facts.threshold,
        1 - facts.threshold,
        -facts.threshold,
        as_probability,
        1 - as_probability,
    ]


def _cut_behind(
    scores: np.ndarray, decided: np.ndarray, likely: list[float], usual: float
) -> float | None:
    """Return a threshold that gives exactly these decisions, or None if there is none.

    The `likely` thresholds are tried first, and then the `usual` one. A model may decide either way
    on a score that equals its threshold, so one that just misses is moved until it fits. If none
    fits, the result lies midway between the scores of the two decisions.
    """
    highest_negative = scores[decided == 0].max(initial=-np.inf)
    lowest_positive = scores[decided == 1].min(initial=np.inf)
    if highest_negative >= lowest_positive:
        return None
    lowest_cut = float(np.nextafter(highest_negative, np.inf))
    for cut in [*likely, usual]:
        if highest_negative - _SAME_CUT < cut < lowest_positive + _SAME_CUT:
            return float(np.clip(cut, lowest_cut, lowest_positive))
    if np.isfinite(lowest_positive - highest_negative):
        return float((highest_negative + lowest_positive) / 2)
    return float(np.clip(usual, lowest_cut, lowest_positive))  # It decided every row alike.
