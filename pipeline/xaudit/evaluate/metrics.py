"""Metrics of fixed predictions under many row weightings at once, which makes intervals cheap."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from xaudit.results.data import Task

_CLASS_METRICS = (
    "roc_auc", "average_precision", "log_loss", "brier", "accuracy", "balanced_accuracy",
    "precision", "recall", "f1",
)  # fmt: skip
METRICS: dict[Task, tuple[str, ...]] = {
    "regression": ("r2", "rmse", "mae"),
    "binary": _CLASS_METRICS,
    "multiclass": _CLASS_METRICS,
}
DEFAULT_METRIC: dict[Task, str] = {
    "regression": "rmse", "binary": "roc_auc", "multiclass": "log_loss",
}  # fmt: skip
SMALLEST_PROBABILITY = 1e-12  # one confident miss must not make a log loss infinite
_FEW_SLOTS = 6
_AREAS = ("roc_auc", "average_precision")


def decide(predictions: np.ndarray, threshold: float | None) -> np.ndarray:
    """The decided class: the positive one from the threshold up, or else the most likely."""
    if predictions.shape[-1] == 1:
        return (predictions[..., 0] >= (0.5 if threshold is None else threshold)).astype(int)
    return predictions.argmax(axis=-1)


def indicators(y: np.ndarray, outputs: int) -> np.ndarray:
    """The class as 0 or 1 per output, to compare with predicted probabilities."""
    return y[:, None] if outputs == 1 else np.eye(outputs)[y.astype(int)]


def row_losses(loss: str, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """`predictions` is [..., row, output]; the result is [..., row]."""
    outputs = predictions.shape[-1]
    if loss == "log_loss":
        if outputs == 1:
            of_truth = np.abs(predictions[..., 0] - (1 - y))
        else:
            of_truth = predictions[..., np.arange(len(y)), y.astype(int)]
        return -np.log(np.clip(of_truth, SMALLEST_PROBABILITY, 1))
    errors = predictions - indicators(y, outputs)
    return (np.abs(errors) if loss == "mae" else errors**2).sum(axis=-1)


class Tally:
    """Sums of weights by slot."""

    def __init__(self, slot: np.ndarray, slots: int) -> None:
        self._slot, self._slots = slot, slots
        # Adding to the same few sums one row after another is slower than a matrix product.
        self._members = np.eye(slots)[slot] if slots <= _FEW_SLOTS else None

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """[weighting, row] to [weighting, slot]"""
        if self._members is not None:
            return weights @ self._members
        return np.array([np.bincount(self._slot, w, self._slots) for w in weights])


class Ranking:
    """Rows by falling score, with tied scores taken together."""

    def __init__(self, truth: np.ndarray, score: np.ndarray) -> None:
        self.scores, self._level = np.unique(-score, return_inverse=True)
        self.scores, self._negative = -self.scores, truth == 0
        # The areas only change at a positive's score. So each has three slots: for its positives,
        # for the negatives that tie with them, and for the negatives since the last such score.
        marked = np.bincount(self._level[~self._negative], minlength=len(self.scores)) > 0
        kind, marks = self._negative * (2 - marked[self._level]), marked.sum() + 1
        self._by_mark = Tally(kind * marks + (marked.cumsum() - marked)[self._level], 3 * marks)

    def tallies(self, weights: np.ndarray) -> np.ndarray:
        """Weight of positives and of negatives at each score."""
        size = len(self.scores)
        return np.bincount(self._level + size * self._negative, weights, 2 * size).reshape(2, -1)

    def areas(self, weights: np.ndarray, names: Collection[str] = _AREAS) -> dict[str, np.ndarray]:
        """ROC AUC and average precision, or the one of them that is named."""
        positives, tied, between = np.split(self._by_mark(weights), 3, axis=1)
        between += tied
        mistaken, total, areas = between.cumsum(axis=1), positives.sum(axis=1), {}
        with np.errstate(all="ignore"):
            if "roc_auc" in names:
                lost = _dots(positives, mistaken) - _dots(positives, tied) / 2
                areas["roc_auc"] = 1 - lost / (total * mistaken[:, -1])
            if "average_precision" in names:
                found = positives.cumsum(axis=1)
                mistaken += found
                found /= np.maximum(mistaken, 1e-300, out=mistaken)
                areas["average_precision"] = _dots(positives, found) / total
        return areas


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ws,ws->w", left, right)


class Scorer:
    """Multiclass metrics are unweighted means over the classes, each against the rest."""

    def __init__(
        self, task: Task, y: np.ndarray, predictions: np.ndarray, threshold: float | None = None
    ) -> None:
        self.task, self.y, self.predictions, self.threshold = task, y, predictions, threshold
        self._losses: dict[str, np.ndarray] = {}

    def value(self, metric: str, weights: np.ndarray) -> float:
        return float(self.values([metric], weights[None])[metric][0])

    def values(self, metrics: list[str], weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric under each row of `weights`; NaN where it does not exist."""
        found: dict[str, np.ndarray] = {}
        if any(metric in _AREAS for metric in metrics):
            by_class = [ranking.areas(weights, metrics) for ranking in self.rankings]
            found = {name: np.mean([one[name] for one in by_class], axis=0) for name in by_class[0]}
        with np.errstate(all="ignore"):
            for metric in metrics:
                if metric not in found:
                    found |= self._family(metric, weights)
        return {metric: found[metric] for metric in metrics}

    @cached_property
    def rankings(self) -> list[Ranking]:
        truth = indicators(self.y, self.predictions.shape[1])
        return [Ranking(*pair) for pair in zip(truth.T, self.predictions.T)]

    def confusion(self, weights: np.ndarray) -> np.ndarray:
        """[weighting, actual, decided]"""
        classes = max(self.predictions.shape[1], 2)
        return self._by_outcome(weights).reshape(-1, classes, classes)

    @cached_property
    def _by_outcome(self) -> Tally:
        classes = max(self.predictions.shape[1], 2)
        decided = decide(self.predictions, self.threshold)
        return Tally(self.y.astype(int) * classes + decided, classes**2)

    def _mean(self, loss: str, weights: np.ndarray) -> np.ndarray:
        if loss not in self._losses:
            self._losses[loss] = row_losses(loss, self.y, self.predictions)
        return weights @ self._losses[loss] / weights.sum(axis=1)

    def _family(self, metric: str, weights: np.ndarray) -> dict[str, np.ndarray]:
        if metric in ("log_loss", "brier", "mae", "mse"):
            return {metric: self._mean(metric, weights)}
        if metric in ("r2", "rmse"):
            error, total = self._mean("mse", weights), weights.sum(axis=1)
            centred = self.y - self.y.mean()
            variance = weights @ centred**2 / total - (weights @ centred / total) ** 2
            varies = variance > 1e-12 * np.mean(centred**2)
            return {"rmse": np.sqrt(error), "r2": np.where(varies, 1 - error / variance, np.nan)}
        table = self.confusion(weights)
        hits, actual, decided = np.einsum("wcc->wc", table), table.sum(axis=2), table.sum(axis=1)
        scored = slice(1, None) if self.task == "binary" else slice(None)
        return {
            "accuracy": hits.sum(axis=1) / actual.sum(axis=1),
            "balanced_accuracy": (hits / actual).mean(axis=1),
            "precision": np.nan_to_num(hits / decided)[:, scored].mean(axis=1),
            "recall": (hits / actual)[:, scored].mean(axis=1),
            "f1": (2 * hits / (actual + decided))[:, scored].mean(axis=1),
        }


def best_threshold(rule: str, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The cut that maximises F1 or Youden's J, halfway between two observed scores."""
    ranking = Ranking(y, scores)
    found, mistaken = ranking.tallies(weights).cumsum(axis=1)
    if rule == "f1":
        merit = 2 * found / (found + mistaken + found[-1])
    else:
        merit = found / found[-1] - mistaken / mistaken[-1]
    at = int(np.argmax(merit))
    return float(ranking.scores[at] + np.append(ranking.scores, 0)[at + 1]) / 2
