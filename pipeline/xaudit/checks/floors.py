"""The floors check: whether each metric reaches the value that the config requires of it.

A *floor* is the worst acceptable value, as in `checks.floors: {roc_auc: 0.75, log_loss: 0.5}`. For
a metric where lower is better, it is thus a maximum. A finding's kind is its metric's name.
"""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.core.config.fields import ConfigSection, named
from xaudit.core.config.source import Problem
from xaudit.core.wording import interval
from xaudit.metrics.catalog import METRICS, metric_title

# The name of any metric that a run reports, which includes those of plug-ins.
_MetricName = Annotated[str, named("reported")]


class Floors(ConfigSection):
    """The floors check's key under `checks`."""

    floors: dict[_MetricName, float] = Field(
        {}, description="By metric: its least value, or its largest where lower is better."
    )


def judge(context: CheckContext[Floors], _: Limits) -> Iterator[Finding]:
    """Yield a finding for each floor. Even a pass is listed, since the user has asked for it."""
    for metric, floor in context.settings.floors.items():
        finding = _judge_floor(context, metric, floor)
        yield finding.model_copy(update={"listed": "always"})


def _judge_floor(context: CheckContext, metric: str, floor: float) -> Finding:
    """Return the finding on one metric."""
    estimate = context.sample.metrics.get(metric)
    if estimate is None:
        return not_applicable(_why_unmeasured(context, metric), kind=metric)
    gain = context.metrics[metric].gain  # 1 if higher is better, and -1 if lower is
    requirement = "at least" if gain > 0 else "at most"
    summary = (
        f"{metric_title(metric)} is {interval(estimate)}, and must be {requirement} {floor:g}."
    )
    bound = Bound(floor, direction=-gain, fails_at=floor, is_required=True)
    return bound.judge(estimate, summary, kind=metric).with_chart(metric_title(metric))


def _why_unmeasured(context: CheckContext, metric: str) -> str:
    """Return a sentence that says why the sample has no value for this metric."""
    title = metric_title(metric)
    if metric not in context.metrics:
        return f"{title} needs its plug-in."
    if context.model.failures:
        return NOT_MEASURED.summary
    if not context.sample.metrics:
        return f"{title} needs labels of more than one value."
    return f"{title} needs probabilities."


def _problems(planning: PlanningContext[Floors]) -> Iterator[Problem]:
    """Yield a problem with the config for each floor that does not suit the task or its metric."""
    for name, floor in planning.settings.floors.items():
        yield from planning.metric_problems(name, "checks", "floors", name)
        if name in METRICS:  # The range of a plug-in's metric is not known.
            lowest, highest = METRICS[name].range
            if not lowest <= floor <= highest:
                yield ("checks", "floors", name), f"it lies between {lowest:g} and {highest:g}."


_DESCRIPTION = Description(
    tests="This check tests the performance that the model's use requires. You state it under "
    "`checks.floors`, such as `{roc_auc: 0.75, log_loss: 0.5}`.",
    example="The floor for ROC AUC is 0.75. A model with 0.70 (0.67 to 0.73) fails, and one with "
    "0.74 (0.71 to 0.77) warns.",
    rules=(
        "It **fails** if a metric's whole interval misses its floor, and **warns** if only "
        "the estimate does.",
    ),
    fix="Try other features, more rows or another model.",
)
FLOORS = Check(
    name="floors",
    title="Required performance",
    description=_DESCRIPTION,
    why="The model is not as good as its use requires.",
    judge=judge,
    evidence="performance",
    advice={
        "": "Ask for a better model, with other features, more rows or another "
        "method. Do not lower the requirement to fit the result.",
    },
    in_periods=InPeriods(needs_rows=False, is_optional=True, known_failure_is_advisory=True),
    tests_only_listed="kinds",
    settings=Floors,
    problems=_problems,
)
