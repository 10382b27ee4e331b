"""A plug-in's check: what the user's function is handed, and how it becomes a `Check`.

A built-in check measures rows in one step, and judges the stored record in another. The user's
function does both at once. So it runs as the check's measurement, its findings are the record, and
the check's judge only hands them on.
"""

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
    """The argument `audit` of a user's check, as docs/plugins.md describes it.

    `rows` is a DataFrame of an audit's test set, or of a monitored period. `predictions` is
    [row], or [row, class] for more than two classes. Each check gets its own copies.
    """

    def __init__(self, subject: ModelUnderAudit) -> None:
        self._subject = subject
        # The calls of `finding` are counted, to catch a check that forgets to yield the result.
        self.findings_made = 0
        data = subject.data
        columns = [*data.columns, *data.extras.values()]
        frame = frames.to_frame(columns, np.column_stack([subject.test.X, subject.test.extras]))
        # A check that reads a column which a monitored file lacks must raise an error. If the check
        # were given missing values, it might pass.
        self.rows = frame.drop(columns=list(subject.absent))
        self.predictions = squeezed(subject.predictions).copy()

    @cached_property
    def y(self) -> np.ndarray:
        """Return each row's label.

        If some monitored rows have no label, this raises `LabelsMissing`. The check is then run
        again on only the labelled rows.
        """
        if np.isnan(self._subject.test.y).any():
            raise LabelsMissing
        return self._subject.test.y.copy()

    def predict(self, frame: "pd.DataFrame") -> np.ndarray:
        """Return the model's predictions for a frame like `rows`, in the shape of `predictions`.

        Derived features are computed anew, so that they follow any change to their sources.
        """
        predictor = self._subject.predictor
        # The columns that a monitored file lacks are scored as missing, as for `predictions`.
        still_absent = self._subject.absent.difference(frame.columns)
        frame = frame.assign(**dict.fromkeys(still_absent, np.nan))
        X = predictor.derivations.refresh(frames.to_matrix(self._subject.data, frame))
        return squeezed(predictor.predict_exactly(X))

    def finding(
        self, status: str, text: str, features: Iterable[str] = (), advice: str = ""
    ) -> Finding:
        """Return a finding for the check to yield. `features` may also be a single name."""
        if status not in ("warn", "fail", "pass"):
            raise ValueError(f'a finding is "warn", "fail" or "pass", not {status!r}')
        names = [features] if isinstance(features, str) else features
        columns = [self._column_called(name) for name in names]
        self.findings_made += 1
        return Finding(status=status, summary=str(text), features=columns, advice=str(advice))

    def _column_called(self, name: str) -> str:
        """Return a column's name as the data spells it, whatever the case of `name`."""
        # The data's `decisions` say how each column was read, so they name the dropped ones too.
        columns = {fold(entry.column): entry.column for entry in self._subject.data.decisions}
        if fold(name) not in columns:
            raise ValueError(f"the data has no column {name!r}. {suggest(name, columns.values())}")
        return columns[fold(name)]


class PluginFindings(Record):
    """What one of the user's checks yielded."""

    check: str  # the check's name
    findings: list[Finding]


@dataclass(frozen=True)
class PluginCheck:
    """A function that a plug-in has marked with `@check`."""

    function: Callable[[PluginAudit], Any]
    code_hash: str  # the hash of the plug-in's source and of its libraries' versions
    # The engine never takes a stage from the cache if one of the stage's arguments has this flag,
    # since the user's function may read any file.
    runs_user_code = True

    @property
    def name(self) -> str:
        """Return the check's name, which is its function's."""
        return self.function.__name__

    @property
    def cache_key(self) -> tuple[str, str]:
        """Return what identifies the check among a stage's arguments."""
        return self.name, self.code_hash

    def measurement(self) -> Analysis:
        """Return the stage that calls the user's function."""
        return Analysis(
            name=f"check {self.name}",
            record=PluginFindings,
            compute=_call_function,
            arguments=lambda _: (self,),
        )

    def as_check(self) -> Check:
        """Return a `Check` like the built-in ones, for audits and for monitored periods."""
        return replace(
            stand_in(self.name),
            judge=self._judge,
            measurements=(self.measurement(),),
            # Whether the function needs labels shows only when it reads `PluginAudit.y`.
            in_periods=InPeriods(needs_labels=False),
        )

    def _judge(self, context: CheckContext, _: Limits) -> list[Finding]:
        """Return the findings that the function yielded, with the warnings and failures first.

        If the function yielded none, the result is a single passing finding. If it left no record,
        the result says that the check was not measured.
        """
        for record in context.sample.records:
            if isinstance(record, PluginFindings) and record.check == self.name:
                if not record.findings:
                    return [Finding(status="pass", summary="The rule raised no finding.")]
                return sorted(record.findings, key=lambda finding: not finding.raised)
        return [NOT_MEASURED]


def _call_function(subject: ModelUnderAudit, check: PluginCheck) -> PluginFindings:
    """Return the findings of the user's function, which may yield some, return one, or neither."""
    audit = PluginAudit(subject)
    with failing_the_stage():
        returned = check.function(audit)
        if returned is None:
            findings = []
        elif isinstance(returned, Finding):
            findings = [returned]
        else:
            findings = list(returned)  # If the function is a generator, this is where it runs.
    forgot_to_yield = audit.findings_made > 0 and not findings
    if forgot_to_yield or not all(isinstance(finding, Finding) for finding in findings):
        raise TypeError("a check must yield what audit.finding(...) returns")
    return PluginFindings(check=check.name, findings=findings)
