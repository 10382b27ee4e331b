"""Every key of the YAML file. The descriptions become the config reference."""

import codecs
import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from xaudit.config.checks import Checks
from xaudit.config.explain import Explain
from xaudit.config.fields import AnyCase, Column, File, Folder, Free, Label, Many, Section
from xaudit.config.publishing import About, Email, Report
from xaudit.errors import suggest
from xaudit.results.data import Kind, Task

MAX_GRID = 1000
MODEL_TYPES = (
    "lightgbm", "linear", "logistic", "tree", "random_forest", "hist_gradient_boosting", "xgboost",
)  # fmt: skip
TREE_TYPES = tuple(kind for kind in MODEL_TYPES if kind not in ("linear", "logistic"))
Metric = Literal[
    "auto", "roc_auc", "average_precision", "log_loss", "brier", "accuracy", "balanced_accuracy",
    "f1", "r2", "rmse", "mae",
]  # fmt: skip


class Data(Section):
    path: File = Field(description="CSV, TSV (also gzipped), Excel or Parquet.")
    target: Column = Field(description="The column to predict.")
    task: Annotated[Task | None, AnyCase] = Field(None, description="Inferred from the target.")
    positive: Label | None = Field(
        None, description="The class that is explained: by default yes, true or 1, else the rarer."
    )
    validation: File | None = Field(None, description="Validation rows, for a given split.")
    test: File | None = Field(None, description="External-test rows, for a given split.")
    unlabelled: File | None = Field(None, description="Rows on which to train the surrogates.")
    id: Column | None = Field(None, description="Names each row, and pins it to its part.")
    weight: Column | None = Field(None, description="Sample weights.")
    drop: Many[Column] = Field([], description="Columns that are not features.")
    types: dict[Column, Annotated[Kind, AnyCase]] = Field(
        {}, description="Overrides the inferred kind, and keeps a column that looks like an id."
    )
    missing: Many[Label] = Field([], description='Further spellings of "missing".')
    verbatim: Many[Column] = Field(
        [], description="Text columns in which letter case matters and `NA` or `NULL` is a level."
    )
    dates: dict[str, tuple[Column, Column, Column]] = Field(
        {}, description="New date columns from `[year, month, day]` columns."
    )
    derived: dict[str, str] = Field(
        {}, description="Features computed from others, such as `load: Amount / Income`."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is 1 February.")
    encoding: str | None = Field(None, description="Needed unless UTF-8, UTF-16 or cp1252.")
    separator: str | None = Field(
        None, pattern=r"^[\t -~]$", description="Needed unless comma, semicolon, tab or bar."
    )
    sheet: str | None = Field(None, description="By default the one that names the target.")

    @property
    def files(self) -> dict[str, Path]:
        """The file that each part starts from."""
        paths = {"train": self.path, "validation": self.validation, "test": self.test}
        return {
            part: path for part, path in (paths | {"unlabelled": self.unlabelled}).items() if path
        }

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try utf-8 or cp1252.") from None
        return codecs.lookup(name).name


class Split(Section):
    method: Annotated[Literal["random", "group", "time", "given"], AnyCase] = Field(
        "random", description="`given` is the default when `data.test` is set."
    )
    column: Column | None = Field(None, description="The group or time column; not a feature.")
    validation: float = Field(0.2, ge=0, lt=1, description="Share of rows for validation.")
    test: float = Field(0.2, gt=0, lt=1, description="Share of rows for the external test.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method in ("group", "time") and self.column is None:
            raise ValueError(f"a {self.method} split needs `column`.")
        if self.method in ("random", "given") and self.column is not None:
            raise ValueError("`column` needs `method: group` or `method: time`.")
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave no rows for training.")
        return self


class Selection(Section):
    method: Annotated[Literal["validation", "cross_validation"], AnyCase] = Field(
        "validation", description="Cross-validation folds cover train and validation."
    )
    folds: int = Field(5, ge=2, le=50, description="Cross-validation folds.")
    metric: Annotated[Metric, AnyCase] = Field(
        "auto", description="`auto` is `roc_auc`, `log_loss` for multiclass, `rmse` for regression."
    )


class Model(Section):
    type: str = Field(
        "",
        description=f"{', '.join(f'`{name}`' for name in MODEL_TYPES)}, or an import path such as "
        "`sklearn.svm.SVR`. `linear` is logistic for classes.",
    )
    params: dict[str, Free] = Field({}, description="Passed to the estimator.")
    grid: dict[str, Annotated[Many[Free], Field(min_length=1)]] = Field(
        {}, description="Values to try; every combination is a candidate."
    )
    early_stopping: int | None = Field(
        None, ge=1, description="LightGBM and XGBoost: stop after this many rounds without gain."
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
        if self.early_stopping and self.type not in ("lightgbm", "xgboost"):
            raise ValueError("early_stopping needs type lightgbm or xgboost.")
        return self


DEFAULT_MODELS = {
    "lightgbm": Model(
        type="lightgbm",
        params={"n_estimators": 500, "learning_rate": 0.05},
        grid={"num_leaves": [7, 31]},
        early_stopping=30,
    ),
    "linear": Model(type="linear"),
    "tree": Model(type="tree", params={"max_leaf_nodes": 12, "min_samples_leaf": 0.01}),
}


class Cache(Section):
    max_gb: float = Field(10, gt=0, description="After each run, older entries go until it fits.")


class Config(Section):
    name: str = Field("Model audit", description="The report's title.")
    seed: int = Field(0, ge=0, lt=2**31, description="Fixes the split and every random draw.")
    data: Data
    split: Split = Split()
    selection: Selection = Selection()
    models: dict[str, Model] = Field(
        DEFAULT_MODELS,
        min_length=1,
        max_length=100,
        description="By name. The default is LightGBM, a linear model and a small tree.",
    )
    threshold: Annotated[float | Literal["f1", "youden"], AnyCase] = Field(
        0.5, description="Probability from which the positive class is decided, or a rule that "
        "picks it on held-out rows."
    )  # fmt: skip
    resamples: int = Field(500, ge=20, le=100_000, description="Bootstrap draws for intervals.")
    deployment_model: bool = Field(False, description="Also fit the champion on all rows.")
    adverse: Label | None = Field(
        None,
        description="The unfavourable class, for reasons and fairness; by default the positive.",
    )
    baseline: Folder | None = Field(None, description="An earlier run to compare with.")
    store_rows: bool = Field(
        True, description="Keep the training rows in the run folder, which `xaudit explain` needs."
    )
    about: About = About()
    explain: Explain = Explain()
    checks: Checks = Checks()
    report: Report = Report()
    email: Email | None = None
    cache: Cache = Cache()

    @field_validator("threshold")
    @classmethod
    def _a_probability(cls, threshold: float | str) -> float | str:
        if isinstance(threshold, float) and not 0 < threshold < 1:
            raise ValueError("expected a probability between 0 and 1, f1 or youden.")
        return threshold
