"""Picks the fastest Predictor that has just reproduced the model's own predictions."""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np

from xaudit.core import seeds
from xaudit.models import additive, calibrating
from xaudit.models.linear_predictor import LinearPredictor, is_linear
from xaudit.models.model import INVERSE_LINKS, Model
from xaudit.models.predictor import Predictor
from xaudit.models.probing import Probes
from xaudit.models.tree_predictor import TreePredictor, bin_ensemble
from xaudit.models.trees.flat import Unsupported, in_class_order
from xaudit.models.wrapped.parts import Component
from xaudit.models.wrapped.predictors import Combined
from xaudit.models.wrapped.unwrap import Unwrapper
from xaudit.models.wrapped.work import opaque_work

_PROBES = 1000


def choose(
    model: Model,
    X: np.ndarray,
    predictions: np.ndarray,
    threads: int = 1,
    every_row: np.ndarray | None = None,
) -> tuple[Predictor, str]:
    """The predictor, and a sentence on why. `predictions` are the model's own, for `X`.

    `every_row` holds `X` and all others that will be scored; a model's columns are probed on them.
    """
    probes = cache(lambda: Probes(model.schema, X if every_row is None else every_row))
    reasons = [] if model.card.can_predict else ["there are only its scores"]
    for way in (_by_structure, _by_probing) if model.card.can_predict else ():
        try:
            fast = way(model, probes, threads)
            rows = _verified(fast, model, X, predictions)
        except Unsupported as reason:
            reasons.append(str(reason))
        except Exception as error:  # a newer library, or the user's code on a made-up row
            reasons.append(f"its structure could not be read ({type(error).__name__})")
        else:
            probed = " Probing found that it prepares each column on its own."
            probed *= probes.cache_info().currsize and not model.card.calibrator
            return fast, (
                f"The {fast.path} reproduced the model's own predictions on {rows:,} rows, to a "
                f"relative {fast.precision:g}.{probed}"
            )
    general = Predictor(model.schema, partial(model.predict, threads=threads))
    with suppress(Exception):  # it only looks like a model that we know
        general.work = opaque_work(Component((model.opened() or [None])[0], (), False).core())
    return general, f"The model is explained through its own predictions, because {reasons[0]}."


def _by_structure(model: Model, probes: Callable[[], Probes], threads: int) -> Predictor:
    schema, order = model.schema, model.card.class_order
    for key, its_order in (("recalibrator", None), ("calibrator", order)):
        if calibrators := getattr(model.card, key):
            plain = copy.copy(model)
            plain.card = model.card.model_copy(update={key: None})
            inner = _by_structure(plain, probes, threads)
            function = partial(calibrating.apply, calibrators)
            return Unwrapper(probes(), its_order, threads).mapped(inner, function, model.predict)
    if model.card.link != "identity":
        plain = copy.copy(model)
        plain.card = model.card.model_copy(update={"link": "identity"})
        inner = _by_structure(plain, probes, threads)
        if (
            model.card.link == "log"
            and inner.link == "identity"
            and not isinstance(inner, Combined)
        ):
            return inner.relinked("exp", model.predict)
        inverse = INVERSE_LINKS[model.card.link]
        return Unwrapper(probes(), None, threads).mapped(inner, inverse, model.predict)
    if not model.takes_frames:
        if ensemble := model.library.trees(model.estimator):
            forest = bin_ensemble(in_class_order(ensemble, order), model.encoder, len(schema.names))
            return TreePredictor(schema, model.predict, forest, threads)
        if is_linear(model.estimator):
            return LinearPredictor(model)
    if not (opened := model.opened()):
        raise Unsupported("its structure is out of sight, and its columns act together")
    estimator, hand_over = opened
    part = Component(
        estimator, (hand_over,), bool(schema.classes), raw=not model.card.probabilities
    )
    return Unwrapper(probes(), order, threads).predictor(part.core(), model.predict)


def _by_probing(model: Model, probes: Callable[[], Probes], threads: int) -> Predictor:
    return additive.probed(model.schema, model.predict, probes())


def _verified(fast: Predictor, model: Model, X: np.ndarray, predictions: np.ndarray) -> int:
    """On how many rows."""
    probes = _probes(fast, X)
    expected = np.concatenate([predictions, model.predict(probes)])
    found = fast.predict(np.concatenate([X, probes]))
    if found.shape != expected.shape:
        raise Unsupported("its outputs do not match its classes")
    error = np.abs(found - expected).max()
    if not error <= fast.precision * max(np.abs(expected).max(), 1e-300):
        raise Unsupported(f"the fast form missed its predictions by up to {error:.2g}")
    return len(expected)


def _probes(fast: Predictor, X: np.ndarray) -> np.ndarray:
    """Mixed-up rows like those that what-ifs make, a quarter of their values on a threshold."""
    generator = seeds.generator(0, "probes")
    probes = np.take_along_axis(X, generator.integers(len(X), size=(_PROBES, X.shape[1])), axis=0)
    if isinstance(fast, TreePredictor):
        for feature, edges in fast.forest.edges.items():
            edges = edges[np.abs(edges) < 1e30]
            if len(edges) and not fast.schema.columns[feature].has_levels:
                chosen = np.flatnonzero(generator.random(_PROBES) < 0.25)
                on = generator.choice(edges, len(chosen))
                on = np.where(chosen % 2, on, np.nextafter(on, np.inf))
                probes[chosen, feature] = np.where(
                    fast.covers(feature, on), on, probes[chosen, feature]
                )
    return probes
