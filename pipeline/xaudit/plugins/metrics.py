"""A user's metric, with the same resamples as ours."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import Subject
from xaudit.errors import XauditError
from xaudit.metrics.catalog import metric_phrase
from xaudit.metrics.performance import score
from xaudit.metrics.records import Scores
from xaudit.metrics.scorer import Metric, Weighted


def as_metric(function: Any, code: str) -> Metric:
    name = function.__name__
    compute = partial(_per_weighting, function)
    return Metric(name, metric_phrase(name), function.xaudit_better, "any", compute, code=code)


def measurement(metric: Metric) -> Analysis:
    """A stage of its own, so that its failure costs no other metric."""
    return Analysis(f"metric {metric.name}", Scores, _score, lambda s: (metric, s.setup.resamples))


def _score(subject: Subject, metric: Metric, resamples: int) -> Scores:
    return score([metric], *subject.scored, subject.threshold, resamples, subject.seed)[0]


def _per_weighting(function: Callable[..., float], weighted: Weighted) -> np.ndarray:
    """A resample repeats and omits rows, so a metric that ignores weights gets an interval too."""
    y, predictions, values = weighted.scorer.y, squeezed(weighted.scorer.predictions), []
    for weights in weighted.weights:
        drawn = np.repeat(np.arange(len(y)), np.rint(weights / weighted.row_weights).astype(int))
        with failing_the_stage():
            values.append(
                float(function(y[drawn], predictions[drawn], weighted.row_weights[drawn]))
            )
    return np.where(np.isfinite(values), values, np.nan)


def squeezed(predictions: np.ndarray) -> np.ndarray:
    """[row], or [row, class] for more than two classes."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


@contextmanager
def failing_the_stage() -> Iterator[None]:
    """Our own errors would end the run as bad input."""
    try:
        yield
    except XauditError as error:
        raise RuntimeError(error) from error
