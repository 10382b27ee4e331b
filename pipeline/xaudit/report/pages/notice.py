"""The notice that tells one person about their decision, in everyday words.

If the decision is adverse (against the person), the notice gives its main reasons, and options:
sets of changes to the person's values that would turn the decision. It shows nobody else's data.
The variables that `render` hands to the template are public, since users may write their own.
"""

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

    case: Case  # The person's row, with its decision.
    is_adverse: bool
    reasons: list[Reason]
    options: list[Counterfactual]

    @property
    def file(self) -> str:
        """Return the name of the notice's file. The rows are numbered from 1."""
        return f"notice-{self.case.row + 1}.html"

    @property
    def reason_features(self) -> set[str]:
        """Return the features that the letter gives as reasons."""
        return {reason.feature for reason in self.reasons}

    @property
    def changed_features(self) -> set[str]:
        """Return the features that any of the letter's options changes."""
        return {name for option in self.options for name in option.changes}


def letters_for(
    cases: list[Case], reasons: Reasons, options_by_row: dict[int, list[Counterfactual]]
) -> list[Letter]:
    """Return each case's letter. Only the rows that get the adverse decision have reasons."""
    reasons_by_row = {explained.row: explained.reasons for explained in reasons.cases}
    return [
        Letter(
            case=case,
            is_adverse=case.decision == reasons.adverse,
            reasons=reasons_by_row.get(case.row, []),
            options=options_by_row.get(case.row, []),
        )
        for case in cases
    ]


def render(page: Page, letters: list[Letter], branding: Branding) -> dict[str, bytes]:
    """Return each letter as a printable page, by the name of its file."""
    pages = templating.render_notices((_variables(page, letter) for letter in letters), branding)
    return {letter.file: content for letter, content in zip(letters, pages)}


def _variables(page: Page, letter: Letter) -> dict[str, object]:
    # `fold` makes the names comparable, however the user has capitalised them.
    users_wording = {fold(name): text for name, text in page.config.notice.reasons.items()}
    reasons = [
        {
            "label": page.label(reason.feature),
            "text": users_wording.get(fold(reason.feature), ""),
            "value": _written(page, reason.feature, reason.value),
            "missing": reason.value is None and not page.is_masked(reason.feature),
        }
        for reason in letter.reasons
    ]
    options = [_describe_option(page, option) for option in letter.options]
    return {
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


def _decision(page: Page, letter: Letter) -> str:
    """Return the user's words for the letter's decision, or "" if the config has none."""
    classes = page.data.classes
    for label, text in page.config.notice.decisions.items():
        if classes[find_class(label, classes, "notice.decisions")] == letter.case.decision:
            return text
    return ""


def _describe_option(page: Page, option: Counterfactual) -> list[dict[str, str | None]]:
    """Return the words for each change that an option needs."""
    return [
        _describe_change(page, name, option.original[name], new_value)
        for name, new_value in option.changes.items()
    ]


def _describe_change(page: Page, name: str, old: Value, new: Value) -> dict[str, str | None]:
    """Return the words for one change. The new value is exactly the one that was tried."""
    new_text = _written(page, name, new, is_exact=True)
    old_text = _written(page, name, old)
    if old_text == new_text:  # Rounding has hidden the change.
        old_text = _written(page, name, old, is_exact=True)
    return {"label": page.label(name), "old": old_text, "new": new_text}


def _written(page: Page, name: str, value: Value, is_exact: bool = False) -> str | None:
    """Return a value with its unit, or None if it is missing or hidden.

    A number is rounded to the decimals that suit a letter, unless `is_exact`.
    """
    if value is None or page.is_masked(name):
        return None
    if not isinstance(value, str):
        if not is_exact:
            value = round(value, wording.letter_decimals(value))
        value = wording.in_full(value)
    unit = page.config.report.units.get(name) or page.data.features[name].unit
    return f"{value} {unit}".strip()
