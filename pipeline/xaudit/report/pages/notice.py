"""The notice for one person: everyday words, and nobody else's data."""

from dataclasses import dataclass

from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Case
from xaudit.core import wording
from xaudit.core.config.fields import fold
from xaudit.data.columns.target import find_class
from xaudit.data.records import Value
from xaudit.explainers.counterfactuals.records import Counterfactual
from xaudit.explainers.reasons.records import Reason, Reasons
from xaudit.report.pages import templating
from xaudit.report.pages.templating import Branding


@dataclass(frozen=True)
class Letter:
    """What one person is told."""

    case: Case
    is_adverse: bool
    reasons: list[Reason]
    options: list[Counterfactual]

    @property
    def file(self) -> str:
        return f"notice-{self.case.row + 1}.html"

    @property
    def reason_features(self) -> set[str]:
        return {reason.feature for reason in self.reasons}

    @property
    def changed_features(self) -> set[str]:
        return {name for option in self.options for name in option.changes}


def letter_for(
    case: Case, reasons: Reasons, options_by_row: dict[int, list[Counterfactual]]
) -> Letter:
    """Return a case's letter. Only the rows that get the adverse decision have reasons."""
    given = [reason for entry in reasons.cases if entry.row == case.row for reason in entry.reasons]
    return Letter(case, case.decision == reasons.adverse, given, options_by_row.get(case.row, []))


def render(page: Page, letter: Letter, branding: Branding) -> bytes:
    """Return the letter as a printable page."""
    texts = {fold(name): text for name, text in page.config.notice.reasons.items()}
    reasons = [
        {
            "label": page.label(reason.feature),
            "text": texts.get(fold(reason.feature), ""),
            "value": _written(page, reason.feature, reason.value),
            "missing": reason.value is None and not page.is_masked(reason.feature),
        }
        for reason in letter.reasons
    ]
    options = [
        [_change(page, name, option.original[name], new) for name, new in option.changes.items()]
        for option in letter.options
    ]
    values = {
        "title": page.title,
        "reference": page.row_name(letter.case),
        "adverse": letter.is_adverse,
        "two_decisions": len(page.data.classes) == 2,
        "decision": _decision(page, letter),
        "outcome": page.class_name(str(letter.case.decision)),
        "reasons": reasons,
        "options": options,
        "closing": page.config.notice.closing,
    }
    return templating.filled(templating.NOTICE, branding, values)


def _decision(page: Page, letter: Letter) -> str:
    """Return the user's words for the letter's decision, or nothing if there are none."""
    classes = page.data.classes
    for label, text in page.config.notice.decisions.items():
        if classes[find_class(label, classes, "notice.decisions")] == letter.case.decision:
            return text
    return ""


def _change(page: Page, name: str, old: Value, new: Value) -> dict[str, str | None]:
    """Return the words for one change. The new value is exactly the one that was tried."""
    new_text = _written(page, name, new, is_exact=True)
    old_text = _written(page, name, old)
    if old_text == new_text:
        old_text = _written(page, name, old, is_exact=True)
    return {"label": page.label(name), "old": old_text, "new": new_text}


def _written(page: Page, name: str, value: Value, is_exact: bool = False) -> str | None:
    """Return a value with its unit, or None if it is missing or hidden."""
    if value is None or page.is_masked(name):
        return None
    if not isinstance(value, str):
        value = wording.in_full(value if is_exact else round(value, wording.letter_decimals(value)))
    unit = page.config.report.units.get(name) or page.data.features[name].unit
    return f"{value} {unit}".strip()
