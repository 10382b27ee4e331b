"""Infers a column's kind from its texts: a flag, a date, a number, or else a category.

A column in which nearly all cells are numbers or dates gets that kind. The few other cells are then
refused by name, which is safer than to read the whole column as text without a word.
"""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from xaudit.core import wording
from xaudit.data.columns.column_texts import NEARLY_ALL, ColumnTexts
from xaudit.data.parsing import durations, spellings
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.records import Kind

FEW_VALUES = 12  # With no more distinct texts than this, a column may well hold codes.
_INFINITIES = ["inf", "-inf", "+inf", "infinity", "-infinity"]


class InferredKind(NamedTuple):
    """A column's kind, with any explanation that the user needs."""

    kind: Kind
    remark: str = ""  # the end of the sentence "Read as ...", with its leading punctuation


def infer_kind(column: ColumnTexts) -> InferredKind:
    """Return the kind that a column's texts suggest."""
    has_few_values = len(column.present_texts) <= FEW_VALUES
    if has_few_values:
        words = set(pc.utf8_lower(column.present_texts).to_pylist())
        if words & TRUE and words & FALSE and words <= TRUE | FALSE:
            return _flag_or_categorical(column, words)
    if column.date_scan and column.share_of_rows(column.date_scan.is_date) >= NEARLY_ALL:
        return InferredKind("date")
    # A few times of day, such as 09:00 and 14:00, are more likely categories than quantities.
    if not has_few_values:
        share_of_durations = column.share_of_rows(durations.are_durations(column.present_texts))
        if share_of_durations >= NEARLY_ALL:
            return InferredKind("numeric")
    return _numeric_or_categorical(column, has_few_values)


def _flag_or_categorical(column: ColumnTexts, words: set[str]) -> InferredKind:
    """Return the kind of a column whose present texts are all `words` for yes or no."""
    if not spellings.are_one_flag(words):
        remark = "; to merge them into one flag, set data.types to boolean"
        return InferredKind("categorical", remark)
    # Beside yes and no, "unknown" is a third answer. Beside 0 and 1, it is a missing number.
    is_third_answer = column.is_any_of(["none", "unknown"]) & ~column.is_always_missing
    if is_third_answer.any() and words != {"0", "1"}:
        return InferredKind("categorical")
    return InferredKind("boolean")


def _numeric_or_categorical(column: ColumnTexts, has_few_values: bool) -> InferredKind:
    """Return the kind of a column that is neither a flag nor a date."""

    def categorical_since(reason: str) -> InferredKind:
        advice = f"to read numbers, set data.types to numeric for {column.name!r}"
        return InferredKind("categorical", f", {reason}; {advice}")

    scan = column.number_scan
    is_infinite = column.is_any_of(_INFINITIES)[column.is_present]
    share_of_numbers = column.share_of_rows(scan.is_number | is_infinite)
    if share_of_numbers <= 0.5:
        return InferredKind("categorical")
    # Among few distinct texts, even one that is no number suggests codes, and not a typo.
    if share_of_numbers < (1 if has_few_values else NEARLY_ALL):
        return categorical_since("as only some cells are numbers")
    if scan.would_lose_digits():
        return categorical_since("since as numbers they would lose digits")
    units = scan.distinct_units()
    if has_few_values and (len(units) > 1 or scan.has_attached_letters.any()):
        return InferredKind("categorical")  # These are codes, such as 1A and 2B.
    if len(units) > 1:
        return categorical_since(f"as the numbers come with {wording.listing(units, most=4)}")
    if share_of_numbers < 1 and any(unit.isalpha() for unit in units):
        # Texts such as "3 years" beside "over 10 years" are the levels of a scale.
        example = column.present_texts[int(np.argmin(scan.is_number))].as_py()
        return categorical_since(f"as cells such as {example[:40]!r} hold no number")
    return InferredKind("numeric")
