"""Computes reason codes: a row's largest SHAP values towards the adverse decision.

The values are interventional, which means that they compare the row's features with those of a
reference group of training rows. So a reason says that this value counts more towards the decision
than the group's values do. The adverse class is given by its position in the list of classes.

A *fast path* computes the values from the model's structure: compiled kernels for trees, or a
closed form for an additive model. The *general path* needs only predictions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import wording
from xaudit.data.rows import Rows
from xaudit.explainers.reasons.records import (
    MAX_REASONS,
    Reason,
    ReasonCase,
    Reasons,
    ReasonSettings,
)
from xaudit.explainers.shap import attribution
from xaudit.explainers.shap.attribution import Attribution
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import USUAL_BUDGET, affordable_repeats

_NEAR_THRESHOLD_SHARE = 0.1  # The group near the threshold is this share of the training rows.
_ROUNDING_SHARE = 1e-9  # A value below this share of the row's largest is rounding error.
# A sample of the reference group is cut into this many batches, whose spread gives standard errors.
_BATCHES = 20
_MIN_SAMPLE_SIZE = 2 * _BATCHES
# Whether the whole group is affordable is judged for this many rows, and not for those at hand. So
# a row's reasons do not depend on which others are explained with it.
_USUAL_ROW_COUNT = 100
NO_REASON = -1


class RankedReasons(NamedTuple):
    """Some rows' reasons. Each array is [row, rank], with the largest reason first."""

    columns: np.ndarray  # the reason's column in X, or NO_REASON if the row has no further one
    contributions: np.ndarray
    standard_errors: np.ndarray | None  # None if the contributions are exact
    path: str
    unit: str
    reference: str  # the rows that each row was compared with, in words


class _AdverseScore(NamedTuple):
    """Which output of the model measures how adverse a prediction is."""

    output: int
    sign: int  # 1 if a higher value is more adverse, and -1 if a lower one is


def explain(subject: ModelUnderAudit, settings: ReasonSettings, adverse: int) -> Reasons:
    """Return the reasons of the picked rows that get the adverse decision.

    With the setting `csv`, the record also has the reasons of all test rows with that decision.
    """
    rows = np.flatnonzero(subject.decisions == adverse)
    if not settings.csv:
        rows = np.intersect1d(rows, list(subject.cases)).astype(int)
    if not len(rows):
        return Reasons(
            adverse=subject.data.classes[adverse],
            reference=_reference_group(subject, settings, adverse)[1],
            unit="",
            cases=[],
            every_row=[] if settings.csv else None,
        )

    ranked = rank(subject, settings, adverse, rows)
    predictions = adverse_predictions(subject, adverse)
    cases = [
        ReasonCase(
            row=row,
            id=subject.test.label(row),
            line=subject.test.lines[row],
            prediction=predictions[row],
            reasons=_reasons(subject, ranked, index, row),
        )
        for index, row in enumerate(rows.tolist())
    ]
    return Reasons(
        path=ranked.path,
        adverse=subject.data.classes[adverse],
        reference=ranked.reference,
        unit=ranked.unit,
        cases=[case for case in cases if case.row in subject.cases],
        every_row=cases if settings.csv else None,
    )


def rank(
    subject: ModelUnderAudit, settings: ReasonSettings, adverse: int, rows: np.ndarray
) -> RankedReasons:
    """Return the reasons of the test rows at these positions."""
    group, group_text = _reference_group(subject, settings, adverse)
    shap = _by_fast_path(subject, rows, group, settings)
    if shap is None:
        shap = _by_general_path(subject, rows, group, settings)
    if shap.background_size < len(group):
        group_text = f"a sample of {shap.background_size:,} of {group_text}"

    score = _adverse_score(subject, adverse)
    contributions = score.sign * shap.values[:, :, score.output]
    order = np.argsort(-contributions, axis=1, kind="stable")[:, :MAX_REASONS]

    def in_order(values: np.ndarray) -> np.ndarray:
        """Return values [row, feature] by rank, with zeros for ranks beyond the last feature."""
        padding = (0, MAX_REASONS - order.shape[1])
        return np.pad(np.take_along_axis(values, order, axis=1), [(0, 0), padding])

    largest = in_order(contributions)
    rounding_errors = _ROUNDING_SHARE * np.abs(contributions).max(axis=1, keepdims=True)
    columns = in_order(np.broadcast_to(shap.columns, contributions.shape))
    errors = shap.standard_errors
    return RankedReasons(
        columns=np.where(largest > rounding_errors, columns, NO_REASON),
        contributions=largest,
        standard_errors=None if errors is None else in_order(errors[:, :, score.output]),
        path=shap.path,
        unit=shap.unit(subject.data),
        reference=group_text,
    )


def adverse_predictions(subject: ModelUnderAudit, adverse: int) -> np.ndarray:
    """Return each test row's probability of the adverse class, or else its score for that."""
    score = _adverse_score(subject, adverse)
    predictions = subject.predictions[:, score.output]
    if score.sign < 0:  # The model's only output is for the favourable class, so it is reversed.
        return 1 - predictions if subject.data.probabilities else -predictions
    return predictions


def _adverse_score(subject: ModelUnderAudit, adverse: int) -> _AdverseScore:
    """Return the adverse class's output. A binary model's only output is that of class 1."""
    if subject.data.task == "multiclass":
        return _AdverseScore(output=adverse, sign=1)
    return _AdverseScore(output=0, sign=1 if adverse == 1 else -1)


def _reference_group(
    subject: ModelUnderAudit, settings: ReasonSettings, adverse: int
) -> tuple[Rows, str]:
    """Return the training rows that a row is compared with, and their description."""
    training = subject.fitted
    if settings.reference == "all":
        return training, f"all {wording.count(len(training), 'training row')}"

    predictions = subject.fitted_predictions
    favourable = np.flatnonzero(decide(predictions, subject.threshold) != adverse)
    if not len(favourable):
        raise ValueError("no training row is past the threshold, so there is no reference group")
    score = _adverse_score(subject, adverse)
    adversity = score.sign * predictions[favourable, score.output]
    most_adverse_first = favourable[np.argsort(-adversity, kind="stable")]
    group_size = max(round(_NEAR_THRESHOLD_SHARE * len(training)), 1)
    group = training.take(np.sort(most_adverse_first[:group_size]))
    return group, f"the {wording.count(len(group), 'training row')} just past the threshold"


def _by_fast_path(
    subject: ModelUnderAudit, rows: np.ndarray, group: Rows, settings: ReasonSettings
) -> Attribution | None:
    """Return the SHAP values of these test rows by a fast path, or None if there is none.

    The reference is the whole group, or a sample of it if the trees would take too long.
    """
    work = attribution.estimated_work(subject.predictor, _USUAL_ROW_COUNT, group)
    if len(group) <= _MIN_SAMPLE_SIZE or affordable_repeats(USUAL_BUDGET, work) >= 1:
        return attribution.by_checked_fast_path(subject, rows, group)

    one_reference_row = group.take(np.arange(1))
    work_per_pair = attribution.estimated_work(subject.predictor, 1, one_reference_row)
    # Counting the work twice spends half of the usual budget.
    affordable = affordable_repeats(USUAL_BUDGET, 2 * _USUAL_ROW_COUNT * work_per_pair)
    sample_size = max(affordable, settings.background, _MIN_SAMPLE_SIZE)
    sample = attribution.sample_background(group, sample_size, subject.seed)
    return _against_sample(subject, rows, sample)


def _against_sample(subject: ModelUnderAudit, rows: np.ndarray, sample: Rows) -> Attribution | None:
    """Return fast-path values against a sample of the group, with standard errors, or else None.

    The values are a weighted mean over the reference rows. So they are computed against each batch
    of the sample, and the spread between the batches gives the standard errors.
    """
    by_batch = []
    batch_weights = []
    for first_row in range(_BATCHES):
        batch = sample.take(np.arange(first_row, len(sample), _BATCHES))
        shap = attribution.by_checked_fast_path(subject, rows, batch)
        if shap is None:
            return None
        by_batch.append(shap)
        batch_weights.append(batch.weights.sum())

    shares = np.array(batch_weights) / sample.weights.sum()
    batch_values = np.array([shap.values for shap in by_batch])
    values = np.tensordot(shares, batch_values, axes=1)
    weighted_squares = np.tensordot(shares**2, (batch_values - values) ** 2, axes=1)
    variance = weighted_squares * _BATCHES / (_BATCHES - 1)
    return replace(
        by_batch[0],
        values=values,
        base=shares @ [shap.base for shap in by_batch],
        background_size=len(sample),
        standard_errors=np.sqrt(variance),
    )


def _by_general_path(
    subject: ModelUnderAudit, rows: np.ndarray, group: Rows, settings: ReasonSettings
) -> Attribution:
    """Return the SHAP values of these test rows from predictions alone, against a small sample."""
    sample = attribution.sample_background(group, settings.background, subject.seed)
    shap = attribution.by_general_path(subject, subject.test.X[rows], sample)
    shap.check(subject.predictions[rows], subject.predictor.precision)  # This raises on a mismatch.
    return shap


def _reasons(subject: ModelUnderAudit, ranked: RankedReasons, index: int, row: int) -> list[Reason]:
    """Return the reasons of the row that is at `index` in `ranked`, and at `row` in the test."""
    errors = ranked.standard_errors
    return [
        Reason(
            feature=subject.data.names[column],
            value=subject.data.columns[column].value(subject.test.X[row, column]),
            contribution=ranked.contributions[index, place],
            standard_error=None if errors is None else errors[index, place],
        )
        for place, column in enumerate(ranked.columns[index])
        if column != NO_REASON
    ]
