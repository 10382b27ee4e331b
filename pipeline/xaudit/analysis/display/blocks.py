"""The parts that a section is made of. All text in them is plain; the template escapes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from xaudit.analysis.display.chart import Chart


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    tone: Literal["plain", "note", "caution"] = "plain"
    needs_attention: bool = False  # If true, the section that holds it is never folded.


def failure(text: str) -> Text:
    """Return a paragraph which says that something failed, and so keeps its section open."""
    return Text(text, "caution", needs_attention=True)


@dataclass(frozen=True)
class Link:
    """A table cell that links to `target`."""

    text: str
    target: str


@dataclass(frozen=True)
class Badge:
    """A table cell that shows a status in its colour, and links to `target` if there is one."""

    status: str
    target: str = ""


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
    """Rows of cells under a line of headings."""

    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    figures_from: int = 99  # the first column that holds numbers
    caption: str = ""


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
    lead: str = ""  # its conclusion, which shows even if the rest is folded
    stays_open: bool = False  # If true, it is shown in full even when nothing in it is wrong.
    folded: bool = False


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
    """Return the table's first rows, and a fold with the rest, which are counted as `noun`.

    A table that is hardly longer than `shown` rows stays whole.
    """
    if len(table.rows) <= shown + 3:
        return [table]
    first = Table(table.head, table.rows[:shown], table.figures_from, table.caption)
    rest = Table(table.head, table.rows[shown:], table.figures_from)
    return [first, Fold(f"The other {len(rest.rows):,} {noun}", [rest])]
