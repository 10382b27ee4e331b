"""The config's `models` and `selection` sections."""

import itertools
import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from xaudit.config.fields import (
    AnyCase,
    Column,
    File,
    Free,
    Label,
    Many,
    Section,
    choices,
    named,
)
from xaudit.errors import suggest
from xaudit.metrics.catalog import SELECTING
from xaudit.models.libraries.catalog import MODEL_TYPES, STOPPING_TYPES
from xaudit.tasks import TASKS

MAX_GRID = 1000


class SelectionSettings(Section):
    method: Annotated[Literal["validation", "cross_validation"], AnyCase] = Field(
        "validation", description="Cross-validation folds cover train and validation."
    )
    folds: int = Field(5, ge=2, le=50, description="Cross-validation folds.")
    metric: Annotated[str, named("metric")] = Field(
        "auto",
        description=f"{choices(SELECTING)}, or a plug-in's. `auto` is "
        f"{', '.join(f'`{rules.selects_by}` for {task}' for task, rules in TASKS.items())}.",
    )


class ModelSettings(Section):
    type: str = Field(
        "",
        description=f"{choices(MODEL_TYPES)}, or an import path such as "
        "`sklearn.svm.SVR`. `linear` is logistic for classes.",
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
    path: File | None = Field(
        None,
        description="In place of `type`: a fitted model (joblib, LightGBM text, XGBoost JSON).",
    )
    columns: Many[Column] = Field([], description="With `path`: its inputs, if it has no names.")
    classes: Many[Label] = Field([], description="With `path`: what its classes 0, 1, ... mean.")
    levels: dict[Column, list[Label]] = Field(
        {}, description="With `path`: the levels behind its codes 0, 1, ... of a column."
    )
    trained_on_data: bool = Field(
        False, description="With `path`: it was fitted on this config's train and validation rows."
    )

    @property
    def candidates(self) -> list[dict[str, Any]]:
        points = itertools.product(*self.grid.values())
        return [self.params | dict(zip(self.grid, point)) for point in points]

    @property
    def modules(self) -> list[str]:
        """Those of the user's choosing that it runs."""
        return [self.type.rpartition(".")[0]] if "." in self.type else []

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
        if bool(self.type) == bool(self.path):
            raise ValueError("give either `type`, to train a model, or `path`, to load one.")
        if self.path and (self.params or self.grid or self.early_stopping):
            raise ValueError(
                "a model given by `path` is audited as it is, so it takes no settings."
            )
        if self.type and (self.columns or self.classes or self.levels or self.trained_on_data):
            raise ValueError("columns, classes, levels and trained_on_data need `path`.")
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
