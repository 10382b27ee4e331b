"""Reads lengths of time and times of day as seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.data.parsing.masks import matches

# Such as 12:31, 0:12:31.5 or "1 day, 2:00:00".
_CLOCK_FORM = r"^(-?\d+ days?,? \+?)?\d{1,6}:[0-5]\d(:[0-5]\d([.,]\d+)?)?$"
_AMOUNT = r"\d+(\.\d+)?"
# Such as PT90M or P1DT2H. Months and years are not allowed, since they have no fixed length.
_ISO_FORM = rf"^P({_AMOUNT}[WD])*({_AMOUNT}[WD]|T({_AMOUNT}[HMS])+)$"
# pandas reads only two digits before each letter of the ISO form, so the letters become its words.
_WORDS_FOR_ISO_LETTERS = {"[PT]": "", "D": "days ", "H": "h ", "M": "min ", "S": "s "}


def are_durations(texts: pa.Array) -> np.ndarray:
    """Return a mask of the texts that are written as a duration or a time of day."""
    return matches(texts, f"{_CLOCK_FORM}|{_ISO_FORM}")


def seconds(texts: pa.Array) -> np.ndarray:
    """Return the seconds in texts that `are_durations`. 12:31 is hours and minutes."""
    import pandas as pd  # It is slow to load, and few files have durations.

    # pandas needs the seconds to be written out, and with a decimal point.
    texts = pc.replace_substring_regex(texts, r"^([^:]*:\d\d)$", r"\1:00")
    texts = pc.replace_substring_regex(texts, r"(\d),(\d)", r"\1.\2")
    for letter, word in _WORDS_FOR_ISO_LETTERS.items():
        texts = pc.replace_substring_regex(texts, letter, word)
    return pd.to_timedelta(texts.to_pylist(), errors="coerce").total_seconds().to_numpy()
