"""Swap sets: the rows that two binary models decide differently, when both flag the same share.

A model *flags* a row if it decides for the positive class. The *incumbent* is the first loaded
model, or else the champion, which is the model that the run selected. Every other model is a
*challenger*, and gets the threshold at which it flags as many rows as the incumbent does. Rows that
only the challenger flags are swapped in, and those that only the incumbent flags are swapped out.
The challenger is better if it swaps in more *events* (rows that are truly of the positive class)
than it swaps out.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Sheet, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import interval, percent
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Ranking
from xaudit.models.fits import AuditedFit


class SwapSet(Record):
    """The rows that only one of the two models flags."""

    rows: int
    events: int
    observed: Estimate  # their weighted rate of events, which is NaN if there are no rows


class Swaps(Record):
    """A challenger's two swap sets against the incumbent."""

    against: str  # the incumbent's name
    rate: float  # the share of the rows that the incumbent flags
    own_rate: float  # the challenger's share, which is as near to `rate` as its tied scores allow
    only_this: SwapSet  # swapped in
    only_incumbent: SwapSet  # swapped out


def measure(subject: ModelUnderAudit, incumbent_name: str, incumbent: AuditedFit) -> Swaps:
    """Return the swap sets on the test set, with the model under audit as the challenger."""
    test = subject.test
    clusters = Clusters(test)
    incumbent_flags = incumbent.fitted.predictions[:, 0] >= incumbent.threshold
    incumbent_rate = clusters.mean(incumbent_flags).value
    challenger_flags = _flag_highest(test, subject.predictions[:, 0], incumbent_rate)
    return Swaps(
        against=incumbent_name,
        rate=incumbent_rate,
        own_rate=clusters.mean(challenger_flags).value,
        only_this=_swap_set(test, clusters, challenger_flags & ~incumbent_flags),
        only_incumbent=_swap_set(test, clusters, incumbent_flags & ~challenger_flags),
    )


def _flag_highest(test: Rows, scores: np.ndarray, rate: float) -> np.ndarray:
    """Return which rows to flag, from the highest score down, to come nearest to this share."""
    ranking = Ranking(test.y, scores)
    weight_by_score = ranking.tallies(test.weights).sum(axis=0)
    # The first threshold, infinity, flags no row at all.
    thresholds = np.append(np.inf, ranking.scores)
    flagged_shares = np.append(0, weight_by_score.cumsum()) / test.weights.sum()
    return scores >= thresholds[np.abs(flagged_shares - rate).argmin()]


def _swap_set(test: Rows, clusters: Clusters, is_member: np.ndarray) -> SwapSet:
    """Return the counts and the rate of events of the rows that `is_member` marks."""
    if is_member.any():
        observed = clusters.mean(test.y, is_member).share()
    else:
        observed = Estimate(value=np.nan, low=np.nan, high=np.nan)
    return SwapSet(rows=is_member.sum(), events=test.y[is_member].sum(), observed=observed)


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a folded table with a row for each challenger that concerns this page's model."""
    yield from page.why_absent("swaps")
    swaps_by_challenger = _swaps_to_show(page)
    if not swaps_by_challenger:
        return
    head = ("Challenger", "Its rate", "Swapped in", "Their event rate", "Swapped out", "Their rate")
    rows = [
        [name, percent(swaps.own_rate), *_cells(swaps.only_this), *_cells(swaps.only_incumbent)]
        for name, swaps in swaps_by_challenger.items()
    ]
    # All the challengers have the same incumbent, so any of their records tells its name and rate.
    any_swaps = next(iter(swaps_by_challenger.values()))
    incumbent = f"“{any_swaps.against}”"
    note = (
        f"{incumbent} decides {page.quoted(page.data.classes[1])} for {percent(any_swaps.rate)} of "
        "the rows. Each challenger's threshold is set to give about the same share. Rows are "
        "“swapped in” if only the challenger makes that decision, and “swapped out” if only "
        f"{incumbent} does. The challenger is better if the first group has the higher event rate."
    )
    table = Table(head, rows, figures_from=1)
    yield Fold(f"Swap sets against {incumbent}", [table, Text(note, "note")])


def _swaps_to_show(page: Page) -> dict[str, Swaps]:
    """Return the records to show, by challenger.

    The incumbent's page shows all of them, and a challenger's page shows only its own. There is
    nothing to show if the incumbent flags no row.
    """
    swaps_by_challenger = {}
    for name, model in page.results.models.items():
        swaps = model.find(Swaps)
        if swaps and swaps.rate > 0 and page.name in (name, swaps.against):
            swaps_by_challenger[name] = swaps
    return swaps_by_challenger


def _cells(swap_set: SwapSet) -> list[str]:
    """Return a swap set's two cells of the table: its size, and its rate of events."""
    event_rate = interval(swap_set.observed, 2) if swap_set.rows else ""
    return [f"{swap_set.rows:,}", event_rate]


def _sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet, with a row for each of a challenger's two swap sets."""
    swaps = page.find(Swaps)
    if swaps is None:
        return
    rows = [
        {
            "against": swaps.against,
            "rate": swaps.rate,
            "own rate": swaps.own_rate,
            "swapped": direction,
            "rows": swap_set.rows,
            "events": swap_set.events,
            "observed": swap_set.observed.value,
            "low": swap_set.observed.low,
            "high": swap_set.observed.high,
        }
        for direction, swap_set in (("in", swaps.only_this), ("out", swaps.only_incumbent))
    ]
    yield Sheet("Swap sets", rows)


def _arguments(context: PlanningContext) -> tuple | None:
    """Return the arguments of `measure`, or None unless the model is a binary challenger."""
    incumbent = context.incumbent
    if not incumbent or incumbent == context.name or not context.data.rules.has_threshold:
        return None
    return (incumbent, context.rivals[incumbent])


SWAPS = Analysis(
    name="swaps",
    record=Swaps,
    compute=measure,
    arguments=_arguments,
    compares_models=True,
    section=ReportSection(id="cut-off", title="", blocks=_blocks, sheets=_sheets),
)
