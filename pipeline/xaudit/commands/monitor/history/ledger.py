"""Stores what a run has added to each of its periods, and joins that to the earlier runs' rows.

For each period a run has two Parquet files. The *ledger* has a line for each row that is new or has
changed: its key, day, scores, label and weight, and the columns by which groups are compared. The
other file has the inputs of those of these rows that are in the period's sample. No id is stored.

The inputs are kept as privately as an audit keeps its rows. With `store_rows: false` all of them,
and otherwise the masked ones, are dealt out anew among the rows, so that only their distributions
are true. Such columns are *withheld*, and so is the label if the target is masked.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from xaudit.analysis.display import masks
from xaudit.checks.backtest.measure import Snapshot
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.identity import latest_of_each
from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.commands.monitor.reading.period_rows import Origin, PeriodRows, RowSample
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.core import arrays, seeds
from xaudit.core.records import Record
from xaudit.data.records import Feature
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.data.summaries.distribution import Distribution
from xaudit.runs.folder import RunFolder

FOLDER = "history/"
UNDATED = "undated-"  # This opens the name of a period whose rows have no dates.
_LEDGER = ".ledger.parquet"
_INPUTS = ".inputs.parquet"
_NOTES_KEY = b"xaudit"
_COLUMN = "column:"  # This opens the name under which one of the user's columns is stored.
_MATRICES = ("predictions", "logged")  # These are stored as `predictions:0` and so on.


class Notes(Record):
    """What a ledger says about its rows as a whole."""

    run_started: str
    origins: list[Origin]
    changed_columns: dict[str, Feature]  # the columns that have levels which the audit lacks


@dataclass(frozen=True)
class StoredPart:
    """One earlier run's rows of one period."""

    notes: Notes
    rows: PeriodRows


@dataclass(frozen=True)
class JoinedPeriod:
    """A period with the rows of this run and of the earlier ones."""

    rows: PeriodRows
    runs: int  # how many runs' ledgers it holds, including this one's; 0 if this one stores none
    files: dict[str, bytes]  # what this run stores of it, by file name
    rows_seen_before: int  # how many of this run's rows an earlier run had brought
    previous: Snapshot | None = None  # the period before it, if the grades' migration is followed


def name_of(period: PeriodRows, gathered: GatheredRows) -> str:
    """Return what a period's files are called in every run, such as "month-2027-03-01"."""
    if not gathered.has_dates:
        return f"{UNDATED}{period.digest:016x}"
    return f"{gathered.job.every}-{np.datetime64(int(period.start), 'D')}"


def start_of(name: str) -> float:
    """Return the `PeriodRows.start` of the period with this name."""
    if name.startswith(UNDATED):
        return 0
    return float(np.datetime64(name.partition("-")[2], "D").astype(int))


def digest_of(name: str) -> int:
    """Return the `PeriodRows.digest` of the period with this name, or 0 if it has dates."""
    return int(name.removeprefix(UNDATED), 16) if name.startswith(UNDATED) else 0


def names_in(run: RunFolder) -> list[str]:
    """Return the names of the periods of which a run has a ledger."""
    files = [file for file in run.manifest.hashes if file.endswith(_LEDGER)]
    return [file.removeprefix(FOLDER).removesuffix(_LEDGER) for file in files]


def read_values(run: RunFolder, name: str) -> tuple[Notes, RowValues]:
    """Return a run's ledger of a period, or raise a ConfigError if it is damaged."""
    ledger = _read_table(run, f"{name}{_LEDGER}")
    notes = Notes.model_validate_json(ledger.schema.metadata[_NOTES_KEY])
    stored = {column: ledger[column].to_numpy() for column in ledger.column_names}
    columns = {
        key.removeprefix(_COLUMN): stored.pop(key)
        for key in list(stored)
        if key.startswith(_COLUMN)
    }
    for matrix in _MATRICES:
        if keys := [key for key in stored if key.startswith(f"{matrix}:")]:
            stored[matrix] = np.column_stack([stored.pop(key) for key in keys])
    return notes, RowValues(**stored, columns=columns)


def _read_table(run: RunFolder, file: str) -> pa.Table:
    return pq.ParquetFile(io.BytesIO(run.read(FOLDER + file))).read(use_threads=False)


def read(run: RunFolder, name: str, job: ScoringJob) -> StoredPart:
    """Return a run's rows of a period, or raise a ConfigError if its files are damaged."""
    notes, values = read_values(run, name)
    inputs = _read_table(run, f"{name}{_INPUTS}")
    features = job.data.names
    X = np.full((len(inputs), len(features)), np.nan, order="F")
    for position, feature in enumerate(features):
        if _COLUMN + feature in inputs.column_names:
            X[:, position] = inputs[_COLUMN + feature].to_numpy()

    # A check that was added since may need a column that this run did not keep.
    not_kept = set(job.kept_columns) - values.columns.keys()
    origins = [
        origin.model_copy(
            update={"is_of_earlier_run": True, "withheld": sorted({*origin.withheld, *not_kept})}
        )
        for origin in notes.origins
    ]
    sample = RowSample(X, inputs["rank"].to_numpy(), inputs["position"].to_numpy())
    return StoredPart(notes, PeriodRows(start_of(name), 0, values, sample, origins))


def rows_in_turn(parts: Sequence[StoredPart], gathered: GatheredRows) -> list[PeriodRows]:
    """Return the rows of the parts that have any, with their levels numbered as this run's are."""
    for part in parts:
        for name, column in part.notes.changed_columns.items():
            gathered.adopt_levels(name, column, [part.rows])
    return [part.rows for part in parts if len(part.rows)]


def join(
    own: PeriodRows,
    parts: Sequence[StoredPart],
    audit: AuditedModel,
    gathered: GatheredRows,
    run_started: str,
) -> JoinedPeriod:
    """Return this run's rows of a period together with the earlier runs' `parts` of it."""
    if own.values.predictions is None:  # The model has failed, so there is nothing to keep.
        return JoinedPeriod(own, runs=0, files={}, rows_seen_before=0)
    earlier_rows = rows_in_turn(parts, gathered)
    writer = _Writer(audit, gathered, run_started)
    name = name_of(own, gathered)
    if not earlier_rows:
        return JoinedPeriod(own, len(parts) + 1, writer.files(name, own), rows_seen_before=0)

    earlier = latest_of_each(PeriodRows.concatenate(earlier_rows))
    joined = latest_of_each(PeriodRows.concatenate([earlier, own]))
    # All three are in the order of their keys.
    own_in_joined = joined.take(np.searchsorted(joined.values.keys, own.values.keys))
    match = np.minimum(np.searchsorted(earlier.values.keys, own.values.keys), len(earlier) - 1)
    was_seen = earlier.values.keys[match] == own.values.keys
    is_unchanged = was_seen & _are_equal(
        writer.storable(own_in_joined.values), earlier.values.take(match)
    )
    files = writer.files(name, own_in_joined.take(np.flatnonzero(~is_unchanged)))
    # A period that late labels have recalled holds rows that this run did not bring.
    is_recalled = np.array([origin.is_of_earlier_run for origin in own.origins])[own.values.origins]
    return JoinedPeriod(joined, len(parts) + 1, files, int(np.sum(was_seen & ~is_recalled)))


def _are_equal(now: RowValues, before: RowValues) -> np.ndarray:
    """Return for each row whether it had all its values before. Where it came from may differ."""
    before_by_name = dict(_as_columns(before))
    is_equal = np.ones(len(now), bool)
    for name, column in _as_columns(now):
        if name not in ("origins", "lines"):
            is_equal &= arrays.same(column, before_by_name.get(name, np.nan))
    return is_equal


def _as_columns(values: RowValues) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the content of each column of a ledger."""
    for name, array in values.arrays().items():
        if name in _MATRICES:
            yield from ((f"{name}:{position}", column) for position, column in enumerate(array.T))
        else:
            yield name, array
    for name, column in values.columns.items():
        yield _COLUMN + name, column


class _Writer:
    """Makes the files of a run's periods, without what the config keeps private."""

    def __init__(self, audit: AuditedModel, gathered: GatheredRows, run_started: str) -> None:
        self._audit = audit
        self._gathered = gathered
        self._run_started = run_started
        self._masked = masks.hidden(audit.config, audit.data)
        withheld = self._masked if audit.config.store_rows else audit.columns.keys()
        self._withheld = audit.columns.keys() & withheld

    def storable(self, values: RowValues) -> RowValues:
        """Return the values that may be stored beside a row's key."""
        data = self._audit.data
        columns = {
            name: column for name, column in values.columns.items() if name not in self._withheld
        }
        values = replace(values, columns=columns)
        if not self._masked.isdisjoint(
            [data.target, data.exposure, self._audit.config.data.weight]
        ):
            unknown = np.full_like(values.labels, np.nan)
            values = replace(values, labels=unknown, weights=None, exposure=None)
        if not self._masked.isdisjoint(self._audit.setup.logged):
            values = replace(values, logged=None)
        return values

    def files(self, name: str, rows: PeriodRows) -> dict[str, bytes]:
        """Return the two files that store these rows of the period `name`."""
        gathered = self._gathered
        notes = Notes(
            run_started=self._run_started,
            origins=[
                origin.model_copy(update={"withheld": sorted({*origin.withheld, *self._withheld})})
                for origin in rows.origins
            ],
            changed_columns={
                name: column
                for name, column in gathered.columns.items()
                if column.levels != self._audit.columns[name].levels
            },
        )
        ledger = pa.table(dict(_as_columns(self.storable(rows.values))))
        ledger = ledger.replace_schema_metadata({_NOTES_KEY: notes.model_dump_json()})
        return {
            f"{FOLDER}{name}{_LEDGER}": _as_parquet(ledger),
            f"{FOLDER}{name}{_INPUTS}": _as_parquet(self._inputs(rows.sample)),
        }

    def _inputs(self, sample: RowSample) -> pa.Table:
        """Return the table of the sampled rows' inputs."""
        inputs = self._gathered.job.inputs
        if len(sample.ranks) < MIN_ROWS and not self._withheld.isdisjoint(inputs):
            sample = sample.take(np.arange(0))  # Among so few rows, dealing would hide nothing.
        table = {"position": sample.positions, "rank": sample.ranks}
        for name in inputs:
            column = sample.X[:, self._audit.data.names.index(name)]
            if name in self._withheld and len(column):
                column = _dealt_anew(self._gathered.columns[name], column)
            table[_COLUMN + name] = column
        return pa.table(table)


def _dealt_anew(feature: Feature, column: np.ndarray) -> np.ndarray:
    """Return a column's values in an order that does not depend on which row had which.

    A number keeps only as many distinct values as an audit's summary of it would.
    """
    distribution = Distribution.of(column, np.ones(len(column)))
    if not feature.has_levels:
        distribution = distribution.thinned()
    counts = np.append(distribution.weights, distribution.missing).astype(int)
    rising = np.repeat(np.append(distribution.values, np.nan), counts)
    return seeds.generator(0, "dealt anew", feature.name).permutation(rising)


def _as_parquet(table: pa.Table) -> bytes:
    """Return a table as a Parquet file. Only the user's columns repeat enough for a dictionary."""
    repeating = [name for name in table.column_names if name.startswith(_COLUMN)]
    buffer = io.BytesIO()
    pq.write_table(
        table, buffer, compression="zstd", use_dictionary=repeating, write_statistics=False
    )
    return buffer.getvalue()
