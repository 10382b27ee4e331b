"""Baseline: whether the model beats the training average, and the simpler models."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import Subject
from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found, not_run, unlisted
from xaudit.checks.bounds import Bound
from xaudit.checks.remedies import Case, Remedy, restraints
from xaudit.config.fields import Positive
from xaudit.metrics.catalog import metric_phrase
from xaudit.metrics.performance import paired_difference, skill_metric
from xaudit.metrics.records import ByMetric
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.models.fits import Audited
from xaudit.records import Estimate
from xaudit.schema.config import Limits
from xaudit.schema.findings import Finding
from xaudit.wording import interval, percent


class BaselineLimits(Limits):
    baseline: Positive = Field(0.1, description="Least relative gain over the naive model.")
    baseline_gini: Positive = Field(0.05, description="In its place, for counts and amounts.")


class Challenge(ByMetric):
    """This model's score minus each simpler one's, on the external test."""

    differences: dict[str, Estimate]


def _simpler(s: Situation) -> tuple | None:
    assert s.model.fit is not None
    cards = {name: rival.fitted.fit.card for name, rival in s.rivals.items()}
    fair = s.metric and not s.metric.of_probabilities
    if not (fair or s.model.fit.card.probabilities):
        return None
    complexity = {
        name: card.complexity for name, card in cards.items() if fair or card.probabilities
    }
    names = sorted(complexity, key=complexity.__getitem__)
    simpler = [
        (name, s.rivals[name]) for name in names if complexity[name] < s.model.fit.card.complexity
    ]
    return (s.metric, s.setup.resamples, simpler) if simpler else None


def _challenge(
    subject: Subject, metric: Metric, resamples: int, simpler: list[tuple[str, Audited]]
) -> Challenge:
    test, differences = subject.test, {}
    own = Scorer(test.y, subject.predictions, subject.threshold)
    for name, rival in simpler:
        other = Scorer(test.y, rival.fitted.predictions, rival.threshold)
        differences[name] = paired_difference(metric, own, other, test, resamples, subject.seed)
    return Challenge.by(metric, differences=differences)


def judge(c: Context, limits: BaselineLimits) -> Iterator[Draft]:
    if c.model.performance is None:
        yield NOT_MEASURED
        return
    skill, limit = c.model.performance.skill, limits.baseline
    summary = (
        f"In {metric_phrase(skill_metric(c.data))}, the model is "
        f"{percent(abs(skill.value))} {'better' if skill.value >= 0 else 'worse'} "
        f"than always predicting the training average; it must be {percent(limit)} better."
    )
    if c.data.amounts:  # their deviance is nearly all chance, which no model takes away
        limit = limits.baseline_gini
        summary = f"Gini is {interval(skill)}, where one rate for all has 0; it must be {limit:g}."
    draft = Bound(limit, -1, "fail").judge(skill, summary, "naive", (), c.tested_rows)
    challenge = c.find(Challenge)
    rivalry = _against_simpler(challenge, c.stretch()) if challenge else not_run("simpler")
    if rivalry["status"] == "warn" and draft["status"] != "fail":
        yield from [unlisted(draft) if draft["status"] == "pass" else draft, rivalry]
    else:
        yield from [draft, unlisted(rivalry)]


def _against_simpler(challenge: Challenge, stretch: float) -> Draft:
    """The model that beats it most surely, or else the simplest that it does not beat."""
    leads = {
        name: sorted(challenge.gain * end for end in (difference.low, difference.high))
        for name, difference in challenge.differences.items()
    }
    name = min(leads, key=lambda name: leads[name][1])
    if not (worse := leads[name][1] < 0):
        name = next((name for name in leads if leads[name][0] <= 0), "")
    if not name:
        return found("pass", "It is clearly better than every simpler model.", "simpler")
    difference = challenge.differences[name]
    summary = (
        f"It is {'worse' if worse else 'not clearly better'} than the simpler model “{name}”: the "
        f"difference in {metric_phrase(challenge.metric)} is {interval(difference)}."
    )
    behind = Bound(0, -challenge.gain, ideal=0, stretch=stretch).judge(
        difference, summary, "simpler"
    )
    return behind | {"status": "warn", "advisory": behind["status"] != "warn"}


def _remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    for name, keys in case.simpler.items():
        yield Remedy(f"Use the simpler model “{name}”", keys)
    if finding.kind == "naive":  # a model that has learnt noise can be worse than the average
        yield from restraints(case)


_CHALLENGE = Analysis("challenge", Challenge, _challenge, _simpler, compares_models=True)
BASELINE = Check(
    "baseline",
    "Baseline",
    "Complexity has to earn its risk.",
    judge,
    BaselineLimits,
    (_CHALLENGE,),
    "selection",
    remedies=_remedies,
    advice={
        "naive": "Check that the targets are on the right rows, then look for better features.",
        "simpler": "Use the simpler model; `selection.prefer: simplest` picks it in a tie.",
    },
    causes=("data_quality.target_marker", "drift", "overfit"),
)
