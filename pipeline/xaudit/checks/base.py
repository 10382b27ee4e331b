"""What a check says about itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, cast

from typing_extensions import TypeVar

from xaudit.analysis.declaration import Analysis, Declaration, Settings
from xaudit.analysis.schema.config import Checks, Config, Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import Remedy, RemedyCase
from xaudit.core.wording import sentence

OwnLimits = TypeVar("OwnLimits", bound=Limits, default=Any)

# The findings that say that an input is broken. In a period, these explain poor outcomes.
BROKEN_FEEDS = (
    "data_quality.lost",
    "data_quality.unit",
    "drift.unit",
    "drift.empty",
    "drift.constant",
    "drift.gaps",
)


class LabelsMissing(BaseException):
    """A measurement has asked for labels that some rows lack, and must see only the others.

    It is no Exception, so that an `except Exception` in the user's code does not swallow it.
    """


@dataclass(frozen=True)
class InPeriods:
    """How a check runs in monitoring. By default it is measured on a period's labelled rows."""

    needs_labels: bool = True  # Without them it is not tested, and otherwise it sees no other row.
    # Whether its `measurements` are made on the period's rows, which are then all kept in memory.
    # Otherwise it reads only the records that monitoring sums up batch by batch.
    needs_rows: bool = True
    causes: tuple[str, ...] = ()  # in the place of the check's own `causes`
    is_optional: bool = False  # It needs a setting or a column, and has no line without that.
    known_failure_is_advisory: bool = False  # where the audit showed it too, and it is no worse


@dataclass(frozen=True, eq=False)
class Check(Declaration[Settings], Generic[Settings, OwnLimits]):
    name: str
    title: str
    why: str  # a sentence on why its findings matter
    judge: Callable[[CheckContext[Settings], OwnLimits], Iterable[Finding]]
    limits: type[OwnLimits] = cast(Any, Limits)  # its keys under `checks.limits`
    measurements: tuple[Analysis, ...] = ()
    evidence: str = "findings"  # the id of the section that its findings link to
    evidence_by_kind: dict[str, str] = field(default_factory=dict)
    charted: tuple[str, ...] = ()  # the kinds that a chart there shows; the rest get a gauge
    advice: Mapping[str, str] = field(default_factory=dict)  # by kind, or under "" for any kind
    causes: tuple[str, ...] = ()  # checks, or `check.kind`, whose findings would explain its own
    cause_must_name_its_features: bool = False
    # A last word on its own findings, once their waivers and causes are known.
    regroup: Callable[[CheckContext, list[Finding]], list[Finding]] | None = None
    in_periods: InPeriods | None = InPeriods()  # None if it has no meaning for a period
    # What the config lists for it. Whatever is not listed is not tested, and so cannot pass.
    tests_only_listed: Literal["features", "kinds"] | None = None
    remedies: Callable[[RemedyCase[Settings], Finding], Iterable[Remedy]] = lambda *_: ()
    settings_at: tuple[str, ...] = field(default=("checks",), kw_only=True)
    # This returns the columns to read even if they are dropped. It is handed all of `checks`.
    columns: Callable[[Checks], list[str]] = lambda _: []

    def limits_in(self, config: Config) -> OwnLimits:
        """Return this check's own keys under `checks.limits`, and no others."""
        return config.checks.limits.narrowed_to(self.limits)


def stand_in(name: str) -> Check:
    """Return a check for a plug-in's rule, which a stored run knows by its name alone."""
    return Check(
        name=name,
        title=sentence(name.replace("_", " ")),
        why="It is one of your own rules.",
        judge=lambda *_: (),
        advice={"": "Change the model until the rule holds, or have its owner waive it."},
    )


def not_applicable(reason: str, kind: str = "") -> Finding:
    """Return the finding that a test cannot be made, and why."""
    return Finding(status="not_applicable", summary=reason, kind=kind)


def not_run(kind: str, features: Sequence[str] = ()) -> Finding:
    """Return an unlisted finding that keeps a test that was not run from passing for resolved."""
    summary = "This test was not run."
    finding = Finding(status="not_applicable", summary=summary, kind=kind, features=list(features))
    return finding.unlisted()


NOT_MEASURED = not_applicable("The stage that measures it did not finish.")
NO_TRAINING_ROWS = not_applicable("The rows that this model was fitted on are not known.")
NO_KNOWN_INPUTS = not_applicable("The inputs behind a column of scores are not known.")
