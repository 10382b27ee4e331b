"""The threshold check: whether a binary model's threshold, or cut-off, gives useful decisions.

A row is *flagged*, which means that it is decided to be of the positive class, if its score reaches
the threshold. There are two kinds of test:

- one_sided: one of the classes is hardly ever decided, compared with how often it occurs.
- cost: the config states the costs of errors, and another threshold would clearly cost less.
"""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.fairness.records import Bands
from xaudit.checks.threshold import section
from xaudit.checks.threshold.measure import CutOffs, measure_cut_offs
from xaudit.core.config.fields import Positive, Share
from xaudit.core.records import Estimate
from xaudit.core.wording import count, number, percent
from xaudit.metrics.thresholds import ThresholdRule


class ThresholdLimits(Limits):
    """The threshold check's keys under `checks.limits`."""

    one_sided: Share = Field(
        0.1, description="Least ratio of how often a class is decided to how often it occurs."
    )
    excess_cost: Positive = Field(
        0.05, description="Largest share of the cost that another threshold may save."
    )


def judge(context: CheckContext, limits: ThresholdLimits) -> Iterator[Finding]:
    """Yield a finding for each test of the threshold, of which only the gravest is listed."""
    if not context.data.rules.has_threshold:
        return
    cut_offs = context.find(CutOffs)
    if cut_offs is None:
        yield NOT_MEASURED
        return
    findings = [*_excess_cost(context, cut_offs, limits), _one_sided(context, cut_offs, limits)]
    gravest, *others = gravest_first(findings)
    yield gravest
    for finding in others:
        yield finding.unlisted()


def _one_sided(context: CheckContext, cut_offs: CutOffs, limits: ThresholdLimits) -> Finding:
    """Return the finding on whichever class is decided for a smaller share than expected.

    The expected share is the class's share of the rows, unless the config asks to flag some rate.
    """
    setting = context.setup.threshold
    intended_rate = setting.rate if isinstance(setting, ThresholdRule) else None
    expected_flagged = intended_rate or cut_offs.prevalence
    flagged = cut_offs.flagged
    negative_class, positive_class = context.data.classes
    if flagged.value <= expected_flagged:
        class_name = context.data.class_name(positive_class)
        expected = expected_flagged
        decided = flagged
        decided_rows = cut_offs.flagged_rows
    else:
        class_name = context.data.class_name(negative_class)
        expected = 1 - expected_flagged
        decided = Estimate(value=1 - flagged.value, low=1 - flagged.high, high=1 - flagged.low)
        decided_rows = context.sample.rows - cut_offs.flagged_rows

    expectation = "meant to be" if intended_rate else "of that class"
    summary = (
        f"At the threshold {_as_stated(context, context.model.threshold)}, “{class_name}” is "
        f"decided for {decided_rows:,} of {count(context.sample.rows, 'row')} "
        f"({percent(decided.value)}), where {percent(expected)} are {expectation}."
    )
    ratio = Estimate(
        value=decided.value / expected, low=decided.low / expected, high=decided.high / expected
    )
    bound = Bound(
        limits.one_sided, direction=-1, ideal=1, multiplicity_factor=context.multiplicity_factor()
    )
    if ratio.value < limits.one_sided:
        summary += f" It should be decided for at least {percent(limits.one_sided * expected)}."
    finding = bound.judge(ratio, summary, "one_sided")
    # A class that is never decided deserves a warning, however wide the interval is.
    if decided_rows == 0 and not finding.raised:
        finding = replace(bound, is_required=True).judge(ratio, summary, "one_sided")
    finding = finding.with_chart("Rows with this decision (%)", class_name, scale=100 * expected)
    if not finding.raised or context.model.threshold_source != "default":
        return finding
    # Until someone states a threshold, it is not known that decisions are taken at this one.
    unstated = (
        "Such decisions are of no use, but this does not count, since no threshold was stated."
    )
    return finding.with_sentence(unstated).as_advisory().shown_on_page_one()


def _excess_cost(
    context: CheckContext, cut_offs: CutOffs, limits: ThresholdLimits
) -> Iterator[Finding]:
    """Yield the finding on what another threshold would save, if errors have costs."""
    saving = cut_offs.saving
    if saving is None or cut_offs.cheapest is None:
        return
    threshold = _as_stated(context, context.model.threshold)
    limit = limits.excess_cost
    if saving.value > limit:
        summary = (
            f"At the threshold {threshold}, errors cost {number(cut_offs.in_use.cost)} per "
            f"row. A threshold near {_as_stated(context, cut_offs.cheapest)} would save "
            f"{percent(saving.value)} of that, and the limit is {percent(limit)}."
        )
    else:
        summary = f"No other threshold costs clearly less than {threshold}."
    bound = Bound(limit, ideal=0, multiplicity_factor=context.multiplicity_factor())
    finding = bound.judge(saving, summary, "cost")
    yield finding.with_percent_chart("Cost that another threshold saves", f"Threshold {threshold}")


def _as_stated(context: CheckContext, threshold: float | None) -> str:
    """Return a threshold on the scale on which the user knows the model's scores."""
    assert context.model.fit is not None and threshold is not None
    points = context.model.fit.card.points_at(threshold)
    return (
        f"{context.data.with_own_sign(threshold):.4g}" if points is None else f"{points:g} points"
    )


def _arguments(planning: PlanningContext[Bands]) -> tuple | None:
    """Return the arguments of `measure_cut_offs`, or None for a task without a threshold."""
    if not planning.data.rules.has_threshold:
        return None
    return planning.setup.costs, planning.setup.protected, planning.settings.bands


_MEASUREMENT = Analysis(
    name="cut_offs",
    record=CutOffs,
    compute=measure_cut_offs,
    arguments=_arguments,
    settings=Bands,  # The table of thresholds shows the same groups as the fairness check.
    settings_at=("checks",),
)
_DESCRIPTION = Description(
    tests="This check tests whether a binary model's threshold gives useful decisions.",
    example="Fraud occurs in 1% of the rows, and no score reaches the default threshold of 0.5. "
    "The model then never flags a row.",
    rules=(
        "It **warns** if a class is decided less than {one_sided:g} times as often as it "
        "occurs, or as its `rate` asks (`one_sided`). While nobody has stated a threshold "
        "this is advisory, but it stands on page one.",
        "It **warns** if costs are stated, and another threshold would save {excess_cost:.0%} "
        "of them (`excess_cost`).",
    ),
    fix="Set `threshold` [from the costs or from a rate](decisions.md).",
)
THRESHOLD = Check(
    name="threshold",
    title="Cut-off",
    description=_DESCRIPTION,
    why="The threshold turns scores into decisions, so a poor one wastes even a good model.",
    judge=judge,
    limits=ThresholdLimits,
    measurements=(_MEASUREMENT,),
    evidence="cut-off",
    charted=section.CHARTED_KINDS,
    advice={
        "one_sided": "Ask the business what each kind of error costs, or what share of the "
        "rows it can act on. State either under `threshold`.",
        "cost": "Have the threshold chosen from the costs on held-out training rows, "
        "and do not copy one from the test set. State the costs under "
        "`threshold`.",
    },
    causes=("data_quality.target_marker", "baseline.naive", "calibration"),
    in_periods=None,
    section=ReportSection("cut-off", "The cut-off", section.blocks, section.sheets),
)
