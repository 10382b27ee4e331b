"""The settings and stored records of the three kinds of curve along a feature.

These are partial dependence, accumulated local effects (ALE) and individual conditional expectation
(ICE). A curve is evaluated at the points of a grid of the feature's values. If the feature has
missing values, None is a point too. The fields' names are keys of results.json.
"""

from typing import Annotated, Self

from pydantic import Field

from xaudit.analysis.grids import Shape
from xaudit.analysis.schema.config import Budget, Method, Points
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Explanation, Ranked
from xaudit.core.config.fields import Column, Label, Many, Position
from xaudit.core.records import Array, Record, Value

_MOST_PAIRS = 50
_NamedPairs = Annotated[list[tuple[Column, Column]], Field(max_length=_MOST_PAIRS)]


class PdpSettings(Method):
    """The config's section `explain.pdp`."""

    points: Points = Field(
        25, description="The most grid points or levels that a feature's curve has."
    )
    grid: dict[Column, Annotated[list[Label], Field(min_length=2, max_length=200)]] = Field(
        {}, description="The grid values of a feature, in place of its quantiles."
    )
    pairs: Annotated[int, Field(ge=0, le=_MOST_PAIRS)] | _NamedPairs = Field(
        3,
        description="The most pairs that get a two-way plot, if they interact; or the pairs to "
        "plot, such as `[[Income, Debt]]`.",
    )
    budget: Budget = 4_000_000


class AleSettings(Method):
    """The config's section `explain.ale`."""

    bins: Points = Field(24, description="The most quantile bins or levels that a feature has.")
    edges: dict[Column, Annotated[list[Label], Field(min_length=2, max_length=200)]] = Field(
        {}, description="The bin edges of a feature. The data's minimum and maximum are added."
    )
    resamples: int = Field(
        200, ge=20, le=10_000, description="The bootstrap draws behind the confidence band."
    )
    budget: Budget = 4_000_000


class IceSettings(Method):
    """The config's section `explain.ice`."""

    positions: Many[Position] = Field(
        [],
        max_length=200,
        description="The test rows that get a curve, counted from 0. By default ten are "
        "spread over the test.",
    )
    points: Points = Field(
        25, description="The most grid points or levels that a feature's curve has."
    )


class StabilitySettings(Method):
    """The config's section `explain.stability`. It refits a trained model where that is cheap."""


class Effect(Record):
    """The partial dependence or the ALE curve of one feature."""

    values: list[Value]  # the grid points
    mean: Array  # the curve, [point, output]
    mass: Array  # the share of the rows at each point
    importance: float  # the curve's standard deviation over the data
    shapes: list[Shape]  # for each output, a word such as "rising"
    levels_left_out: int = 0  # how many rare levels are not on the grid
    # Only partial dependence on levels has each level's mean actual outcome, [point, output].
    observed: Array | None = None
    # Only ALE has the ends of a 95% confidence band, [point, output].
    low: Array | None = None
    high: Array | None = None
    # Only ALE counts the rows of each level, or of the bin that ends at each point.
    bin_rows: list[int] = []
    # Partial dependence from a sample of the rows has a 95% error, at its least certain point.
    sampling_error: float | None = None


class EffectCurves(Ranked):
    """The curves of all features by one method."""

    effects: dict[str, Effect]  # by feature
    skipped: dict[str, str]  # the features without a curve, each with the reason
    rows: int  # the fewest rows that a curve was computed on
    average: Array  # the mean prediction on the test set, [output]
    spread: float = 0  # the predictions' standard deviation there

    def importances(self) -> dict[str, float]:
        """Return the standard deviation of each feature's curve, or 0 if it has no curve."""
        importances = {name: effect.importance for name, effect in self.effects.items()}
        return importances | dict.fromkeys(self.skipped, 0.0)


class LocalEffects(EffectCurves):
    """The ALE curves of all features, centred on the mean prediction."""

    title = "ALE"


class Surface(Record):
    """The partial dependence on two features together."""

    features: tuple[str, str]
    values: tuple[list[Value], list[Value]]  # the grid points of each feature
    mean: Array  # [point of the first feature, point of the second, output]
    strength: float  # the root mean square of what the two separate effects do not account for
    rows: int  # how many rows it was computed on
    sampling_error: float | None = None  # at 95%, if those rows are a sample


class PartialDependence(EffectCurves):
    """The partial dependence on each feature, and on the pairs that interact most."""

    title = "partial dependence"
    surfaces: list[Surface]  # from the strongest interaction down
    surface_rows: int  # the fewest rows that a surface was computed on
    pairs_screened: int  # how many pairs the surfaces were chosen from; 0 if the user named them


class Stability(Explanation):
    """How the model differs when it is trained again on resamples of its rows."""

    refits: int
    # By feature: half the width of its partial dependence's 95% band, [point, output].
    half_widths: dict[str, Array]
    # By feature: the best and the worst rank of that curve's size.
    ranks: dict[str, tuple[int, int]]
    flipped: float | None  # the mean share of the test rows that a refit decides otherwise


class IceCurves(Record):
    """The ICE curves along one feature, for the rows in `Ice.rows`."""

    values: list[Value]  # the grid points
    curves: Array  # [row, point, output]
    own: list[Value]  # each row's actual value of the feature
    # The last two fields, both [output], come from the centred curves of `Ice.spread_rows` rows.
    spread: Array  # the standard deviation between the curves
    interaction_share: Array  # the share of the curves' variance that differs between rows


class Ice(Explanation):
    """The ICE curves of some rows along every feature."""

    rows: list[int]  # positions in the test set
    predictions: Array  # for those rows as they are, [row, output]
    spread_rows: int  # the size of the sample on which the curves' spread was measured
    features: dict[str, IceCurves]

    def masked(self, mask: Mask) -> Self:
        """Return the record without the hidden features, whose curves would reveal their values."""
        shown = {name: curves for name, curves in self.features.items() if name not in mask.columns}
        return self.model_copy(update={"features": shown})
