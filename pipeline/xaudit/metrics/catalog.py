"""Every metric, in the order of the report."""

import numpy as np

from xaudit.metrics.ranking import average_precision, roc_auc
from xaudit.metrics.scorer import Metric, Weighted
from xaudit.wording import sentence


def _accuracy(w: Weighted) -> np.ndarray:
    right, actual, _ = w.by_class
    return right.sum(axis=1) / actual.sum(axis=1)


def _balanced_accuracy(w: Weighted) -> np.ndarray:
    right, actual, _ = w.by_class
    return (right / actual).mean(axis=1)


def _precision(w: Weighted) -> np.ndarray:
    return w.rate(lambda right, _, decided: np.nan_to_num(right / decided))


def _recall(w: Weighted) -> np.ndarray:
    return w.rate(lambda right, actual, _: right / actual)


def _f1(w: Weighted) -> np.ndarray:
    return w.rate(lambda right, actual, decided: 2 * right / (actual + decided))


def _r2(w: Weighted) -> np.ndarray:
    centred = w.scorer.y - w.scorer.y.mean()
    variance = w.mean(centred**2) - w.mean(centred) ** 2
    return np.where(variance > 1e-12 * np.mean(centred**2), 1 - w.loss("mse") / variance, np.nan)


def _average_precision(w: Weighted) -> np.ndarray:
    return w.area(average_precision)


_LISTED = (
    Metric("roc_auc", "ROC AUC", "higher", "classes", lambda w: w.area(roc_auc)),
    Metric("average_precision", "average precision", "higher", "classes", _average_precision),
    Metric(
        "log_loss",
        "log loss",
        "lower",
        "classes",
        lambda w: w.loss("log_loss"),
        of_probabilities=True,
    ),
    Metric(
        "brier", "Brier score", "lower", "classes", lambda w: w.loss("brier"), of_probabilities=True
    ),
    Metric("accuracy", "accuracy", "higher", "classes", _accuracy),
    Metric("balanced_accuracy", "balanced accuracy", "higher", "classes", _balanced_accuracy),
    Metric("precision", "precision", "higher", "classes", _precision, selects=False),
    Metric("recall", "recall", "higher", "classes", _recall, selects=False),
    Metric("f1", "F1", "higher", "classes", _f1),
    Metric("r2", "R²", "higher", "numbers", _r2),
    Metric("rmse", "root mean squared error", "lower", "numbers", lambda w: np.sqrt(w.loss("mse"))),
    Metric("mse", "mean squared error", "lower", "none", lambda w: w.loss("mse"), selects=False),
    Metric("mae", "mean absolute error", "lower", "numbers", lambda w: w.loss("mae")),
)
METRICS = {metric.name: metric for metric in _LISTED}
SELECTING = ["auto", *(metric.name for metric in _LISTED if metric.selects)]


def metric_phrase(name: str) -> str:
    """A plug-in's metric is called by its name, so that a report needs no plug-in."""
    return METRICS[name].phrase if name in METRICS else name.replace("_", " ")


def metric_title(name: str) -> str:
    return sentence(metric_phrase(name))
