"""Conditions on one feature: merging them, testing values, and wording them."""

import math

import numpy as np

from xaudit.core import wording
from xaudit.data.records import Feature, show
from xaudit.explainers.tree.records import Clause


def holds(clause: Clause, feature: Feature, codes: np.ndarray) -> np.ndarray:
    met = np.full(codes.shape, clause.present)
    if clause.levels is not None:
        met &= np.isin(codes, [feature.code(level) for level in clause.levels]) != clause.negated
    if clause.above is not None:
        met &= codes > clause.above
    if clause.up_to is not None:
        met &= codes <= clause.up_to
    return np.where(np.isnan(codes), clause.missing, met)


def opposite(clause: Clause) -> Clause:
    """Of one side of a split."""
    change: dict = {"above": clause.up_to, "up_to": clause.above, "negated": not clause.negated}
    if clause.levels is None:
        change["negated"] = False
        if clause.above is None and clause.up_to is None:
            change["present"] = not clause.present
    return clause.model_copy(update=change | {"missing": not clause.missing})


def both(first: Clause, second: Clause) -> Clause:
    levels, negated = second.levels, second.negated
    if first.levels is not None and second.levels is not None:
        negated = first.negated and second.negated
        named = dict.fromkeys([*first.levels, *second.levels])
        levels = [
            level
            for level in named
            if negated
            or all(
                (level in c.levels) != c.negated for c in (first, second) if c.levels is not None
            )
        ]
    return Clause(
        feature=first.feature,
        text="",
        above=max((c.above for c in (first, second) if c.above is not None), default=None),
        up_to=min((c.up_to for c in (first, second) if c.up_to is not None), default=None),
        levels=levels,
        negated=negated,
        present=first.present and second.present,
        missing=first.missing and second.missing,
    )


def worded(clause: Clause, feature: Feature, seen: np.ndarray) -> Clause:
    """`seen` are the feature's sorted values: the words divide them exactly as the clause does."""
    name = feature.name
    if not clause.present or (clause.levels == [] and not clause.negated):
        return clause.model_copy(update={"text": f"{name} is missing"})
    if clause.levels:
        text = _levels(clause, feature)
    elif clause.above is not None or clause.up_to is not None:
        text = _range(clause, feature, seen)
    else:
        text = f"{name} is {'anything' if clause.missing else 'not missing'}"
        return clause.model_copy(update={"text": text})
    # Where the data has no gaps, the rule's `missing` field and the code still say where they go.
    if feature.missing and clause.missing != clause.negated:
        text += " or missing"
    return clause.model_copy(update={"text": text})


def _levels(clause: Clause, feature: Feature) -> str:
    levels = clause.levels or []
    return f"{feature.name} is {'not ' * clause.negated}{wording.listing(levels, 'or', most=12)}"


def _range(clause: Clause, feature: Feature, seen: np.ndarray) -> str:
    end = ""
    if clause.up_to is not None:
        value, inclusive = _short(clause.up_to, feature, seen)
        end = f" {'≤' if inclusive else '<'} {value}"
    if clause.above is None:
        return f"{feature.name}{end}"
    value, inclusive = _short(clause.above, feature, seen)
    if end:
        return f"{value} {'<' if inclusive else '≤'} {feature.name}{end}"
    return f"{feature.name} {'>' if inclusive else '≥'} {value}"


def _short(threshold: float, feature: Feature, seen: np.ndarray) -> tuple[str, bool]:
    """A short value next to the threshold, and whether that value itself is still below it."""
    if feature.integer:
        return show(feature.value(math.floor(threshold))), True
    if feature.kind == "date":
        return show(feature.value(math.floor(threshold * 86_400) / 86_400)), True
    below = np.searchsorted(seen, threshold, "right")
    for digits in range(6, 18):
        short = float(f"{threshold:.{digits}g}")
        if np.searchsorted(seen, short, "right" if short <= threshold else "left") == below:
            break
    return show(short), short <= threshold
