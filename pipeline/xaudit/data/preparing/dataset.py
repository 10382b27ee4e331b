"""From the configured files to typed, split rows and the record of how they came about."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from xaudit.core import arrays, seeds
from xaudit.core.errors import DataError, NoRows
from xaudit.data.columns import amounts, as_read, target
from xaudit.data.columns.column_typer import Typed
from xaudit.data.columns.composed_dates import composed_date
from xaudit.data.parsing import spellings
from xaudit.data.preparing import features, identifiers, split
from xaudit.data.preparing.audit_files import AuditFiles
from xaudit.data.reading import files, totals
from xaudit.data.reading.table import PANDAS_INDEX, TextTable, is_nested, stack
from xaudit.data.records import DataSummary, Decision, Feature, LeftOut, Notation, Part
from xaudit.data.rows import PARTS, TEST, TRAIN, UNLABELLED, VALIDATION, Rows
from xaudit.data.settings import ColumnNeeds, Data, Split
from xaudit.data.summaries import association, calendar

MIN_ROWS = 20
_ASSOCIATION_ROWS = 5000


def load(
    options: Data,
    how: Split,
    seed: int,
    needs_validation: bool,
    wanted: ColumnNeeds = ColumnNeeds(),
) -> tuple[DataSummary, Rows]:
    by_part, table, notes = _read(options, how, wanted)
    tables = [rows for of_part in by_part.values() for rows in of_part]
    clocks = [options.date, how.column if how.method == "time" else None]
    typist = AuditFiles(tables, table, options, clocks)
    codes = np.array([PARTS[name] for name in by_part for _ in by_part[name]], np.int8)
    part = np.repeat(codes, [len(one.lines) for one in tables])
    made = {name: composed_date(name, of, typist) for name, of in options.dates.items()}

    task = "regression" if options.of_amounts else options.task
    kind = "numeric" if task == "regression" else options.types.get(options.target)
    labels = target.read(typist.read(options.target, kind), task)
    weights, described = _weights(options.weight, typist), None
    key = _split_key(options, how, typist, made)
    usable = {f"no value for the target {options.target}": ~np.isnan(labels.y)}
    if options.weight:
        usable[f"a missing or zero weight in {options.weight}"] = weights > 0
    if options.of_amounts:
        described, exposure = amounts.read(labels.y, options, typist, part != UNLABELLED)
        usable[f"no value for the exposure {options.exposure}"] = ~np.isnan(exposure)
        exposure = np.where(part == UNLABELLED, 1, exposure)
        labels = replace(labels, y=labels.y / exposure, note=amounts.note(described))
        weights = weights * exposure
    if key:
        usable[f"no value for {key.feature.name}, which decides the split"] = ~np.isnan(key.values)
    keep, left_out = _leave_out(usable, table, part == UNLABELLED)
    labelled = keep & (part != UNLABELLED)
    if labelled.sum() < MIN_ROWS:
        raise DataError(f"The data has {labelled.sum()} usable rows; an audit needs {MIN_ROWS}.")

    strata = labels.y if labels.classes else np.zeros(len(part))
    if how.test == 1 and how.method != "given":
        part[labelled] = TEST
    elif how.method != "given":
        part[labelled] = _assign(how, key, strata, labelled, seed)
    elif options.validation is None and needs_validation:
        pool = labelled & (part == TRAIN)
        part[pool] = split.at_random(strata[pool], 0, how.validation, seed)
    _check_parts(part[labelled], labels, labelled, how, needs_validation)
    deciding = labelled & (part == TRAIN) if TRAIN in part[labelled] else labelled
    labels = target.with_positive_last(labels, options.positive, deciding)

    notes[options.target] = labels.note
    chosen = _features(options, typist, made, notes, wanted)
    aside = [made.get(name) or typist.read(name, options.types.get(name)) for name in wanted.extras]
    numbers = dict.fromkeys(filter(None, [*wanted.scores, options.exposure]))
    aside += [typist.read(name, "numeric") for name in numbers if name not in wanted.extras]
    clock = _clock(options, key if how.method == "time" else None, typist, made)
    clock = clock and _apart_from_the_features(clock, chosen)
    if clock and clock.feature.name not in (typed.feature.name for typed in (*chosen, *aside)):
        aside.append(clock)
    rows = Rows(
        X=_matrix([typed.values for typed in chosen], keep),
        y=labels.y[keep],
        weights=np.where(labelled, weights, 1.0)[keep],
        clusters=_units(key, labelled)[keep],
        part=part[keep],
        lines=table.lines[keep],
        ids=_ids(options.id or PANDAS_INDEX, table)[keep],
        keys=_keys(table, [options.id] if options.id else list(table.columns))[keep],
        extras=_matrix([typed.values for typed in aside], keep),
    )
    columns = [
        typed.feature.model_copy(
            update={"missing": int(np.count_nonzero(np.isnan(typed.values) & labelled))}
        )
        for typed in chosen
    ]
    fitted = np.flatnonzero(rows.part <= (VALIDATION if TRAIN in rows.part else TEST))
    sampled = fitted[seeds.sample(len(fitted), _ASSOCIATION_ROWS, seed, "association")]
    times = (key.feature, key.values[keep]) if key and how.method == "time" else None
    timed = [feature.name for feature in columns if feature.kind == "date" and options.test]
    if clock:
        when = clock.values[keep]
        dated = np.flatnonzero((rows.part != UNLABELLED) & ~np.isnan(when))
        dated = dated[seeds.sample(len(dated), _ASSOCIATION_ROWS, seed, "calendar")]
        timed = calendar.features(rows.take(dated).X, columns, clock.feature, when[dated])
    used = {feature.name for feature in columns}
    summary = DataSummary(
        task=labels.task,
        target=options.target,
        classes=labels.classes,
        amounts=described,
        features={feature.name: feature for feature in columns},
        rows=int(labelled.sum()),
        files=table.files,
        split_method=how.method,
        split_column=key.feature.name if key else None,
        weight_column=options.weight,
        parts=describe_parts(rows, len(labels.classes), times),
        decisions=[Decision(column=n, used=n in used, text=text) for n, text in notes.items()],
        left_out=left_out,
        associations=association.strongest(rows.take(sampled).X, columns),
        calendar=timed,
        date_column=clock.feature.name if clock else None,
        id_column=options.id,
        extras={typed.feature.name: typed.feature for typed in aside},
        notations=_notations(typist, options, how, used | {typed.feature.name for typed in aside}),
        id_like=[
            typed.feature.name
            for typed in chosen
            if typed.feature.name in (*options.types, *wanted.named)
            and identifiers.sign_of_id(typed)
        ],
    )
    return summary, rows


def _read(
    options: Data, how: Split, wanted: ColumnNeeds
) -> tuple[dict[str, list[TextTable]], TextTable, dict[str, str]]:
    """Return each part's tables, all of them stacked, and a note for each column with a role."""
    tables = {part: _tables_at(path, options) for part, path in options.files.items()}
    first = tables["train"][0]
    roles: dict[str | None, str] = {
        PANDAS_INDEX: "Not a feature: it is the data frame's index.",
        options.id: "Not a feature: it names the rows.",
        options.weight: "Not a feature: it weights the rows.",
        options.date: "Not a feature: it dates the rows.",
        how.column: "Not a feature: it decides the split.",
    }
    roles = {name: role for name, role in roles.items() if name not in wanted.named}
    roles = dict.fromkeys(options.drop, "Not a feature: listed under data.drop.") | roles
    nested = [one.name for one in first.schema or () if is_nested(one.type)]
    for name in set(nested) & {options.target, *wanted.named}:
        raise DataError(f"The column {name!r} holds lists or records. Make plain columns of it.")
    roles = dict.fromkeys(nested, "Not a feature: it holds lists or records.") | roles
    roles |= dict.fromkeys(wanted.scores, "Not a feature: it holds a model's scores.")
    if options.exposure in wanted.named:
        raise DataError(
            f"A loaded model takes the exposure {options.exposure!r} as an input, so it does not "
            "predict a rate. Audit it through a `function` that sets that input to 1."
        )
    roles[options.exposure] = "Not a feature: it is the exposure."
    names = list(first.columns)
    unneeded = {options.target, *filter(None, roles)}
    optional = [
        unneeded if part == "unlabelled" else {*options.drop, *wanted.scores}
        for part in tables
        for _ in tables[part]
    ]
    stacked = stack([table for part in tables for table in tables[part]], names, optional)
    return tables, stacked, {name: roles.get(name, "") for name in [*names, *options.dates]}


def _tables_at(path: Path, options: Data) -> list[TextTable]:
    """Return the rows of a file or folder without their totals, in a table for each format."""
    tables = files.read_alike(path, options)
    if not any(len(table.lines) for table in tables):
        raise NoRows(f"{tables[0].files[0]} has a header and no rows.")
    return [totals.leave_out(table, options.target) for table in tables]


def _notations(
    typist: AuditFiles, options: Data, how: Split, kept: set[str]
) -> dict[str, Notation]:
    """Return the notations of the `kept` columns, and of the others that later files need."""
    needed = {*kept, options.target, options.weight}
    needed |= {part for parts in options.dates.values() for part in parts}
    notations = {name: typist.notations[name] for name in typist.notations if name in needed}
    # Of ids and groups only the width is kept, since their value labels could be people's names.
    for name in filter(None, (options.id, how.column)):
        if name not in notations and name in typist.table.columns:
            codes = list(filter(None, typist.table.columns[name].texts.to_pylist()))
            notations[name] = Notation(kind="categorical", code_width=spellings.code_width(codes))
    return notations


def _weights(column: str | None, typist: AuditFiles) -> np.ndarray:
    if column is None:
        return np.ones(len(typist.table.lines))
    weights = typist.read(column, "numeric").values
    if (weights < 0).any():
        place = typist.table.place(int(np.argmax(weights < 0)))
        raise DataError(f"{place}, column {column!r}: a weight cannot be negative.")
    return weights


def _split_key(
    options: Data, how: Split, typist: AuditFiles, made: dict[str, Typed]
) -> Typed | None:
    name = how.column or (options.id if how.method == "random" else None)
    if name is None:
        return None
    if how.method != "time":
        # As text, since whether a column reads as numbers can change when the file grows.
        return made.get(name) or typist.read(name, options.types.get(name, "categorical"))
    key = made.get(name) or typist.read(name, options.types.get(name))
    if key.feature.has_levels:
        raise DataError(
            f"split.column: {name!r} holds text such as {key.feature.levels[:1]}, so it has no "
            "order in time. Use a date or a number, or build a date under data.dates."
        )
    return key


def _clock(
    options: Data, key: Typed | None, typist: AuditFiles, made: dict[str, Typed]
) -> Typed | None:
    """The column that says when a row happened. `key` is that of a split by time."""
    if options.date is None:
        return key
    dates = made.get(options.date) or typist.read(options.date, "date")
    if np.isnan(dates.values).all():
        raise DataError(f"data.date: the column {options.date!r} is empty.")
    return dates


def _apart_from_the_features(clock: Typed, chosen: list[Typed]) -> Typed:
    """Return the clock, renamed if a loaded model takes that column in another form, as in UTC."""
    name = clock.feature.name
    for typed in chosen:
        if typed.feature.name == name and not arrays.same(typed.values, clock.values).all():
            feature = clock.feature.model_copy(update={"name": f"{name} (as written)"})
            return replace(clock, feature=feature)
    return clock


def _leave_out(
    usable: dict[str, np.ndarray], table: TextTable, exempt: np.ndarray
) -> tuple[np.ndarray, list[LeftOut]]:
    keep, left_out = np.ones(len(table.lines), bool), list(table.left_out)
    for reason, fine in usable.items():
        left_out += table.listed(keep & ~fine & ~exempt, reason)
        keep &= fine | exempt
    return keep, left_out


def _assign(
    how: Split, key: Typed | None, strata: np.ndarray, rows: np.ndarray, seed: int
) -> np.ndarray:
    if key is None:
        return split.at_random(strata[rows], how.test, how.validation, seed)
    if how.method == "time":
        return split.by_time(key.values[rows], how)
    codes, inverse = np.unique(key.values[rows], return_inverse=True)
    names = [str(key.feature.value(code)).casefold() for code in codes]
    return split.by_key(names, how, seed)[inverse]


def _check_parts(
    part: np.ndarray, labels: target.Target, rows: np.ndarray, how: Split, needs_validation: bool
) -> None:
    advice = f"with this {how.method} split; add rows, or change the settings under split."
    for name in (*["train"] * (how.test < 1), "test", *["validation"] * needs_validation):
        y = labels.y[rows][part == PARTS[name]]
        if len(y) < 2:
            raise DataError(f"The {name} part gets {len(y)} rows {advice}")
        for code, label in enumerate(labels.classes):
            if code not in y:
                raise DataError(
                    f"The class {label!r} has no row in the {name} part {advice} If it is a "
                    "misspelling, correct it."
                    + f" {target.COUNTS_HINT}"
                    * (target.COUNTS_HINT in labels.note)
                )
        if np.ptp(y) == 0:
            raise DataError(f"The target has a single value in the {name} part {advice}")


def _features(
    options: Data,
    typist: AuditFiles,
    made: dict[str, Typed],
    notes: dict[str, str],
    wanted: ColumnNeeds,
) -> list[Typed]:
    """The columns without a role, then the derived ones. Fills in their `notes`."""
    chosen: dict[str, Typed] = {}
    for name in [name for name, note in notes.items() if not note and name not in options.derived]:
        kind = options.types.get(name)
        wishes = [wish for wish in (wanted.named.get(name), wanted.every) if wish]
        wish = max(wishes, key=get_args(as_read.InputFormat).index, default=None)
        kept = name in options.types or name in wanted.named
        typed = made.get(name) or typist.read(name, kind, wish if kept else None)
        reason = None if kept else features.why_not_a_feature(typed)
        if wish and not kept and not reason and name not in made:
            typed = typist.read(name, kind, wish)
        notes[name] = reason or typed.note
        if reason is None:
            features.check_levels(typed.feature)
            chosen[name] = typed
    if not chosen:
        reasons = " ".join(f"{n}: {note}" for n, note in notes.items() if n != options.target)
        raise DataError(f"No column is left to use as a feature. {reasons[:500]}".strip())
    derived = list(features.derive(options, chosen, typist.table, typist))
    notes.update({typed.feature.name: typed.note for typed in derived})
    return [*chosen.values(), *derived]


def _matrix(columns: list[np.ndarray], keep: np.ndarray) -> np.ndarray:
    X, kept = (
        np.empty((int(keep.sum()), len(columns)), order="F"),
        slice(None) if keep.all() else keep,
    )
    for at, column in enumerate(columns):
        X[:, at] = column[kept]
    return X


def _units(key: Typed | None, labelled: np.ndarray) -> np.ndarray:
    own = np.arange(len(labelled))
    if key is None:
        return own
    values = np.floor(key.values) if key.feature.kind == "date" else key.values
    return np.where(labelled, np.unique(values, return_inverse=True)[1], own + len(own))


def _ids(column: str, table: TextTable) -> np.ndarray:
    if column not in table.columns:
        return np.full(len(table.lines), "")
    cells = table.columns[column]
    return np.array([text[:100] for text in cells.texts.to_pylist()])[cells.codes]


def _keys(table: TextTable, columns: list[str]) -> np.ndarray:
    keys = np.zeros(len(table.lines), np.uint64)
    for name in sorted(set(columns) - {PANDAS_INDEX}):
        keys *= np.uint64(1_000_003)
        keys += table.columns[name].hashes()
    return keys


def describe_parts(
    rows: Rows, classes: int, times: tuple[Feature, np.ndarray] | None
) -> dict[str, Part]:
    parts = {}
    for name, code in PARTS.items():
        inside = rows.part == code
        if not inside.any():
            continue
        y, facts = rows.y[inside], {}
        if code != UNLABELLED:
            if classes:
                facts["class_rows"] = np.bincount(y.astype(int), minlength=classes).tolist()
            else:
                facts["target_mean"] = np.average(y, weights=rows.weights[inside])
            if times:
                feature, when = times[0], times[1][inside]
                facts |= {"first": feature.value(when.min()), "last": feature.value(when.max())}
        parts[name] = Part(
            rows=len(y), units=np.count_nonzero(np.bincount(rows.clusters[inside])), **facts
        )
    return parts
