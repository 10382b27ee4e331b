"""The source of an explainer that is given a model and a DataFrame, and no target."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.commands.notebook import columns
from xaudit.core import seeds
from xaudit.core.errors import ConfigError, DataError, in_one_line
from xaudit.data.records import DataSummary, Feature
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import decide
from xaudit.models import fast_path
from xaudit.models.model import Model, lie_between_0_and_1
from xaudit.models.production import supplied
from xaudit.models.production.facts import Facts
from xaudit.models.production.plain_twin import plain_twin
from xaudit.models.production.served import ServedModel
from xaudit.models.production.servers import LocalServer
from xaudit.models.records import Input, ModelCard, Served
from xaudit.models.standalone.forms import opened_from_object
from xaudit.models.standalone.wrappers import package

# Opening a model of these libraries sets some of its options, which must not reach the caller's.
_COPIED_LIBRARIES = ("xgboost", "sklearn")
_CHECKED_ROWS = 500
_TOLERANCE = 1e-6  # Some libraries predict in float32, and a little otherwise in another batch.


class FromFrame:
    """A fitted object or a model's file, with the rows that it is explained on."""

    has_outcomes = False

    def __init__(
        self,
        model: Any,
        X: Any,
        classes: Sequence[Any] | None,
        threshold: float | None,
        threads: int,
    ) -> None:
        self._threads = threads
        self._server = _server_of(model)
        self._facts = Facts(**self._server.facts)
        frame = columns.as_frame(X)
        if isinstance(X, np.ndarray):
            frame = _named_by_position(frame, self._facts, self._server)
        self._label_of_input = _labels_of_inputs(self._facts, frame)
        if self._facts.names is None and not all(isinstance(label, str) for label in frame):
            self._server.opened.column_labels = list(frame.columns)
        labels = [label for label in frame.columns if label in self._label_of_input.values()]
        self.index = frame.index
        self.columns = {str(label): label for label in labels}

        features, codes = zip(*(columns.encode(frame[label]) for label in labels))
        answer = self._own_answer(frame[:_CHECKED_ROWS])
        self._classes = _classes_of(self._facts, answer, classes)
        self._has_probabilities = not self._classes or _are_probabilities(self._facts, answer)
        self._threshold = self._settle_threshold(threshold)
        self.subject = self._open(list(features), np.array(codes).T, frame, reference=None)

    def with_rows(self, rows: pd.DataFrame) -> ModelUnderAudit:
        """Return the same model and reference rows, with these rows as its test."""
        subject = self.subject
        if list(rows.columns) == [f"x{at}" for at in range(len(self.columns))]:  # It was a matrix.
            rows = rows.set_axis(list(self.columns.values()), axis=1)
        if absent := [label for label in self.columns.values() if label not in rows]:
            raise DataError(f"The rows have no column {absent[0]!r}.")
        features, codes = zip(
            *(
                columns.encode_like(feature, rows[self.columns[feature.name]])
                for feature in subject.data.columns
            )
        )
        X = np.array(codes).T
        assert subject.model is not None
        # A fast path that was found by probing holds only for the values that it was tried on.
        if subject.model.takes_frames or list(features) != subject.data.columns:
            return self._open(list(features), X, frame=None, reference=subject.fitted)
        predictions = subject.model.predict(X, self._threads)
        return replace(subject, test=self._rows(X, predictions), predictions=predictions)

    def outcomes(self, y: pd.Series) -> np.ndarray:
        """Return the codes of the caller's targets, with NaN for a class that the model lacks."""
        if self._classes:
            y = y.astype(object).map({label: at for at, label in enumerate(self._classes)}.get)
        return pd.to_numeric(y, errors="coerce").to_numpy(float, na_value=np.nan)

    def settings(self, method: str) -> None:
        """Return nothing, since there was no audit."""

    def _open(
        self,
        features: list[Feature],
        X: np.ndarray,
        frame: pd.DataFrame | None,
        reference: Rows | None,
    ) -> ModelUnderAudit:
        """Return the model with the test X. It is checked against the `frame` that X encodes."""
        data = _summary(features, self._classes).scored(self._has_probabilities)
        served = ServedModel(data, self._card(), self._server)
        checked = Rows.plain(X, np.zeros(len(X)), np.ones(len(X))).take(
            seeds.sample(len(X), _CHECKED_ROWS, 0, "checked rows")
        )
        try:
            checked_predictions = served.predict(checked.X)
            if frame is not None:
                self._check_same_as_own(served, checked_predictions, frame.iloc[checked.clusters])
            model: Model = served
            if self._codes_are_the_models(features):
                model = plain_twin(served, checked, checked_predictions) or served
            predictions = model.predict(X, self._threads)
        except ValueError as error:
            raise DataError(f"The model cannot be explained: {in_one_line(error)}") from None
        every_row = X if reference is None else np.vstack([X, reference.X])
        predictor, note = fast_path.choose(model, X, predictions, self._threads, every_row)
        test = self._rows(X, predictions)
        return ModelUnderAudit(
            data=data,
            predictor=predictor,
            test=test,
            predictions=predictions,
            fitted=test if reference is None else reference,
            threshold=self._threshold,
            model=model,
            path_note=note,
        )

    def _codes_are_the_models(self, features: list[Feature]) -> bool:
        """Return whether each category column has the categories of training, in their order.

        A twin is given codes. The rows that it is tried on may lack the level whose code differs.
        """
        raw_of = {feature.name: feature.raw for feature in features}
        raws = [raw_of[str(label)] for label in self._label_of_input.values()]
        lists = [raw.categories for raw in raws if raw and raw.categories is not None]
        return lists == self._facts.category_lists

    def _rows(self, X: np.ndarray, predictions: np.ndarray) -> Rows:
        """Return rows in which the model's own answers stand in for the targets."""
        y = decide(predictions, self._threshold) if self._classes else predictions[:, 0]
        return Rows.plain(X, y.astype(float), np.ones(len(X)))

    def _card(self) -> ModelCard:
        inputs = [
            Input(feature=str(label), role="value", name=name)
            for name, label in self._label_of_input.items()
        ]
        labels = list(map(str, self._classes))
        return ModelCard(
            library="sklearn",  # A served model never calls on its card's library.
            estimator=self._facts.estimator,
            inputs=inputs,
            served=self._server.serving.model_copy(update={"labels": labels}),
            threshold=self._threshold,
            probabilities=self._has_probabilities,
            form=self._facts.form,
        )

    def _own_answer(self, frame: pd.DataFrame) -> np.ndarray:
        """Return what the model says of the caller's own rows, which were never encoded."""
        rows = frame[list(self._label_of_input.values())].reset_index(drop=True)
        names = list(self._label_of_input)
        try:
            answer, _ = self._server.opened.answer("scores", rows.set_axis(names, axis=1))
        except Exception as error:  # The model's own code may raise anything.
            raise DataError(f"The model cannot predict these rows: {in_one_line(error)}") from error
        if answer is None or answer.ndim == 0 or len(answer) != len(rows):
            raise ConfigError("The model must return one prediction for each row.")
        return answer

    def _check_same_as_own(
        self, served: ServedModel, predictions: np.ndarray, frame: pd.DataFrame
    ) -> None:
        # The rows are asked in two halves, which shows if they depend on each other.
        halves = [half for half in (frame[::2], frame[1::2]) if len(half)]
        answer = np.concatenate([self._own_answer(half) for half in halves])
        own = served.to_predictions(served.as_output(answer))
        predictions = np.concatenate([predictions[::2], predictions[1::2]])
        if np.abs(predictions - own).max() > _TOLERANCE * np.abs(own).max():
            raise ValueError(
                "it predicts otherwise for a copy of the same rows. Its predictions may be random, "
                "or depend on the other rows or on the index"
            )

    def _settle_threshold(self, stated: float | None) -> float | None:
        if len(self._classes) != 2:
            if stated is not None:
                raise ConfigError("`threshold` is for a model with two classes.")
            return None
        if stated is None:
            usual = 0.5 if self._has_probabilities else 0.0
            return usual if self._facts.threshold is None else self._facts.threshold
        if self._has_probabilities and not 0 < stated < 1:
            raise ConfigError("`threshold` must be a probability between 0 and 1.")
        return stated


def _server_of(model: Any) -> LocalServer:
    """Return a server for a fitted object, or for the path of a model's file or folder."""
    if isinstance(model, str | os.PathLike):
        return supplied.open_file(Path(model))
    library = package(model)
    if library == "onnxruntime":
        raise ConfigError("Give the path of the ONNX file, which says more than its session does.")
    if library in _COPIED_LIBRARIES:
        model = copy.deepcopy(model)
    elif library == "lightgbm" and hasattr(model, "booster_"):
        model = copy.copy(model)  # This keeps its booster if the caller fits it again.
    is_function = not hasattr(model, "predict") and not hasattr(model, "predict_proba")
    # An XGBoost Booster itself predicts with all its rounds.
    serving = Served(kind="py" if is_function else "joblib", rounds="all")
    try:
        return LocalServer(serving, opened_from_object(model, dict(serving)))
    except TypeError as error:
        raise ConfigError(f"This is no model: {error}.") from None


def _named_by_position(frame: pd.DataFrame, facts: Facts, server: LocalServer) -> pd.DataFrame:
    """Return a matrix's frame with the model's own names. A model without any gets a matrix."""
    if facts.names is None:
        server.opened.takes_array = True
    elif len(facts.names) == frame.shape[1]:
        return frame.set_axis(facts.names, axis=1)
    return frame


def _labels_of_inputs(facts: Facts, frame: pd.DataFrame) -> dict[str, Any]:
    """Return the frame's column for each of the model's inputs, in the model's order."""
    label_of = {str(label): label for label in frame.columns}
    if facts.names is not None:
        matched = supplied.columns_named_by(facts, list(label_of))
        return {name: label_of[column] for name, column in matched.items()}
    if facts.count not in (None, len(label_of)):
        raise DataError(f"The model takes {facts.count} columns, and there are {len(label_of)}.")
    return label_of


def _classes_of(facts: Facts, answer: np.ndarray, stated: Sequence[Any] | None) -> list[Any]:
    """Return the labels of the model's classes in its own order, or none for a regression."""
    outputs = answer.size // len(answer)
    if stated is not None:
        if facts.classes and list(stated) != facts.classes:
            raise ConfigError(f"The model names its classes itself, as {facts.classes}.")
        gives_labels = isinstance(answer.flat[0], str)
        if len(stated) != max(outputs, 2) and not gives_labels:
            raise ConfigError(f"`classes` must name the model's {max(outputs, 2)} classes.")
        return list(stated)
    if facts.classes:
        return facts.classes
    if isinstance(answer.flat[0], str):
        raise ConfigError("The model answers with labels. List them all under `classes`.")
    if outputs > 1 and not _are_probabilities(facts, answer):
        raise ConfigError(f"The model has {outputs} outputs. Give a function that returns one.")
    is_classifier = (
        outputs > 1 or facts.estimator_type == "classifier" or facts.has_binary_objective
    )
    return list(range(max(outputs, 2))) if is_classifier else []


def _are_probabilities(facts: Facts, answer: np.ndarray) -> bool:
    """Return whether a classifier's answers are probabilities. Labels count as 0 or 1."""
    if facts.score_kind == "labels" or isinstance(answer.flat[0], str):
        return True
    by_class = answer.reshape(len(answer), -1).astype(float)
    sums_to_one = by_class.shape[1] == 1 or np.allclose(by_class.sum(axis=1), 1, atol=1e-4)
    is_declared = bool(facts.classes)  # A one-against-all classifier's need not sum to 1.
    return (
        facts.score_kind != "margins"
        and lie_between_0_and_1(by_class)
        and (sums_to_one or is_declared)
    )


def _summary(features: list[Feature], classes: list[Any]) -> DataSummary:
    """Return the description of rows that came from no file, and were not split."""
    return DataSummary(
        task="regression" if not classes else "binary" if len(classes) == 2 else "multiclass",
        target="prediction",
        classes=list(map(str, classes)),
        features={feature.name: feature for feature in features},
        rows=0,
        files=[],
        split_method="given",
        split_column=None,
        id_column=None,
        weight_column=None,
        parts={},
        decisions=[],
        left_out=[],
        associations=[],
        extras={},
        id_like=[],
    )
