"""From our matrix to what an estimator takes. Fitted on a model's own training rows alone."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Feature, Schema
from xaudit.data.rows import Rows
from xaudit.models.records import Input

MAX_ONE_HOT = 50
if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class InputNeeds:
    """What an estimator can take as it is."""

    native_levels: int = 0  # 0 for one-hot columns
    takes_missing: bool = False
    scaled: bool = True


AS_THEY_ARE = InputNeeds(native_levels=10**9, takes_missing=True, scaled=False)


def fit(schema: Schema, rows: Rows, needs: InputNeeds) -> list[Input]:
    """The estimator's inputs, with the fills, scales and levels that these rows give."""
    inputs: list[Input] = []
    for feature, values in zip(schema.columns, rows.X.T):
        encode = _level_inputs if feature.kind == "categorical" else _number_inputs
        inputs += encode(feature, values, rows.weights, needs)
    return inputs


def _level_inputs(
    feature: Feature, values: np.ndarray, weights: np.ndarray, needs: InputNeeds
) -> Iterator[Input]:
    names: list[str | None] = [None, *feature.levels]
    mass = np.bincount(bins_of(values), weights, len(names))
    seen = [at for at in np.argsort(-mass, kind="stable") if mass[at] > 0]
    if needs.native_levels:
        kept = sorted([at for at in seen if at][: needs.native_levels])
        if kept:
            yield Input(feature=feature.name, role="code", levels=[names[at] for at in kept])
        return
    # With scaling the commonest level is the reference, and an unseen level counts as that one.
    reference = needs.scaled and len(seen) > 1
    for group in [[at] for at in sorted(seen[reference:MAX_ONE_HOT])] + [seen[MAX_ONE_HOT:]]:
        if group:
            yield Input(feature=feature.name, role="level", levels=[names[at] for at in group])


def _number_inputs(
    feature: Feature, values: np.ndarray, weights: np.ndarray, needs: InputNeeds
) -> Iterator[Input]:
    known = ~np.isnan(values)
    if not known.any():
        yield Input(feature=feature.name, role="value", fill=0)
        return
    if needs.takes_missing and not needs.scaled:
        yield Input(feature=feature.name, role="value")
        return
    fill = arrays.quantiles(values[known], weights[known], np.array([0.5]))[0]
    center, scale = 0.0, 1.0
    if needs.scaled and feature.kind != "boolean":
        center = float(np.average(values[known], weights=weights[known]))
        if np.ptp(values[known]) > 0:
            scale = float(arrays.weighted_sd(values[known], weights[known]))
    yield Input(feature=feature.name, role="value", fill=fill, center=center, scale=scale)
    if not known.all():
        yield Input(feature=feature.name, role="missing")


def bins_of(codes: np.ndarray) -> np.ndarray:
    """0 for missing, else the level's code plus 1."""
    return np.where(np.isnan(codes), 0, codes + 1).astype(np.intp)


class Encoder:
    def __init__(self, schema: Schema, inputs: list[Input]) -> None:
        self.inputs = inputs
        position = {name: at for at, name in enumerate(schema.names)}
        self.feature_of = [position[spec.feature] for spec in inputs]
        bins = {
            name: {level: at for at, level in enumerate([None, *feature.levels])}
            for name, feature in schema.features.items()
        }
        self.tables = [_table(spec, bins[spec.feature]) for spec in inputs]

    @property
    def categorical(self) -> list[int]:
        return [at for at, spec in enumerate(self.inputs) if spec.role == "code"]

    def column(self, at: int, values: np.ndarray) -> np.ndarray:
        """Input `at`, given its feature's values."""
        spec, table = self.inputs[at], self.tables[at]
        if table is not None:
            return table[bins_of(values)]
        if spec.role == "missing":
            return np.isnan(values).astype(float)
        if spec.fill is not None:
            values = np.where(np.isnan(values), spec.fill, values)
        return (values - spec.center) / spec.scale

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """From [row, feature] to [row, input]."""
        design = np.empty((len(X), len(self.inputs)), order="F")
        for feature, own in itertools.groupby(range(len(self.inputs)), self.feature_of.__getitem__):
            values, bins = X[:, feature], None
            for at in own:
                if (table := self.tables[at]) is None:
                    design[:, at] = self.column(at, values)
                else:
                    bins = bins_of(values) if bins is None else bins
                    design[:, at] = table.take(bins)
        return design

    def frame(self, X: np.ndarray) -> "pd.DataFrame":
        """The columns with the names and types that a loaded model was fitted on."""
        import pandas as pd

        return pd.DataFrame(
            {spec.name: _series(spec, column) for spec, column in zip(self.inputs, self(X).T)}
        )


def _series(spec: Input, column: np.ndarray) -> "pd.Series":
    import pandas as pd

    if spec.dtype in ("date", "date text"):
        dates = pd.Series(pd.to_datetime(np.round(column * 86_400), unit="s"))
        return dates if spec.dtype == "date" else dates.astype(str)
    if spec.given_as is None:
        return pd.Series(column)
    cells = pd.Series(np.array([np.nan, *spec.given_as], object)[bins_of(column)], dtype=object)
    if spec.dtype == "category":
        return cells.astype(pd.CategoricalDtype(list(dict.fromkeys(spec.given_as))))
    return cells if isinstance(spec.given_as[0], str) else cells.infer_objects()


def _table(spec: Input, bins: dict[str | None, int]) -> np.ndarray | None:
    if spec.role not in ("code", "level"):
        return None
    table = np.full(len(bins), np.nan if spec.role == "code" else 0.0)
    as_numbers = spec.given_as is not None and spec.name is None
    for code, level in enumerate(spec.levels):
        if level in bins:
            given = spec.given_as[code] if spec.given_as and as_numbers else code
            table[bins[level]] = given if spec.role == "code" else 1
    return table
