"""The settings and the stored results of SHAP.

A SHAP value is a feature's share of the gap between a row's prediction and a base value. It is on
the scale that `Shap.unit` names, such as log-odds. An array's last axis is the model's output, of
which a multiclass task has one for each class, and any other task has one.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Ranked
from xaudit.core.config.fields import AnyCase
from xaudit.core.records import Array, Record, Value


class ShapSettings(Method):
    """Each feature's additive share of each prediction."""

    value_function: Annotated[Literal["auto", "path_dependent", "interventional"], AnyCase] = Field(
        "auto",
        description="`auto` is path-dependent for trees. Other models are always interventional.",
    )
    background: int = Field(
        64,
        ge=2,
        le=10_000,
        description="How many training rows serve as the background where all would cost too much.",
    )
    interaction_rows: int = Field(
        1000, ge=0, description="The most rows on which interactions are measured; 0 for none."
    )
    budget: Budget = 2_000_000


class ShapPoints(Record):
    """One feature's values and SHAP values in some sampled rows.

    They are sorted by value, so that no reader can join several features' points back into rows.
    """

    values: list[Value]  # the feature's value in each row; empty for a masked feature
    shap: Array  # [row, output]


class ShapCase(Record):
    """The SHAP values of one picked row."""

    row: int  # its position in the test set
    contributions: Array  # [feature, output], for `Shap.features`
    standard_errors: Array | None  # laid out likewise; None if the values are exact
    total: Array  # [output]: the base value plus all contributions


class PairStrength(Record):
    """How strongly two features interact."""

    features: tuple[str, str]
    strength: float  # the mean size of what they add together, beyond what each adds alone


class Shap(Ranked):
    """A model's SHAP values on the test set."""

    title = "SHAP"
    # SHAP compares predictions with and without each feature's value. Without it, path-dependent
    # values average both branches of each split on the feature. Interventional values take the
    # feature from background rows, which are training rows.
    value_function: Literal["path_dependent", "interventional"]
    exact: bool  # whether each row's values are exact, and not estimated
    unit: str
    base: Array  # [output], in `unit`
    base_prediction: Array  # [output]: the base value on the scale of the predictions
    base_meaning: str  # what the base value is the average of, in words
    # The features that have SHAP values. Derived ones have none if `path` is "general".
    features: list[str]
    rows: int  # how many rows `mean_absolute` is over
    mean_absolute: Array  # [feature, output]
    # The typical standard error of one SHAP value, or None if `exact`. It is the root mean square
    # of the standard errors of all rows, features and outputs.
    standard_error: float | None
    # Half the 95% interval of the least certain `mean_absolute`, or None if all of them are exact.
    sampling_error: float | None = None
    additivity_error: float  # the most by which a row's summed values miss its prediction
    points: dict[str, ShapPoints]  # by feature, with the most important first
    interactions: list[PairStrength]  # with the strongest first
    interaction_rows: int  # how many rows the interactions were measured on
    cases: list[ShapCase]

    def importances(self) -> dict[str, float]:
        """Return each feature's mean absolute value, averaged over the outputs."""
        return dict(zip(self.features, self.mean_absolute.mean(axis=1).tolist()))

    def masked(self, mask: Mask) -> Self:
        """Return the record without the hidden features' values.

        Otherwise a reader could look a picked row's contribution up among the points, and learn
        its value. The points are sorted anew, since their order also follows the values.
        """
        points = dict(self.points)
        for name in mask.columns & points.keys():
            points[name] = ShapPoints(values=[], shap=np.sort(points[name].shap, axis=0))
        return self.model_copy(update={"points": points})
