"""What a check says about itself, what it is given, and the short way to state a finding."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from xaudit import wording
from xaudit.analysis.declaration import Analysis, Situation
from xaudit.config import fields
from xaudit.config.source import Problem
from xaudit.data.records import DataSummary
from xaudit.report.blocks import Block
from xaudit.report.page import Page
from xaudit.schema.config import Limits
from xaudit.schema.findings import CheckStatus
from xaudit.schema.results import Found, ModelResults, Results
from xaudit.wording import sentence

Draft = dict[str, Any]  # a Finding without its check's code


@dataclass(frozen=True)
class Context:
    """Stored records only, so that a verdict can be traced to results.json."""

    results: Results
    model: ModelResults
    labels: dict[str, str]

    @property
    def data(self) -> DataSummary:
        fit = self.model.fit
        return self.results.data.model_copy(
            update={"probabilities": not fit or fit.card.probabilities}
        )

    def find(self, kind: type[Found]) -> Found | None:
        return self.model.find(kind, self.results)

    @property
    def knows_training(self) -> bool:
        return bool(self.model.fit and self.model.fit.parts)

    @property
    def inputs(self) -> set[str]:
        """The features that the model takes; a loaded one may not take them all."""
        return {spec.feature for spec in self.model.fit.card.inputs} if self.model.fit else set()

    def named(self, features: Iterable[str]) -> str:
        return wording.listing((self.labels.get(name, name) for name in features), most=5)


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    why: str  # it matters
    judge: Callable[[Context, Any], Iterable[Draft]]  # it is also handed its limits
    limits: type[Limits] = Limits  # its keys under `checks.limits`
    measurements: tuple[Analysis, ...] = ()
    evidence: str = "findings"  # the id of the section that its findings link to
    evidence_by_kind: dict[str, str] = field(default_factory=dict)
    shown: tuple[str, Callable[[Page], Iterable[Block]]] | None = None  # that section, if its own
    settings: type[fields.Section] | None = None  # its keys under `checks`
    problems: Callable[[Situation], Iterable[Problem]] = lambda _: ()
    columns: Callable[[Any], list[str]] = (
        lambda _: []
    )  # by its settings: those to read even if dropped


def stand_in(name: str) -> Check:
    """For a plug-in's check, which a stored run knows by its name alone."""
    title = sentence(name.replace("_", " "))
    return Check(name, title, "It is one of your own rules.", lambda *_: ())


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
