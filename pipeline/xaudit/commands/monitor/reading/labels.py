"""Reads a table of outcomes that have come later than their rows, keyed by the rows' ids.

The table needs the audit's id column and its target. If it has the date column too, an outcome
belongs to the row of that id in that period, which matters where an id is scored every month.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from xaudit.commands.monitor.reading import identity
from xaudit.commands.monitor.reading.batch import labels_of
from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.core.errors import ConfigError, DataError, NoRows
from xaudit.core.wording import count
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.reading import files, totals
from xaudit.data.reading.cells import Cells
from xaudit.data.reading.table import TextTable
from xaudit.data.summaries import periods


@dataclass(frozen=True)
class LateLabels:
    """The outcomes of a table, each once."""

    file: str
    # A line for each outcome, indexed by its position in `ids`. The columns are `id` (its hash),
    # `start` (of its period, if the table has dates), `outcome`, `exposure`, `file` and `line`.
    # Where the table has an exposure, the outcome is per unit of that.
    table: pd.DataFrame
    ids: Cells  # as they are written, for messages

    @property
    def keys(self) -> list[str]:
        """Return the columns by which an outcome finds its row."""
        return ["id", "start"] if "start" in self.table else ["id"]


def read_labels(job: ScoringJob, path: Path) -> LateLabels:
    """Return the outcomes at `path`, or raise a DataError if they contradict each other."""
    id_column = job.options.id
    if id_column is None:
        raise ConfigError(
            "--labels joins outcomes to rows by their ids, and `data.id` is not set. Monitor the "
            "rows with `--set data.id=COLUMN`, and give the same with their labels."
        )
    data = job.data
    options = job.options.model_copy(update={"target": id_column})  # It marks the header's row.
    names = list(filter(None, [id_column, data.target, data.exposure, job.date_column]))
    tables = []
    ids = []
    for rows in files.in_batches(path, options):
        if isinstance(rows, TextTable):
            rows = totals.leave_out(rows, data.target)
        if not len(rows.lines):
            continue
        reader = LaterFileReader(rows, options, names, data.notations)
        for name in (id_column, data.target):
            if not reader.has(name):
                raise DataError(f"{reader.file} has no column {name!r}, which --labels needs.")
        ids.append(reader.identifiers(id_column))
        tables.append(_outcomes(job, reader, ids[-1]))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"outcome": []})
    table = table.dropna(subset="outcome")
    if table.empty:
        raise NoRows(f"{path.name} has no outcomes.")
    labels = LateLabels(path.name, table, Cells.join(ids))
    distinct = table.drop_duplicates([*labels.keys, "outcome"])
    _refuse_conflicts(labels, distinct)
    return LateLabels(path.name, distinct, labels.ids)


def _outcomes(job: ScoringJob, reader: LaterFileReader, ids: Cells) -> pd.DataFrame:
    """Return one batch's part of the table. A line without an id gets a hash that no row has."""
    exposure_column = job.data.exposure
    exposure = np.full(len(reader.lines), np.nan)
    divisor = np.ones(len(reader.lines))
    if exposure_column and reader.has(exposure_column):
        exposure = divisor = reader.numbers(exposure_column)
    hashes = identity.of_ids(job, ids)
    table = pd.DataFrame(
        {
            "id": np.where(ids.equal_to(""), hashes + reader.lines.astype(np.uint64), hashes),
            "outcome": labels_of(job.data, reader, divisor).astype(float),
            "exposure": exposure,
            "file": reader.file,
            "line": reader.lines,
        }
    )
    if job.date_column and reader.has(job.date_column):
        times = reader.times(job.date_column)
        table["start"] = np.where(
            np.isnan(times), np.nan, periods.starts(np.nan_to_num(times), job.every)
        )
    return table


def _refuse_conflicts(labels: LateLabels, distinct: pd.DataFrame) -> None:
    """Raise a DataError if an id has two different outcomes."""
    conflicting = distinct[distinct.duplicated(labels.keys, keep=False)]
    if conflicting.empty:
        return
    by_id = conflicting.groupby(labels.keys, sort=False, dropna=False)
    _, lines = next(iter(by_id))
    first, second = (f"{row.file} line {row.line}" for row in lines.head(2).itertuples())
    raise DataError(
        f"{labels.file} has conflicting outcomes for {count(by_id.ngroups, 'id')}, so no label was "
        f"joined. The first is {labels.ids.text(lines.index[0])!r}, in {first} and in {second}. "
        "Keep one outcome for each id."
    )
