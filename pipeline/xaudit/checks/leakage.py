"""Leakage: a feature, a formula or an id that gives the target away."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import ReportSection
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found, not_run
from xaudit.checks.bounds import Bound, ends
from xaudit.checks.remedies import Case, Remedy, without
from xaudit.checks.screening import SCREENING, blocks
from xaudit.checks.screening.records import Screening
from xaudit.config.fields import Positive, Share
from xaudit.data.bins import MIN_ROWS
from xaudit.explainers.permutation.compute import Permutation
from xaudit.metrics.catalog import metric_title
from xaudit.records import Estimate
from xaudit.schema.config import Limits
from xaudit.schema.findings import CheckStatus, Finding
from xaudit.wording import count, number, percent

_ROWS_TO_CALL_PERFECT = 200
_ROWS_TO_DOUBT = 100  # in fewer, a strong feature is often flawless by luck


class LeakageLimits(Limits):
    leakage: Share = Field(0.8, description="Predictive power of one feature that warns.")
    leakage_fail: Share = Field(0.95, description="Predictive power of one feature that fails.")
    leakage_odds: Positive = Field(
        300,
        description="Times the usual odds of a class, in one level or in the gaps of a feature.",
    )
    perfect: Share = Field(0.999, description="ROC AUC or R² that is implausibly good.")
    id_importance: Share = Field(0.01, description="Rise in loss when an id is shuffled.")


def judge(c: Context, limits: LeakageLimits) -> Iterator[Draft]:
    if (screening := c.find(Screening)) is None:
        yield NOT_MEASURED
        return
    if not c.inputs:
        yield found("not_applicable", "The inputs behind a column of scores are not known.")
        return
    power = {name: value for name, value in screening.power.items() if name in c.inputs}
    # Each of these tests would see what the one before it has seen.
    leaks = list(_formula(c, screening, limits)) or list(_strong(c, power, limits))
    named = {name for leak in leaks for name in leak["features"]}
    leaks += _giveaways(c, screening, limits, named)
    yield from leaks or _perfect(c, limits)
    shuffled = c.find(Permutation)
    yield from [not_run("id")] * (not shuffled)
    for name in c.data.id_like:
        ratio = shuffled.single[name].ratio if shuffled and name in shuffled.single else None
        if ratio and ratio.low - 1 > limits.id_importance and name not in named:
            summary = (
                f"{c.named([name])} looks like an id or row counter, yet shuffling it raises the "
                f"loss by {percent(ratio.value - 1)} (limit {percent(limits.id_importance)})."
            )
            yield found("fail", summary, "id", [name], ratio.value - 1, limits.id_importance)
    top = max(power, key=lambda name: power[name].value)
    summary = (
        f"The strongest single feature, {c.named([top])}, has predictive power "
        f"{number(power[top].value)}"
    )
    status: CheckStatus = "too_little_data" if power[top].value > limits.leakage else "pass"
    summary += ", with an interval that spans the limit." if status != "pass" else "."
    yield found(status, summary, "feature", limit=limits.leakage) | ends(power[top])


def _formula(c: Context, screening: Screening, limits: LeakageLimits) -> Iterator[Draft]:
    if (formula := screening.formula) and c.inputs.issuperset(formula):
        summary = f"The target follows exactly from a linear formula of {c.named(formula)}."
        yield found("fail", summary, "formula", formula, 1.0, limits.leakage_fail)


def _strong(c: Context, power: dict[str, Estimate], limits: LeakageLimits) -> Iterator[Draft]:
    failing = Bound(limits.leakage_fail, 1, "fail")
    doubts = c.tested_rows >= _ROWS_TO_DOUBT
    strong = [
        name
        for name in sorted(power, key=lambda name: -power[name].value)
        if power[name].low > limits.leakage or (doubts and power[name].value > failing.limit)
    ]
    if strong:
        best = power[strong[0]]
        bound = failing if best.value > failing.limit else Bound(limits.leakage)
        summary = (
            f"{c.named(strong[:1])} alone nearly predicts the target: predictive power "
            f"{number(best.value)}, limit {bound.limit:g}."
        ) + f" Also over {limits.leakage:g}: {c.named(strong[1:])}." * (len(strong) > 1)
        yield bound.judge(best, summary, "feature", strong, c.tested_rows)


def _giveaways(
    c: Context, screening: Screening, limits: LeakageLimits, named: set[str]
) -> Iterator[Draft]:
    if named:  # beside a feature that settles nearly every row, these add nothing
        return
    for name, one in screening.giveaways.items():
        if name in c.inputs and one.odds > limits.leakage_odds:
            summary = (
                f"Where {c.named([name])} is {one.text}, {one.rows - one.others:,} of "
                f"{count(one.rows, 'row')} are “{c.data.class_name(one.label)}”: "
                f"{one.odds:,.0f} times the usual odds, limit {limits.leakage_odds:g}."
            )
            yield found("warn", summary, "giveaway", [name], one.odds, limits.leakage_odds)


def _perfect(c: Context, limits: LeakageLimits) -> Iterator[Draft]:
    metric, test = c.data.rules.headline[0], c.data.parts["test"]
    enough = test.rows >= _ROWS_TO_CALL_PERFECT and min(test.class_rows or [test.rows]) >= MIN_ROWS
    if (score := c.model.metrics.get(metric)) and enough and score.value >= limits.perfect:
        summary = (
            f"{metric_title(metric)} of {number(score.value, 4)} is implausibly perfect (limit "
            f"{limits.perfect:g})."
        )
        yield found("warn", summary, "perfect", (), score.value, limits.perfect)


def _remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    names = finding.features
    yield from (
        without(some) for some in [names, *([one] for one in names[:3] if names[1:])] if some
    )


LEAKAGE = Check(
    "leakage",
    "Leakage",
    "Information that will not be there in use makes every score too good.",
    judge,
    LeakageLimits,
    (SCREENING,),
    "screening",
    remedies=_remedies,
    charted=("feature",),
    advice={
        "": "Ask the column's owner whether it is known when the decision is made. If it is not, "
        "list it under data.drop.",
        "perfect": "Look for features that are recorded after the outcome, or that add up to it.",
        "id": "List it under data.drop, or as data.id.",
    },
    section=ReportSection("screening", "Leakage, overlap and correlation", blocks),
)
