"""Supplies the line numbers of rows, which the earliest runs did not store.

The reports of those runs show the rows' ids instead. If the config had no `data.id`, a row's id was
a text such as "line 12", from which its line number can be read.
"""

import re
from collections.abc import Iterator
from typing import Any

from xaudit.analysis.display import anonymity
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Manifest
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.analysis.schema.results import Results
from xaudit.runs.migrate.old_run import OldRun, Tree

_LINE_AS_ID = re.compile(r"line (\d+)( of .+)?")


def add_lines(results: Tree, run: OldRun) -> None:
    """Give each record about a single row its line number, if its id says what that is."""
    for model in results["models"].values():
        for row in _row_records(model):
            match = _LINE_AS_ID.fullmatch(row["id"])
            if match and row.get("line") is None:
                row["line"] = int(match[1])


def reports_that_name_people(
    manifest: Manifest, run: OldRun, results: Results, config: Config
) -> set[str]:
    """Return the file stems of the stored reports that must be built anew before they are mailed.

    Reports stopped showing ids and identifying features when line numbers began to be stored.
    """
    if manifest.format != 1:  # Every later format has line numbers.
        return set()
    has_identifying_features = bool(anonymity.identifying(config, results.data))
    stems = set()
    # This reads the results as they were stored, since `add_lines` has filled in `results`.
    for model in run.tree("results.json")["models"].values():
        rows = list(_row_records(model))
        if any(row.get("line") is not None for row in rows):
            continue  # This model's report is recent enough to name nobody.
        if has_identifying_features or any(_is_true_id(row["id"]) for row in rows):
            stems.add(model["file"])
    return stems


def _is_true_id(text: str) -> bool:
    """Return whether a row's id came from the data, and is neither a line nor hidden."""
    return text != HIDDEN and not _LINE_AS_ID.fullmatch(text)


def _row_records(model: Tree) -> Iterator[Tree]:
    """Yield each of a model's records that is about a single row."""
    explanations = model.get("explanations") or {}
    yield from _listed(explanations.get("cases"), "cases")
    yield from _listed(explanations.get("reasons"), "cases")
    for case in _listed(explanations.get("exemplars"), "cases"):
        for exemplars in case["sides"].values():
            yield from exemplars
    yield from _listed(model.get("parity"), "worst")
    for period in _listed(model.get("watch"), "periods"):
        yield from _listed(period.get("parity"), "worst")


def _listed(record: Tree | None, key: str) -> list[Any]:
    """Return a record's list under this key, or an empty one if the run lacks the record."""
    return record.get(key, []) if record else []
