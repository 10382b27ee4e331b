"""Turns the audit's features into the inputs that an estimator takes.

The audit holds rows as a float matrix [row, feature], in which a level is its code and a missing
value is NaN. An estimator may need one-hot columns, filled-in values or standardised numbers
instead. Such a column is an input, and an `Input` record says how it is made.

Levels are looked up by bin: bin 0 is for a missing value, and a level's bin is its code plus 1.

`fit` chooses the inputs from a model's training rows alone, and an `Encoder` computes them.
"""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import SECONDS_A_DAY, Feature, Schema
from xaudit.data.rows import Rows
from xaudit.models.records import Input

if TYPE_CHECKING:
    import pandas as pd

MAX_ONE_HOT = 50  # A feature's rarer levels share one column.
_ANY_NUMBER_OF_LEVELS = 10**9
_MISSING_BIN = 0


@dataclass(frozen=True)
class InputNeeds:
    """How the features must be prepared for an estimator."""

    # The most levels that it takes as codes in one column, or 0 if it needs one-hot columns.
    native_levels: int = 0
    takes_missing: bool = False  # whether it takes NaN among numbers
    scaled: bool = True  # whether it needs standardised numbers


NO_PREPARATION = InputNeeds(native_levels=_ANY_NUMBER_OF_LEVELS, takes_missing=True, scaled=False)


def fit(schema: Schema, rows: Rows, needs: InputNeeds) -> list[Input]:
    """Return an estimator's inputs, with the medians, scales and levels of these rows."""
    inputs: list[Input] = []
    for feature, values in zip(schema.columns, rows.X.T):
        if feature.kind == "categorical":
            inputs += _categorical_inputs(feature, values, rows.weights, needs)
        else:
            inputs += _numeric_inputs(feature, values, rows.weights, needs)
    return inputs


def _categorical_inputs(
    feature: Feature, codes: np.ndarray, weights: np.ndarray, needs: InputNeeds
) -> list[Input]:
    """Return one input of codes, or one-hot inputs, for the levels that occur in training."""
    level_of_bin: list[str | None] = [None, *feature.levels]
    weight_of_bin = np.bincount(bins_of(codes), weights, len(level_of_bin))
    commonest_first = np.argsort(-weight_of_bin, kind="stable")
    bins = commonest_first[weight_of_bin[commonest_first] > 0].tolist()

    if needs.native_levels:
        coded_bins = [bin_ for bin_ in bins if bin_ != _MISSING_BIN][: needs.native_levels]
        levels = [level_of_bin[bin_] for bin_ in sorted(coded_bins)]
        return [Input(feature=feature.name, role="code", levels=levels)] if levels else []

    common_bins = bins[:MAX_ONE_HOT]
    rare_bins = bins[MAX_ONE_HOT:]
    if needs.scaled and len(bins) > 1:
        # An estimator that needs scaling may be linear, and a column for every level would be
        # collinear with its intercept. So the commonest level has none. Unseen levels count as it.
        common_bins = common_bins[1:]
    groups = [[bin_] for bin_ in sorted(common_bins)]
    if rare_bins:
        groups.append(rare_bins)
    return [
        Input(feature=feature.name, role="level", levels=[level_of_bin[bin_] for bin_ in group])
        for group in groups
    ]


def _numeric_inputs(
    feature: Feature, values: np.ndarray, weights: np.ndarray, needs: InputNeeds
) -> list[Input]:
    """Return the input of a number, and a flag for missing values if those are filled in."""
    is_present = ~np.isnan(values)
    if not is_present.any():
        return [Input(feature=feature.name, role="value", fill=0)]
    if needs.takes_missing and not needs.scaled:
        return [Input(feature=feature.name, role="value")]

    values = values[is_present]
    weights = weights[is_present]
    (median,) = arrays.quantiles(values, weights, np.array([0.5]))
    center = 0.0
    scale = 1.0
    if needs.scaled and feature.kind != "boolean":
        center = float(np.average(values, weights=weights))
        if np.ptp(values) > 0:
            scale = float(arrays.weighted_sd(values, weights))
    inputs = [Input(feature=feature.name, role="value", fill=median, center=center, scale=scale)]
    if not is_present.all():
        inputs.append(Input(feature=feature.name, role="missing"))
    return inputs


def bins_of(codes: np.ndarray) -> np.ndarray:
    """Return the bin of each level code: 0 for a missing value, and otherwise the code plus 1."""
    return np.where(np.isnan(codes), _MISSING_BIN, codes + 1).astype(np.intp)


class Encoder:
    """Computes an estimator's inputs from the audit's features."""

    def __init__(self, schema: Schema, inputs: list[Input]) -> None:
        self.inputs = inputs
        position_of = {name: position for position, name in enumerate(schema.names)}
        # For each input, the position of the feature that it is made from.
        self.feature_of = [position_of[column.feature] for column in inputs]
        bin_of_level = {
            name: {level: bin_ for bin_, level in enumerate([None, *feature.levels])}
            for name, feature in schema.features.items()
        }
        # For each input that is made from levels, its value by bin. The others have None.
        self.tables = [_lookup_table(column, bin_of_level[column.feature]) for column in inputs]

    @property
    def categorical(self) -> list[int]:
        """Return the positions of the inputs that hold level codes."""
        return [position for position, column in enumerate(self.inputs) if column.role == "code"]

    def column(self, position: int, values: np.ndarray) -> np.ndarray:
        """Return the input at this position, given its feature's values in any shape."""
        column = self.inputs[position]
        table = self.tables[position]
        if table is not None:
            return table[bins_of(values)]
        if column.role == "missing":
            return np.isnan(values).astype(float)
        if column.fill is not None:
            values = np.where(np.isnan(values), column.fill, values)
        return (values - column.center) / column.scale

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the inputs [row, input] for rows [row, feature]."""
        design = np.empty((len(X), len(self.inputs)), order="F")
        all_positions = range(len(self.inputs))
        for feature, positions in itertools.groupby(all_positions, self.feature_of.__getitem__):
            values = X[:, feature]
            bins = None  # All one-hot columns of a feature share these, so they are found once.
            for position in positions:
                table = self.tables[position]
                if table is None:
                    design[:, position] = self.column(position, values)
                    continue
                if bins is None:
                    bins = bins_of(values)
                design[:, position] = table.take(bins)
        return design

    def frame(self, X: np.ndarray) -> "pd.DataFrame":
        """Return the inputs as a data frame, with the names and types that they specify."""
        import pandas as pd  # It is slow to import, and most commands do not need it.

        columns = zip(self.inputs, self(X).T)
        return pd.DataFrame({column.name: _to_series(column, values) for column, values in columns})


def _to_series(column: Input, values: np.ndarray) -> "pd.Series":
    """Return an input's encoded numbers as dates, labels or categories, as the input asks."""
    import pandas as pd  # It is slow to import, and most commands do not need it.

    if column.dtype in ("date", "date text"):
        dates = pd.Series(pd.to_datetime(np.round(values * SECONDS_A_DAY), unit="s"))
        return dates if column.dtype == "date" else dates.astype(str)
    if column.given_as is None:
        return pd.Series(values)
    label_of_bin = np.array([np.nan, *column.given_as], object)
    labels = pd.Series(label_of_bin[bins_of(values)], dtype=object)
    if column.dtype == "category":
        categories = list(dict.fromkeys(column.given_as))
        return labels.astype(pd.CategoricalDtype(categories))
    return labels if isinstance(column.given_as[0], str) else labels.infer_objects()


def _lookup_table(column: Input, bin_of_level: dict[str | None, int]) -> np.ndarray | None:
    """Return the input's value for each bin of its feature, or None if it is made from numbers."""
    values: list
    if column.role == "level":
        table = np.zeros(len(bin_of_level))
        values = [1] * len(column.levels)
    elif column.role == "code":
        table = np.full(len(bin_of_level), np.nan)
        values = list(range(len(column.levels)))
        # In a data frame, `given_as` may hold text, so `_to_series` applies it there.
        if column.given_as and column.name is None:
            values = column.given_as
    else:
        return None
    for level, value in zip(column.levels, values):
        if level in bin_of_level:
            table[bin_of_level[level]] = value
    return table
