"""The file MODEL.reasons.csv, with the reasons of every test row with the adverse decision."""

import csv
import io
from collections.abc import Collection

from xaudit.analysis.display.page import Page
from xaudit.data.records import Value
from xaudit.explainers.reasons.records import MAX_REASONS, ReasonCase, Reasons

_FIELDS_OF_A_REASON = ("reason", "value", "contribution")
HEADER = ["row", "id", "probability"] + [
    f"{field}_{rank}" for rank in range(1, MAX_REASONS + 1) for field in _FIELDS_OF_A_REASON
]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def files(page: Page) -> dict[str, bytes]:
    """Return the file's content by its name, or nothing if the config does not ask for it."""
    reasons = page.find(Reasons)
    if reasons is None or reasons.every_row is None:
        return {}
    return {f"{page.model.file}.reasons.csv": reasons_csv(reasons.every_row, page.hidden)}


def reasons_csv(cases: list[ReasonCase], masked: Collection[str]) -> bytes:
    """Return CSV with a line for each case. A masked feature is named, but has no value."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(HEADER)
    for case in cases:
        cells: list[Value] = [case.row, case.id, case.prediction]
        for reason in case.reasons:
            value = "" if reason.feature in masked else reason.value
            cells += [reason.feature, value, reason.contribution]
        cells += [""] * (len(HEADER) - len(cells))
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode("utf-8-sig")  # The byte-order mark makes Excel read it as UTF-8.


def as_text(text: str) -> str:
    """Return the text, with an apostrophe before it if a spreadsheet would run it."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
