"""Chooses which columns become features, and computes the derived ones.

A role is another use of a column, such as being the target or the weight. A column without a role
is a feature, unless it is empty or looks like an id or free text. Even then it is kept if the
config gives it a kind, or if a loaded model, which the user trained, names it as an input.
"""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from xaudit.core.errors import ConfigError, DataError
from xaudit.data import derived
from xaudit.data.columns.typed import ColumnReader, TypedColumn, numeric_feature
from xaudit.data.preparing import identifiers
from xaudit.data.preparing.audit_files import AuditFiles
from xaudit.data.records import Feature
from xaudit.data.settings import ColumnNeeds, InputFormat

MAX_LEVELS = 20_000
_WORDS_IN_FREE_TEXT = 3  # A column whose median level has this many words is prose, and not an id.
_SAMPLED_LEVELS = 200
_LONGEST_LIST_OF_REASONS = 500  # characters


def choose_features(
    reader: AuditFiles, composed: dict[str, TypedColumn], roles: dict[str, str], needs: ColumnNeeds
) -> tuple[list[TypedColumn], dict[str, str]]:
    """Return the features with the derived ones last, and the report's note on every column.

    `composed` holds the dates of `data.dates`. `roles` has a note for each column that cannot be a
    feature, such as the target.
    """
    options = reader.options
    notes = {name: roles.get(name, "") for name in [*reader.table.columns, *composed]}
    candidates = [name for name in notes if name not in roles and name not in options.derived]
    features = {}
    for name in candidates:
        typed, reason_to_set_aside = _read_candidate(name, reader, composed, needs)
        notes[name] = reason_to_set_aside or typed.note
        if reason_to_set_aside is None:
            check_levels(typed.feature)
            features[name] = typed
    if not features:
        reasons = " ".join(
            f"{name}: {note}" for name, note in notes.items() if name != options.target
        )
        message = f"No column is left to use as a feature. {reasons[:_LONGEST_LIST_OF_REASONS]}"
        raise DataError(message.strip())

    derived_features = list(_derive(features, reader))
    for typed in derived_features:
        notes[typed.feature.name] = typed.note
    return [*features.values(), *derived_features], notes


def check_levels(feature: Feature) -> None:
    """Raise DataError if the feature has more levels than an audit can handle."""
    if len(feature.levels) > MAX_LEVELS:
        raise DataError(
            f"The column {feature.name!r} has {len(feature.levels):,} levels; the limit is "
            f"{MAX_LEVELS:,}. List it under data.drop."
        )


def _read_candidate(
    name: str, reader: AuditFiles, composed: dict[str, TypedColumn], needs: ColumnNeeds
) -> tuple[TypedColumn, str | None]:
    """Return a column, and the reason to set it aside, or None if it becomes a feature."""
    kind = reader.options.types.get(name)
    input_format = _input_format(name, needs)
    if kind or name in needs.named:
        return composed.get(name) or reader.read(name, kind, input_format), None
    # The column is judged by xaudit's own reading, and only then read as a loaded model takes it.
    typed = composed.get(name) or reader.read(name)
    reason = _reason_to_set_aside(typed)
    if reason is None and input_format and name not in composed:
        typed = reader.read(name, input_format=input_format)
    return typed, reason


def _input_format(name: str, needs: ColumnNeeds) -> InputFormat | None:
    """Return the format that serves all loaded models that take a column, or None if none does."""
    # Each format of InputFormat keeps more of the file than the one before it, so the last wins.
    for input_format in reversed(get_args(InputFormat)):
        if input_format in (needs.named.get(name), needs.every):
            return input_format
    return None


def _reason_to_set_aside(typed: TypedColumn) -> str | None:
    """Return the report's note on why a column is no feature, or None if it can be one."""
    if typed.feature.missing == len(typed.values):
        return "Not a feature: it is empty."
    sign = identifiers.sign_of_id(typed)
    if sign is None:
        return None
    levels = typed.feature.levels
    sampled_levels = levels[:: len(levels) // _SAMPLED_LEVELS + 1]
    word_counts = [len(level.split()) for level in sampled_levels]
    if word_counts and np.median(word_counts) >= _WORDS_IN_FREE_TEXT:
        return "Not a feature: it is free text. To use it, convert it to numbers or categories."
    return f"Not a feature: {sign}. To use it, give it a kind under data.types."


def _derive(features: dict[str, TypedColumn], reader: ColumnReader) -> Iterator[TypedColumn]:
    """Yield each feature of `data.derived`. A formula may use those that come before it."""
    columns = {
        name: typed.values
        for name, typed in features.items()
        if typed.feature.kind != "categorical"
    }
    made_of: dict[str, list[str]] = {}
    for name, text in reader.options.derived.items():
        try:
            formula = derived.parse(text, columns)
        except ConfigError as error:
            raise ConfigError(f"data.derived.{name}: {error}") from None
        values = formula(lambda input_name: columns[input_name])
        if name in reader.table.columns:
            _check_agrees_with_file(name, values, reader)
        columns[name] = values

        underived_inputs: set[str] = set()
        for input_name in formula.inputs:
            underived_inputs.update(made_of.get(input_name, [input_name]))
        made_of[name] = sorted(underived_inputs)
        note = (
            f"Derived as {text}; it is recomputed whenever an explanation changes one of its "
            "inputs."
        )
        typed = TypedColumn(numeric_feature(name, values), values, note)
        yield typed.with_feature(formula=text, made_of=made_of[name])


def _check_agrees_with_file(name: str, values: np.ndarray, reader: ColumnReader) -> None:
    """Raise DataError if the file's column of this name differs from its formula's `values`."""
    in_file = reader.read(name, "numeric")
    # The file may have rounded the values, by up to half of its last decimal.
    rounding = 0 if in_file.feature.integer else 0.51 * 10.0**-in_file.feature.decimals
    differs = np.abs(in_file.values - values) > rounding + 1e-6 * np.abs(values)
    if differs.any():
        row = int(np.argmax(differs))
        raise DataError(
            f"{reader.table.place(row)}: {name!r} is {in_file.values[row]:g}, but its formula "
            f"under data.derived gives {values[row]:g}."
        )
