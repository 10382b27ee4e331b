"""A model that was fitted elsewhere: matches its columns, levels and classes to the data's.

Every mismatch here would otherwise predict wrongly and silently, so each is an error.
"""

from typing import Any

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from xaudit.config import schema as config
from xaudit.config.fields import fold
from xaudit.data.target import find_class
from xaudit.errors import ConfigError, DataError, suggest
from xaudit.models import loaded_levels
from xaudit.models.linear_predictor import is_linear
from xaudit.models.model import Model, load_estimator
from xaudit.models.training import Trained
from xaudit.results.data import Feature, Schema
from xaudit.results.models import ModelCard
from xaudit.trees.importers.sklearn import FAMILY, HISTOGRAM

_PROBE_ROWS = 200


def load(spec: config.Model, content: bytes, schema: Schema, X: np.ndarray) -> Trained:
    library, estimator, labels, notes = _open(content)
    if library == "sklearn" and is_classifier(estimator) != bool(schema.classes):
        raise ConfigError(f"{type(estimator).__name__} does not suit a {schema.task} target.")
    order = _class_order(spec, labels, schema) if schema.classes else None
    names, count = _input_names(library, estimator)
    features = _features(spec, names, count, schema, notes)
    known = {feature.name: None for feature in features} | loaded_levels.stored_in(
        library, estimator, features, names
    )
    known |= {name: loaded_levels.Coded(levels) for name, levels in spec.levels.items()}
    dated = any(feature.kind == "date" for feature in features)
    has_text = any(
        f.has_levels and not loaded_levels.as_numbers(f)
        for f in features
        if f.name not in spec.levels
    )
    # A bare tree model or linear model takes plain numbers, which keeps its fast path open.
    bare = (isinstance(estimator, FAMILY) or is_linear(estimator)) and not (
        isinstance(estimator, HISTOGRAM) and has_text
    )
    framed = library == "sklearn" and names is not None and not bare

    failure: Exception | None = None
    for dates in ("date", "date text") if framed and dated else ("plain",):
        inputs = [
            loaded_levels.input_for(
                feature, known[feature.name], name if framed else None, dates, estimator, notes
            )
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
