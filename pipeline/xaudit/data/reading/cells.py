"""The text cells of one column, and the text form of a single cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.data.parsing.masks import as_mask
from xaudit.data.reading.arrow_values import ArrowColumn


@dataclass(frozen=True)
class Cells:
    """A column of text that holds each distinct text once, so that each is parsed only once."""

    texts: pa.Array  # the distinct texts, without surrounding spaces; a missing value is ""
    codes: np.ndarray  # for each row, the position of its text

    @classmethod
    def of(cls, column: ArrowColumn) -> "Cells":
        """Return the cells of an Arrow column of text, which may be dictionary-encoded."""
        if not pa.types.is_dictionary(column.type):
            column = pc.dictionary_encode(column.fill_null(""))
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        trimmed = pc.utf8_trim_whitespace(column.dictionary)
        return cls._merging_equal_texts(trimmed, column.indices.to_numpy())

    @classmethod
    def empty(cls, row_count: int) -> "Cells":
        """Return a column of `row_count` cells without a value."""
        return cls(pa.array([""]), np.zeros(row_count, np.int32))

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        """Return the rows of all the parts, one below the other."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0, *(len(part.texts) for part in parts)])
        codes = np.concatenate([part.codes + offset for part, offset in zip(parts, offsets)])
        return cls._merging_equal_texts(pa.concat_arrays([part.texts for part in parts]), codes)

    @classmethod
    def _merging_equal_texts(cls, texts: pa.Array, codes: np.ndarray) -> "Cells":
        """Return the cells for `codes` into `texts`, which need not be distinct."""
        encoded = pc.dictionary_encode(texts)
        if len(encoded.dictionary) == len(texts):
            return cls(texts, codes)
        return cls(encoded.dictionary, encoded.indices.to_numpy()[codes])

    def take(self, keep: np.ndarray) -> "Cells":
        """Return the rows in the mask `keep`, without the texts that only other rows had."""
        if keep.all():
            return self
        codes = self.codes[keep]
        is_used = np.bincount(codes, minlength=len(self.texts)) > 0
        new_code_of_text = np.cumsum(is_used, dtype=np.int32) - 1
        return Cells(self.texts.filter(is_used), new_code_of_text[codes])

    def with_texts(self, texts: Sequence[str]) -> "Cells":
        """Return the same rows, with each distinct text replaced by its entry in `texts`."""
        return Cells._merging_equal_texts(pa.array(texts, pa.string()), self.codes)

    def counts(self) -> np.ndarray:
        """Return how many rows have each distinct text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    def equal_to(self, text: str) -> np.ndarray:
        """Return a mask of the rows that have this text."""
        return as_mask(pc.equal(self.texts, text))[self.codes]

    def hashes(self) -> np.ndarray:
        """Return a 64-bit hash of each row's text."""
        from pandas.util import hash_array  # pandas is slow to load, and a cached run needs none.

        by_text = hash_array(self.texts.to_numpy(zero_copy_only=False), categorize=False)
        return by_text.take(self.codes)

    def text(self, row: int) -> str:
        """Return the text of one row."""
        return str(self.texts[int(self.codes[row])].as_py())


def cell_text(value: object) -> str:
    """Return a Python value as a cell's text. A whole number has no decimal point."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(" ")
    return str(value)
