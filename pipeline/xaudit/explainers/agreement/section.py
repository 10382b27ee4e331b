"""The methods' rankings side by side in the report."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text, long_table
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.results import Agreement
from xaudit.core.wording import listing, number, percent, sentence

_SHEET = FactSheet(
    name="agreement between methods",
    form="rankings side by side",
    caveats="Methods that share an assumption can agree and all mislead. Among features that "
    "hardly matter, ranks are noise.",
)


def section(page: Page) -> Section:
    found, none = page.model.agreement, Text("Fewer than two rankings were computed.", "note")
    blocks = list(_agreement(page, found)) if found else [none]
    return Section("agreement", "Do the methods agree?", blocks)


def _agreement(page: Page, found: Agreement) -> Iterator[Block]:
    def method(key: str) -> str:
        return ranked.title if (ranked := page.explanations.rankings().get(key)) else key

    if defined := [pair for pair in found.pairs if not np.isnan(pair.rank_correlation)]:
        weakest = min(defined, key=lambda pair: pair.rank_correlation)
        yield Text(
            f"The rankings agree least between {listing(map(method, weakest.methods))}: rank "
            f"correlation {number(weakest.rank_correlation, 2)}, "
            f"with {round(weakest.top_overlap * found.top)} of the top {found.top} in common."
        )
    if len(page.data.free) < len(page.data.names):
        yield Text("A derived feature's importance is shared equally among its inputs.", "note")
    ranked = next(iter(found.ranks.values()))
    rows = [
        [page.label(name), *(f"{ranks[name]:g}" for ranks in found.ranks.values())]
        for name in page.ranked_features
        if name in ranked
    ]
    yield from long_table(
        Table(["Rank by", *(sentence(method(key)) for key in found.ranks)], rows, 1), 10, "features"
    )
    for dispute in found.disputes:
        best, worst = (pick(dispute.ranks, key=dispute.ranks.__getitem__) for pick in (min, max))
        yield Text(
            f"{page.label(dispute.feature)} has rank {dispute.ranks[best]:g} by {method(best)}, "
            f"but {dispute.ranks[worst]:g} by {method(worst)}. "
            f"Likely cause: {dispute.cause[0].lower()}{dispute.cause[1:]}",
            "caution",
        )
    pairs = [
        (
            sentence(listing(map(method, p.methods))),
            number(p.rank_correlation, 2),
            percent(p.top_overlap),
        )
        for p in found.pairs
    ]
    head = ("Methods", "Rank correlation", f"Top {found.top} in common")
    yield Fold("Every pair of methods", [Table(head, pairs, 1)])
    yield fact_sheets(_SHEET)
