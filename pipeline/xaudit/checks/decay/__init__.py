"""The decay check: whether a model's performance falls over time.

It measures which share of its lead over chance the model has lost, in the task's headline metric.
A ROC AUC that falls from 0.80 to 0.74 has lost a fifth of its lead of 0.30 over 0.5.

An audit compares the latest third of its external test with the earliest third. Monitoring compares
each period with the audit's external test.

`measure` computes the figures by period, and `section` shows them. Monitoring uses both as well.
"""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import BROKEN_FEEDS, NOT_MEASURED, Check, InPeriods
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.decay import section
from xaudit.checks.decay.measure import Timeline, measure_timeline
from xaudit.checks.screening import SCREENING
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, percent
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.change import lost_skill

_TOO_LITTLE_DATA = Finding(
    status="too_little_data", summary="There are too few rows or dates to show a trend."
)


class DecayLimits(Limits):
    """The decay check's key under `checks.limits`."""

    decay: Positive = Field(
        0.1, description="The share of its lead over chance that a model may lose."
    )


def judge(context: CheckContext, limits: DecayLimits) -> Iterator[Finding]:
    """Yield the finding on the headline metric. An audit of rows without dates has none."""
    metric = context.data.rules.headline[0]
    if context.reference:
        audited = context.reference.metrics.get(metric)
        yield _judge_loss(context, limits, audited, context.sample.metrics.get(metric))
    elif timeline := context.find(Timeline):
        yield _judge_loss(context, limits, timeline.early, timeline.late)
    elif context.data.date_column:
        yield NOT_MEASURED


def _judge_loss(
    context: CheckContext, limits: DecayLimits, earlier: Estimate | None, later: Estimate | None
) -> Finding:
    """Return the finding on two values of the headline metric.

    A value is None if its rows have too few labels.
    """
    if earlier is None or later is None:
        return _TOO_LITTLE_DATA
    lost = lost_skill(context.data, later, earlier)
    if lost is None:
        return _TOO_LITTLE_DATA
    if context.is_period:
        scores = f"{interval(later)}, where the audit had {interval(earlier)}"
    else:
        scores = (
            f"{interval(earlier)} in the test's earliest third, and {interval(later)} in its latest"
        )
    title = metric_title(context.data.rules.headline[0])
    less_or_more = "less" if lost.value > 0 else "more"
    summary = (
        f"{title} is {scores}: {percent(abs(lost.value))} {less_or_more} of a lead over chance, "
        f"limit {percent(limits.decay)} less."
    )
    bound = Bound(limits.decay, ideal=0, multiplicity_factor=context.multiplicity_factor())
    return bound.judge(lost, summary)


def _timeline_arguments(context: PlanningContext) -> tuple | None:
    """Return the arguments of `measure_timeline`, or None for rows without dates."""
    if not context.data.date_column:
        return None
    screening = context.of_data.get(SCREENING.name)
    shifts = screening.drift if screening else {}
    # A feature that only tells the time, such as the month, shifts in every period by design.
    inputs = shifts.keys() - context.data.calendar
    most_shifted_first = sorted(inputs, key=lambda name: (-shifts[name].psi, name))
    setup = context.setup
    return setup.periods.every, setup.costs, setup.leading_output, most_shifted_first


DECAY = Check(
    name="decay",
    title="Decay",
    why="A model that is losing its edge will be worse in use than its average score says.",
    judge=judge,
    limits=DecayLimits,
    measurements=(
        Analysis("timeline", Timeline, measure_timeline, _timeline_arguments, needs=(SCREENING,)),
    ),
    evidence="periods",
    charted=("",),  # The check has a single test, whose kind is the empty string.
    advice={"": "Refit on recent rows, and monitor it. See which inputs have moved."},
    causes=("data_quality.target_marker", "drift"),
    in_periods=InPeriods(needs_rows=False, causes=BROKEN_FEEDS),
    section=ReportSection(
        "periods", "Period by period", section.blocks, section.sheets, stays_open=lambda _: True
    ),
)
