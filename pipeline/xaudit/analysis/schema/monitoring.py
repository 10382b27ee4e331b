"""What a monitoring run adds to results.json."""

from typing import Literal

from pydantic import ConfigDict, Field

from xaudit.analysis.schema.comparison import FindingChange
from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.analysis.schema.parity import Parity
from xaudit.analysis.schema.periods import Period
from xaudit.core.records import Estimate, Number, Record


class Approval(Record):
    """The state of the audit's sign-offs."""

    state: Literal["approved", "unsigned", "expired", "rejected", "altered"]
    text: str


class Monitoring(Record):
    """The audit that the rows were held against."""

    run: str  # the SHA-256 of its manifest
    fingerprint: str
    audited: str
    verdict: Verdict
    approval: Approval
    notes: list[str]  # what could not be done, and why
    not_tested: list[str] = []  # The gaps that a reader must know before trusting the verdict.


class GroupRate(Record):
    """How often one group of a protected column gets a decision."""

    name: str
    rows: int
    favourable: float  # the rate of the decision that is, or without `adverse` may be, favourable
    ratio: Estimate | None  # to the group with the highest rate, which itself has none


class FeatureMove(Record):
    """How a feature moved the score."""

    contribution: Estimate | None = None  # the change in its mean SHAP value
    spreads: tuple[float, float] | None = None  # of its SHAP values, then and now
    prediction: Number | None = None  # of a drifted feature: what its shift adds to the mean
    effect: float | None = None  # the same row by row, in the predictions' SDs


class ReplacedFigures(Record):
    """Earlier figures for the same period."""

    seen: str
    rows: int
    labelled: int
    metrics: dict[str, Estimate]


class MonitoredPeriod(Period):
    """A period's figures and findings, as one monitoring run measured them."""

    seen: str  # when that run started
    first: str  # its earliest row's time, or without dates `seen`
    last: str
    digest: str  # of its inputs, in any order
    fair_labels: bool  # whether the labelled rows are like the rest
    moves: dict[str, FeatureMove]
    unit: str  # of the contributions
    shares: dict[str, dict[str, tuple[float, float]]]  # of drifted inputs: by bin, then and now
    groups: dict[str, list[GroupRate]]  # by protected column
    parity: Parity | None = None  # It is None unless the rows have the logged scores.
    tested: list[str] = []  # the checks that could be run
    tested_on_labels: list[str] = []  # those of them that judged the labelled rows only
    findings: list[Finding] = []  # those of their tests that did not pass clearly
    replaced: list[ReplacedFigures] = []


class OpenFinding(Record):
    """A finding that has counted, and has not passed clearly since."""

    since: str  # the day on which a run first raised it
    announced: Finding  # as it was when it was last new or worse


class ModelMonitoring(Record):
    """One model's monitoring, up to and including one run."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    run_started: str = Field(alias="seen")
    periods: list[MonitoredPeriod]  # with those of the earlier runs beside this one
    output: int
    metrics: dict[str, Estimate]  # on all of this run's labelled rows
    audited: dict[str, Estimate]
    newest: str  # when a run last brought later rows than those before it
    open: dict[str, OpenFinding]  # by the finding's id
    changes: list[FindingChange]  # since the run before
