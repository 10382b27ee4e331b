"""How outcomes and errors differ between the groups of each protected column."""

import numpy as np
from scipy.special import ndtri

from xaudit import seeds
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.bins import MIN_ROWS, Bins, Clusters, share_of
from xaudit.checks.fairness.records import Fairness, Group, Protected
from xaudit.data import association
from xaudit.data.cells import parse_value
from xaudit.data.distribution import Distribution
from xaudit.data.records import Feature, show
from xaudit.metrics.by_row import decide
from xaudit.records import Estimate

_MOST_GROUPS = 12
_FLIP_BUDGET = 1_000_000
_PROXY_ROWS, _PROXY_FROM = 5000, 0.3


def measure(
    subject: Subject, protected: list[str], bands: dict[str, list[str]], adverse: int | None
) -> Fairness:
    data, columns = subject.data, {}
    for name in protected:
        is_feature = name in data.features
        feature = (data.features if is_feature else data.extras)[name]
        at = list(data.features if is_feature else data.extras).index(name)
        old, new = (
            (r.X if is_feature else r.extras)[:, at] for r in (subject.fitted, subject.test)
        )
        names, member = _groups(feature, new, subject.test.weights, bands.get(name))
        groups, reference = _compare(subject, names, member, adverse)
        flipped = _flips(subject, at, new, member) if at in data.free and is_feature else None
        columns[name] = Protected(
            groups=groups,
            reference=reference,
            flips=flipped[1] if flipped else None,
            flipped_rows=flipped[0].sum() if flipped else 0,
            probed_rows=len(flipped[0]) if flipped else 0,
            proxies=_proxies(subject, feature, old),
        )
    favourable = None
    if adverse is not None:
        names = [data.class_name(name) for name in data.classes]
        favourable = names[1 - adverse] if len(names) == 2 else f"not {names[adverse]}"
    return Fairness(favourable=favourable, columns=columns)


def _groups(
    feature: Feature, column: np.ndarray, weights: np.ndarray, starts: list[str] | None
) -> tuple[list[str], np.ndarray]:
    if not starts:
        few = len(np.unique(column)) <= _MOST_GROUPS and not feature.has_levels
        if few:
            values, member = np.unique(column, return_inverse=True)
            return [show(feature.value(value)) for value in values], member
        seen = Distribution.of(column, weights)
        bins = Bins.learn(feature, seen, _MOST_GROUPS if feature.has_levels else 4)
        return [bins.text(at) for at in range(bins.size)], bins.of(column)
    edges = np.unique([parse_value(feature, text) for text in starts])
    words = [show(feature.value(edge)) for edge in edges]
    middle = [f"{start} to under {end}" for start, end in zip(words, words[1:])]
    names = ["missing", f"under {words[0]}", *middle, f"{words[-1]} or more"]
    return names, np.where(np.isnan(column), 0, np.searchsorted(edges, column, "right") + 1)


def _errors(subject: Subject) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By name: each row's error, and whether the row counts towards it."""
    y, every = subject.test.y, np.ones(len(subject.test), bool)
    if not subject.data.classes:
        missed = np.abs(y - subject.predictions[:, 0])
        whole = np.average(missed, weights=subject.test.weights)
        return {"absolute error relative to the whole": (missed / (whole or 1), every)}
    wrong = subject.decisions != y
    if subject.data.task == "multiclass":
        return {"error rate": (wrong, every)}
    return {"false positive rate": (wrong, y == 0), "false negative rate": (wrong, y == 1)}


def _compare(
    subject: Subject, names: list[str], member: np.ndarray, adverse: int | None
) -> tuple[list[Group], str | None]:
    clusters, size = Clusters(subject.test), len(names)
    rows = np.bincount(member, minlength=size)
    judged = rows >= MIN_ROWS
    z = -ndtri(0.025 / max(int(judged.sum()) - 1, 1))  # allows for the number of comparisons

    def estimate(value: float, influence: np.ndarray) -> Estimate:
        reach = z * float(clusters.error(influence))
        return Estimate(value=value, low=value - reach, high=value + reach)

    outcome = subject.predictions.max(axis=1) if adverse is None else subject.decisions != adverse
    rates, rate_influence = clusters.ratio(
        clusters.sums(outcome, member, size), clusters.sums(1.0, member, size)
    )
    best = int(np.argmax(np.where(judged, rates, -np.inf)))
    has_ratios = adverse is not None and judged.sum() > 1 and rates[best] > 0
    errors: list[dict[str, float]] = [{} for _ in names]
    gaps: list[dict[str, Estimate]] = [{} for _ in names]
    for name, (error, counted) in _errors(subject).items():
        top, bottom = (clusters.sums(values, member, size) for values in (error * counted, counted))
        own, own_influence = clusters.ratio(top, bottom)
        rest, rest_influence = clusters.ratio(top.sum(axis=0) - top, bottom.sum(axis=0) - bottom)
        enough = np.bincount(member[counted], minlength=size)
        for at in range(size):
            errors[at][name] = own[at]
            if min(enough[at], enough.sum() - enough[at]) >= MIN_ROWS:
                gaps[at][name] = estimate(
                    own[at] - rest[at], own_influence[at] - rest_influence[at]
                )
    groups = []
    for at in np.flatnonzero(rows).tolist():
        ratio = None
        if has_ratios and judged[at]:
            share = rates[at] / rates[best]
            ratio = estimate(
                share, (rate_influence[at] - share * rate_influence[best]) / rates[best]
            )
        groups.append(
            Group(
                name=names[at], rows=rows[at], judged=judged[at], outcome=rates[at], ratio=ratio,
                errors=errors[at], gaps=gaps[at],
            )
        )  # fmt: skip
    return groups, names[best] if has_ratios else None


def _flips(
    subject: Subject, at: int, column: np.ndarray, member: np.ndarray
) -> tuple[np.ndarray, Estimate] | None:
    """Rows whose decision changes when they are given another group's middle value."""
    if not subject.data.classes or (subject.model and not subject.model.card.can_predict):
        return None
    members = {group: np.sort(column[member == group]) for group in np.unique(member)}
    middles = {g: v[len(v) // 2] for g, v in members.items() if not np.isnan(v[0])}
    most = subject.predictor.affordable_rows(len(column), len(middles), _FLIP_BUDGET)
    picked = seeds.sample(len(column), most, subject.seed, "flips")
    rows = subject.test.take(picked)
    # Whole predictions, not differences: a forest's vote can sit exactly on the threshold.
    before = decide(subject.predictor.predict(rows.X), subject.threshold)
    flipped = np.zeros(len(rows), bool)
    for group, value in middles.items():
        edited = rows.X.copy()
        edited[:, at] = value
        after = decide(subject.predictor.predict_made_up(edited), subject.threshold)
        flipped |= (after != before) & (member[picked] != group)
    return flipped, share_of(flipped, Clusters(rows))


def _proxies(subject: Subject, feature: Feature, column: np.ndarray) -> dict[str, float]:
    picked = seeds.sample(len(column), _PROXY_ROWS, subject.seed, "association")
    X = np.column_stack([subject.fitted.X[picked], column[picked]])
    strengths = association.matrix(X, [*subject.data.columns, feature])[-1, :-1]
    return {
        subject.data.names[at]: min(strengths[at], 1.0)
        for at in np.argsort(-strengths, kind="stable")[:6]
        if strengths[at] >= _PROXY_FROM and subject.data.names[at] != feature.name
    }
