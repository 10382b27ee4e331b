"""The report's section that shows the methods' rankings of the features side by side."""

import math
from collections.abc import Iterable, Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text, long_table
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.results import Agreement, Dispute
from xaudit.core.wording import listing, number, percent, sentence

_UNFOLDED_FEATURES = 10
_SHEET = FactSheet(
    name="agreement between methods",
    form="rankings side by side",
    caveats="Methods that share an assumption can agree and all mislead. Among features that "
    "hardly matter, ranks are noise.",
)


def section(page: Page) -> Section:
    """Return the section "Do the methods agree?"."""
    blocks: list[Block]
    if page.model.agreement:
        blocks = list(_results(page, page.model.agreement))
    else:
        blocks = [Text("Fewer than two rankings were computed.", "note")]
    return Section("agreement", "Do the methods agree?", blocks)


def _results(page: Page, agreement: Agreement) -> Iterator[Block]:
    """Yield the pair of methods that agrees least, the ranks, the disputes, and all pairs."""
    # A method that ties all the features has no rank correlation with any other.
    comparable = [pair for pair in agreement.pairs if not math.isnan(pair.rank_correlation)]
    if comparable:
        weakest = min(comparable, key=lambda pair: pair.rank_correlation)
        in_common = round(weakest.top_overlap * agreement.top)
        yield Text(
            f"The rankings agree least between {_method_titles(page, weakest.methods)}: rank "
            f"correlation {number(weakest.rank_correlation, 2)}, "
            f"with {in_common} of the top {agreement.top} in common."
        )
    has_derived_features = len(page.data.free) < len(page.data.names)
    if has_derived_features:
        yield Text("A derived feature's importance is shared equally among its inputs.", "note")
    yield from long_table(_rank_table(page, agreement), _UNFOLDED_FEATURES, "features")
    for dispute in agreement.disputes:
        yield Text(_describe_dispute(page, dispute), "caution")
    yield Fold("Every pair of methods", [_pair_table(page, agreement)])
    yield fact_sheets(_SHEET)


def _rank_table(page: Page, agreement: Agreement) -> Table:
    """Return a table with a row for each ranked feature, and a column for each method."""
    titles = [sentence(_method_title(page, method)) for method in agreement.ranks]
    rankings = list(agreement.ranks.values())
    rows = []
    for name in page.ranked_features:
        if name in rankings[0]:  # Derived features have no rank.
            ranks = [f"{ranking[name]:g}" for ranking in rankings]
            rows.append([page.label(name), *ranks])
    return Table(["Rank by", *titles], rows, figures_from=1)


def _describe_dispute(page: Page, dispute: Dispute) -> str:
    """Return a feature's best and worst rank in words, with the likely cause of the difference."""
    ranks = dispute.ranks
    best_method = min(ranks, key=lambda method: ranks[method])
    worst_method = max(ranks, key=lambda method: ranks[method])
    cause = f" Likely cause: {dispute.cause[0].lower()}{dispute.cause[1:]}" if dispute.cause else ""
    return (
        f"{page.label(dispute.feature)} has rank {ranks[best_method]:g} by "
        f"{_method_title(page, best_method)}, but {ranks[worst_method]:g} by "
        f"{_method_title(page, worst_method)}.{cause}"
    )


def _pair_table(page: Page, agreement: Agreement) -> Table:
    """Return a table with a row for each pair of methods."""
    head = ("Methods", "Rank correlation", f"Top {agreement.top} in common")
    rows = []
    for pair in agreement.pairs:
        methods = sentence(_method_titles(page, pair.methods))
        rows.append((methods, number(pair.rank_correlation, 2), percent(pair.top_overlap)))
    return Table(head, rows, figures_from=1)


def _method_title(page: Page, method: str) -> str:
    """Return what a method is called in a sentence. A surrogate's stored name serves as it is."""
    record = page.explanations.rankings().get(method)
    return record.title if record else method


def _method_titles(page: Page, methods: Iterable[str]) -> str:
    return listing(_method_title(page, method) for method in methods)
