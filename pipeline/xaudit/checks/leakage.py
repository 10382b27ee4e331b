"""The leakage check: an input that gives the target away, and will not be known in use.

It looks for these signs, each of which is one kind of finding:

- formula: the target follows exactly from a linear formula of some inputs.
- feature: one input has nearly perfect *predictive power*. That is the share of the naive model's
  squared error that the input removes on its own, from 0 for none to 1 for all.
- giveaway: one level of an input, or its missing values, nearly settles the class.
- perfect: the model's headline metric is too good to be true.
- id: the model relies on a column that looks like an id or a row counter.
- time: the rows have dates and were split at random, so the model has learnt from the future of its
  test rows, and would do much worse without that. `holdouts.py` measures this.

The first three are measured by the `screening` stage, on the data alone.
"""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks import holdouts
from xaudit.checks.base import NO_KNOWN_INPUTS, NOT_MEASURED, Check, not_run
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.remedies import Remedy, RemedyCase, without
from xaudit.checks.screening import SCREENING, blocks
from xaudit.checks.screening.records import Screening
from xaudit.core.config.fields import Positive, Share
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, number, percent
from xaudit.data.records import DataSummary
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.explainers.permutation.compute import Permutation
from xaudit.metrics.catalog import metric_title

# On fewer test rows than these, a sound model is often flawless by luck.
_FEWEST_ROWS_FOR_PERFECT_MODEL = 200
_IN_STEP = 0.95  # the least association of a counter of days with the date
_POWER_AXIS = "Predictive power (1 is perfect)"
_MOST_DROPPED_ALONE = 3  # Each feature that a remedy drops on its own costs a fit.


class LeakageLimits(holdouts.SplitLimits):
    """The leakage check's keys under `checks.limits`."""

    leakage: Share = Field(0.8, description="Predictive power of one feature that warns.")
    leakage_fail: Share = Field(0.95, description="Predictive power of one feature that fails.")
    leakage_odds: Positive = Field(
        300,
        description="How many times its usual odds a class may have in one level of a feature, or "
        "where the feature is missing.",
    )
    perfect: Share = Field(0.999, description="ROC AUC or R² that is implausibly good.")
    id_importance: Share = Field(
        0.01, description="Largest relative rise in the loss when an id is shuffled."
    )


def judge(context: CheckContext, limits: LeakageLimits) -> Iterator[Finding]:
    """Yield the leaks, and last a finding on the strongest feature, to show if there is none."""
    screening = context.find(Screening)
    if screening is None:
        yield NOT_MEASURED
        return
    inputs = context.inputs
    if not inputs:
        yield NO_KNOWN_INPUTS
        return
    power = {name: estimate for name, estimate in screening.power.items() if name in inputs}
    # The first test that finds a leak ends the search, as the later ones would report it again.
    leaks = (
        list(_exact_formula(context, screening, limits))
        or list(_strong_features(context, power, limits))
        or list(_giveaways(context, screening, limits))
        or list(_perfect_score(context, limits))
    )
    yield from leaks

    # A giveaway only warns, so the same column must still be able to fail as an id.
    already_reported: set[str] = set()
    for leak in leaks:
        if leak.kind != "giveaway":
            already_reported.update(leak.features)
    yield from _important_ids(context, limits, already_reported)
    yield from holdouts.judge_split_by_time(context, limits.split_loss)
    strongest = _strongest_feature(context, power, limits)
    if not strongest.raised:  # Otherwise this leak, or a surer sign of it, was yielded above.
        yield strongest


def _exact_formula(
    context: CheckContext, screening: Screening, limits: LeakageLimits
) -> Iterator[Finding]:
    """Yield a failure if the target follows from a linear formula of the model's inputs."""
    features = screening.formula
    if features and context.inputs.issuperset(features):
        names = context.listing_of(features)
        yield Finding(
            status="fail",
            summary=f"The target follows exactly from a linear formula of {names}.",
            kind="formula",
            features=features,
            value=1.0,  # An exact formula has perfect predictive power.
            limit=limits.leakage_fail,
        ).with_chart(_POWER_AXIS, names)


def _strong_features(
    context: CheckContext, power: dict[str, Estimate], limits: LeakageLimits
) -> Iterator[Finding]:
    """Yield one finding for all the features that nearly predict the target on their own.

    `power` has the predictive power of each of the model's inputs.
    """
    bound = Bound(limits.leakage, fails_at=limits.leakage_fail)
    strong = [name for name in power if bound.status_of(power[name]) in ("warn", "fail")]
    strong.sort(key=lambda name: -power[name].value)
    if not strong:
        return
    strongest, *others = strong
    summary = (
        f"{context.label_of(strongest)} alone nearly predicts the target. Its predictive power is "
        f"{interval(power[strongest])}, where 1 is perfect, and the limit is {limits.leakage:g}."
    )
    if others:
        summary += f" The same holds for {context.listing_of(others)}."
    readings = [
        Reading(subject=context.label_of(name), estimate=power[name], limit=limits.leakage)
        for name in strong
    ]
    finding = bound.judge(power[strongest], summary, "feature", strong)
    yield finding.with_readings(_POWER_AXIS, readings)


def _giveaways(
    context: CheckContext, screening: Screening, limits: LeakageLimits
) -> Iterator[Finding]:
    """Yield a warning for each input that sets apart rows which nearly all have one class."""
    for name, giveaway in screening.giveaways.items():
        if name not in context.inputs or giveaway.odds <= limits.leakage_odds:
            continue
        rows_of_the_class = giveaway.rows - giveaway.others
        condition = f"{context.label_of(name)} is {giveaway.text}"
        summary = (
            f"Where {condition}, {rows_of_the_class:,} of {count(giveaway.rows, 'row')} are "
            f"“{context.data.class_name(giveaway.label)}”. Those odds are {giveaway.odds:,.0f} "
            f"times the usual ones, and the limit is {limits.leakage_odds:g}."
        )
        bound = Bound(limits.leakage_odds, ideal=1)
        finding = bound.judge(giveaway.odds_with_interval, summary, "giveaway", [name])
        yield finding.with_chart("Odds, as a multiple of the usual ones", condition)


def _perfect_score(context: CheckContext, limits: LeakageLimits) -> Iterator[Finding]:
    """Yield a warning if the headline metric is too good to be true, on enough rows."""
    test = context.data.parts["test"]
    has_a_tiny_class = any(rows < MIN_ROWS for rows in test.class_rows)
    if test.rows < _FEWEST_ROWS_FOR_PERFECT_MODEL or has_a_tiny_class:
        return
    metric = context.data.rules.headline[0]
    score = context.sample.metrics.get(metric)
    if score and score.value >= limits.perfect:
        summary = (
            f"{metric_title(metric)} is {number(score.value, 4)}, which is too good to be "
            f"plausible. The limit is {limits.perfect:g}."
        )
        finding = Finding(status="warn", summary=summary, kind="perfect", limit=limits.perfect)
        yield finding.with_estimate(score).with_chart(metric_title(metric))


def _important_ids(
    context: CheckContext, limits: LeakageLimits, already_reported: set[str]
) -> Iterator[Finding]:
    """Yield a failure for each id that the model relies on, by its permutation importance."""
    permutation = context.find(Permutation)
    if permutation is None:
        yield not_run("id")
        return
    for name in context.data.id_like:
        if name in already_reported or name not in permutation.single:
            continue
        if _tells_the_time(context.data, name):  # The day is known when the decision is made.
            continue
        loss_ratio = permutation.single[name].ratio  # shuffled loss over intact loss
        if loss_ratio is None:
            continue
        rise = loss_ratio.transformed(lambda ratio: ratio - 1)
        effect = "Shuffling it does not raise the loss"
        if rise.value > 0:
            effect = f"Yet shuffling it raises the loss by {percent(rise.value)}"
        summary = (
            f"{context.label_of(name)} looks like an id or row counter. {effect}, and the limit "
            f"is {percent(limits.id_importance)}."
        )
        bound = Bound(
            limits.id_importance,
            ideal=0,
            fails_at=limits.id_importance,
            multiplicity_factor=context.multiplicity_factor(),
        )
        finding = bound.judge(rise, summary, "id", [name])
        finding = finding.with_percent_chart(
            "Rise in the loss when shuffled", context.label_of(name)
        )
        yield finding if finding.raised else finding.unlisted()


def _tells_the_time(data: DataSummary, name: str) -> bool:
    """Return whether a counter moves in step with the rows' time, or with a date among them."""
    in_step = [other for other, _ in data.correlated_with(name, _IN_STEP)]
    return name in data.calendar or any(data.features[other].kind == "date" for other in in_step)


def _strongest_feature(
    context: CheckContext, power: dict[str, Estimate], limits: LeakageLimits
) -> Finding:
    """Return the finding on the highest predictive power, which is listed if no leak is raised."""
    strongest = max(power, key=lambda name: power[name].value)
    summary = (
        f"The strongest single feature is {context.label_of(strongest)}. Its predictive power is "
        f"{interval(power[strongest])}, where 1 is perfect, and the limit is {limits.leakage:g}."
    )
    return Bound(limits.leakage).judge(power[strongest], summary, "feature")


def _remedies(_: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield a remedy that drops all the leaking features, and one for each of the first few."""
    if finding.kind == "time":  # That is a fault of the split, which no change of the model cures.
        return
    if finding.features:
        yield without(finding.features)
    if len(finding.features) > 1:
        for name in finding.features[:_MOST_DROPPED_ALONE]:
            yield without([name])


_DESCRIPTION = Description(
    tests="This check tests whether a feature gives the answer away.",
    example='A model of default takes the column "date of first reminder", which is filled in '
    "only after a payment is missed. It scores almost perfectly in the audit, and is "
    "useless for new applicants.",
    rules=(
        "It **warns** if one feature removes {leakage:.0%} of the squared error of always "
        "predicting the average (`leakage`), and **fails** at {leakage_fail:.0%} "
        "(`leakage_fail`). That share is the feature's *predictive power*.",
        "A total may be the sum of two columns. It **fails** if the target is a monotone "
        "function of a linear formula of the features.",
        "Nearly every row with a reminder may be a default. It **warns** if a class has "
        "{leakage_odds:g} times its usual odds in one level of a feature, or where that "
        "feature is missing (`leakage_odds`).",
        "It **warns** if ROC AUC or R² reaches {perfect:g} (`perfect`).",
        "A file may be sorted by outcome, so that the row number predicts it. It **fails** if "
        "an id was kept as a feature, and shuffling it raises the loss by {id_importance:.0%} "
        "(`id_importance`). A counter of days is not an id, since the day is known in use.",
        "A model may learn from June and be tested on May. It **warns** if rows with dates "
        "were split at random, and a split by time would take {split_loss:.0%} of the model's "
        "Gini (`split_loss`). For a regression, that is the share of its error that the "
        "random split hides.",
    ),
    fix="Ask whether the column is known when the decision is made. If it is not, list it "
    "under `data.drop`. Split dated rows by time.",
    details=(
        "For the predictive power, a numeric target is replaced by its ranks and classes are "
        "weighted equally, so that skew does not hide a leak.",
        "To measure a split, the model is refitted twice on equally many train and validation "
        "rows. Both fits score the same rows from the latest quarter of the dates, and only "
        "one may learn from the other rows of those dates.",
    ),
)
LEAKAGE = Check(
    name="leakage",
    title="Leakage",
    description=_DESCRIPTION,
    why="Information that will not be available in use makes the model look better than it is.",
    judge=judge,
    limits=LeakageLimits,
    measurements=(SCREENING, holdouts.HOLDOUTS),
    evidence="screening",
    remedies=_remedies,
    charted=("feature",),
    advice={
        "": "Ask the data's owner whether the values of {features} are known when "
        "the decision is made. If not, have the model refitted without them, by "
        "listing them under `data.drop`.",
        "perfect": "Ask whether any feature is recorded after the outcome, or whether "
        "several add up to it.",
        "id": "Have the model refitted without {features}. In the config, list it under "
        "`data.drop`, or name it as `data.id`.",
    },
    section=ReportSection("screening", "Leakage, overlap and correlation", blocks),
    in_periods=None,
)
