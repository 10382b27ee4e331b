"""A user's metric, with the same resamples as ours."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core.errors import XauditError
from xaudit.metrics.catalog import metric_phrase
from xaudit.metrics.performance import score
from xaudit.metrics.records import Scores
from xaudit.metrics.scorer import Metric, Weighted


def as_metric(function: Any, code: str) -> Metric:
    """Return a function that `@metric` has marked as a metric like ours."""
    name = function.__name__
    compute = partial(_per_weighting, function)
    return Metric(name, metric_phrase(name), function.xaudit_better, "any", compute, code=code)


def stage_of(metric: Metric) -> str:
    """Return the name under which a metric's failure is reported."""
    return f"metric {metric.name}"


def measurement(metric: Metric) -> Analysis:
    """Return a stage for this metric alone, so that its failure costs no other."""
    return Analysis(
        stage_of(metric), Scores, _score, lambda situation: (metric, situation.setup.resamples)
    )


def _score(subject: ModelUnderAudit, metric: Metric, resamples: int) -> Scores:
    """Return the metric on the external test, for the naive model, and on the training rows."""
    return score([metric], *subject.scored, subject.threshold, resamples, subject.seed)[0]


def _per_weighting(function: Callable[..., float], weighted: Weighted) -> np.ndarray:
    """Return the user's metric for each resample.

    A resample repeats and omits rows, so that a metric which ignores weights gets an interval too.
    """
    y = weighted.scorer.y.astype(float)
    predictions = squeezed(weighted.scorer.predictions)
    row_weights = weighted.row_weights
    values = []
    for weights in weighted.weights:
        drawn = np.repeat(np.arange(len(y)), np.rint(weights / row_weights).astype(int))
        with failing_the_stage():
            values.append(float(function(y[drawn], predictions[drawn], row_weights[drawn])))
    return np.where(np.isfinite(values), values, np.nan)


def squeezed(predictions: np.ndarray) -> np.ndarray:
    """Return predictions as [row], or as [row, class] for more than two classes."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


@contextmanager
def failing_the_stage() -> Iterator[None]:
    """Make our own errors fail only the stage, where they would end the run as bad input."""
    try:
        yield
    except XauditError as error:
        raise RuntimeError(error) from error
