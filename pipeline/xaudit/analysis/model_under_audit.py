"""The model under audit, with its rows: all that an explainer or a check computes from.

Two sets of rows matter. The test set (`test`) was kept out of training and selection, and is
what gets explained and judged. The rows that the model was fitted on (`fitted`) are the reference:
they give the scale of distances, and the background of SHAP values.

Predictions have the shape [row, output]. A regression or a binary task has one output, and a
multiclass task has one for each class. A margin is a prediction before the model's link function,
such as log-odds.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from xaudit.analysis.distance import Distance
from xaudit.analysis.schema.config import MOST_PICKED, Picking
from xaudit.core import arrays, seeds
from xaudit.core.memo import Memo
from xaudit.data.records import DataSummary, Value
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.metrics.by_row import decide, row_losses
from xaudit.metrics.performance import Scored
from xaudit.models.fits import AuditedFit, Fitted
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor
from xaudit.models.production.loading import scores_of
from xaudit.models.production.served import open_stored
from xaudit.models.trees.links import apply_link

_FITTED_MARGINS = "fitted margins"  # Their key in `ModelUnderAudit.shared`.


@dataclass(frozen=True)
class ModelUnderAudit:
    """One model, with the rows that it is explained on. Functions take it as `subject`."""

    data: DataSummary
    predictor: Predictor  # The fastest way to predict that was verified against the model.
    test: Rows
    predictions: np.ndarray  # What the model itself predicts for `test`.
    fitted: Rows  # The model's training rows, or stand-ins if those are unknown.
    threshold: float | None = None  # None unless the task is binary.
    seed: int = 0
    picking: Picking = Picking()  # Which single rows to explain.
    unlabelled: Rows | None = None  # The data's rows without a target, if the model can score them.
    validation: Callable[[], Rows] | None = None  # This makes the validation rows when called.
    model: Model | None = None  # None if the predictor wraps a plain function.
    path_note: str = ""  # A sentence for the report on why this predictor was chosen.
    absent: frozenset[str] = frozenset()  # The columns that monitored rows lack. They are NaN.
    further: Scored | None = None  # Rows outside a small test, with predictions like the test's.
    # How the predictions of the further rows were made: by refits that have not seen those rows, or
    # by the model itself, which may have learnt their outcomes.
    further_is_refitted: bool = False
    includes_further_rows: bool = False  # Whether `test` has had the further rows added to it.
    # Values that are computed once. Copies with another threshold or picking share them.
    shared: Memo = field(default_factory=Memo)

    @cached_property
    def distance(self) -> Distance:
        """Return the distance between rows, on the scale of the training rows."""
        return Distance(self.data, self.fitted)

    @property
    def fitted_margins(self) -> np.ndarray:
        """Return the margins [row, output] of the training rows."""
        return self.shared(_FITTED_MARGINS, lambda: self.predictor.margin(self.fitted.X))

    @property
    def fitted_predictions(self) -> np.ndarray:
        """Return the predictions [row, output] for the training rows."""
        return apply_link(self.predictor.link, self.fitted_margins)

    @property
    def scored(self) -> tuple[Scored, Scored]:
        """Return the test set and the training rows, each with its predictions."""
        return Scored(self.test, self.predictions), Scored(self.fitted, self.fitted_predictions)

    @cached_property
    def decisions(self) -> np.ndarray:
        """Return the position of the class that is decided for each test row."""
        return decide(self.predictions, self.threshold)

    @cached_property
    def spread(self) -> float:
        """Return the predictions' standard deviation, against which an effect is large or small."""
        return float(arrays.weighted_sd(self.predictions, self.test.weights).mean())

    @cached_property
    def cases(self) -> dict[int, list[str]]:
        """Return the positions of the test rows to explain singly, each with why it was picked."""
        reasons_by_row: dict[int, list[str]] = {}
        for reason, rows in self._picked_rows().items():
            for row in dict.fromkeys(rows):
                reasons_by_row.setdefault(row, []).append(reason)
        return reasons_by_row

    @property
    def has_honest_outcomes(self) -> bool:
        """Return whether every row of `test` was predicted without knowledge of its outcome."""
        return self.further_is_refitted or not self.includes_further_rows

    def with_further_rows(self) -> "ModelUnderAudit":
        """Return a copy whose `test` is followed by the further rows, if there are any."""
        if self.further is None or self.includes_further_rows:
            return self
        joined = Scored(self.test, self.predictions).followed_by(self.further)
        return replace(
            self, test=joined.rows, predictions=joined.predictions, includes_further_rows=True
        )

    def output_of(self, row: int) -> int:
        """Return the output that a test row's figures show: in a multiclass task, its top class."""
        return int(self.predictions[row].argmax())

    def generator(self, method: str, x: np.ndarray, *purpose: object) -> np.random.Generator:
        """Return a random generator for explaining the row `x` [feature] by the named method.

        The row's values seed it, so that a row is explained alike wherever it stands in a file.
        """
        return seeds.generator(self.seed, method, x.tolist(), *purpose)

    def values(self, x: np.ndarray) -> dict[str, Value]:
        """Return an encoded row [feature] in the user's terms, by the features' names."""
        return {feature.name: feature.value(code) for feature, code in zip(self.data.columns, x)}

    def actual(self, y: float) -> Value:
        """Return an encoded target as its class's name or its number, or None if it is missing."""
        if np.isnan(y):
            return None
        return self.data.classes[int(y)] if self.data.classes else float(y)

    def sampled_test(self, max_rows: int, purpose: str) -> Rows:
        """Return the test rows, or a random sample if there are too many. `purpose` seeds it."""
        if max_rows >= len(self.test):
            return self.test
        return self.test.take(seeds.sample(len(self.test), max_rows, self.seed, purpose))

    def _picked_rows(self) -> dict[str, list[int]]:
        """Return the positions of the rows that each key of `explain.rows` picks, by reason."""
        picking = self.picking
        has_listed_id = np.isin(self.test.ids, picking.ids)
        picked = {
            "by position": [row for row in picking.positions if row < len(self.test)],
            "by id": np.flatnonzero(has_listed_id)[:MOST_PICKED].tolist(),
        }
        if picking.worst_errors:
            picked["among the worst errors"] = _smallest(-self._errors(), picking.worst_errors)
        if picking.nearest_threshold and self.data.classes:
            leads = self._leads_of_decisions()
            picked["a close decision"] = _smallest(leads, picking.nearest_threshold)
        if picking.most_typical:
            from_centre = self.distance.between(self.distance.centre(), self.test.X)
            picked["a typical row"] = _smallest(from_centre, picking.most_typical)
        return picked

    def _errors(self) -> np.ndarray:
        """Return each test row's loss: its deviance for amounts, and otherwise squared error."""
        if self.data.amounts:
            deviances = row_losses("deviance", self.test.y, self.predictions, self.data.power)
            return deviances * self.test.exposure(self.data)
        scores = self.predictions
        if not self.data.probabilities:
            # Raw scores have any scale, but their ranks lie between 0 and 1, as the target does.
            scores = np.column_stack([_relative_ranks(output) for output in scores.T])
        return row_losses("mse", self.test.y, scores)

    def _leads_of_decisions(self) -> np.ndarray:
        """Return each test row's distance from the threshold, or its top class's lead."""
        if self.threshold is not None:
            return np.abs(self.predictions[:, 0] - self.threshold)
        ascending = np.sort(self.predictions, axis=1)
        return ascending[:, -1] - ascending[:, -2]


def _smallest(values: np.ndarray, count: int) -> list[int]:
    """Return the positions of the `count` smallest values. Of equal ones, the first is taken."""
    return np.argsort(values, kind="stable")[:count].tolist()


def _relative_ranks(scores: np.ndarray) -> np.ndarray:
    """Return for each score the share of all scores that lie below it."""
    return np.searchsorted(np.sort(scores), scores) / len(scores)


def subject_of(space: Workspace, audited: AuditedFit, picking: Picking | None) -> ModelUnderAudit:
    """Return the model under audit for a stored fit, with its threshold and these picked rows.

    A process opens each fit only once, so that its stages share the predictor and its results.
    """
    opened = space.shared(audited.fitted.cache_key, lambda: _open(space, audited.fitted))
    picking_or_default = picking or Picking()

    def complete() -> ModelUnderAudit:
        subject = replace(opened, threshold=audited.threshold, picking=picking_or_default)
        further = audited.further
        if further is None:
            return subject
        scored = Scored(space.background.take(further.positions), further.predictions)
        return replace(subject, further=scored, further_is_refitted=further.folds > 0)

    return space.shared((audited.cache_key, picking_or_default.model_dump_json()), complete)


def _open(space: Workspace, fitted: Fitted) -> ModelUnderAudit:
    """Return a stored fit with its predictor and its rows, but without a threshold."""
    from xaudit.models import fast_path  # It loads numba, which reading a run does not need.

    card = fitted.fit.card
    data = space.data.scored(card.probabilities, card.is_negated)
    test = space.part("test")
    model = open_stored(data, card, fitted.content, fitted.control)
    predictor, path_note = fast_path.choose(
        model, test.X, fitted.predictions, space.threads, space.rows.X
    )

    shared = Memo()
    reference_rows = space.background
    if card.served and card.served.scores:
        # The model is only a column of scores. It cannot predict, so the reference rows are those
        # that have a score, and their margins are read from the column. If none has a score, the
        # test rows stand in.
        has_score = ~np.isnan(reference_rows.extra(data, card.served.scores)).any(axis=1)
        reference_rows = reference_rows.take(has_score) if has_score.any() else test
        shared(_FITTED_MARGINS, lambda: model.to_predictions(scores_of(card, data, reference_rows)))
    elif fitted.fit.parts:  # They are unknown for some loaded models, which keep the background.
        reference_rows = space.part(*fitted.fit.parts)

    return ModelUnderAudit(
        data=data,
        predictor=predictor,
        test=test,
        predictions=fitted.predictions,
        fitted=reference_rows,
        seed=space.seed,
        unlabelled=space.part("unlabelled") if card.can_predict else None,
        validation=partial(space.part, "validation"),
        model=model,
        path_note=path_note,
        shared=shared,
    )
