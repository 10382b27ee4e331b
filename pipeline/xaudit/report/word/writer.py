"""Writes a report's blocks as a Word document, with real headings, tables and captions."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Emu, Pt, RGBColor

from xaudit.analysis.display import lettering
from xaudit.analysis.display.blocks import (
    INLINE_CODE,
    Badge,
    Badges,
    Block,
    Cell,
    Code,
    Figure,
    Fold,
    Key,
    Section,
    Table,
    Text,
)
from xaudit.analysis.display.chart import Chart
from xaudit.core.wording import listing
from xaudit.report.drawing import svg
from xaudit.report.drawing.bitmap import BitmapCanvas
from xaudit.report.word import styles

_STYLE_OF_TONE = {"plain": None, "note": "Note", "caution": "Caution", "gap": "To Complete"}
_FILL_OF_STATUS = {
    **dict.fromkeys(["fail", "red", "incomplete"], "F6CDBA"),
    **dict.fromkeys(["warn", "amber"], "FDEFC8"),
    **dict.fromkeys(["pass", "green"], "DCF2EA"),
}
_SIGN_OF_SHAPE = {"line": "▬", "dashes": "- -", "dot": "●", "box": "■"}
_DEEPEST_HEADING = 4
_MOST_ROWS_KEPT_TOGETHER = 7
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# A table's widths are worked out in points.
_TABLE_FONT_SIZE = 9.5  # a little more than the styles', since headings are bold
_CELL_PADDING = 12
_WIDEST_WORD = 110
_WIDEST_CELL = 330
_POINTS_PER_PIXEL = 0.7


class Writer:
    """Writes one document."""

    def __init__(self, template: Path | None) -> None:
        self._document = styles.open_document(template)
        page = self._document.sections[-1]
        self._width = Emu(page.page_width - page.left_margin - page.right_margin).pt
        self._height = Emu(page.page_height - page.top_margin - page.bottom_margin).pt
        self._captions: Counter[str] = Counter()
        self._heading = ""  # the latest one, which names a table that has no caption
        # Looking a style up by its name is slow, and a table does it for every cell.
        self._style_ids = {style.name: style.style_id for style in self._document.styles}

    def write(self, title: str, subtitle: str, chapters: Sequence[Section]) -> bytes:
        """Return the file. The first chapter is the summary, which has its pages to itself."""
        properties = self._document.core_properties
        properties.title = _clean(title)[:255]
        properties.author = properties.comments = properties.last_modified_by = ""
        properties.created = properties.modified = datetime.now(UTC)
        self._paragraph(title, "Title")
        self._paragraph(subtitle, "Subtitle")
        for position, chapter in enumerate(chapters):
            self._section(chapter, level=1, starts_page=position == 1)
        content = io.BytesIO()
        self._document.save(content)
        return content.getvalue()

    def _paragraph(self, text: str, style: str | None = None) -> Any:
        return self._document.add_paragraph(_clean(text), style)

    def _section(self, section: Section, level: int, starts_page: bool = False) -> None:
        heading = self._paragraph(section.title, f"Heading {min(level, _DEEPEST_HEADING)}")
        heading.paragraph_format.page_break_before = starts_page or None
        self._heading = section.title
        if section.lead:
            self._paragraph(section.lead)
        for block in section.blocks:
            self._block(block, level)

    def _block(self, block: Block, level: int) -> None:
        match block:
            case Section():
                self._section(block, level + 1)
            case Fold():
                for inner in block.blocks:
                    self._block(inner, level)
            case Text():
                links = f" {listing(link.text for link in block.links)}." if block.links else ""
                self._paragraph(block.text + links, _STYLE_OF_TONE[block.tone])
            case Code():
                self._paragraph(block.text, "Code")
            case Figure():
                self._figure(block)
            case Table() if block.rows:
                self._table(block)

    def _caption(self, kind: str, text: str) -> Any:
        """Add a numbered caption, such as "Table 3. The bins"."""
        self._captions[kind] += 1
        paragraph = self._paragraph(f"{kind} ", "Caption")
        styles.add_field(paragraph, f"SEQ {kind} \\* ARABIC", str(self._captions[kind]))
        paragraph.add_run(_clean(f". {text or self._heading}"))
        return paragraph

    def _table(self, table: Table) -> None:
        """Add a table. One that is too wide is cut into several, which repeat its first column."""
        lines = [list(table.head)] if table.head else []
        lines += [list(map(_text_of, row)) for row in table.rows]
        column_count = max(map(len, lines))
        columns = list(zip(*(line + [""] * (column_count - len(line)) for line in lines)))
        least = np.array([_least_width(column) for column in columns])
        wanted = np.array([_wanted_width(column[bool(table.head) :]) for column in columns])
        caption = table.caption
        for shown in _columns_that_fit(least, self._width):
            self._caption("Table", caption).paragraph_format.keep_with_next = True
            self._grid(table, shown, _shared_out(self._width, least[shown], wanted[shown]))
            caption = f"{table.caption or self._heading} (continued)"

    def _grid(self, table: Table, shown: list[int], widths: np.ndarray) -> None:
        """Add these columns of a table, with their widths in points."""
        grid = self._document.add_table(0, len(shown), styles.TABLE_STYLE)
        grid.autofit = False
        is_short = len(table.rows) <= _MOST_ROWS_KEPT_TOGETHER
        for column, width in zip(grid.columns, widths):
            column.width = Pt(width)
        for number, contents in enumerate([table.head, *table.rows] if table.head else table.rows):
            is_head = bool(table.head) and number == 0
            row = grid.add_row()
            properties = row._tr.get_or_add_trPr()
            properties.append(OxmlElement("w:cantSplit"))
            if is_head:
                properties.append(OxmlElement("w:tblHeader"))  # It is repeated on each page.
            for cell, column in zip(row.cells, shown):
                content = contents[column] if column < len(contents) else ""
                is_heading = is_head or (not table.head and column == 0)
                paragraph = cell.paragraphs[0]
                paragraph._p.style = self._style_ids[
                    "Table Heading" if is_heading else "Table Text"
                ]
                paragraph.add_run(_clean(_text_of(content)))
                paragraph.paragraph_format.keep_with_next = is_head or is_short or None
                if column >= table.figures_from:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                if isinstance(content, Badge) and content.status in _FILL_OF_STATUS:
                    cell._tc.get_or_add_tcPr().append(
                        styles.shading(_FILL_OF_STATUS[content.status])
                    )
        self._paragraph("", "Table Text")  # Word would join this table to one right after it.

    def _figure(self, figure: Figure) -> None:
        """Add a figure's charts, side by side where they are small, with its legend and caption."""
        charts = figure.charts
        widest = max(chart.width for chart in charts)
        abreast = min(len(charts), 3 if widest < 400 else 2 if widest < 500 else 1)
        share = 0.97 / abreast  # The rest is for the spaces between them.
        paragraph = self._paragraph("", "Figure")
        paragraph.paragraph_format.keep_with_next = True
        for chart, image in zip(charts, svg.draw(charts, BitmapCanvas)):
            picture = paragraph.add_run().add_picture(io.BytesIO(image))
            self._fit(picture, chart, share)
            paragraph.add_run(" ")
        if figure.keys:
            legend = self._paragraph("", "Note")
            legend.paragraph_format.keep_with_next = True
            for key in figure.keys:
                _add_key(legend, key)
        self._caption("Figure", figure.caption or charts[0].alt)

    def _fit(self, picture: Any, chart: Chart, share: float) -> None:
        """Size a picture to at most this share of the page's width, and describe it."""
        aspect = picture.height / picture.width
        width = min(
            chart.width * _POINTS_PER_PIXEL, share * self._width, 0.8 * self._height / aspect
        )
        picture.width, picture.height = Pt(width), Pt(width * aspect)
        picture._inline.attrib.update(dict.fromkeys(["distL", "distR"], "0"))
        picture._inline.docPr.set("descr", _clean(chart.alt))


def _clean(text: str) -> str:
    """Return a text with a replacement for each character that a Word file cannot hold.

    The backticks around config keys are dropped too.
    """
    text = INLINE_CODE.sub(r"\1", text)
    return _NOT_IN_XML.sub("\ufffd", text)


def _text_of(cell: Cell) -> str:
    if isinstance(cell, Badge):
        return cell.status.replace("_", " ")
    if isinstance(cell, Badges):
        return ", ".join(badge.status for _, badge in cell.items)
    return cell if isinstance(cell, str) else cell.text


def _add_key(paragraph: Any, key: Key) -> None:
    for colour in [key.colours] if isinstance(key.colours, str) else key.colours:
        sign = paragraph.add_run(_SIGN_OF_SHAPE[key.shape])
        sign.font.color.rgb = RGBColor.from_string(colour.removeprefix("#"))
    paragraph.add_run(_clean(f" {key.text}    "))


def _least_width(texts: Sequence[str]) -> float:
    """Return the width at which no ordinary word of a column is broken."""
    words = {word for text in texts for word in text.split()}
    widest = max((lettering.width(word, _TABLE_FONT_SIZE) for word in words), default=0)
    return min(widest, _WIDEST_WORD) + _CELL_PADDING


def _wanted_width(texts: Sequence[str]) -> float:
    """Return the width at which each short cell of a column has one line."""
    widest = max((lettering.width(text, _TABLE_FONT_SIZE) for text in set(texts)), default=0)
    return min(widest, _WIDEST_CELL) + _CELL_PADDING


def _columns_that_fit(least: np.ndarray, width: float) -> list[list[int]]:
    """Return the columns in groups that each fit the width, and that all begin with the first."""
    groups = [[0]]
    for column in range(1, len(least)):
        if len(groups[-1]) > 1 and least[groups[-1]].sum() + least[column] > width:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _shared_out(width: float, least: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return widths that fill `width`. Each column gets its least, and then by what it lacks."""
    lacking = np.maximum(wanted - least, 0)
    spare = max(width - least.sum(), 0)
    widths = least + lacking * min(spare / (lacking.sum() or 1), 1)
    return widths * width / widths.sum()
