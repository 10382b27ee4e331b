"""Replaces a served model by its plain twin: the same estimator, given a matrix of numbers.

A served model is given a data frame with the file's own values. Many models take nothing but
numbers, though. Given a matrix, their inputs are known, so that a fast path needs no probing. A
twin is used only if it predicts what the served model does, both on the real rows and on rows
whose cells were shuffled.
"""

from contextlib import suppress

import numpy as np

from xaudit.core import seeds
from xaudit.data.records import Feature, Raw
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import decide
from xaudit.models.libraries.catalog import library_of
from xaudit.models.model import Model
from xaudit.models.production.served import ServedModel
from xaudit.models.production.servers import LocalServer
from xaudit.models.records import Input

_SHUFFLES = 4  # Each cell is used about this often in the shuffled rows.
_MOST_SHUFFLED_ROWS = 2000
_TOLERANCE = 1e-12


def plain_twin(model: ServedModel, rows: Rows, predictions: np.ndarray) -> Model | None:
    """Return the model's twin, or None if it has none. `predictions` are its own, for `rows`."""
    # A twin needs the estimator in this process, and asks a classifier only for probabilities.
    if not isinstance(model.server, LocalServer) or not model.card.probabilities:
        return None
    features = model.schema.features
    inputs = [_numeric_input(column, features[column.feature]) for column in model.card.inputs]
    if not inputs or None in inputs:
        return None
    loaded = model.server.opened.model
    library = library_of(type(loaded))
    with suppress(Exception):  # If the library cannot run a twin, the model stays a served one.
        fitted = library.as_fitted(loaded)
        changes = {
            "library": library.name,
            "inputs": inputs,
            "served": None,
            "form": library.form(fitted),
        }
        twin = Model(model.schema, model.card.model_copy(update=changes), fitted)
        if _predicts_the_same(twin, model, rows, predictions):
            return twin
    return None


def _predicts_the_same(twin: Model, model: Model, rows: Rows, predictions: np.ndarray) -> bool:
    """Return whether the twin repeats the model's predictions and decisions."""
    twin_predictions = twin.predict(rows.X)
    threshold = model.card.threshold
    if (decide(twin_predictions, threshold) != decide(predictions, threshold)).any():
        return False
    if not np.allclose(twin_predictions, predictions, rtol=_TOLERANCE, atol=_TOLERANCE):
        return False
    # Each cell of a shuffled row comes from another real row, as it does in most explainers.
    shape = (min(_MOST_SHUFFLED_ROWS, _SHUFFLES * len(rows)), rows.X.shape[1])
    source_rows = seeds.generator(0, "twin").integers(len(rows), size=shape)
    shuffled = np.take_along_axis(rows.X, source_rows, axis=0)
    return np.allclose(
        twin.predict(shuffled), model.predict(shuffled), rtol=_TOLERANCE, atol=_TOLERANCE
    )


def _numeric_input(column: Input, feature: Feature) -> Input | None:
    """Return the input that gives a served column as a plain number, or None if there is none."""
    is_rescaled_date = (column.center, column.scale) != (0, 1)
    if is_rescaled_date:  # The fast paths take a date only in days.
        return None
    raw = (feature.raw or Raw()).model_copy(update=column.raw)
    if raw.values is None:
        if raw.dtype in ("text", "date") or raw.dtype.startswith("datetime"):
            return None
        return Input(feature=feature.name, role="value", fill=raw.missing)
    if not feature.has_levels:  # The model takes a numeric feature as a category.
        return None
    value_of_level = dict(zip([*feature.levels, None], [*raw.values, raw.missing]))
    if raw.categories is not None:  # A booster takes a category as its code.
        codes: dict = {value: code for code, value in enumerate(raw.categories)}
        value_of_level = {level: codes.get(value) for level, value in value_of_level.items()}
    known = {level: value for level, value in value_of_level.items() if value is not None}
    if any(isinstance(value, str) for value in known.values()):
        return None
    return Input(
        feature=feature.name, role="code", levels=list(known), given_as=list(known.values())
    )
