"""Fits one estimator, with its encoder, on the rows that it is given."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaudit.data.columns.target import find_class
from xaudit.data.preparing import split
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.models import calibrating, encoding, estimators
from xaudit.models.encoding import Encoder
from xaudit.models.libraries.base import EncodedRows
from xaudit.models.libraries.catalog import library_of
from xaudit.models.model import Model
from xaudit.models.records import ModelCard
from xaudit.models.settings import Shaping

_FOLDS = 5  # for a calibrator
_AS_IT_COMES = Shaping()


@dataclass(frozen=True)
class Stopping:
    rows: Rows
    patience: int


@dataclass(frozen=True)
class Trained:
    model: Model
    rounds: int | None
    warnings: list[str]


def train(
    kind: str,
    params: dict[str, Any],
    schema: DataSummary,
    rows: Rows,
    seed: int,
    stopping: Stopping | None = None,
    rounds: int | None = None,
    shaping: Shaping = _AS_IT_COMES,
) -> Trained:
    """A model of the config's type `kind`. `rounds` repeats an earlier fit's early stop."""
    fit = partial(_fit, kind, params, schema, seed, shaping)
    trained = fit(rows, stopping, rounds)
    if not shaping.calibrate:
        return trained
    held_out, predictions = [], []
    for fitting, scoring in split.class_folds(schema, rows, _FOLDS, seed, "remove `calibrate`"):
        held_out.append(np.flatnonzero(scoring))
        fold = fit(rows.take(fitting), None, trained.rounds or rounds).model
        predictions.append(fold.predict(rows.X[scoring]))
    calibrator = calibrating.fit(
        shaping.calibrate, rows.take(np.concatenate(held_out)), np.concatenate(predictions)
    )
    card = trained.model.card.model_copy(update={"calibrator": calibrator})
    note = (
        f"Its probabilities pass through {'an' if shaping.calibrate == 'isotonic' else 'a'} "
        f"{shaping.calibrate} calibrator. The saved model applies it when xaudit opens it, but "
        "not in its own library."
    )
    model = Model(schema, card, trained.model.estimator)
    return Trained(model, trained.rounds, [*trained.warnings, note])


def _fit(
    kind: str,
    params: dict[str, Any],
    schema: DataSummary,
    seed: int,
    shaping: Shaping,
    rows: Rows,
    stopping: Stopping | None,
    rounds: int | None,
) -> Trained:
    coded = _in_our_codes(params, schema.classes)
    estimator = estimators.build(kind, schema.task, coded, seed, schema.power)
    if rounds is not None:
        estimator.set_params(n_estimators=rounds)
    library, dropped = library_of(estimator), schema.with_derived(shaping.drop)
    if shaping.monotone:  # first, since a constrained estimator may no longer take gaps
        library.constrain(estimator, [1])
    inputs = encoding.fit(schema, rows, library.needs(estimator))
    inputs = [spec for spec in inputs if spec.feature not in dropped]
    if shaping.monotone:
        signs = {name: 1 if way == "increasing" else -1 for name, way in shaping.monotone.items()}
        library.constrain(
            estimator, [signs.get(i.feature, 0) * (i.role == "value") for i in inputs]
        )
    card = ModelCard(library=library.name, estimator=type(estimator).__name__, inputs=inputs)
    encoder = Encoder(schema, inputs)

    # Penalties and least leaf sizes count weight, so its scale would change the model. So would
    # the unit of a target that is fitted by its deviance.
    unit = 1.0
    if schema.power and library.for_amounts(type(estimator), schema.power):
        unit = (np.average(rows.y, weights=rows.weights) or 1) ** (schema.power - 2)

    def sample(of: Rows) -> EncodedRows:
        y = of.y.astype(int) if schema.classes else of.y
        return EncodedRows(encoder(of.X), y, of.weights / of.weights.mean() * unit)

    watch = (sample(stopping.rows), stopping.patience) if stopping else None
    fitted, found = library.fit(estimator, sample(rows), encoder.categorical, watch)
    card = card.model_copy(update={"form": library.form(fitted), "link": library.link(fitted)})
    return Trained(Model(schema, card, fitted), found, library.warnings(estimator, fitted))


def _in_our_codes(params: dict[str, Any], classes: list[str]) -> dict[str, Any]:
    """Settings by class name the user's labels, or list them in sorted order."""
    try:
        ranks = np.argsort(np.argsort(list(map(float, classes))))
    except ValueError:
        ranks = np.argsort(np.argsort(classes))
    coded = dict(params)
    for key in params.keys() & {"class_weight", "class_weights", "priors", "class_prior"}:
        if isinstance(given := params[key], dict):
            named = {find_class(str(label), classes, key): value for label, value in given.items()}
            coded[key] = dict.fromkeys(range(len(classes)), 1) | named
        elif isinstance(given, list) and len(given) == len(classes):
            coded[key] = [given[rank] for rank in ranks]
    return coded
