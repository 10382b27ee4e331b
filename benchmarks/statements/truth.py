"""Works out what is true of a known model, or of a fit to it, by brute force and from its terms."""

from collections import defaultdict
from functools import cached_property

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.statements.models import KnownModel

_SAMPLED_ROWS = 250
_BACKGROUND_ROWS = 30


class Truth:
    """The true curves and shares of a model, over its test rows."""

    def __init__(self, model: KnownModel) -> None:
        self._model = model
        self.spread = float(self._predict(model.test).std())

    def _predict(self, rows: pd.DataFrame) -> np.ndarray:
        return self._model.predict(rows)

    def partial_dependence(self, name: str, values: list, rows: pd.DataFrame) -> np.ndarray:
        """Return the mean prediction of these rows, with a feature set to each of the values."""
        return np.array([self._predict(rows.assign(**{name: value})).mean() for value in values])

    def local_effects(self, name: str, edges: list) -> np.ndarray:
        """Return the accumulated local effects at these edges, up to a constant."""
        test = self._model.test
        steps = [0.0]
        for low, high in zip(edges, edges[1:]):
            is_inside = test[name].between(
                low, high, "both" if low == test[name].min() else "right"
            )
            steps.append(np.diff(self.partial_dependence(name, [low, high], test[is_inside]))[0])
        return np.cumsum(steps)

    @cached_property
    def _terms(self) -> dict[frozenset[str], np.ndarray]:
        """Return each feature's partial dependence at the test rows, and what each pair adds."""
        test = self._model.test
        by_features: dict[frozenset[str], np.ndarray] = defaultdict(lambda: np.zeros(len(test)))
        for term in self._model.terms:
            values = [shape(test) for shape in term.shapes]
            centred = [own - own.mean() for own in values]
            by_features[term.features] += term.weight * np.prod(centred, axis=0)
            if len(values) == 2:
                for shape, own, other in zip(term.shapes, centred, reversed(values)):
                    by_features[frozenset([shape.feature])] += term.weight * own * other.mean()
        return dict(by_features)

    @cached_property
    def shares(self) -> dict[frozenset[str], float]:
        """Return each term's share of the variance, with each overlap split equally."""
        unexplained = score = self._model.score(self._model.test)
        shares = {}
        for size in (1, 2):
            terms = {key: values for key, values in self._terms.items() if len(key) == size}
            total = sum(terms.values(), np.zeros(len(score)))
            for key, values in terms.items():
                shares[key] = np.cov(values, 2 * unexplained - total)[0, 1] / score.var(ddof=1)
            unexplained = unexplained - total
        return shares

    def uses(self, name: str) -> bool:
        """Return whether shuffling a feature moves the predictions by a tenth of their spread."""
        test = self._model.test
        shuffled = test.assign(**{name: np.roll(test[name], 1)})
        return bool((self._predict(shuffled) - self._predict(test)).std() > 0.1 * self.spread)

    def size_of(self, features: frozenset[str]) -> float:
        """Return a term's own variance over that of the score, or 0 if there is no such term."""
        values = self._terms.get(features, np.zeros(1))
        return float(values.var() / self._model.score(self._model.test).var())


class TruthOfFit(Truth):
    """The true curves and sizes of a LightGBM fit. Its `shares` are still the known model's."""

    def __init__(self, model: KnownModel, fit: lightgbm.Booster) -> None:
        self._fit = fit
        self._sizes: dict[frozenset[str], float] = {}
        super().__init__(model)

    def _predict(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(self._fit.predict(rows.to_numpy(), num_threads=1))

    def size_of(self, features: frozenset[str]) -> float:
        """Return a term's own variance over that of the score, on a sample of the test rows."""
        if features not in self._sizes:
            term = self._dependence(list(features))
            if len(features) > 1:
                term -= sum(self._dependence([name]) for name in features)
            self._sizes[features] = float(
                term.var() / self._score(self._model.test.to_numpy()).var()
            )
        return self._sizes[features]

    def _score(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self._fit.predict(X, raw_score=True, num_threads=1))

    def _dependence(self, names: list[str]) -> np.ndarray:
        """Return the mean score of some rows, with these features set to each of others' values."""
        test = self._model.test
        background = test[-_BACKGROUND_ROWS:].to_numpy()
        X = np.tile(background, (_SAMPLED_ROWS, 1, 1))
        X[:, :, test.columns.get_indexer(names)] = test[names].to_numpy()[:_SAMPLED_ROWS, None]
        return self._score(X.reshape(-1, X.shape[-1])).reshape(_SAMPLED_ROWS, -1).mean(axis=1)
