"""Settings and stored form of the curves. An array's last axis is the output."""

from typing import Annotated, Self

from pydantic import Field

from xaudit.analysis.grids import Shape
from xaudit.analysis.schema.config import Budget, Method, Points
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Explanation, Ranked
from xaudit.core.config.fields import Column, Label, Many, Position
from xaudit.core.records import Array, Record, Value


class PdpSettings(Method):
    points: Points = Field(20, description="Most grid points or levels per feature.")
    grid: dict[Column, Annotated[list[Label], Field(min_length=2, max_length=200)]] = Field(
        {}, description="Grid values per feature, in place of quantiles."
    )
    pairs: int = Field(3, ge=0, le=50, description="Two-way plots, for the strongest pairs.")
    budget: Budget = 4_000_000


class AleSettings(Method):
    bins: Points = Field(20, description="Most quantile bins or levels per feature.")
    edges: dict[Column, Annotated[list[Label], Field(min_length=2, max_length=200)]] = Field(
        {}, description="Bin edges per feature; the data's minimum and maximum are added."
    )
    resamples: int = Field(200, ge=20, le=10_000, description="Bootstrap draws for the band.")
    budget: Budget = 4_000_000


class IceSettings(Method):
    positions: Many[Position] = Field(
        list(range(10)), min_length=1, max_length=200, description="Rows that get a curve."
    )
    points: Points = Field(20, description="Most grid points or levels per feature.")


class Effect(Record):
    """A curve over one feature. A missing value, if any, is the last point."""

    values: list[Value]
    mean: Array
    mass: Array  # share of the rows at each point
    importance: float
    shapes: list[Shape]
    levels_left_out: int = 0
    observed: Array | None = None  # for levels: the mean actual outcome of the rows that have each
    low: Array | None = None
    high: Array | None = None
    bin_rows: list[int] = []
    sampling_error: float | None = None  # 95%, at the curve's least certain point


class EffectCurves(Ranked):
    effects: dict[str, Effect]
    skipped: dict[str, str]
    rows: int
    average: Array

    def importances(self) -> dict[str, float]:
        curves = {name: effect.importance for name, effect in self.effects.items()}
        return curves | dict.fromkeys(self.skipped, 0.0)


class LocalEffects(EffectCurves):
    title = "ALE"


class Surface(Record):
    features: tuple[str, str]
    values: tuple[list[Value], list[Value]]
    mean: Array
    strength: float
    rows: int = 0
    sampling_error: float | None = None


class PartialDependence(EffectCurves):
    title = "partial dependence"
    surfaces: list[Surface]
    surface_rows: int
    pairs_screened: int


class IceCurves(Record):
    values: list[Value]
    curves: Array  # [row, point, output]
    own: list[Value]
    spread: Array  # standard deviation between centred curves
    interaction_share: Array


class Ice(Explanation):
    rows: list[int]
    predictions: Array
    spread_rows: int
    features: dict[str, IceCurves]

    def masked(self, mask: Mask) -> Self:
        """Return the record without hidden features, whose curves pass through each row's value."""
        shown = {name: curves for name, curves in self.features.items() if name not in mask.columns}
        return self.model_copy(update={"features": shown})
