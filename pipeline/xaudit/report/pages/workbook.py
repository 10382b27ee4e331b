"""tables.xlsx: the tables of all of a run's models in one Excel workbook.

Each sheet has the rows of every model, with the model's name in its first column. The sheets of
findings and metrics are made here, and explainers and checks declare any others.

openpyxl is imported only where it is used, since it is slow to load and most commands need none.
"""

import errno
import io
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

from xaudit.analysis.display.blocks import Sheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding
from xaudit.core.wording import sentence
from xaudit.report.pages import findings
from xaudit.runs.declarations import REPORT_SECTIONS

NAME = "tables.xlsx"
_Row = Mapping[str, object]  # A row's cells, by the name of their column.

# The widths of columns, in characters.
_MIN_WIDTH = 12
_MAX_WIDTH = 70
_PADDING = 4


def of(pages: list[Page]) -> bytes:
    """Return the workbook for these models' pages, as the content of a file."""
    from openpyxl import Workbook

    rows_by_title: dict[str, list[_Row]] = {}
    for page in pages:
        for sheet in _sheets(page):
            rows = rows_by_title.setdefault(sheet.title, [])
            rows.extend({"model": page.name, **row} for row in sheet.rows)

    workbook = Workbook()
    workbook.remove(workbook.active)  # A new workbook comes with an empty sheet.
    workbook.properties.creator = "xaudit"
    workbook.properties.title = _cell_value(pages[0].title)
    for title, rows in rows_by_title.items():
        if rows:
            worksheet = workbook.create_sheet(title)
            _fill(worksheet, rows)
            _format(worksheet)
    content = io.BytesIO()
    try:
        workbook.save(content)
    except Exception as error:
        # openpyxl writes temporary files. If lxml is installed, it reports a full disk as
        # IO_ENOSPC, in an error that is no OSError.
        if code := getattr(errno, str(error).removeprefix("IO_"), None):
            raise OSError(code, os.strerror(code)) from None
        raise
    return content.getvalue()


def _sheets(page: Page) -> Iterator[Sheet]:
    """Yield one model's rows for each sheet."""
    yield Sheet("Findings", [_finding_row(page, finding) for finding in page.model.findings])
    if page.model.metrics:
        yield Sheet("Metrics", [_metric_row(page, metric) for metric in page.model.metrics])
    for section in REPORT_SECTIONS:
        yield from section.sheets(page)


def _finding_row(page: Page, finding: Finding) -> _Row:
    row: dict[str, object] = {
        "verdict": page.model.verdict,
        "check": finding.check,
        "status": finding.status,
        "counts": finding.counts,
        "id": finding.id,
        "features": ", ".join(finding.features),
        "summary": finding.summary,
        "advice": finding.advice,
        "value": finding.value,
        "low": finding.low,
        "high": finding.high,
        "limit": finding.limit,
        "follows": finding.follows,
        "waiver": findings.waiver_note(finding),
        "since": finding.since,
    }
    if finding.assigned:
        row |= dict(finding.assigned)
    return row


def _metric_row(page: Page, metric: str) -> _Row:
    """Return a metric with its interval, and in an audit also its naive and training values."""
    row: dict[str, object] = {"metric": metric, **dict(page.model.metrics[metric])}
    performance = page.model.performance
    if performance and metric in performance.metrics:  # The intervals' coverage is not among them.
        row["naive baseline"] = performance.baseline[metric].value
        row["training"] = performance.training[metric] if page.model.knows_training else None
    return row


def _fill(worksheet: Any, rows: list[_Row]) -> None:
    """Write a line of headings, with every column that any row has, and then the rows."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    worksheet.append([_cell_value(_heading(column)) for column in columns])
    for row in rows:
        worksheet.append([_cell_value(row.get(column)) for column in columns])


def _heading(column: str) -> str:
    """Return a column's heading. A field's name, such as "p_value", is turned into words."""
    return sentence(column.replace("_", " ") if column.isidentifier() else column)


def _format(worksheet: Any) -> None:
    """Wrap the texts, fit the columns to them, and keep the headings and models in view."""
    from openpyxl.styles import Alignment, Font

    wrapped = Alignment(wrap_text=True, vertical="top")
    for cells in worksheet.columns:
        heading = cells[0]
        heading.font = Font(bold=True)
        text_cells = [cell for cell in cells if isinstance(cell.value, str)]
        for cell in text_cells:
            cell.data_type = "s"  # Otherwise a user's text that starts with "=" would be a formula.
            cell.alignment = wrapped
        width = max(len(cell.value) for cell in text_cells) + _PADDING
        dimensions = worksheet.column_dimensions[heading.column_letter]
        dimensions.width = min(max(width, _MIN_WIDTH), _MAX_WIDTH)
    worksheet.freeze_panes = "B2"
    worksheet.auto_filter.ref = worksheet.dimensions


def _cell_value(value: object) -> object:
    """Return a value as Excel can hold it: without NaN, infinity or control characters."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):
        return ILLEGAL_CHARACTERS_RE.sub(" ", value)
    return value
