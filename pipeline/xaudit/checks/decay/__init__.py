"""Decay: performance that falls within the external test, or from the audit to a later period."""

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
from xaudit.core.wording import interval, percent
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.change import lost_skill


class DecayLimits(Limits):
    decay: Positive = Field(0.1, description="Share of its lead over chance that a model loses.")


def judge(context: CheckContext, limits: DecayLimits) -> Iterator[Finding]:
    """Yield the finding on the headline metric.

    A sample is held against its reference. Without one, its latest third is held against its
    earliest, which needs dates.
    """
    metric = context.data.rules.headline[0]
    if context.reference:
        earlier = context.reference.metrics.get(metric)
        later = context.sample.metrics.get(metric)
    elif timeline := context.find(Timeline):
        earlier = timeline.early
        later = timeline.late
    else:
        if context.data.date_column:
            yield NOT_MEASURED
        return

    lost = lost_skill(context.data, later, earlier) if earlier and later else None
    if not (earlier and later and lost):
        summary = "There are too few rows or dates to show a trend."
        yield Finding(status="too_little_data", summary=summary)
        return
    comparison = "less" if lost.value > 0 else "more"
    if context.reference:
        scores = f"{interval(later)}, where the audit had {interval(earlier)}"
    else:
        scores = (
            f"{interval(earlier)} in the test's earliest third, and {interval(later)} in its latest"
        )
    summary = (
        f"{metric_title(metric)} is {scores}: {percent(abs(lost.value))} {comparison} of a lead "
        f"over chance, limit {percent(limits.decay)} less."
    )
    bound = Bound(limits.decay, ideal=0, multiplicity_factor=context.multiplicity_factor())
    yield bound.judge(lost, summary)


def _arguments(situation: PlanningContext) -> tuple | None:
    """Return the arguments of `measure_timeline`, or None for rows without dates."""
    if not situation.data.date_column:
        return None
    screening = situation.of_data.get(SCREENING.name)
    drift = screening.drift if screening else {}
    inputs = drift.keys() - situation.data.calendar
    most_shifted_first = sorted(inputs, key=lambda name: (-drift[name].psi, name))
    setup = situation.setup
    return setup.periods.every, setup.costs, setup.leading_output, most_shifted_first


DECAY = Check(
    name="decay",
    title="Decay",
    why="A model that is losing its edge will be worse in use than its average score says.",
    judge=judge,
    limits=DecayLimits,
    measurements=(
        Analysis("timeline", Timeline, measure_timeline, _arguments, needs=(SCREENING,)),
    ),
    evidence="periods",
    charted=("",),
    advice={"": "Refit on recent rows, and monitor it. See which inputs have moved."},
    causes=("data_quality.target_marker", "drift"),
    in_periods=InPeriods(needs_rows=False, causes=BROKEN_FEEDS),
    section=ReportSection("periods", "Period by period", section.blocks, section.sheets),
)
