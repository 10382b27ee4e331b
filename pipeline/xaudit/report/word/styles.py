"""Opens a Word document, and sees to it that it has every style that the writer uses.

A house template's own styles are left as they are. So it restyles the document by defining any of
Word's usual ones, or those in `_OWN_STYLES`.
"""

import copy
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.exceptions import OpcError
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor

from xaudit.core.errors import ConfigError

TABLE_STYLE = "Table Grid"
_USUAL_STYLES = ("Title", "Subtitle", "Caption", *(f"Heading {level}" for level in range(1, 5)))


class _Look(NamedTuple):
    """How one of our own paragraph styles differs from "Normal"."""

    size: float = 10
    colour: str = ""
    is_bold: bool = False
    space: float = 6  # after the paragraph, in points
    fill: str = ""
    font: str = ""


_OWN_STYLES = {
    "Table Text": _Look(size=8.5, space=1.5),
    "Table Heading": _Look(size=8.5, is_bold=True, space=1.5),
    "Note": _Look(size=8.5, colour="555F6B"),
    "Caution": _Look(colour="7A5600"),
    "To Complete": _Look(fill="FFF2CC"),
    "Code": _Look(size=8, font="Courier New"),
    "Figure": _Look(space=2),
}


def open_document(template: Path | None) -> Any:
    """Return an empty document, with the template's styles, page layout, header and footer."""
    document = _open_template(template) if template else _plain_document()
    usual = docx.Document().styles
    for name in (*_USUAL_STYLES, TABLE_STYLE):
        if name not in document.styles:
            document.styles.element.append(copy.deepcopy(usual[name].element))
    for name, look in _OWN_STYLES.items():
        if name not in document.styles:
            _add_style(document, name, look)
    return document


def _open_template(template: Path) -> Any:
    try:
        document = docx.Document(str(template))
    except (OpcError, ValueError, KeyError, zipfile.BadZipFile):
        raise ConfigError(
            f"--template: {template} is no Word document. Save a .dotx or .doc file as .docx."
        ) from None
    document.element.body.clear_content()
    return document


def _plain_document() -> Any:
    """Return an A4 document in a plain style, with numbered pages."""
    document = docx.Document()
    (page,) = document.sections
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(22)
    normal: Any = document.styles["Normal"]
    normal.font.name = "Arial"
    normal.font.size = Pt(10)
    normal.paragraph_format.space_after = Pt(6)
    normal.paragraph_format.line_spacing = 1.05
    caption: Any = document.styles["Caption"]
    caption.paragraph_format.space_before = Pt(6)
    add_field(page.footer.paragraphs[0], "PAGE", "1")
    return document


def _add_style(document: Any, name: str, look: _Look) -> None:
    style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
    style.base_style = document.styles.default(WD_STYLE_TYPE.PARAGRAPH)
    style.font.size = Pt(look.size)
    style.font.bold = look.is_bold or None
    style.font.name = look.font or None
    if look.colour:
        style.font.color.rgb = RGBColor.from_string(look.colour)
    if look.fill:
        style.element.get_or_add_pPr().append(shading(look.fill))
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(look.space)


def shading(colour: str) -> Any:
    """Return the element that fills a cell or a paragraph with a colour such as "FFF2CC"."""
    return OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): colour})


def add_field(paragraph: Any, instruction: str, result: str) -> None:
    """Add a number that Word keeps up to date, such as a page's. `result` is its present value."""
    field = OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    field.append(paragraph.add_run(result)._r)
    paragraph._p.append(field)
