"""Decides which texts are spellings of one flag or of one level.

A flag is a column of yes and no, in any of several languages and abbreviations. A level is one
category of a text column. Words are the same level in any letter case, whereas codes, such as `a`
or `x1`, keep their case. To `fold` a text is to ignore its letter case, spacing and Unicode form.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal

from xaudit.core.config.fields import fold
from xaudit.data.parsing.date_forms import MONTHS, WEEKDAYS

# Each pair is a flag's word for no and its word for yes.
_WORD_PAIRS = [
    ("no", "yes"),
    ("false", "true"),
    ("nein", "ja"),
    ("falsch", "wahr"),
    ("non", "oui"),
    ("faux", "vrai"),
    ("no", "sí"),
]
_PAIRS = [*_WORD_PAIRS, ("0", "1"), ("off", "on")]
_FULL_WORDS = {word for pair in _WORD_PAIRS for word in pair}
_WORD_OF_INITIAL = {"y": "yes", "n": "no", "t": "true", "f": "false"}
TRUE = frozenset({"y", "t", *(yes for _, yes in _PAIRS)})
FALSE = frozenset({"n", "f", *(no for no, _ in _PAIRS)})
MOST_SPELLINGS_OF_A_FLAG = 24

_THREE_LETTERS = re.compile(r"[^\W\d_]{3}")
_LETTER_BESIDE_DIGIT = re.compile(r"[^\W\d_]\d|\d[^\W\d_]")
# Neither pattern takes 7,000, since a comma before exactly three digits could mark thousands.
_WHOLE_NUMBER_AS_FLOAT = re.compile(r"(-?\d+)[.,](0|00|0{4,})")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+|,(\d\d?|\d{4,}))?")


def without_point_zero(text: str) -> str:
    """Return 7 for 7.0, which is how pandas saves whole numbers once one of them is missing."""
    match = _WHOLE_NUMBER_AS_FLOAT.fullmatch(text)
    return match[1] if match else text


def flag_word(text: str) -> str:
    """Return the word that a flag's cell spells, such as yes for Y, and 1 for 1.0."""
    word = without_point_zero(fold(text))
    return _WORD_OF_INITIAL.get(word, word)


def truth_of(text: str) -> bool | None:
    """Return True for a spelling of yes, False for one of no, and None for any other text."""
    word = flag_word(text)
    if word in TRUE:
        return True
    if word in FALSE:
        return False
    return None


def are_one_flag(texts: Collection[str]) -> bool:
    """Return whether the texts can only be the two answers of one flag.

    Spellings of one pair of words, such as Y, yes and NO, are one flag. Several pairs are one flag
    only if each word is written out somewhere, as in yes, TRUE and no. Beside Y, the codes T and 1
    may mean something else.
    """
    if len(texts) > MOST_SPELLINGS_OF_A_FLAG:
        return False
    words = {flag_word(text) for text in texts}
    if any(words <= set(pair) for pair in _PAIRS):
        return True
    # N counts as written out, since it means no in each of the languages.
    written_out = {fold(text) for text in texts} | {"no"}
    return words <= written_out and words <= _FULL_WORDS


def level_keys(texts: Sequence[str]) -> list[str]:
    """Return a key for each text, which is equal for the spellings of one level.

    North and NORTH are one word, but the codes a and A, or x1 and X1, may well be two levels.
    """
    keys = [fold(text) for text in texts]
    if len(texts) <= MOST_SPELLINGS_OF_A_FLAG:
        if _are_a_flag_with_at_most_one_other_answer(texts):
            return [flag_word(text) for text in texts]
        if set(keys) <= {"f", "m"}:  # These stand for female and male in either letter case.
            return keys
    if len(set(keys)) == len(keys):
        return keys
    # Some texts differ only in case or spacing. Words are merged, and codes keep their case.
    spelling_counts = Counter(keys)
    return [
        key if spelling_counts[key] == 1 or _is_word(key) else _normalised_in_its_case(text)
        for text, key in zip(texts, keys)
    ]


def number_in(text: str) -> Decimal | None:
    """Return the number in a code such as 007 or 1,5, or None if the text is not a number."""
    if not _NUMBER.fullmatch(text):
        return None
    return Decimal(text.replace(",", "."))


def code_width(texts: Sequence[str]) -> int | None:
    """Return the width to which whole numbers are padded with zeros: 3 for 007 and 120.

    It is 1 if none has a leading zero. It is None if the texts are not all whole numbers, or are
    padded to no one width.
    """
    if not texts or not all(text.isdigit() for text in texts):
        return None
    if not any(len(text) > 1 and text.startswith("0") for text in texts):
        return 1
    widths = {len(text) for text in texts}
    return widths.pop() if len(widths) == 1 else None


def as_code(text: str, width: int | None) -> str:
    """Return a whole number as a code of this `code_width`, such as 007 for 7.0.

    Any other text is returned unchanged, as is every text if `width` is None.
    """
    digits = without_point_zero(text)
    return digits.zfill(width) if width and digits.isdigit() else text


def in_natural_order(keys: Collection[str]) -> list[str]:
    """Return the keys sorted, with 2 before 10, and with months or weekdays as in the calendar."""
    for number_of in (MONTHS, WEEKDAYS):
        if all(key in number_of for key in keys):
            return sorted(keys, key=lambda key: (number_of[key], key))
    whole_numbers = sorted((key for key in keys if key.isdigit()), key=lambda key: (len(key), key))
    return whole_numbers + sorted(key for key in keys if not key.isdigit())


def _are_a_flag_with_at_most_one_other_answer(texts: Sequence[str]) -> bool:
    words = {flag_word(text) for text in texts}
    other_answers = words - TRUE - FALSE
    return len(other_answers) <= 1 and any(set(pair) <= words for pair in _PAIRS)


def _is_word(text: str) -> bool:
    """Return whether the text is a word or a phrase, and not a code such as ab or 4xKq."""
    if not _THREE_LETTERS.search(text):
        return False
    return " " in text or not _LETTER_BESIDE_DIGIT.search(text)


def _normalised_in_its_case(text: str) -> str:
    """Return what `fold` does, but with the letter case kept."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
