"""The report's section on parity: whether the model gives the scores that production logged."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.parity import Parity
from xaudit.core.wording import count, number, percent

_SCORE_DIGITS = 6  # Scores that differ may do so only in a late digit.


def blocks(page: Page) -> Iterator[Block]:
    """Yield an audit's evidence of parity, or why it has none."""
    if parity := page.find(Parity):
        yield from evidence(page, parity)
    else:
        yield from page.why_absent("parity") or [
            Text(
                "To compare production's scores, name their column under the model's `logged`.",
                "note",
            )
        ]


def evidence(page: Page, parity: Parity) -> Iterator[Block]:
    """Yield the comparison in words, the rows that differ most, and what sets them apart."""
    yield Text(
        f"Of {count(parity.rows, 'row')} with a logged score, {parity.differing:,} differ by more "
        f"than rounding to {count(parity.decimals, 'decimal')} explains."
    )
    if parity.worst:
        rows = [
            (
                page.row_name(mismatch),
                number(mismatch.logged, _SCORE_DIGITS),
                number(mismatch.ours, _SCORE_DIGITS),
            )
            for mismatch in parity.worst
        ]
        yield Table(("Largest differences", "Logged", "This model"), rows, figures_from=1)
    if parity.suspects:
        rows = [
            (
                f"{page.label(suspect.feature)}: {suspect.text}",
                percent(suspect.share),
                percent(suspect.elsewhere),
            )
            for suspect in parity.suspects
        ]
        yield Table(("What sets them apart", "Differ there", "Elsewhere"), rows, figures_from=1)
