"""The reference: a summary of the training rows, against which monitoring holds new rows.

It has each column's distribution, and the mean and spread of each feature's SHAP values. An audit
that may not store its training rows stores this summary in their place. For any other audit,
monitoring makes it from the stored rows.
"""

import numpy as np
from pydantic import ConfigDict, Field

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

SAMPLED_ROWS = 2000  # This many rows of each period are kept, to explain the score's move.
_SAMPLED_TRAINING_ROWS = 2 * SAMPLED_ROWS  # They are explained only once, so there can be more.
_FEWEST_EXPLAINED_ROWS = 100
_PERIODS_PER_BUDGET = 12  # Twelve periods may together take as long as one explainer in an audit.


class ReferenceColumn(Record):
    """One column's distribution in the training rows."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    values: Array  # the distinct numbers or level codes, in rising order
    weights: Array = Field(alias="mass")  # the total weight of the rows that have each value
    missing: float  # the total weight of the rows that have no value
    one_off_share: float  # the chance that a further row has a new level; 0 for a number


class ShapSummary(Record):
    """The mean and the standard deviation of some rows' SHAP values.

    The means are known only up to a constant, so only the difference of two summaries has a
    meaning. Two summaries can be compared if they have the same `basis` and `unit`.
    """

    basis: str  # the predictor's path that computed the values, such as "tree kernels"
    unit: str  # such as log-odds
    means: Array  # [feature, output]
    spreads: Array  # the standard deviations, [feature, output]
    size: float  # the effective number of rows


class Reference(Record):
    """The summary of one model's training rows."""

    size: float  # the effective number of independent rows
    columns: dict[str, ReferenceColumn]  # the features and the protected columns, by name
    contributions: ShapSummary | None = None  # None unless the model has exact SHAP values

    def summary(self, name: str) -> ColumnSummary:
        """Return a column in the form in which it is compared with a period's."""
        column = self.columns[name]
        return ColumnSummary(Distribution(column.values, column.weights, column.missing), self.size)


def file_of(stem: str) -> str:
    """Return the path within a run of the reference of the model whose files have this stem."""
    return f"models/{stem}.reference.json"


def summarise_columns(data: DataSummary, training: Rows, protected: list[str]) -> Reference:
    """Return the reference of these training rows, without their SHAP values."""
    rows = training.without_exposure(data)
    columns = {}
    for name in dict.fromkeys([*data.names, *protected]):
        feature, values = column_of(data, rows, name)
        distribution = Distribution.of(values, rows.weights)
        if not feature.has_levels:
            distribution = distribution.thinned()
        columns[name] = ReferenceColumn(
            values=distribution.values,
            weights=distribution.weights,
            missing=distribution.missing,
            one_off_share=one_off_share(values, rows) if feature.has_levels else 0,
        )
    return Reference(size=effective_size(data, rows.weights, rows.clusters), columns=columns)


def effective_size(data: DataSummary, weights: np.ndarray, groups: np.ndarray | None) -> float:
    """Return how many independent rows of equal weight some rows are worth.

    `groups` has each row's group, or is None if that is unknown. If the audit split its data by
    groups, each group counts as a single row.
    """
    if data.split_method != "group" or groups is None:
        return effective_count(weights)
    _, group_of_row = np.unique(groups, return_inverse=True)
    return effective_count(np.bincount(group_of_row, weights))


def sample_training_rows(data: DataSummary, training: Rows, seed: int) -> Rows:
    """Return the sample of the training rows whose SHAP values a period's are compared with."""
    sampled = seeds.sample(len(training), _SAMPLED_TRAINING_ROWS, seed, "reference")
    return training.take(sampled).without_exposure(data)


def summarise_shap(
    predictor: Predictor, rows: Rows, reference: Reference, seed: int
) -> ShapSummary | None:
    """Return a summary of these rows' SHAP values, or None if the model has no exact ones."""
    from xaudit.explainers.shap import attribution  # It loads numba.

    if not attribution.has_exact_values(predictor):
        return None
    # This is the time that one more row takes, over all the periods that share a budget. Below, a
    # budget of 0 stands for the usual one.
    work_per_row = attribution.estimated_work(predictor, _PERIODS_PER_BUDGET, None)
    most_rows = max(affordable_repeats(0, work_per_row), _FEWEST_EXPLAINED_ROWS)
    explained = rows.take(seeds.sample(len(rows), most_rows, seed, "contributions"))
    # The anchor row sets the unknown constant. It comes from the reference, so that the training
    # rows and every period share that constant.
    anchor = [_commonest_value(reference, name) for name in predictor.schema.names]
    values = attribution.values_up_to_constant(predictor, explained.X, np.array([anchor]))
    return ShapSummary(
        basis=predictor.path,
        unit=unit_of(predictor.link, predictor.schema),
        means=np.average(values, axis=0, weights=explained.weights),
        spreads=arrays.weighted_sd(values, explained.weights),
        size=effective_count(explained.weights),
    )


def _commonest_value(reference: Reference, name: str) -> float:
    """Return a column's commonest value in training, or NaN if it was always missing."""
    distribution = reference.summary(name).distribution
    return distribution.commonest(1)[0] if len(distribution.values) else np.nan


def _measure(subject: ModelUnderAudit, protected: list[str]) -> Reference:
    """Return the whole reference, for an audit that does not store its training rows."""
    reference = summarise_columns(subject.data, subject.fitted, protected)
    sample = sample_training_rows(subject.data, subject.fitted, subject.seed)
    shap_summary = summarise_shap(subject.predictor, sample, reference, subject.seed)
    return reference.model_copy(update={"contributions": shap_summary})


REFERENCE = Analysis(
    name="reference",
    record=Reference,
    compute=_measure,
    arguments=lambda context: (context.setup.protected,),
)
