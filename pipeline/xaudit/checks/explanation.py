"""The explanation check: explanations in the report that should not be relied on.

- surrogate: a simple model that was fitted to mimic the audited one does not do so faithfully.
- agreement: two methods rank the features' importance very differently.

A poor explanation says nothing against the model itself, so every finding is advisory. A LIME fit
that is not reliable is not drawn, and so needs no finding.
"""

import math
from collections.abc import Iterable, Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.analysis.schema.results import Agreement, MethodPair
from xaudit.checks.base import Check, not_applicable, not_run
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.core.config.fields import Share
from xaudit.core.wording import listing, number
from xaudit.explainers.coefficients.compute import Coefficients
from xaudit.explainers.surrogate.compute import Surrogates
from xaudit.explainers.tree.records import ModelTree

# The order among unimportant features is noise. So two rankings agree well enough, whatever their
# correlation, if they have this share of their top features in common.
_ENOUGH_TOP_OVERLAP = 0.6


class AgreementLimits(Limits):
    """The explanation check's key under `checks.limits`."""

    agreement: Share = Field(0.5, description="Least rank correlation between two methods.")


def judge(context: CheckContext, limits: AgreementLimits) -> Iterator[Finding]:
    """Yield a finding for each unreliable kind of explanation, and last a pass.

    The report lists the pass only if it lists nothing else for this check.
    """
    surrogates = context.find(Surrogates)
    agreement = context.find(Agreement)
    if not (surrogates or agreement):
        yield not_applicable("No surrogate or second ranking was computed.")
        return
    yield from _unusable_surrogates(context, surrogates)
    yield from _disagreement(context, agreement, limits.agreement)
    sentences = []
    if surrogates and all(fit.usable for fit in surrogates.fits):
        sentences.append("No surrogate is too unfaithful to use.")
    elif surrogates:  # The pass is listed only if that raised no finding.
        sentences.append("The model can be read directly, so it needs no surrogate.")
    if agreement:
        sentences.append("No two methods clearly disagree on which features matter most.")
    summary = " ".join(sentences)
    yield Finding(status="pass", summary=summary)


def _unusable_surrogates(context: CheckContext, surrogates: Surrogates | None) -> Iterator[Finding]:
    """Yield a finding on unfaithful surrogates, unless the model itself is readable."""
    if surrogates is None:
        yield not_run("surrogate")
        return
    unusable = [fit for fit in surrogates.fits if not fit.usable]
    if unusable and not _is_readable_as_it_is(context):
        summary = " ".join(
            f"The {fit.kind} surrogate cannot stand in for the model: {fit.reason}."
            for fit in unusable
        )
        lowest_r2 = _lowest(fit.r2 for fit in unusable)
        limit = surrogates.min_fidelity
        readings = [
            Reading.of(f"The {fit.kind} surrogate", fit.r2, limit)
            for fit in unusable
            if math.isfinite(fit.r2)
        ]
        finding = _advisory_warning("surrogate", summary, lowest_r2, limit)
        yield finding.with_readings("R² against the model's predictions", readings)


def _is_readable_as_it_is(context: CheckContext) -> bool:
    """Return whether the report shows the model itself, as coefficients or as one whole tree."""
    if context.find(Coefficients):
        return True
    model_tree = context.find(ModelTree)
    return model_tree is not None and model_tree.tree.complete


def _disagreement(
    context: CheckContext, agreement: Agreement | None, limit: float
) -> Iterator[Finding]:
    """Yield a finding on the two rankings of the features that disagree most, if any do."""
    if agreement is None:
        yield not_run("agreement")
        return
    rankings = context.model.explanations.rankings()

    def disagrees(pair: MethodPair) -> bool:
        # Surrogates rank the features too, but their faithfulness has a test of its own.
        if not set(pair.methods) <= set(rankings):
            return False
        return pair.rank_correlation < limit and pair.top_overlap < _ENOUGH_TOP_OVERLAP

    disagreeing = [pair for pair in agreement.pairs if disagrees(pair)]
    if disagreeing:
        worst = min(disagreeing, key=lambda pair: pair.rank_correlation)
        methods = listing(rankings[method].title for method in worst.methods)
        summary = (
            f"The rankings of the features by {methods} disagree. Their rank correlation is "
            f"{number(worst.rank_correlation, 2)}, and should be at least {limit:g}."
        )
        finding = _advisory_warning("agreement", summary, worst.rank_correlation, limit)
        yield finding.with_chart("Rank correlation", methods)


def _lowest(values: Iterable[float]) -> float | None:
    """Return the lowest value that is not NaN, or None if there is none."""
    return min((value for value in values if not math.isnan(value)), default=None)


def _advisory_warning(kind: str, summary: str, value: float | None, limit: float) -> Finding:
    """Return a warning that leaves the verdict alone."""
    return Finding(
        status="warn", summary=summary, kind=kind, value=value, limit=limit, advisory=True
    )


_DESCRIPTION = Description(
    tests="This check says which of the report's explanations should not be relied on.",
    example="A small tree is fitted to mimic a boosted model, and reaches an R² of only 0.39. The "
    "rules of that *surrogate* do not describe the model.",
    rules=(
        "It **advises** if a surrogate is unusable.",
        "It **advises** if two rankings of the features have a rank correlation under "
        "{agreement:g} (`agreement`), and differ in their leading features.",
    ),
    fix="Read the model from its SHAP values and its effect curves instead.",
)
EXPLANATION = Check(
    name="explanation",
    title="Explanation",
    description=_DESCRIPTION,
    why="An explanation that does not match the model can mislead its reader.",
    judge=judge,
    limits=AgreementLimits,
    evidence="importance",
    evidence_by_kind={"surrogate": "surrogates"},
    advice={
        "surrogate": "Do not rely on that surrogate. Read the model from its SHAP values and "
        "its effect curves instead.",
        "agreement": "Do not rely on either ranking alone. Correlated features are the usual "
        "cause of a disagreement.",
    },
    in_periods=None,
)
