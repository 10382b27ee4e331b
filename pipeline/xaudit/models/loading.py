"""A model that was fitted elsewhere: matches its columns, levels and classes to the data's.

Every mismatch here would otherwise predict wrongly and silently, so each is an error.
"""

from typing import Any

import numpy as np

from xaudit.config.fields import fold
from xaudit.data.frames import as_numbers
from xaudit.data.records import Feature, Schema
from xaudit.data.target import find_class
from xaudit.errors import ConfigError, DataError, suggest
from xaudit.models import loaded_levels
from xaudit.models.libraries.base import Library
from xaudit.models.libraries.catalog import LIBRARIES, library_of
from xaudit.models.libraries.sklearn import SKLEARN
from xaudit.models.loaded_levels import Coded
from xaudit.models.model import Model
from xaudit.models.records import ModelCard
from xaudit.models.settings import ModelSettings
from xaudit.models.training import Trained

_PROBE_ROWS = 200


def load(spec: ModelSettings, content: bytes, schema: Schema, X: np.ndarray) -> Trained:
    """The model in the file, once it has predicted some of the rows `X` [row, feature]."""
    from sklearn.base import BaseEstimator, is_classifier

    library, estimator, labels, notes = _open(content)
    if isinstance(estimator, BaseEstimator) and is_classifier(estimator) != bool(schema.classes):
        raise ConfigError(f"{type(estimator).__name__} does not suit a {schema.task} target.")
    order = _class_order(spec, labels, schema) if schema.classes else None
    names, count = library.inputs(estimator)
    features = _features(spec, names, count, schema, notes)
    known = {feature.name: None for feature in features} | library.levels(estimator, features)
    known |= {name: Coded(levels) for name, levels in spec.levels.items()}
    dated = any(feature.kind == "date" for feature in features)
    has_text = any(
        f.has_levels and not as_numbers(f) for f in features if f.name not in spec.levels
    )
    framed = names is not None and library.takes_frames(estimator, has_text)

    failure: Exception | None = None
    for dates in ("date", "date text") if framed and dated else ("plain",):
        inputs = [
            loaded_levels.input_for(
                feature, known[feature.name], name if framed else None, dates, estimator, notes
            )
            for feature, name in zip(features, names or [""] * count)
        ]
        card = ModelCard(
            library=library.name,
            estimator=type(estimator).__name__,
            inputs=inputs,
            class_order=order,
        )
        model = Model(schema, card, estimator)
        try:
            model.predict(X[:_PROBE_ROWS])
        except Exception as error:  # the model's own code may raise anything
            failure = failure or error
        else:
            return Trained(model, None, list(dict.fromkeys(notes)))
    raise ConfigError(f"the model cannot predict this data: {str(failure).splitlines()[0]}")


def _open(content: bytes) -> tuple[Library, Any, list | None, list[str]]:
    """(library, estimator, its class labels if it has any, notes for the report)"""
    reader = next((one for one in LIBRARIES.values() if one.recognises(content)), SKLEARN)
    try:
        loaded = reader.load(content)
    except Exception as error:  # unpickling runs the file's own code
        raise ConfigError(
            "this is not a joblib file, a LightGBM text model or an XGBoost JSON model that can "
            f"be loaded here: {type(error).__name__}: {str(error)[:200]}"
        ) from None
    library, notes = library_of(type(loaded)), list[str]()
    if library is SKLEARN and not (hasattr(loaded, "predict") and hasattr(loaded, "get_params")):
        raise ConfigError(f"the file holds a {type(loaded).__name__}, not a fitted estimator.")
    labels = np.asarray(loaded.classes_).tolist() if hasattr(loaded, "classes_") else None
    bare = library.unwrap(loaded, notes)
    return (SKLEARN, loaded, labels, notes) if bare is None else (library, bare, labels, notes)


def _features(
    spec: ModelSettings, names: list[str] | None, count: int, schema: Schema, notes: list[str]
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


def _class_order(spec: ModelSettings, labels: list | None, schema: Schema) -> list[int]:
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
