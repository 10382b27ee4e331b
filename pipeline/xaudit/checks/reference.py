"""What the model learnt from, summed up so that monitoring needs no rows of it."""

from dataclasses import replace

import numpy as np

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.screening.stability import ColumnSummary
from xaudit.checks.screening.unseen import one_off_share
from xaudit.core import arrays, seeds
from xaudit.core.records import Array, Record
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import effective_count
from xaudit.models.predictor import Predictor, affordable_repeats
from xaudit.models.scales import unit_of

SAMPLED_ROWS = 2000  # So many rows of each period are kept whole, to explain the score's move.
_FEWEST_EXPLAINED_ROWS = 100
_PERIODS_PER_BUDGET = 12


class ReferenceColumn(Record):
    """One column's distribution in the training rows."""

    values: Array
    mass: Array
    missing: float
    one_off_share: float  # of a column with levels: the chance that a further row has a new one


class Contributions(Record):
    """A summary of SHAP values, [feature, output]. A mean is known only up to a constant."""

    basis: str  # Two summaries can be compared if they agree in this and in their unit.
    unit: str
    means: Array
    spreads: Array
    size: float


class Reference(Record):
    size: float  # the number of equal, independent rows that the training rows are worth
    columns: dict[str, ReferenceColumn]  # the features and the protected columns
    contributions: Contributions | None = None

    def summary(self, name: str) -> ColumnSummary:
        """Return a column in the form in which it is compared with a period's."""
        column = self.columns[name]
        return ColumnSummary(Distribution(column.values, column.mass, column.missing), self.size)


def file_of(stem: str) -> str:
    """Return the name of the file that holds a model's reference."""
    return f"models/{stem}.reference.json"


def of_columns(data: DataSummary, rows: Rows, protected: list[str]) -> Reference:
    """Return the reference of these training rows, without contributions."""
    rows = without_exposure(data, rows)
    columns = {}
    for name in dict.fromkeys([*data.names, *protected]):
        feature, values = column_of(data, rows, name)
        distribution = Distribution.of(values, rows.weights)
        if not feature.has_levels:
            distribution = distribution.thinned()
        columns[name] = ReferenceColumn(
            values=distribution.values,
            mass=distribution.weights,
            missing=distribution.missing,
            one_off_share=one_off_share(values, rows) if feature.has_levels else 0,
        )
    return Reference(size=size_of(data, rows.weights, rows.clusters), columns=columns)


def without_exposure(data: DataSummary, rows: Rows) -> Rows:
    """Return the rows with the user's own weights, since new rows may have no exposure yet."""
    return replace(rows, weights=rows.weights / rows.exposure(data))


def size_of(data: DataSummary, weights: np.ndarray, groups: np.ndarray | None) -> float:
    """Return how many equal, independent rows these are worth. A group counts as one."""
    if data.split_method != "group" or groups is None:
        return effective_count(weights)
    return effective_count(np.bincount(np.unique(groups, return_inverse=True)[1], weights))


def sample_of(data: DataSummary, rows: Rows, seed: int) -> Rows:
    """Return the training rows whose SHAP values a period's are compared with."""
    sampled = seeds.sample(len(rows), 2 * SAMPLED_ROWS, seed, "reference")
    return without_exposure(data, rows.take(sampled))


def contributions(
    predictor: Predictor, rows: Rows, reference: Reference, seed: int
) -> Contributions | None:
    """Return a summary of these rows' SHAP values, or None if the model has no exact form."""
    from xaudit.explainers.shap import attribution

    if not attribution.has_exact_values(predictor):
        return None
    affordable = affordable_repeats(
        0, attribution.estimated_work(predictor, _PERIODS_PER_BUDGET, None)
    )
    most_rows = max(affordable, _FEWEST_EXPLAINED_ROWS)
    rows = rows.take(seeds.sample(len(rows), most_rows, seed, "contributions"))
    distributions = [reference.summary(name).distribution for name in predictor.schema.names]
    anchor = [column.commonest(1)[0] if len(column.values) else np.nan for column in distributions]
    values = attribution.values_up_to_constant(predictor, rows.X, np.array([anchor]))
    return Contributions(
        basis=predictor.path,
        unit=unit_of(predictor.link, predictor.schema),
        means=np.average(values, 0, rows.weights),
        spreads=arrays.weighted_sd(values, rows.weights),
        size=effective_count(rows.weights),
    )


def _measure(subject: ModelUnderAudit, protected: list[str]) -> Reference:
    """Return the whole reference, for an audit that does not store its rows as they are."""
    reference = of_columns(subject.data, subject.fitted, protected)
    sample = sample_of(subject.data, subject.fitted, subject.seed)
    summary = contributions(subject.predictor, sample, reference, subject.seed)
    return reference.model_copy(update={"contributions": summary})


REFERENCE = Analysis(
    "reference", Reference, _measure, lambda situation: (situation.setup.protected,)
)
