"""The notice that tells one person about their decision, in everyday words.

If the decision is adverse (against the person), the notice gives its main reasons, and options:
sets of changes to the person's values that would turn the decision. It shows nobody else's data.
The variables that `render` hands to the template are public, since users may write their own.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import TypeVar

from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.config import Config
from xaudit.core import wording
from xaudit.core.config.fields import fold
from xaudit.data.columns.target import find_class
from xaudit.data.records import Value
from xaudit.explainers.counterfactuals.records import Counterfactual
from xaudit.explainers.reasons.records import Reason, Reasons
from xaudit.report.pages import templating
from xaudit.report.pages.templating import Branding

Entry = TypeVar("Entry")
BEFORE_SENDING = "Before you send:"  # This opens each caution for whoever sends the letters.
_SYMBOLS_BEFORE_AN_AMOUNT = ("$", "£")
_MULTIPLE_OF_A_CURRENCY = re.compile(r"([$£€])(10{0,2}(?:,?000)+)")  # such as the unit "$10,000"
_COUNTED_UNITS = {
    "years",
    "months",
    "weeks",
    "days",
    "nights",
    "hours",
    "minutes",
    "times",
    "points",
}


@dataclass(frozen=True)
class Letter:
    """What one person is told."""

    case: Case  # The person's row, with its decision.
    is_adverse: bool
    reasons: list[Reason]
    options: list[Counterfactual]
    # For some of the numbers, this is the median among the people who get another decision. It is
    # there only where having that value would help this person.
    typical: Mapping[str, float]

    @property
    def file(self) -> str:
        """Return the name of the notice's file. The rows are numbered from 1."""
        return f"notice-{self.case.row + 1}.html"

    @property
    def reason_features(self) -> set[str]:
        """Return the features that the letter gives as reasons."""
        return {reason.feature for reason in self.reasons}

    def compared(self, feature: str) -> str:
        """Return "lower" or "higher" for a reason's number against most people's, or else ""."""
        value = next((reason.value for reason in self.reasons if reason.feature == feature), None)
        typical = self.typical.get(feature)
        if typical is None or not isinstance(value, int | float) or value == typical:
            return ""
        return "lower" if value < typical else "higher"

    @property
    def changed_features(self) -> set[str]:
        """Return the features that any of the letter's options changes."""
        return {name for option in self.options for name in option.changes}


def letters_for(
    cases: list[Case],
    reasons: Reasons,
    options_by_row: dict[int, list[Counterfactual]],
    typical_by_row: Mapping[int, Mapping[str, float]],
) -> list[Letter]:
    """Return each case's letter. Only the rows that get the adverse decision have reasons."""
    reasons_by_row = {explained.row: explained.weighty for explained in reasons.cases}
    return [
        Letter(
            case=case,
            is_adverse=case.decision == reasons.adverse,
            reasons=reasons_by_row.get(case.row, []),
            options=options_by_row.get(case.row, []),
            typical=typical_by_row.get(case.row, {}),
        )
        for case in cases
    ]


def render(page: Page, letters: list[Letter], branding: Branding) -> dict[str, bytes]:
    """Return each letter as a printable page, by the name of its file."""
    pages = templating.render_notices((_variables(page, letter) for letter in letters), branding)
    return {letter.file: content for letter, content in zip(letters, pages)}


def missing_settings(config: Config, classes: list[str], letters: list[Letter]) -> list[str]:
    """Return the config keys without which these letters are only drafts."""
    lacking = [key for key in ("sender", "contact", "product") if not getattr(config.notice, key)]
    if not all(_decision(config, classes, letter) for letter in letters):
        lacking.append("decisions")
    return [f"notice.{key}" for key in lacking]


def _variables(page: Page, letter: Letter) -> dict[str, object]:
    settings = page.config.notice
    users_wording = _by_folded_name(settings.reasons)
    reasons = [
        {
            "label": page.label(reason.feature),
            "text": users_wording.get(fold(reason.feature), ""),
            "value": _written(page, reason.feature, reason.value),
            "missing": reason.value is None and not page.is_masked(reason.feature),
            "compared": letter.compared(reason.feature),
        }
        for reason in letter.reasons
    ]
    today = date.today()
    has_id = letter.case.id != letter.case.place  # A row without an id is named by its line.
    return {
        "title": page.title,
        "date": f"{today.day} {today:%B %Y}",
        "sender": settings.sender,
        "contact": settings.contact,
        "product": settings.product,
        "lacking": missing_settings(page.config, page.data.classes, [letter]),
        "reference": page.row_name(letter.case),
        "has_id": has_id,
        "adverse": letter.is_adverse,
        "two_decisions": len(page.data.classes) == 2,
        "decision": _decision(page.config, page.data.classes, letter),
        "outcome": page.class_name(str(letter.case.decision)),
        "reasons": reasons,
        "options": [_describe_option(page, option) for option in letter.options],
        "closing": settings.closing,
    }


def _by_folded_name(by_name: Mapping[str, Entry]) -> dict[str, Entry]:
    """Return the entries under names that are comparable, however the user has capitalised them."""
    return {fold(name): entry for name, entry in by_name.items()}


def _decision(config: Config, classes: list[str], letter: Letter) -> str:
    """Return the user's words for the letter's decision, or "" if the config has none."""
    for label, text in config.notice.decisions.items():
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
    unit = page.config.report.units.get(name) or page.data.features[name].unit
    if isinstance(value, str):
        words = _by_folded_name(page.config.notice.levels).get(fold(name), {})
        text = words.get(value) or _by_folded_name(words).get(fold(value), value)
    else:
        if multiple := _MULTIPLE_OF_A_CURRENCY.fullmatch(unit):
            unit = multiple[1]
            value = float(Decimal(str(value)) * int(multiple[2].replace(",", "")))
        text = wording.in_full(value if is_exact else round(value, wording.letter_decimals(value)))
    if text == "1" and unit in _COUNTED_UNITS:
        unit = unit.removesuffix("s")
    if unit in _SYMBOLS_BEFORE_AN_AMOUNT and not text.startswith("-"):
        return f"{unit}{text}"
    return f"{text} {unit}".strip()
