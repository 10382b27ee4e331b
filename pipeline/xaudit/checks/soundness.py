"""The soundness check: whether a regression's coefficients can be taken at their word.

Its findings are advisory, since a model may predict well with coefficients that mean little. A sign
against a declared direction is a matter for the monotone check, and counts there.
"""

import math
from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import Check
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.core.config.fields import Positive, Share
from xaudit.core.wording import count, number, signed
from xaudit.explainers.base import STRUCTURE
from xaudit.explainers.coefficients.compute import AGAINST, Coefficients, Inference

_PRACTICALLY_INFINITE = 1e6
_RUNAWAY_FACTOR = 10_000
_CLEAR_TREND = 3  # in standard errors


class SoundnessLimits(Limits):
    """The soundness check's keys under `checks.limits`."""

    significance: Share = Field(
        0.05, description="The largest p-value at which a regression's feature counts as needed."
    )
    inflation: Positive = Field(10, description="The largest variance inflation of a term.")


def judge(context: CheckContext, limits: SoundnessLimits) -> Iterator[Finding]:
    """Yield the findings on a regression. A default candidate is tested only for empty levels."""
    coefficients = context.find(Coefficients)
    if coefficients is None:
        return
    yield from _empty_levels(context, coefficients)
    if coefficients.inference is None or context.setup.is_default_model:
        return
    yield from _insignificant(context, coefficients.inference, limits)
    yield from _against_their_trend(context, coefficients)
    yield from _inflated(context, coefficients, limits)
    summary = "Every feature is significant, and no coefficient has a doubtful sign or variance."
    yield Finding(status="pass", summary=summary)


def _empty_levels(context: CheckContext, coefficients: Coefficients) -> Iterator[Finding]:
    """Yield a finding on the levels whose factor has run off towards 0 or infinity.

    That happens in an unpenalised GLM if a level, or its reference, had no events in training.
    """
    terms = [
        term
        for term in coefficients.terms
        if term.factor is not None
        and AGAINST in term.text
        and abs(term.coefficient[0]) > math.log(_RUNAWAY_FACTOR)
    ]
    if not terms:
        return
    names = list(dict.fromkeys(term.feature for term in terms))
    summary = (
        f"The model predicts practically nothing for some level of {context.listing_of(names)}. "
        f"Two levels' rates differ over {_RUNAWAY_FACTOR:,} times ({terms[0].text}), as happens "
        "if one had no events in training."
    )
    finding = Finding(status="warn", summary=summary, kind="empty_level", features=names)
    yield finding.as_advisory().shown_on_page_one()


def _insignificant(
    context: CheckContext, inference: Inference, limits: SoundnessLimits
) -> Iterator[Finding]:
    p_values = inference.p_value_by_feature
    names = [name for name, p_value in p_values.items() if p_value > limits.significance]
    if not names:
        return
    summary = (
        f"The regression shows no significant effect of {context.listing_of(names)} (p over "
        f"{limits.significance:g}). That is {len(names)} of its {count(len(p_values), 'feature')}."
    )
    if inference.basis == "other rows":
        summary += (
            f" Its training rows are not known, so this is for {inference.rows:,} other rows."
        )
    yield Finding(
        status="warn",
        summary=summary,
        kind="insignificant",
        features=names,
        advisory=True,
        on_page_one=2 * len(names) > len(p_values),
    )


def _against_their_trend(context: CheckContext, coefficients: Coefficients) -> Iterator[Finding]:
    """Yield a finding for the slopes that go against their feature's own relation to the target."""
    terms = [
        term
        for term in coefficients.terms
        if term.trend is not None
        and not context.data.features[term.feature].has_levels
        and AGAINST not in term.text
        and term.trend * math.copysign(1, term.coefficient[0]) < -_CLEAR_TREND
    ]
    if not terms:
        return
    first = terms[0]
    names = list(dict.fromkeys(term.feature for term in terms))
    direction = "falls" if first.coefficient[0] > 0 else "rises"
    summary = (
        f"The coefficient of {context.label_of(first.feature)} is {signed(first.coefficient[0])} "
        f"({first.text}), though with that input alone the outcome clearly {direction}."
    )
    if names[1:]:
        summary += f" The same holds for {context.listing_of(names[1:])}."
    yield Finding(status="warn", summary=summary, kind="sign", features=names, advisory=True)


def _inflated(
    context: CheckContext, coefficients: Coefficients, limits: SoundnessLimits
) -> Iterator[Finding]:
    largest: dict[str, float] = {}
    for term in coefficients.terms:
        if term.variance_inflation and term.variance_inflation > limits.inflation:
            largest[term.feature] = max(largest.get(term.feature, 0), term.variance_inflation)
    if not largest:
        return
    worst = max(largest.values())
    size = "practically infinite" if worst > _PRACTICALLY_INFINITE else f"up to {number(worst, 2)}"
    summary = (
        f"The other inputs nearly determine {context.listing_of(largest)}. The variance inflation "
        f"factor is {size}, and the limit is {limits.inflation:g}."
    )
    yield Finding(
        status="warn", summary=summary, kind="inflation", features=list(largest), advisory=True
    )


_DESCRIPTION = Description(
    tests="This check tests whether a regression's coefficients can be taken at their word. Its "
    "findings are advisory, since a model can predict well with coefficients that mean little. "
    "If the config's models are just the default candidates, as `xaudit init` writes them, only "
    "`empty_level` is tested.",
    example="Longer loans default more often, yet the coefficient of the term is negative, "
    "because the amount carries the same information.",
    rules=(
        "It **advises** (`insignificant`) if some features have a p-value over "
        "{significance:g} (`significance`). Page one says so if they are the majority.",
        "It **advises** (`sign`) if a number's coefficient goes against its own clear "
        "correlation with the outcome.",
        "It **advises** (`inflation`) if a term's variance inflation factor is over {inflation:g}.",
        "It **advises** on page one (`empty_level`) if a model of counts or amounts gives two "
        "levels rates that differ over 10,000 times. One of them had no events in training.",
    ),
    fix="Drop or combine the inputs that say the same, or record why the business needs them.",
)
SOUNDNESS = Check(
    name="soundness",
    title="Soundness",
    description=_DESCRIPTION,
    why="Such a coefficient may change its size or its sign with the next sample.",
    judge=judge,
    limits=SoundnessLimits,
    evidence=STRUCTURE.id,
    advice={
        "empty_level": "Unless such rows can have no events, ask for a slight penalty. In the "
        "config, that is the model's `params: {alpha: 0.0001}`.",
        "insignificant": "Ask why the business needs {features}, and record the answer. "
        "Otherwise ask for a refit, with each one listed under the model's "
        "`drop`.",
        "sign": "Ask which other input this coefficient offsets, and whether the model "
        "can do with only one of the two.",
        "inflation": "Ask whether the inputs that carry the same information can be "
        "combined, or some of them removed.",
    },
    in_periods=None,
)
