"""Tests on Arrow arrays of text, with NumPy masks as their results."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def as_mask(booleans: pa.Array) -> np.ndarray:
    """Return Arrow's booleans, which must hold no nulls, as a NumPy mask."""
    return booleans.to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the texts in which the regular expression (in RE2's syntax) is found."""
    return as_mask(pc.match_substring_regex(texts, pattern))
