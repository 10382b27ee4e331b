"""Recovers what it can of how a run read its columns, if the run did not store that."""

import re

import numpy as np

from xaudit.data.parsing import centuries
from xaudit.data.records import DataSummary, Notation

_DATES = re.compile(r"Read as dates(?:, (day|month)-first)?, from ([\d-]{10}).* to ([\d-]{10})")


def notations_of(data: DataSummary) -> dict[str, Notation]:
    """Return the run's notations, or else those that its features and its notes imply."""
    if data.notations:
        return data.notations
    notes = {decision.column: decision.text for decision in data.decisions}
    notations = {}
    for name, feature in (data.extras | data.features).items():
        note = notes.get(name, "")
        notation = Notation(kind=feature.kind, unit=feature.unit, merges_codes=True)
        if "with a decimal comma" in note:
            notation = notation.model_copy(update={"decimal": ","})
        if match := _DATES.match(note):
            ends = np.array(match.groups()[1:], "datetime64[D]").astype(float)
            day_first = match[1] == "day" if match[1] else None
            settled = {"day_first": day_first, "first_year": centuries.window_around(ends)}
            notation = notation.model_copy(update=settled)
        notations[name] = notation
    kind = "categorical" if data.classes else "numeric"
    return notations | {data.target: Notation(kind=kind, merges_codes=True)}
