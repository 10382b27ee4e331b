"""A column after it has been typed, and the interface of whatever types columns."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from xaudit.data.parsing import numbers
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Feature, Kind, Notation
from xaudit.data.settings import Data


@dataclass(frozen=True)
class TypedColumn:
    """A column as floats, with the account of how it was read."""

    feature: Feature
    values: np.ndarray  # for each row: a number, a level's position, days since 1970, or NaN
    note: str  # how it was read, in words for the report
    notation: Notation | None = None  # how its file wrote it; None if it is made of other columns

    def with_feature(self, **changes: object) -> "TypedColumn":
        """Return the column with these fields of its feature changed."""
        return replace(self, feature=self.feature.model_copy(update=changes))

    def with_notation(self, **changes: object) -> "TypedColumn":
        """Return the column with these fields of its notation changed."""
        assert self.notation is not None
        return replace(self, notation=self.notation.model_copy(update=changes))


class ColumnReader(Protocol):
    """A source of typed columns, for the rows of `table`."""

    table: TextTable
    options: Data

    def read(self, name: str, kind: Kind | None = None) -> TypedColumn:
        """Return a column as `kind`, or by default as the kind that its cells suggest."""


def numeric_feature(name: str, values: np.ndarray, unit: str = "") -> Feature:
    """Return the feature for these numbers, with the decimals that they need."""
    decimals = numbers.decimals_needed(np.unique(values[~np.isnan(values)]))
    return Feature(name=name, kind="numeric", integer=decimals == 0, decimals=decimals, unit=unit)


def missing_count(values: np.ndarray) -> int:
    """Return how many of the values are NaN."""
    return int(np.count_nonzero(np.isnan(values)))
