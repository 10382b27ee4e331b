"""Loads an audit's data: from the configured files to typed, split rows and their summary.

`load` reads the files, the target and the weights, leaves out the rows that cannot be used, splits
the rest into parts, and then types the features. The split column is that by whose values rows are
split: a group, a time, or the id in a random split. Rows that share a value of it form a cluster.
"""

from dataclasses import dataclass, replace

import numpy as np

from xaudit.core import arrays, seeds
from xaudit.core.errors import DataError
from xaudit.data.columns import amounts, target
from xaudit.data.columns.composed_dates import composed_date
from xaudit.data.columns.target import Target
from xaudit.data.columns.typed import TypedColumn
from xaudit.data.parsing import spellings
from xaudit.data.preparing import identifiers
from xaudit.data.preparing.audit_files import AuditFiles
from xaudit.data.preparing.events import Events, find_events
from xaudit.data.preparing.features import choose_features
from xaudit.data.preparing.parts import assign_parts, check_parts, describe_parts
from xaudit.data.preparing.sources import read_sources
from xaudit.data.reading.arrow_values import PANDAS_INDEX
from xaudit.data.reading.table import TextTable
from xaudit.data.records import (
    Amounts,
    Association,
    DataSummary,
    Decision,
    Feature,
    LeftOut,
    Notation,
)
from xaudit.data.rows import TEST, TRAIN, UNLABELLED, VALIDATION, Rows
from xaudit.data.settings import ColumnNeeds, Data, Split
from xaudit.data.summaries import association, calendar, maturity

MIN_ROWS = 20
_SAMPLED_ROWS = 5000  # enough to find associations and calendar features
_LEAST_IDS_PER_ROW = 0.99  # A few rows may have been exported twice.
_LONGEST_ID = 100
_KEY_MULTIPLIER = np.uint64(1_000_003)  # a prime, by which the hashes of a row's cells are combined


@dataclass(frozen=True)
class _Outcomes:
    """The target and the weight of every row of the files."""

    target: Target  # With an exposure, its values are rates.
    weights: np.ndarray
    amounts: Amounts | None
    # For each reason to leave a row out: a mask of the rows to which it applies.
    unusable: dict[str, np.ndarray]


def load(
    options: Data,
    split: Split,
    seed: int,
    needs_validation: bool,
    needs: ColumnNeeds = ColumnNeeds(),
) -> tuple[DataSummary, Rows]:
    """Return the summary of the data and its rows, or raise DataError if it cannot be audited.

    `needs_validation` says whether some model is chosen on validation rows, which must then exist.
    """
    sources = read_sources(options, split, needs)
    table = sources.table
    is_unlabelled = sources.part_of_row == UNLABELLED
    time_columns = [options.date, split.column if split.method == "time" else None]
    reader = AuditFiles(sources.files, table, options, time_columns)
    composed = {name: composed_date(name, parts, reader) for name, parts in options.dates.items()}

    outcomes = _read_outcomes(reader, is_unlabelled)
    split_column = _read_split_column(split, reader, composed)
    is_kept, left_out = _find_usable_rows(outcomes, split_column, table, is_unlabelled)
    if options.outcome_window:
        dates = _read_times(reader, composed, split_column if split.method == "time" else None, [])
        is_immature = _is_immature(options, dates, is_kept & ~is_unlabelled)
        reason = (
            "a label that is not final yet, given the data.outcome_window of "
            f"{options.outcome_window}"
        )
        for entry in table.as_left_out(is_immature, reason):
            left_out.append(entry.model_copy(update={"is_intended": True}))
        is_kept &= ~is_immature
    is_labelled = is_kept & ~is_unlabelled
    if is_labelled.sum() < MIN_ROWS:
        raise DataError(f"The data has {is_labelled.sum()} usable rows; an audit needs {MIN_ROWS}.")

    labels = outcomes.target
    lacks_validation = needs_validation and options.validation is None
    part = assign_parts(
        sources.part_of_row, is_labelled, labels, split_column, split, lacks_validation, seed
    )
    check_parts(part, is_labelled, labels, split, needs_validation)
    is_training = is_labelled & (part == TRAIN)
    if not is_training.any():  # No model is trained, so all rows are test rows.
        is_training = is_labelled
    labels = target.with_positive_last(labels, options.positive, is_training)

    roles = sources.roles | {options.target: labels.note}
    inputs, notes = choose_features(reader, composed, roles, needs)
    extras = _read_extras(reader, composed, needs)
    split_times = split_column if split.method == "time" else None
    times = _read_times(reader, composed, split_times, inputs)
    if times and times.feature.name not in _names(inputs + extras):
        extras.append(times)

    events = None
    if split.method == "random" and split.test < 1:
        events = _find_events(reader, inputs, times, labels, is_labelled & (part != TEST), needs)

    rows = Rows(
        X=_matrix(inputs, is_kept),
        y=labels.y[is_kept],
        weights=np.where(is_labelled, outcomes.weights, 1.0)[is_kept],
        clusters=_clusters(split_column, is_labelled)[is_kept],
        part=part[is_kept],
        lines=table.lines[is_kept],
        ids=_ids(table, options.id)[is_kept],
        keys=_keys(table, options.id)[is_kept],
        extras=_matrix(extras, is_kept),
        events=events.event_of_row[is_kept] if events else np.zeros(is_kept.sum(), np.int8),
    )
    features = [_with_missing_counted(typed, is_labelled) for typed in inputs]
    feature_names = _names(inputs)
    summary = DataSummary(
        task=labels.task,
        target=options.target,
        classes=labels.classes,
        amounts=outcomes.amounts,
        features={feature.name: feature for feature in features},
        rows=int(is_labelled.sum()),
        files=table.files,
        split_method=split.method,
        split_column=split_column.feature.name if split_column else None,
        weight_column=options.weight,
        parts=describe_parts(rows, len(labels.classes), _only_rows(split_times, is_kept)),
        decisions=[
            Decision(column=name, used=name in feature_names, text=note)
            for name, note in notes.items()
        ],
        left_out=left_out,
        associations=_associations(rows, features, seed),
        calendar=_calendar_features(rows, features, _only_rows(times, is_kept), options, seed),
        date_column=times.feature.name if times else None,
        id_column=options.id,
        event_column=events.column if events else None,
        has_unique_ids=_has_unique_ids(table, options.id),
        extras={typed.feature.name: typed.feature for typed in extras},
        notations=_notations_to_store(reader, split, _names(inputs + extras)),
        id_like=_kept_though_like_ids(inputs, options, needs),
    )
    return summary, rows


def _read_outcomes(reader: AuditFiles, is_unlabelled: np.ndarray) -> _Outcomes:
    """Return the target and the weights. With an exposure, the target becomes a rate."""
    options = reader.options
    task = "regression" if options.of_amounts else options.task
    kind = "numeric" if task == "regression" else options.types.get(options.target)
    labels = target.read(reader.read(options.target, kind), task)
    weights = _read_weights(reader)
    unusable = {f"no value for the target {options.target}": np.isnan(labels.y)}
    if options.weight:
        unusable[f"a missing or zero weight in {options.weight}"] = ~(weights > 0)
    if not options.of_amounts:
        return _Outcomes(labels, weights, None, unusable)

    description, exposure = amounts.read(labels.y, options, reader, ~is_unlabelled)
    unusable[f"no value for the exposure {options.exposure}"] = np.isnan(exposure)
    exposure = np.where(is_unlabelled, 1, exposure)
    rates = replace(labels, y=labels.y / exposure, note=amounts.note(description))
    return _Outcomes(rates, weights * exposure, description, unusable)


def _read_weights(reader: AuditFiles) -> np.ndarray:
    """Return each row's weight, which is 1 without `data.weight`."""
    column = reader.options.weight
    if column is None:
        return np.ones(len(reader.table.lines))
    weights = reader.read(column, "numeric").values
    if (weights < 0).any():
        place = reader.table.place(int(np.argmax(weights < 0)))
        raise DataError(f"{place}, column {column!r}: a weight cannot be negative.")
    return weights


def _read_split_column(
    split: Split, reader: AuditFiles, composed: dict[str, TypedColumn]
) -> TypedColumn | None:
    """Return the column by whose values the rows are split, or None if they go one by one."""
    options = reader.options
    name = options.id if split.method == "random" else split.column
    if name is None:
        return None
    if name in composed:
        return composed[name]
    if split.method != "time":
        # Groups and ids are read as text, since their inferred kind could change as the file grows.
        return reader.read(name, options.types.get(name, "categorical"))
    times = reader.read(name, options.types.get(name))
    if times.feature.has_levels:
        raise DataError(
            f"split.column: {name!r} holds text such as {times.feature.levels[:1]}, so it has no "
            "order in time. Use a date or a number, or build a date under data.dates."
        )
    return times


def _find_usable_rows(
    outcomes: _Outcomes,
    split_column: TypedColumn | None,
    table: TextTable,
    is_unlabelled: np.ndarray,
) -> tuple[np.ndarray, list[LeftOut]]:
    """Return a mask of the rows to keep, and the record of the others, each with its first reason.

    The rows of the unlabelled file are all kept, since they need only their features.
    """
    unusable = dict(outcomes.unusable)
    if split_column:
        reason = f"no value for {split_column.feature.name}, which decides the split"
        unusable[reason] = np.isnan(split_column.values)
    is_kept = np.ones(len(table.lines), bool)
    left_out = list(table.left_out)
    for reason, applies in unusable.items():
        is_dropped = is_kept & applies & ~is_unlabelled
        left_out += table.as_left_out(is_dropped, reason)
        is_kept &= ~is_dropped
    return is_kept, left_out


def _is_immature(options: Data, dates: TypedColumn | None, is_labelled: np.ndarray) -> np.ndarray:
    """Return a mask of the labelled rows that are younger than `data.outcome_window`."""
    if dates is None or dates.feature.kind != "date":
        raise DataError("data.outcome_window: name the column that dates the rows under data.date.")
    assert options.outcome_window is not None
    as_of = maturity.day_of_labels(options.as_of, dates.values[is_labelled])
    return is_labelled & maturity.is_immature(dates.values, options.outcome_window, as_of)


def _read_extras(
    reader: AuditFiles, composed: dict[str, TypedColumn], needs: ColumnNeeds
) -> list[TypedColumn]:
    """Return the columns to keep beside the features: those asked for, scores and exposure."""
    options = reader.options
    extras = {}
    for name in needs.extras:
        extras[name] = composed.get(name) or reader.read(name, options.types.get(name))
    for numeric_column in (*needs.scores, *needs.forecasts, options.exposure):
        if numeric_column and numeric_column not in extras:
            extras[numeric_column] = reader.read(numeric_column, "numeric")
    return list(extras.values())


def _read_times(
    reader: AuditFiles,
    composed: dict[str, TypedColumn],
    split_times: TypedColumn | None,
    inputs: list[TypedColumn],
) -> TypedColumn | None:
    """Return when each row happened: `data.date`, or else the times of the split, or else None."""
    name = reader.options.date
    times = split_times
    if name is not None:
        times = composed.get(name) or reader.read(name, "date")
        if np.isnan(times.values).all():
            raise DataError(f"data.date: the column {name!r} is empty.")
    if times is None:
        return None
    # A loaded model may take the same column with other values, such as in UTC. The times then get
    # a name of their own.
    for typed in inputs:
        is_same_column = typed.feature.name == times.feature.name
        if is_same_column and not arrays.same(typed.values, times.values).all():
            return times.with_feature(name=f"{times.feature.name} (as written)")
    return times


def _find_events(
    reader: AuditFiles,
    inputs: list[TypedColumn],
    times: TypedColumn | None,
    labels: Target,
    is_used: np.ndarray,
    needs: ColumnNeeds,
) -> Events | None:
    """Return the column that is likeliest to mark events, going by the rows in `is_used`."""
    options = reader.options
    # A random split keeps the rows of one id together already.
    excluded = {options.target, options.id, options.weight, options.exposure, PANDAS_INDEX}
    excluded.update(needs.scores, needs.forecasts)
    outcomes = labels.y[:, None]
    if labels.classes:
        outcomes = (outcomes == np.arange(len(labels.classes))).astype(np.float32)
    typed_columns = [*inputs, times] if times else inputs
    return find_events(reader.table, typed_columns, excluded, outcomes, is_used)


def _has_unique_ids(table: TextTable, id_column: str | None) -> bool:
    """Return whether nearly every row has an id of its own. That is so too without any ids."""
    if id_column is None:
        return True
    return len(table.columns[id_column].texts) >= _LEAST_IDS_PER_ROW * len(table.lines)


def _names(columns: list[TypedColumn]) -> set[str]:
    return {typed.feature.name for typed in columns}


def _with_missing_counted(typed: TypedColumn, is_labelled: np.ndarray) -> Feature:
    """Return the column's feature, with only the labelled rows in its count of missing values."""
    missing = int(np.count_nonzero(np.isnan(typed.values) & is_labelled))
    return typed.feature.model_copy(update={"missing": missing})


def _only_rows(typed: TypedColumn | None, mask: np.ndarray) -> TypedColumn | None:
    """Return the column with only the rows in the mask, or None if there is no column."""
    return None if typed is None else replace(typed, values=typed.values[mask])


def _matrix(columns: list[TypedColumn], is_kept: np.ndarray) -> np.ndarray:
    """Return the kept rows of the columns as [row, column], stored column by column."""
    X = np.empty((int(is_kept.sum()), len(columns)), order="F")
    kept_rows = slice(None) if is_kept.all() else is_kept  # A slice spares a copy of each column.
    for position, typed in enumerate(columns):
        X[:, position] = typed.values[kept_rows]
    return X


def _clusters(split_column: TypedColumn | None, is_labelled: np.ndarray) -> np.ndarray:
    """Return each row's cluster, numbered in the order of the split column's values.

    The times of one day are one cluster. An unlabelled row is a cluster of its own.
    """
    positions = np.arange(len(is_labelled))
    if split_column is None:
        return positions
    values = split_column.values
    if split_column.feature.kind == "date":
        values = np.floor(values)
    _, clusters = np.unique(values, return_inverse=True)
    beyond_all_clusters = positions + len(positions)
    return np.where(is_labelled, clusters, beyond_all_clusters)


def _ids(table: TextTable, id_column: str | None) -> np.ndarray:
    """Return each row's id, or else its index in a data frame, or else an empty text."""
    cells = table.columns.get(id_column or PANDAS_INDEX)
    if cells is None:
        return np.full(len(table.lines), "")
    return np.array([text[:_LONGEST_ID] for text in cells.texts.to_pylist()])[cells.codes]


def _keys(table: TextTable, id_column: str | None) -> np.ndarray:
    """Return a hash of each row's id, or else of its cells, by which another run can find it."""
    names = {id_column} if id_column else set(table.columns)
    keys = np.zeros(len(table.lines), np.uint64)
    for name in sorted(names - {PANDAS_INDEX}):
        keys *= _KEY_MULTIPLIER
        keys += table.columns[name].hashes()
    return keys


def _associations(rows: Rows, features: list[Feature], seed: int) -> list[Association]:
    """Return the strong associations among the rows that models learn from, or else the test's."""
    parts = [TRAIN, VALIDATION] if TRAIN in rows.part else [VALIDATION, TEST]
    candidates = np.flatnonzero(np.isin(rows.part, parts))
    sampled = candidates[seeds.sample(len(candidates), _SAMPLED_ROWS, seed, "association")]
    return association.strongest(rows.take(sampled).X, features)


def _calendar_features(
    rows: Rows, features: list[Feature], times: TypedColumn | None, options: Data, seed: int
) -> list[str]:
    """Return the names of the features that only tell the time. `times` is each row's time."""
    if times is None:
        # A test file of its own usually holds later rows, so its dates are expected to differ.
        if options.test:
            return [feature.name for feature in features if feature.kind == "date"]
        return []
    candidates = np.flatnonzero((rows.part != UNLABELLED) & ~np.isnan(times.values))
    sampled = candidates[seeds.sample(len(candidates), _SAMPLED_ROWS, seed, "calendar")]
    return calendar.features(rows.take(sampled).X, features, times.feature, times.values[sampled])


def _notations_to_store(reader: AuditFiles, split: Split, kept: set[str]) -> dict[str, Notation]:
    """Return the notations of the `kept` columns, and of the others that later files may hold."""
    options = reader.options
    needed = {*kept, options.target, options.weight}
    for parts in options.dates.values():
        needed.update(parts)
    notations = {name: notation for name, notation in reader.notations.items() if name in needed}
    # Of ids and groups only the width is stored, since their value labels could be people's names.
    for name in (options.id, split.column):
        if name and name not in notations and name in reader.table.columns:
            codes = [text for text in reader.table.columns[name].texts.to_pylist() if text]
            notations[name] = Notation(kind="categorical", code_width=spellings.code_width(codes))
    return notations


def _kept_though_like_ids(
    inputs: list[TypedColumn], options: Data, needs: ColumnNeeds
) -> list[str]:
    """Return the features that look like ids, but that the config or a loaded model asks for."""
    asked_for = {*options.types, *needs.named}
    return [
        typed.feature.name
        for typed in inputs
        if typed.feature.name in asked_for and identifiers.sign_of_id(typed)
    ]
