"""What a served model is handed for each column, where that is not just the file's value."""

import itertools
from contextlib import suppress

import numpy as np

from xaudit.data.cells import parse_value
from xaudit.data.records import Feature, Raw, Schema
from xaudit.data.rows import Rows
from xaudit.errors import ConfigError
from xaudit.models.records import Input
from xaudit.production.supplied import Supplied

_MARKERS = (-1, -9, -99, -999, -9999, -99999, 999, 9999, 99999)


def for_model(supplied: Supplied, data: Schema, rows: Rows, notes: list[str]) -> list[Input]:
    facts, columns = supplied.facts, supplied.columns
    if columns is None:
        columns = dict(zip(data.names, data.names))
        if facts.count is not None:
            notes.append("It has no column names, so it is given the features in file order.")
        if facts.count not in (None, len(columns)):
            raise ConfigError(
                f"the model takes {facts.count} columns, not {len(columns)}. List them in order "
                "under `columns`."
            )
    for column in set(columns.values()) - set(data.names):
        raise ConfigError(f"the model needs the column {column!r}, which is not a feature here.")
    features = [data.features[column] for column in columns.values()]
    lists, inputs = _category_lists(supplied, features), []
    for at, (name, feature) in enumerate(zip(columns, features)):
        raw: dict | None
        if at in lists:
            raw = _as_category(feature, lists[at], notes)
        elif labels := supplied.spec.levels.get(feature.name):
            codes = {_level(feature, label): code for code, label in enumerate(labels)}
            values = [codes.get(level) for level in range(len(feature.levels))]
            raw = dict(Raw(dtype="int64", values=values))
        else:
            raw = _as_number(feature, notes) if facts.numeric else None
        inputs.append(Input(feature=feature.name, role="value", name=name, raw=raw))
        if facts.forgets_marker and supplied.spec.missing is None and not feature.has_levels:
            notes += _marker_note(feature, rows.X[:, data.names.index(feature.name)])
    return inputs


def as_numbers(data: Schema, served: list[Input]) -> list[Input] | None:
    """The same as plain numbers, which the fast paths need. None if some are text."""
    inputs = []
    for given in served:
        feature = data.features[given.feature]
        raw = Raw(**dict(feature.raw or Raw()) | (given.raw or {}))
        if raw.values is None:
            if raw.dtype in ("text", "date") or raw.dtype.startswith("datetime"):
                return None
            inputs.append(Input(feature=feature.name, role="value", fill=raw.missing))
            continue
        by_level = dict(zip([*feature.levels, None], [*raw.values, raw.missing]))
        if raw.categories is not None:
            codes: dict = {value: code for code, value in enumerate(raw.categories)}
            by_level = {level: codes.get(value) for level, value in by_level.items()}
        by_level = {level: value for level, value in by_level.items() if value is not None}
        if any(isinstance(value, str) for value in by_level.values()):
            return None
        inputs.append(
            Input(
                feature=feature.name,
                role="code",
                levels=list(by_level),
                given_as=list(by_level.values()),
            )
        )
    return inputs


def _values(feature: Feature) -> list:
    return feature.raw.values or [] if feature.raw else list(feature.levels)


def _level(feature: Feature, label: str) -> int | None:
    if not feature.has_levels:
        raise ConfigError(f"`levels` needs data.types to be categorical for {feature.name!r}.")
    with suppress(ConfigError):  # the model may know levels that this data lacks
        return int(parse_value(feature, label))
    return None


def _category_lists(supplied: Supplied, features: list[Feature]) -> dict[int, list]:
    """By position. LightGBM keeps its lists in column order, but does not name their columns."""
    facts, stated = supplied.facts, supplied.spec.levels
    lists, places = facts.category_lists, facts.categorical
    if lists and len(lists) != len(places):
        texts = {at for at, f in enumerate(features) if any(isinstance(v, str) for v in _values(f))}
        fits = [
            [at for at, f in enumerate(features) if set(_values(f)) & set(one or ())]
            for one in lists
        ]
        ways = itertools.islice(itertools.product(*fits), 100_000)
        possible = [way for way in ways if list(way) == sorted(set(way)) and texts <= set(way)]
        if len(possible) != 1:
            raise ConfigError(
                f"it is not clear which columns its {len(lists)} lists of categories belong to. "
                "Set "
                "data.types to categorical for just those."
            )
        places = list(possible[0])
    found = {}
    for at, stored in zip(places, lists):
        feature = features[at]
        if facts.ascii_levels and not "".join(map(str, _values(feature))).isascii():
            stored = None
        if stored is None and feature.name in stated:
            codes = [_level(feature, label) for label in stated[feature.name]]
            labelled = zip(codes, stated[feature.name])
            stored = [label if code is None else _values(feature)[code] for code, label in labelled]
        if stored is None:
            raise ConfigError(
                f"its file does not say how it codes {feature.name!r}. List its levels in order "
                "under `levels`."
            )
        found[at] = stored
    return found


def _as_category(feature: Feature, stored: list, notes: list[str]) -> dict:
    if not feature.has_levels:
        raise ConfigError(
            f"the model takes {feature.name!r} as a category; set data.types to categorical for it."
        )
    values = _values(feature)
    if all(isinstance(one, str) for one in stored) and feature.raw and feature.raw.dtype != "text":
        values = list(feature.levels)  # such as "1" and "2", where this file lacks the "3+"
    if not (known := sum(value in stored for value in values)):
        raise ConfigError(
            f"the model knows none of the levels of {feature.name!r}; it has {stored[:4]}."
        )
    if known < len(values):
        notes.append(
            f"It has never seen {len(values) - known} of the {len(values)} levels of "
            f"{feature.name}."
        )
    return {"values": values, "categories": stored, "ordered": False}


def _as_number(feature: Feature, notes: list[str]) -> dict | None:
    """For a model that takes no text, where the file has text with only one reading as a number."""
    if feature.raw and feature.raw.dtype not in ("text", "date") and feature.kind != "date":
        return {"categories": None}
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
        return dict(Raw(dtype="int64", values=[0, 1]))
    if feature.kind == "date":
        notes.append(f"It is given {feature.name} as days since 1970.")
    return dict(Raw())


def _marker_note(feature: Feature, column: np.ndarray) -> list[str]:
    """A usual marker that lies apart from all the other values."""
    values = np.unique(
        np.where(np.isnan(column), (feature.raw and feature.raw.missing) or np.nan, column)
    )
    values = values[~np.isnan(values)]
    for marker, rest in ((values[:1], values[1:]), (values[-1:], values[:-1])):
        if (
            len(rest) > 1
            and marker[0] in _MARKERS
            and np.abs(rest - marker).min() > np.ptp(rest) / 2
        ):
            return [
                f"{feature.name} holds {marker[0]:g}, which it is given as a number. Its file does "
                f"not say whether it was fitted with missing={marker[0]:g}; if so, set `missing`."
            ]
    return []
