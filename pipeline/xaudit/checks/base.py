"""What a check says about itself, what it is given, and the short way to state a finding."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from xaudit import wording
from xaudit.analysis.declaration import Analysis, Declaration, Settings
from xaudit.analysis.situation import Settings_co
from xaudit.checks.remedies import Case, Remedy
from xaudit.data.records import DataSummary
from xaudit.data.rows import FEWEST_UNITS
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.clusters import critical_value
from xaudit.metrics.scorer import Metric
from xaudit.schema.config import Checks, Config, Limits
from xaudit.schema.findings import CheckStatus, Finding
from xaudit.schema.results import Found, ModelResults, Results
from xaudit.schema.setup import ModelSetup
from xaudit.wording import sentence

Draft = dict[str, Any]  # a Finding without its check's code
_TESTS_IN_A_RUN = 20
OwnLimits = TypeVar("OwnLimits", bound=Limits, default=Any)


@dataclass(frozen=True)
class Context(Generic[Settings_co]):
    """Stored records only, so that a verdict can be traced to results.json."""

    results: Results
    model: ModelResults
    setup: ModelSetup
    settings: Settings_co  # The check's own keys under `checks`.
    metrics: Mapping[str, Metric] = field(default_factory=METRICS.copy)

    @property
    def name(self) -> str:
        """Return the model's name."""
        return self.setup.name

    @property
    def data(self) -> DataSummary:
        return self.results.data_for(self.model)

    @property
    def tested_rows(self) -> int:
        return self.results.data.parts["test"].rows

    def stretch(self, tests: int = 1, allowed_for: int = 1) -> float:
        """What widens a 95% interval to allow for a run's tests, and `tests` more in this one."""
        test = self.results.data.parts["test"]
        units = test.units if test.units >= FEWEST_UNITS else test.rows
        return critical_value(units, _TESTS_IN_A_RUN * tests * allowed_for) / critical_value(
            units, allowed_for
        )

    def find(self, kind: type[Found]) -> Found | None:
        return self.model.find(kind, self.results)

    @property
    def knows_training(self) -> bool:
        return bool(self.model.fit and self.model.fit.parts)

    @property
    def has_earlier_rows(self) -> bool:
        return "train" in self.results.data.parts

    @property
    def inputs(self) -> set[str]:
        """The features that the model takes; a loaded one may not take them all."""
        return {spec.feature for spec in self.model.fit.card.inputs} if self.model.fit else set()

    def named(self, features: Iterable[str]) -> str:
        labels = self.setup.labels
        return wording.listing((labels.get(name, name) for name in features), most=5)


@dataclass(frozen=True, eq=False)
class Check(Declaration[Settings], Generic[Settings, OwnLimits]):
    name: str
    title: str
    why: str  # it matters
    judge: Callable[[Context[Settings], OwnLimits], Iterable[Draft]]  # it is also handed its limits
    limits: type[OwnLimits] = cast(Any, Limits)  # its keys under `checks.limits`
    measurements: tuple[Analysis, ...] = ()
    evidence: str = "findings"  # the id of the section that its findings link to
    evidence_by_kind: dict[str, str] = field(default_factory=dict)
    charted: tuple[str, ...] = ()  # the kinds that a chart there shows; the rest get a gauge
    advice: Mapping[str, str] = field(default_factory=dict)  # by kind, unless a draft has its own
    causes: tuple[str, ...] = ()  # checks, or `check.kind`, whose findings would explain its own
    remedies: Callable[[Case[Settings], Finding], Iterable[Remedy]] = lambda *_: ()
    settings_at: tuple[str, ...] = field(default=("checks",), kw_only=True)
    # This returns the columns to read even if they are dropped. It is handed all of `checks`.
    columns: Callable[[Checks], list[str]] = lambda _: []

    def limits_in(self, config: Config) -> OwnLimits:
        """Return this check's own keys under `checks.limits`, and no others."""
        return config.checks.limits.narrowed_to(self.limits)


def stand_in(name: str) -> Check:
    """For a plug-in's check, which a stored run knows by its name alone."""
    title = sentence(name.replace("_", " "))
    advice = {"": "Change the model until the rule holds, or have its owner waive it."}
    return Check(name, title, "It is one of your own rules.", lambda *_: (), advice=advice)


def found(
    status: CheckStatus,
    summary: str,
    kind: str = "",
    features: Iterable[str] = (),
    value: float | None = None,
    limit: float | None = None,
    **more: Any,
) -> Draft:
    return {
        "status": status, "summary": summary, "kind": kind, "features": list(features),
        "value": value, "limit": limit, **more,
    }  # fmt: skip


def unlisted(draft: Draft) -> Draft:
    """A test that has no line of its own. A later comparison still needs to know how it went."""
    return draft | {"unlisted": True}


def not_run(kind: str) -> Draft:
    return unlisted(found("not_applicable", "This test was not run.", kind))


NOT_MEASURED = found("not_applicable", "The stage that measures it did not finish.")
NO_TRAINING_ROWS = found("not_applicable", "The rows that this model was fitted on are not known.")
