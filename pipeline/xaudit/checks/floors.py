"""Floors: metrics held to the minimum or maximum that the config states."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.core.config.fields import ConfigSection, named
from xaudit.core.config.source import Problem
from xaudit.core.wording import interval
from xaudit.metrics.catalog import METRICS, metric_title


class Floors(ConfigSection):
    floors: dict[Annotated[str, named("reported")], float] = Field(
        {}, description="By metric: its least value, or its largest where lower is better."
    )


def judge(context: CheckContext[Floors], _: Limits) -> Iterator[Finding]:
    """Yield a finding for each floor. Each is listed, since the user has asked for it."""
    for metric, floor in context.settings.floors.items():
        yield _judge_floor(context, metric, floor).model_copy(update={"listed": "always"})


def _judge_floor(context: CheckContext, metric: str, floor: float) -> Finding:
    """Return the finding on one metric."""
    title = metric_title(metric)
    estimate = context.sample.metrics.get(metric)
    if estimate is None and metric not in context.metrics:
        return not_applicable(f"{title} needs its plug-in.", metric)
    if estimate is None and context.model.failures:
        return not_applicable(NOT_MEASURED.summary, metric)
    if not context.sample.metrics:
        return not_applicable(f"{title} needs labels of more than one value.", metric)
    if estimate is None:
        return not_applicable(f"{title} needs probabilities.", metric)
    gain = context.metrics[metric].gain
    side = "least" if gain > 0 else "most"
    summary = f"{title} is {interval(estimate)}; it must be at {side} {floor:g}."
    bound = Bound(
        floor,
        direction=-gain,
        status="fail",
        multiplicity_factor=context.multiplicity_factor(),
        conclusive_only=context.policy.conclusive_only,
    )
    return bound.judge(estimate, summary, metric, rows=context.sample.rows)


def _problems(situation: PlanningContext[Floors]) -> Iterator[Problem]:
    """Yield a problem for each floor that does not suit the task or its metric's range."""
    for name, floor in situation.settings.floors.items():
        yield from situation.metric_problems(name, "checks", "floors", name)
        if metric := METRICS.get(name):
            low, high = metric.range
            if not low <= floor <= high:
                yield ("checks", "floors", name), f"it lies between {low:g} and {high:g}."


FLOORS = Check(
    name="floors",
    title="Required performance",
    why="The model is not as good as its use requires.",
    judge=judge,
    evidence="performance",
    advice={"": "Try other features, more rows or another model. Leave the floor where it is."},
    in_periods=InPeriods(needs_rows=False, is_optional=True, known_failure_is_advisory=True),
    tests_only_listed="kinds",
    settings=Floors,
    problems=_problems,
)
