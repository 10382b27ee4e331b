"""The parts that a report is made of: paragraphs, tables, figures, folds and sections.

All text in them is plain, except that a config key or a command may stand in `backticks`, and is
then shown as code. The template templates/blocks.html.j2 escapes it and lays it out.
"""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from xaudit.analysis.display.chart import Chart

# A table stays whole if its fold would hold no more than this many rows.
_ROWS_NOT_WORTH_A_FOLD = 3
INLINE_CODE = re.compile(r"`([a-z-][^`\n]*)`")


@dataclass(frozen=True)
class Link:
    """A link to `target`, as a table cell or at the end of a paragraph."""

    text: str
    target: str


@dataclass(frozen=True)
class Text:
    """A paragraph. A note is small and grey, a caution has a bar, and a gap is to be filled in."""

    text: str
    tone: Literal["plain", "note", "caution", "gap"] = "plain"
    needs_attention: bool = False  # If true, the section that holds it is never folded.
    links: Sequence[Link] = ()  # These follow the text.


def failure(text: str) -> Text:
    """Return a paragraph which says that something failed, and so keeps its section open."""
    return Text(text, "caution", needs_attention=True)


@dataclass(frozen=True)
class Badge:
    """A table cell that shows a status in its colour, and links to `target` if there is one."""

    status: str  # A verdict, or a finding's status or standing.
    target: str = ""
    id: str = ""  # Links can point to it by this.


@dataclass(frozen=True)
class Badges:
    """A table cell with a row of small badges, each with a text that says what it stands for."""

    items: Sequence[tuple[str, Badge]]


@dataclass(frozen=True)
class Anchor:
    """A table cell that links can point to by its `id`."""

    text: str
    id: str


Cell = str | Link | Badge | Badges | Anchor


@dataclass(frozen=True)
class Table:
    """Rows of cells under a line of headings. Without headings, it lists names and values."""

    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # The first column that holds numbers, which are aligned to the right. By default none does.
    figures_from: int = sys.maxsize
    caption: str = ""

    def without_empty_columns(self) -> "Table":
        """Return the table with only the columns in which some row has something."""
        kept = [index for index in range(len(self.head)) if any(row[index] for row in self.rows)]
        rows = [[row[index] for index in kept] for row in self.rows]
        figures_from = sum(index < self.figures_from for index in kept)
        return Table([self.head[index] for index in kept], rows, figures_from, self.caption)


@dataclass(frozen=True)
class Key:
    """An entry in a figure's legend."""

    text: str
    colours: str | Sequence[str]  # Several colours make a scale.
    shape: Literal["line", "dashes", "dot", "box"] = "line"


@dataclass(frozen=True)
class Figure:
    """Charts side by side, with one caption and one legend."""

    charts: Sequence[Chart]
    caption: str
    keys: Sequence[Key] = ()


@dataclass(frozen=True)
class Code:
    """Text in a fixed-width font, with its lines and spaces kept."""

    text: str


@dataclass(frozen=True)
class Fold:
    """Blocks that are hidden until the reader opens them by their title."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Section:
    """A titled part of a page, which links can point to by its `id`."""

    id: str
    title: str
    blocks: Sequence["Block"]
    lead: str = ""  # Its conclusion, which shows even if the rest is folded.
    stays_open: bool = False  # If true, it is shown in full even when nothing in it is wrong.
    folded: bool = False  # Whether its blocks are hidden until the reader opens them.


@dataclass(frozen=True)
class Sheet:
    """A model's rows for one sheet of the workbook, each by column name."""

    title: str
    rows: Sequence[Mapping[str, object]]


Block = Text | Table | Figure | Code | Fold | Section


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the blocks in reading order, with all that folds and sections hold."""
    for block in blocks:
        yield block
        if isinstance(block, Fold | Section):
            yield from walk(block.blocks)


def long_table(table: Table, shown: int, noun: str) -> list[Block]:
    """Return a table of the first `shown` rows, and a fold with the rest.

    The fold's title counts its rows with the plural `noun`. A table with only a few rows more than
    `shown` stays whole.
    """
    if len(table.rows) <= shown + _ROWS_NOT_WORTH_A_FOLD:
        return [table]
    first = replace(table, rows=table.rows[:shown])
    rest = replace(table, rows=table.rows[shown:], caption="")
    return [first, Fold(f"The other {len(rest.rows):,} {noun}", [rest])]
