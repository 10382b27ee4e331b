"""Ranks the features by each method, and compares the rankings and the curves."""

import itertools

import numpy as np

from xaudit.analysis.schema.results import Agreement, Dispute, MethodPair, ModelResults
from xaudit.data.records import DataSummary, Feature
from xaudit.explainers.effects.records import Effect, Ice, LocalEffects, PartialDependence
from xaudit.explainers.permutation.compute import Permutation
from xaudit.explainers.surrogate.compute import Surrogates

_TOP = 5
_CURVE_GAP = 0.3  # of the larger of the two curves' spreads
_WORTH_A_FLAG = 0.1  # of the leading feature's spread


def compare(data: DataSummary, found: ModelResults) -> Agreement | None:
    importance = found.importance
    main = list(importance)
    for fit in copies.fits if (copies := found.find(Surrogates)) else []:
        if fit.usable:
            importance[f"{fit.kind} surrogate"] = fit.importance
    if len(importance) < 2:
        return None
    importance = {method: data.importance_by_input(scores) for method, scores in importance.items()}
    names = [data.names[at] for at in data.free]
    top = max(min(_TOP, len(names) // 2), 1)
    ranks = {
        method: dict(zip(names, rank(np.array([scores[name] for name in names]))))
        for method, scores in importance.items()
    }
    leaders = {method: set(sorted(names, key=by.__getitem__)[:top]) for method, by in ranks.items()}
    pairs = [
        MethodPair(
            methods=(first, second),
            rank_correlation=_correlation(*(list(ranks[m].values()) for m in (first, second))),
            top_overlap=len(leaders[first] & leaders[second]) / top,
        )
        for first, second in itertools.combinations(ranks, 2)
    ]
    disputes = []
    for name in names if main else []:
        places = {method: ranks[method][name] for method in main}
        best, worst = min(places.values()), max(places.values())
        if best <= top and worst - best >= max(top, 2):
            disputes.append(Dispute(feature=name, ranks=places, cause=_cause(data, found, name)))
    return Agreement(
        top=top, ranks=ranks, pairs=pairs, disputes=disputes, curve_gaps=_curve_gaps(data, found)
    )


def rank(scores: np.ndarray) -> list[float]:
    """1 for the largest. Scores that differ only by rounding share their mean rank."""
    rounded = np.round(scores / (np.abs(scores).max() or 1), 10)
    _, tie, sizes = np.unique(-rounded, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[tie].tolist()


def curve_gap(feature: Feature, first: Effect, second: Effect) -> float:
    """Root mean square gap between two centred curves, over the first one's data."""
    by_value = dict(zip(second.values, second.mean))
    known = [at for at, value in enumerate(second.values) if value is not None]
    gaps, mass = [], []
    for value, mean, share in zip(first.values, first.mean, first.mass):
        other = by_value.get(value)
        if other is None and value is not None and known and not feature.has_levels:
            x = [feature.code(second.values[at]) for at in known]
            other = np.array([np.interp(feature.code(value), x, y) for y in second.mean[known].T])
        if other is not None and share > 0:
            gaps.append(mean - other)
            mass.append(share)
    if not gaps:
        return 0.0
    centred = np.array(gaps) - np.average(gaps, axis=0, weights=mass)
    return float(np.sqrt(np.average(centred**2, axis=0, weights=mass)).mean())


def _correlation(first: list[float], second: list[float]) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def _curve_gaps(data: DataSummary, found: ModelResults) -> dict[str, float]:
    pdp, ale = found.find(PartialDependence), found.find(LocalEffects)
    if not (pdp and ale):
        return {}
    leading, flagged = max(pdp.importances().values()), {}
    for name, curve in pdp.effects.items():
        if local := ale.effects.get(name):
            gap = curve_gap(data.features[name], curve, local)
            size = max(curve.importance, local.importance)
            if gap > max(_CURVE_GAP * size, _WORTH_A_FLAG * leading, 1e-12):
                flagged[name] = gap
    return flagged


def _cause(data: DataSummary, found: ModelResults, name: str) -> str:
    if data.correlated_with(name):
        return "It goes together with other features, and the methods share credit differently."
    if (shuffled := found.find(Permutation)) and not shuffled.single[name].difference.low > 0:
        return "It moves the predictions, but shuffling it does not clearly raise the loss."
    curves = ice.features.get(name) if (ice := found.find(Ice)) else None
    if curves and curves.interaction_share.mean() > 0.3:
        return "Its effect differs from row to row, which an average curve understates."
    return "No correlation or interaction accounts for it; the methods measure different things."
