"""Reads a flag or a categorical column of a later file by the audit's levels.

A later file is any file after the audit's first, such as a month to monitor. It may spell the
levels otherwise, and it may have new ones, which are appended so that the audit's levels keep their
positions. In each function, `feature` and `notation` are the audit's records of the column, and
`typer` holds the later file.
"""

import numpy as np
import pyarrow as pa

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.columns import value_labels
from xaudit.data.columns.column_texts import ColumnTexts
from xaudit.data.columns.column_typer import ColumnTyper
from xaudit.data.columns.levels import are_two_letter_codes, read_flag
from xaudit.data.later.level_matching import CaseMatters, match_levels
from xaudit.data.parsing import spellings
from xaudit.data.records import Feature, Notation

_LARGEST_EXACT_FLOAT = 2**53


def read_later_flag(typer: ColumnTyper, feature: Feature, notation: Notation) -> np.ndarray:
    """Return each row's flag as 1 or 0.

    The file may use other words than the audit's did, such as true and false for Y and N. But a
    further code beside them, such as T beside Y and N, may mean something else, and is refused.
    """
    column = as_codes_or_labels(typer, feature, notation)
    values = read_flag(column).values
    # With loose matching, or a kind that the user has set, any word for yes or no is accepted.
    if notation.merges_codes or feature.name in typer.options.types:
        return values
    texts = column.present_texts.to_pylist()
    is_new_word = np.array([spellings.flag_word(text) not in notation.flag_words for text in texts])
    if is_new_word.any() and not spellings.are_one_flag(texts):
        column.refuse(
            is_new_word,
            "is an unknown code in a column that the audit read as a flag. Correct it. "
            "If it does mean yes or no, audit with data.types set to boolean for this "
            "column.",
        )
    return values


def read_later_levels(
    typer: ColumnTyper, feature: Feature, notation: Notation
) -> tuple[Feature, np.ndarray]:
    """Return the feature with any new levels appended, and each row's position among its levels."""
    column = as_codes_or_labels(typer, feature, notation)
    verbatim = feature.name in typer.options.verbatim
    is_missing = column.missing_among_levels(verbatim, _na_is_level(feature, notation))
    texts = column.cells.texts.filter(~is_missing).to_pylist()
    case_matters: CaseMatters = "in codes"
    if verbatim:
        case_matters = "always"
    elif notation.merges_codes:
        case_matters = "never"
    positions = match_column(column, texts, feature.levels, case_matters)

    unmatched = [index for index, position in enumerate(positions) if position is None]
    new_names = _names_of_new_levels([texts[index] for index in unmatched], feature, notation)
    new_keys = new_names if verbatim else spellings.level_keys(new_names)
    levels = list(feature.levels)
    position_of_key: dict[str, int] = {}
    for index, name, key in zip(unmatched, new_names, new_keys):
        if key not in position_of_key:
            position_of_key[key] = len(levels)
            levels.append(name)
        positions[index] = position_of_key[key]

    position_of_text = np.full(len(is_missing), np.nan)
    position_of_text[~is_missing] = positions
    return feature.model_copy(update={"levels": levels}), position_of_text.take(column.cells.codes)


def as_codes_or_labels(typer: ColumnTyper, feature: Feature, notation: Notation) -> ColumnTexts:
    """Return the column's texts: as value labels if the audit's levels are labels, else codes.

    A file's own labels override the audit's, since it may number the same levels otherwise. If only
    the later file has labels, they are used where they match the audit's levels better.
    """
    name = feature.name
    files_labels = typer.table.codebook(name).labels
    audits_labels = notation.codebook.labels
    if notation.labelled:
        labels = audits_labels | files_labels
    elif (
        files_labels and not audits_labels and _labels_suit_better_than_codes(files_labels, feature)
    ):
        labels = files_labels
    else:
        return typer.texts.column(name)
    return typer.texts.of_cells(name, value_labels.as_labels(typer.table.columns[name], labels))


def match_column(
    column: ColumnTexts, texts: list[str], levels: list[str], case_matters: CaseMatters
) -> list[int | None]:
    """Return the position in `levels` of each of a column's `texts`, or None for a new one.

    Raises DataError if the file stores the codes as numbers, and so cannot tell two levels apart.
    """
    stored_type = column.table.stored_type(column.name)
    if pa.types.is_integer(stored_type) or pa.types.is_floating(stored_type):
        check_no_digits_were_lost(column)
        _check_numbers_name_one_level(column, texts, levels)
    return match_levels(texts, levels, case_matters)


def check_no_digits_were_lost(column: ColumnTexts) -> None:
    """Raise DataError for codes that are stored as floats, and are too long for that."""
    if pa.types.is_floating(column.table.stored_type(column.name)):
        is_rounded = np.abs(column.number_scan.values(".")) > _LARGEST_EXACT_FLOAT
        if is_rounded.any():
            complaint = "is a code that has lost digits as a float. Store it as text."
            column.refuse(is_rounded, complaint)


def _check_numbers_name_one_level(column: ColumnTexts, texts: list[str], levels: list[str]) -> None:
    """Raise DataError if the file holds a number that fits two levels, as 1 fits 1 and 01."""
    numbers_in_file = {spellings.number_in(text) for text in texts} - {None}
    level_of_number: dict[object, str] = {}
    for level in levels:
        number = spellings.number_in(level)
        if number not in numbers_in_file:
            continue
        if number in level_of_number:
            raise DataError(
                f"{column.table.place_of_column(column.name)} stores its codes as numbers, so it "
                f"does not tell {level_of_number[number]!r} from {level!r}. Store them as text."
            )
        level_of_number[number] = level


def _names_of_new_levels(texts: list[str], feature: Feature, notation: Notation) -> list[str]:
    """Return the texts padded like the audit's codes, unless that gives an audited level."""
    audited_levels = set(feature.levels)
    names = []
    for text in texts:
        padded = spellings.as_code(text, notation.code_width)
        names.append(text if padded in audited_levels else padded)
    return names


def _labels_suit_better_than_codes(labels: dict[str, str], feature: Feature) -> bool:
    """Return whether a file's value labels name more of the audit's levels than its codes do.

    A tie goes to the labels, unless the audit's levels are whole numbers.
    """

    def count_matched_levels(texts: list[str]) -> int:
        return len(set(match_levels(texts, feature.levels, "never")) - {None})

    by_label = count_matched_levels(list(set(labels.values())))
    by_code = count_matched_levels(list(labels))
    if by_label == by_code:
        return by_label > 0 and spellings.code_width(feature.levels) is None
    return by_label > by_code


def _na_is_level(feature: Feature, notation: Notation) -> bool:
    """Return whether the text NA is a level, and not a missing value.

    It is if it was one in the audit, or if the audit had mostly two-letter codes and none missing.
    """
    if "na" in map(fold, feature.levels):
        return True
    if notation.merges_codes or feature.missing or not feature.levels:
        return False
    return bool(are_two_letter_codes(pa.array(feature.levels)).mean() >= 0.5)
