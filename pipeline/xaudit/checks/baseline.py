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
from xaudit.checks.forecast import FORECAST, Forecast, NaiveForecast, problems
from xaudit.checks.remedies import Remedy, RemedyCase, regularisations
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.metrics.catalog import metric_phrase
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
    """This model against each simpler one, on the external test and by the selection's metric."""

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
    """Return the difference to each simpler model, by a paired bootstrap of the external test."""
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
    naive = _against_naive(context, performance.skill, limits)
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
    gain = forecast.gain.value
    summary = (
        f"In {metric_phrase(forecast.metric)}, the model has {number(forecast.model)} and the "
        f"forecast {context.label_of(forecast.column)} {number(forecast.forecast)}: it is "
        f"{percent(abs(gain))} {'better' if gain >= 0 else 'worse'}, and must be {percent(limit)} "
        "better."
    )
    bound = Bound(limit, direction=-1, fails_at=0, is_required=True)
    return bound.judge(forecast.gain, summary, "forecast").model_copy(update={"listed": "always"})


def _against_naive(context: CheckContext, skill: Estimate, limits: BaselineLimits) -> Finding:
    """Return the finding on `skill`, the share of the naive model's error that the model removes.

    The error of counts and amounts is nearly all chance, which no model removes. Their `skill` is
    therefore the Gini coefficient, which has a limit of its own.
    """
    if context.data.amounts:
        limit = limits.baseline_gini
        summary = f"Gini is {interval(skill)}, where one rate for all has 0; it must be {limit:g}."
    else:
        limit = limits.baseline
        comparison = "better" if skill.value >= 0 else "worse"
        amount = percent(abs(skill.value))
        if amount == percent(limit) and 0 <= skill.value < limit:
            amount = f"just under {amount}"
        summary = (
            f"In {metric_phrase(skill_metric(context.data))}, the model is "
            f"{amount} {comparison} than always predicting the training "
            f"average; it must be {percent(limit)} better."
        )
    bound = Bound(limit, direction=-1, fails_at=limit, is_required=True)
    return bound.judge(skill, summary, "naive")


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
        summary = "It is clearly better than every simpler model."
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
        f"It is {comparison} than the simpler model “{rival}”: the difference in "
        f"{metric_phrase(challenge.metric)} is {interval(difference)}."
    )
    factor = context.multiplicity_factor()
    no_worse = Bound(0, direction=-challenge.gain, ideal=0, multiplicity_factor=factor)
    finding = no_worse.judge(difference, summary, "simpler")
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
BASELINE = Check(
    name="baseline",
    title="Baseline",
    why="Complexity has to earn its risk.",
    judge=judge,
    limits=BaselineLimits,
    measurements=(_MEASUREMENT, FORECAST),
    settings=NaiveForecast,
    problems=problems,
    on_all_rows=Performance,
    evidence="selection",
    remedies=_remedies,
    advice={
        "naive": "Check that the targets are on the right rows, then look for better features.",
        "forecast": "Use the forecast, or give it to the model as a feature to improve on.",
        "simpler": "Use the simpler model; `selection.prefer: simplest` picks it in a tie.",
    },
    causes=("data_quality.target_marker", "drift", "overfit"),
    in_periods=None,
)
