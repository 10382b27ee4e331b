"""A plug-in's metric, made into a `Metric` that gets the same bootstrap as the built-in ones."""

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


def as_metric(function: Any, code_hash: str) -> Metric:
    """Return a `Metric` that suits any task, from a function that is marked with `@metric`.

    `code_hash` is the hash of the plug-in's source and of its libraries' versions.
    """
    name = function.__name__
    compute = partial(_value_per_resample, function)
    return Metric(name, metric_phrase(name), function.xaudit_better, "any", compute, code=code_hash)


def stage_of(metric: Metric) -> str:
    """Return the name of the stage that computes a metric, under which a failure is reported."""
    return f"metric {metric.name}"


def measurement(metric: Metric) -> Analysis:
    """Return a stage for this metric alone, so that the other metrics survive its failure."""
    return Analysis(
        name=stage_of(metric),
        record=Scores,
        compute=_measure,
        arguments=lambda planning: (metric, planning.setup.resamples),
    )


def _measure(subject: ModelUnderAudit, metric: Metric, resamples: int) -> Scores:
    """Return the model's score on the test set, its training score, and a naive model's."""
    test, training = subject.scored
    return score([metric], test, training, subject.threshold, resamples, subject.seed)[0]


def _value_per_resample(function: Callable[..., float], weighted: Weighted) -> np.ndarray:
    """Return the user's metric for each bootstrap resample, with NaN where it is not finite.

    A resample comes as weights: each row's own weight times how often it was drawn. The user's
    function is given the drawn rows themselves, so that even a function which ignores weights gets
    an interval.
    """
    y = weighted.scorer.y.astype(float)
    predictions = squeezed(weighted.scorer.predictions)
    row_weights = weighted.row_weights
    values = []
    for resample_weights in weighted.weights:
        times_drawn = np.rint(resample_weights / row_weights).astype(int)
        drawn = np.repeat(np.arange(len(y)), times_drawn)
        with failing_the_stage():
            values.append(float(function(y[drawn], predictions[drawn], row_weights[drawn])))
    return np.where(np.isfinite(values), values, np.nan)


def squeezed(predictions: np.ndarray) -> np.ndarray:
    """Return [row, output] as a plug-in gets it: as [row] if there is only one output."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


@contextmanager
def failing_the_stage() -> Iterator[None]:
    """Turn an XauditError in the user's code into an ordinary error, which fails only its stage.

    An XauditError stands for bad input, and would otherwise end the whole run.
    """
    try:
        yield
    except XauditError as error:
        raise RuntimeError(error) from error
