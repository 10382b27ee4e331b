"""What differs by the kind of target. Metrics are named as in `metrics/catalog.py`."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["regression", "binary", "multiclass"]
Family = Literal["poisson", "gamma", "tweedie"]
# Sets of targets. Binary ones and amounts are ranked; amounts have a Family.
Trait = Literal["classes", "binary", "numbers", "amounts", "ranked"]


@dataclass(frozen=True)
class TaskRules:
    traits: tuple[Trait, ...]
    selects_by: str
    headline: tuple[str, ...]  # for page one; the first is 1 for a perfect model
    shuffle_loss: str
    segment_error: str
    link: Literal["identity", "sigmoid", "softmax"]  # of a linear model that names none

    @property
    def has_classes(self) -> bool:
        return "classes" in self.traits

    @property
    def has_threshold(self) -> bool:
        """If so, only the second class has a column of predictions."""
        return "binary" in self.traits


_CLASS_HEADLINE = ("roc_auc", "log_loss", "accuracy")
TASKS: dict[Task, TaskRules] = {
    "regression": TaskRules(("numbers",), "rmse", ("r2", "rmse", "mae"), "mse", "mae", "identity"),
    "binary": TaskRules(
        ("classes", "binary", "ranked"), "roc_auc", _CLASS_HEADLINE, "log_loss", "brier", "sigmoid"
    ),
    "multiclass": TaskRules(
        ("classes",), "log_loss", _CLASS_HEADLINE, "log_loss", "brier", "softmax"
    ),
}
AMOUNTS = TaskRules(
    traits=("numbers", "amounts", "ranked"),
    selects_by="deviance",
    headline=("gini", "deviance", "actual_to_expected"),
    shuffle_loss="deviance",
    segment_error="deviance",
    link="identity",
)
