"""Baseline: whether the model beats the training average, and the simpler models."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis, Situation
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, above, found
from xaudit.config.fields import Positive
from xaudit.metrics.catalog import metric_phrase
from xaudit.metrics.performance import paired_difference, skill_metric
from xaudit.metrics.records import ByMetric
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.models.fits import Audited
from xaudit.records import Estimate
from xaudit.schema.config import Limits
from xaudit.wording import interval, percent


class BaselineLimits(Limits):
    baseline: Positive = Field(0.1, description="Least relative gain over the naive model.")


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
    return (s.metric, s.config.resamples, simpler) if simpler else None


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
    status = above(-skill.value, -skill.high, -limit, "fail")
    yield found(status, summary, "naive", (), skill.value, limit)
    if (challenge := c.find(Challenge)) and status != "fail":
        sign = challenge.gain
        for name, difference in challenge.differences.items():
            if min(sign * difference.low, sign * difference.high) <= 0:
                summary = (
                    f"It is not clearly better than the simpler model “{name}”: the difference in "
                    f"{metric_phrase(challenge.metric)} is {interval(difference)}."
                )
                yield found("warn", summary, "simpler", (), difference.value, 0)
                break


_CHALLENGE = Analysis("challenge", Challenge, _challenge, _simpler, compares_models=True)
_WHY = "Complexity has to earn its risk."
BASELINE = Check("baseline", "Baseline", _WHY, judge, BaselineLimits, (_CHALLENGE,), "selection")
