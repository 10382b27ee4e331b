"""Decides which test rows get SHAP values, and by which path.

The first of these that works is taken:

1. A fast path on every row, if that is affordable. The fast paths are the kernels (compiled code
   that walks the trees) and the closed form of an additive model.
2. For trees that are too large for that, the kernels on a sample of the rows.
3. The general path, which needs only predictions, on a sample of the rows.

A sample grows until the features' mean absolute values are precise enough, or the budget is spent.
The rows that were picked for single explanations always get values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.data.rows import Rows
from xaudit.explainers.shap import attribution, by_library, shapley
from xaudit.explainers.shap.attribution import Attribution, NotAdditive
from xaudit.explainers.shap.records import ShapSettings
from xaudit.models.predictor import affordable_repeats
from xaudit.models.tree_predictor import TreePredictor

_TOLERANCE = 0.05  # A mean may be off by this share of the largest mean absolute value.
_MIN_SAMPLED_ROWS = 10
# SHAP's default budget is half that of other explainers, but its kernels get the same time.
_KERNEL_BUDGET_FACTOR = 2


@dataclass(frozen=True)
class ExplainedRows:
    """SHAP values for a sample of the test (or all of it), and then for other picked rows."""

    attribution: Attribution
    rows: np.ndarray  # the position in the test of each row of the attribution
    sample_size: int  # The first `sample_size` rows are the sample, over which means are taken.
    additivity_error: float  # the most by which a row's summed values miss its prediction
    # Half the 95% interval of the least certain mean absolute value, or None if all are exact.
    sampling_error: float | None = None


def explain_rows(subject: ModelUnderAudit, settings: ShapSettings) -> ExplainedRows:
    """Return the SHAP values of as many test rows as are needed and affordable."""
    small_background = attribution.sample_background(
        subject.fitted, settings.background, subject.seed
    )
    explained = _by_fast_path(subject, settings, small_background)
    if explained is not None:
        return explained

    predictions_per_row = shapley.predictions_per_row(len(subject.data.free), len(small_background))
    max_rows = subject.predictor.scaled(settings.budget) // predictions_per_row
    attribute = partial(attribution.by_general_path, subject, background=small_background)
    return _explain_sample(subject, attribute, max_rows)


def first_rows(subject: ModelUnderAudit, count: int, settings: ShapSettings) -> Attribution:
    """Return the SHAP values of the first `count` test rows, however long that takes."""
    rows = np.arange(count)
    background = None if _is_path_dependent(subject, settings) else subject.fitted
    if values := attribution.by_checked_fast_path(subject, rows, background):
        return values
    sample = attribution.sample_background(subject.fitted, settings.background, subject.seed)
    values = attribution.by_general_path(subject, subject.test.X[rows], sample)
    values.check(subject.predictions[rows], subject.predictor.precision)
    return values


def _is_path_dependent(subject: ModelUnderAudit, settings: ShapSettings) -> bool:
    has_trees = isinstance(subject.predictor, TreePredictor) or by_library.is_offered(subject)
    return has_trees and settings.value_function != "interventional"


def _by_fast_path(
    subject: ModelUnderAudit, settings: ShapSettings, small_background: Rows
) -> ExplainedRows | None:
    """Return the values of every row or of a sample, or None if no fast path gives them."""
    predictor = subject.predictor
    is_path_dependent = _is_path_dependent(subject, settings)
    budget = _KERNEL_BUDGET_FACTOR * settings.budget

    every_row = np.arange(len(subject.test))
    background = None if is_path_dependent else subject.fitted
    work = attribution.estimated_work(predictor, len(every_row), background)
    try:
        if affordable_repeats(budget, work) >= 1:
            values = _require_fast_path(subject, subject.test.X, background)
            error = values.check(subject.predictions, predictor.precision)
            return ExplainedRows(values, every_row, len(every_row), error)

        background = None if is_path_dependent else small_background
        work_per_row = attribution.estimated_work(predictor, 1, background)
        attribute = partial(_require_fast_path, subject, background=background)
        return _explain_sample(subject, attribute, affordable_repeats(budget, work_per_row))
    except NotAdditive:
        return None


def _require_fast_path(
    subject: ModelUnderAudit, X: np.ndarray, background: Rows | None
) -> Attribution:
    """Return the values of the rows X by a fast path, or raise NotAdditive if there is none."""
    values = attribution.by_fast_path(subject, X, background)
    if values is None:
        raise NotAdditive("no fast path gives this model's SHAP values")
    return values


def _explain_sample(
    subject: ModelUnderAudit, attribute: Callable[[np.ndarray], Attribution], max_rows: int
) -> ExplainedRows:
    """Return the values of a growing sample and of the picked rows, or raise NotAdditive.

    `attribute` takes rows [row, feature], and returns their SHAP values.
    """
    batches: list[Attribution] = []

    def absolute_values(positions: np.ndarray) -> np.ndarray:
        """Explain one more batch of test rows, and return the sizes of its values."""
        batches.append(attribute(subject.test.X[positions]))
        return np.abs(batches[-1].values)

    sample = sampling.until_precise(
        subject,
        max(max_rows, _MIN_SAMPLED_ROWS),
        absolute_values,
        lambda means: _TOLERANCE * means.max(),
    )
    other_picked_rows = np.setdiff1d(list(subject.cases), sample.positions).astype(int)
    if len(other_picked_rows):
        batches.append(attribute(subject.test.X[other_picked_rows]))
    rows = np.append(sample.positions, other_picked_rows)
    joined = _concatenate(batches)

    errors_of_means = sample.error
    if joined.standard_errors is not None:
        # Noise in the values makes their mean size too large, by at most the noise's own mean size.
        # For normal noise, that is sqrt(2 / pi) standard errors.
        errors_of_means = errors_of_means + np.sqrt(2 / np.pi) * joined.standard_errors.mean(axis=0)
    return ExplainedRows(
        attribution=joined,
        rows=rows,
        sample_size=len(sample.positions),
        additivity_error=joined.check(subject.predictions[rows], subject.predictor.precision),
        sampling_error=float(errors_of_means.max()) or None,
    )


def _concatenate(batches: list[Attribution]) -> Attribution:
    """Return the rows of several attributions, which share their path and background, as one."""
    values = np.concatenate([batch.values for batch in batches])
    errors = [batch.standard_errors for batch in batches if batch.standard_errors is not None]
    standard_errors = np.concatenate(errors) if errors else None
    return replace(batches[0], values=values, standard_errors=standard_errors)
