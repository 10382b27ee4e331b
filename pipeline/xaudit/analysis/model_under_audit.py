"""The model under audit, with the rows that it is explained on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from xaudit.analysis.distance import Distance
from xaudit.analysis.schema.config import Picking
from xaudit.core import arrays, seeds
from xaudit.core.memo import Memo
from xaudit.data.records import DataSummary, Value
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.metrics.by_row import decide, row_losses
from xaudit.metrics.performance import Scored
from xaudit.models.fits import AuditedFit
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor
from xaudit.models.production.loading import scores_of
from xaudit.models.production.served import open_stored
from xaudit.models.trees.links import apply_link


@dataclass(frozen=True)
class ModelUnderAudit:
    data: DataSummary
    predictor: Predictor
    test: Rows
    predictions: np.ndarray  # the model's own, [row of `test`, output]
    fitted: Rows
    threshold: float | None = None
    seed: int = 0
    picking: Picking = Picking()
    unlabelled: Rows | None = None
    validation: Callable[[], Rows] | None = None  # made only when it is asked for
    model: Model | None = None
    path_note: str = ""  # why it has this predictor
    absent: frozenset[str] = frozenset()  # The columns that monitored rows lack. They are NaN.
    shared: Memo = field(default_factory=Memo)  # with copies for other thresholds and pickings

    @cached_property
    def distance(self) -> Distance:
        return Distance(self.data, self.fitted)

    @property
    def fitted_margins(self) -> np.ndarray:
        return self.shared("fitted margins", lambda: self.predictor.margin(self.fitted.X))

    @property
    def fitted_predictions(self) -> np.ndarray:
        return apply_link(self.predictor.link, self.fitted_margins)

    @property
    def scored(self) -> tuple[Scored, Scored]:
        """The external test and the training rows."""
        return Scored(self.test, self.predictions), Scored(self.fitted, self.fitted_predictions)

    @cached_property
    def decisions(self) -> np.ndarray:
        return decide(self.predictions, self.threshold)

    @cached_property
    def spread(self) -> float:
        """Of the predictions: the scale against which an effect is large or small."""
        return float(arrays.weighted_sd(self.predictions, self.test.weights).mean())

    @cached_property
    def cases(self) -> dict[int, list[str]]:
        """The rows that local methods explain, with the reasons for each."""
        picking, ids = self.picking, self.test.ids
        picks = [(row, "by position") for row in picking.positions if row < len(self.test)]
        picks += [(row, "by id") for row in np.flatnonzero(np.isin(ids, picking.ids))[:100]]
        rules = [
            (picking.worst_errors, "among the worst errors", self._error),
            (picking.nearest_threshold * bool(self.data.classes), "a close decision", self._doubt),
            (picking.most_typical, "a typical row", self._oddness),
        ]
        for count, reason, rank in rules:
            if count:
                picks += [(row, reason) for row in np.argsort(rank(), kind="stable")[:count]]
        cases: dict[int, list[str]] = {}
        for row, reason in dict.fromkeys(picks):
            cases.setdefault(int(row), []).append(reason)
        return cases

    def output_of(self, row: int) -> int:
        """The output that a row's figures show: in a multiclass task, its predicted class."""
        return int(self.predictions[row].argmax())

    def generator(self, method: str, x: np.ndarray, *more: object) -> np.random.Generator:
        """Seeded by the row's values, so a row is explained alike wherever it stands."""
        return seeds.generator(self.seed, method, x.tolist(), *more)

    def values(self, x: np.ndarray) -> dict[str, Value]:
        return {feature.name: feature.value(code) for feature, code in zip(self.data.columns, x)}

    def actual(self, y: float) -> Value:
        if np.isnan(y):
            return None
        return self.data.classes[int(y)] if self.data.classes else float(y)

    def sampled_test(self, most: int, purpose: str) -> Rows:
        if most >= len(self.test):
            return self.test
        return self.test.take(seeds.sample(len(self.test), most, self.seed, purpose))

    def _error(self) -> np.ndarray:
        scores, test = self.predictions, self.test
        if self.data.amounts:
            return -row_losses("deviance", test.y, scores, self.data.power) * test.exposure(
                self.data
            )
        if not self.data.probabilities:  # their ranks are on the target's scale
            scores = np.column_stack([np.searchsorted(np.sort(s), s) / len(s) for s in scores.T])
        return -row_losses("mse", test.y, scores)

    def _doubt(self) -> np.ndarray:
        if self.threshold is not None:
            return np.abs(self.predictions[:, 0] - self.threshold)
        ordered = np.sort(self.predictions, axis=1)
        return ordered[:, -1] - ordered[:, -2]

    def _oddness(self) -> np.ndarray:
        return self.distance.between(self.distance.centre(), self.test.X)


def subject_of(space: Workspace, audited: AuditedFit, picking: Picking | None) -> ModelUnderAudit:
    """Made once per process, so that a model's stages share its predictor and what that scored."""
    fitted = audited.fitted

    def make() -> ModelUnderAudit:
        from xaudit.models.fast_path import choose  # it loads numba

        card, test, background = fitted.fit.card, space.part("test"), space.background
        data = space.data.scored(card.probabilities)
        model, shared = open_stored(data, card, fitted.content, fitted.control), Memo()
        predictor, note = choose(model, test.X, fitted.predictions, space.threads, space.rows.X)
        if card.served and card.served.scores:
            scored = ~np.isnan(background.extra(data, card.served.scores)).any(axis=1)
            background = background.take(scored) if scored.any() else test
            shared(
                "fitted margins", lambda: model.to_predictions(scores_of(card, data, background))
            )
        elif fitted.fit.parts:
            background = space.part(*fitted.fit.parts)
        return ModelUnderAudit(
            data, predictor, test, fitted.predictions, background, seed=space.seed,
            unlabelled=space.part("unlabelled") if card.can_predict else None, model=model,
            validation=partial(space.part, "validation"), path_note=note, shared=shared,
        )  # fmt: skip

    common, picked = space.shared(fitted.cache_key, make), picking or Picking()
    return space.shared(
        (audited.cache_key, picked.model_dump_json()),
        lambda: replace(common, threshold=audited.threshold, picking=picked),
    )
