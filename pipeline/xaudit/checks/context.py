"""What a check is given, and the short way to state its finding."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from xaudit import wording
from xaudit.config.checks import Limits
from xaudit.results.data import DataSummary
from xaudit.results.evidence import Screening
from xaudit.results.findings import CheckStatus
from xaudit.results.run import ModelResults

Draft = dict[str, Any]  # a Finding without its check's code


@dataclass(frozen=True)
class Context:
    data: DataSummary
    screening: Screening | None
    model: ModelResults
    limits: Limits
    labels: dict[str, str]

    @property
    def knows_training(self) -> bool:
        return bool(self.model.fit and self.model.fit.parts)

    @property
    def inputs(self) -> set[str]:
        """The features that the model takes; a loaded one may not take them all."""
        return {spec.feature for spec in self.model.fit.card.inputs} if self.model.fit else set()

    def named(self, features: Iterable[str]) -> str:
        return wording.listing((self.labels.get(name, name) for name in features), most=5)


def found(
    status: CheckStatus,
    summary: str,
    kind: str = "",
    features: Iterable[str] = (),
    value: float | None = None,
    limit: float | None = None,
) -> Draft:
    return {
        "status": status, "summary": summary, "kind": kind, "features": list(features),
        "value": value, "limit": limit,
    }  # fmt: skip


def above(value: float, low: float, limit: float, status: CheckStatus = "warn") -> CheckStatus:
    """`status` only if the whole interval is over the limit, so that noise is not a finding."""
    if low > limit:
        return status
    return "pass" if value <= limit else "too_little_data"


NOT_MEASURED = found("not_applicable", "The stage that measures it did not finish.")
NO_TRAINING_ROWS = found("not_applicable", "The rows that this model was fitted on are not known.")
