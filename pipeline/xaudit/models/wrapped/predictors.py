"""The Predictors of wrapped models."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from xaudit.data.records import Schema
from xaudit.models.predictor import Edit, Predictor
from xaudit.models.probing import Ask, Probes
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import Ensemble
from xaudit.models.wrapped.chart import InputMap


class PreparedTrees(TreePredictor):
    """Values that were not charted, such as those beyond the data's range, go to the model."""

    def __init__(
        self, ensemble: Ensemble, design: Ask, predict: Ask, probes: Probes, threads: int
    ) -> None:
        chart, schema = InputMap(ensemble, design, probes), probes.schema
        forest = Forest(ensemble, chart.sources, len(schema.names))
        super().__init__(schema, predict, forest, threads)
        self._cells = chart.cells

    def covers(self, feature: int, values: np.ndarray) -> np.ndarray:
        return self._cells[feature].cover(values)

    def predict(self, X: np.ndarray) -> np.ndarray:
        predictions, unknown = super().predict(X), ~self._covered(range(X.shape[1]), X)
        if unknown.any():
            predictions[unknown] = self.predict_exactly(X[unknown])
        return predictions

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        rows_covered = self._covered(range(X.shape[1]), X).all()

        def covered(edit: Edit) -> bool:
            alone = rows_covered and not self.derivations.affected_by(edit.columns)
            return bool(alone and self._covered(edit.columns, edit.table).all())

        for fast, run in itertools.groupby(edits, covered):
            yield from (TreePredictor if fast else Predictor).what_if(self, X, run)

    def _covered(self, features: Iterable[int], values: np.ndarray) -> np.ndarray:
        return np.all([self.covers(at, own) for at, own in zip(features, values.T)], axis=0)


class Combined(Predictor):
    """Any function of the predictions of fast members. With `shares`, it is their average."""

    path = "combined kernels"
    budgeted = False

    def __init__(
        self,
        schema: Schema,
        predict: Ask,
        members: list[Predictor],
        shares: list[float] | None = None,
        function: Callable[[np.ndarray], np.ndarray] = lambda mean: mean,
    ) -> None:
        super().__init__(schema, predict)
        self.members, self.shares, self._function = members, shares, function
        self.precision = max(member.precision for member in members)
        self.work = sum(member.work for member in members)

    def margin(self, X: np.ndarray) -> np.ndarray:
        return self._combine(member.predict(X) for member in self.members)

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        copies = itertools.tee(edits, len(self.members))
        answers = (member.what_if(X, own) for member, own in zip(self.members, copies))
        return map(self._combine, zip(*answers))

    def _combine(self, answers: Iterable[np.ndarray]) -> np.ndarray:
        weighted = [share * own for share, own in zip(self.shares or [1], answers)]
        return self._function(np.sum(weighted, axis=0))
