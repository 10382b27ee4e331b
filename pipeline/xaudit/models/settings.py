"""The config's `models` and `selection` sections."""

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
    FileOrFolder,
    Free,
    Label,
    Many,
    choices,
    existing_file,
    named,
)
from xaudit.core.errors import suggest
from xaudit.data.tasks import AMOUNTS, TASKS
from xaudit.metrics.catalog import SELECTING
from xaudit.metrics.thresholds import ThresholdSetting
from xaudit.models.libraries.catalog import MODEL_TYPES, STOPPING_TYPES
from xaudit.models.records import TargetLink

MAX_GRID = 1000
_FOR_TRAINING = {"type", "params", "grid", "early_stopping", "monotone", "calibrate", "drop"}
Direction = Annotated[Literal["increasing", "decreasing"], AnyCase]
DateNumber = Literal[
    "days", "seconds", "milliseconds", "microseconds", "nanoseconds", "ordinal", "excel"
]


class SelectionSettings(ConfigSection):
    method: Annotated[Literal["validation", "cross_validation"], AnyCase] = Field(
        "validation", description="Cross-validation folds cover train and validation."
    )
    folds: int = Field(5, ge=2, le=50, description="Cross-validation folds.")
    metric: Annotated[str, named("metric")] = Field(
        "auto",
        description=f"{choices(SELECTING)}, or a plug-in's. `auto` is "
        f"{', '.join(f'`{rules.selects_by}` for {task}' for task, rules in TASKS.items())}, "
        f"and `{AMOUNTS.selects_by}` with a distribution.",
    )
    prefer: Annotated[Literal["best", "simplest"], AnyCase] = Field(
        "best", description="`simplest` takes the simplest model within noise of the best."
    )


def _function(text: str, info: ValidationInfo) -> str:
    file, _, name = text.rpartition(":")
    if not (file and name.isidentifier()):
        raise ValueError("expected FILE.py:NAME.")
    return f"{existing_file(Path(file), info)}:{name}"


def _interpreter(text: str, info: ValidationInfo) -> str:
    if "folder" not in (info.context or {}) or (Path(text).name == text and shutil.which(text)):
        return text
    return str(existing_file(Path(text), info))


class Shaping(ConfigSection):
    """What a modeller asks of a trained model, whatever its library."""

    monotone: dict[Column, Direction] = Field(
        {}, description="How the prediction may move as a feature rises. Not for linear models."
    )
    calibrate: Annotated[Literal["sigmoid", "isotonic"] | None, AnyCase] = Field(
        None, description="Corrects the probabilities, from rows that the fit has not seen."
    )
    drop: Many[Column] = Field([], description="Features to do without, and those made of them.")


class ModelSettings(Shaping):
    type: str = Field(
        "",
        description=f"{choices(MODEL_TYPES)}, or an import path such as "
        "`sklearn.svm.SVR`. `linear` is logistic for classes, and a GLM with a distribution.",
    )
    params: dict[str, Free] = Field({}, description="Passed to the estimator.")
    grid: dict[str, Annotated[Many[Free], Field(min_length=1)]] = Field(
        {}, description="Values to try; every combination is a candidate."
    )
    early_stopping: int | None = Field(
        None,
        ge=1,
        description=f"{choices(STOPPING_TYPES)}: stop after so many rounds without gain.",
    )
    path: FileOrFolder | None = Field(
        None, description="In place of `type`: a fitted model's file, or an MLflow model's folder."
    )
    function: Annotated[str, AfterValidator(_function)] | None = Field(
        None, description="In place of `type`: `FILE.py:NAME`, which scores a DataFrame."
    )
    scorecard: File | None = Field(
        None, description="In place of `type`: a CSV of bins and points."
    )
    scores: Many[Column] = Field(
        [], description="In place of `type`: the column of a model's scores, or one per class."
    )
    python: Annotated[str, AfterValidator(_interpreter)] | None = Field(
        None, description="The interpreter in which a `path` or `function` runs."
    )
    logged: Many[Column] = Field(
        [], description="The column of the scores that production logged, or one per class."
    )
    threshold: ThresholdSetting | None = Field(
        None, description="This model's own, in the same forms as the one for all."
    )
    missing: Annotated[float | Literal["nan"] | None, AnyCase] = Field(
        None, description="For an XGBoost file: its `missing` marker, or `nan` if it had none."
    )
    rounds: Annotated[Literal["best", "all"] | None, AnyCase] = Field(
        None, description="For an XGBoost file that stopped early: the rounds that predict."
    )
    output: Label | None = Field(
        None, description="Which of a loaded model's outputs is its score, by name or position."
    )
    link: Annotated[TargetLink | None, AnyCase] = Field(
        None, description="What a loaded regression predicts: the target, or its logarithm."
    )
    dates: dict[Column, Annotated[DateNumber, AnyCase]] = Field(
        {}, description="For a loaded model that takes a date as a number: which number."
    )
    columns: Many[Column] = Field(
        [], description="A loaded model's inputs, if it has other names or none."
    )
    classes: Many[Label] = Field(
        [], description="What its classes 0, 1, ... or low and high scores mean."
    )
    levels: dict[Column, list[Label]] = Field(
        {}, description="The levels behind its codes 0, 1, ... of a column."
    )
    trained_on_data: bool = Field(
        False, description="It was fitted on this config's train and validation rows."
    )

    @property
    def candidates(self) -> list[dict[str, Any]]:
        points = itertools.product(*self.grid.values())
        return [self.params | dict(zip(self.grid, point)) for point in points]

    @property
    def shaping(self) -> Shaping:
        return Shaping(**{key: getattr(self, key) for key in Shaping.model_fields})

    @property
    def modules(self) -> list[str]:
        """Those of the user's choosing that it runs."""
        return [self.type.rpartition(".")[0]] if "." in self.type else []

    @property
    def file(self) -> Path | None:
        return (
            Path(self.function.rpartition(":")[0]) if self.function else self.path or self.scorecard
        )

    @field_validator("type")
    @classmethod
    def _known_type(cls, name: str) -> str:
        if name.lower() in ("", *MODEL_TYPES):
            return name.lower()
        if "." not in name:
            raise ValueError(f"{name!r} is not a model type. {suggest(name, MODEL_TYPES)}")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.type, self.path, self.function, self.scorecard, self.scores))) != 1:
            raise ValueError(
                "give either `type`, to train a model, or one of `path`, `function`, `scorecard` "
                "and `scores`, to audit yours."
            )
        given = self.model_dump(exclude_defaults=True).keys()
        if not self.type and self.calibrate and (self.logged or self.trained_on_data):
            raise ValueError("`calibrate` suits neither `logged` nor `trained_on_data`.")
        if not self.type and given & _FOR_TRAINING - {"calibrate"}:
            raise ValueError("a loaded model is audited as it is, so it takes no settings.")
        if self.type and (extra := sorted(given - _FOR_TRAINING - {"threshold"})):
            raise ValueError(f"`{extra[0]}` is for a loaded model, such as one with a `path`.")
        if self.type and isinstance(self.threshold, float) and not 0 < self.threshold < 1:
            raise ValueError("its threshold must be a probability between 0 and 1.")
        if self.python and not (self.path or self.function):
            raise ValueError("`python` needs `path` or `function`.")
        if math.prod(map(len, self.grid.values())) > MAX_GRID:
            raise ValueError(f"grid may hold at most {MAX_GRID:,} combinations.")
        if self.early_stopping and self.type not in STOPPING_TYPES:
            raise ValueError(f"early_stopping needs type {' or '.join(STOPPING_TYPES)}.")
        return self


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
