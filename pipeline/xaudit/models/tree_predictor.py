"""The Predictor's operations on the tree kernels."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models.encoding import Encoder
from xaudit.models.predictor import Edit, Predictor
from xaudit.models.probing import Ask
from xaudit.models.trees import work
from xaudit.models.trees.binned import Forest, InputSource
from xaudit.models.trees.flat import Ensemble
from xaudit.models.trees.links import apply_link
from xaudit.models.trees.plan import EditPlan
from xaudit.models.trees.what_if import BLOCK_ROWS, WhatIfKernel

_CELLS_PER_BATCH = 2**23
_Bins = dict[int, np.ndarray]  # by feature: [variant, row or 1]


def bin_ensemble(ensemble: Ensemble, encoder: Encoder, features: int) -> Forest:
    sources = [
        InputSource(
            feature, table, np.nan if spec.fill is None else spec.fill, spec.role == "missing"
        )
        for spec, feature, table in zip(encoder.inputs, encoder.feature_of, encoder.tables)
    ]
    return Forest(ensemble, sources, features)


class TreePredictor(Predictor):
    path = "tree kernels"
    budgeted = False

    def __init__(self, schema: Schema, predict: Ask, forest: Forest, threads: int = 1) -> None:
        super().__init__(schema, predict)
        self.forest, self.threads, self._kernel = forest, threads, WhatIfKernel(forest)
        self.link, self.precision = forest.ensemble.link, forest.ensemble.precision
        self.work = work.what_if_time(forest, self._kernel.walks)

    def margin(self, X: np.ndarray) -> np.ndarray:
        result = np.empty((len(X), self.forest.outputs))
        plan, nothing = EditPlan.from_edits([]), np.zeros((1, 1), np.uint32)

        def score(rows: slice) -> None:
            bins = np.ascontiguousarray(self.forest.bins(X[rows]).T)
            result[rows] = self.forest.margin(self._kernel.run(bins, plan, nothing)[0])

        self._each(score, arrays.blocks(len(X), 4 * BLOCK_ROWS))
        return result

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Edits are batched, since they share the work on the unedited columns."""
        bins, variants = np.ascontiguousarray(self.forest.bins(X).T), 0
        batch: list[_Bins] = []
        for edit in edits:
            batch.append(self._bin_edit(X, edit))
            variants += len(edit.index)
            if variants * max(len(X), 1024) * self.forest.outputs >= _CELLS_PER_BATCH:
                yield from self._run(bins, batch)
                batch, variants = [], 0
        if batch:
            yield from self._run(bins, batch)

    def _bin_edit(self, X: np.ndarray, edit: Edit) -> _Bins:
        binned = {
            column: self.forest.bin(column, edit.table[:, at]).take(edit.index)
            for at, column in enumerate(edit.columns)
        }
        if derived := self.derivations.affected_by(edit.columns):
            values = self.derivations.follow(X, edit.values())
            binned |= {column: self.forest.bin(column, values[column]) for column in derived}
        return binned

    def _run(self, bins: np.ndarray, batch: list[_Bins]) -> list[np.ndarray]:
        plan = EditPlan.from_edits(batch)
        stacked = [new for edit in batch for new in edit.values()]
        result = np.empty((plan.first_variant[-1], len(bins), self.forest.outputs))

        def score(rows: slice) -> None:
            new = np.empty((plan.first_column[-1], rows.stop - rows.start), np.uint32)
            for part, start in zip(stacked, plan.first_column):
                new[start : start + len(part)] = part if part.shape[1] == 1 else part[:, rows]
            sums, places = self._kernel.run(bins[rows], plan, new.T.copy())
            predictions = apply_link(self.link, self.forest.margin(sums))
            result[:, rows] = predictions.take(places, axis=0).swapaxes(0, 1)

        self._each(score, arrays.blocks(len(bins), BLOCK_ROWS))
        return np.split(result, plan.first_variant[1:-1])

    def _each(self, work: Callable[[slice], None], blocks: list[slice]) -> None:
        list(arrays.in_threads(work, blocks, self.threads))
