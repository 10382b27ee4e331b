"""Leakage: a feature, a formula or an id that gives the target away."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.screening import SCREENING, blocks
from xaudit.checks.screening.records import Screening
from xaudit.config.fields import Share
from xaudit.explainers.permutation.compute import Permutation
from xaudit.metrics.catalog import metric_title
from xaudit.schema.config import Limits
from xaudit.wording import number, percent

_ROWS_TO_CALL_PERFECT = 200


class LeakageLimits(Limits):
    leakage: Share = Field(0.8, description="Predictive power of one feature that warns.")
    leakage_fail: Share = Field(0.95, description="Predictive power of one feature that fails.")
    perfect: Share = Field(0.999, description="ROC AUC or R² that is implausibly good.")
    id_importance: Share = Field(0.01, description="Rise in loss when an id is shuffled.")


def judge(c: Context, limits: LeakageLimits) -> Iterator[Draft]:
    if (screening := c.find(Screening)) is None:
        yield NOT_MEASURED
        return
    if not c.inputs:
        yield found("not_applicable", "The inputs behind a column of scores are not known.")
        return
    formula = screening.formula
    power = {name: value for name, value in screening.power.items() if name in c.inputs}
    strong = sorted(
        (n for n in power if power[n].low > limits.leakage), key=lambda n: -power[n].value
    )
    if is_formula := bool(formula) and c.inputs.issuperset(formula):
        summary = f"The target is an exact linear formula of {c.named(formula)}."
        yield found("fail", summary, "formula", formula, 1.0, limits.leakage_fail)
    elif strong:
        best = power[strong[0]]
        fails = max(power[name].low for name in strong) > limits.leakage_fail
        limit = limits.leakage_fail if fails else limits.leakage
        summary = (
            f"{c.named(strong[:1])} alone nearly predicts the target: predictive power "
            f"{number(best.value)}, limit {limit:g}."
        ) + f" Also over {limits.leakage:g}: {c.named(strong[1:])}." * (len(strong) > 1)
        yield found("fail" if fails else "warn", summary, "feature", strong, best.value, limit)
    metric = c.data.rules.headline[0]
    score = c.model.metrics.get(metric)
    enough = c.data.parts["test"].rows >= _ROWS_TO_CALL_PERFECT
    if score and enough and score.low >= limits.perfect and not (strong or is_formula):
        summary = (
            f"{metric_title(metric)} of {number(score.value, 4)} is implausibly perfect (limit "
            f"{limits.perfect:g})."
        )
        yield found("warn", summary, "perfect", (), score.value, limits.perfect)
    shuffled = c.find(Permutation)
    for name in c.data.id_like:
        ratio = shuffled.single[name].ratio if shuffled and name in shuffled.single else None
        if ratio and ratio.low - 1 > limits.id_importance and name not in strong:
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
    if power[top].value > limits.leakage:
        yield found("too_little_data", f"{summary}, with an interval that spans the limit.")
    yield found("pass", f"{summary}.", value=power[top].value, limit=limits.leakage)


LEAKAGE = Check(
    "leakage",
    "Leakage",
    "Information that will not be there in use makes every score too good.",
    judge,
    LeakageLimits,
    (SCREENING,),
    "screening",
    shown=("Leakage, overlap and correlation", blocks),
)
