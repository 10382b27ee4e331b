"""Baseline: whether the model beats the training average, and the simpler models."""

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
from xaudit.checks.remedies import Remedy, RemedyCase, restraints
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, percent
from xaudit.metrics.catalog import metric_phrase
from xaudit.metrics.performance import paired_difference, skill_metric
from xaudit.metrics.records import ByMetric, Performance
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.models.fits import AuditedFit


class BaselineLimits(Limits):
    baseline: Positive = Field(0.1, description="Least relative gain over the naive model.")
    baseline_gini: Positive = Field(0.05, description="In its place, for counts and amounts.")


class Challenge(ByMetric):
    """This model's score minus each simpler one's, on the external test."""

    differences: dict[str, Estimate]


def _simpler_rivals(situation: PlanningContext) -> tuple | None:
    """Return the arguments of `_challenge`, or None if no simpler model can be compared."""
    assert situation.model.fit is not None
    card = situation.model.fit.card
    takes_any_score = situation.metric and not situation.metric.of_probabilities
    if not (takes_any_score or card.probabilities):
        return None
    cards = {name: rival.fitted.fit.card for name, rival in situation.rivals.items()}
    simpler = [
        (name, situation.rivals[name])
        for name in sorted(cards, key=lambda name: cards[name].complexity)
        if cards[name].complexity < card.complexity
        and (takes_any_score or cards[name].probabilities)
    ]
    return (situation.metric, situation.setup.resamples, simpler) if simpler else None


def _challenge(
    subject: ModelUnderAudit, metric: Metric, resamples: int, simpler: list[tuple[str, AuditedFit]]
) -> Challenge:
    """Return the paired difference to each simpler model, with the simplest first."""
    test = subject.test
    ours = Scorer(test.y, subject.predictions, subject.threshold)
    differences = {}
    for name, rival in simpler:
        theirs = Scorer(test.y, rival.fitted.predictions, rival.threshold)
        differences[name] = paired_difference(metric, ours, theirs, test, resamples, subject.seed)
    return Challenge.by(metric, differences=differences)


def judge(context: CheckContext, limits: BaselineLimits) -> Iterator[Finding]:
    """Yield the findings against the naive model and the simpler ones, and list what matters."""
    performance = context.find(Performance)
    if performance is None:
        yield NOT_MEASURED
        return
    naive = _against_naive(context, performance.skill, limits)
    simpler = not_run("simpler")
    if challenge := context.find(Challenge):
        simpler = _against_simpler(challenge, context.multiplicity_factor())
    if simpler.raised and naive.status != "fail":
        yield naive.unlisted() if naive.status == "pass" else naive
        yield simpler
    else:
        yield naive
        yield simpler.unlisted()


def _against_naive(context: CheckContext, skill: Estimate, limits: BaselineLimits) -> Finding:
    """Return the finding on the model's gain over always predicting the training average."""
    if context.data.amounts:  # Their deviance is nearly all chance, which no model takes away.
        limit = limits.baseline_gini
        summary = f"Gini is {interval(skill)}, where one rate for all has 0; it must be {limit:g}."
    else:
        limit = limits.baseline
        comparison = "better" if skill.value >= 0 else "worse"
        summary = (
            f"In {metric_phrase(skill_metric(context.data))}, the model is "
            f"{percent(abs(skill.value))} {comparison} than always predicting the training "
            f"average; it must be {percent(limit)} better."
        )
    bound = Bound(limit, direction=-1, status="fail")
    return bound.judge(skill, summary, "naive", rows=context.sample.rows)


def _against_simpler(challenge: Challenge, multiplicity_factor: float) -> Finding:
    """Return the finding on the model that beats it most surely, or the simplest that ties."""
    least_lead = {}
    most_lead = {}
    for name, difference in challenge.differences.items():
        ends = [challenge.gain * difference.low, challenge.gain * difference.high]
        least_lead[name] = min(ends)
        most_lead[name] = max(ends)
    strongest = min(most_lead, key=lambda name: most_lead[name])
    unbeaten = [name for name, lead in least_lead.items() if lead <= 0]
    if not unbeaten:
        summary = "It is clearly better than every simpler model."
        return Finding(status="pass", summary=summary, kind="simpler")
    is_worse = most_lead[strongest] < 0
    rival = strongest if is_worse else unbeaten[0]
    difference = challenge.differences[rival]
    summary = (
        f"It is {'worse' if is_worse else 'not clearly better'} than the simpler model “{rival}”: "
        f"the difference in {metric_phrase(challenge.metric)} is {interval(difference)}."
    )
    bound = Bound(0, -challenge.gain, ideal=0, multiplicity_factor=multiplicity_factor)
    finding = bound.judge(difference, summary, "simpler")
    return finding.with_status("warn").as_advisory(not finding.raised)


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield each simpler model, and restraints for a model that loses to the average."""
    for name, keys in case.simpler.items():
        yield Remedy(f"Use the simpler model “{name}”", keys)
    if finding.kind == "naive":  # A model that has learnt noise can be worse than the average.
        yield from restraints(case)


BASELINE = Check(
    name="baseline",
    title="Baseline",
    why="Complexity has to earn its risk.",
    judge=judge,
    limits=BaselineLimits,
    measurements=(
        Analysis("challenge", Challenge, _challenge, _simpler_rivals, compares_models=True),
    ),
    evidence="selection",
    remedies=_remedies,
    advice={
        "naive": "Check that the targets are on the right rows, then look for better features.",
        "simpler": "Use the simpler model; `selection.prefer: simplest` picks it in a tie.",
    },
    causes=("data_quality.target_marker", "drift", "overfit"),
    in_periods=None,
)
