"""Turns the explainers' records into DataFrames in the caller's terms.

A model with more than two classes has an output for each. Its long tables then have a column
`class`, and its wide ones a first level of columns by that name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaudit.data.records import Feature, Schema, Value
from xaudit.explainers.counterfactuals.records import Counterfactuals
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects.records import Effect
from xaudit.explainers.lime.compute import Lime
from xaudit.explainers.permutation.compute import Permutation
from xaudit.explainers.regions.records import Region


class Tables:
    """Makes the tables of one model. `labels` has the caller's label of each feature."""

    def __init__(self, data: Schema, labels: dict[str, Any]) -> None:
        self._data = data
        self._labels = labels
        self._has_several_outputs = len(data.outputs) > 1

    def by_row(self, values: np.ndarray, names: Sequence[str], index: pd.Index) -> pd.DataFrame:
        """Return values [row, feature, output] or [row, feature, feature, output], a line a row."""
        labels = pd.Index([self._labels[name] for name in names])
        levels = [labels] * (values.ndim - 2)
        if self._has_several_outputs:
            levels.insert(0, pd.Index(self._data.outputs, name="class"))
        columns = levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)
        # The kernels lay their values out by column, as pandas does. A pair's two cells are equal,
        # so their order does not matter, and nothing is copied.
        by_column = values.T.reshape(-1, len(values)).T
        return pd.DataFrame(by_column, index=index, columns=columns, copy=False)

    def by_output(self, values: np.ndarray) -> float | dict[str, float]:
        """Return the number of the only output, or else each output's by its class."""
        if self._has_several_outputs:
            return dict(zip(self._data.outputs, values.tolist()))
        return float(values[0])

    def curve(self, name: str, values: list[Value], **heights: np.ndarray) -> pd.DataFrame:
        """Return a line for each point and output. Each of the `heights` is [point, output]."""
        outputs = self._data.outputs
        feature = self._data.features[name]
        points = pd.Series([_own_value(feature, value) for value in values])
        table = pd.DataFrame({"value": pd.concat([points] * len(outputs), ignore_index=True)})
        if self._has_several_outputs:
            table.insert(0, "class", np.repeat(outputs, len(values)))
        return table.assign(**{key: column.T.ravel() for key, column in heights.items()})

    def effect(self, name: str, effect: Effect) -> pd.DataFrame:
        """Return partial dependence, or ALE with its band."""
        band = {}
        if effect.low is not None and effect.high is not None:
            band = {"low": effect.low, "high": effect.high}
        return self.curve(name, effect.values, prediction=effect.mean, **band)

    def ice(
        self, name: str, values: list[Value], curves: np.ndarray, rows: pd.Index
    ) -> pd.DataFrame:
        """Return the curves [row, point, output] one after another."""
        one = self.curve(name, values)
        table = one.take(np.tile(np.arange(len(one)), len(rows))).reset_index(drop=True)
        table.insert(0, "row", rows.to_flat_index().repeat(len(one)))
        return table.assign(prediction=curves.swapaxes(1, 2).ravel())

    def regions(self, name: str, regions: list[Region]) -> pd.DataFrame:
        """Return the regions' curves one after another."""
        curves = [self.curve(name, region.values, prediction=region.mean) for region in regions]
        for curve, region in zip(curves, regions):
            curve.insert(0, "region", region.text)
            curve.insert(1, "rows", region.rows)
        return pd.concat(curves, ignore_index=True)

    def permutation(self, record: Permutation) -> pd.DataFrame:
        """Return each feature's rise in loss with its interval, from the largest down."""
        rises = [shuffled.difference for shuffled in record.single.values()]
        return pd.DataFrame(
            [(rise.value, rise.low, rise.high) for rise in rises],
            index=pd.Index([self._labels[name] for name in record.single], name="feature"),
            columns=["importance", "low", "high"],
        ).sort_values("importance", ascending=False, kind="stable")

    def decomposition(self, record: Decomposition) -> pd.DataFrame:
        """Return each term's share of the variance, from the largest down."""
        terms = [
            (tuple(self._labels[name] for name in term.features), term.share)
            for term in record.terms
        ]
        return pd.DataFrame(terms, columns=["features", "share"])

    def lime(self, record: Lime) -> pd.DataFrame:
        """Return a line for each condition, with the fidelity of the fit that it belongs to."""
        lines = [
            (
                self._data.outputs[case.output],
                self._labels[condition.feature],
                condition.text,
                condition.weight,
                np.nan if condition.slope is None else condition.slope,
                case.r2,
                case.reliable,
            )
            for case in record.cases
            for condition in case.conditions
        ]
        columns = ["class", "feature", "condition", "weight", "slope", "r2", "reliable"]
        table = pd.DataFrame(lines, columns=columns)
        return table if self._has_several_outputs else table.drop(columns="class")

    def counterfactuals(self, record: Counterfactuals) -> pd.DataFrame:
        """Return a line for each changed feature of each option. Option 1 is the cheapest."""
        lines = [
            (
                option,
                self._labels[name],
                _own_value(self._data.features[name], item.original[name]),
                _own_value(self._data.features[name], value),
                item.prediction,
                item.cost,
                item.status,
            )
            for option, item in enumerate(record.items, start=1)
            for name, value in item.changes.items()
        ]
        columns = ["option", "feature", "before", "after", "prediction", "cost", "status"]
        return pd.DataFrame(lines, columns=columns)


def _own_value(feature: Feature, value: Value) -> Any:
    """Return a stored value in the type that the caller's column has."""
    raw = feature.raw
    if value is None or feature.kind == "numeric":
        return value
    if feature.kind == "date":
        moment = pd.Timestamp(value)
        return moment.tz_localize("UTC").tz_convert(raw.zone) if raw and raw.zone else moment
    own_values = raw.values if raw and raw.values else []
    code = int(feature.code(value))
    return own_values[code] if code < len(own_values) else value
