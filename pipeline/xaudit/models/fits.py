"""What the stages of a model's fit compute. They run on workers, and touch no file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaudit.data.workspace import Workspace
from xaudit.errors import ConfigError
from xaudit.metrics.performance import paired_difference
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.models import loading, model, selection, training
from xaudit.models.records import Candidate, Fit, Retraining
from xaudit.models.settings import ModelSettings, SelectionSettings
from xaudit.store.cache import Arrays, pack


@dataclass(frozen=True)
class Fitted:
    """A model in its stored form."""

    cache_key: str
    fit: Fit
    content: bytes
    predictions: np.ndarray  # [external-test row, output]

    def open(self, space: Workspace) -> model.Model:
        return model.load(space.data, self.fit.card, self.content)


@dataclass(frozen=True)
class Audited:
    fitted: Fitted
    threshold: float | None

    @property
    def cache_key(self) -> tuple:
        return self.fitted.cache_key, self.threshold


def candidate(
    space: Workspace,
    spec: ModelSettings,
    how: SelectionSettings,
    metric: Metric,
    threshold: float | str,
    ready: Fitted | None,
) -> Candidate:
    trained = training.Trained(ready.open(space), None, []) if ready else None
    rows, seed = space.part(*space.seen), space.seed
    return selection.score(
        spec, space.data, rows, how, metric, threshold, seed, trained, space.threads
    )


def fit(
    space: Workspace, kind: str, params: dict[str, Any], rounds: int | None, parts: tuple[str, ...]
) -> tuple[Fit, Arrays]:
    trained = training.train(kind, params, space.data, space.part(*parts), space.seed, None, rounds)
    return _stored(space, trained, parts)


def load(space: Workspace, name: str, spec: ModelSettings, content: bytes) -> tuple[Fit, Arrays]:
    try:
        trained = loading.load(spec, content, space.data, space.part("test").X)
    except ConfigError as error:
        raise ConfigError(f"models.{name}: {error}") from None
    return _stored(space, trained, space.seen * spec.trained_on_data)


def retraining(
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


def _stored(
    space: Workspace, trained: training.Trained, parts: tuple[str, ...]
) -> tuple[Fit, Arrays]:
    made, notes = trained.model, list(trained.warnings)
    predictions = made.predict(space.part("test").X, space.threads)
    if not np.ptp(predictions, axis=0).any():
        notes.append("The model is constant: it predicts the same for every external-test row.")
    rows = sum(space.data.parts[part].rows for part in parts)
    record = Fit(card=made.card, parts=list(parts), rows=rows, warnings=notes)
    return record, {"model": pack(made.library.save(made.estimator)), "predictions": predictions}
