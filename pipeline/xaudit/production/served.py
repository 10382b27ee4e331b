"""A model that is handed the file's own values, here or in its own interpreter."""

import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from xaudit.data.records import Raw, Schema
from xaudit.data.target import find_class
from xaudit.errors import DataError, ModelChanged, in_one_line
from xaudit.models.control import ControlRows
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.model import Model
from xaudit.models.records import ModelCard, Served
from xaudit.production.interpreter import Remote
from xaudit.store import user_code


class Local:
    def __init__(self, form: Served, content: bytes) -> None:
        from xaudit.production.scorecard import Scorecard
        from xaudit.standalone import forms

        if form.kind == "csv":
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "scorecard.csv")).write_bytes(content)
                self.opened = forms.Opened(Scorecard(path), dict(form))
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
        from xaudit.standalone import columns

        rows = columns.frame(specs, X)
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
            if spec["values"] is not None:  # new rows may bring levels that have no code
                spec["values"] = spec["values"] + [None] * (
                    len(feature.levels) - len(spec["values"])
                )
            self._specs[str(given.name)] = spec

    def ask(self, question: str, X: np.ndarray) -> tuple[Any, list | None]:
        """`scores` or `decisions` for [row, feature], with the names of their columns if any."""
        if self.server is None:
            raise ValueError("a column of scores cannot score other rows")
        values, names = self.server.answer(question, self._specs, X[:, self.encoder.feature_of])
        if values is not None and (values.ndim == 0 or len(values) != len(X)):
            raise ValueError(f"it gave {values.size:,} values for {len(X):,} rows")
        return values, names

    def opened(self) -> tuple[Any, Callable[[np.ndarray], Any]] | None:
        from xaudit.standalone import columns

        if not isinstance(self.server, Local) or self.server.opened.form["kind"] == "py":
            return None
        opened, features = self.server.opened, self.encoder.feature_of
        return opened.model, lambda X: opened.handed(columns.frame(self._specs, X[:, features]))

    def own_output(self, X: np.ndarray) -> np.ndarray:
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
    """Among our classes, of labels that are the user's own or else the model's codes."""
    distinct, at = np.unique(labels.ravel().astype(str), return_inverse=True)
    try:
        if card.served and card.served.coded:
            own = np.argsort(card.class_order or range(len(classes)))
            return own[distinct.astype(float).astype(int)][at]
        return np.array([find_class(label, classes, "its decisions") for label in distinct])[at]
    except DataError as error:
        raise ValueError(error) from None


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
