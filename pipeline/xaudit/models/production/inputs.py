"""Decides in which form a served model is given each of its columns.

By default, a column is given as pandas reads it from the data file. A model may need another form:
codes for levels, pandas' category type, a number for a date or for a flag (a boolean feature), or
text for a number. Each `_as_...` function here returns the fields of `data.records.Raw` in which
that form differs from the file's, or None if it does not differ.
"""

from contextlib import suppress

import numpy as np

from xaudit.core.errors import ConfigError
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature, Plain, Raw, Schema
from xaudit.data.rows import Rows
from xaudit.models.production import category_lists
from xaudit.models.production.category_lists import file_values
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.records import Input

# For each number that can stand for a date: its day zero in days since 1970, and its unit in days.
DATE_NUMBERS = {
    "days": (0, 1),
    "seconds": (0, 1 / 86_400),
    "milliseconds": (0, 1 / 86_400e3),
    "microseconds": (0, 1 / 86_400e6),
    "nanoseconds": (0, 1 / 86_400e9),
    "ordinal": (-719_163, 1),
    "excel": (-25_569, 1),
}
_NUMBER = dict(Raw())  # The feature's own number, as a float.
_FLAG = dict(Raw(dtype="int64", values=[0, 1]))


def for_model(supplied: SuppliedModel, data: Schema, rows: Rows, notes: list[str]) -> list[Input]:
    """Return the model's inputs in its order, and add to `notes` how any of them is converted."""
    spec = supplied.spec
    facts = supplied.facts
    columns = _data_columns(supplied, data, notes)
    features = [data.features[column] for column in columns.values()]
    X = rows.X[:, [data.names.index(feature.name) for feature in features]]
    categories = _categories_by_position(supplied, features, X)
    inputs = []
    for position, (name, feature) in enumerate(zip(columns, features)):
        column = Input(feature=feature.name, role="value", name=name)
        if feature.name in spec.dates:
            if feature.kind != "date":
                raise ConfigError(f"`dates` needs data.types to be date for {feature.name!r}.")
            inputs.append(as_date_number(column, spec.dates[feature.name]))
            continue
        raw: dict | None
        if position in categories:
            raw = _as_category(feature, categories[position], notes)
        elif labels := spec.levels.get(feature.name):
            raw = _as_codes(feature, labels)
        elif facts.numeric:
            raw = _as_number(feature, notes)
        elif known := facts.known_levels.get(name):
            raw = _as_known_text(feature, known, notes)
        else:
            raw = _as_type(feature, facts.types.get(name), notes)
        inputs.append(column.model_copy(update={"raw": raw}))
    return inputs


def as_date_number(column: Input, number: str) -> Input:
    """Return the input that gives a date as one of `DATE_NUMBERS`."""
    day_zero, unit = DATE_NUMBERS[number]
    return column.model_copy(
        update={"raw": _NUMBER, "center": float(day_zero), "scale": float(unit)}
    )


def is_guessed_date(supplied: SuppliedModel, feature: Feature, column: Input) -> bool:
    """Return whether the input is a date that is given in days only because no unit is stated."""
    is_stated = feature.name in supplied.spec.dates
    return feature.kind == "date" and column.raw == _NUMBER and not is_stated


def is_guessed_flag(supplied: SuppliedModel, feature: Feature, column: Input) -> bool:
    """Return whether the input is a pair of words, given as 0 and 1 by convention alone."""
    is_given_as_flag = (column.raw or {}).get("values") == _FLAG["values"]
    is_text = feature.raw is None or feature.raw.dtype == "text"
    return is_given_as_flag and is_text and feature.name not in supplied.spec.levels


def _data_columns(supplied: SuppliedModel, data: Schema, notes: list[str]) -> dict[str, str]:
    """Return the data's column for each of the model's names, in the model's order."""
    columns = supplied.columns
    if columns is None:
        columns = dict(zip(data.names, data.names))
        if supplied.facts.count not in (None, len(columns)):
            raise ConfigError(
                f"the model takes {supplied.facts.count} columns, not {len(columns)}. List them in "
                "order under `columns`."
            )
        if supplied.takes_file_order:
            notes.append("It has no column names, so it is given the features in file order.")
    for column in columns.values():
        if column not in data.names:
            raise ConfigError(
                f"the model needs the column {column!r}, which is not a feature here."
            )
    for key in ("levels", "dates"):
        for column in getattr(supplied.spec, key):
            if column not in columns.values():
                raise ConfigError(
                    f"`{key}` names {column!r}, which is not one of the model's inputs."
                )
    return columns


def _level_position(feature: Feature, label: str) -> int | None:
    """Return the position of the level that a label of the config names, if the data has it."""
    if not feature.has_levels:
        raise ConfigError(f"`levels` needs data.types to be categorical for {feature.name!r}.")
    with suppress(ConfigError):  # The model may know levels that this data lacks.
        return int(parse_value(feature, label))
    return None


def _categories_by_position(
    supplied: SuppliedModel, features: list[Feature], X: np.ndarray
) -> dict[int, list]:
    """Return the categories in the order of their codes, by the position of their column."""
    facts = supplied.facts
    stated = supplied.spec.levels
    positions = facts.categorical
    is_lightgbm = bool(facts.trained_ranges)  # No other library records these.
    if facts.category_lists and is_lightgbm:
        # LightGBM also has a list for an ordered category, which it splits as a number. So its
        # lists cannot simply be paired with the columns that it splits as categories.
        positions = category_lists.place(facts, features, X, set(stated))
    lists = {}
    for position, categories in zip(positions, facts.category_lists):
        feature = features[position]
        is_ascii = all(str(value).isascii() for value in file_values(feature))
        if facts.stores_only_ascii and not is_ascii:
            categories = None  # The model's file has garbled them.
        if categories is None and feature.name in stated:
            categories = [_file_value(feature, label) for label in stated[feature.name]]
        if categories is None:
            raise ConfigError(
                f"its file does not say how it codes {feature.name!r}. List its levels in order "
                "under `levels`."
            )
        lists[position] = categories
    return lists


def _file_value(feature: Feature, label: str) -> Plain:
    """Return the file's own value for a label of the config, or the label if the file lacks it."""
    level = _level_position(feature, label)
    return label if level is None else file_values(feature)[level]


def _as_codes(feature: Feature, labels: list[str]) -> dict:
    """Return how to give each level as its position among the `labels`."""
    codes = {_level_position(feature, label): code for code, label in enumerate(labels)}
    if codes.keys() == {None}:  # None is the position of every label that the data lacks.
        raise ConfigError(
            f"`levels` lists none of the levels of {feature.name!r}, such as {feature.levels[0]!r}."
        )
    values = [codes.get(level) for level in range(len(feature.levels))]
    return dict(Raw(dtype="int64", values=values))


def _as_type(feature: Feature, wanted: str | None, notes: list[str]) -> dict | None:
    """Return how to give a column the type that the model declares, if the file has another.

    `wanted` is "text", "datetime", "number", or a numpy dtype such as "float32". For a scorecard it
    is "level" or "range", by the kind of bins that the feature has. None means no declared type.
    """
    in_file = feature.raw.dtype if feature.raw else "float64"
    if wanted in ("level", "range"):  # A scorecard's bins hold levels as they are written.
        return _as_written(feature) if feature.has_levels else None
    if wanted is None or wanted == in_file:
        return None
    if wanted == "datetime":
        needs_parsing = feature.kind == "date" and not in_file.startswith("datetime")
        return dict(Raw(dtype="datetime64[ns]")) if needs_parsing else None
    if wanted == "text":
        if feature.has_levels:
            return _as_written(feature)
        if feature.kind == "date":
            return dict(Raw(dtype="text", pattern="%Y-%m-%d"))
        return {"dtype": "text", "pattern": "{:.15g}"}
    raw = _as_number(feature, notes)
    if wanted == "number" or feature.kind == "date":
        return raw
    return raw | {"dtype": wanted}


def _as_written(feature: Feature) -> dict:
    """Return how to give levels as text, also those that pandas would read as numbers or as NaN."""
    values = [
        value if isinstance(value, str) else level
        for level, value in zip(feature.levels, file_values(feature))
    ]
    return {"dtype": "text", "values": values, "categories": None}


def _as_known_text(feature: Feature, known: list[str], notes: list[str]) -> dict | None:
    """Return how to give a column whose levels the model knows as text, if pandas reads others."""
    if not feature.has_levels:
        is_number = feature.raw is None or feature.raw.dtype.startswith(("int", "uint", "float"))
        return _as_type(feature, "text", notes) if is_number else None
    values = _values_for_model(feature, known)
    if values == file_values(feature):
        return None
    return {"dtype": "text", "values": values, "categories": None}


def _values_for_model(feature: Feature, model_levels: list) -> list:
    """Return the value to give for each level: pandas' value, or the file's text for it.

    The two differ for levels such as 01 and None, which pandas reads as a number and as NaN. The
    text is given if the levels that the model was trained on show that it expects the text.
    """
    spellings = set(model_levels)
    takes_text = all(isinstance(value, str) for value in model_levels)
    values = []
    for level, value in zip(feature.levels, file_values(feature)):
        is_read_as_missing = value is None and level in spellings
        is_read_as_number = isinstance(value, int | float) and takes_text
        values.append(level if is_read_as_missing or is_read_as_number else value)
    return values


def _as_category(feature: Feature, stored: list, notes: list[str]) -> dict:
    """Return how to give a column the category type, with the model's `stored` categories."""
    # A numeric feature has no levels, so the model's categories serve as its values.
    if feature.kind == "numeric" and not any(isinstance(value, str) for value in stored):
        return {"values": stored, "missing": None, "categories": stored, "ordered": False}
    if not feature.has_levels:
        raise ConfigError(
            f"the model takes {feature.name!r} as a category; set data.types to categorical for it."
        )
    values = _values_for_model(feature, stored)
    known_count = sum(value in stored for value in values)
    if known_count == 0:
        raise ConfigError(
            f"the model knows none of the levels of {feature.name!r}; it has {stored[:4]}."
        )
    if known_count < len(values):
        notes.append(
            f"It has never seen {len(values) - known_count} of the {len(values)} levels of "
            f"{feature.name}."
        )
    return {"values": values, "categories": stored, "ordered": False}


def _as_number(feature: Feature, notes: list[str]) -> dict:
    """Return how to give a column to a model that takes no text, or raise if nothing says how."""
    is_number_in_file = feature.raw and feature.raw.dtype not in ("text", "date")
    if is_number_in_file and feature.kind != "date":
        return {"categories": None}  # It keeps its numbers, and only loses any category type.
    if feature.kind == "categorical":
        raise ConfigError(
            f"the model takes {feature.name!r} as a number. List the levels behind its codes "
            "0, 1, ... under `levels`, or save the whole Pipeline."
        )
    if feature.kind == "boolean":
        notes.append(
            f"It is given {feature.name} as 1 for {feature.levels[1]} and 0 for "
            f"{feature.levels[0]}."
        )
        return _FLAG
    if feature.kind == "date":
        notes.append(f"It is given {feature.name} as days since 1970.")
    return _NUMBER
