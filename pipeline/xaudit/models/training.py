"""Trains a model of a config's `type` on given rows: its encoder, estimator and calibrator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaudit.data.columns.target import find_class
from xaudit.data.preparing import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.models import calibrating, encoding, estimators
from xaudit.models.encoding import Encoder
from xaudit.models.libraries.base import EarlyStopping, EncodedRows
from xaudit.models.libraries.catalog import library_of
from xaudit.models.model import Model
from xaudit.models.records import Input, ModelCard
from xaudit.models.settings import Shaping

_CALIBRATION_FOLDS = 5
_NO_SHAPING = Shaping()
_SIGN_OF_DIRECTION = {"increasing": 1, "decreasing": -1}
_PARAMETERS_BY_CLASS = ("class_weight", "class_weights", "priors", "class_prior")


@dataclass(frozen=True)
class StoppingRows:
    """Held-out rows for early stopping. A fit ends after `patience` rounds without gain on them."""

    rows: Rows
    patience: int


@dataclass(frozen=True)
class Trained:
    """A freshly trained model."""

    model: Model
    rounds: int | None  # the number of boosting rounds, if the fit stopped early
    warnings: list[str]  # notes on the fit, for the report


def train(
    model_type: str,
    params: dict[str, Any],
    data: DataSummary,
    rows: Rows,
    seed: int,
    stopping: StoppingRows | None = None,
    rounds: int | None = None,
    shaping: Shaping = _NO_SHAPING,
) -> Trained:
    """Return a model of the config's `type` and `params`, trained on the rows.

    A booster may stop early on the `stopping` rows, or be given the number of `rounds` at which
    an earlier fit stopped. `shaping` holds the config's `monotone`, `calibrate` and `drop`.
    """
    trainer = _Trainer(model_type, params, data, seed, shaping)
    trained = trainer.fit(rows, stopping, rounds)
    if not shaping.calibrate:
        return trained

    held_out_rows, predictions = trainer.cross_predict(rows, trained.rounds or rounds)
    calibrators = calibrating.fit(shaping.calibrate, held_out_rows, predictions)
    card = trained.model.card.model_copy(update={"calibrator": calibrators})
    article = "an" if shaping.calibrate == "isotonic" else "a"
    note = (
        f"Its probabilities pass through {article} {shaping.calibrate} calibrator. The saved "
        "model applies it when xaudit opens it, but not in its own library."
    )
    model = Model(data, card, trained.model.estimator)
    return Trained(model, trained.rounds, [*trained.warnings, note])


@dataclass(frozen=True)
class _Trainer:
    """Fits one configured estimator, without a calibrator, on whichever rows it is given."""

    model_type: str
    params: dict[str, Any]
    data: DataSummary
    seed: int
    shaping: Shaping

    def fit(self, rows: Rows, stopping: StoppingRows | None, rounds: int | None) -> Trained:
        """Return the encoder and the estimator, both fitted on the rows."""
        data = self.data
        params = _with_class_codes(self.params, data.classes)
        estimator = estimators.build(self.model_type, data.task, params, self.seed, data.power)
        if rounds is not None:
            estimator.set_params(n_estimators=rounds)
        inputs = self._choose_inputs_and_constrain(estimator, rows)
        encoder = Encoder(data, inputs)
        mean_weight = self._mean_weight(estimator, rows)

        def encode(part: Rows) -> EncodedRows:
            y = part.y.astype(int) if data.classes else part.y
            return EncodedRows(encoder(part.X), y, part.weights / part.weights.mean() * mean_weight)

        early_stopping = None
        if stopping:
            early_stopping = EarlyStopping(encode(stopping.rows), stopping.patience)
        library = library_of(estimator)
        fitted, stopped_at = library.fit(
            estimator, encode(rows), encoder.categorical, early_stopping
        )
        card = ModelCard(
            library=library.name,
            estimator=type(estimator).__name__,
            inputs=inputs,
            form=library.form(fitted),
            link=library.link(fitted),
        )
        return Trained(Model(data, card, fitted), stopped_at, library.warnings(estimator, fitted))

    def cross_predict(self, rows: Rows, rounds: int | None) -> tuple[Rows, np.ndarray]:
        """Return the held-out rows of a cross-validation, and their predictions [row, output]."""
        advice = "remove `calibrate`"
        folds = split.class_folds(self.data, rows, _CALIBRATION_FOLDS, self.seed, advice)
        positions = []
        predictions = []
        for is_training, is_held_out in folds:
            model = self.fit(rows.take(is_training), None, rounds).model
            positions.append(np.flatnonzero(is_held_out))
            predictions.append(model.predict(rows.X[is_held_out]))
        return rows.take(np.concatenate(positions)), np.concatenate(predictions)

    def _choose_inputs_and_constrain(self, estimator: Any, rows: Rows) -> list[Input]:
        """Return the estimator's inputs, and set its monotone constraints on them."""
        library = library_of(estimator)
        directions = self.shaping.monotone
        if directions:
            # Some estimators take no missing values once they are constrained. This placeholder
            # lets `input_needs` see that, before the inputs are known.
            library.set_monotone(estimator, [1])
        dropped = self.data.with_derived(self.shaping.drop)
        inputs = encoding.fit(self.data, rows, library.input_needs(estimator))
        inputs = [column for column in inputs if column.feature not in dropped]
        if directions:
            library.set_monotone(estimator, [self._monotone_sign(column) for column in inputs])
        return inputs

    def _monotone_sign(self, column: Input) -> int:
        """Return 1 if the prediction may only rise with the input, -1 if only fall, or else 0."""
        direction = self.shaping.monotone.get(column.feature)
        if direction is None or column.role != "value":
            return 0
        return _SIGN_OF_DIRECTION[direction]

    def _mean_weight(self, estimator: Any, rows: Rows) -> float:
        """Return the mean that the sample weights are scaled to.

        Penalties and minimum leaf sizes are measured against the weighted loss, so a mean of 1
        keeps the unit of the weights from changing the model. A Tweedie deviance also grows with
        the unit of the target, by the exponent 2 - power, and the weights then cancel that. For
        example, a Poisson target (power 1) with a mean of 100 gets a mean weight of 1/100.
        """
        power = self.data.power
        if not power or not library_of(estimator).deviance_params(type(estimator), power):
            return 1.0
        mean_target = np.average(rows.y, weights=rows.weights) or 1  # 0 has no negative power.
        return mean_target ** (power - 2)


def _with_class_codes(params: dict[str, Any], classes: list[str]) -> dict[str, Any]:
    """Return the parameters, with those that are set by class restated for the classes' codes.

    The estimator is fitted on the codes 0, 1, ..., which are positions in `classes`. A user
    writes such a parameter as a mapping from labels, or as a list in the labels' sorted order.
    """
    coded_params = dict(params)
    for key in params.keys() & _PARAMETERS_BY_CLASS:
        setting = params[key]
        if isinstance(setting, dict):
            by_code = dict.fromkeys(range(len(classes)), 1)  # An unlisted class has the weight 1.
            for label, value in setting.items():
                by_code[find_class(str(label), classes, key)] = value
            coded_params[key] = by_code
        elif isinstance(setting, list) and len(setting) == len(classes):
            coded_params[key] = [setting[rank] for rank in _sorted_ranks(classes)]
    return coded_params


def _sorted_ranks(classes: list[str]) -> np.ndarray:
    """Return each label's position once they are sorted, as numbers if they all are numbers."""
    try:
        order = np.argsort([float(label) for label in classes])
    except ValueError:
        order = np.argsort(classes)
    return np.argsort(order)
