"""Turns the codes of a SAS, SPSS or Stata column into their labels, and back."""

from collections import Counter

from xaudit.data.parsing import spellings
from xaudit.data.reading.table import Cells

# With fewer of its values labelled, a column is a scale with a note on its ends.
_MOSTLY_LABELLED = 0.75


def describe_levels(cells: Cells, labels: dict[str, str]) -> bool:
    """Say whether the labels cover enough of the column's values to be its levels."""
    if not labels:
        return False
    codes = [text for text in cells.texts.to_pylist() if text]
    labelled = sum(code in labels for code in codes)
    return labelled > 0 and labelled >= _MOSTLY_LABELLED * len(codes)


def level_names(labels: dict[str, str]) -> dict[str, str]:
    """Return each code's label, with the code added where two codes share a label."""
    uses = Counter(label.casefold() for label in labels.values())
    return {
        code: label if uses[label.casefold()] == 1 else f"{label} ({code})"
        for code, label in labels.items()
    }


def as_labels(cells: Cells, labels: dict[str, str]) -> Cells:
    """Return the cells with each code replaced by its label. Labels stay as they are."""
    names = level_names(labels)
    texts = cells.texts.to_pylist()
    if set(texts) - {""} <= set(names.values()) and not set(texts) - {""} <= set(names):
        return cells
    return cells.respelt([names.get(spellings.without_point_zero(text), text) for text in texts])


def as_codes(cells: Cells, labels: dict[str, str]) -> Cells:
    """Return the cells with each label replaced by its code, unless the label is a number."""
    codes = {
        name: code
        for code, name in level_names(labels).items()
        if spellings.number_in(name) is None
    }
    return cells.respelt([codes.get(text, text) for text in cells.texts.to_pylist()])


def in_code_order(labels: dict[str, str]) -> list[str]:
    """Return the names of the levels, in the order of their codes."""
    names = level_names(labels)
    codes = sorted(names, key=lambda code: (spellings.number_in(code) or 0, code))
    return [names[code] for code in codes]
