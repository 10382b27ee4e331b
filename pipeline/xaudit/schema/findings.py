"""What the checks conclude."""

from typing import Literal

from xaudit.records import Record

CheckStatus = Literal["fail", "warn", "too_little_data", "not_applicable", "pass"]
Verdict = Literal["pass", "warn", "fail", "incomplete"]


class Waived(Record):
    owner: str
    reason: str
    expires: str
    active: bool


class Finding(Record):
    check: str
    kind: str = ""  # which of the check's tests; with check and features, the finding's identity
    status: CheckStatus
    features: list[str] = []
    summary: str
    value: float | None = None
    limit: float | None = None
    waiver: Waived | None = None

    @property
    def raised(self) -> bool:
        return self.status in ("warn", "fail")

    @property
    def counts(self) -> bool:
        return self.raised and not (self.waiver and self.waiver.active)
