"""The records that a monitoring run adds to results.json.

`Monitoring` describes the audit that the new rows were held against. `ModelMonitoring` holds the
model's periods and open findings, including those of earlier monitoring runs. A field with an
alias is stored under that alias.
"""

from typing import Literal

from pydantic import ConfigDict, Field

from xaudit.analysis.schema.comparison import FindingChange
from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.analysis.schema.parity import Parity
from xaudit.analysis.schema.periods import Lead, Period, Precedent
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.core.records import Estimate, Number, Record
from xaudit.core.wording import count
from xaudit.data.records import if_set


class Approval(Record):
    """The state of the audit's sign-offs."""

    state: Literal["approved", "unsigned", "expired", "rejected", "altered"]
    text: str  # the state as a sentence


class Alias(Record):
    """Where the alias by which a registered model was audited points today."""

    address: str  # such as "models:/pd@champion"
    audited: str  # the version that was audited, such as "models:/pd/3"
    current: str | None = None  # the version that it points to; None if that is not known
    is_audited: bool = False  # whether that version has the audited model's files
    problem: str | None = None  # why it is not known


class JoinedLabels(Record):
    """What became of the outcomes that were given with `--labels`."""

    file: str
    outcomes: int  # how many distinct outcomes it has
    new: int  # how many of those labelled a row that had no label
    corrected: int  # how many replaced another label
    known: int  # how many their rows had already
    ambiguous: int  # how many were left out, since their id belongs to several rows
    unmatched: int  # how many have an id that no monitored row has
    unmatched_lines: list[int]  # the first lines of those

    def in_words(self) -> str:
        """Return the account in a sentence or two."""
        text = (
            f"Of {count(self.outcomes, 'outcome')} in {self.file}, {self.new:,} labelled a "
            f"monitored row, {self.corrected:,} corrected a label, and {self.known:,} changed none."
        )
        if self.unmatched:
            text += (
                f" No monitored row matches {count(self.unmatched, 'id')}, the first of them on "
                f"line {self.unmatched_lines[0]}."
            )
        return text


class Monitoring(Record):
    """The audit that the new rows were held against, and what could not be tested on them."""

    run: str  # the SHA-256 of the audit's manifest
    fingerprint: str  # the audit's fingerprint
    audited: str  # the day of the audit
    verdict: Verdict  # the audit's verdict on the model
    approval: Approval
    notes: list[str]  # lesser caveats, a sentence each
    not_tested: list[str] = []  # what a reader must know before trusting the verdict
    # The audit's findings that counted. No period can close them, since the model is unchanged.
    # They have today's waivers. This is None in a run that did not record them.
    open_in_audit: list[Finding] | None = None
    as_of: str | None = if_set()  # with `data.outcome_window`, the day when the labels were taken
    earlier_runs: int | None = if_set()  # how many runs the history had; None if not recorded
    labels: JoinedLabels | None = if_set()
    alias: Alias | None = if_set()
    report: str | None = if_set()  # the address of the audit's report, relative to this run
    # The share of the audit's test that was decided for the class which the periods are about.
    audited_rate: float | None = if_set()


class GroupRate(Record):
    """How often one group of a protected column gets the favourable decision.

    Where the config names no adverse class, the rate is that of the first class.
    """

    name: str
    rows: int
    favourable: float  # the share of the group's rows that get the decision
    ratio: Estimate | None  # that share over the highest group's; None for the highest itself


class FeatureMove(Record):
    """How far one feature has moved the score between the training rows and a period."""

    # These two are set if the model has exact SHAP values.
    contribution: Estimate | None = None  # the change in the feature's mean SHAP value
    spreads: tuple[float, float] | None = None  # the SHAP values' SD: (training, period)
    # These are set if the feature has drifted. They compare the period's predictions with
    # those that it would have if the feature still had its distribution from training.
    prediction: Number | None = None  # the mean difference
    row_move: float | None = if_set()  # the mean absolute difference
    changed_decisions: float | None = if_set()  # the share of rows whose decision differs
    effect: float | None = None  # the root mean square difference, in the predictions' SDs


class ReplacedFigures(Record):
    """A period's figures from an earlier run, which a later run has measured anew."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    run_started: str = Field(alias="seen")  # when the earlier run started
    rows: int
    labelled: int  # the number of rows whose outcome was known then
    metrics: dict[str, Estimate]


class MonitoredPeriod(Period):
    """A period's figures and findings, as one monitoring run measured them."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    run_started: str = Field(alias="seen")  # when that run started
    # The days of the earliest and the latest row. Without dates, both are when a run started.
    first: str
    last: str
    digest: str  # a hash of the rows' inputs in any order, by which undated rows are recognised
    # How many runs' stored rows were joined to measure it, including the run's own. It is 0 if the
    # run stored none.
    joined_runs: int = 0
    is_season_known: bool | None = None  # whether development has its season; None if unknown
    lead: Lead | None = None  # None without enough labels
    precedents: dict[str, Precedent] = {}  # by input, if development has periods
    segments: list[FixedSegment] = if_set([])  # those that `checks.segments` names
    fair_labels: bool  # whether the rows that have a label are like those that have none
    moves: dict[str, FeatureMove]  # by input
    unit: str  # the unit of the SHAP values in `moves`, such as log-odds
    # For the inputs that have drifted most: each bin's share of the rows, as (training, period).
    shares: dict[str, dict[str, tuple[float, float]]]
    groups: dict[str, list[GroupRate]]  # by protected column
    parity: Parity | None = None  # None unless the rows have the scores that production logged
    tested: list[str] = []  # the names of the checks that could be run
    tested_on_labels: list[str] = []  # those of these checks that judged only labelled rows
    # Those of these checks that could not use the rows of earlier runs, whose columns are private.
    tested_in_part: list[str] = if_set([])
    findings: list[Finding] = []  # the results of these checks, except for clear passes
    replaced: list[ReplacedFigures] = []  # the oldest first


class OpenFinding(Record):
    """A finding that has counted towards a verdict, and has not passed clearly since."""

    since: str  # the day on which a run first raised it
    announced: Finding  # the finding as it stood when it was last reported as new or worse


class ModelMonitoring(Record):
    """One model's monitoring, up to and including one run."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    run_started: str = Field(alias="seen")
    periods: list[MonitoredPeriod]  # this run's and the earlier runs', in order of time
    output: int  # the column of the predictions that the periods' means and rates are about
    metrics: dict[str, Estimate]  # the metrics on all of this run's labelled rows
    audited: dict[str, Estimate]  # the metrics on the audit's test set
    newest: str  # the start of the last run whose rows were later than all those seen before
    open: dict[str, OpenFinding]  # by the finding's id
    changes: list[FindingChange]  # what became of each finding since the run before
