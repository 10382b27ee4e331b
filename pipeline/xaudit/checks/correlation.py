"""The correlation check: inputs that go together so closely that some explanations mislead.

Partial dependence and permutation importance change one feature alone, which makes up impossible
rows if another feature usually moves with it. That says nothing against the model, so the finding
is advisory. The associations between features are measured when the data is read.
"""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks.base import NO_KNOWN_INPUTS, Check
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.limit_chart import MOST_BARS
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, number


class CorrelationLimits(Limits):
    """The correlation check's key under `checks.limits`."""

    correlation: Share = Field(0.9, description="Largest association between two features.")


def judge(context: CheckContext, limits: CorrelationLimits) -> Iterator[Finding]:
    """Yield one advisory finding for all the pairs of inputs that are past the limit, or a pass."""
    if not context.inputs:
        yield NO_KNOWN_INPUTS
        return
    limit = limits.correlation
    # A feature that the config derives by a formula is left out. It is computed anew whenever an
    # explainer changes its sources, so it gives no impossible rows.
    underived = {name for name in context.inputs if context.data.features[name].formula is None}
    pairs = [
        pair
        for pair in context.data.associations
        if pair.strength > limit and underived.issuperset(pair.features)
    ]
    if not pairs:
        summary = f"No two of the model's inputs have an association over {limit:g}."
        if underived != context.inputs:
            summary += " Derived features are not tested."
        yield Finding(status="pass", summary=summary, limit=limit)
        return

    strongest, *others = pairs  # The associations are sorted from the strongest.
    summary = (
        f"{context.listing_of(strongest.features)} are closely associated. Their "
        f"{strongest.measure} is {number(strongest.strength)}, and the limit is {limit:g}."
    )
    if others:
        summary += f" The same holds for {count(len(others), 'more pair')}."
    features = dict.fromkeys(name for pair in pairs for name in pair.features)
    yield Finding(
        status="warn",
        summary=summary,
        features=list(features),
        value=strongest.strength,
        limit=limit,
        advisory=True,
        quantity="Association (1 is perfect)",
        readings=[
            Reading.of(context.listing_of(pair.features), pair.strength, limit)
            for pair in pairs[:MOST_BARS]
        ],
    )


_DESCRIPTION = Description(
    tests="This check looks for pairs of features that move together so closely that some "
    "explanations mislead.",
    example="A loan's amount follows the price of the goods. Changing the amount alone makes up "
    "rows that cannot occur.",
    rules=(
        "It **advises** if two features have an association over {correlation:g} (`correlation`).",
    ),
    fix="Read their effects from ALE and their importance as a group, or drop one.",
    details=(
        "An association is Spearman's rank correlation, the correlation ratio on ranks, or "
        "Cramér's V with a bias correction. It is measured on up to 5,000 rows.",
    ),
)
CORRELATION = Check(
    name="correlation",
    title="Correlation",
    description=_DESCRIPTION,
    why="Partial dependence and permutation importance can mislead for features that move "
    "together.",
    judge=judge,
    limits=CorrelationLimits,
    evidence="screening",
    advice={
        "": "Read the effects of these features from the ALE curves, and their "
        "importance as a group. If one of them is redundant, have it removed "
        "with `data.drop`.",
    },
    in_periods=None,
)
