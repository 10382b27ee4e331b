"""Settings and stored form of SHAP values. An array's last axis is the output."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Ranked
from xaudit.core.config.fields import AnyCase
from xaudit.core.records import Array, Record, Value


class ShapSettings(Method):
    value_function: Annotated[Literal["auto", "path_dependent", "interventional"], AnyCase] = Field(
        "auto", description="`auto` is path-dependent for trees, else interventional."
    )
    background: int = Field(
        64, ge=2, le=10_000, description="Background rows for a model without a fast path."
    )
    interaction_rows: int = Field(1000, ge=0, description="Rows sampled for interactions.")
    budget: Budget = 2_000_000


class ShapPoints(Record):
    """Sampled rows, sorted by value so that features cannot be joined back into rows."""

    values: list[Value]  # none for a masked feature
    shap: Array


class ShapCase(Record):
    row: int
    contributions: Array  # [feature, output]
    standard_errors: Array | None
    total: Array


class PairStrength(Record):
    features: tuple[str, str]
    strength: float


class Shap(Ranked):
    title = "SHAP"
    value_function: Literal["path_dependent", "interventional"]
    exact: bool
    unit: str
    base: Array
    base_prediction: Array
    base_meaning: str
    features: list[str]
    rows: int
    mean_absolute: Array  # [feature, output]
    standard_error: float | None
    sampling_error: float | None = None  # 95%, of the least certain `mean_absolute`
    additivity_error: float
    points: dict[str, ShapPoints]
    interactions: list[PairStrength]
    interaction_rows: int
    cases: list[ShapCase]

    def importances(self) -> dict[str, float]:
        return dict(zip(self.features, self.mean_absolute.mean(axis=1).tolist()))

    def masked(self, mask: Mask) -> Self:
        """Return the record without the hidden features' values.

        A case's contribution would find its own point among them, and so its value.
        """
        points = dict(self.points)
        for name in mask.columns & points.keys():
            points[name] = ShapPoints(values=[], shap=np.sort(points[name].shap, axis=0))
        return self.model_copy(update={"points": points})
