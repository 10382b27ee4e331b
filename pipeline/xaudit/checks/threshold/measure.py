"""What the model's threshold does on the external test, and what others would do."""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.fairness.groups import column_of, groups_of
from xaudit.core import arrays
from xaudit.core.records import Array, Estimate, Number, Record
from xaudit.data.preparing.split import halves
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.thresholds import Costs, ThresholdRule, best_threshold

_TAIL = np.array([0.002, 0.005, 0.01, 0.02])
_SHARES = np.r_[_TAIL, np.arange(1, 20) / 20, 1 - _TAIL[2:]]  # of rows that a threshold flags
_GROUPS = 50


class Cut(Record):
    threshold: float
    flagged: float
    precision: Number
    recall: float
    rest: Number  # the event rate among the rows that are not flagged
    cost: float | None


class CutOffs(Record):
    cuts: list[Cut]  # by rising threshold
    at: int  # the model's own among them
    prevalence: float
    flagged: Estimate
    flagged_rows: int
    by_group: dict[str, dict[str, Array]]  # by protected column: the share flagged at each cut
    cheapest: float | None = None
    saving: Estimate | None = None  # as a share of the model's own cost

    @property
    def in_use(self) -> Cut:
        return self.cuts[self.at]


def measure(
    subject: ModelUnderAudit, costs: Costs | None, protected: list[str], bands: dict[str, list[str]]
) -> CutOffs:
    test, scores, own = subject.test, subject.predictions[:, 0], subject.threshold
    assert own is not None
    thresholds = np.union1d(_round(arrays.quantiles(scores, test.weights, 1 - _SHARES)), [own])
    passed, size = np.searchsorted(thresholds, scores, "right"), len(thresholds)

    def flagged(weights: np.ndarray) -> np.ndarray:
        """Their sum from each threshold up."""
        return np.bincount(passed, weights, size + 1)[::-1].cumsum()[::-1][1:]

    shares = test.weights / test.weights.sum()
    every, events, prevalence = flagged(shares), flagged(shares * test.y), shares @ test.y
    missed, rest = (np.bincount(passed, w, size).cumsum()[:size] for w in (shares * test.y, shares))
    with np.errstate(invalid="ignore"):
        cuts = [
            Cut(
                threshold=thresholds[at],
                flagged=min(every[at], 1),
                precision=events[at] / every[at],
                recall=min(events[at] / prevalence, 1),
                rest=missed[at] / rest[at],
                cost=costs
                and costs.false_positive * (every - events)[at] + costs.false_negative * missed[at],
            )
            for at in range(size)
        ]
    by_group = {}
    for name in protected:
        names, member = groups_of(
            *column_of(subject.data, test, name), test.weights, bands.get(name)
        )
        rows = np.bincount(member)
        largest = np.sort(np.argsort(-rows, kind="stable")[:_GROUPS])
        inside = {names[at]: shares * (member == at) for at in largest if rows[at] >= MIN_ROWS}
        by_group[name] = {group: np.minimum(flagged(w) / w.sum(), 1) for group, w in inside.items()}
    return CutOffs(
        cuts=cuts,
        at=np.searchsorted(thresholds, own),
        prevalence=prevalence,
        flagged=Clusters(test).mean(scores >= own).share(),
        flagged_rows=(scores >= own).sum(),
        by_group=by_group,
        cheapest=costs and best_threshold(ThresholdRule(costs=costs), test.y, scores, test.weights),
        saving=costs and _saving(costs, test, scores, own, subject.seed),
    )


def _round(thresholds: np.ndarray) -> list[float]:
    """Down, to as few digits as keep them apart, so that they can be typed in."""
    distinct = np.unique(thresholds)
    gaps = np.diff(distinct, prepend=distinct[0] - (np.ptp(distinct) or 1))
    sizes = np.minimum(gaps / 2, np.where(distinct, np.abs(distinct) / 10, np.inf))
    decimals = -np.floor(np.log10(np.maximum(sizes, 1e-15))).astype(int)
    return [
        round(float(np.floor(x * 10.0**d) / 10.0**d), int(d)) for x, d in zip(distinct, decimals)
    ]


def _saving(costs: Costs, test: Rows, scores: np.ndarray, own: float, seed: int) -> Estimate:
    """Each half of the test is decided by the cut that is cheapest for the other half."""
    half, other = halves(test, seed), np.empty(len(test))
    for picking in (half, ~half):
        picked = test.y[picking], scores[picking], test.weights[picking]
        other[~picking] = best_threshold(ThresholdRule(costs=costs), *picked)
    clusters, paid = Clusters(test), costs.by_row(test.y, scores >= own)
    if not paid.any():
        return Estimate(value=0, low=0, high=0)
    saved = clusters.mean(paid - costs.by_row(test.y, scores >= other))
    return (saved / clusters.mean(paid)).estimate()
