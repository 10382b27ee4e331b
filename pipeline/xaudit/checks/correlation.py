"""Correlation: features that go together so closely that explanations mislead."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NO_KNOWN_INPUTS, Check
from xaudit.checks.context import CheckContext
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, number


class CorrelationLimits(Limits):
    correlation: Share = Field(0.9, description="Association between two features.")


def judge(context: CheckContext, limits: CorrelationLimits) -> Iterator[Finding]:
    """Yield one advisory finding for all the pairs of inputs that are past the limit."""
    if not context.inputs:
        yield NO_KNOWN_INPUTS
        return
    limit = limits.correlation
    # A derived feature is meant to follow its inputs, and what-ifs keep it that way.
    underived = {name for name in context.inputs if context.data.features[name].formula is None}
    pairs = [
        pair
        for pair in context.data.associations
        if pair.strength > limit and underived.issuperset(pair.features)
    ]
    if not pairs:
        summary = f"No two features have an association over {limit:g}."
        yield Finding(status="pass", summary=summary, limit=limit)
        return
    closest = pairs[0]
    summary = (
        f"{context.named(closest.features)} go together: {closest.measure} "
        f"{number(closest.strength)}, limit {limit:g}."
    )
    if len(pairs) > 1:
        summary += f" The same holds for {count(len(pairs) - 1, 'more pair')}."
    yield Finding(
        status="warn",
        summary=summary,
        features=list(dict.fromkeys(name for pair in pairs for name in pair.features)),
        value=closest.strength,
        limit=limit,
        advisory=True,
    )


CORRELATION = Check(
    name="correlation",
    title="Correlation",
    why="Partial dependence and permutation mislead for such features.",
    judge=judge,
    limits=CorrelationLimits,
    evidence="screening",
    advice={"": "Read their effects from ALE and their importance as a group, or drop one."},
    in_periods=None,
)
