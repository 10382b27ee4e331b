"""Decay: performance that falls within the external test's own time."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.bounds import Bound
from xaudit.checks.decay import measure as by_period
from xaudit.checks.decay import section
from xaudit.checks.decay.measure import Timeline
from xaudit.checks.screening import SCREENING
from xaudit.config.fields import Positive
from xaudit.metrics.catalog import metric_title
from xaudit.metrics.change import lost_skill
from xaudit.schema.config import Limits
from xaudit.wording import interval, percent


class DecayLimits(Limits):
    decay: Positive = Field(0.1, description="Share of its lead over chance that a model loses.")


def judge(c: Context, limits: DecayLimits) -> Iterator[Draft]:
    if not c.data.date_column:
        return
    if (seen := c.find(Timeline)) is None:
        yield NOT_MEASURED
    elif not (seen.early and seen.late and (lost := lost_skill(c.data, seen.late, seen.early))):
        yield found("too_little_data", "The test has too few rows or dates to show a trend.")
    else:
        summary = (
            f"{metric_title(c.data.rules.headline[0])} is {interval(seen.early)} in the test's "
            f"earliest third, and {interval(seen.late)} in its latest: {loss(lost.value)}, limit "
            f"{percent(limits.decay)} less."
        )
        yield Bound(limits.decay, ideal=0, stretch=c.stretch()).judge(lost, summary, "")


def loss(share: float) -> str:
    return f"{percent(abs(share))} {'less' if share > 0 else 'more'} of a lead over chance"


def _arguments(s: Situation) -> tuple | None:
    if not s.data.date_column:
        return None
    drift = screening.drift if (screening := s.of_data.get(SCREENING.name)) else {}
    moving = sorted(drift.keys() - s.data.calendar, key=lambda name: (-drift[name].psi, name))
    return s.setup.periods.every, s.setup.costs, s.setup.leading_output, moving


DECAY = Check(
    "decay",
    "Decay",
    "A model that is losing its edge will be worse in use than its average score says.",
    judge,
    DecayLimits,
    (Analysis("timeline", Timeline, by_period.measure, _arguments, (SCREENING,)),),
    "periods",
    charted=("",),
    advice={"": "Refit on recent rows, and monitor it. See which inputs have moved."},
    causes=("data_quality.target_marker", "drift"),
    section=ReportSection("periods", "Period by period", section.blocks, section.sheets),
)
