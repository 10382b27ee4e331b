"""What differs by the kind of target. Metrics are named as in `metrics/catalog.py`."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["regression", "binary", "multiclass"]


@dataclass(frozen=True)
class TaskRules:
    has_classes: bool
    selects_by: str
    headline: tuple[str, ...]  # for page one; the first is 1 for a perfect model
    shuffle_loss: str
    segment_error: str
    link: Literal["identity", "sigmoid", "softmax"]  # of a linear model
    adverse: int | None = None  # the unfavourable class, unless the config names one
    has_threshold: bool = False  # if so, only the second class has a column of predictions


_CLASS_HEADLINE = ("roc_auc", "log_loss", "accuracy")
TASKS: dict[Task, TaskRules] = {
    "regression": TaskRules(False, "rmse", ("r2", "rmse", "mae"), "mse", "mae", "identity"),
    "binary": TaskRules(
        True, "roc_auc", _CLASS_HEADLINE, "log_loss", "brier", "sigmoid", 1, has_threshold=True
    ),
    "multiclass": TaskRules(True, "log_loss", _CLASS_HEADLINE, "log_loss", "brier", "softmax"),
}
