"""Overlap: external-test rows that were also trained on."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import Repeats, Screening
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, percent

# Twins are copies if their targets differ less than this share as often as chance would have it.
_COPY_RATIO = 0.25
_LEAST_DIFFERING_BY_CHANCE = 10


class OverlapLimits(Limits):
    overlap: Share = Field(0.05, description="External-test rows that also occur in training.")


def judge(context: CheckContext, limits: OverlapLimits) -> Iterator[Finding]:
    """Yield a failure for shared ids, or else the finding on repeated rows."""
    screening = context.find(Screening)
    if screening is None or not context.knows_training:
        yield NO_TRAINING_ROWS if screening else NOT_MEASURED
    elif ids := screening.shared_ids:
        summary = (
            f"The external test shares {count(ids, 'id')} with the training rows; none may be."
        )
        yield Finding(status="fail", summary=summary, kind="ids", value=ids, limit=0)
    else:
        yield _judge_repeated_rows(screening, limits.overlap)


def _judge_repeated_rows(screening: Screening, limit: float) -> Finding:
    """Return the finding on repeated rows, which is advisory if they look like a coincidence."""
    summary = (
        f"{percent(screening.repeated.value)} of the external test "
        f"({count(screening.repeated_rows, 'row')}) repeats a training row in every feature; the "
        f"limit is {percent(limit)}."
    )
    finding = Bound(limit).judge(screening.repeated, summary, "rows")
    if not (finding.raised and screening.repeats):
        return finding
    if reason := _why_no_coincidence(screening, screening.repeats, limit):
        return finding.with_sentence(reason)
    excuse = "Training rows repeat each other as often, and twins differ in their targets."
    return finding.with_sentence(excuse).as_advisory()


def _why_no_coincidence(screening: Screening, repeats: Repeats, limit: float) -> str | None:
    """Return a sentence on why the repeated rows are copies, or None if they need not be.

    With few and coarse features, different people have the same row, and that is no leak.
    """
    least_repeated = screening.repeated.low
    if least_repeated - repeats.usual > limit * (1 - repeats.usual):
        return f"Among the training rows only {percent(repeats.usual)} repeat."
    same_target = repeats.same_target
    by_chance = repeats.by_chance
    would_differ = (1 - by_chance) * screening.repeated_rows
    seldom_differ = 1 - same_target < _COPY_RATIO * (1 - by_chance)
    all_are_copies = would_differ >= _LEAST_DIFFERING_BY_CHANCE and seldom_differ
    many_are_copies = by_chance < _COPY_RATIO and least_repeated * (same_target - by_chance) > limit
    if all_are_copies or many_are_copies:
        return (
            f"Of these, {percent(same_target)} repeat its target too; by chance, "
            f"{percent(by_chance)} would."
        )
    return None


OVERLAP = Check(
    name="overlap",
    title="Overlap",
    why="A test that repeats training rows rewards memory.",
    judge=judge,
    limits=OverlapLimits,
    measurements=(SCREENING,),
    evidence="screening",
    advice={"": "Remove the copies, or split by group or by time."},
    in_periods=None,
)
