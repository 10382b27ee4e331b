"""One column's distinct texts, which of them stand for a gap, and what the others could be."""

from collections.abc import Mapping
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.errors import DataError
from xaudit.data.columns import value_labels
from xaudit.data.parsing import dates, numbers
from xaudit.data.reading.table import Cells, TextTable, flags
from xaudit.data.records import Codebook, Notation

NEARLY_ALL = 0.9
_MISSING = ["", "null", "nan", "n/a", "#n/a", "<na>", "nat", "?", "\\n", "n.a.", "(null)"]
_MISSING += ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
# Among text these can be real levels; among numbers or dates they cannot.
_MISSING_UNLESS_TEXT = ["na", "none", "nil", "missing", "unknown", "-", "--", "–", "—", "."]


class Ambiguous(DataError):
    """A column can be read in two ways, and nothing in its file says which is right."""


class ColumnTexts:
    """The masks are by distinct text, but those that go with `texts` are by present text."""

    def __init__(
        self, name: str, cells: Cells, table: TextTable, markers: list[str], codebook: Codebook
    ) -> None:
        self.name = name
        self.cells = cells
        self.table = table
        self.lower = pc.utf8_lower(cells.texts)
        self.declared_missing = self._declared_missing(codebook)
        self.marked = self.among(markers) | self._equal_numbers(markers) | self.declared_missing
        self.absent = self.among(_MISSING) | self.marked
        self.present = ~(self.absent | self.among(_MISSING_UNLESS_TEXT))
        self.texts = cells.texts.filter(self.present)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.cells.counts()

    @cached_property
    def numbers(self) -> numbers.NumberScan:
        return numbers.scan(self.texts)

    @cached_property
    def dates(self) -> dates.DateScan | None:
        # Words and whole numbers are the commonest texts, and the full pattern is slow to compile.
        if not flags(pc.match_substring_regex(self.texts, r"\d[^\d]|[^\d]\d")).any():
            return None
        if self.share(flags(pc.match_substring_regex(self.texts, dates.LOOKS_LIKE))) < NEARLY_ALL:
            return None
        return dates.scan(self.texts.to_pylist())

    def among(self, spellings: list[str]) -> np.ndarray:
        """Mark the texts that are one of `spellings`, in any letter case."""
        lower = pa.array([text.strip().lower() for text in spellings], pa.string())
        return flags(pc.is_in(self.lower, lower))

    def share(self, marked: np.ndarray) -> float:
        """Return the share of the rows with a value whose text is marked."""
        if marked.all() or not marked.any():
            return float(marked.any())
        counts = self.counts[self.present]
        return float(counts[marked].sum() / max(counts.sum(), 1))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Return one value per row, from one per present text."""
        by_text = np.full(len(self.present), np.nan)
        by_text[self.present] = values
        return by_text.take(self.cells.codes)

    def refuse(
        self, marked: np.ndarray, complaint: str, error: type[DataError] = DataError
    ) -> NoReturn:
        """Raise an error that names the first row whose text is marked."""
        row = int(np.argmax(self.spread(marked) == 1))
        raise error(
            f"{self.table.place(row)}, column {self.name!r}: {self.cells.text(row)!r} {complaint}"
        )

    def _equal_numbers(self, markers: list[str]) -> np.ndarray:
        """Mark the markers in any form: -999 is also -999.0 and -999,00, but 7 is not 007."""
        texts = self.cells.texts
        values = numbers.among(markers)
        if not len(values):
            return np.zeros(len(texts), bool)
        scan = numbers.scan(texts)
        has_comma = scan.marks() == {","} or ~scan.fits["."]
        equal = np.isin(scan.values("."), values) | (np.isin(scan.values(","), values) & has_comma)
        return equal & ~flags(pc.match_substring_regex(texts, r"^0\d")) & ~scan.attached

    def _declared_missing(self, codebook: Codebook) -> np.ndarray:
        """Mark the codebook's missing values, which an export holds as codes or as labels."""
        if not codebook.missing_texts and not codebook.missing_ranges:
            return np.zeros(len(self.cells.texts), bool)

        def is_declared(texts: pa.Array) -> np.ndarray:
            in_range = codebook.declares_missing(numbers.scan(texts).likeliest_values())
            return in_range | np.isin(texts.to_pylist(), codebook.missing_texts)

        codes = pa.array(list(codebook.labels), pa.string())
        labels = [codebook.labels[code] for code in codes.filter(is_declared(codes)).to_pylist()]
        return is_declared(self.cells.texts) | self.among(labels)


class TableTexts:
    """Makes each column's texts once. `notations` are the audit's, if this is a later file."""

    def __init__(
        self, table: TextTable, markers: list[str], notations: Mapping[str, Notation]
    ) -> None:
        self._table = table
        self._markers = markers
        self._notations = notations
        self._columns: dict[str, ColumnTexts] = {}

    def column(self, name: str) -> ColumnTexts:
        """Return the column's texts, with codes where the audit's file had value labels."""
        if name not in self._columns:
            cells = self._table.columns[name]
            if (labels := self._codebook(name).labels) and self._table.holds_text(name):
                cells = value_labels.as_codes(cells, labels)
            self._columns[name] = self.of(name, cells)
        return self._columns[name]

    def of(self, name: str, cells: Cells) -> ColumnTexts:
        """Return `cells` as the texts of the named column, with its missing values marked."""
        return ColumnTexts(name, cells, self._table, self._markers, self._codebook(name))

    def _codebook(self, name: str) -> Codebook:
        notation = self._notations.get(name)
        return notation.codebook if notation else Codebook()
