"""Floors: metrics held to the minimum or maximum that the config states."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.bounds import Bound
from xaudit.config.fields import Section, named
from xaudit.config.source import Problem
from xaudit.metrics.catalog import METRICS, metric_title
from xaudit.records import Estimate
from xaudit.schema.config import Limits
from xaudit.wording import interval


class Floors(Section):
    floors: dict[Annotated[str, named("reported")], float] = Field(
        {}, description="By metric: its least value, or its largest where lower is better."
    )


def judge(c: Context[Floors], limits: Limits) -> Iterator[Draft]:
    for name, limit in c.settings.floors.items():
        if (seen := c.model.metrics.get(name)) is None:
            absent = found("not_applicable", f"{metric_title(name)} needs probabilities.")
            draft = (NOT_MEASURED if c.model.failures else absent) | {"kind": name}
        else:
            gain = c.metrics[name].gain
            summary = worded(name, seen, gain, limit)
            draft = Bound(limit, -gain, "fail").judge(seen, summary, name, (), c.tested_rows)
        yield draft | {"declared": True}


def worded(metric: str, seen: Estimate, gain: int, limit: float) -> str:
    side = "least" if gain > 0 else "most"
    return f"{metric_title(metric)} is {interval(seen)}; it must be at {side} {limit:g}."


def _problems(s: Situation[Floors]) -> Iterator[Problem]:
    for name, limit in s.settings.floors.items():
        yield from s.unmeasured(name, "checks", "floors", name)
        if metric := METRICS.get(name):
            low, high = metric.range
            if not low <= limit <= high:
                yield ("checks", "floors", name), f"it lies between {low:g} and {high:g}."


FLOORS = Check(
    "floors",
    "Required performance",
    "The model is not as good as its use requires.",
    judge,
    evidence="performance",
    advice={"": "Try other features, more rows or another model. Leave the floor where it is."},
    settings=Floors,
    problems=_problems,
)
