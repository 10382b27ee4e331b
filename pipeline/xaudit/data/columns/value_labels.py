"""Turns the codes of a SAS, SPSS or Stata column into their value labels, and back.

Such a file may store a column as codes, such as 1 and 2, with a label for each, such as "single"
and "married". Throughout this module, `labels` holds the label of each code.
"""

from collections import Counter

from xaudit.data.parsing import spellings
from xaudit.data.reading.cells import Cells

# With fewer of its values labelled, a column is a numeric scale that has a note on its ends.
_MOSTLY_LABELLED = 0.75


def cover_most_values(cells: Cells, labels: dict[str, str]) -> bool:
    """Return whether enough of a column's distinct values have a label to make those its levels."""
    if not labels:
        return False
    codes = set(cells.texts.to_pylist()) - {""}
    labelled_count = sum(spellings.without_point_zero(code) in labels for code in codes)
    return labelled_count > 0 and labelled_count >= _MOSTLY_LABELLED * len(codes)


def level_names(labels: dict[str, str]) -> dict[str, str]:
    """Return each code's level: its label, with the code added where two codes share a label."""
    uses = Counter(label.casefold() for label in labels.values())
    return {
        code: label if uses[label.casefold()] == 1 else f"{label} ({code})"
        for code, label in labels.items()
    }


def as_labels(cells: Cells, labels: dict[str, str]) -> Cells:
    """Return the cells with each code replaced by its level, unless they hold levels already."""
    name_of_code = level_names(labels)
    texts = cells.texts.to_pylist()
    values = set(texts) - {""}
    if values.issubset(name_of_code.values()) and not values.issubset(name_of_code):
        return cells
    names = [name_of_code.get(spellings.without_point_zero(text), text) for text in texts]
    return cells.with_texts(names)


def as_codes(cells: Cells, labels: dict[str, str]) -> Cells:
    """Return the cells with each level replaced by its code.

    A label that is itself a number is left alone, since the cell could just as well be a code.
    """
    code_of_name = {
        name: code
        for code, name in level_names(labels).items()
        if spellings.number_in(name) is None
    }
    return cells.with_texts([code_of_name.get(text, text) for text in cells.texts.to_pylist()])


def in_code_order(labels: dict[str, str]) -> list[str]:
    """Return the levels in the order of their codes, which is the order of a scale."""
    name_of_code = level_names(labels)
    codes = sorted(name_of_code, key=lambda code: (spellings.number_in(code) or 0, code))
    return [name_of_code[code] for code in codes]
