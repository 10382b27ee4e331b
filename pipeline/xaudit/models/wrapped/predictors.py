"""The Predictors for estimators behind a Pipeline, and for combinations of fast models."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models.predictor import Edit, Predictor, RowFunction
from xaudit.models.probing import Probes
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.flat import Ensemble, given_inputs
from xaudit.models.wrapped.components import ScoreFunction
from xaudit.models.wrapped.input_map import InputMap
from xaudit.models.wrapped.input_tables import InputTables

_ROWS_PER_CALL = 2048  # The inputs of so few rows stay in the processor's cache.


class PreparedTrees(TreePredictor):
    """Evaluates a tree ensemble whose inputs are prepared by code that can only be probed.

    `prepare` turns rows [row, feature] into the ensemble's inputs. An `InputMap` records what it
    does to the values within the data's range, and those values are said to be covered. A row with
    any other value is scored by the model itself, through `predict`. Covered rows are scored by the
    kernels, which are the compiled functions in `models.trees`.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        prepare: RowFunction,
        stated_features: np.ndarray,
        predict: RowFunction,
        probes: Probes,
        threads: int,
    ) -> None:
        input_map = InputMap(ensemble, prepare, probes, stated_features)
        # No feature may get SHAP's credit for a split whose feature is unknown.
        ensemble = given_inputs(ensemble, input_map.untraced_inputs)
        forest = Forest(ensemble, input_map.sources, len(probes.schema.names))
        super().__init__(probes.schema, predict, forest, threads)
        self._intervals = input_map.intervals

    def covers(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return for each of a feature's values whether the kernels are known to be right there."""
        return self._intervals[feature].contain(values)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the predictions [row, output], from the model itself for rows not covered."""
        predictions = super().predict(X)
        needs_model = ~self._covers_rows(range(X.shape[1]), X)
        if needs_model.any():
            predictions[needs_model] = self.predict_exactly(X[needs_model])
        return predictions

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Yield the predictions [variant, row, output] for each edit of the rows.

        An edit goes to the what-if kernel only if all of its values are known to be covered.
        """
        are_rows_covered = self._covers_rows(range(X.shape[1]), X).all()

        def suits_kernel(edit: Edit) -> bool:
            if not are_rows_covered or self.derivations.affected_by(edit.columns):
                return False
            return bool(self._covers_rows(edit.columns, edit.table).all())

        # Consecutive edits of one kind stay together, so that the kernel can batch them.
        for is_for_kernel, consecutive_edits in itertools.groupby(edits, suits_kernel):
            if is_for_kernel:
                yield from TreePredictor.what_if(self, X, consecutive_edits)
            else:
                yield from Predictor.what_if(self, X, consecutive_edits)

    def _covers_rows(self, features: Iterable[int], table: np.ndarray) -> np.ndarray:
        """Return whether each row is covered, in a table with one column for each feature."""
        by_feature = [self.covers(feature, values) for feature, values in zip(features, table.T)]
        return np.all(by_feature, axis=0)


class LookedUpInputs(Predictor):
    """Calls a Pipeline's last estimator directly, on inputs that are looked up in tables.

    This is still the general path, but it spares the transformers, which take most of the time of
    a small neural network. A row with a value that the data lacks is scored by the whole model.
    """

    def __init__(
        self, schema: Schema, predict: RowFunction, tables: InputTables, score: RowFunction
    ) -> None:
        """`score` turns inputs [row, input] into the model's predictions."""
        super().__init__(schema, predict)
        self._tables = tables
        self._score = score

    def margin(self, X: np.ndarray) -> np.ndarray:
        """Return the predictions [row, output], since there is no link."""
        predictions = np.empty((len(X), len(self.schema.outputs)))
        is_known = np.empty(len(X), bool)

        def score_block(block: slice) -> None:
            inputs, is_known[block] = self._tables.look_up(X[block])
            predictions[block] = self._score(inputs)

        list(arrays.in_threads(score_block, arrays.blocks(len(X), _ROWS_PER_CALL), self.threads))
        if not is_known.all():
            predictions[~is_known] = self.predict_exactly(X[~is_known])
        return predictions


class Combined(Predictor):
    """Combines the predictions of fast `members`, in one of two ways.

    With `shares`, the prediction is the members' weighted average. With a `function`, there is one
    member, and the prediction is that function of the member's predictions [..., output].
    """

    path = "combined kernels"
    budgeted = False

    def __init__(
        self,
        schema: Schema,
        predict: RowFunction,
        members: list[Predictor],
        shares: list[float] | None = None,
        function: ScoreFunction | None = None,
    ) -> None:
        super().__init__(schema, predict)
        self.members = members
        self.shares = shares
        self.precision = max(member.precision for member in members)
        self.work = sum(member.work for member in members)
        self._function = function

    def margin(self, X: np.ndarray) -> np.ndarray:
        """Return the predictions [row, output], since a combination has no link of its own."""
        return self._combine([member.predict(X) for member in self.members])

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Yield the predictions [variant, row, output] for each edit of the rows."""
        edits_by_member = itertools.tee(edits, len(self.members))
        what_ifs = [
            member.what_if(X, member_edits)
            for member, member_edits in zip(self.members, edits_by_member)
        ]
        for member_predictions in zip(*what_ifs):
            yield self._combine(member_predictions)

    def _combine(self, member_predictions: Iterable[np.ndarray]) -> np.ndarray:
        shares = self.shares or [1]  # With a `function`, the one member has the whole share.
        weighted = [share * predictions for share, predictions in zip(shares, member_predictions)]
        average = np.sum(weighted, axis=0)
        return self._function(average) if self._function else average
