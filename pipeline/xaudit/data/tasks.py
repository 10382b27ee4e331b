"""The kinds of target, and what differs between them.

A task is a regression, or a binary or multiclass classification. A regression on counts or amounts
has rules of its own. Metrics are named as in `metrics/catalog.py`.
"""

from dataclasses import dataclass
from typing import Literal

Task = Literal["regression", "binary", "multiclass"]
Family = Literal["poisson", "gamma", "tweedie"]
# A trait names a set of targets. Amounts are numbers that have a Family, such as counts and costs.
# Binary targets and amounts are "ranked", which means that they have a Gini coefficient.
Trait = Literal["classes", "binary", "numbers", "amounts", "ranked"]


@dataclass(frozen=True)
class TaskRules:
    """The traits of one kind of target, and the metrics that are used for it by default."""

    traits: tuple[Trait, ...]
    selects_by: str  # the metric by which models are chosen
    headline: tuple[str, ...]  # for the report's first page; the first is 1 for a perfect model
    shuffle_loss: str  # the loss of permutation importance
    segment_error: str  # the loss by which weak segments are found
    link: Literal["identity", "sigmoid", "softmax"]  # the default for a linear model

    @property
    def has_classes(self) -> bool:
        """Return whether the task is a classification."""
        return "classes" in self.traits

    @property
    def has_threshold(self) -> bool:
        """Return whether the target is binary. Only its second class then has predictions."""
        return "binary" in self.traits


_CLASS_HEADLINE = ("roc_auc", "log_loss", "accuracy")
TASKS: dict[Task, TaskRules] = {
    "regression": TaskRules(
        traits=("numbers",),
        selects_by="rmse",
        headline=("r2", "rmse", "mae"),
        shuffle_loss="mse",
        segment_error="mae",
        link="identity",
    ),
    "binary": TaskRules(
        traits=("classes", "binary", "ranked"),
        selects_by="roc_auc",
        headline=_CLASS_HEADLINE,
        shuffle_loss="log_loss",
        segment_error="brier",
        link="sigmoid",
    ),
    "multiclass": TaskRules(
        traits=("classes",),
        selects_by="log_loss",
        headline=_CLASS_HEADLINE,
        shuffle_loss="log_loss",
        segment_error="brier",
        link="softmax",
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
