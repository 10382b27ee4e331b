"""Lets the checks use all the evidence where the test set is small.

A fifth of a small table cannot tell a clear fault from chance. So some measurements are made a
second time, on *all rows*: the test together with the train and validation rows. For a trained
model, each of those rows is predicted by a refit that has not seen it. Such a finding judges the
model's recipe and not its one fit, and says so. Headline performance stays on the test alone.
"""

from collections.abc import Sequence

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.bounds import gravity
from xaudit.checks.drift.score import is_memorised
from xaudit.core.store.cache import Arrays
from xaudit.data.records import DataSummary
from xaudit.models.records import FurtherRows


def own_predictions(subject: ModelUnderAudit) -> tuple[FurtherRows, Arrays]:
    """Return a loaded model's predictions for the rows outside the test, as a stage's result.

    There are none if it has learnt those rows by heart, since it then decides them unlike new ones.
    """
    test, training = subject.scored
    positions = np.arange(0 if is_memorised(training, test) else len(training.rows))
    arrays = {"positions": positions, "predictions": training.predictions[positions]}
    return FurtherRows(rows=len(positions), folds=0), arrays


def combine(
    data: DataSummary, on_test: Sequence[Finding], on_all_rows: Sequence[Finding]
) -> list[Finding]:
    """Return one check's findings, given those on the test and those on all rows.

    Where the test was drawn at random, all rows decide. A later or a given test may have a fault
    that the earlier rows would dilute, so its own findings stand, unless all rows show a graver
    one.
    """
    # A check may have a test that only the test set allows. Its figure is then the same in both.
    marked = [
        finding
        if finding.value is not None and finding in on_test
        else finding.model_copy(update={"on_all_rows": True})
        for finding in on_all_rows
    ]
    if data.has_random_test:
        return marked
    findings = list(on_test)
    for finding in marked:
        if not finding.raised or finding.listed == "never":
            continue
        same_test = [other for other in findings if other.id == finding.id]
        if all(_is_graver(finding, other) for other in same_test):
            findings = [finding, *(other for other in findings if other.id != finding.id)]
    return findings


def _is_graver(finding: Finding, other: Finding) -> bool:
    """Return whether a raised finding weighs more in the verdict than another of the same test."""
    if finding.counts != other.counts:
        return finding.counts
    return gravity(finding) < gravity(other)
