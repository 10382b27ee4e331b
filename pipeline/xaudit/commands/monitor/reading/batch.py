"""Types and scores one batch of new rows, and divides it by period. This runs on any worker.

A batch is read without knowing the others. So it numbers the levels that the audit lacks in its own
way, and reports them. `gathering` then brings all batches to the same numbers.
"""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xaudit.commands.monitor.reading import identity, predicting
from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.commands.monitor.reading.period_rows import Origin, PeriodRows, RowSample
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.core import arrays
from xaudit.core.errors import DataError, ModelChanged, in_one_line
from xaudit.core.records import Record
from xaudit.core.store.cache import Arrays, pack
from xaudit.data.columns import amounts
from xaudit.data.derived import Derivations
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.reading import totals
from xaudit.data.reading.table import ArrowRows, TextTable
from xaudit.data.records import DataSummary, Feature
from xaudit.data.summaries import maturity, periods

STORED_ROWS = 100_000  # A run stores the predictions of its first rows, up to this number.


class BatchNotes(Record):
    """What was noticed while a batch was read."""

    file: str
    has_dates: bool
    changed_columns: dict[str, Feature]  # the columns that have new levels or another unit
    absent_columns: list[str]
    left_out: dict[str, list[int]]  # the lines of the rows that could not be used, by reason
    failure: str | None  # the model's error, if it could not score the batch


@dataclass(frozen=True)
class BatchRows:
    """What is kept of a batch's rows."""

    periods: list[PeriodRows]
    # These two are in the file's order, and are None if the run stores none of these rows.
    keys: np.ndarray | None  # a hash of each row's id, or else of its inputs
    predictions: np.ndarray | None  # [row, output]


def score_batch(
    job: ScoringJob, table: TextTable | ArrowRows, rows_before: int
) -> tuple[BatchNotes, Arrays]:
    """Return the notes on a batch and its packed rows. Earlier batches had `rows_before` rows.

    Workers can return only a record and arrays, so `unpack_batch` restores the rows.
    """
    left_out: dict[str, list[int]] = {}
    if isinstance(table, TextTable):
        table = totals.leave_out(table, job.data.target)
        for entry in table.left_out:
            left_out.setdefault(entry.reason, []).extend(entry.lines)
    column_names = _columns_to_read(job)
    reader = LaterFileReader(table, job.options, column_names, job.data.notations)
    batch = _read(job, reader)

    is_usable = np.ones(len(reader.lines), bool)
    for reason, is_unusable in _unusable_rows(job, batch).items():
        if is_unusable.any():
            left_out[reason] = reader.lines[is_unusable].tolist()
            is_usable &= ~is_unusable
    if not is_usable.all():
        batch = batch.take(is_usable)

    predictions, failure = _try_to_predict(job, batch)
    batch = replace(batch, values=replace(batch.values, predictions=predictions))
    hashes = _hash_inputs(job, batch)
    ids = None
    if job.options.id and reader.has(job.options.id):
        ids = reader.identifiers(job.options.id).take(is_usable)
    absent_columns = [name for name in column_names if not reader.has(name)]
    origin = Origin(
        file=reader.file,
        absent=absent_columns,
        new_units=_new_units(job, batch),
        withheld=[name for name in job.kept_columns if name in absent_columns],
    )
    batch = replace(batch, values=identity.with_keys(job, batch.values, hashes, ids))

    notes = BatchNotes(
        file=reader.file,
        has_dates=batch.times is not None,
        changed_columns=batch.changed_columns,
        absent_columns=absent_columns,
        left_out=left_out,
        failure=failure,
    )
    is_stored = predictions is not None and rows_before < STORED_ROWS
    rows = BatchRows(
        periods=_divide_by_period(job, batch, hashes, origin),
        keys=(hashes if ids is None else ids.hashes()) if is_stored else None,
        predictions=predictions if is_stored else None,
    )
    return notes, {"rows": pack(pickle.dumps(rows, pickle.HIGHEST_PROTOCOL))}


def unpack_batch(entry: Arrays) -> tuple[BatchNotes, BatchRows]:
    """Return what `score_batch` made, from the entry in which a worker sends it back."""
    notes = BatchNotes.model_validate_json(entry["record"].tobytes())
    return notes, pickle.loads(entry["rows"].data)


@dataclass(frozen=True)
class _TypedBatch:
    """A batch's rows as numbers."""

    data: DataSummary  # the audit's description, with the features' new levels and units
    changed_columns: dict[str, Feature]  # the columns that differ from the audit's description
    X: np.ndarray  # [row, feature]; NaN for the features that were not read
    values: RowValues
    times: np.ndarray | None  # days since 1970; None if the file has no dates
    given_scores: np.ndarray | None  # [row, column], if the audit was of scores and not of a model

    def take(self, is_kept: np.ndarray) -> "_TypedBatch":
        """Return the batch with only the rows that the mask marks."""
        return replace(
            self,
            X=np.asfortranarray(self.X[is_kept]),
            values=self.values.take(is_kept),
            times=None if self.times is None else self.times[is_kept],
            given_scores=None if self.given_scores is None else self.given_scores[is_kept],
        )


def _described_columns(job: ScoringJob) -> dict[str, Feature]:
    """Return the inputs and the kept columns by name, except for those that are derived."""
    all_columns = job.data.extras | job.data.features
    columns = {name: all_columns[name] for name in [*job.inputs, *job.kept_columns]}
    return {name: column for name, column in columns.items() if not column.formula}


def _columns_to_read(job: ScoringJob) -> list[str]:
    """Return the names of all columns that monitoring reads. A file may lack some of them."""
    data = job.data
    columns_with_a_role = [
        data.target,
        job.options.weight,
        data.exposure,
        job.date_column,
        data.split_column,
        job.options.id,
    ]
    return [
        *_described_columns(job),
        *job.score_columns,
        *job.logged_columns,
        *filter(None, columns_with_a_role),
    ]


def _read(job: ScoringJob, reader: LaterFileReader) -> _TypedBatch:
    """Return a batch's rows as numbers. An input that the file lacks is missing in every row."""
    data = job.data
    _require_something_to_score(job, reader)
    X = np.full((len(reader.lines), len(data.names)), np.nan, order="F")
    changed_columns = {}
    kept_columns = {}
    for name, in_audit in _described_columns(job).items():
        if not reader.has(name):
            continue
        in_batch, column = reader.read(in_audit)
        if in_batch != in_audit:
            changed_columns[name] = in_batch
        if name in data.features:
            X[:, data.names.index(name)] = column
        if name in job.kept_columns:
            kept_columns[name] = column

    batch_data = data.with_features(
        {name: column for name, column in changed_columns.items() if name in data.features}
    )
    X = Derivations(batch_data).refresh(X)
    for position, feature in enumerate(data.columns):
        if feature.formula and feature.name in job.kept_columns:
            kept_columns[feature.name] = X[:, position]

    weights = _optional_numbers(reader, job.options.weight)
    exposure = _optional_numbers(reader, data.exposure)
    times = None
    if job.date_column and reader.has(job.date_column):
        times = reader.times(job.date_column)
    given_scores = _numbers(reader, job.score_columns) if job.score_columns else None
    no_keys = np.zeros(len(X), np.uint64)  # They are made once the rows have been scored.
    values = RowValues(
        keys=no_keys,
        contents=no_keys,
        has_id=np.zeros(len(X), bool),
        days=np.zeros(len(X), np.float32) if times is None else np.floor(times).astype(np.float32),
        origins=np.zeros(len(X), np.int32),
        labels=labels_of(data, reader, exposure),
        weights=weights,
        exposure=exposure,
        clusters=_clusters(data, reader, times),
        logged=_logged_scores(reader, job.logged_columns) if job.logged_columns else None,
        lines=np.asarray(reader.lines) if job.logged_columns else None,
        columns=kept_columns,
    )
    return _TypedBatch(batch_data, changed_columns, X, values, times, given_scores)


def _require_something_to_score(job: ScoringJob, reader: LaterFileReader) -> None:
    """Raise a DataError if the file lacks a column of scores, or has none of the model's inputs."""
    for name in job.score_columns:
        if not reader.has(name):
            raise DataError(f"{reader.file} has no column {name!r}.")
    if not job.score_columns and not any(reader.has(name) for name in job.inputs):
        raise DataError(f"{reader.file} has no column {job.inputs[0]!r}.")


def _numbers(reader: LaterFileReader, names: list[str]) -> np.ndarray:
    """Return these numeric columns as [row, name]."""
    return np.column_stack([reader.numbers(name) for name in names])


def _optional_numbers(reader: LaterFileReader, name: str | None) -> np.ndarray | None:
    """Return a numeric column, or None if no column is named or the file lacks it."""
    return reader.numbers(name) if name and reader.has(name) else None


def _logged_scores(reader: LaterFileReader, names: list[str]) -> np.ndarray:
    """Return the scores [row, name] that production logged, or all NaN if a column is absent."""
    if all(reader.has(name) for name in names):
        return _numbers(reader, names)
    return np.full((len(reader.lines), len(names)), np.nan)


def _clusters(
    data: DataSummary, reader: LaterFileReader, times: np.ndarray | None
) -> np.ndarray | None:
    """Return a hash of each row's group or day if the audit was split by those, or else None.

    As in the audit, the rows of one cluster are then not taken to be independent.
    """
    if data.split_method == "group" and reader.has(str(data.split_column)):
        return reader.identifiers(str(data.split_column)).hashes()
    if data.split_method == "time" and times is not None:
        return arrays.hash_rows([np.floor(times)])
    return None


def labels_of(
    data: DataSummary, reader: LaterFileReader, exposure: np.ndarray | None
) -> np.ndarray:
    """Return each row's class or its target per unit of exposure, with NaN where it is unknown."""
    lacks_exposure = bool(data.exposure) and exposure is None
    if not reader.has(data.target) or lacks_exposure:
        return np.full(len(reader.lines), np.nan, np.float32)
    if data.classes:
        return reader.classes(data.target, data.classes).astype(np.float32)
    targets = reader.numbers(data.target)
    if data.amounts:
        is_labelled = ~np.isnan(targets)
        amounts.check(targets, exposure, data.target, data.amounts, reader.place, is_labelled)
    return targets if exposure is None else targets / exposure


def _unusable_rows(job: ScoringJob, batch: _TypedBatch) -> dict[str, np.ndarray]:
    """Return a mask of the rows that must be left out for each reason, by that reason in words."""
    masks = {}
    if batch.values.weights is not None:
        masks[f"a missing or zero weight in {job.options.weight}"] = ~(batch.values.weights > 0)
    if batch.times is not None:
        masks[f"no value for {job.date_column}"] = np.isnan(batch.times)
        is_placeholder = maturity.is_placeholder(batch.times, job.today)
        masks[f"a placeholder such as 9999-12-31 in {job.date_column}"] = is_placeholder
    if batch.given_scores is not None:
        masks["no score"] = np.isnan(batch.given_scores).any(axis=1)
    return masks


def _try_to_predict(job: ScoringJob, batch: _TypedBatch) -> tuple[np.ndarray | None, str | None]:
    """Return the predictions [row, output] and None, or else None and the model's error.

    Monitoring goes on without predictions, since the inputs may show why the model refused them.
    """
    try:
        if batch.given_scores is not None:
            return job.open_model(job.data).to_predictions(batch.given_scores), None
        return predicting.predict(job, batch.data, batch.X), None
    except ModelChanged:
        raise
    except Exception as error:  # A loaded model may raise anything.
        return None, in_one_line(error)


def _new_units(job: ScoringJob, batch: _TypedBatch) -> dict[str, str]:
    """Return the unit that the batch writes, for each input whose unit is not the audit's."""
    return {
        name: column.unit
        for name, column in batch.changed_columns.items()
        if name in job.inputs and column.unit != job.data.features[name].unit
    }


def _hash_inputs(job: ScoringJob, batch: _TypedBatch) -> np.ndarray:
    """Return a hash of each row's inputs, and of its given scores.

    A later run must get the same hash for the same row. So a feature that was read only for some
    check counts as missing, and all new levels count as one, since their codes vary by batch.
    """
    columns = []
    for feature, column in zip(job.data.columns, batch.X.T):
        if not set(job.inputs).issuperset(feature.made_of or [feature.name]):
            column = np.full(len(column), np.nan)
        if feature.has_levels:
            # New levels have codes from `len(feature.levels)` up. `fmin` also gives NaN that code.
            column = np.fmin(column, len(feature.levels))
        columns.append(column)
    if job.score_columns and batch.values.predictions is not None:
        columns.extend(batch.values.predictions.T)
    return arrays.hash_rows(columns)


def _divide_by_period(
    job: ScoringJob, batch: _TypedBatch, hashes: np.ndarray, origin: Origin
) -> list[PeriodRows]:
    """Return the batch's rows by period. Rows without dates are one period, which starts at 0."""
    start_of_row = np.zeros(len(batch.X))
    if batch.times is not None:
        start_of_row = periods.starts(batch.times, job.every)
    ranks = identity.ranks_of(batch.values)
    by_period = []
    for start, members in pd.Series(start_of_row).groupby(start_of_row).indices.items():
        sample = RowSample(
            arrays.take_rows(batch.X, members), ranks[members], np.arange(len(members))
        )
        period = PeriodRows(
            start=start,
            digest=int(hashes[members].sum()),
            values=batch.values.take(members),
            sample=sample.cut_to_size(),
            origins=[origin],
        )
        by_period.append(period)
    return by_period
