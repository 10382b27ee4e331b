"""Matches a feature's levels to those that a loaded model knows, in the form that it takes."""

from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from xaudit.config.fields import fold
from xaudit.data.columns import FALSE, TRUE
from xaudit.errors import ConfigError
from xaudit.results.data import Feature
from xaudit.results.models import Input
from xaudit.trees.importers.sklearn import HISTOGRAM


class Coded(list):
    """Levels that the model knows by their position."""


def stored_in(
    library: str, estimator: Any, features: list[Feature], names: list[str] | None
) -> dict[str, Any]:
    """By feature: the levels that the model itself has stored."""
    if library == "lightgbm":
        stored, found = list(estimator.pandas_categorical or []), {}
        for feature in features:  # its lists are in column order, but do not name their columns
            coded = not as_numbers(feature) or _is_split_by_level(
                estimator, features.index(feature)
            )
            if (
                stored
                and feature.has_levels
                and _matches(feature, stored[0])
                and (coded or feature.kind == "categorical")
            ):
                found[feature.name] = Coded(stored.pop(0))
        if stored:
            raise ConfigError(
                f"the model has a category column with the levels {stored[0][:4]} that no feature "
                "matches. Set data.types to categorical for that column."
            )
        return found
    if library == "xgboost":
        if "c" not in (estimator.feature_types or []):
            return {}
        stored = estimator.get_categories(export_to_arrow=True).to_arrow() or []
        found = {}
        for feature, (_, levels) in zip(features, stored):
            # XGBoost garbles stored names that are not ASCII.
            if levels is not None and "".join(feature.levels).isascii():
                found[feature.name] = Coded(levels.to_pylist())
        return found
    by_name = dict(zip(names or [], features))
    return {
        by_name[name].name: levels for name, levels in _encoded(estimator, names) if name in by_name
    }


def _is_split_by_level(booster: Any, column: int) -> bool:
    infos = (
        booster.model_to_string(num_iteration=1).split("feature_infos=")[1].split("\n")[0].split()
    )
    return not infos[column].startswith("[")


def _encoded(step: Any, names: Sequence[str] | None) -> Iterator[tuple[str, list]]:
    """The categories of the encoders inside an estimator, by input column."""
    names = getattr(step, "feature_names_in_", names)
    if hasattr(step, "categories_") and names is not None and len(names) == len(step.categories_):
        yield from ((name, levels.tolist()) for name, levels in zip(names, step.categories_))
    elif isinstance(step, Pipeline):
        for _, inner in step.steps:
            yield from _encoded(inner, names)
    elif isinstance(step, ColumnTransformer | FeatureUnion):
        for _, inner, *_ in getattr(step, "transformers_", None) or step.transformer_list:
            yield from _encoded(inner, None)
    elif inner := getattr(step, "best_estimator_", None) or getattr(step, "_preprocessor", None):
        yield from _encoded(inner, names)


def _spellings(level: object) -> list[str]:
    text = fold(str(level)).removesuffix(".0")
    return [text, "yes" if text in TRUE else "no" if text in FALSE else text]


def _matches(feature: Feature, stored: Sequence) -> dict[str, int]:
    """For each of our levels that the model knows, its position there."""
    exact = {str(level): at for at, level in enumerate(stored)}
    by_form = 1 if feature.kind == "boolean" else 0
    loose = {_spellings(level)[by_form]: at for at, level in enumerate(stored)}
    found = {
        level: exact.get(level, loose.get(_spellings(level)[by_form])) for level in feature.levels
    }
    return {level: at for level, at in found.items() if at is not None}


def as_numbers(feature: Feature) -> list[Any] | None:
    """The levels as pandas would read them, if that is not as text."""
    if [level.lower() for level in feature.levels] == ["false", "true"]:
        return [False, True]
    try:
        return [int(n) if n.is_integer() else n for n in map(float, feature.levels)]
    except ValueError:
        return None


def input_for(
    feature: Feature,
    stored: list | None,
    name: str | None,
    dates: Any,
    estimator: Any,
    notes: list[str],
) -> Input:
    if not feature.has_levels:
        if isinstance(stored, Coded) or any(isinstance(level, str) for level in stored or []):
            raise ConfigError(
                f"the model takes {feature.name!r} as a category; set data.types to categorical "
                "for it."
            )
        if feature.kind == "date" and name is None:
            notes.append(f"It is given {feature.name} as days since 1970.")
        return Input(
            feature=feature.name,
            role="value",
            name=name,
            dtype=dates if feature.kind == "date" else "plain",
        )
    levels, given = feature.levels, as_numbers(feature)
    if stored is not None:
        position = _matches(feature, stored)
        if not position:
            raise ConfigError(
                f"the model knows none of the levels of {feature.name!r}; it has "
                f"{list(stored)[:4]}."
            )
        if len(position) < len(levels):
            notes.append(
                f"It has never seen {len(levels) - len(position)} of the {len(levels)} levels of "
                f"{feature.name}."
            )
        if isinstance(stored, Coded):
            levels, given = list(position), list(position.values())
        else:
            given = [
                stored[position[level]] if level in position else own
                for level, own in zip(levels, given or levels)
            ]
    elif given is None and name is None:
        if feature.kind != "boolean":
            raise ConfigError(
                f"the model takes {feature.name!r} as a number. List the levels behind its codes "
                "0, 1, ... under `levels`, or save the whole Pipeline."
            )
        notes.append(f"It is given {feature.name} as 1 for {levels[1]} and 0 for {levels[0]}.")
        given = [0, 1]
    given = given or levels
    by_dtype = name is not None and isinstance(given[0], str) and _takes_category_dtype(estimator)
    return Input(
        feature=feature.name,
        role="code",
        levels=levels,
        given_as=given,
        name=name,
        dtype="category" if by_dtype else "plain",
    )


def _takes_category_dtype(estimator: Any) -> bool:
    """Boosters with no encoder before them read the `category` dtype."""
    if isinstance(estimator, Pipeline):
        return len(estimator) == 1 and _takes_category_dtype(estimator[0])
    inner = getattr(estimator, "best_estimator_", estimator)
    return isinstance(inner, HISTOGRAM) or type(inner).__module__.split(".")[0] in (
        "lightgbm",
        "xgboost",
    )
