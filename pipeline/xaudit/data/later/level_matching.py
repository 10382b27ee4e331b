"""Finds the audit's levels among the texts of a later file, which may spell them otherwise.

Another program may write 7.0 for 7, 1 for 01, true for Y, or 2025-07-01 for Jul-25. Each of these
differences has a key function, which gives equal keys to the two spellings. The keys are tried from
the strictest to the loosest, each on the texts that are still without a match.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.data.parsing import dates, spellings
from xaudit.data.parsing.date_forms import LOOKS_LIKE_A_DATE

# Whether letter case tells levels apart: in all texts, in codes such as `a` but not in words, or in
# no texts.
CaseMatters = Literal["always", "in codes", "never"]


def match_levels(
    texts: Sequence[str], levels: Sequence[str], case_matters: CaseMatters
) -> list[int | None]:
    """Return the position in `levels` of each distinct text of a later file, or None if it is new.

    The looser keys never match a text to a level that the file also holds in the audit's own
    spelling: a file with both 1 and 01 means two levels. If `case_matters` is "never", they do.
    """
    matcher = _Matcher(texts, levels)
    held_exactly = set() if case_matters == "never" else set(matcher.positions)

    matcher.match_by(spellings.without_point_zero)
    if case_matters != "always" and matcher.has_unmatched_texts():
        all_texts = list(dict.fromkeys([*levels, *texts]))
        key_of_text = dict(zip(all_texts, spellings.level_keys(all_texts)))
        matcher.match_by(key_of_text.get)
        no_levels_differ_only_in_case = len({fold(level) for level in levels}) == len(levels)
        if no_levels_differ_only_in_case:
            matcher.match_by(fold, excluded=held_exactly)
    matcher.match_by(spellings.number_in, excluded=held_exactly)
    if _are_one_flag_in_other_words(texts, levels):
        matcher.match_by(spellings.truth_of, excluded=held_exactly)
    if matcher.has_unmatched_texts() and _look_like_dates(levels):
        days_of_text = _days_by_text(texts) | _days_by_text(levels)
        matcher.match_by(days_of_text.get, excluded=held_exactly)
    return matcher.positions


class _Matcher:
    """The matches so far between texts and levels. It starts with those that are exact."""

    def __init__(self, texts: Sequence[str], levels: Sequence[str]) -> None:
        self._texts = texts
        self._levels = levels
        position_of_level = {level: position for position, level in enumerate(levels)}
        self.positions = [position_of_level.get(text) for text in texts]

    def has_unmatched_texts(self) -> bool:
        """Return whether some text has no level yet."""
        return None in self.positions

    def match_by(
        self, key_of: Callable[[str], object], excluded: Collection[int | None] = ()
    ) -> None:
        """Match each remaining text to the one level with its key, unless that level is `excluded`.

        The key None matches nothing, and neither does a key that several levels share.
        """
        if not self.has_unmatched_texts():
            return
        position_of_key: dict[object, int | None] = {}
        for level_position, level in enumerate(self._levels):
            key = key_of(level)
            is_useless = key is None or key in position_of_key
            position_of_key[key] = None if is_useless else level_position
        for index, text in enumerate(self._texts):
            if self.positions[index] is None:
                position = position_of_key.get(key_of(text))
                if position not in excluded:
                    self.positions[index] = position


def _are_one_flag_in_other_words(texts: Sequence[str], levels: Sequence[str]) -> bool:
    """Return whether both the texts and the levels spell a flag, and share no spelling of it.

    The levels may have a third answer beside yes and no.
    """
    if len(levels) > 3 or len(texts) > spellings.MOST_SPELLINGS_OF_A_FLAG:
        return False
    audited_answers = [level for level in levels if spellings.truth_of(level) is not None]
    later_answers = [text for text in texts if spellings.truth_of(text) is not None]
    return (
        len(audited_answers) == 2
        and spellings.are_one_flag(audited_answers)
        and spellings.are_one_flag(later_answers)
        and set(audited_answers).isdisjoint(later_answers)
    )


def _look_like_dates(levels: Sequence[str]) -> bool:
    return all(re.search(LOOKS_LIKE_A_DATE, level) for level in levels)


def _days_by_text(texts: Sequence[str]) -> dict[str, float]:
    """Return the days since 1970 of the texts that are dates, or none if their order is unclear."""
    scan = dates.scan(list(texts))
    orders = scan.required_orders()
    if len(orders) != 1 and scan.order_matters.any():
        return {}
    day_first = True in orders
    return {text: day for text, day in zip(texts, scan.utc_days[day_first]) if not np.isnan(day)}
