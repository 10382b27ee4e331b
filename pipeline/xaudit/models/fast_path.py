"""Picks the fastest Predictor that has just reproduced the model's own predictions."""

from functools import partial

import numpy as np

from xaudit import seeds
from xaudit.models.linear_predictor import LinearPredictor, is_linear
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor
from xaudit.models.tree_predictor import TreePredictor
from xaudit.trees.flat import Unsupported, in_class_order

_PROBES = 1000


def choose(
    model: Model, X: np.ndarray, predictions: np.ndarray, threads: int = 1
) -> tuple[Predictor, str]:
    """The predictor, and a sentence on why. `predictions` are the model's own, for `X`."""
    try:
        fast = _candidate(model, threads)
        probes = _probes(fast, X)
        expected = np.concatenate([predictions, model.predict(probes)])
        found = fast.predict(np.concatenate([X, probes]))
        if found.shape != expected.shape:
            raise Unsupported("its outputs do not match its classes")
        error = np.abs(found - expected).max()
        if not error <= fast.precision * max(np.abs(expected).max(), 1e-300):
            raise Unsupported(f"the fast form missed its predictions by up to {error:.2g}")
    except Unsupported as reason:
        general = Predictor(model.schema, partial(model.predict, threads=threads))
        return general, f"The model is explained through its own predictions, because {reason}."
    return fast, (
        f"The {fast.path} reproduced the model's own predictions on {len(expected):,} rows, to a "
        f"relative {fast.precision:g}."
    )


def _candidate(model: Model, threads: int) -> TreePredictor | LinearPredictor:
    if not model.card.can_predict:
        raise Unsupported("there are only its scores")
    if model.takes_frames:
        raise Unsupported("it prepares its input columns itself")
    try:
        if ensemble := model.library.trees(model.estimator):
            return TreePredictor(model, in_class_order(ensemble, model.card.class_order), threads)
        if is_linear(model.estimator):
            return LinearPredictor(model)
    except (AttributeError, KeyError, IndexError, ValueError) as error:
        # A newer library may store its model differently.
        raise Unsupported(f"its structure could not be read ({error!r})") from error
    raise Unsupported("it is neither a tree ensemble nor linear")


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
                probes[chosen, feature] = np.where(chosen % 2, on, np.nextafter(on, np.inf))
    return probes
