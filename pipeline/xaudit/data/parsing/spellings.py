"""Which texts are spellings of one flag or one level."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from typing import Literal

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.data.parsing import dates

# Each flag's word for no, and its word for yes.
_WORD_PAIRS = [("no", "yes"), ("false", "true"), ("nein", "ja"), ("falsch", "wahr")]
_WORD_PAIRS += [("non", "oui"), ("faux", "vrai"), ("no", "sí")]
_PAIRS = [*_WORD_PAIRS, ("0", "1"), ("off", "on")]
_INITIALS = {"y": "yes", "n": "no", "t": "true", "f": "false"}
TRUE = frozenset({"y", "t", *(yes for _, yes in _PAIRS)})
FALSE = frozenset({"n", "f", *(no for no, _ in _PAIRS)})
_FLAG_SPELLINGS = TRUE | FALSE
_FEW = 24  # A column with more spellings than this is not a flag.
_THREE_LETTERS = re.compile(r"[^\W\d_]{3}")
_LETTER_BESIDE_DIGIT = re.compile(r"[^\W\d_]\d|\d[^\W\d_]")
_WHOLE_AS_FLOAT = re.compile(r"(-?\d+)[.,](0|00|0{4,})")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+|,(\d\d?|\d{4,}))?")

# Whether letter case tells levels apart: in all texts, in codes but not in words, or in none.
CaseMatters = Literal["always", "in codes", "never"]


def without_point_zero(text: str) -> str:
    """Return 7 for 7.0, which is how whole numbers are saved once their column has a gap."""
    match = _WHOLE_AS_FLOAT.fullmatch(text)
    return match[1] if match else text


def flag_word(text: str) -> str:
    """Return the word that a flag's cell spells, such as yes for Y, and 1 for 1.0."""
    word = without_point_zero(fold(text))
    return _INITIALS.get(word, word)


def are_one_flag(texts: Collection[str]) -> bool:
    """Say whether the texts can only be the two answers of one flag.

    Y, yes and YES are one word. The codes T and 1 may mean something else beside Y, whereas words
    that are written out, such as yes and TRUE, cannot.
    """
    if len(texts) > _FEW:
        return False
    words = set(map(flag_word, texts))
    written_out = words <= set(map(fold, texts)) | {"no"} and words <= set(sum(_WORD_PAIRS, ()))
    return written_out or any(words <= set(pair) for pair in _PAIRS)


def level_keys(texts: Sequence[str]) -> list[str]:
    """Return a key for each text, which is equal for the spellings of one level.

    North and NORTH are one word, but the codes a and A, or x1 and X1, may well be two.
    """
    keys = [fold(text) for text in texts]
    if len(texts) <= _FEW:
        words = set(map(flag_word, texts))
        is_flag = len(words - _FLAG_SPELLINGS) <= 1 and any(set(pair) <= words for pair in _PAIRS)
        if is_flag:
            return [flag_word(text) for text in texts]
        if set(keys) <= {"f", "m"}:
            return keys
    if len(set(keys)) == len(keys):
        return keys
    uses = Counter(keys)
    return [
        key if uses[key] == 1 or _is_word(key) else _with_its_case(text)
        for text, key in zip(texts, keys)
    ]


def match_levels(
    texts: Sequence[str], known: Sequence[str], case_matters: CaseMatters
) -> list[int | None]:
    """Return the position in `known` of each distinct text of a later file, or None if it is new.

    Another format may write a code otherwise, as 1 for 01 or true for Y. That is taken to be so
    only if the file does not also hold the code as the audit knew it.
    """
    position = {level: at for at, level in enumerate(known)}
    places = [position.get(text) for text in texts]
    as_audited = set() if case_matters == "never" else set(places)

    def match_by(key: Callable[[str], object], unless_among: Collection[int | None] = ()) -> None:
        if None not in places:
            return
        index = _unique_index(map(key, known))
        for at, text in enumerate(texts):
            if places[at] is None and (place := index.get(key(text))) not in unless_among:
                places[at] = place

    match_by(without_point_zero)
    if case_matters != "always" and None in places:
        every_text = list(dict.fromkeys([*known, *texts]))
        match_by(dict(zip(every_text, level_keys(every_text))).get)
        if len(set(map(fold, known))) == len(known):
            match_by(fold, as_audited)
    match_by(number_in, as_audited)
    if _are_flags_in_other_words(texts, known):
        match_by(_truth_of, as_audited)
    if None in places and all(re.search(dates.LOOKS_LIKE, level) for level in known):
        match_by(_days_by_text(known, texts).get, as_audited)
    return places


def number_in(text: str) -> Decimal | None:
    """Return the number that a code such as 007 or 1,5 is, if it is one."""
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def code_width(texts: Sequence[str]) -> int | None:
    """Return the width to which whole-number codes are padded with zeros, which is 1 if not at all.

    It is None for other texts.
    """
    if not texts or not all(map(str.isdigit, texts)):
        return None
    if not any(len(text) > 1 and text[0] == "0" for text in texts):
        return 1
    return len(texts[0]) if len(set(map(len, texts))) == 1 else None


def as_code(text: str, width: int | None) -> str:
    """Return a whole number as the audit's codes of that width were written."""
    digits = without_point_zero(text)
    return digits.zfill(width) if width and digits.isdigit() else text


def in_natural_order(keys: Collection[str]) -> list[str]:
    """Return the keys with 2 before 10, and with months and weekdays as in the calendar."""
    for places in (dates.MONTHS, dates.WEEKDAYS):
        if all(key in places for key in keys):
            return sorted(keys, key=lambda key: (places[key], key))
    return sorted(keys, key=lambda key: (len(key) if key.isdigit() else 1000, key))


def _is_word(text: str) -> bool:
    """Say whether the text is a word or a phrase, and not a code such as ab or 4xKq."""
    has_letters = bool(_THREE_LETTERS.search(text))
    return has_letters and (" " in text or not _LETTER_BESIDE_DIGIT.search(text))


def _with_its_case(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _unique_index(keys: Iterable[object]) -> dict[object, int | None]:
    """Return the position of each key, with None for a key that occurs twice."""
    index: dict[object, int | None] = {}
    for at, key in enumerate(keys):
        index[key] = None if key in index or key is None else at
    return index


def _truth_of(text: str) -> bool | None:
    word = flag_word(text)
    return word in TRUE if word in _FLAG_SPELLINGS else None


def _are_flags_in_other_words(texts: Sequence[str], known: Sequence[str]) -> bool:
    """Say whether both are a flag, with at most one other answer, and share no spelling of it."""
    if len(known) > 3 or len(texts) > _FEW:
        return False
    audited = [level for level in known if _truth_of(level) is not None]
    later = [text for text in texts if _truth_of(text) is not None]
    is_pair = len(audited) == 2 and are_one_flag(audited)
    return is_pair and are_one_flag(later) and not set(audited) & set(later)


def _days_by_text(known: Sequence[str], texts: Sequence[str]) -> dict[str, float]:
    """Return the day of each text that is a date, as where a workbook made a date of Jul-25."""
    days_by_text: dict[str, float] = {}
    for spellings in (texts, known):
        scan = dates.scan(list(spellings))
        orders = scan.orders()
        if len(orders) == 1 or not scan.order_matters.any():
            days = scan.days[True in orders]
            days_by_text |= {text: day for text, day in zip(spellings, days) if not np.isnan(day)}
    return days_by_text
