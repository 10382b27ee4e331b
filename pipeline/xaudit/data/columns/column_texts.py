"""A column's distinct texts: which of them stand for a missing value, and what the rest could be.

Work is done once for each distinct text, and only then spread to the rows. A text is present if it
is no spelling of "missing".
"""

from collections.abc import Mapping
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.errors import DataError
from xaudit.data.columns import value_labels
from xaudit.data.parsing import dates, numbers
from xaudit.data.parsing.date_forms import LOOKS_LIKE_A_DATE
from xaudit.data.parsing.dates import DateScan
from xaudit.data.parsing.masks import as_mask, matches
from xaudit.data.parsing.numbers import NumberScan
from xaudit.data.reading.cells import Cells
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Codebook, Notation

NEARLY_ALL = 0.9  # A column is of a kind if this share of its values is. The rest are then errors.
_ALWAYS_MISSING = [
    *("", "null", "nan", "n/a", "#n/a", "<na>", "nat", "?", "\\n", "n.a.", "(null)"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),  # a spreadsheet's errors
]
# Among text these can be real levels. Among numbers or dates they cannot.
_MISSING_UNLESS_TEXT = ["na", "none", "nil", "missing", "unknown", "-", "--", "–", "—", "."]


class Ambiguous(DataError):
    """A column can be read in two ways, and nothing in its file says which is right."""


class ColumnTexts:
    """One column's texts, with the missing ones told from the rest.

    There are two lists of texts, and a mask belongs to one of them. `cells.texts` has all distinct
    texts, and each mask that is an attribute of this class has an entry for each of them.
    `present_texts` has only the present ones. The scans, and the masks and values that methods take
    as arguments, have an entry for each present text.

    `markers` are the user's further spellings of "missing", from `data.missing`.
    """

    def __init__(
        self, name: str, cells: Cells, table: TextTable, markers: list[str], codebook: Codebook
    ) -> None:
        self.name = name
        self.cells = cells
        self.table = table
        self._lower_case_texts = pc.utf8_lower(cells.texts)
        # Each of these three masks includes the one before it.
        self.is_missing_by_codebook = self._missing_by_codebook(codebook)
        self.is_declared_missing = (
            self.is_missing_by_codebook | self.is_any_of(markers) | self._equal_as_numbers(markers)
        )
        self.is_always_missing = self.is_declared_missing | self.is_any_of(_ALWAYS_MISSING)
        self.is_present = ~(self.is_always_missing | self.is_any_of(_MISSING_UNLESS_TEXT))
        self.present_texts = cells.texts.filter(self.is_present)

    @cached_property
    def row_counts(self) -> np.ndarray:
        """Return how many rows have each of `cells.texts`."""
        return self.cells.counts()

    @cached_property
    def number_scan(self) -> NumberScan:
        """Return the present texts as numbers."""
        return numbers.scan(self.present_texts)

    @cached_property
    def date_scan(self) -> DateScan | None:
        """Return the present texts as dates, or None if too few of them look like dates."""
        # Words and whole numbers are the commonest texts. They are ruled out first, since the
        # pattern of all dates is slow to compile.
        if not matches(self.present_texts, r"\d[^\d]|[^\d]\d").any():
            return None
        if self.share_of_rows(matches(self.present_texts, LOOKS_LIKE_A_DATE)) < NEARLY_ALL:
            return None
        return dates.scan(self.present_texts.to_pylist())

    def is_any_of(self, spellings: list[str]) -> np.ndarray:
        """Return a mask of the `cells.texts` that are one of `spellings`, in any letter case."""
        lower_case = pa.array([text.strip().lower() for text in spellings], pa.string())
        return as_mask(pc.is_in(self._lower_case_texts, lower_case))

    def missing_among_levels(self, verbatim: bool, na_is_level: bool) -> np.ndarray:
        """Return a mask of the `cells.texts` that are missing, if the column is categorical.

        In a `verbatim` column, even a text such as NULL is a level.
        """
        if verbatim:
            return self.is_declared_missing | self.is_any_of([""])
        if na_is_level:
            return self.is_always_missing
        return self.is_always_missing | self.is_any_of(["na"])

    def share_of_rows(self, mask: np.ndarray) -> float:
        """Return the share of the rows with a present text whose text is in the mask."""
        if not mask.any():
            return 0.0
        if mask.all():  # This common case needs no count of the rows.
            return 1.0
        row_counts = self.row_counts[self.is_present]
        return float(row_counts[mask].sum() / max(row_counts.sum(), 1))

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Return a value for each row, given one for each present text. The other rows get NaN."""
        by_text = np.full(len(self.is_present), np.nan)
        by_text[self.is_present] = values
        return by_text.take(self.cells.codes)

    def refuse(
        self, mask: np.ndarray, complaint: str, error: type[DataError] = DataError
    ) -> NoReturn:
        """Raise an error that quotes the first row with a text in the mask, then `complaint`."""
        row = int(np.argmax(self.by_row(mask) == 1))
        raise error(
            f"{self.table.place(row)}, column {self.name!r}: {self.cells.text(row)!r} {complaint}"
        )

    def _equal_as_numbers(self, markers: list[str]) -> np.ndarray:
        """Return a mask of the texts that are a numeric marker, however they are written.

        The marker -999 is also -999.0 and -999,00. But 7 is neither of the codes 007 and 7A.
        """
        texts = self.cells.texts
        marker_values = numbers.numbers_among(markers)
        if not len(marker_values):
            return np.zeros(len(texts), bool)
        scan = numbers.scan(texts)
        equal_with_point = np.isin(scan.values("."), marker_values)
        equal_with_comma = np.isin(scan.values(","), marker_values)
        # A text that fits both marks is read with a point, unless the column requires the comma.
        if scan.required_marks() != {","}:
            equal_with_comma &= ~scan.fits["."]
        is_code = matches(texts, r"^0\d") | scan.has_attached_letters
        return (equal_with_point | equal_with_comma) & ~is_code

    def _missing_by_codebook(self, codebook: Codebook) -> np.ndarray:
        """Return a mask of the codebook's missing values, whether written as codes or as labels."""
        if not codebook.missing_texts and not codebook.missing_ranges:
            return np.zeros(len(self.cells.texts), bool)

        def are_missing(texts: pa.Array) -> np.ndarray:
            in_range = codebook.declares_missing(numbers.scan(texts).likeliest_values())
            return in_range | np.isin(texts.to_pylist(), codebook.missing_texts)

        labelled_codes = pa.array(list(codebook.labels), pa.string())
        missing_codes = labelled_codes.filter(are_missing(labelled_codes)).to_pylist()
        missing_labels = [codebook.labels[code] for code in missing_codes]
        return are_missing(self.cells.texts) | self.is_any_of(missing_labels)


class TableTexts:
    """The `ColumnTexts` of a table, each of which is made only once.

    For a later file, `audited` says how the audit's file wrote each column. Its codebooks then
    apply to this table too. For the audit's own file it is empty.
    """

    def __init__(
        self, table: TextTable, markers: list[str], audited: Mapping[str, Notation]
    ) -> None:
        self._table = table
        self._markers = markers
        self._audited = audited
        self._columns: dict[str, ColumnTexts] = {}

    def column(self, name: str) -> ColumnTexts:
        """Return a column's texts. Any value labels of the audit's file are turned into codes."""
        if name not in self._columns:
            cells = self._table.columns[name]
            labels = self._audited_codebook(name).labels
            if labels and self._table.holds_text(name):
                cells = value_labels.as_codes(cells, labels)
            self._columns[name] = self.of_cells(name, cells)
        return self._columns[name]

    def of_cells(self, name: str, cells: Cells) -> ColumnTexts:
        """Return the texts of a column as they would be if it had these cells."""
        return ColumnTexts(name, cells, self._table, self._markers, self._audited_codebook(name))

    def _audited_codebook(self, name: str) -> Codebook:
        notation = self._audited.get(name)
        return notation.codebook if notation else Codebook()
