"""Every built-in metric, in the order of the report.

A metric is computed for many weightings of the rows at once, such as bootstrap resamples. So each
private function here takes a `Weighted`, and returns an array with a value for each weighting.
`Weighted.by_class` holds three arrays [weighting, class]: the weight of the rows that are rightly
decided as the class, of those that truly have it, and of all that are decided as it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from xaudit.core.wording import sentence
from xaudit.data.records import Schema
from xaudit.metrics import ranking
from xaudit.metrics.scorer import Metric, Weighted
from xaudit.metrics.thresholds import Costs


def _roc_auc(weighted: Weighted) -> np.ndarray:
    return weighted.ranking_score(ranking.roc_auc)


def _gini(weighted: Weighted) -> np.ndarray:
    is_binary = weighted.scorer.threshold is not None
    if is_binary:
        return 2 * _roc_auc(weighted) - 1
    return weighted.scorer.lorenz.gini(weighted.weights)


def _ks(weighted: Weighted) -> np.ndarray:
    return weighted.ranking_score(ranking.ks)


def _average_precision(weighted: Weighted) -> np.ndarray:
    return weighted.ranking_score(ranking.average_precision)


def _cost(false_positive: float, false_negative: float, weighted: Weighted) -> np.ndarray:
    """Return the mean cost per row. Errors on class 0, the negative, are false positives."""
    correct, actual, _ = weighted.by_class
    return (actual - correct) @ [false_positive, false_negative] / actual.sum(axis=1)


def _deviance(power: float, weighted: Weighted) -> np.ndarray:
    return weighted.loss("deviance", power)


def _actual_to_expected(weighted: Weighted) -> np.ndarray:
    return weighted.mean(weighted.scorer.y) / weighted.mean(weighted.scorer.predictions[:, 0])


def _mean_loss(name: str, weighted: Weighted) -> np.ndarray:
    return weighted.loss(name)


def _accuracy(weighted: Weighted) -> np.ndarray:
    correct, actual, _ = weighted.by_class
    return correct.sum(axis=1) / actual.sum(axis=1)


def _balanced_accuracy(weighted: Weighted) -> np.ndarray:
    correct, actual, _ = weighted.by_class
    return (correct / actual).mean(axis=1)


def _precision(weighted: Weighted) -> np.ndarray:
    correct, _, decided = weighted.by_class
    return weighted.macro_average(np.nan_to_num(correct / decided))


def _recall(weighted: Weighted) -> np.ndarray:
    correct, actual, _ = weighted.by_class
    return weighted.macro_average(correct / actual)


def _f1(weighted: Weighted) -> np.ndarray:
    correct, actual, decided = weighted.by_class
    return weighted.macro_average(2 * correct / (actual + decided))


def _r2(weighted: Weighted) -> np.ndarray:
    # Centring first keeps the variance exact for a target that is far from zero.
    centred = weighted.scorer.y - weighted.scorer.y.mean()
    variance = weighted.mean(centred**2) - weighted.mean(centred) ** 2
    target_varies = variance > 1e-12 * np.mean(centred**2)
    return np.where(target_varies, 1 - weighted.loss("mse") / variance, np.nan)


def _rmse(weighted: Weighted) -> np.ndarray:
    return np.sqrt(weighted.loss("mse"))


def _class_score(name: str, phrase: str, compute: Callable, selects: bool = True) -> Metric:
    """Return a classifier's metric that runs from 0 to 1, where 1 is best."""
    return Metric(name, phrase, "higher", "classes", compute, selects, range=(0, 1))


_loss = partial(Metric, better="lower", range=(0, np.inf))
_probability_loss = partial(_loss, targets="classes", of_probabilities=True)
_LISTED = (
    _class_score("roc_auc", "ROC AUC", _roc_auc),
    Metric("gini", "Gini", "higher", "ranked", _gini, range=(-1, 1)),
    Metric("ks", "KS", "higher", "binary", _ks, range=(0, 1)),
    _loss("cost", "cost per row", targets="binary", compute=_cost),
    _loss("deviance", "deviance", targets="amounts", compute=_deviance),
    _loss(
        "actual_to_expected",
        "actual over expected",
        targets="amounts",
        compute=_actual_to_expected,
        selects=False,
    ),
    _class_score("average_precision", "average precision", _average_precision),
    _probability_loss("log_loss", "log loss", compute=partial(_mean_loss, "log_loss")),
    _probability_loss("brier", "Brier score", compute=partial(_mean_loss, "brier")),
    _class_score("accuracy", "accuracy", _accuracy),
    _class_score("balanced_accuracy", "balanced accuracy", _balanced_accuracy),
    _class_score("precision", "precision", _precision, selects=False),
    _class_score("recall", "recall", _recall, selects=False),
    _class_score("f1", "F1", _f1),
    Metric("r2", "R²", "higher", "numbers", _r2, range=(-np.inf, 1)),
    _loss("rmse", "root mean squared error", targets="numbers", compute=_rmse),
    _loss(
        "mse",
        "mean squared error",
        targets="none",  # It is never reported, and serves only as a loss for explainers.
        compute=partial(_mean_loss, "mse"),
        selects=False,
    ),
    _loss("mae", "mean absolute error", targets="numbers", compute=partial(_mean_loss, "mae")),
)
METRICS = {metric.name: metric for metric in _LISTED}
# The names that `selection.metric` may take, and those of the metrics that a report can show.
SELECTING = ["auto", *(metric.name for metric in _LISTED if metric.selects)]
REPORTED = [metric.name for metric in _LISTED if metric.targets != "none"]


def metrics_for(schema: Schema, costs: Costs | None = None) -> dict[str, Metric]:
    """Return the metrics that suit the target, with their settings, by name."""
    metrics = dict(METRICS)
    metrics["deviance"] = metrics["deviance"].given(schema.power)
    if costs:
        metrics["cost"] = metrics["cost"].given(costs.false_positive, costs.false_negative)
    else:
        del metrics["cost"]
    return {name: metric for name, metric in metrics.items() if metric.suits(schema.rules)}


def measurable(schema: Schema, costs: Costs | None) -> list[Metric]:
    """Return the metrics that suit both the target and the model's kind of score."""
    suitable = metrics_for(schema, costs).values()
    return [metric for metric in suitable if schema.probabilities or not metric.of_probabilities]


def metric_phrase(name: str) -> str:
    """Return what a metric is called within a sentence.

    A plug-in's metric is called by its name, so that a report can be built without the plug-in.
    """
    return METRICS[name].phrase if name in METRICS else name.replace("_", " ")


def metric_title(name: str) -> str:
    """Return what a metric is called in a heading, or at the start of a sentence."""
    return sentence(metric_phrase(name))
