"""Builds a wrapped model's Predictor from those of its parts."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xaudit.models import additive
from xaudit.models.libraries.catalog import library_of
from xaudit.models.linear_predictor import is_linear
from xaudit.models.predictor import Predictor
from xaudit.models.probing import Ask, Probes
from xaudit.models.trees.flat import LEAF, Ensemble, Unsupported, in_class_order, renumbered
from xaudit.models.trees.links import Link, MonotoneLink, apply_link
from xaudit.models.wrapped.parts import Component, Function
from xaudit.models.wrapped.predictors import Combined, PreparedTrees


@dataclass(frozen=True)
class Unwrapper:
    """Every part's predictor has our order of classes."""

    probes: Probes
    order: list[int] | None
    threads: int

    def predictor(self, part: Component, predict: Ask | None = None) -> Predictor:
        """`predict` is the whole model's, for its outermost part."""
        schema, predict = self.probes.schema, predict or partial(self._respond, part)
        if trees := self._trees(part):
            return PreparedTrees(*trees, predict, self.probes, self.threads)
        if members := part.members():
            fast = [self.predictor(member) for member, _ in members]
            return Combined(schema, predict, fast, [share for _, share in members])
        if mapping := part.mapping():
            inner, function = mapping
            return self.mapped(self.predictor(inner), function, predict, inner.raw)
        if not is_linear(part.estimator):
            raise Unsupported("it is neither a tree ensemble nor linear")
        if not (part.classifies and hasattr(part.estimator, "decision_function")):
            return additive.probed(schema, predict, self.probes)
        link: Link = "identity" if part.raw else schema.rules.link
        margin = partial(self._respond, replace(part, raw=True))
        return additive.ProbedTerms(schema, predict, margin, link, self.probes)

    def _trees(self, part: Component) -> tuple[Ensemble, Ask] | None:
        """With a function that gives just the inputs that the trees split on."""
        if members := part.members():
            found = [self._trees(member) for member, _ in members]
            plain = [one for one in found if one and one[0].link == "identity"]
            return _averaged(plain, [s for _, s in members]) if len(plain) == len(found) else None
        library = library_of(type(part.estimator))
        bare = library.bare(part.estimator)
        if bare is None or not (ensemble := library.trees(bare)):
            return None
        ensemble = in_class_order(ensemble, self.order)
        column = np.concatenate([tree.column for tree in ensemble.trees])
        used = np.unique(column[column != LEAF])
        ensemble = renumbered(ensemble, np.searchsorted(used, np.arange(column.max() + 1)))
        return (
            replace(ensemble, link="identity") if part.raw else ensemble,
            lambda X: library.inputs(part.estimator, part.design(X), used),
        )

    def mapped(
        self, inner: Predictor, own_function: Function, predict: Ask, raw: bool = False
    ) -> Predictor:
        """For a model that passes the answers of `inner` through a function."""
        link, back = inner.link, self.order and np.argsort(self.order).tolist()

        def function(values: np.ndarray) -> np.ndarray:
            own = _reordered(values.reshape(-1, values.shape[-1]), back, raw)
            return _reordered(own_function(own), self.order, raw=False).reshape(values.shape)

        if len(inner.schema.outputs) == 1 and not isinstance(inner, Combined):
            rising = MonotoneLink(lambda margin: function(apply_link(link, margin)), link)
            margins = inner.margin(self.probes.odd_rows())
            reach = np.linspace(margins.min(), margins.max(), 4096)[:, None]
            if (np.diff(rising.function(reach)[:, 0]) >= -1e-15).all():
                return inner.relinked(rising, predict)
        return Combined(inner.schema, predict, [inner], function=function)

    def _respond(self, part: Component, X: np.ndarray) -> np.ndarray:
        return _reordered(part.respond(X), self.order, part.raw)


def _reordered(values: np.ndarray, order: list[int] | None, raw: bool) -> np.ndarray:
    if not order or order == sorted(order):
        return values
    return values[:, order] if len(order) > 2 else (not raw) - values


def _averaged(members: list[tuple[Ensemble, Ask]], shares: list[float]) -> tuple[Ensemble, Ask]:
    """Without a link, an average of ensembles is one ensemble on all their inputs."""
    trees, inputs = [], 0
    for (ensemble, _), share in zip(members, shares):
        own = max(tree.column.max() for tree in ensemble.trees) + 1
        for tree in renumbered(ensemble, inputs + np.arange(own)).trees:
            trees.append(replace(tree, value=tree.value * share / ensemble.divisor))
        inputs += own
    offset = np.array(shares) @ [ensemble.offset for ensemble, _ in members]
    return (
        Ensemble(trees, offset, precision=max(ensemble.precision for ensemble, _ in members)),
        lambda X: np.hstack([design(X) for _, design in members]),
    )
