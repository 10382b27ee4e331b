"""What the stages of a model's fit compute. They run on workers, and touch no file."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Fitted:
    """A model in its stored form."""

    cache_key: str
    fit: Fit
    content: bytes
    predictions: np.ndarray  # [external-test row, output]
    control: ControlRows


@dataclass(frozen=True)
class AuditedFit:
    fitted: Fitted
    threshold: float | None

    @property
    def cache_key(self) -> tuple:
        return self.fitted.cache_key, self.threshold


def score_candidate(
    space: Workspace,
    spec: ModelSettings,
    how: SelectionSettings,
    metric: Metric,
    threshold: StatedThreshold | None,
    ready: Fitted | None,
) -> tuple[Candidate, Arrays]:
    trained = None
    if ready:
        estimator = LIBRARIES[ready.fit.card.library].load(ready.content)
        model = Model(space.data, ready.fit.card, estimator)
        ready.control.check(model)
        trained = training.Trained(model, None, [])
    rows, seed = space.part(*space.training_parts), space.seed
    return selection.score(
        spec, space.data, rows, how, metric, threshold, seed, trained, space.threads
    )


def fit(
    space: Workspace,
    kind: str,
    params: dict[str, Any],
    rounds: int | None,
    parts: tuple[str, ...],
    shaping: Shaping,
) -> tuple[Fit, Arrays]:
    rows = space.part(*parts)
    trained = training.train(kind, params, space.data, rows, space.seed, None, rounds, shaping)
    model = trained.model
    predictions = model.predict(space.part("test").X, space.threads)
    content = model.library.save(model.estimator)
    return stored(space, model, content, predictions, parts, trained.warnings)


def compare_retraining(
    space: Workspace, metric: Metric, threshold: float | None, resamples: int, *fits: Fitted
) -> Retraining:
    """The one choice that the external test makes: to revert a fit that is clearly worse."""
    test = space.part("test")
    before, after = (Scorer(test.y, one.predictions, threshold) for one in fits)
    difference = paired_difference(metric, after, before, test, resamples, space.seed)
    return Retraining(
        train_only=before.value(metric, test.weights),
        retrained=after.value(metric, test.weights),
        difference=difference,
        reverted=max(metric.gain * difference.low, metric.gain * difference.high) < 0,
    )


def stored(
    space: Workspace,
    model: Model,
    content: bytes,
    predictions: np.ndarray,
    parts: tuple[str, ...],
    notes: list[str],
) -> tuple[Fit, Arrays]:
    """`predictions` are for the external test, and `parts` are those that it was fitted on."""
    if not np.ptp(predictions, axis=0).any():
        notes = [*notes, "The model is constant: it predicts the same for every external-test row."]
    rows = sum(space.data.parts[part].rows for part in parts)
    record = Fit(card=model.card, parts=list(parts), rows=rows, warnings=notes)
    if model.card.can_predict:
        control = choose_control_rows(model, space, predictions)
    else:
        control = ControlRows.none()
    return record, {"model": pack(content), "predictions": predictions, **control.to_arrays()}
