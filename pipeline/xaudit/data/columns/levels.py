"""Reads a column of text as a flag, or as the levels of a categorical feature."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from xaudit.core import wording
from xaudit.core.config.fields import fold
from xaudit.data.columns import value_labels
from xaudit.data.columns.column_texts import ColumnTexts
from xaudit.data.columns.typed import TypedColumn
from xaudit.data.parsing import spellings
from xaudit.data.parsing.masks import matches
from xaudit.data.parsing.spellings import FALSE, TRUE
from xaudit.data.records import Feature, Notation

_SHARE_OF_TWO_LETTER_CODES = 0.2  # If this share of the rows has codes such as DE, NA is one too.


def read_flag(column: ColumnTexts) -> TypedColumn:
    """Return the column with 1 for yes and 0 for no, or raise DataError if it has other texts.

    Each of the two levels is named by its commonest spelling.
    """
    texts = column.present_texts.to_pylist()
    words = [spellings.flag_word(text) for text in texts]
    is_answer = np.array([word in TRUE | FALSE for word in words], bool)
    if not is_answer.all():
        column.refuse(~is_answer, "is neither yes nor no. Correct it, or change data.types.")
    is_yes = np.array([word in TRUE for word in words], bool)
    # An answer that no row gives is named by the plain word.
    spellings_of_no = Counter({"no": 0})
    spellings_of_yes = Counter({"yes": 0})
    for text, says_yes, row_count in zip(texts, is_yes, column.row_counts[column.is_present]):
        answer = spellings_of_yes if says_yes else spellings_of_no
        answer[text] += row_count
    no = _commonest(spellings_of_no)
    yes = _commonest(spellings_of_yes)
    return TypedColumn(
        Feature(name=column.name, kind="boolean", levels=[no, yes]),
        column.by_row(is_yes),
        f"Read as a flag: {yes} or {no}",
        Notation(kind="boolean", flag_words=sorted(set(words))),
    )


def read_categorical(column: ColumnTexts, verbatim: bool, labels: dict[str, str]) -> TypedColumn:
    """Return the column with each row's position among its levels.

    The spellings of one word are one level, named by the commonest, unless the column is
    `verbatim`. If the texts are a file's value labels, `labels` has them by code, and the levels
    follow the codes' order.
    """
    share_of_codes = column.share_of_rows(are_two_letter_codes(column.present_texts))
    is_missing = column.missing_among_levels(verbatim, share_of_codes >= _SHARE_OF_TWO_LETTER_CODES)
    texts = column.cells.texts.filter(~is_missing).to_pylist()
    keys = texts if verbatim else spellings.level_keys(texts)

    # The rows are counted only if there is a choice between spellings, since that takes time.
    has_several_spellings = len(set(keys)) < len(keys)
    row_counts = column.row_counts[~is_missing] if has_several_spellings else [1] * len(texts)
    spellings_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for text, key, row_count in zip(texts, keys, row_counts):
        spellings_by_key[key][text] += row_count

    ordered_keys = _in_order(list(spellings_by_key), labels)
    position_of_key = {key: position for position, key in enumerate(ordered_keys)}
    position_of_text = np.full(len(is_missing), np.nan)
    position_of_text[~is_missing] = [position_of_key[key] for key in keys]
    levels = [_commonest(spellings_by_key[key]) for key in ordered_keys]

    note = f"Read as text with {wording.count(len(levels), 'level')}"
    if has_several_spellings:
        merged = next(counts for counts in spellings_by_key.values() if len(counts) > 1)
        first, second = sorted(merged)[:2]
        note += (
            f"; spellings such as {first!r} and {second!r} are one level unless in data.verbatim"
        )
    return TypedColumn(
        Feature(name=column.name, kind="categorical", levels=levels),
        position_of_text.take(column.cells.codes),
        note,
        Notation(kind="categorical", code_width=spellings.code_width(texts)),
    )


def are_two_letter_codes(texts: pa.Array) -> np.ndarray:
    """Return a mask of codes such as DE or EU, beside which NA is Namibia or North America."""
    return matches(texts, "^[A-Z]{2}$")


def _in_order(keys: list[str], labels: dict[str, str]) -> list[str]:
    """Return the levels' keys in natural order, but with value labels first, by their codes."""
    ordered = spellings.in_natural_order(keys)
    if labels:
        names = value_labels.in_code_order(labels)
        rank_of_label = {fold(name): rank for rank, name in enumerate(names)}
        ordered.sort(key=lambda key: rank_of_label.get(fold(key), len(rank_of_label)))
    return ordered


def _commonest(rows_by_spelling: Counter[str]) -> str:
    """Return the spelling with the most rows. A tie goes to the first in alphabetical order."""
    return min(rows_by_spelling, key=lambda text: (-rows_by_spelling[text], text))
