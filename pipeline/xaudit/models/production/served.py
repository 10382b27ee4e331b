"""Scores a served model: one that is given the data file's own values, as in production.

A server holds such a model, in this process or in another (see `servers.py`). Every other model is
given the numbers that an `Encoder` makes. This module also reopens a stored model of either kind.
"""

import numpy as np

from xaudit.core.errors import DataError, ModelChanged, in_one_line
from xaudit.data.columns.target import find_class
from xaudit.data.records import Feature, Raw, Schema
from xaudit.models.control import ControlRows
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.model import ExposedEstimator, Model
from xaudit.models.production.servers import Answer, LocalServer, Question, Server, start_server
from xaudit.models.records import Input, ModelCard


class ServedModel(Model):
    """A model that predicts by asking a server.

    Where columns of scores stand in for a model, there is no server, and no new row can be scored.
    """

    def __init__(self, schema: Schema, card: ModelCard, server: Server | None) -> None:
        super().__init__(schema, card, estimator=None)
        self.server = server
        self.takes_frames = True
        self._specs = {
            str(column.name): _spec_of(column, schema.features[column.feature])
            for column in card.inputs
        }

    def ask(self, question: Question, X: np.ndarray) -> Answer:
        """Return the model's own scores or decisions for the rows [row, feature]."""
        if self.server is None:
            raise ValueError("a column of scores cannot score other rows")
        values, names = self.server.answer(question, self._specs, self._input_codes(X))
        if values is not None and (values.ndim == 0 or len(values) != len(X)):
            raise ValueError(f"it gave {values.size:,} values for {len(X):,} rows")
        return values, names

    def raw_output(self, X: np.ndarray) -> np.ndarray:
        """Return the model's output, as [row] or as [row, class] in its own order of classes."""
        scores, _ = self.ask("scores", X)
        return self.as_output(scores)

    def as_output(self, answer: np.ndarray) -> np.ndarray:
        """Return an answer of scores as it is, and one of labels as 0 or 1 for each class."""
        if not self.gives_labels(answer):
            return answer
        class_count = len(self.schema.classes)
        is_class = np.eye(class_count)[class_positions(answer, self.schema.classes, self.card)]
        return is_class[:, _class_of_each_output(self.card, class_count)]

    def gives_labels(self, answer: np.ndarray) -> bool:
        """Return whether the model, asked for scores, has answered with class labels."""
        if not self.schema.classes:
            return False
        says_so = self.server is not None and self.server.facts.get("score_kind") == "labels"
        return says_so or isinstance(answer.flat[0], str)

    def exposed_estimator(self) -> ExposedEstimator | None:
        """Return the user's estimator, unless it is a function or lives in another process."""
        from xaudit.data import file_values  # It loads pandas, which a cached run does not need.

        if not isinstance(self.server, LocalServer) or self.server.serving.kind == "py":
            return None
        opened = self.server.opened

        def prepare(X: np.ndarray) -> object:
            return opened.as_model_input(file_values.frame(self._specs, self._input_codes(X)))

        return ExposedEstimator(opened.model, prepare)

    def _input_codes(self, X: np.ndarray) -> np.ndarray:
        """Return the codes [row, input] from which `file_values` makes the model's inputs.

        Most are the features' own numbers. A number that the model takes as a category becomes
        its position among the categories, and a date is converted to the model's unit.
        """
        codes = X[:, self.encoder.feature_of]
        for position, column in enumerate(self.card.inputs):
            categories = (column.raw or {}).get("categories")
            if categories and not self.schema.features[column.feature].has_levels:
                matches = codes[:, position, None] == np.array(categories, float)
                codes[:, position] = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
            elif (column.center, column.scale) != (0, 1):
                codes[:, position] = self.encoder.column(position, codes[:, position])
        return codes


def _spec_of(column: Input, feature: Feature) -> dict:
    """Return the fields of `Raw` by which a feature's codes become this input's values."""
    default = Raw(dtype="datetime64[ns]") if feature.kind == "date" else Raw()
    overrides = column.raw or {}
    spec = dict(feature.raw or default) | overrides
    if spec["values"] is None:
        return spec
    # Later rows may bring levels that the audit never saw. A model that takes text is given them
    # as they are written, and any other is given a missing value.
    new_levels = feature.levels[len(spec["values"]) :]
    takes_text = overrides.get("dtype") == "text"
    spec["values"] = spec["values"] + [level if takes_text else None for level in new_levels]
    return spec


def class_positions(labels: np.ndarray, classes: list[str], card: ModelCard) -> np.ndarray:
    """Return the position among the target's `classes` of each label that the model decided.

    Raises a ValueError for a label that stands for none of them.
    """
    distinct, inverse = np.unique(labels.ravel().astype(str), return_inverse=True)
    class_of_output = _class_of_each_output(card, len(classes))
    serving = card.served
    try:
        if serving and serving.labels:
            outputs = [_position_of_label(label, serving.labels) for label in distinct]
            positions = class_of_output[outputs]
        elif serving and serving.coded:
            positions = class_of_output[distinct.astype(float).astype(int)]
        else:
            positions = np.array([find_class(name, classes, "its decisions") for name in distinct])
    except DataError as error:
        raise ValueError(error) from None
    return positions[inverse]


def _class_of_each_output(card: ModelCard, class_count: int) -> np.ndarray:
    """Return, for each of the model's outputs, the position of its class among the target's."""
    return np.argsort(card.class_order or range(class_count))


def _position_of_label(label: str, labels: list[str]) -> int:
    """Return a label's position among the model's, by its exact spelling or else by a loose one."""
    if label in labels:
        return labels.index(label)
    return find_class(label, labels, "its decisions")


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
    server = start_server(card.served, content) if card.can_predict else None
    return ServedModel(schema, card, server)


def suffix_of(card: ModelCard) -> str:
    """Return the suffix, without a dot, of the model's file in a run folder."""
    return card.served.kind if card.served else LIBRARIES[card.library].suffix
