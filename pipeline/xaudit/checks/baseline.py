"""The baseline check: whether the model is worth its complexity. It has three kinds of test.

- naive: the model must beat the *naive model*, which always predicts the training average.
- forecast: it should beat the user's own naive forecast, if `checks.naive` names its column.
- simpler: it should beat each simpler model of the same run. A linear model is simpler than a
  single tree, and that is simpler than anything else. Losing warns, and a tie gives an advisory
  warning, which does not count towards the verdict. A model that fails is no alternative, and is
  left out.
"""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, not_run
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.forecast import FORECAST, Forecast, NaiveForecast, problems
from xaudit.checks.remedies import Remedy, RemedyCase, regularisations
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.metrics.catalog import metric_phrase, metric_title
from xaudit.metrics.performance import paired_difference, skill_metric
from xaudit.metrics.records import ByMetric, Performance
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.models.fits import AuditedFit
from xaudit.models.records import ModelCard


class BaselineLimits(Limits):
    """The baseline check's keys under `checks.limits`."""

    baseline: Positive = Field(0.1, description="Least relative gain over the naive model.")
    baseline_gini: Positive = Field(
        0.05, description="Least Gini, which takes the place of `baseline` for counts and amounts."
    )


class Challenge(ByMetric):
    """This model against each simpler one, on the test set and by the selection's metric."""

    # By the simpler model's name, from the simplest: this model's score minus that model's.
    differences: dict[str, Estimate]


def _arguments(planning: PlanningContext) -> tuple | None:
    """Return the arguments of `_measure_challenge`, or None if no simpler model can be compared."""
    assert planning.model.fit is not None
    card = planning.model.fit.card
    metric = planning.metric

    def can_be_scored(model_card: ModelCard) -> bool:
        metric_takes_any_score = metric is not None and not metric.of_probabilities
        return metric_takes_any_score or model_card.probabilities

    if not can_be_scored(card):
        return None
    simpler = []
    for name, rival in planning.rivals.items():
        rival_card = rival.fitted.fit.card
        if rival_card.complexity < card.complexity and can_be_scored(rival_card):
            simpler.append((name, rival))
    if not simpler:
        return None
    simpler.sort(key=lambda entry: entry[1].fitted.fit.card.complexity)
    return metric, planning.setup.resamples, simpler


def _measure_challenge(
    subject: ModelUnderAudit, metric: Metric, resamples: int, simpler: list[tuple[str, AuditedFit]]
) -> Challenge:
    """Return the difference to each simpler model, by a paired bootstrap of the test set."""
    test = subject.test
    scorer = Scorer(test.y, subject.predictions, subject.threshold)
    differences = {}
    for name, rival in simpler:
        rival_scorer = Scorer(test.y, rival.fitted.predictions, rival.threshold)
        differences[name] = paired_difference(
            metric, scorer, rival_scorer, test, resamples, subject.seed
        )
    return Challenge.by(metric, differences=differences)


def judge(context: CheckContext, limits: BaselineLimits) -> Iterator[Finding]:
    """Yield the finding against the naive model, and the one against the simpler models."""
    performance = context.find(Performance)
    if performance is None:
        yield NOT_MEASURED
        return
    naive = _against_naive(context, performance, limits)
    simpler = not_run("simpler")
    if challenge := context.find(Challenge):
        simpler = _against_simpler(context, challenge)

    # If the model does not even beat the average, how it fares against simpler ones adds nothing.
    # Conversely, a pass against the average needs no line beside a warning about a simpler model.
    if not simpler.raised or naive.status == "fail":
        simpler = simpler.unlisted()
    elif naive.status == "pass":
        naive = naive.unlisted()
    if forecast := context.find(Forecast):
        yield _against_forecast(context, forecast, limits.baseline)
        if naive.status == "pass":  # Beating the average means little where a forecast is at hand.
            naive = naive.unlisted()
    yield naive
    yield simpler


def _against_forecast(context: CheckContext, forecast: Forecast, limit: float) -> Finding:
    """Return the finding on the user's forecast. It fails only if the model is clearly worse."""
    label = context.label_of(forecast.column)
    summary = (
        f"{metric_title(forecast.metric)} is {number(forecast.model)} for the model, and "
        f"{number(forecast.forecast)} for the forecast {label}. "
        f"{_gain_in_words(forecast.gain.value, limit)}"
    )
    bound = Bound(limit, direction=-1, fails_at=0, is_required=True)
    finding = bound.judge(forecast.gain, summary, "forecast")
    finding = finding.with_percent_chart(f"Gain over {label}")
    return finding.model_copy(update={"listed": "always"})


def _gain_in_words(gain: float, limit: float) -> str:
    """Return a sentence on how much better the model is than another, and how much it must be."""
    required = f"it must be at least {percent(limit)} better"
    if gain <= 0:
        return f"The model is {'worse' if gain else 'no better'}, and {required}."
    return f"The model is {_beside_limit(gain, limit)} better, and {required}."


def _beside_limit(gain: float, limit: float) -> str:
    """Return a gain as a percentage. One that only rounds to its limit is "just under" that."""
    amount = percent(gain)
    return f"just under {amount}" if amount == percent(limit) and gain < limit else amount


def _against_naive(
    context: CheckContext, performance: Performance, limits: BaselineLimits
) -> Finding:
    """Return the finding on the model's skill, which is its relative gain over the naive model.

    The error of counts and amounts is nearly all chance, which no model removes. Their skill is
    therefore the Gini coefficient, which has a limit of its own.
    """
    skill = performance.skill
    limit = limits.baseline_gini if context.data.amounts else limits.baseline
    bound = Bound(limit, direction=-1, fails_at=limit, is_required=True)
    if context.data.amounts:
        summary = (
            f"Gini is {interval(skill)}, where predicting the same rate for every row gives 0. It "
            f"must be at least {limit:g}."
        )
        return bound.judge(skill, summary, "naive").with_chart("Gini")
    metric = skill_metric(context.data)
    gain = _gain_in_words(skill.value, limit)
    if metric == "roc_auc" and skill.value > 0:
        gain = (
            f"That is {_beside_limit(skill.value, limit)} of the way to a perfect 1, and at least "
            f"{percent(limit)} is required."
        )
    summary = (
        f"{metric_title(metric)} is {number(performance.metrics[metric].value)}, where always "
        f"predicting the training average gives {number(performance.baseline[metric].value)}. "
        f"{gain}"
    )
    return bound.judge(skill, summary, "naive").with_percent_chart("Gain over the training average")


def _against_simpler(context: CheckContext, challenge: Challenge) -> Finding:
    """Return the finding on the simpler model that wins most surely, or the simplest that ties."""
    # These are the ends of the interval of this model's lead, which is positive where it is better.
    # The `gain` is 1 if a higher score is better, and -1 if a lower one is.
    least_lead = {}
    most_lead = {}
    for name, difference in challenge.differences.items():
        if name in context.failed_models:
            continue
        ends = [challenge.gain * difference.low, challenge.gain * difference.high]
        least_lead[name] = min(ends)
        most_lead[name] = max(ends)
    unbeaten = [name for name, lead in least_lead.items() if lead <= 0]
    if not unbeaten:
        summary = "The model is clearly better than every simpler model."
        if len(least_lead) < len(challenge.differences):
            summary = "Every simpler model fails a check, or is clearly worse."
        return Finding(status="pass", summary=summary, kind="simpler")

    strongest = min(most_lead, key=lambda name: most_lead[name])
    if most_lead[strongest] < 0:
        rival = strongest
        comparison = "worse"
    else:
        rival = unbeaten[0]
        comparison = "not clearly better"
    difference = challenge.differences[rival]
    summary = (
        f"The model is {comparison} than the simpler model “{rival}”. Its "
        f"{metric_phrase(challenge.metric)} minus that of “{rival}” is {interval(difference)}."
    )
    factor = context.multiplicity_factor()
    no_worse = Bound(0, direction=-challenge.gain, ideal=0, multiplicity_factor=factor)
    finding = no_worse.judge(difference, summary, "simpler").with_chart(
        f"Difference in {metric_phrase(challenge.metric)}", f"This model minus {rival}"
    )
    if finding.raised:
        return finding
    # Neither model clearly wins, so it is a tie.
    tie = {"status": "warn", "summary": summary, "inconclusive": False, "advisory": True}
    return finding.model_copy(update=tie)


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield a switch to each simpler model, and against the naive model, regularisation too."""
    for name, keys in case.simpler.items():
        yield Remedy(f"Use the simpler model “{name}”", keys)
    if finding.kind == "naive":  # A model that has learnt noise can be worse than the average.
        yield from regularisations(case)


_MEASUREMENT = Analysis(
    name="challenge",
    record=Challenge,
    compute=_measure_challenge,
    arguments=_arguments,
    compares_models=True,
    on_all_rows="labelled",
)
_DESCRIPTION = Description(
    tests="This check tests whether the model earns its complexity. A linear model is simpler "
    "than a single tree, which is simpler than anything else.",
    example="Boosted trees have a ROC AUC of 0.83, and a logistic regression in the same run has "
    "0.84. The simpler model would do.",
    rules=(
        "It **fails** if the model is less than {baseline:.0%} better than always predicting "
        "the average (`baseline`). For counts and amounts, it fails if Gini is under "
        "{baseline_gini:g} (`baseline_gini`).",
        "It **warns** if a simpler model of the same run is better, or is not clearly worse. "
        "A tie is advisory. A simpler model that fails is no alternative, and is passed over.",
        "You may have a forecast already, such as last year's figure or a bureau's score. "
        "Name its column under `checks.naive`, and it is not used as a feature. The check "
        "**warns** if the model is less than {baseline:.0%} better than that forecast, and "
        "**fails** if it is clearly worse.",
    ),
    fix="Check that the targets are on the right rows, or use the simpler model.",
)
BASELINE = Check(
    name="baseline",
    title="Baseline",
    description=_DESCRIPTION,
    why="A model adds risk and upkeep, so it has to do better than a simpler alternative.",
    judge=judge,
    limits=BaselineLimits,
    measurements=(_MEASUREMENT, FORECAST),
    settings=NaiveForecast,
    problems=problems,
    on_all_rows=Performance,
    evidence="selection",
    remedies=_remedies,
    advice={
        "naive": "Ask the developer to check that each outcome belongs to its row, and "
        "then to look for better features.",
        "forecast": "Consider using the forecast instead, or have it given to the model as "
        "a feature to improve on.",
        "simpler": "Consider using the simpler model instead. To have it picked in a tie, "
        "set `selection.prefer: simplest`.",
    },
    causes=("data_quality.target_marker", "drift", "overfit"),
    in_periods=None,
)
