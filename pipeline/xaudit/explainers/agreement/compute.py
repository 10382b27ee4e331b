"""Compares how the methods rank the features, and compares ALE with partial dependence.

The *main methods* explain the model itself: SHAP, permutation, partial dependence and ALE. The
rankings of usable surrogates are compared too, but they raise no dispute. A *dispute* is a feature
that one main method counts among the top features and another ranks far lower.
"""

import itertools

import numpy as np

from xaudit.analysis.schema.results import Agreement, Dispute, MethodPair, ModelResults
from xaudit.data.records import DataSummary, Feature, Value
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects.records import Effect, LocalEffects, PartialDependence
from xaudit.explainers.permutation.compute import Permutation
from xaudit.explainers.surrogate.compute import Surrogates

_MAX_TOP_FEATURES = 5
_MIN_DISPUTED_PLACES = 2  # Two features that merely swap places are no dispute.
_TIE_DIGITS = 10  # Importances that agree to this many digits of the largest one are tied.
# Two curves are compared by how far their difference varies, as a share of the larger one's range.
_MOST_AGREEING_GAP = 0.25
_LEAST_DISAGREEING_GAP = 0.35
_LEAST_GAP_IN_SPREADS = 0.15  # A smaller gap is negligible beside the model's predictions.
_CURVES = ("pdp", "ale")

_Ranks = dict[str, float]  # by feature, with 1 for the most important


def compare(data: DataSummary, model: ModelResults) -> Agreement | None:
    """Return how far the methods agree, or None if fewer than two have ranked the features."""
    main_importances = model.importance
    importances = main_importances | _surrogate_importances(model)
    if len(importances) < 2:
        return None
    ranks = {method: _rank_features(data, scores) for method, scores in importances.items()}
    main_ranks = {method: ranks[method] for method in main_importances}
    # At most half of the features count as the top, or any two rankings would share most of them.
    top_count = max(min(_MAX_TOP_FEATURES, len(data.free) // 2), 1)
    method_pairs = itertools.combinations(ranks, 2)
    agreeing_curves, curve_gaps = _compare_curves(data, model)
    return Agreement(
        top=top_count,
        ranks=ranks,
        pairs=[_compare_pair(methods, ranks, top_count) for methods in method_pairs],
        disputes=_find_disputes(data, model, main_ranks, top_count),
        curve_gaps=curve_gaps,
        agreeing_curves=agreeing_curves,
    )


def _surrogate_importances(model: ModelResults) -> dict[str, dict[str, float]]:
    """Return the features' importances in each usable surrogate, by a name for that surrogate."""
    surrogates = model.find(Surrogates)
    if surrogates is None:
        return {}
    return {f"{fit.kind} surrogate": fit.importance for fit in surrogates.fits if fit.usable}


def _rank_features(data: DataSummary, importance: dict[str, float]) -> _Ranks:
    """Return the features' ranks. A derived feature has none, and counts towards its inputs."""
    by_input = data.importance_by_input(importance)
    names = [data.names[column] for column in data.free]
    return dict(zip(names, rank(np.array([by_input[name] for name in names]))))


def rank(scores: np.ndarray) -> list[float]:
    """Return each score's rank, with 1 for the largest. Tied scores share their mean rank."""
    largest = np.abs(scores).max() or 1
    rounded = np.round(scores / largest, _TIE_DIGITS)
    # `scipy.stats.rankdata` gives the same ranks. But this function runs even when every stage is
    # cached, and importing `scipy.stats` would add about 0.6 seconds to such a run.
    _, tie_group, group_sizes = np.unique(-rounded, return_inverse=True, return_counts=True)
    last_ranks = np.cumsum(group_sizes)
    mean_ranks = last_ranks - (group_sizes - 1) / 2
    return mean_ranks[tie_group].tolist()


def _compare_pair(methods: tuple[str, str], ranks: dict[str, _Ranks], top_count: int) -> MethodPair:
    """Return the rank correlation of two methods, and the share of their top features in common."""
    first = ranks[methods[0]]
    second = ranks[methods[1]]
    in_common = _top_features(first, top_count) & _top_features(second, top_count)
    return MethodPair(
        methods=methods,
        rank_correlation=_correlation(list(first.values()), list(second.values())),
        top_overlap=len(in_common) / top_count,
    )


def _top_features(ranks: _Ranks, top_count: int) -> set[str]:
    return set(sorted(ranks, key=lambda name: ranks[name])[:top_count])


def _correlation(first: list[float], second: list[float]) -> float:
    """Return Pearson's correlation, or NaN if either list is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def _find_disputes(
    data: DataSummary, model: ModelResults, ranks: dict[str, _Ranks], top_count: int
) -> list[Dispute]:
    """Return the features that one method of `ranks` puts at the top, and another far lower."""
    if not ranks:
        return []
    disputes = []
    for column in data.free:
        name = data.names[column]
        rank_by_method = {method: ranks[method][name] for method in ranks}
        best = min(rank_by_method.values())
        worst = max(rank_by_method.values())
        if best <= top_count and worst - best >= max(top_count, _MIN_DISPUTED_PLACES):
            cause = _shown_cause(data, model, name, rank_by_method)
            disputes.append(Dispute(feature=name, ranks=rank_by_method, cause=cause))
    return disputes


def _shown_cause(data: DataSummary, model: ModelResults, name: str, ranks: _Ranks) -> str:
    """Return a sentence on why the methods rank a feature differently, or "" if nothing shows why.

    `ranks` has the feature's rank by each method.
    """
    lowest_by = max(ranks, key=lambda method: ranks[method])
    highest_by = min(ranks, key=lambda method: ranks[method])
    decomposition = model.find(Decomposition)
    is_low_by_a_curve = lowest_by in _CURVES and highest_by not in _CURVES
    if is_low_by_a_curve and decomposition and decomposition.is_mostly_interaction(name):
        return "Its effect differs from row to row, which an average curve understates."
    permutation = model.find(Permutation)
    if lowest_by == "permutation" and permutation and permutation.single[name].difference.low <= 0:
        return "It moves the predictions, but shuffling it does not clearly raise the loss."
    if data.correlated_with(name):
        return "It goes together with other features, and the methods share credit differently."
    return ""


def _compare_curves(data: DataSummary, model: ModelResults) -> tuple[list[str], dict[str, float]]:
    """Return the features whose two curves agree, and the gap of those whose curves do not.

    Of any other feature neither can be said: its curves are flat, or differ a little, or differ by
    no more than the band of ALE allows.
    """
    pdp = model.find(PartialDependence)
    ale = model.find(LocalEffects)
    agreeing: list[str] = []
    gaps: dict[str, float] = {}
    if pdp is None or ale is None:
        return agreeing, gaps
    for name in [name for name in pdp.effects if name in ale.effects]:
        local = ale.effects[name]
        points, averages = _on_common_points(data.features[name], local, pdp.effects[name])
        if len(points) < 2 or local.low is None or local.high is None:
            continue
        shares = local.mass[points]
        differences = local.mean[points] - averages
        differences -= np.average(differences, axis=0, weights=shares)
        size = max(np.ptp(local.mean[points], axis=0).max(), np.ptp(averages, axis=0).max())
        gap = np.ptp(differences, axis=0).max()
        band = (local.high - local.low)[points] / 2
        sure_gap = ((differences - band).max(axis=0) - (differences + band).min(axis=0)).max()
        is_flat = set(pdp.effects[name].shapes) == {"flat"}
        is_large = gap > max(_LEAST_DISAGREEING_GAP * size, _LEAST_GAP_IN_SPREADS * pdp.spread)
        if gap <= _MOST_AGREEING_GAP * size and not is_flat:
            agreeing.append(name)
        elif is_large and sure_gap > _MOST_AGREEING_GAP * size / 2:
            gaps[name] = float(np.sqrt(np.average(differences**2, axis=0, weights=shares)).mean())
    return agreeing, gaps


def _on_common_points(feature: Feature, ale: Effect, pdp: Effect) -> tuple[list[int], np.ndarray]:
    """Return the points of ALE that lie on partial dependence's grid, and its heights there.

    ALE knows nothing between the edges of a bin, and its outermost bins can be very wide.
    """
    codes = [feature.code(value) for value in pdp.values if value is not None]
    points = []
    heights = []
    for point, value in enumerate(ale.values):
        is_inside = bool(codes) and min(codes) <= feature.code(value) <= max(codes)
        height = _height_at(feature, pdp, value) if is_inside or value is None else None
        if height is not None and ale.mass[point] > 0:
            points.append(point)
            heights.append(height)
    return points, np.array(heights)


def curve_gap(feature: Feature, first: Effect, second: Effect) -> float:
    """Return the root mean square difference of two curves, once any constant shift is removed.

    The curves are compared at the first one's points, weighted by their shares of the rows. The
    result is the mean over the outputs, or 0 if the curves cannot be compared at any point.
    """
    differences = []
    shares = []
    for value, first_mean, share in zip(first.values, first.mean, first.mass):
        second_mean = _height_at(feature, second, value)
        if second_mean is not None and share > 0:
            differences.append(first_mean - second_mean)
            shares.append(share)
    if not differences:
        return 0.0
    centred = np.array(differences) - np.average(differences, axis=0, weights=shares)
    return float(np.sqrt(np.average(centred**2, axis=0, weights=shares)).mean())


def _height_at(feature: Feature, curve: Effect, value: Value) -> np.ndarray | None:
    """Return the curve's height [output] at a value, or None if it has none there.

    A number between two points is interpolated. A level or a missing value has a height only if it
    is one of the curve's points.
    """
    if value in curve.values:
        return curve.mean[curve.values.index(value)]
    numeric_points = [point for point, other in enumerate(curve.values) if other is not None]
    if value is None or feature.has_levels or not numeric_points:
        return None
    x = [feature.code(curve.values[point]) for point in numeric_points]
    return np.array([np.interp(feature.code(value), x, y) for y in curve.mean[numeric_points].T])
