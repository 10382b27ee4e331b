"""Hands the new rows to the workers batch by batch, and joins what comes back by period."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

from xaudit.checks.decay.measure import MOST_PERIODS
from xaudit.commands.monitor.reading.batch import (
    STORED_ROWS,
    BatchNotes,
    BatchRows,
    score_batch,
    unpack_batch,
)
from xaudit.commands.monitor.reading.identity import each_row_once
from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.commands.monitor.reading.period_rows import MOST_ROWS_WITH_INPUTS, PeriodRows
from xaudit.core.engine import workers
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import Aborted, ConfigError, DataError, NoRows
from xaudit.core.store import hashing
from xaudit.data.preparing.features import check_levels
from xaudit.data.reading import files
from xaudit.data.records import DataSummary, Feature, LeftOut
from xaudit.data.summaries import maturity

_BATCHES_UNDER_WAY_ON_A_CLUSTER = 4
_MOST_SAMPLES = 2  # A period's sample may grow to this many times its size before it is cut.


class GatheredRows:
    """The rows of a monitoring run by period, with what was noticed while they were read."""

    def __init__(self, job: ScoringJob) -> None:
        self.job = job
        # The features and the other described columns, with every level that has been met.
        self.columns: dict[str, Feature] = job.data.extras | job.data.features
        self.files: list[str] = []
        self.absent_columns: set[str] = set()  # those that at least one file lacks
        self.left_out: list[LeftOut] = []
        self.failure: str | None = None  # the model's first error, if it failed to score a batch
        self.has_dates = False
        # The first rows in the files' order, whose predictions the run stores.
        self.stored_keys = np.empty(0, np.uint64)  # a hash of each row's id, or of its inputs
        self.stored_predictions = np.empty((0, len(job.data.outputs)))
        self.periods: list[PeriodRows] = []  # in order of time, once `finish` has been called
        self.repeated_rows = 0  # how many rows were replaced by another with the same id
        self.as_of: date | None = None  # with `data.outcome_window`, when the labels were taken
        self.immature_labels = 0  # how many labels were too young on that day
        self.absent_labels: str | None = None  # why the late labels were not there, if so
        self._parts_by_start: dict[float, list[PeriodRows]] = {}

    @property
    def data(self) -> DataSummary:
        """Return the audit's description of the data, with every level that has been met."""
        audited = self.job.data
        return audited.with_features({name: self.columns[name] for name in audited.names})

    def add(self, notes: BatchNotes, rows: BatchRows) -> None:
        """Add the next batch."""
        self._add_notes(notes)
        for name, in_batch in notes.changed_columns.items():
            self.columns[name] = _with_levels_of_both(self.columns[name], in_batch)
            self.adopt_levels(name, in_batch, rows.periods)
        for period in rows.periods:
            parts = self._parts_by_start.setdefault(period.start, [])
            parts.append(period)
            if (
                sum(len(part.sample.ranks) for part in parts)
                > _MOST_SAMPLES * MOST_ROWS_WITH_INPUTS
            ):
                joined = PeriodRows.concatenate(parts)
                parts[:] = [replace(joined, sample=joined.sample.cut_to_size())]
        if len(self._parts_by_start) > MOST_PERIODS:
            raise DataError(f"The rows span over {MOST_PERIODS:,} periods. Set periods.every.")
        if rows.keys is not None and rows.predictions is not None:
            room = STORED_ROWS - len(self.stored_keys)
            self.stored_keys = np.concatenate([self.stored_keys, rows.keys[:room]])
            self.stored_predictions = np.vstack([self.stored_predictions, rows.predictions[:room]])

    def finish(self) -> None:
        """Join each period's batches, count each row once, and set aside the immature labels."""
        for start in sorted(self._parts_by_start):
            as_read = PeriodRows.concatenate(self._parts_by_start.pop(start))
            self.periods.append(each_row_once(as_read))
            self.repeated_rows += len(as_read) - len(self.periods[-1])
        options = self.job.options
        if not (options.outcome_window and self.periods):
            return
        if not self.has_dates:
            raise DataError("data.outcome_window needs the rows' dates, and these rows have none.")
        self.as_of = maturity.day_of_labels(options.as_of, np.array(self.periods[-1].span))
        for period in self.periods:
            values = period.values
            is_immature = maturity.is_immature(values.days, options.outcome_window, self.as_of)
            self.immature_labels += int(np.sum(is_immature & values.is_labelled))
            values.labels[is_immature] = np.nan

    def _add_notes(self, notes: BatchNotes) -> None:
        """Add what was noticed in a batch, or raise a DataError if its dates do not match."""
        if self.files and notes.has_dates != self.has_dates:
            raise DataError(f"Some files have dates and some have none, from {notes.file} on.")
        self.has_dates = notes.has_dates
        self.failure = self.failure or notes.failure
        if notes.file not in self.files:
            self.files.append(notes.file)
        self.absent_columns.update(notes.absent_columns)
        for reason, lines in notes.left_out.items():
            self.left_out.append(LeftOut(file=notes.file, reason=reason, lines=lines))

    def adopt_levels(self, name: str, in_batch: Feature, periods: list[PeriodRows]) -> None:
        """Take over the new levels of a batch or an earlier run, and recode its rows.

        Each numbers its new levels by itself, and others may have met other ones.
        """
        if not in_batch.has_levels:
            return
        column = _with_levels_of_both(self.columns[name], in_batch)
        self.columns[name] = column
        check_levels(column)
        code_of_level = {level: code for code, level in enumerate(column.levels)}
        new_codes = [code_of_level[level] for level in in_batch.levels]
        for period in periods:
            period.renumber_levels(name, new_codes, self.job.data)


def _with_levels_of_both(so_far: Feature, in_batch: Feature) -> Feature:
    """Return a batch's column with the levels that were met so far, followed by its new ones."""
    known_levels = set(so_far.levels)
    new_codes = [code for code, level in enumerate(in_batch.levels) if level not in known_levels]
    levels = so_far.levels + [in_batch.levels[code] for code in new_codes]
    # For a loaded model, `raw.values` has each level as the file writes it, in the same order.
    raw = in_batch.raw
    if so_far.raw and so_far.raw.values is not None and raw and raw.values:
        raw_values = so_far.raw.values + [raw.values[code] for code in new_codes]
        raw = so_far.raw.model_copy(update={"values": raw_values})
    return in_batch.model_copy(update={"levels": levels, "raw": raw})


def gather(job: ScoringJob, path: Path, engine: Engine) -> GatheredRows:
    """Read and score the rows at `path`, which is a file, a folder or a pattern, and return them.

    It raises NoRows if there is no row.
    """
    # The first key that does not suit these files, such as `sheet` for CSV, is refused.
    for key, reason in files.idle_keys([path], job.options):
        raise ConfigError(f"--set data.{key}: this has no effect, since {reason}.")
    gathered = GatheredRows(job)
    # Only a few batches are under way at a time, which bounds the memory. They are added in the
    # files' order, so the result does not depend on which worker ends first.
    most_under_way = _BATCHES_UNDER_WAY_ON_A_CLUSTER if engine.scheduler else engine.jobs
    under_way: deque[Future[workers.StageOutcome]] = deque()

    def add_oldest_batch() -> None:
        outcome = under_way.popleft().result()
        if outcome.error:
            raise Aborted(f"The rows of {path.name} could not be read: {outcome.error}.")
        gathered.add(*unpack_batch(outcome.entry))

    runtime = workers.Runtime(_load_libraries, _describe_software)
    with (
        workers.started(job, runtime, engine.scheduler) as compute,
        ThreadPoolExecutor(most_under_way) as pool,
    ):
        rows_before = 0
        for table in files.in_batches(path, job.options):
            if len(table.lines):
                under_way.append(pool.submit(compute, score_batch, (table, rows_before)))
            rows_before += len(table.lines)
            if len(under_way) > most_under_way:
                add_oldest_batch()
        while under_way:
            add_oldest_batch()
    pa.default_memory_pool().release_unused()  # The metrics need the memory that Arrow holds on to.
    gathered.finish()

    if not gathered.periods:
        message = f"{path.name} has no rows to monitor."
        if gathered.left_out:  # The rows have arrived, so waiting for them will not help.
            raise DataError(f"{message} Rows were left out for {gathered.left_out[0].reason}.")
        raise NoRows(message)
    return gathered


def _load_libraries() -> None:
    """Load nothing ahead, since the model's library is loaded when a worker opens the model."""


def _describe_software() -> tuple:
    """Return the code's hash and the libraries' versions, which every worker must share."""
    return hashing.of_code(), hashing.versions()
