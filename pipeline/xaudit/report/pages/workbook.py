"""The tables of all models in one Excel workbook."""

import io
import math
from collections.abc import Iterator, Mapping
from typing import Any

from xaudit.analysis.display.blocks import Sheet
from xaudit.analysis.display.page import Page
from xaudit.core.wording import sentence
from xaudit.report.pages import findings
from xaudit.runs.declarations import REPORT_SECTIONS

NAME = "tables.xlsx"
_Row = Mapping[str, object]
_WIDEST = 70


def of(pages: list[Page]) -> bytes:
    from openpyxl import Workbook

    tables: dict[str, list[_Row]] = {}
    for page in pages:
        for sheet in _sheets(page):
            tables.setdefault(sheet.title, []).extend({"model": page.name, **r} for r in sheet.rows)
    book = Workbook()
    book.remove(book.active)
    book.properties.creator, book.properties.title = "xaudit", _cell(pages[0].title)
    for title, rows in tables.items():
        if rows:
            _fill(book.create_sheet(title), rows)
    book.save(content := io.BytesIO())
    return content.getvalue()


def _sheets(page: Page) -> Iterator[Sheet]:
    shown = "id", "features", "summary", "advice", "value", "low", "high", "limit", "follows"
    rows = [
        {"verdict": page.model.verdict, "check": f.check, "status": f.status, "counts": f.counts}
        | {key: getattr(f, key) for key in shown}
        | {"features": ", ".join(f.features), "waiver": findings.waiver_note(f)}
        | {"since": f.since, **dict(f.assigned or {})}
        for f in page.model.findings
    ]
    yield Sheet("Findings", rows)
    if watch := page.model.watch:
        yield Sheet(
            "Metrics", [{"metric": name, **dict(own)} for name, own in watch.metrics.items()]
        )
    if measured := page.model.performance:
        known = page.model.fit and page.model.fit.parts
        rows = [
            {"metric": name, **dict(own), "naive baseline": measured.baseline[name].value}
            | {"training": measured.training[name] if known else None}
            for name, own in measured.metrics.items()
        ]
        yield Sheet("Metrics", rows)
    for section in REPORT_SECTIONS:
        yield from section.sheets(page)


def _fill(sheet: Any, rows: list[_Row]) -> None:
    from openpyxl.styles import Alignment, Font

    keys = list(dict.fromkeys(key for row in rows for key in row))
    sheet.append(
        [_cell(sentence(key.replace("_", " ") if key.isidentifier() else key)) for key in keys]
    )
    for row in rows:
        sheet.append([_cell(row.get(key)) for key in keys])
    wrapped = Alignment(wrap_text=True, vertical="top")
    for cells in sheet.columns:
        texts = [cell for cell in cells if isinstance(cell.value, str)]
        for cell in texts:
            cell.data_type, cell.alignment = "s", wrapped  # a text that starts with = is no formula
        cells[0].font = Font(bold=True)
        width = max(len(cell.value) for cell in texts) + 4
        sheet.column_dimensions[cells[0].column_letter].width = min(max(width, 12), _WIDEST)
    sheet.freeze_panes, sheet.auto_filter.ref = "B2", sheet.dimensions


def _cell(value: object) -> object:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return ILLEGAL_CHARACTERS_RE.sub(" ", value) if isinstance(value, str) else value
