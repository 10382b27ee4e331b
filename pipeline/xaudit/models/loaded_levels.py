"""Matches a feature's levels to those that a loaded model knows, in the form that it takes."""

from collections.abc import Sequence
from typing import Any

from xaudit.config.fields import fold
from xaudit.data.columns import FALSE, TRUE
from xaudit.data.frames import as_numbers
from xaudit.data.records import Feature
from xaudit.errors import ConfigError
from xaudit.models.records import Input


class Coded(list):
    """Levels that the model knows by their position."""


def _spellings(level: object) -> list[str]:
    text = fold(str(level)).removesuffix(".0")
    return [text, "yes" if text in TRUE else "no" if text in FALSE else text]


def matches(feature: Feature, stored: Sequence) -> dict[str, int]:
    """For each of our levels that the model knows, its position there."""
    exact = {str(level): at for at, level in enumerate(stored)}
    by_form = 1 if feature.kind == "boolean" else 0
    loose = {_spellings(level)[by_form]: at for at, level in enumerate(stored)}
    found = {
        level: exact.get(level, loose.get(_spellings(level)[by_form])) for level in feature.levels
    }
    return {level: at for level, at in found.items() if at is not None}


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
        position = matches(feature, stored)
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
    if steps := getattr(estimator, "steps", None):
        return len(steps) == 1 and _takes_category_dtype(steps[0][1])
    settings = getattr(estimator, "best_estimator_", estimator).get_params()
    return not {"categorical_features", "enable_categorical", "num_leaves"}.isdisjoint(settings)
