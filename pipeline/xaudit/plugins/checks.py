"""A user's check: what it is handed, and how its findings join ours."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.base import NOT_MEASURED, Check, found, stand_in
from xaudit.config.fields import fold
from xaudit.data import frames
from xaudit.errors import suggest
from xaudit.plugins.metrics import failing_the_stage, squeezed
from xaudit.records import Record
from xaudit.schema.findings import Finding

if TYPE_CHECKING:
    import pandas as pd


class Audit:
    """The external test and the model. Each check gets its own copies."""

    def __init__(self, subject: Subject, check: str) -> None:
        self._subject, self._check, self._made = subject, check, 0
        data, test = subject.data, subject.test
        self.rows = frames.to_frame(
            [*data.columns, *data.extras.values()], np.c_[test.X, test.extras]
        )
        self.y, self.predictions = test.y.copy(), squeezed(subject.predictions).copy()

    def predict(self, frame: "pd.DataFrame") -> np.ndarray:
        """For rows like `rows`. Derived features are computed anew."""
        predictor = self._subject.predictor
        X = predictor.derivations.refresh(frames.to_matrix(self._subject.data, frame))
        return squeezed(predictor.predict_exactly(X))

    def finding(
        self, status: str, text: str, features: Iterable[str] = (), advice: str = ""
    ) -> Finding:
        if status not in ("warn", "fail", "pass"):
            raise ValueError(f'a finding is "warn", "fail" or "pass", not {status!r}')
        columns = {fold(one.column): one.column for one in self._subject.data.decisions}
        names = [features] if isinstance(features, str) else list(features)
        for name in names:
            if fold(name) not in columns:
                raise ValueError(
                    f"the data has no column {name!r}. {suggest(name, columns.values())}"
                )
        self._made += 1
        named = [columns[fold(name)] for name in names]
        return Finding(
            check=self._check, status=status, summary=str(text), features=named, advice=str(advice)
        )


class Findings(Record):
    findings: list[Finding]


@dataclass(frozen=True)
class OwnCheck:
    function: Callable[[Audit], Any]
    code: str
    runs_user_code = True

    @property
    def cache_key(self) -> tuple[str, str]:
        return self.function.__name__, self.code

    @property
    def stage(self) -> str:
        return f"check {self.function.__name__}"

    def measurement(self) -> Analysis:
        return Analysis(self.stage, Findings, _run, lambda _: (self,))

    def as_check(self, records: Mapping[str, Any]) -> Check:
        """`records` are one model's, by stage."""
        drafts = [NOT_MEASURED]
        if record := records.get(self.stage):
            worst_first = sorted(record.findings, key=lambda finding: not finding.raised)
            drafts = [finding.model_dump(exclude={"check", "id"}) for finding in worst_first]
        drafts = drafts or [found("pass", "The rule raised no finding.")]
        return replace(stand_in(self.function.__name__), judge=lambda *_: drafts)


def _run(subject: Subject, check: OwnCheck) -> Findings:
    audit = Audit(subject, check.function.__name__)
    with failing_the_stage():
        given = check.function(audit)
        findings = [] if given is None else [given] if isinstance(given, Finding) else list(given)
    if not all(isinstance(one, Finding) for one in findings) or (audit._made and not findings):
        raise TypeError("a check must yield what audit.finding(...) returns")
    return Findings(findings=findings)
