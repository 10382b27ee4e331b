"""Finds a table's header among its first rows, and checks and matches the names of columns."""

from collections import Counter
from collections.abc import Iterable, Sequence

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.reading.limits import MAX_COLUMNS

SEARCHED_ROWS = 50  # A title above the header may take up nearly this many rows.


def find(rows: Sequence[Sequence[str]], known_column: str) -> int | None:
    """Return the position of the row that names `known_column`, or None if no row does.

    A title above the header may hold the same word, so of several such rows the widest is taken.
    """
    candidates = [
        position
        for position, row in enumerate(rows[:SEARCHED_ROWS])
        if fold(known_column) in map(fold, row)
    ]
    return max(candidates, key=lambda position: filled_cell_count(rows[position]), default=None)


def find_or_guess(rows: Sequence[Sequence[str]], known_column: str) -> int:
    """Return the position of the row that names `known_column`, or else of the first widest row."""
    header_row = find(rows, known_column)
    if header_row is not None:
        return header_row
    widths = [filled_cell_count(row) for row in rows[:SEARCHED_ROWS]]
    return widths.index(max(widths))


def filled_cell_count(row: Iterable[str]) -> int:
    """Return how many of a row's cells are not blank."""
    return sum(1 for cell in row if cell.strip())


def checked_names(header: Sequence[str], file: str) -> list[str]:
    """Return the header's names without the blank ones. Raise DataError if any is repeated."""
    names = [name.strip() for name in header if name.strip()]
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{file} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{file} has {count} columns named {name!r}; rename or remove one.")
    return names


def names_in_file(header: Sequence[str], names: Iterable[str]) -> dict[str, str]:
    """Return the header's own spelling of each of `names` that it has, in any letter case."""
    exact_names = set(header)
    by_folded_name = {fold(name): name for name in header}
    spellings = {}
    for name in names:
        if name in exact_names:
            spellings[name] = name
        elif fold(name) in by_folded_name:
            spellings[name] = by_folded_name[fold(name)]
    return spellings
