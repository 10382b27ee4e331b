"""Leakage: a feature, a formula or an id that gives the target away."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NO_KNOWN_INPUTS, NOT_MEASURED, Check, not_run
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import Remedy, RemedyCase, without
from xaudit.checks.screening import SCREENING, blocks
from xaudit.checks.screening.records import Screening
from xaudit.core.config.fields import Positive, Share
from xaudit.core.records import Estimate
from xaudit.core.wording import count, number, percent
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.explainers.permutation.compute import Permutation
from xaudit.metrics.catalog import metric_title

_ROWS_TO_CALL_PERFECT = 200
_ROWS_TO_DOUBT = 100  # In fewer rows, a strong feature is often flawless by luck.
_MOST_DROPPED_ALONE = 3


class LeakageLimits(Limits):
    leakage: Share = Field(0.8, description="Predictive power of one feature that warns.")
    leakage_fail: Share = Field(0.95, description="Predictive power of one feature that fails.")
    leakage_odds: Positive = Field(
        300,
        description="Times the usual odds of a class, in one level or in the gaps of a feature.",
    )
    perfect: Share = Field(0.999, description="ROC AUC or R² that is implausibly good.")
    id_importance: Share = Field(0.01, description="Rise in loss when an id is shuffled.")


def judge(context: CheckContext, limits: LeakageLimits) -> Iterator[Finding]:
    """Yield the leaks, and last the finding on the strongest single feature."""
    screening = context.find(Screening)
    if screening is None or not context.inputs:
        yield NO_KNOWN_INPUTS if screening else NOT_MEASURED
        return
    power = {name: value for name, value in screening.power.items() if name in context.inputs}
    # Each of these tests would only see again what the one before it has seen.
    leaks = (
        list(_exact_formula(context, screening, limits))
        or list(_strong_features(context, power, limits))
        or list(_giveaways(context, screening, limits))
        or list(_perfect_score(context, limits))
    )
    yield from leaks
    leaking = {name for leak in leaks if leak.kind != "giveaway" for name in leak.features}
    yield from _important_ids(context, limits, leaking)
    yield _strongest_feature(context, power, limits)


def _exact_formula(
    context: CheckContext, screening: Screening, limits: LeakageLimits
) -> Iterator[Finding]:
    """Yield a failure if the target follows from a linear formula of the model's inputs."""
    features = screening.formula
    if features and context.inputs.issuperset(features):
        names = context.named(features)
        yield Finding(
            status="fail",
            summary=f"The target follows exactly from a linear formula of {names}.",
            kind="formula",
            features=features,
            value=1.0,
            limit=limits.leakage_fail,
        )


def _strong_features(
    context: CheckContext, power: dict[str, Estimate], limits: LeakageLimits
) -> Iterator[Finding]:
    """Yield one finding for all the features that nearly predict the target on their own."""
    has_enough_rows = context.sample.rows >= _ROWS_TO_DOUBT
    strong = [
        name
        for name in sorted(power, key=lambda name: -power[name].value)
        if power[name].low > limits.leakage
        or (has_enough_rows and power[name].value > limits.leakage_fail)
    ]
    if not strong:
        return
    highest = power[strong[0]]
    bound = Bound(limits.leakage)
    if highest.value > limits.leakage_fail:
        bound = Bound(limits.leakage_fail, status="fail")
    summary = (
        f"{context.named(strong[:1])} alone nearly predicts the target: predictive power "
        f"{number(highest.value)}, limit {bound.limit:g}."
    )
    if len(strong) > 1:
        summary += f" Also over {limits.leakage:g}: {context.named(strong[1:])}."
    yield bound.judge(highest, summary, "feature", strong, context.sample.rows)


def _giveaways(
    context: CheckContext, screening: Screening, limits: LeakageLimits
) -> Iterator[Finding]:
    """Yield a warning for each input that sets apart rows which nearly all have one class."""
    for name, giveaway in screening.giveaways.items():
        if name not in context.inputs or giveaway.odds <= limits.leakage_odds:
            continue
        summary = (
            f"Where {context.named([name])} is {giveaway.text}, "
            f"{giveaway.rows - giveaway.others:,} of {count(giveaway.rows, 'row')} are "
            f"“{context.data.class_name(giveaway.label)}”: {giveaway.odds:,.0f} times the usual "
            f"odds, limit {limits.leakage_odds:g}."
        )
        yield Finding(
            status="warn",
            summary=summary,
            kind="giveaway",
            features=[name],
            value=giveaway.odds,
            limit=limits.leakage_odds,
        )


def _perfect_score(context: CheckContext, limits: LeakageLimits) -> Iterator[Finding]:
    """Yield a warning if the headline metric is too good to be true, on enough rows."""
    metric = context.data.rules.headline[0]
    score = context.sample.metrics.get(metric)
    test = context.data.parts["test"]
    if test.rows < _ROWS_TO_CALL_PERFECT or min(test.class_rows or [test.rows]) < MIN_ROWS:
        return
    if score and score.value >= limits.perfect:
        summary = (
            f"{metric_title(metric)} of {number(score.value, 4)} is implausibly perfect (limit "
            f"{limits.perfect:g})."
        )
        yield Finding(
            status="warn", summary=summary, kind="perfect", value=score.value, limit=limits.perfect
        )


def _important_ids(
    context: CheckContext, limits: LeakageLimits, leaking: set[str]
) -> Iterator[Finding]:
    """Yield a failure for each id that the model relies on, but for those in `leaking`."""
    permutation = context.find(Permutation)
    if permutation is None:
        yield not_run("id")
        return
    for name in context.data.id_like:
        if name in leaking or name not in permutation.single:
            continue
        loss_ratio = permutation.single[name].ratio
        if loss_ratio and loss_ratio.low - 1 > limits.id_importance:
            rise = loss_ratio.value - 1
            summary = (
                f"{context.named([name])} looks like an id or row counter, yet shuffling it raises "
                f"the loss by {percent(rise)} (limit {percent(limits.id_importance)})."
            )
            yield Finding(
                status="fail",
                summary=summary,
                kind="id",
                features=[name],
                value=rise,
                limit=limits.id_importance,
            )


def _strongest_feature(
    context: CheckContext, power: dict[str, Estimate], limits: LeakageLimits
) -> Finding:
    """Return what the check says if it has raised nothing."""
    name = max(power, key=lambda name: power[name].value)
    is_unclear = power[name].value > limits.leakage
    ending = ", with an interval that spans the limit." if is_unclear else "."
    summary = (
        f"The strongest single feature, {context.named([name])}, has predictive power "
        f"{number(power[name].value)}{ending}"
    )
    return Finding(
        status="too_little_data" if is_unclear else "pass",
        summary=summary,
        kind="feature",
        limit=limits.leakage,
    ).with_estimate(power[name])


def _remedies(_: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield the dropping of all the leaking features, and then of the first few one by one."""
    if finding.features:
        yield without(finding.features)
    if len(finding.features) > 1:
        for name in finding.features[:_MOST_DROPPED_ALONE]:
            yield without([name])


LEAKAGE = Check(
    name="leakage",
    title="Leakage",
    why="Information that will not be there in use makes every score too good.",
    judge=judge,
    limits=LeakageLimits,
    measurements=(SCREENING,),
    evidence="screening",
    remedies=_remedies,
    charted=("feature",),
    advice={
        "": "Ask the column's owner whether it is known when the decision is made. If it is not, "
        "list it under data.drop.",
        "perfect": "Look for features that are recorded after the outcome, or that add up to it.",
        "id": "List it under data.drop, or as data.id.",
    },
    section=ReportSection("screening", "Leakage, overlap and correlation", blocks),
    in_periods=None,
)
