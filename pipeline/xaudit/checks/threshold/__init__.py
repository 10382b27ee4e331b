"""Threshold: a cut-off that decides almost everyone the same way, or costs more than it need."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.context import CheckContext
from xaudit.checks.fairness.records import Bands
from xaudit.checks.threshold import section
from xaudit.checks.threshold.measure import CutOffs, measure
from xaudit.core.config.fields import Positive, Share
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, number, percent
from xaudit.metrics.thresholds import ThresholdRule


class ThresholdLimits(Limits):
    one_sided: Share = Field(
        0.1, description="Least ratio of how often a class is decided to how often it occurs."
    )
    excess_cost: Positive = Field(0.05, description="Share of the cost that another cut saves.")


def judge(context: CheckContext, limits: ThresholdLimits) -> Iterator[Finding]:
    """Yield both tests of a threshold, and list the graver one."""
    if not context.data.rules.has_threshold:
        return
    cut_offs = context.find(CutOffs)
    if cut_offs is None:
        yield NOT_MEASURED
        return
    findings = [*_excess_cost(context, cut_offs, limits), _one_sided(context, cut_offs, limits)]
    gravest, *others = gravest_first(findings)
    yield gravest
    yield from (finding.unlisted() for finding in others)


def _one_sided(context: CheckContext, cut_offs: CutOffs, limits: ThresholdLimits) -> Finding:
    """Return the finding on the class that is decided less often than is due."""
    rule = context.setup.threshold
    intended_rate = rule.rate if isinstance(rule, ThresholdRule) else None
    due = intended_rate or cut_offs.prevalence
    decided = cut_offs.flagged
    rows = cut_offs.flagged_rows
    is_about_positive = decided.value <= due
    if not is_about_positive:
        due = 1 - due
        decided = Estimate(value=1 - decided.value, low=1 - decided.high, high=1 - decided.low)
        rows = context.sample.rows - rows
    name = context.data.class_name(context.data.classes[1 if is_about_positive else 0])
    summary = (
        f"At the threshold {context.model.threshold:.4g}, “{name}” is decided for {rows:,} of "
        f"{count(context.sample.rows, 'row')} ({percent(decided.value)}), where {percent(due)} "
        f"are {'meant to be' if intended_rate else 'of that class'}."
    )
    ratio = Estimate(**{end: share / due for end, share in decided})
    finding = Bound(limits.one_sided, direction=-1).judge(ratio, summary, "one_sided")
    if finding.status == "too_little_data" and not rows:  # That is a fact, and no estimate.
        finding = finding.with_status("warn")
    # Until someone states a threshold, it is not known that decisions are taken at this one.
    return finding.as_advisory(context.model.threshold_source == "default")


def _excess_cost(
    context: CheckContext, cut_offs: CutOffs, limits: ThresholdLimits
) -> Iterator[Finding]:
    """Yield the finding on what another threshold would save, if errors have costs."""
    saving = cut_offs.saving
    if saving is None or cut_offs.cheapest is None:
        return
    threshold = context.model.threshold
    summary = f"No other threshold costs clearly less than {threshold:.4g}."
    if saving.value > limits.excess_cost:
        summary = (
            f"At the threshold {threshold:.4g}, errors cost {number(cut_offs.in_use.cost)} per row. "
            f"One near {number(cut_offs.cheapest, 2)} saves {interval(saving, 2)} of that, on "
            f"rows that did not pick it; the limit is {limits.excess_cost:g}."
        )
    bound = Bound(limits.excess_cost, ideal=0, multiplicity_factor=context.multiplicity_factor())
    yield bound.judge(saving, summary, "cost")


def _arguments(situation: PlanningContext[Bands]) -> tuple | None:
    """Return the arguments of `measure`, or None for a task without a threshold."""
    if not situation.data.rules.has_threshold:
        return None
    return situation.setup.costs, situation.setup.protected, situation.settings.bands


THRESHOLD = Check(
    name="threshold",
    title="Cut-off",
    why="A model acts only through its threshold.",
    judge=judge,
    limits=ThresholdLimits,
    measurements=(
        Analysis("cut_offs", CutOffs, measure, _arguments, settings=Bands, settings_at=("checks",)),
    ),
    evidence="cut-off",
    charted=("one_sided", "cost"),
    advice={
        "one_sided": "Set `threshold` from the costs of the two errors, or from a rate.",
        "cost": "Let the costs pick it on held-out rows. Do not copy one from the external test.",
    },
    causes=("data_quality.target_marker", "baseline.naive", "calibration"),
    in_periods=None,
    section=ReportSection("cut-off", "The cut-off", section.blocks, section.sheets),
)
