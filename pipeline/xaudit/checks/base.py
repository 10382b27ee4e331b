"""The declaration of a check, and the findings that any check may need.

A check works in two steps. Its *measurements* are cached stages that turn rows into stored
records. Its *judge* is a function that reads those records, holds them against the check's limits,
and yields findings. A judge never sees rows, so every verdict can be traced to stored numbers.

A check may make several tests. Each has a short code, its *kind*, which is part of a finding's id:
`leakage.formula` is the kind "formula" of the check "leakage". A check's main test may have the
empty kind, so that its id is the check's name.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, cast

from typing_extensions import TypeVar

from xaudit.analysis.declaration import Analysis, Declaration, Settings
from xaudit.analysis.schema.config import Checks, Config, Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.remedies import Remedy, RemedyCase
from xaudit.core.records import Record
from xaudit.core.wording import sentence

CheckLimits = TypeVar("CheckLimits", bound=Limits, default=Any)

# These tests, as `check.kind`, find that the feed of an input is broken: the input is absent, in
# another unit, marked as missing, empty, stuck or often missing. In monitoring they explain poor
# outcomes.
BROKEN_FEEDS = (
    "data_quality.lost",
    "data_quality.unit",
    "data_quality.marker",
    "drift.unit",
    "drift.empty",
    "drift.constant",
    "drift.gaps",
)


NEW_SEASON = "Development has no rows from this season, so the season may explain this."


class LabelsMissing(BaseException):
    """Raised when a measurement reads the labels of monitored rows, and some rows have none.

    Monitoring catches it, and repeats the measurement on the labelled rows. It does not derive
    from Exception, so that an `except Exception` in a user's plug-in cannot swallow it.
    """


@dataclass(frozen=True)
class InPeriods:
    """How a check runs in monitoring. By default it is measured on a period's labelled rows."""

    # If true, the check sees only the labelled rows, and skips a period that has too few.
    needs_labels: bool = True
    # If true, the check's measurements run on each period, whose rows are then all kept in memory.
    # If false, the check reads only the records that monitoring sums up batch by batch.
    needs_rows: bool = True
    # In a period, these take the place of `Check.causes`.
    causes: tuple[str, ...] = ()
    # If true, the check needs a setting or a column, and the report omits it where that is absent.
    is_optional: bool = False
    # If true, a finding is advisory if the audit raised the same test about as badly.
    known_failure_is_advisory: bool = False
    # If true, a season that development has not seen may explain a warning, which then says so.
    may_be_seasonal: bool = False
    # These limits are for tests that only an audit makes, so `monitor --set` refuses them.
    audit_only_limits: tuple[str, ...] = ()
    audit_only_settings: tuple[str, ...] = ()  # Likewise.


@dataclass(frozen=True, eq=False)
class Check(Declaration[Settings], Generic[Settings, CheckLimits]):
    """All that the rest of the program knows about one check.

    `Declaration` adds the check's settings, their validation, and its section of the report.
    """

    name: str  # the code by which ids, waivers and the config know the check
    title: str  # its name in the report
    why: str  # a sentence on why its findings matter
    judge: Callable[[CheckContext[Settings], CheckLimits], Iterable[Finding]]
    limits: type[CheckLimits] = cast(Any, Limits)  # its keys under `checks.limits`; none by default
    measurements: tuple[Analysis, ...] = ()  # the stages that make the records for `judge`
    description: Description | None = None  # its entry in the manual; a plug-in's check has none
    # Pages list a finding of one of these kinds under this title, in place of the check's.
    title_by_kind: dict[str, str] = field(default_factory=dict)

    # The findings link to the report's section with the id `evidence`, unless `evidence_by_kind`
    # has another one for their kind.
    evidence: str = "findings"
    evidence_by_kind: dict[str, str] = field(default_factory=dict)
    # In an audit, the check's own section draws these kinds against their limits, by `limit_chart`.
    # The report draws any other kind.
    charted: tuple[str, ...] = ()
    # What to do about a finding, by its kind. The entry under "" serves the kinds without an entry.
    # It addresses the reviewer, and then names any config key in backticks. "{features}" stands for
    # the finding's features, since a finding that follows from this one takes its advice too.
    advice: Mapping[str, str] = field(default_factory=dict)

    # A finding of one of these checks, or of one `check.kind`, is a likely cause of this check's
    # findings, as overfit is of poor calibration. The likeliest cause comes first.
    causes: tuple[str, ...] = ()
    # If true, a cause must name every feature that this check's finding names.
    cause_must_name_its_features: bool = False
    # This may change the check's findings once more, when their waivers and causes are known.
    regroup: Callable[[CheckContext, list[Finding]], list[Finding]] | None = None

    # Where the test set is small and this record was also measured on all rows, the check
    # judges those too.
    on_all_rows: type[Record] | None = None
    # In a split by time, the refits learn from fewer rows and seasons than the model did, and are
    # worse calibrated and more overfitted. If this is true, the check then judges the test alone.
    needs_like_refits: bool = False
    in_periods: InPeriods | None = InPeriods()  # None if the check does not run in monitoring
    # This is set if the check tests only the features, or the kinds, that the config lists. A
    # finding that vanishes because its entry was removed must not be reported as resolved.
    tests_only_listed: Literal["features", "kinds"] | None = None
    # This yields the changes to the model that `xaudit remedy` should try against a finding.
    remedies: Callable[[RemedyCase[Settings], Finding], Iterable[Remedy]] = lambda *_: ()
    # The config's section that holds the check's settings.
    settings_at: tuple[str, ...] = field(default=("checks",), kw_only=True)
    # This takes the config's `checks`, and returns the columns to read even if they are dropped.
    columns: Callable[[Checks], list[str]] = lambda _: []

    def limits_in(self, config: Config) -> CheckLimits:
        """Return this check's own keys under `checks.limits`, and no others."""
        return config.checks.limits.narrowed_to(self.limits)

    def keys_used_in_monitoring(self) -> list[tuple[str, ...]]:
        """Return the locations in the config of the settings and limits that monitoring reads."""
        if self.in_periods is None:
            return []
        limits = self.limits.model_fields.keys() - self.in_periods.audit_only_limits
        settings = self.settings.model_fields.keys() - self.in_periods.audit_only_settings
        return [
            *((*self.settings_at, name) for name in settings),
            *(("checks", "limits", name) for name in limits),
        ]


def stand_in(name: str) -> Check:
    """Return a placeholder for a plug-in's check, which has a title and advice but judges nothing.

    A stored run knows such a check by its name alone, and must be shown without the plug-in.
    """
    return Check(
        name=name,
        title=sentence(name.replace("_", " ")),
        why="This is one of your organisation's own rules.",
        judge=lambda *_: (),
        advice={"": "Have the model changed until the rule holds, or ask for a waiver."},
    )


def not_applicable(reason: str, kind: str = "") -> Finding:
    """Return the finding that a test cannot be made. `reason` is a sentence that says why."""
    return Finding(status="not_applicable", summary=reason, kind=kind)


def not_run(kind: str, features: Sequence[str] = ()) -> Finding:
    """Return a finding, without a line in the report, that records that a test was not run.

    It keeps a comparison with an earlier run from reporting that run's finding as resolved.
    """
    summary = "This test was not run."
    finding = Finding(status="not_applicable", summary=summary, kind=kind, features=list(features))
    return finding.unlisted()


NOT_MEASURED = not_applicable("The stage that measures it did not finish.")
NO_TRAINING_ROWS = not_applicable("The rows that this model was fitted on are not known.")
NO_KNOWN_INPUTS = not_applicable("The inputs behind a column of scores are not known.")
