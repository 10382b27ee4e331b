"""The cached stages that lead to a trained model, and the form in which a model is stored.

A stage's function runs on a worker and touches no file. It is given the `Workspace`, which holds
the split data. It returns a record, and may also return arrays to be cached with the record.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xaudit.core.store.cache import Arrays, pack
from xaudit.data.workspace import Workspace
from xaudit.metrics.performance import paired_difference
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import StatedThreshold
from xaudit.models import selection, training
from xaudit.models.control import ControlRows, choose_control_rows
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.model import Model
from xaudit.models.records import Candidate, Fit, Retraining
from xaudit.models.settings import ModelSettings, SelectionSettings, Shaping

# All candidates' files are held in memory until one has won. A larger winner is fitted again.
_LARGEST_KEPT_FILE = 2**27


@dataclass(frozen=True)
class Fitted:
    """A trained or loaded model, in the form in which it is handed from stage to stage."""

    cache_key: str
    fit: Fit
    content: bytes  # the model's file
    predictions: np.ndarray  # [test row, output]
    control: ControlRows  # the rows on which it must repeat its predictions when it is reopened


@dataclass(frozen=True)
class KeptFit:
    """A candidate's fit on the train rows, which spares the winner a second one."""

    cache_key: str
    fit: Fit
    content: bytes  # the model's file

    @classmethod
    def of(cls, cache_key: str, arrays: Arrays) -> "KeptFit | None":
        """Return the fit that a candidate's stage has kept among its arrays, if there is one."""
        if "model" not in arrays:
            return None
        fit = Fit.model_validate_json(arrays["fit"].tobytes())
        return cls(cache_key, fit, arrays["model"].tobytes())


@dataclass(frozen=True)
class FurtherPredictions:
    """The predictions that `FurtherRows` describes."""

    cache_key: str
    folds: int
    positions: np.ndarray  # of the rows, among those that a model may learn from
    predictions: np.ndarray  # [row, output]


@dataclass(frozen=True)
class AuditedFit:
    """The fit of a model that the audit examines, with its decision threshold."""

    fitted: Fitted
    threshold: float | None  # None unless the target has two classes
    # Predictions for rows outside the test set. Only the stages that use them are given them.
    further: FurtherPredictions | None = None

    @property
    def cache_key(self) -> tuple:
        """Return what identifies this fit in the cache keys of the stages that use it."""
        return self.fitted.cache_key, self.threshold, self.further and self.further.cache_key

    def on_all_rows(self) -> "AuditedFit":
        """Return the fit as if its further rows followed the test set's."""
        assert self.further is not None
        fitted = replace(
            self.fitted,
            cache_key=self.fitted.cache_key + self.further.cache_key,
            predictions=np.concatenate([self.fitted.predictions, self.further.predictions]),
        )
        return AuditedFit(fitted, self.threshold)


def score_candidate(
    space: Workspace,
    spec: ModelSettings,
    settings: SelectionSettings,
    metric: Metric,
    threshold: StatedThreshold | None,
    finished_fit: Fitted | None,
) -> tuple[Candidate, Arrays]:
    """Return the held-out score of `spec.params`, with the arrays of `selection.score`.

    `finished_fit` is the fit of these parameters on the train rows, if a stage has made it.
    """
    trained = None
    if finished_fit:
        card = finished_fit.fit.card
        model = Model(space.data, card, LIBRARIES[card.library].load(finished_fit.content))
        finished_fit.control.check(model)
        trained = training.Trained(model, rounds=None, warnings=[])
    rows = space.part(*space.training_parts)
    candidate, arrays, trained = selection.score(
        spec, space.data, rows, settings, metric, threshold, space.seed, trained, space.threads
    )
    if finished_fit is None and settings.method == "validation":
        model = trained.model
        content = model.library.save(model.estimator)
        if len(content) <= _LARGEST_KEPT_FILE:
            row_count = space.data.parts["train"].rows
            kept = Fit(card=model.card, parts=["train"], rows=row_count, warnings=trained.warnings)
            arrays |= {"model": pack(content), "fit": pack(kept.model_dump_json().encode())}
    return candidate, arrays


def fit(
    space: Workspace,
    model_type: str,
    params: dict[str, Any],
    rounds: int | None,
    parts: tuple[str, ...],
    shaping: Shaping,
    kept: KeptFit | None = None,
) -> tuple[Fit, Arrays]:
    """Train a model on these `parts` of the split, and return it as `to_stage_result` does.

    `rounds` is the number of boosting rounds that early stopping found during selection, if any.
    `kept` is this very fit, if the selection has made it already.
    """
    if kept:
        card = kept.fit.card
        content, warnings = kept.content, kept.fit.warnings
        model = Model(space.data, card, LIBRARIES[card.library].load(content))
    else:
        rows = space.part(*parts)
        trained = training.train(
            model_type, params, space.data, rows, space.seed, rounds=rounds, shaping=shaping
        )
        model, warnings = trained.model, trained.warnings
        content = model.library.save(model.estimator)
    predictions = model.predict(space.part("test").X, space.threads)
    return to_stage_result(space, model, content, predictions, parts, warnings)


def compare_retraining(
    space: Workspace,
    metric: Metric,
    threshold: float | None,
    resamples: int,
    train_only: Fitted,
    retrained: Fitted,
) -> Retraining:
    """Compare the fit on the train rows with the fit that also had the validation rows.

    The retrained fit is reverted if it is significantly worse on the test set. This is the
    only choice that the test set ever makes.
    """
    test = space.part("test")
    before = Scorer(test.y, train_only.predictions, threshold)
    after = Scorer(test.y, retrained.predictions, threshold)
    difference = paired_difference(metric, after, before, test, resamples, space.seed)
    # `metric.gain` is 1 if higher values are better, and -1 if lower ones are.
    best_case_gain = max(metric.gain * difference.low, metric.gain * difference.high)
    return Retraining(
        train_only=before.value(metric, test.weights),
        retrained=after.value(metric, test.weights),
        difference=difference,
        reverted=best_case_gain < 0,
    )


def to_stage_result(
    space: Workspace,
    model: Model,
    content: bytes,
    test_predictions: np.ndarray,
    parts: tuple[str, ...],
    notes: list[str],
) -> tuple[Fit, Arrays]:
    """Return a model's record, and arrays of its file, its test predictions and control rows.

    `content` is the model's file, and `parts` are the parts of the split that it was fitted on.
    """
    is_constant = not np.ptp(test_predictions, axis=0).any()
    if is_constant:
        notes = [
            *notes,
            "The model is constant: it predicts the same for every row of the test set.",
        ]
    row_count = sum(space.data.parts[part].rows for part in parts)
    record = Fit(card=model.card, parts=list(parts), rows=row_count, warnings=notes)
    if model.card.can_predict:
        control = choose_control_rows(model, space, test_predictions)
    else:
        control = ControlRows.none()
    return record, {"model": pack(content), "predictions": test_predictions, **control.to_arrays()}
