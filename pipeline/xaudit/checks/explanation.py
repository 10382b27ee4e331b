"""Explanation: surrogates and LIME fits that are unfaithful, and rankings that disagree."""

import math
from collections.abc import Iterable, Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import Agreement
from xaudit.checks.base import Check, not_applicable, not_run
from xaudit.checks.context import CheckContext
from xaudit.core import wording
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, listing, number
from xaudit.explainers.coefficients.compute import Coefficients
from xaudit.explainers.lime.compute import Lime
from xaudit.explainers.surrogate.compute import Surrogates
from xaudit.explainers.tree.records import ModelTree

_SAME_LEADERS = 0.6  # Two rankings that share this much of their top features agree well enough.


class AgreementLimits(Limits):
    agreement: Share = Field(0.5, description="Least rank correlation between two methods.")


def judge(context: CheckContext, limits: AgreementLimits) -> Iterator[Finding]:
    """Yield an advisory finding for each kind of explanation that cannot be relied on."""
    surrogates = context.find(Surrogates)
    lime = context.find(Lime)
    agreement = context.find(Agreement)
    if not (surrogates or lime or agreement):
        yield not_applicable("No surrogate, LIME or second ranking was computed.")
        return
    yield from _unusable_surrogates(context, surrogates) if surrogates else [not_run("surrogate")]
    yield from _unreliable_lime(lime) if lime else [not_run("lime")]
    yield from _disagreement(context, agreement, limits) if agreement else [not_run("agreement")]
    summary = "The explanations that were computed are faithful and agree."
    yield Finding(status="pass", summary=summary)


def _unusable_surrogates(context: CheckContext, surrogates: Surrogates) -> Iterator[Finding]:
    """Yield a finding on unfaithful surrogates, unless the model can be read without any."""
    tree = context.find(ModelTree)
    is_readable = context.find(Coefficients) or (tree and tree.tree.complete)
    unusable = [fit for fit in surrogates.fits if not fit.usable]
    if unusable and not is_readable:
        summary = " ".join(
            f"The {fit.kind} surrogate cannot stand in for the model: {fit.reason}."
            for fit in unusable
        )
        lowest_r2 = _lowest(fit.r2 for fit in unusable)
        yield _advisory("surrogate", summary, lowest_r2, surrogates.min_fidelity)


def _unreliable_lime(lime: Lime) -> Iterator[Finding]:
    """Yield a finding if a local fit is poor or unstable."""
    if unreliable := [case for case in lime.cases if not case.reliable]:
        lowest_r2 = _lowest(case.r2 for case in unreliable)
        summary = (
            f"LIME fits poorly or unstably in {len(unreliable)} of "
            f"{count(len(lime.cases), 'explanation')}: "
            f"local R² down to {wording.fit(lowest_r2 or 0, 2)}, limit {lime.min_r2:g}."
        )
        yield _advisory("lime", summary, lowest_r2, lime.min_r2)


def _disagreement(
    context: CheckContext, agreement: Agreement, limits: AgreementLimits
) -> Iterator[Finding]:
    """Yield a finding on the two rankings that disagree most, if any do."""
    rankings = context.model.explanations.rankings()
    # Among features that do not matter the order is noise, so the leaders must differ too.
    disagreeing = [
        pair
        for pair in agreement.pairs
        if set(pair.methods) <= set(rankings)
        and pair.rank_correlation < limits.agreement
        and pair.top_overlap < _SAME_LEADERS
    ]
    if disagreeing:
        pair = min(disagreeing, key=lambda pair: pair.rank_correlation)
        methods = listing(rankings[method].title for method in pair.methods)
        summary = (
            f"The rankings by {methods} disagree: rank correlation "
            f"{number(pair.rank_correlation, 2)}, limit {limits.agreement:g}."
        )
        yield _advisory("agreement", summary, pair.rank_correlation, limits.agreement)


def _lowest(values: Iterable[float]) -> float | None:
    """Return the lowest value that is a number, or None."""
    return min((value for value in values if not math.isnan(value)), default=None)


def _advisory(kind: str, summary: str, value: float | None, limit: float) -> Finding:
    """Return an advisory warning. A poor explanation says nothing against the model itself."""
    return Finding(
        status="warn", summary=summary, kind=kind, value=value, limit=limit, advisory=True
    )


EXPLANATION = Check(
    name="explanation",
    title="Explanation",
    why="That explanation should not be relied on.",
    judge=judge,
    limits=AgreementLimits,
    evidence="importance",
    evidence_by_kind={"surrogate": "surrogates", "lime": "cases"},
    charted=("agreement",),
    advice={
        "surrogate": "Read the model from SHAP and its effect curves instead.",
        "lime": "Read these cases from their SHAP values instead.",
        "agreement": "See the causes under the rankings; correlated features are the usual one.",
    },
    in_periods=None,
)
