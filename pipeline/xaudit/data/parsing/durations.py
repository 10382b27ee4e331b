"""Lengths of time and times of day, as seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.data.parsing.masks import as_mask as flags

_CLOCK = r"^(-?\d+ days?,? \+?)?\d{1,6}:[0-5]\d(:[0-5]\d([.,]\d+)?)?$"
_AMOUNT = r"\d+(\.\d+)?"
_ISO = rf"^P({_AMOUNT}[WD])*({_AMOUNT}[WD]|T({_AMOUNT}[HMS])+)$"  # months have no one length


def marked(texts: pa.Array) -> np.ndarray:
    return flags(pc.match_substring_regex(texts, f"{_CLOCK}|{_ISO}"))


def seconds(texts: pa.Array) -> np.ndarray:
    """Of texts that are all `marked`. 12:31 is hours and minutes."""
    import pandas as pd

    texts = pc.replace_substring_regex(texts, r"^([^:]*:\d\d)$", r"\1:00")
    texts = pc.replace_substring_regex(texts, r"(\d),(\d)", r"\1.\2")
    for letter, unit in {"[PT]": "", "D": "days ", "H": "h ", "M": "min ", "S": "s "}.items():
        texts = pc.replace_substring_regex(texts, letter, unit)  # pandas takes only two digits
    return pd.to_timedelta(texts.to_pylist(), errors="coerce").total_seconds().to_numpy()
