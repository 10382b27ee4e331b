"""Builds the fast Predictor of a wrapped model from the Predictors of its components.

A component is an estimator within the model, together with the steps that prepare its rows. Trees
go to the compiled code in `models.trees`, and a linear estimator gets a closed form. An average or
a calibrator is built from the Predictors of what it wraps. Any other component raises Unsupported.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xaudit.models import additive
from xaudit.models.libraries.catalog import library_of
from xaudit.models.linear_predictor import is_linear
from xaudit.models.predictor import Predictor, RowFunction
from xaudit.models.probing import Probes
from xaudit.models.trees.flat import LEAF, Ensemble, Unsupported, in_class_order, renumbered
from xaudit.models.trees.links import Link, MonotoneLink, apply_link
from xaudit.models.wrapped.components import Component, Member, ScoreFunction
from xaudit.models.wrapped.input_tables import UNKNOWN, InputTables
from xaudit.models.wrapped.predictors import Combined, LookedUpInputs, PreparedTrees

# A function counts as monotone if it never falls, beyond rounding, over a grid of this many points.
_MONOTONE_GRID_POINTS = 4096
_ROUNDING_ERROR = 1e-15
_MOST_LOOKED_UP_INPUTS = 1000  # With more, a sparse matrix is likely to be the faster.


class _TreesAndInputs(NamedTuple):
    """An ensemble, and the function that makes its inputs from rows [row, feature].

    The inputs are only those that the trees split on, numbered from 0.
    """

    ensemble: Ensemble
    prepare: RowFunction
    features: np.ndarray  # each input's feature, or UNKNOWN where that takes probing


@dataclass(frozen=True)
class Unwrapper:
    """Builds Predictors for the components of one model, in the target's order of classes."""

    probes: Probes
    # For each of the target's classes, its position among the model's. None means the same order.
    class_order: list[int] | None
    threads: int

    def predictor(self, component: Component, predict: RowFunction | None = None) -> Predictor:
        """Return a fast Predictor for the component, or raise Unsupported.

        `predict` gives the exact predictions. It is passed for the outermost component, and is
        then the whole model's. For the others it is the component's own scores.
        """
        predict = predict or partial(self._scores, component)
        if trees := self._as_trees(component):
            return PreparedTrees(*trees, predict, self.probes, self.threads)
        if members := component.members():
            predictors = [self.predictor(member.component) for member in members]
            shares = [member.share for member in members]
            return Combined(self.probes.schema, predict, predictors, shares)
        if transformation := component.transformation():
            inner, function = transformation
            return self.transformed(self.predictor(inner), function, predict, inner.gives_margins)
        if is_linear(component.estimator):
            return self._closed_form(component, predict)
        raise Unsupported("it is neither a tree ensemble nor linear")

    def with_looked_up_inputs(self, component: Component, predict: RowFunction) -> Predictor:
        """Return a Predictor that spares a Pipeline's transformers, or raise Unsupported."""
        design = component.design(self.probes.real_rows[:1])
        is_matrix = isinstance(design, np.ndarray) or hasattr(design, "toarray")
        if not is_matrix or design.dtype != np.float64 or design.shape[1] > _MOST_LOOKED_UP_INPUTS:
            raise Unsupported("its estimator does not take a small matrix of numbers")

        def prepare(X: np.ndarray) -> np.ndarray:
            inputs = component.design(X)
            return inputs if isinstance(inputs, np.ndarray) else inputs.toarray()

        tables = InputTables(prepare, self.probes)
        score = partial(self._scores, replace(component, steps=()))
        predictor = LookedUpInputs(self.probes.schema, predict, tables, score)
        predictor.threads = self.threads
        return predictor

    def transformed(
        self,
        inner: Predictor,
        function: ScoreFunction,
        predict: RowFunction,
        takes_margins: bool = False,
    ) -> Predictor:
        """Return the Predictor of a model whose predictions are a function of those of `inner`.

        `function` works in the model's own order of classes. `takes_margins` says that `inner`
        predicts margins, and not probabilities.
        """
        inverse_order = np.argsort(self.class_order).tolist() if self.class_order else None

        def transform(scores: np.ndarray) -> np.ndarray:
            """Apply `function` to scores [..., output] in the target's order of classes."""
            by_row = scores.reshape(-1, scores.shape[-1])
            transformed = function(_reorder_classes(by_row, inverse_order, takes_margins))
            in_order = _reorder_classes(transformed, self.class_order, are_margins=False)
            return in_order.reshape(scores.shape)

        # A monotone function of a single margin can serve as the link. The model then keeps the
        # inner one's exact SHAP values and counterfactuals.
        if len(inner.schema.outputs) == 1 and not isinstance(inner, Combined):
            inner_link = inner.link
            link = MonotoneLink(
                lambda margin: transform(apply_link(inner_link, margin)), inner_link
            )
            if self._never_falls(link, inner):
                return inner.with_link(link, predict)
        return Combined(inner.schema, predict, [inner], function=transform)

    def _never_falls(self, link: MonotoneLink, inner: Predictor) -> bool:
        """Return whether the link is monotone over the range of margins that `inner` gives."""
        margins = inner.margin(self.probes.unusual_rows())
        grid = np.linspace(margins.min(), margins.max(), _MONOTONE_GRID_POINTS)
        predictions = link.function(grid[:, None])[:, 0]
        return bool((np.diff(predictions) >= -_ROUNDING_ERROR).all())

    def _closed_form(self, component: Component, predict: RowFunction) -> Predictor:
        """Return the additive form of a linear estimator, with its preparation included."""
        schema = self.probes.schema
        has_margins = component.classifies and hasattr(component.estimator, "decision_function")
        if not has_margins:  # Its margins must then be recovered from its predictions.
            return additive.probe_predictions(schema, predict, self.probes)
        link: Link = "identity" if component.gives_margins else schema.rules.link
        margin = partial(self._scores, replace(component, gives_margins=True))
        return additive.ProbedTerms(schema, predict, margin, link, self.probes)

    def _as_trees(self, component: Component) -> _TreesAndInputs | None:
        """Return the component as a single tree ensemble, or None if it is not one."""
        if members := component.members():
            return self._average_as_trees(members)
        library = library_of(type(component.estimator))
        fitted = library.as_fitted(component.estimator)
        ensemble = None if fitted is None else library.trees(fitted)
        if ensemble is None:
            return None
        ensemble, used_inputs = _drop_unused_inputs(in_class_order(ensemble, self.class_order))
        if component.gives_margins:
            ensemble = replace(ensemble, link="identity")

        def prepare(X: np.ndarray) -> np.ndarray:
            return library.tree_inputs(component.estimator, component.design(X), used_inputs)

        features = np.full(len(used_inputs), UNKNOWN)
        if component.features:
            features = np.take(component.features, library.input_columns(fitted, used_inputs))
        return _TreesAndInputs(ensemble, prepare, features)

    def _average_as_trees(self, members: list[Member]) -> _TreesAndInputs | None:
        """Return an average as one ensemble, or None unless all members are trees with no link."""
        converted = [self._as_trees(member.component) for member in members]
        mergeable = [trees for trees in converted if trees and trees.ensemble.link == "identity"]
        if len(mergeable) < len(members):
            return None
        return _merge_average(mergeable, [member.share for member in members])

    def _scores(self, component: Component, X: np.ndarray) -> np.ndarray:
        """Return the component's own scores [row, output], in the target's order of classes."""
        return _reorder_classes(component.scores(X), self.class_order, component.gives_margins)


def _reorder_classes(scores: np.ndarray, order: list[int] | None, are_margins: bool) -> np.ndarray:
    """Return scores [row, output] in which output k is class `order[k]`.

    Two classes have a single output, so swapping them gives the score of the other class.
    """
    if not order or order == sorted(order):
        return scores
    if len(order) > 2:
        return scores[:, order]
    return -scores if are_margins else 1 - scores


def _drop_unused_inputs(ensemble: Ensemble) -> tuple[Ensemble, np.ndarray]:
    """Return the ensemble on just the inputs that it splits on, and their former positions."""
    columns = np.concatenate([tree.column for tree in ensemble.trees])
    used_inputs = np.unique(columns[columns != LEAF])
    new_positions = np.searchsorted(used_inputs, np.arange(columns.max() + 1))
    return renumbered(ensemble, new_positions), used_inputs


def _merge_average(members: list[_TreesAndInputs], shares: list[float]) -> _TreesAndInputs:
    """Return the weighted average of ensembles as one ensemble, with their inputs side by side."""
    ensembles = [member.ensemble for member in members]
    trees = []
    first_input = 0
    for ensemble, share in zip(ensembles, shares):
        input_count = max(tree.column.max() for tree in ensemble.trees) + 1
        for tree in renumbered(ensemble, first_input + np.arange(input_count)).trees:
            trees.append(replace(tree, value=tree.value * share / ensemble.divisor))
        first_input += input_count
    offset = np.array(shares) @ [ensemble.offset for ensemble in ensembles]
    precision = max(ensemble.precision for ensemble in ensembles)

    def prepare(X: np.ndarray) -> np.ndarray:
        return np.hstack([member.prepare(X) for member in members])

    features = np.concatenate([member.features for member in members])
    return _TreesAndInputs(Ensemble(trees, offset, precision=precision), prepare, features)
