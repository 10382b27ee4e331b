"""Swap sets: the rows that a challenger decides otherwise than the incumbent, at the same rate."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Sheet, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import interval, percent
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Ranking
from xaudit.models.fits import AuditedFit


class Swapped(Record):
    rows: int
    events: int
    observed: Estimate


class Swaps(Record):
    against: str
    rate: float  # at which the incumbent decides the positive class
    own_rate: float  # as near to that as this model's tied scores allow
    only_this: Swapped  # rows that this model alone decides positive
    only_incumbent: Swapped


def _arguments(s: PlanningContext) -> tuple | None:
    applies = s.data.rules.has_threshold and s.incumbent != s.name
    return (s.incumbent, s.rivals[s.incumbent]) if applies and s.incumbent else None


def measure(subject: ModelUnderAudit, name: str, incumbent: AuditedFit) -> Swaps:
    test, scores = subject.test, subject.predictions[:, 0]
    clusters, theirs = Clusters(test), incumbent.fitted.predictions[:, 0] >= incumbent.threshold
    rate, ranking = clusters.mean(theirs).value, Ranking(test.y, scores)
    rates = np.append(0, ranking.tallies(test.weights).sum(axis=0).cumsum()) / test.weights.sum()
    ours = scores >= np.append(np.inf, ranking.scores)[np.abs(rates - rate).argmin()]

    def swapped(own: np.ndarray) -> Swapped:
        seen = clusters.mean(test.y, own)
        observed = seen.share() if own.any() else Estimate(value=np.nan, low=np.nan, high=np.nan)
        return Swapped(rows=own.sum(), events=test.y[own].sum(), observed=observed)

    return Swaps(
        against=name,
        rate=rate,
        own_rate=clusters.mean(ours).value,
        only_this=swapped(ours & ~theirs),
        only_incumbent=swapped(theirs & ~ours),
    )


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("swaps")
    found = {
        name: swaps
        for name, model in page.results.models.items()
        if (swaps := model.find(Swaps)) and swaps.rate and page.name in (name, swaps.against)
    }
    if not found:
        return
    first, positive = next(iter(found.values())), page.quoted(page.data.classes[1])
    rows = [
        [name, percent(one.own_rate)]
        + [
            cell
            for side in (one.only_this, one.only_incumbent)
            for cell in (f"{side.rows:,}", interval(side.observed, 2) * bool(side.rows))
        ]
        for name, one in found.items()
    ]
    head = ("Challenger", "Its rate", "Swapped in", "Their event rate", "Swapped out", "Their rate")
    note = (
        f"“{first.against}” decides {positive} for {percent(first.rate)} of the rows. A challenger "
        "is cut as near to that as its scores allow. Swapped in are the rows for which only the "
        "challenger decides so; it is the better one if more of those turn out that way."
    )
    yield Fold(f"Swap sets against “{first.against}”", [Table(head, rows, 1), Text(note, "note")])


def _sheets(page: Page) -> Iterator[Sheet]:
    if found := page.find(Swaps):
        common = {"against": found.against, "rate": found.rate, "own rate": found.own_rate}
        rows = [
            common | {"swapped": way, "rows": one.rows, "events": one.events}
            | {"observed": one.observed.value, "low": one.observed.low, "high": one.observed.high}
            for way, one in (("in", found.only_this), ("out", found.only_incumbent))
        ]  # fmt: skip
        yield Sheet("Swap sets", rows)


SWAPS = Analysis(
    "swaps",
    Swaps,
    measure,
    _arguments,
    compares_models=True,
    section=ReportSection("cut-off", "", _blocks, _sheets),
)
