"""Supplies each column's notation, which early runs of format 1 lack.

A notation records how a column was written, such as its decimal mark, so that later data files are
read in the same way. It is recovered from the run's features, and from the notes that the run's
report gives on each column.
"""

import re

import numpy as np

from xaudit.data.parsing import centuries
from xaudit.runs.migrate.old_run import OldRun, Tree

_DATE_NOTE = re.compile(
    r"Read as dates(?:, (?P<order>day|month)-first)?, "
    r"from (?P<earliest>[\d-]{10}).* to (?P<latest>[\d-]{10})"
)


def add_notations(results: Tree, run: OldRun) -> None:
    """Give each column the notation that its feature and its note imply, if the run has none.

    Such a run matched spellings loosely, so every notation has `merges_codes`. The run did not
    store the sizes of a column's numbers, so `typical` and `largest` stay unset.
    """
    data = results["data"]
    if data.get("notations"):
        return
    notes = {decision["column"]: decision["text"] for decision in data["decisions"]}
    features = data["extras"] | data["features"]
    notations = {
        name: _implied_notation(feature, notes.get(name, "")) for name, feature in features.items()
    }
    target_kind = "categorical" if data["classes"] else "numeric"
    notations[data["target"]] = {"kind": target_kind, "merges_codes": True}
    data["notations"] = notations


def _implied_notation(feature: Tree, note: str) -> Tree:
    """Return the fields of a feature's Notation, with the conventions that its note mentions."""
    notation = {"kind": feature["kind"], "unit": feature.get("unit", ""), "merges_codes": True}
    if "with a decimal comma" in note:
        notation["decimal"] = ","
    if match := _DATE_NOTE.match(note):
        if match["order"]:
            notation["day_first"] = match["order"] == "day"
        days = np.array([match["earliest"], match["latest"]], "datetime64[D]").astype(float)
        notation["first_year"] = centuries.window_around(days)
    return notation
