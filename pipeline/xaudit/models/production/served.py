"""A model that is handed the file's own values, here or in its own interpreter."""

import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from xaudit.core.errors import DataError, ModelChanged, in_one_line
from xaudit.core.store import user_code
from xaudit.data.columns.target import find_class
from xaudit.data.records import Raw, Schema
from xaudit.models.control import ControlRows
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.model import Model
from xaudit.models.production.interpreter import Remote
from xaudit.models.records import ModelCard, Served


class Local:
    def __init__(self, form: Served, content: bytes) -> None:
        from xaudit.models.production.scorecard import Scorecard
        from xaudit.models.standalone import forms

        if form.kind == "csv":
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "scorecard.csv")).write_bytes(content)
                scorecard = Scorecard(path)
            self.opened = forms.Opened(scorecard, dict(form))
            self.opened.facts |= scorecard.facts
        else:
            with (
                user_code.beside(Path(form.path))
                if form.kind == "py" and form.path
                else nullcontext()
            ):
                self.opened = forms.open_model(dict(form), content)
        self.facts, self._lock = self.opened.facts, threading.Lock()

    def answer(
        self, question: str, specs: dict[str, dict], X: np.ndarray
    ) -> tuple[Any, list | None]:
        from xaudit.data import file_values

        rows = file_values.frame(specs, X)
        with self._lock if self.opened.form["path"] else nullcontext():  # own code may keep state
            return self.opened.answer(question, rows)


def start(form: Served, content: bytes) -> Local | Remote:
    return Remote(form.python, dict(form), content) if form.python else Local(form, content)


class ServedModel(Model):
    def __init__(self, schema: Schema, card: ModelCard, server: Local | Remote | None) -> None:
        super().__init__(schema, card, None)
        self.server, self.takes_frames, self._specs = server, True, {}
        for given in card.inputs:
            feature = schema.features[given.feature]
            usual = Raw(dtype="datetime64[ns]") if feature.kind == "date" else Raw()
            spec = dict(feature.raw or usual) | (given.raw or {})
            if spec["values"] is not None:  # New rows may bring levels that have no code.
                new_levels = feature.levels[len(spec["values"]) :]
                takes_text = (given.raw or {}).get("dtype") == "text"
                spec["values"] = spec["values"] + [
                    level if takes_text else None for level in new_levels
                ]
            self._specs[str(given.name)] = spec

    def _columns(self, X: np.ndarray) -> np.ndarray:
        """Return the model's inputs among [row, feature].

        A date is in the unit that it takes, and a number that it takes as a category is a code.
        """
        columns = X[:, self.encoder.feature_of]
        for position, given in enumerate(self.card.inputs):
            categories = (given.raw or {}).get("categories")
            if categories and not self.schema.features[given.feature].has_levels:
                matches = columns[:, position, None] == np.array(categories, float)
                columns[:, position] = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
            elif (given.center, given.scale) != (0, 1):
                columns[:, position] = self.encoder.column(position, columns[:, position])
        return columns

    def ask(self, question: str, X: np.ndarray) -> tuple[Any, list | None]:
        """`scores` or `decisions` for [row, feature], with the names of their columns if any."""
        if self.server is None:
            raise ValueError("a column of scores cannot score other rows")
        values, names = self.server.answer(question, self._specs, self._columns(X))
        if values is not None and (values.ndim == 0 or len(values) != len(X)):
            raise ValueError(f"it gave {values.size:,} values for {len(X):,} rows")
        return values, names

    def opened(self) -> tuple[Any, Callable[[np.ndarray], Any]] | None:
        from xaudit.data import file_values

        if not isinstance(self.server, Local) or self.server.opened.form["kind"] == "py":
            return None
        opened = self.server.opened
        return opened.model, lambda X: opened.handed(
            file_values.frame(self._specs, self._columns(X))
        )

    def raw_output(self, X: np.ndarray) -> np.ndarray:
        return self.as_output(self.ask("scores", X)[0])

    def as_output(self, values: np.ndarray) -> np.ndarray:
        """Labels become one column per class."""
        if not self.gives_labels(values):
            return values
        order = np.argsort(self.card.class_order or range(len(self.schema.classes)))
        return np.eye(len(order))[positions(values, self.schema.classes, self.card)][:, order]

    def gives_labels(self, values: np.ndarray) -> bool:
        said = self.server is not None and self.server.facts.get("gives") == "labels"
        return bool(self.schema.classes) and (said or isinstance(values.flat[0], str))


def positions(labels: np.ndarray, classes: list[str], card: ModelCard) -> np.ndarray:
    """Return the position among our classes of each label that the model decided."""
    distinct, which = np.unique(labels.ravel().astype(str), return_inverse=True)
    position_of_output = np.argsort(card.class_order or range(len(classes)))
    form = card.served
    try:
        if form and form.labels:
            outputs = [_place_of(label, form.labels) for label in distinct]
            return position_of_output[outputs][which]
        if form and form.coded:
            return position_of_output[distinct.astype(float).astype(int)][which]
        return np.array([find_class(label, classes, "its decisions") for label in distinct])[which]
    except DataError as error:
        raise ValueError(error) from None


def _place_of(label: str, labels: list[str]) -> int:
    return labels.index(label) if label in labels else find_class(label, labels, "its decisions")


def open_stored(schema: Schema, card: ModelCard, content: bytes, control: ControlRows) -> Model:
    """Open a model again, and return it once it has repeated its control rows' predictions."""
    try:
        model = open_unchecked(schema, card, content)
    except (Exception, SystemExit) as error:  # Opening may run the model's own code.
        raise ModelChanged(f"It can no longer be opened ({in_one_line(error)}).") from None
    control.check(model)
    return model


def open_unchecked(schema: Schema, card: ModelCard, content: bytes) -> Model:
    """Open a model from its card and its file, before there are predictions to hold it to."""
    if card.served is None:
        return Model(schema, card, LIBRARIES[card.library].load(content))
    return ServedModel(schema, card, start(card.served, content) if card.can_predict else None)


def suffix_of(card: ModelCard) -> str:
    return card.served.kind if card.served else LIBRARIES[card.library].suffix
