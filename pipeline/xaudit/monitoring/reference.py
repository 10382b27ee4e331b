"""What the model learnt from, summed up so that monitoring needs no rows of it."""

from dataclasses import replace

import numpy as np

from xaudit import arrays, seeds
from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.screening.stability import Side
from xaudit.data.distribution import Distribution
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import effective_count
from xaudit.models.predictor import Predictor, within
from xaudit.models.scales import unit_of
from xaudit.records import Array, Record

SAMPLED_ROWS, _FEWEST_ROWS = 2000, 100
_PERIODS = 12  # that one budget should do for


class Column(Record):
    values: Array
    mass: Array
    missing: float


class Contributions(Record):
    """Of SHAP values, each [feature, output]. A mean is known only up to a constant."""

    basis: str  # two can be compared if they agree in this
    unit: str
    means: Array
    spreads: Array
    size: float


class Reference(Record):
    size: float
    columns: dict[str, Column]  # the features and the protected columns, each on its own
    contributions: Contributions | None = None

    def side(self, name: str) -> Side:
        return Side(Distribution(**dict(self.columns[name])), self.size)


def file_of(stem: str) -> str:
    return f"models/{stem}.reference.json"


def of_columns(data: DataSummary, rows: Rows, protected: list[str]) -> Reference:
    weights, columns = rows.weights / rows.exposure(data), {}
    for name in dict.fromkeys([*data.names, *protected]):
        feature, column = column_of(data, rows, name)
        seen = Distribution.of(column, weights)
        columns[name] = Column(**vars(seen if feature.has_levels else seen.thinned()))
    return Reference(size=size_of(data, weights, rows.units), columns=columns)


def size_of(data: DataSummary, weights: np.ndarray, units: np.ndarray | None) -> float:
    """A group's rows may all be alike, so it counts as one."""
    if data.split_method != "group" or units is None:
        return effective_count(weights)
    return effective_count(np.bincount(np.unique(units, return_inverse=True)[1], weights))


def sample_of(data: DataSummary, rows: Rows, seed: int) -> Rows:
    own = rows.take(seeds.sample(len(rows), 2 * SAMPLED_ROWS, seed, "reference"))
    return replace(own, weights=own.weights / own.exposure(data))


def contributions(
    predictor: Predictor, rows: Rows, reference: Reference, seed: int
) -> Contributions | None:
    """None for a model that has no exact form."""
    from xaudit.explainers.shap import attribution

    if not attribution.is_exact(predictor):
        return None
    most = within(0, attribution.work_of(predictor, _PERIODS, None))
    rows = rows.take(seeds.sample(len(rows), max(most, _FEWEST_ROWS), seed, "contributions"))
    sides = (reference.side(name).seen for name in predictor.schema.names)
    anchor = np.array([[one.commonest(1)[0] if len(one.values) else np.nan for one in sides]])
    values = attribution.unanchored(predictor, rows.X, anchor)
    return Contributions(
        basis=predictor.path,
        unit=unit_of(predictor.link, predictor.schema),
        means=np.average(values, 0, rows.weights),
        spreads=arrays.weighted_sd(values, rows.weights),
        size=effective_count(rows.weights),
    )


def _of_subject(subject: Subject, protected: list[str]) -> Reference:
    found = of_columns(subject.data, subject.fitted, protected)
    rows = sample_of(subject.data, subject.fitted, subject.seed)
    own = contributions(subject.predictor, rows, found, subject.seed)
    return found.model_copy(update={"contributions": own})


REFERENCE = Analysis("reference", Reference, _of_subject, lambda s: (s.setup.protected,))
