"""A Predictor that evaluates a tree ensemble with the compiled kernels.

The kernels work on bins, and not on values. A feature's bins are the intervals between the
ensemble's thresholds on it, so all values in one bin take the same path through every tree.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models.encoding import Encoder
from xaudit.models.predictor import Edit, Predictor, RowFunction
from xaudit.models.trees import work
from xaudit.models.trees.binned import Forest, InputSource
from xaudit.models.trees.flat import Ensemble
from xaudit.models.trees.links import apply_link
from xaudit.models.trees.plan import EditPlan
from xaudit.models.trees.what_if import BLOCK_ROWS, WhatIfKernel

# A batch of edits is run once it holds this many predictions, which bounds its memory.
_PREDICTIONS_PER_BATCH = 2**23
# A variant takes memory of its own however few rows there are, so it counts as this many rows.
_MIN_ROWS_PER_VARIANT = 1024
# Without edits a row takes little work, so a thread is given more rows at a time.
_UNEDITED_BLOCK_ROWS = 4 * BLOCK_ROWS

# An edit's new bins, by feature. Each array is [variant, row], or [variant, 1] for all rows.
_BinnedEdit = dict[int, np.ndarray]


def bin_ensemble(ensemble: Ensemble, encoder: Encoder, feature_count: int) -> Forest:
    """Return an ensemble that splits on the encoder's inputs, restated on the features' bins."""
    sources = [
        InputSource(
            feature=feature,
            by_bin=table,
            fill=np.nan if column.fill is None else column.fill,
            flags_missing=column.role == "missing",
        )
        for column, feature, table in zip(encoder.inputs, encoder.feature_of, encoder.tables)
    ]
    return Forest(ensemble, sources, feature_count)


class TreePredictor(Predictor):
    """Evaluates `forest`, which is the binned form of the model behind `predict`."""

    path = "tree kernels"
    budgeted = False
    has_own_scale = True

    def __init__(
        self, schema: Schema, predict: RowFunction, forest: Forest, threads: int = 1
    ) -> None:
        super().__init__(schema, predict)
        self.forest = forest
        self.threads = threads
        self.link = forest.ensemble.link
        self.precision = forest.ensemble.precision
        self._kernel = WhatIfKernel(forest)
        self.work = work.what_if_time(forest, self._kernel.walks)

    def margin(self, X: np.ndarray) -> np.ndarray:
        """Return the ensemble's raw scores [row, output], before the link."""
        margins = np.empty((len(X), self.forest.outputs))
        no_edits = EditPlan.from_edits([])
        no_new_bins = np.zeros((1, 1), np.uint32)

        def score_block(block: slice) -> None:
            leaf_sums, _ = self._kernel.run(self._bin_rows(X[block]), no_edits, no_new_bins)
            margins[block] = self.forest.margin(leaf_sums)

        self._run_in_threads(score_block, arrays.blocks(len(X), _UNEDITED_BLOCK_ROWS))
        return margins

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Yield the predictions [variant, row, output] for each edit of the rows.

        Edits are run in batches, since those in a batch share the work on the unedited features.
        """
        bins = self._bin_rows(X)
        predictions_per_variant = max(len(X), _MIN_ROWS_PER_VARIANT) * self.forest.outputs
        batch: list[_BinnedEdit] = []
        variant_count = 0
        for edit in edits:
            batch.append(self._bin_edit(X, edit))
            variant_count += len(edit.index)
            if variant_count * predictions_per_variant >= _PREDICTIONS_PER_BATCH:
                yield from self._predict_batch(bins, batch)
                batch = []
                variant_count = 0
        if batch:
            yield from self._predict_batch(bins, batch)

    def _bin_rows(self, X: np.ndarray) -> np.ndarray:
        """Return the bins [row, feature] of the rows, laid out as the kernel reads them."""
        return np.ascontiguousarray(self.forest.bins(X).T)

    def _bin_edit(self, X: np.ndarray, edit: Edit) -> _BinnedEdit:
        """Return the new bins of the edited features, and of those derived from them."""
        new_bins = {}
        for position, feature in enumerate(edit.columns):
            new_bins[feature] = self.forest.bin(feature, edit.table[:, position]).take(edit.index)
        if derived_features := self.derivations.affected_by(edit.columns):
            new_values = self.derivations.follow(X, edit.values())
            for feature in derived_features:
                new_bins[feature] = self.forest.bin(feature, new_values[feature])
        return new_bins

    def _predict_batch(self, bins: np.ndarray, batch: list[_BinnedEdit]) -> list[np.ndarray]:
        """Return the predictions [variant, row, output] for each edit in the batch."""
        plan = EditPlan.from_edits(batch)
        bins_by_edited_feature = [new_bins for edit in batch for new_bins in edit.values()]
        predictions = np.empty((plan.first_variant[-1], len(bins), self.forest.outputs))

        def score_block(block: slice) -> None:
            # The kernel takes the new bins of all edits, features and variants in one array.
            stacked = np.empty((plan.first_column[-1], block.stop - block.start), np.uint32)
            for new_bins, start in zip(bins_by_edited_feature, plan.first_column):
                is_same_for_all_rows = new_bins.shape[1] == 1
                of_block = new_bins if is_same_for_all_rows else new_bins[:, block]
                stacked[start : start + len(new_bins)] = of_block
            # Variants that reach the same leaves share a sum. `sum_index` is [row, variant].
            leaf_sums, sum_index = self._kernel.run(bins[block], plan, stacked.T.copy())
            by_sum = apply_link(self.link, self.forest.margin(leaf_sums))
            predictions[:, block] = by_sum.take(sum_index, axis=0).swapaxes(0, 1)

        self._run_in_threads(score_block, arrays.blocks(len(bins), BLOCK_ROWS))
        return np.split(predictions, plan.first_variant[1:-1])

    def _run_in_threads(self, score_block: Callable[[slice], None], blocks: list[slice]) -> None:
        """Call the function for every block of rows, and wait until all calls have ended."""
        list(arrays.in_threads(score_block, blocks, self.threads))
