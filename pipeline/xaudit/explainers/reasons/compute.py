"""A row's largest SHAP values towards the adverse class, against a named group of other rows."""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import wording
from xaudit.data.rows import Rows
from xaudit.explainers.reasons.records import (
    MOST_REASONS,
    Reason,
    ReasonCase,
    Reasons,
    ReasonSettings,
)
from xaudit.explainers.shap import attribution
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import affordable_repeats

_NEAR_SHARE = 0.1
_FEWEST = 40


def explain(subject: ModelUnderAudit, settings: ReasonSettings, adverse: int) -> Reasons:
    data = subject.data
    output, sign = (adverse, 1) if data.task == "multiclass" else (0, 1 if adverse else -1)
    rows = np.flatnonzero(subject.decisions == adverse)
    if not settings.csv:
        rows = np.intersect1d(rows, list(subject.cases)).astype(int)
    group, reference = _reference(subject, settings, adverse, output, sign)
    if not len(rows):
        return Reasons(
            adverse=data.classes[adverse], reference=reference, unit="", cases=[],
            every_row=[] if settings.csv else None,
        )  # fmt: skip
    small = attribution.small_background(group, settings.background, subject.seed)
    found = (
        _fast(subject, rows, group, settings)
        or attribution.checked_general(subject, rows, small)[0]
    )
    if found.background < len(group):
        reference = f"a sample of {found.background:,} of {reference}"
    cases = []
    for index, row in enumerate(rows.tolist()):
        against = sign * found.values[index, :, output]
        reasons = [
            Reason(
                feature=data.names[found.columns[at]],
                value=data.columns[found.columns[at]].value(subject.test.X[row, found.columns[at]]),
                contribution=against[at],
                standard_error=None if found.errors is None else found.errors[index, at, output],
            )
            for at in np.argsort(-against, kind="stable")[:MOST_REASONS]
            if against[at] > 1e-9 * np.abs(against).max()
        ]
        risk = subject.predictions[row, output]
        cases.append(
            ReasonCase(
                row=row,
                id=subject.test.label(row),
                line=subject.test.lines[row],
                prediction=risk if sign > 0 else data.probabilities - risk,
                reasons=reasons,
            )
        )
    return Reasons(
        path=found.path,
        adverse=data.classes[adverse],
        reference=reference,
        unit=found.unit(data),
        cases=[case for case in cases if case.row in subject.cases],
        every_row=cases if settings.csv else None,
    )


def _fast(
    subject: ModelUnderAudit, rows: np.ndarray, group: Rows, settings: ReasonSettings
) -> attribution.Attribution | None:
    """Against the whole group, or against a sample of it where the trees are heavy."""
    predictor = subject.predictor
    if len(group) <= _FEWEST or affordable_repeats(
        0, attribution.estimated_work(predictor, len(rows), group)
    ):
        checked = attribution.checked_fast(subject, rows, group)
        return checked[0] if checked else None
    each = attribution.estimated_work(predictor, 1, group.take(np.arange(1)))
    most = max(affordable_repeats(0, 2 * len(rows) * each), settings.background, _FEWEST)
    return attribution.checked_by_parts(
        subject, rows, attribution.small_background(group, most, subject.seed)
    )


def _reference(
    subject: ModelUnderAudit, settings: ReasonSettings, adverse: int, output: int, sign: int
) -> tuple[Rows, str]:
    fitted = subject.fitted
    if settings.reference == "all":
        return fitted, f"all {wording.count(len(fitted), 'training row')}"
    predicted = subject.fitted_predictions
    passed = np.flatnonzero(decide(predicted, subject.threshold) != adverse)
    if not len(passed):
        raise ValueError("no training row is past the threshold, so there is no reference group")
    closest = np.argsort(-sign * predicted[passed, output], kind="stable")
    group = fitted.take(np.sort(passed[closest[: max(round(_NEAR_SHARE * len(fitted)), 1)]]))
    return group, f"the {wording.count(len(group), 'training row')} just past the threshold"
