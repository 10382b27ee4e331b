"""Decodes the bytes of a data file or a config, whose encoding is seldom stated."""

import math
from collections.abc import Sequence

import charset_normalizer

USUAL_ENCODINGS = ("utf_8", "utf_16", "cp1252")


def decode(content: bytes, encodings: Sequence[str] = USUAL_ENCODINGS) -> str | None:
    """Return the text without a byte order mark, or None if none of the encodings fits.

    cp1252 is the last choice, since nearly any UTF-8 is valid in it too, but comes out garbled.
    """
    # An infinite threshold accepts every encoding that can decode the bytes, however odd the text.
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=list(encodings), threshold=math.inf, preemptive_behaviour=False
    )
    match = min(fitting, key=lambda match: match.encoding == "cp1252", default=None)
    return None if match is None else str(match).removeprefix("\ufeff")
