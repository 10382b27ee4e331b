"""Where a loaded model's decision changes: by its own account, or else by the config's."""

import numpy as np

from xaudit import arrays
from xaudit.errors import ConfigError
from xaudit.models.records import ModelCard
from xaudit.production.facts import Facts


def settle(
    facts: Facts,
    card: ModelCard,
    scores: np.ndarray,
    decided: np.ndarray | None,
    configured: float | None,
) -> float | None:
    """Return the threshold, or None for scores on a scale of their own that come without one.

    `scores` [row] are for the explained class, and `decided` are the model's own decisions.
    """
    turned = card.class_order == [1, 0] and not card.probabilities and facts.gives != "labels"
    if configured is not None and turned:
        configured = float(np.nextafter(-configured, np.inf))
    usual = 0.0 if facts.gives == "margins" else 0.5
    implied = None if decided is None else _cut(scores, decided, [usual, *_stated(facts)])
    if facts.carries_threshold and implied is not None and configured is not None:
        agrees = ((scores >= configured) == decided).all()
        if not (agrees or np.isclose(implied, configured, 0, 1e-4)):
            raise ConfigError(
                f"the model has its own threshold, {implied:.6g}, and the config says "
                f"{configured:g}. Remove the config's."
            )
        return implied
    # The model's own cut also settles the rows that lie exactly on the usual threshold.
    if implied is not None and configured == usual and abs(implied - usual) < 1e-6:
        return implied
    if configured is not None:
        return configured
    if implied is not None:
        return implied
    if decided is not None:
        raise ConfigError(
            "its decisions do not follow from its scores by any threshold. Give the one that is "
            "used under `threshold`."
        )
    if card.probabilities or facts.gives == "margins":
        return usual
    distinct = np.unique(scores)
    if len(distinct) == 2:  # These are decisions already.
        return float(distinct.mean())
    return None


def _stated(facts: Facts) -> list[float]:
    """Return where the model's own threshold may lie on the scale of the explained class.

    It may be for the other class, and for log-odds where the scores are probabilities.
    """
    if facts.threshold is None:
        return []
    as_probability = arrays.sigmoid(np.array([facts.threshold], float)).item()
    return [
        facts.threshold,
        1 - facts.threshold,
        -facts.threshold,
        as_probability,
        1 - as_probability,
    ]


def _cut(scores: np.ndarray, decided: np.ndarray, likely: list[float]) -> float | None:
    """A threshold that gives exactly these decisions; a tie may go either way."""
    below, above = (
        scores[decided == 0].max(initial=-np.inf),
        scores[decided == 1].min(initial=np.inf),
    )
    if below >= above:
        return None
    nearest = float(np.nextafter(below, np.inf))
    for cut in likely[1:] + likely[:1]:
        if below - 1e-6 < cut < above + 1e-6:
            return float(np.clip(cut, nearest, above))
    return (
        float((below + above) / 2)
        if np.isfinite(above - below)
        else min(max(likely[0], nearest), above)
    )
