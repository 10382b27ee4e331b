"""Chooses the fastest Predictor that reproduces a model's own predictions.

A fast path evaluates a model without calling it: by the tree kernels, which are the compiled
functions in `trees`, or in closed form for an additive model. A fast path is looked for first in
the model's structure, and then by probing, which means scoring made-up rows. It is accepted only
if it gives the model's own predictions on real and on made-up rows. Otherwise the model takes the
general path, on which it is simply called.
"""

import copy
import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from xaudit.core import seeds
from xaudit.models import additive, calibrating
from xaudit.models.linear_predictor import LinearPredictor, is_linear
from xaudit.models.model import INVERSE_LINKS, Model
from xaudit.models.predictor import Predictor
from xaudit.models.probing import Probes
from xaudit.models.records import Calibrator
from xaudit.models.tree_predictor import TreePredictor, bin_ensemble
from xaudit.models.trees.flat import Unsupported, in_class_order
from xaudit.models.wrapped.components import Component
from xaudit.models.wrapped.predictors import Combined
from xaudit.models.wrapped.unwrap import Unwrapper
from xaudit.models.wrapped.work import estimate_work

_VERIFICATION_ROWS = 1000
_SHARE_ON_THRESHOLDS = 0.25  # of the values in those rows, for a model of trees
# A library writes a threshold beyond this size to send all numbers to the same side.
_LARGEST_REAL_THRESHOLD = 1e30
_SMALLEST_SCALE = 1e-300  # This keeps the tolerance positive if every prediction is 0.


def choose(
    model: Model,
    X: np.ndarray,
    predictions: np.ndarray,
    threads: int = 1,
    every_row: np.ndarray | None = None,
) -> tuple[Predictor, str]:
    """Return the model's Predictor, and a note for the report on why it was chosen.

    `predictions` are the model's own for the rows `X`. `every_row` holds `X` and all other rows
    that will be explained, and probes are made from its values. By default it is just `X`.
    """
    if not model.card.can_predict:
        return _general_path(model, threads, "there are only its scores")
    builder = _FastPathBuilder(X if every_row is None else every_row, threads)
    reasons = []
    for build in (builder.from_structure, builder.from_predictions):
        try:
            predictor = build(model)
            verified_rows = _verify(predictor, model, X, predictions)
        except Unsupported as reason:
            reasons.append(str(reason))
            continue
        except Exception as error:  # A library may have changed, or a model may refuse a probe.
            reasons.append(f"its structure could not be read ({type(error).__name__})")
            continue
        note = (
            f"xaudit explains this model with a fast method ({predictor.path}). That "
            f"method reproduced the model's own predictions on {verified_rows:,} rows, to "
            f"{math.floor(-math.log10(predictor.precision))} significant digits."
        )
        # A trained model with a calibrator is probed only to see whether that curve rises.
        if builder.has_probed and not model.card.calibrator:
            note += (
                " Tests with varied inputs showed that the model transforms each column "
                "independently of the others, which this method requires."
            )
        return predictor, note
    # The first reason is about the model's structure, so it is the more specific one.
    predictor, note = _general_path(model, threads, reasons[0])
    # A model that compares rows with its training rows spends its time on that, and not on its
    # transformers. Its ties could also fall otherwise for a dense matrix.
    if not predictor.work:
        with suppress(Exception):  # This includes Unsupported.
            shortcut = builder.with_looked_up_inputs(model)
            _verify(shortcut, model, X, predictions)
            return shortcut, note
    return predictor, note


def _general_path(model: Model, threads: int, reason: str) -> tuple[Predictor, str]:
    """Return a Predictor that calls the model, and a note that gives the reason for that."""
    predictor = Predictor(model.schema, partial(model.predict, threads=threads))
    predictor.threads = threads
    with suppress(Exception):  # An estimator may only look like one whose cost is known.
        if exposed := model.exposed_estimator():
            component = Component(exposed.estimator, steps=(), classifies=False)
            predictor.work = estimate_work(component.unwrapped())
    return predictor, (
        "The model is explained by asking it for predictions, and not by reading its structure, "
        f"because {reason}."
    )


class _FastPathBuilder:
    """Builds unverified fast Predictors. Its methods raise Unsupported where there is none."""

    def __init__(self, X: np.ndarray, threads: int) -> None:
        self._X = X
        self._threads = threads
        self._probes: Probes | None = None  # Most models need none, so they are made on demand.

    @property
    def has_probed(self) -> bool:
        """Return whether any Predictor so far has needed probes."""
        return self._probes is not None

    def from_predictions(self, model: Model) -> Predictor:
        """Return the closed form of a model whose predictions turn out to be additive."""
        return additive.probe_predictions(model.schema, model.predict, self._probes_for(model))

    def from_structure(self, model: Model) -> Predictor:
        """Return a Predictor that is read from the estimator's trees or coefficients.

        Calibrators or an inverse link may follow the estimator. The last of those steps is taken
        off, the rest of the model is built by recursion, and the step is then put back.
        """
        card = model.card
        if card.recalibrator:
            inner = self.from_structure(_with_card_fields(model, recalibrator=None))
            return self._add_calibrators(inner, card.recalibrator, None, model)
        if card.calibrator:
            inner = self.from_structure(_with_card_fields(model, calibrator=None))
            return self._add_calibrators(inner, card.calibrator, card.class_order, model)
        if card.link != "identity":
            inner = self.from_structure(_with_card_fields(model, link="identity"))
            return self._add_inverse_link(inner, model)
        return self._from_estimator(model)

    def with_looked_up_inputs(self, model: Model) -> Predictor:
        """Return a Predictor that calls a Pipeline's last estimator without its transformers."""
        component = _component_of(model)
        if len(component.steps) == 1:
            raise Unsupported("it has no transformers")
        unwrapper = Unwrapper(self._probes_for(model), model.card.class_order, self._threads)
        predict = partial(model.predict, threads=self._threads)
        return unwrapper.with_looked_up_inputs(component, predict)

    def _from_estimator(self, model: Model) -> Predictor:
        """Return a Predictor for a model whose predictions are those of its estimator."""
        schema = model.schema
        class_order = model.card.class_order
        if not model.takes_frames:  # The model's Encoder makes the inputs, so they are known.
            if ensemble := model.library.trees(model.estimator):
                ensemble = in_class_order(ensemble, class_order)
                forest = bin_ensemble(ensemble, model.encoder, len(schema.names))
                return TreePredictor(schema, model.predict, forest, self._threads)
            if is_linear(model.estimator):
                return LinearPredictor(model)
        component = _component_of(model)
        unwrapper = Unwrapper(self._probes_for(model), class_order, self._threads)
        return unwrapper.predictor(component, model.predict)

    def _add_calibrators(
        self,
        inner: Predictor,
        calibrators: list[Calibrator],
        class_order: list[int] | None,
        model: Model,
    ) -> Predictor:
        """Return `inner` followed by calibrators, which take the classes in `class_order`."""
        unwrapper = Unwrapper(self._probes_for(model), class_order, self._threads)
        return unwrapper.transformed(inner, partial(calibrating.apply, calibrators), model.predict)

    def _add_inverse_link(self, inner: Predictor, model: Model) -> Predictor:
        """Return `inner`, which predicts a logarithm of the target, followed by its inverse."""
        predicts_its_margin = inner.link == "identity" and not isinstance(inner, Combined)
        if model.card.link == "log" and predicts_its_margin:
            return inner.with_link("exp", model.predict)
        unwrapper = Unwrapper(self._probes_for(model), None, self._threads)
        return unwrapper.transformed(inner, INVERSE_LINKS[model.card.link], model.predict)

    def _probes_for(self, model: Model) -> Probes:
        if self._probes is None:
            self._probes = Probes(model.schema, self._X)
        return self._probes


def _component_of(model: Model) -> Component:
    """Return the model's innermost estimator, with the steps that prepare its rows."""
    exposed = model.exposed_estimator()
    if exposed is None:
        raise Unsupported("xaudit cannot see inside it, and it is not a sum of one term per column")
    component = Component(
        exposed.estimator,
        steps=(exposed.prepare,),
        classifies=bool(model.schema.classes),
        gives_margins=not model.card.probabilities,
        features=tuple(model.encoder.feature_of),
    )
    return component.unwrapped()


def _with_card_fields(model: Model, **fields: Any) -> Model:
    """Return a shallow copy of the model whose card has these fields changed."""
    changed = copy.copy(model)
    changed.card = model.card.model_copy(update=fields)
    return changed


def _verify(predictor: Predictor, model: Model, X: np.ndarray, predictions: np.ndarray) -> int:
    """Return on how many rows the Predictor was found to equal the model, or raise Unsupported."""
    made_up_rows = _make_up_rows(predictor, X)
    expected = np.concatenate([predictions, model.predict(made_up_rows)])
    actual = predictor.predict(np.concatenate([X, made_up_rows]))
    if actual.shape != expected.shape:
        raise Unsupported("its outputs do not match its classes")
    error = np.abs(actual - expected).max()
    tolerance = predictor.precision * max(np.abs(expected).max(), _SMALLEST_SCALE)
    if np.isnan(error) or error > tolerance:
        raise Unsupported(
            f"xaudit's faster copy of it differed from its predictions by up to {error:.2g}"
        )
    return len(expected)


def _make_up_rows(predictor: Predictor, X: np.ndarray) -> np.ndarray:
    """Return rows like those of what-ifs, in which each cell comes from another row of `X`."""
    generator = seeds.generator(0, "probes")
    source_rows = generator.integers(len(X), size=(_VERIFICATION_ROWS, X.shape[1]))
    rows = np.take_along_axis(X, source_rows, axis=0)
    if isinstance(predictor, TreePredictor):
        _move_onto_thresholds(rows, predictor, generator)
    return rows


def _move_onto_thresholds(
    rows: np.ndarray, predictor: TreePredictor, generator: np.random.Generator
) -> None:
    """Move some numbers in `rows` onto split thresholds or just above, where rounding matters."""
    for feature, thresholds in predictor.forest.edges.items():
        thresholds = thresholds[np.abs(thresholds) < _LARGEST_REAL_THRESHOLD]
        if not len(thresholds) or predictor.schema.columns[feature].has_levels:
            continue
        moved_rows = np.flatnonzero(generator.random(len(rows)) < _SHARE_ON_THRESHOLDS)
        on_threshold = generator.choice(thresholds, len(moved_rows))
        just_above = np.nextafter(on_threshold, np.inf)
        values = np.where(moved_rows % 2 == 1, on_threshold, just_above)
        is_covered = predictor.covers(feature, values)
        rows[moved_rows[is_covered], feature] = values[is_covered]
