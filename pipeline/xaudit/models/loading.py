"""A model that was fitted elsewhere: matches its columns, levels and classes to the data's.

Every mismatch here would otherwise predict wrongly and silently, so each is an error.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from xaudit.config import schema as config
from xaudit.config.fields import fold
from xaudit.data.columns import FALSE, TRUE
from xaudit.data.target import find_class
from xaudit.errors import ConfigError, DataError, suggest
from xaudit.models.linear_predictor import is_linear
from xaudit.models.model import Model, load_estimator
from xaudit.models.training import Trained
from xaudit.results.data import Feature, Schema
from xaudit.results.models import Input, ModelCard
from xaudit.trees.importers.sklearn import FAMILY, HISTOGRAM

_PROBE_ROWS = 200


def load(spec: config.Model, content: bytes, schema: Schema, X: np.ndarray) -> Trained:
    library, estimator, labels, notes = _open(content)
    if library == "sklearn" and is_classifier(estimator) != bool(schema.classes):
        raise ConfigError(f"{type(estimator).__name__} does not suit a {schema.task} target.")
    order = _class_order(spec, labels, schema) if schema.classes else None
    names, count = _input_names(library, estimator)
    features = _features(spec, names, count, schema, notes)
    known = {feature.name: None for feature in features} | _categories(
        library, estimator, features, names
    )
    known |= {name: _Coded(levels) for name, levels in spec.levels.items()}
    dated = any(feature.kind == "date" for feature in features)
    has_text = any(
        f.has_levels and not _as_numbers(f) for f in features if f.name not in spec.levels
    )
    # A bare tree model or linear model takes plain numbers, which keeps its fast path open.
    bare = (isinstance(estimator, FAMILY) or is_linear(estimator)) and not (
        isinstance(estimator, HISTOGRAM) and has_text
    )
    framed = library == "sklearn" and names is not None and not bare

    failure: Exception | None = None
    for dates in ("date", "date text") if framed and dated else ("plain",):
        inputs = [
            _input(feature, known[feature.name], name if framed else None, dates, estimator, notes)
            for feature, name in zip(features, names or [""] * count)
        ]
        card = ModelCard(
            library=library, estimator=type(estimator).__name__, inputs=inputs, class_order=order
        )
        model = Model(schema, card, estimator)
        try:
            model.predict(X[:_PROBE_ROWS])
        except Exception as error:  # the model's own code may raise anything
            failure = failure or error
        else:
            return Trained(model, None, list(dict.fromkeys(notes)))
    raise ConfigError(f"the model cannot predict this data: {str(failure).splitlines()[0]}")


class _Coded(list):
    """Levels that the model knows by their position."""


def _open(content: bytes) -> tuple[Any, Any, list | None, list[str]]:
    """(library, estimator, its class labels if it has any, notes for the report)"""
    library = (
        "lightgbm" if content[:4] == b"tree" else "xgboost" if content[:1] == b"{" else "sklearn"
    )
    try:
        estimator = load_estimator(
            library, content.replace(b"\r\n", b"\n") if library == "lightgbm" else content
        )
    except Exception as error:  # unpickling runs the file's own code
        raise ConfigError(
            "this is not a joblib file, a LightGBM text model or an XGBoost JSON model that can "
            f"be loaded here: {type(error).__name__}: {str(error)[:200]}"
        ) from None
    labels = np.asarray(estimator.classes_).tolist() if hasattr(estimator, "classes_") else None
    package = type(estimator).__module__.split(".")[0]
    notes: list[str] = []
    if package == "lightgbm":
        library, estimator = package, getattr(estimator, "booster_", estimator)
        estimator = lightgbm.Booster(model_str=estimator.model_to_string())
    elif package == "xgboost":
        if not np.isnan(getattr(estimator, "missing", np.nan)):
            return "sklearn", estimator, labels, notes  # only the wrapper knows its marker
        library, estimator = (
            package,
            estimator.get_booster() if isinstance(estimator, BaseEstimator) else estimator,
        )
        if (best := estimator.attr("best_iteration")) and int(
            best
        ) + 1 < estimator.num_boosted_rounds():
            estimator = estimator[: int(best) + 1]
            notes.append(
                f"It is audited up to its best round, {int(best) + 1}, as XGBoost's scikit-learn "
                "classes predict."
            )
    elif not hasattr(estimator, "predict") or not isinstance(estimator, BaseEstimator):
        raise ConfigError(f"the file holds a {type(estimator).__name__}, not a fitted estimator.")
    return library, estimator, labels, notes


def _input_names(library: str, estimator: Any) -> tuple[list[str] | None, int]:
    if library == "lightgbm":
        names = estimator.feature_name()
        return None if names == [f"Column_{at}" for at in range(len(names))] else names, len(names)
    if library == "xgboost":
        return estimator.feature_names, estimator.num_features()
    if not hasattr(estimator, "n_features_in_"):
        raise ConfigError("the model is not fitted, or does not say what it takes.")
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else list(names), estimator.n_features_in_


def _features(
    spec: config.Model, names: list[str] | None, count: int, schema: Schema, notes: list[str]
) -> list[Feature]:
    wanted = spec.columns or names
    if wanted is None:
        wanted = schema.names
        notes.append("It has no column names, so it is given the features in file order.")
    if len(wanted) != count:
        raise ConfigError(
            f"the model takes {count} columns, not {len(wanted)}. List them in order under "
            "`columns`."
        )
    # LightGBM writes a space as an underscore.
    loose = {fold(name).replace(" ", "_"): feature for name, feature in schema.features.items()}
    features = []
    for name in wanted:
        feature = schema.features.get(name) or loose.get(fold(name).replace(" ", "_"))
        if feature is None:
            raise ConfigError(
                f"the model needs the column {name!r}, which is not a feature here. "
                f"{suggest(name, schema.names)} A column that was set aside as an id is kept by "
                "data.types."
            )
        features.append(feature)
    return features


def _class_order(spec: config.Model, labels: list | None, schema: Schema) -> list[int]:
    classes = schema.classes
    try:
        if spec.classes:
            own = [find_class(label, classes, "classes") for label in spec.classes]
        else:
            own = [
                find_class(str(label), classes, "its classes")
                for label in labels or range(len(classes))
            ]
    except DataError as error:
        if spec.classes or labels not in (None, list(range(len(classes)))):
            raise ConfigError(str(error)) from None
        raise ConfigError(
            f"the model only numbers its classes. Say what they mean, in its order, such as "
            f"`classes: [{', '.join(classes)}]`."
        ) from None
    if sorted(own) != list(range(len(classes))):
        raise ConfigError(f"its classes must be the target's {len(classes)}, each once.")
    return np.argsort(own).tolist()


def _categories(
    library: str, estimator: Any, features: list[Feature], names: list[str] | None
) -> dict[str, Any]:
    """By feature: the levels that the model itself has stored."""
    if library == "lightgbm":
        stored, found = list(estimator.pandas_categorical or []), {}
        for feature in features:  # its lists are in column order, but do not name their columns
            coded = not _as_numbers(feature) or _is_split_by_level(
                estimator, features.index(feature)
            )
            if (
                stored
                and feature.has_levels
                and _matches(feature, stored[0])
                and (coded or feature.kind == "categorical")
            ):
                found[feature.name] = _Coded(stored.pop(0))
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
                found[feature.name] = _Coded(levels.to_pylist())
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


def _as_numbers(feature: Feature) -> list[Any] | None:
    """The levels as pandas would read them, if that is not as text."""
    if [level.lower() for level in feature.levels] == ["false", "true"]:
        return [False, True]
    try:
        return [int(n) if n.is_integer() else n for n in map(float, feature.levels)]
    except ValueError:
        return None


def _input(
    feature: Feature,
    stored: list | None,
    name: str | None,
    dates: Any,
    estimator: Any,
    notes: list[str],
) -> Input:
    if not feature.has_levels:
        if isinstance(stored, _Coded) or any(isinstance(level, str) for level in stored or []):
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
    levels, given = feature.levels, _as_numbers(feature)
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
        if isinstance(stored, _Coded):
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
