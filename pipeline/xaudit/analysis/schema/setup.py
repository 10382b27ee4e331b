"""What the config settles for one model, resolved once for every explainer and check.

The adverse class is the one that is bad for the person concerned, such as "default". It need not
be the positive class, whose probability a binary model predicts and whose position is always 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from xaudit.analysis.schema.config import Config
from xaudit.data.columns.target import find_class
from xaudit.data.records import DataSummary
from xaudit.data.settings import Periods
from xaudit.metrics.thresholds import Costs, ThresholdSetting
from xaudit.models.settings import DEFAULT_MODELS


@dataclass(frozen=True)
class ModelSetup:
    """The facts about one model that more than one explainer or check depends on."""

    name: str
    data: DataSummary
    threshold: ThresholdSetting | None  # The number or rule that the config states, if any.
    costs: Costs | None  # The costs of the two kinds of error, if the config states them.
    adverse_label: str | None  # The adverse class, as the config spells it.
    protected: list[str]  # The columns whose groups are compared for fairness.
    # By feature: 1 if the user has declared that the prediction rises with it, and -1 if it falls.
    directions: dict[str, int]
    logged: list[str]  # The columns that hold the scores which production logged.
    labels: dict[str, str]  # What the report calls each column.
    periods: Periods  # How dated rows are cut into periods.
    resamples: int  # How many bootstrap resamples an interval rests on.
    seed: int
    # Whether no model is loaded. If so, every classifier in the audit gives probabilities.
    trains_every_model: bool
    is_default_model: bool = False  # Whether the config has just the default candidates.

    @classmethod
    def resolve(cls, config: Config, data: DataSummary, name: str) -> Self:
        """Return the setup of the model called `name`."""
        stated = config.threshold_of(name)
        declared = dict(config.checks).get("monotone", {})  # The monotone check adds this key.
        return cls(
            name=name,
            data=data,
            threshold=stated.setting if stated else None,
            costs=config.costs_of(name),
            adverse_label=config.adverse,
            protected=config.checks.protected,
            directions={name: 1 if way == "increasing" else -1 for name, way in declared.items()},
            logged=config.models[name].logged,
            labels=config.report.labels,
            periods=config.periods,
            resamples=config.resamples,
            seed=config.seed,
            trains_every_model=all(model.is_trained for model in config.models.values()),
            is_default_model=config.models == DEFAULT_MODELS,
        )

    @cached_property
    def adverse(self) -> int | None:
        """Return the position of the adverse class, or None if the config names none."""
        if self.adverse_label is None:
            return None
        return find_class(self.adverse_label, self.data.classes, "adverse")

    @property
    def adverse_or_positive(self) -> int | None:
        """Return the position of the adverse class, or else in a binary task the positive one's.

        This only serves to tell decisions apart. Nothing that is computed with it may call a
        decision good or bad unless `adverse` is set. It is None if there is no adverse class and
        the task is not binary.
        """
        if self.adverse is None and self.data.rules.has_threshold:
            return 1
        return self.adverse

    @property
    def leading_output(self) -> int:
        """Return the column of predictions to show first: the adverse class's, or else the last."""
        outputs = len(self.data.outputs)
        if outputs == 1 or self.adverse is None:
            return outputs - 1
        return self.adverse
