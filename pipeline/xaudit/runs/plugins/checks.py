"""A user's check: what it is handed, and how its findings join ours."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, LabelsMissing, stand_in
from xaudit.checks.context import CheckContext
from xaudit.core.config.fields import fold
from xaudit.core.errors import suggest
from xaudit.core.records import Record
from xaudit.data import frames
from xaudit.runs.plugins.metrics import failing_the_stage, squeezed

if TYPE_CHECKING:
    import pandas as pd


class PluginAudit:
    """The rows and the model that a user's check is handed. Each check gets its own copies.

    The rows are an audit's external test, or a monitored period.
    """

    def __init__(self, subject: ModelUnderAudit) -> None:
        self._subject = subject
        self.findings_made = 0
        data = subject.data
        columns = [*data.columns, *data.extras.values()]
        frame = frames.to_frame(columns, np.column_stack([subject.test.X, subject.test.extras]))
        # A rule that reads an absent column must raise, and not pass on missing values.
        self.rows = frame.drop(columns=list(subject.absent))
        self.predictions = squeezed(subject.predictions).copy()

    @cached_property
    def y(self) -> np.ndarray:
        """Return each row's label. If some lack one, the check is run again without those rows."""
        if np.isnan(self._subject.test.y).any():
            raise LabelsMissing
        return self._subject.test.y.copy()

    def predict(self, frame: "pd.DataFrame") -> np.ndarray:
        """Return the model's predictions for rows like `rows`. Derived features are made anew."""
        predictor = self._subject.predictor
        still_absent = self._subject.absent.difference(frame.columns)
        frame = frame.assign(**dict.fromkeys(still_absent, np.nan))
        X = predictor.derivations.refresh(frames.to_matrix(self._subject.data, frame))
        return squeezed(predictor.predict_exactly(X))

    def finding(
        self, status: str, text: str, features: Iterable[str] = (), advice: str = ""
    ) -> Finding:
        """Return a finding for the check to yield."""
        if status not in ("warn", "fail", "pass"):
            raise ValueError(f'a finding is "warn", "fail" or "pass", not {status!r}')
        columns = {fold(entry.column): entry.column for entry in self._subject.data.decisions}
        names = [features] if isinstance(features, str) else list(features)
        for name in names:
            if fold(name) not in columns:
                raise ValueError(
                    f"the data has no column {name!r}. {suggest(name, columns.values())}"
                )
        self.findings_made += 1
        return Finding(
            status=status,
            summary=str(text),
            features=[columns[fold(name)] for name in names],
            advice=str(advice),
        )


class PluginFindings(Record):
    """What one of the user's checks yielded."""

    check: str
    findings: list[Finding]


@dataclass(frozen=True)
class PluginCheck:
    function: Callable[[PluginAudit], Any]
    code: str  # the hash of its plug-in
    runs_user_code = True

    @property
    def name(self) -> str:
        """Return the check's name, which is its function's."""
        return self.function.__name__

    @property
    def cache_key(self) -> tuple[str, str]:
        """Return what identifies the check among a stage's arguments."""
        return self.name, self.code

    def measurement(self) -> Analysis:
        """Return the stage that calls the user's function."""
        return Analysis(f"check {self.name}", PluginFindings, _call, lambda _: (self,))

    def as_check(self) -> Check:
        """Return it as a check like ours, for audits and for monitored periods."""
        return replace(
            stand_in(self.name),
            judge=self._judge,
            measurements=(self.measurement(),),
            in_periods=InPeriods(needs_labels=False),
        )

    def _judge(self, context: CheckContext, _: Limits) -> list[Finding]:
        """Return what the function yielded, with the raised findings first."""
        for record in context.sample.records:
            if isinstance(record, PluginFindings) and record.check == self.name:
                raised_first = sorted(record.findings, key=lambda finding: not finding.raised)
                passed = Finding(status="pass", summary="The rule raised no finding.")
                return raised_first or [passed]
        return [NOT_MEASURED]


def _call(subject: ModelUnderAudit, check: PluginCheck) -> PluginFindings:
    """Return the findings of the user's function, which may yield, return one, or return None."""
    audit = PluginAudit(subject)
    with failing_the_stage():
        returned = check.function(audit)
        if isinstance(returned, Finding):
            returned = [returned]
        findings = [] if returned is None else list(returned)
    forgot_to_yield = audit.findings_made and not findings
    if forgot_to_yield or not all(isinstance(finding, Finding) for finding in findings):
        raise TypeError("a check must yield what audit.finding(...) returns")
    return PluginFindings(check=check.name, findings=findings)
