"""The config's `models` and `selection` sections.

An entry under `models` either has a `type`, and is then trained by the audit, or names a model
that exists already, which is then loaded. The description of each key is shown in docs/config.md.
"""

import itertools
import math
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from xaudit.core.config.fields import (
    AnyCase,
    Column,
    ConfigSection,
    File,
    Free,
    Label,
    Many,
    ModelPath,
    choices,
    existing_file,
    is_registered,
    named,
)
from xaudit.core.errors import suggest
from xaudit.data.tasks import AMOUNTS, TASKS
from xaudit.metrics.catalog import SELECTING
from xaudit.metrics.thresholds import ThresholdSetting
from xaudit.models.libraries.catalog import MODEL_TYPES, STOPPING_TYPES
from xaudit.models.records import TargetLink
from xaudit.models.scaling import Scaling

MAX_GRID = 1000  # the most candidates that a grid may give
_KEYS_FOR_TRAINING_ONLY = {"type", "params", "grid", "early_stopping", "monotone", "drop"}
_KEYS_FOR_ANY_MODEL = {"calibrate", "threshold"}

Direction = Annotated[Literal["increasing", "decreasing"], AnyCase]
# The numbers that a model may take in place of a date. See `production.inputs.DATE_NUMBERS`.
DateNumber = Literal[
    "days", "seconds", "milliseconds", "microseconds", "nanoseconds", "ordinal", "excel"
]

_METRIC_BY_TASK = ", ".join(f"`{rules.selects_by}` for {task}" for task, rules in TASKS.items())


class SelectionSettings(ConfigSection):
    """How the best candidate of each model, and the champion among the models, are chosen."""

    method: Annotated[Literal["auto", "validation", "cross_validation"], AnyCase] = Field(
        "auto",
        description="Whether candidates are scored on the validation set, or by cross-validation "
        "over the training and validation sets. `auto` uses cross-validation if [the "
        "test set is small](checks.md#small-tables), unless the split is by time.",
    )
    folds: int = Field(5, ge=2, le=50, description="The number of cross-validation folds.")
    metric: Annotated[str, named("metric")] = Field(
        "auto",
        description=f"The metric by which the best candidate is selected: {choices(SELECTING)}, "
        f"or a plug-in's. `auto` is {_METRIC_BY_TASK}, and `{AMOUNTS.selects_by}` with a "
        "distribution.",
    )
    prefer: Annotated[Literal["best", "simplest"], AnyCase] = Field(
        "best",
        description="`simplest` takes the simplest model that is not significantly worse than "
        "the best.",
    )


def _resolve_function(reference: str, info: ValidationInfo) -> str:
    """Return FILE.py:NAME with the file's full path, or raise a ValueError."""
    file, _, name = reference.rpartition(":")
    if not (file and name.isidentifier()):
        raise ValueError("expected FILE.py:NAME.")
    return f"{existing_file(Path(file), info)}:{name}"


def _resolve_interpreter(interpreter: str, info: ValidationInfo) -> str:
    """Return an interpreter's full path, or its bare name if it is a command on the PATH."""
    # A run's stored config is validated without a folder, and its paths need not exist any more.
    if "folder" not in (info.context or {}):
        return interpreter
    is_bare_name = Path(interpreter).name == interpreter
    if is_bare_name and shutil.which(interpreter):
        return interpreter
    return str(existing_file(Path(interpreter), info))


class Shaping(ConfigSection):
    """The keys that shape a trained model in the same way whatever its library."""

    monotone: dict[Column, Direction] = Field(
        {},
        description="The only direction in which the prediction may move as a feature rises. "
        "Linear models cannot take this.",
    )
    calibrate: Annotated[Literal["sigmoid", "isotonic"] | None, AnyCase] = Field(
        None,
        description="Correct the probabilities with a calibration curve that is fitted on held-out "
        "rows.",
    )
    drop: Many[Column] = Field(
        [],
        description="Features that this model must not use. Features derived from them are left "
        "out "
        "too.",
    )


class ModelSettings(Shaping):
    """One entry under `models`."""

    type: str = Field(
        "",
        description=f"The model to train: {choices(MODEL_TYPES)}, or an import path such as "
        "`sklearn.svm.SVR`. `linear` is a logistic regression for classes, and a GLM for a target "
        "with a distribution.",
    )
    params: dict[str, Free] = Field({}, description="Parameters that are passed to the estimator.")
    grid: dict[str, Annotated[Many[Free], Field(min_length=1)]] = Field(
        {}, description="Values to try for each parameter. Every combination is a candidate."
    )
    early_stopping: int | None = Field(
        None,
        ge=1,
        description="Stop after this many rounds without improvement on held-out rows. The `type` "
        f"must be {choices(STOPPING_TYPES)}.",
    )
    path: ModelPath | None = Field(
        None,
        description="In place of `type`: a fitted model's file, an MLflow model's folder, or "
        "`models:/NAME@ALIAS` or `models:/NAME/VERSION` in an MLflow registry.",
    )
    function: Annotated[str, AfterValidator(_resolve_function)] | None = Field(
        None,
        description="In place of `type`: a function that scores a DataFrame, as `FILE.py:NAME`.",
    )
    scorecard: File | None = Field(
        None, description="In place of `type`: a CSV file of bins and points."
    )
    scaling: Scaling | None = Field(
        None, description="For a `scorecard`: how its points convert to probabilities."
    )
    scores: Many[Column] = Field(
        [], description="In place of `type`: the column of a model's scores, or one per class."
    )
    python: Annotated[str, AfterValidator(_resolve_interpreter)] | None = Field(
        None, description="The Python interpreter in which a `path` or `function` runs."
    )
    logged: Many[Column] = Field(
        [], description="The column of the scores that production logged, or one per class."
    )
    threshold: ThresholdSetting | None = Field(
        None,
        description="This model's threshold. It takes the same values as the general `threshold`, "
        "and overrides it.",
    )
    missing: Annotated[float | Literal["nan"] | None, AnyCase] = Field(
        None,
        description="For an XGBoost file: the number that it was fitted to take as missing, or "
        "`nan` if there was none.",
    )
    rounds: Annotated[Literal["best", "all"] | None, AnyCase] = Field(
        None,
        description="For an XGBoost file that stopped early: whether it predicts with the rounds "
        "up to its best one, or with all.",
    )
    output: Label | None = Field(
        None, description="Which of a loaded model's outputs is its score, by name or position."
    )
    link: Annotated[TargetLink | None, AnyCase] = Field(
        None, description="What a loaded regression predicts: the target, or its logarithm."
    )
    dates: dict[Column, Annotated[DateNumber, AnyCase]] = Field(
        {},
        description="For each date that a loaded model takes as a number, the unit of that number.",
    )
    columns: Many[Column] = Field(
        [],
        description="The data's columns in the order of a loaded model's inputs, if the model has "
        "other names for them or none.",
    )
    classes: Many[Label] = Field(
        [],
        description="The classes that a loaded model's codes 0, 1, ... stand for, or its low and "
        "its high scores.",
    )
    levels: dict[Column, list[Label]] = Field(
        {},
        description="For each column that a loaded model takes as the codes 0, 1, ..., the levels "
        "in that order.",
    )
    trained_on_data: bool = Field(
        False,
        description="Whether a loaded model was fitted on this config's training and validation "
        "rows.",
    )

    @property
    def is_trained(self) -> bool:
        """Return whether xaudit trains this model. Otherwise the user supplies it."""
        return bool(self.type)

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """Return the estimator's parameters for each combination of the grid's values."""
        combinations = itertools.product(*self.grid.values())
        return [self.params | dict(zip(self.grid, values)) for values in combinations]

    @property
    def shaping(self) -> Shaping:
        """Return just the keys `monotone`, `calibrate` and `drop`."""
        return Shaping(monotone=self.monotone, calibrate=self.calibrate, drop=self.drop)

    @property
    def modules(self) -> list[str]:
        """Return the module that `type` names if it is an import path, and otherwise none."""
        module, _, _ = self.type.rpartition(".")
        return [module] if module else []

    @property
    def file(self) -> Path | None:
        """Return a loaded model's file or folder, or None for a `type` or a column of scores."""
        if self.function:
            file, _, _ = self.function.rpartition(":")
            return Path(file)
        return self.path or self.scorecard

    @property
    def registered(self) -> str | None:
        """Return the model's address in an MLflow registry, if it comes from one."""
        return str(self.path) if is_registered(self.path) else None

    @field_validator("type")
    @classmethod
    def _check_type(cls, name: str) -> str:
        """Return a short name in lower case, and an import path as it is."""
        if name.lower() in ("", *MODEL_TYPES):
            return name.lower()
        if "." not in name:
            raise ValueError(f"{name!r} is not a model type. {suggest(name, MODEL_TYPES)}")
        return name

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        """Raise a ValueError if the keys do not describe one trained or one loaded model."""
        sources = (self.type, self.path, self.function, self.scorecard, self.scores)
        if sum(bool(source) for source in sources) != 1:
            raise ValueError(
                "give either `type`, to train a model, or one of `path`, `function`, `scorecard` "
                "and `scores`, to audit yours."
            )
        stated_keys = set(self.model_dump(exclude_defaults=True))
        if self.type:
            self._check_trained_model(stated_keys)
        else:
            self._check_loaded_model(stated_keys)
        return self

    def _check_trained_model(self, stated_keys: set[str]) -> None:
        keys_for_loading = stated_keys - _KEYS_FOR_TRAINING_ONLY - _KEYS_FOR_ANY_MODEL
        if keys_for_loading:
            key = min(keys_for_loading)
            raise ValueError(f"`{key}` is for a loaded model, such as one with a `path`.")
        if isinstance(self.threshold, float) and not 0 < self.threshold < 1:
            raise ValueError("its threshold must be a probability between 0 and 1.")
        if math.prod(len(values) for values in self.grid.values()) > MAX_GRID:
            raise ValueError(f"grid may hold at most {MAX_GRID:,} combinations.")
        if self.early_stopping and self.type not in STOPPING_TYPES:
            raise ValueError(f"early_stopping needs type {' or '.join(STOPPING_TYPES)}.")

    def _check_loaded_model(self, stated_keys: set[str]) -> None:
        if self.calibrate and (self.logged or self.trained_on_data):
            raise ValueError("`calibrate` suits neither `logged` nor `trained_on_data`.")
        if stated_keys & _KEYS_FOR_TRAINING_ONLY:
            raise ValueError("a loaded model is audited as it is, so it takes no settings.")
        if self.scaling and not self.scorecard:
            raise ValueError("`scaling` needs a `scorecard`.")
        if self.python and not (self.path or self.function):
            raise ValueError("`python` needs `path` or `function`.")


# These are trained if a config names no models.
DEFAULT_MODELS = {
    "lightgbm": ModelSettings(
        type="lightgbm",
        params={"n_estimators": 500, "learning_rate": 0.05},
        grid={"num_leaves": [7, 31]},
        early_stopping=30,
    ),
    "linear": ModelSettings(type="linear"),
    "tree": ModelSettings(type="tree", params={"max_leaf_nodes": 12, "min_samples_leaf": 0.01}),
}
