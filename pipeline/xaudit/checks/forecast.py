"""Measures a model against the user's own naive forecast, for the baseline check.

Beating the average says little where a usual rule is at hand, such as last year's figure.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.checks.fairness.groups import column_of
from xaudit.core import seeds
from xaudit.core.config.fields import Column, ConfigSection
from xaudit.core.config.source import Problem
from xaudit.core.errors import DataError
from xaudit.core.records import Estimate, Number, Record
from xaudit.metrics import bootstrap
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.performance import draws_of
from xaudit.metrics.scorer import Scorer


class NaiveForecast(ConfigSection):
    """The baseline check's key under `checks`."""

    naive: Column | None = Field(
        None, description="A column with the forecast or score to beat. It is not a feature."
    )


class Forecast(Record):
    """This model against the user's naive forecast, on the test rows that have one."""

    column: str
    metric: str  # the root mean squared error, or for two classes the Gini
    rows: int
    model: Number
    forecast: Number
    gain: Estimate  # the share of the forecast's error that the model saves, or of its own Gini


def _measure_forecast(subject: ModelUnderAudit, column: str, resamples: int) -> Forecast:
    """Return the model's gain over the forecast in `column`, by a paired bootstrap."""
    data = subject.data
    _, forecasts = column_of(data, subject.test, column)
    has_forecast = ~np.isnan(forecasts)
    if has_forecast.sum() < 2:
        raise DataError(f"checks.naive: the column {column!r} is empty in the test set.")
    rows = subject.test.take(has_forecast)
    # Like the target, a forecast is a total over the exposure.
    rates = forecasts[has_forecast] / rows.exposure(data)
    scorers = [Scorer(rows.y, subject.predictions[has_forecast]), Scorer(rows.y, rates[:, None])]
    metric = METRICS["gini" if data.classes else "rmse"]
    generator = seeds.generator(subject.seed, "paired")
    draws = draws_of([metric], scorers, rows, resamples, generator)
    model, forecast = (by_metric[metric.name] for by_metric in draws)
    with np.errstate(all="ignore"):
        if data.classes:
            # A score may rise or fall with the risk, as points do, and ranks as well either way.
            forecast = forecast * (np.sign(forecast[0]) or 1)
            gains = (model - forecast) / np.maximum(model, forecast)
        else:
            gains = 1 - model / forecast
    clusters = bootstrap.effective_clusters(rows, bool(data.classes))
    return Forecast(
        column=column,
        metric=metric.name,
        rows=len(rows),
        model=model[0],
        forecast=forecast[0],
        gain=bootstrap.estimate(gains[0], gains[1:], clusters),
    )


def _forecast_arguments(planning: PlanningContext[NaiveForecast]) -> tuple | None:
    """Return the arguments of `_measure_forecast`, or None if the config names no forecast."""
    column = planning.settings.naive
    return (column, planning.setup.resamples) if column else None


def problems(planning: PlanningContext[NaiveForecast]) -> Iterator[Problem]:
    """Yield a problem with the config if one column cannot be a forecast of this target."""
    column = planning.settings.naive
    if column and len(planning.data.outputs) > 1:
        yield planning.unsuited_problem("checks", "naive")
    elif column == planning.data.target:
        yield ("checks", "naive"), "the target is no forecast of itself."


FORECAST = Analysis(
    name="forecast",
    record=Forecast,
    compute=_measure_forecast,
    arguments=_forecast_arguments,
    settings=NaiveForecast,
    settings_at=("checks",),
    on_all_rows="labelled",
)
