"""How outcomes and errors differ between the groups of each protected column."""

from typing import NamedTuple

import numpy as np

from xaudit import seeds
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.fairness.groups import column_of, groups_of
from xaudit.checks.fairness.records import Fairness, Group, Protected
from xaudit.data import association
from xaudit.data.bins import MIN_ROWS
from xaudit.data.records import Feature
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Clusters, Measured, ratio_of_shares
from xaudit.records import Estimate

_FLIP_BUDGET, _FLIP_GROUPS = 1_000_000, 50
_MOVE = 0.01  # of a regression's predictions, in their standard deviations
_PROXY_ROWS, _PROXY_FROM = 5000, 0.3


class _Disparity(NamedTuple):
    """A group's rate of a decision over that of the reference group."""

    ratio: Estimate
    group: str
    reference: str


def measure(
    subject: Subject, protected: list[str], bands: dict[str, list[str]], adverse: int | None
) -> Fairness:
    """Return each protected column's groups, with their rates, errors and flips.

    With two classes and no `adverse`, either decision may be the favourable one, and the record
    calls neither so.
    """
    data = subject.data
    is_unstated = adverse is None and data.rules.has_threshold
    left_out = 1 if is_unstated else adverse  # the class that the groups' rates do not count
    columns = {}
    for name in protected:
        feature, old = column_of(data, subject.fitted, name)
        new = column_of(data, subject.test, name)[1]
        names, member = groups_of(feature, new, subject.test.weights, bands.get(name))
        groups, reference, other_way = _compare(subject, names, member, left_out, len(protected))
        free = name in data.features and not feature.formula
        flipped = _flips(subject, data.names.index(name), new, member) if free else None
        columns[name] = Protected(
            groups=groups,
            reference=reference,
            flips=flipped[1] if flipped else None,
            flipped_rows=flipped[0].sum() if flipped else 0,
            probed_rows=len(flipped[0]) if flipped else 0,
            proxies=_proxies(subject, feature, old),
            other_way=other_way.ratio if other_way else None,
            other_way_groups=(other_way.group, other_way.reference) if other_way else None,
        )
    classes = [data.class_name(name) for name in data.classes]
    if is_unstated:
        return Fairness(favourable=None, columns=columns, decisions=(classes[0], classes[1]))
    favourable = None
    if adverse is not None:
        favourable = classes[1 - adverse] if len(classes) == 2 else f"not {classes[adverse]}"
    return Fairness(favourable=favourable, columns=columns)


def _errors(subject: Subject) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By name: each row's error, and whether the row counts towards it."""
    y, every = subject.test.y, np.ones(len(subject.test), bool)
    if subject.data.amounts:  # a group with a higher rate has larger errors by chance alone
        predicted = subject.predictions[:, 0]
        whole = np.average(predicted, weights=subject.test.weights)
        return {"overestimate relative to the mean": ((predicted - y) / (whole or 1), every)}
    if not subject.data.classes:
        missed = np.abs(y - subject.predictions[:, 0])
        whole = np.average(missed, weights=subject.test.weights)
        return {"absolute error relative to the whole": (missed / (whole or 1), every)}
    wrong = subject.decisions != y
    if subject.data.task == "multiclass":
        return {"error rate": (wrong, every)}
    return {"false positive rate": (wrong, y == 0), "false negative rate": (wrong, y == 1)}


def _compare(
    subject: Subject, names: list[str], member: np.ndarray, adverse: int | None, columns: int
) -> tuple[list[Group], str | None, _Disparity | None]:
    """The groups, the one that the ratios are to, and the worst ratio the other way round."""
    clusters, rows = Clusters(subject.test), np.bincount(member, minlength=len(names))
    judged = np.flatnonzero(rows >= MIN_ROWS).tolist()
    # The best group is picked after the fact, so any pair might have been compared.
    pairs = columns * max(len(judged) * (len(judged) - 1) // 2, 1)
    outcome = subject.predictions.max(axis=1) if adverse is None else subject.decisions != adverse
    best, ratios, other_way = None, dict[int, Estimate](), None
    if adverse is not None:
        best, ratios = _ratios({at: clusters.mean(outcome, member == at) for at in judged}, pairs)
    if subject.data.rules.has_threshold:
        other_rates = {at: clusters.mean(~outcome, member == at) for at in judged}
        highest, other_ratios = _ratios(other_rates, pairs)
        if highest is not None:
            lowest = min(other_ratios.keys() - {highest}, key=lambda at: other_ratios[at].high)
            other_way = _Disparity(other_ratios[lowest], names[lowest], names[highest])

    def by_group(values: np.ndarray, counted: np.ndarray | bool = True) -> np.ndarray:
        mass = np.bincount(member, clusters.weights * counted, len(names))
        sums = np.bincount(member, clusters.weights * counted * values, len(names))
        return sums / np.where(mass > 0, mass, np.nan)

    errors, gaps = _errors(subject), {at: dict[str, Estimate]() for at in judged}
    for name, (error, counted) in errors.items():
        for at in judged:
            own, rest = counted & (member == at), counted & (member != at)
            if min(own.sum(), rest.sum()) >= MIN_ROWS:
                gap = clusters.mean(error, own) - clusters.mean(error, rest)
                gaps[at][name] = gap.estimate(columns * len(errors) * len(judged))
    outcomes, rates = by_group(outcome), {name: by_group(*one) for name, one in errors.items()}
    groups = [
        Group(
            name=names[at], rows=rows[at], judged=at in gaps, outcome=outcomes[at],
            ratio=ratios.get(at), errors={name: rate[at] for name, rate in rates.items()},
            gaps=gaps.get(at, {}),
        )
        for at in np.flatnonzero(rows).tolist()
    ]  # fmt: skip
    return groups, None if best is None else names[best], other_way


def _ratios(rates: dict[int, Measured], tests: int) -> tuple[int | None, dict[int, Estimate]]:
    """The group with the highest rate, and every group's rate over that."""
    best = max(rates, key=lambda at: rates[at].value, default=None)
    if best is None or len(rates) < 2 or not rates[best].value > 0:
        return None, {}
    ratios = {at: ratio_of_shares(rate, rates[best], tests) for at, rate in rates.items()}
    return best, ratios | {best: Estimate(value=1, low=1, high=1)}


def _flips(
    subject: Subject, at: int, column: np.ndarray, member: np.ndarray
) -> tuple[np.ndarray, Estimate] | None:
    """Rows whose decision, or else prediction, changes with another group's middle value."""
    if subject.model and not subject.model.card.can_predict:
        return None
    largest = np.argsort(-np.bincount(member), kind="stable")[:_FLIP_GROUPS]
    members = {group: np.sort(column[member == group]) for group in largest}
    middles = {g: v[len(v) // 2] for g, v in members.items() if len(v) and not np.isnan(v[0])}
    most = subject.predictor.affordable_rows(len(column), len(middles), _FLIP_BUDGET)
    picked = seeds.sample(len(column), most, subject.seed, "flips")
    rows = subject.test.take(picked)
    # Whole predictions, not differences: a forest's vote can sit exactly on the threshold.
    before = subject.predictor.predict(rows.X)
    flipped = np.zeros(len(rows), bool)
    for group, value in middles.items():
        edited = rows.X.copy()
        edited[:, at] = value
        after = subject.predictor.predict_made_up(edited)
        if subject.data.classes:
            changed = decide(after, subject.threshold) != decide(before, subject.threshold)
        else:
            changed = np.abs(after - before)[:, 0] > max(_MOVE * subject.spread, 1e-12)
        flipped |= changed & (member[picked] != group)
    return flipped, Clusters(rows).mean(flipped).share()


def _proxies(subject: Subject, feature: Feature, column: np.ndarray) -> dict[str, float]:
    picked = seeds.sample(len(column), _PROXY_ROWS, subject.seed, "association")
    X = np.column_stack([subject.fitted.X[picked], column[picked]])
    strengths = association.matrix(X, [*subject.data.columns, feature])[-1, :-1]
    return {
        subject.data.names[at]: min(strengths[at], 1.0)
        for at in np.argsort(-strengths, kind="stable")[:6]
        if strengths[at] >= _PROXY_FROM and subject.data.names[at] != feature.name
    }
