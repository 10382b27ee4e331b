"""The overlap check: rows of the test set that the model was also trained on.

An id that occurs on both sides fails. A test row that equals a training row in every feature, its
*twin*, is less clear: with few and coarse features, different people have the same row, and that is
no leak. So repeated rows count only if they look like copies, and are otherwise advisory.

The rows of one event, such as a night or a customer, are a leak even if they are not copies.
`holdouts.py` measures what the model would lose if each event lay on one side of the split.
"""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.schema.findings import Finding
from xaudit.checks import holdouts
from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import Repeats, Screening
from xaudit.core.config.fields import Share
from xaudit.core.wording import count, percent

# Twins are copies if the share of them whose targets differ is under this fraction of the share
# by chance: under 10%, say, where 40% would differ by chance.
_MOST_DIFFERING_AMONG_COPIES = 0.25
# That comparison says little unless chance would make at least this many twins differ.
_FEWEST_DIFFERING_BY_CHANCE = 10
# If targets agree by chance less often than this, as amounts do, any agreement beyond chance points
# to copies.
_RARE_AGREEMENT = 0.25
_NOTHING_TO_DO = "Nothing needs to be done, unless you know that such rows are the same case."


class OverlapLimits(holdouts.SplitLimits):
    """The overlap check's key under `checks.limits`."""

    overlap: Share = Field(
        0.05, description="Largest share of the test set that repeats a training row."
    )


def judge(context: CheckContext, limits: OverlapLimits) -> Iterator[Finding]:
    """Yield a failure for shared ids, or else the finding on repeated rows."""
    screening = context.find(Screening)
    if screening is None:
        yield NOT_MEASURED
    elif not context.model.knows_training:
        yield NO_TRAINING_ROWS
    elif screening.shared_ids:
        ids = count(screening.shared_ids, "id")
        summary = f"The test set shares {ids} with the training rows, and should share none."
        yield Finding(
            status="fail", summary=summary, kind="ids", value=screening.shared_ids, limit=0
        ).with_chart("Ids that the training rows have too", "Test set")
    else:
        events = list(holdouts.judge_split_by_event(context, limits.split_loss))
        repeated = _judge_repeated_rows(context, screening, limits.overlap)
        if events and events[0].raised:
            # Removing the copies would leave the rest of each event's rows on both sides.
            repeated = repeated.with_advice(events[0].advice)
        yield from events
        yield repeated


def _judge_repeated_rows(context: CheckContext, screening: Screening, limit: float) -> Finding:
    """Return the finding on repeated rows, which is advisory if they look like a coincidence."""
    summary = (
        f"{percent(screening.repeated.value)} of the test set "
        f"({count(screening.repeated_rows, 'row')}) repeats a training row in every feature. The "
        f"limit is {percent(limit)}."
    )
    finding = Bound(limit, ideal=0).judge(screening.repeated, summary, "rows")
    finding = finding.with_percent_chart("Rows that repeat a training row", "Test set")
    repeats = screening.repeats
    if not finding.raised or repeats is None:
        return finding
    # A random test differs from the training rows only by chance, and those are the larger sample.
    is_random = context.data.split_method == "random"
    if is_random and repeats.usual <= limit:
        sentence = (
            f"Among the training rows only {percent(repeats.usual)} repeat, so that is chance."
        )
        return finding.with_sentence(sentence).with_advice(_NOTHING_TO_DO).as_advisory()
    if context.data.split_method == "given":
        finding = finding.with_advice(
            "Ask for a test file that shares no rows with the training file."
        )
    if not is_random and _exceeds_training_repeats(screening, repeats, limit):
        return finding.with_sentence(
            f"Among the training rows only {percent(repeats.usual)} repeat."
        )
    if _all_twins_are_copies(screening, repeats) or _many_are_copies(screening, repeats, limit):
        return finding.with_sentence(
            f"Of these, {percent(repeats.same_target)} have the same outcome too, where chance "
            f"would give {percent(repeats.by_chance)}."
        )
    coincidence = (
        "That looks like coincidence: training rows repeat each other as often, and identical rows "
        "differ in their outcomes."
    )
    return finding.with_sentence(coincidence).with_advice(_NOTHING_TO_DO).as_advisory()


def _exceeds_training_repeats(screening: Screening, repeats: Repeats, limit: float) -> bool:
    """Return whether the test rows have twins clearly more often than the training rows do.

    The excess is measured among the rows that would not be repeats by coincidence. If 60% of the
    training rows have a twin and the limit is 5%, the test may exceed 60% by 5% of the other 40%.
    """
    excess = screening.repeated.low - repeats.usual
    return excess > limit * (1 - repeats.usual)


def _all_twins_are_copies(screening: Screening, repeats: Repeats) -> bool:
    """Return whether twins hardly ever differ in their target, though by chance many would."""
    differing = 1 - repeats.same_target
    differing_by_chance = 1 - repeats.by_chance
    if differing_by_chance * screening.repeated_rows < _FEWEST_DIFFERING_BY_CHANCE:
        return False
    return differing < _MOST_DIFFERING_AMONG_COPIES * differing_by_chance


def _many_are_copies(screening: Screening, repeats: Repeats, limit: float) -> bool:
    """Return whether the estimated share of true copies in the test exceeds the limit.

    If 30% of the test rows have a twin, and 25% of those share its target where chance gives 5%,
    then 30% × 20% = 6% of the test are copies.
    """
    if repeats.by_chance >= _RARE_AGREEMENT:
        return False
    share_of_copies = screening.repeated.low * (repeats.same_target - repeats.by_chance)
    return share_of_copies > limit


_DESCRIPTION = Description(
    tests="This check tests whether the test set repeats training rows.",
    example="A customer has five bookings, of which four are in training and one is in the test "
    "set. The model recognises the customer, and looks better than it will be for new "
    "ones.",
    rules=(
        "It **warns** if {overlap:.0%} of the test rows repeat a training row (`overlap`). "
        "This is advisory if the training rows repeat each other just as often, and identical "
        "rows differ in their targets. It is also advisory if the test set is random and "
        "the training rows repeat each other within the limit, since the excess is then chance.",
        "It **warns** if the rows of one event, such as a night or a customer, lie on both "
        "sides of a random split, and splitting by that column would take {split_loss:.0%} of "
        "the model's Gini (`split_loss`). This is measured as for [time](#leakage). An event "
        "is a date, a column with a name such as `customer` or `booking_id`, or a code "
        "whose rows nearly all share one outcome.",
        "It **fails** if an id occurs both in the training rows and in the test set.",
    ),
    fix="Split by whatever the rows have in common. Removing exact copies is not enough, "
    "since it leaves the rest of each event.",
)
OVERLAP = Check(
    name="overlap",
    title="Overlap",
    description=_DESCRIPTION,
    why="A test set that repeats training rows rewards memory, and overstates performance on "
    "new rows.",
    judge=judge,
    limits=OverlapLimits,
    measurements=(SCREENING, holdouts.HOLDOUTS),
    evidence="screening",
    advice={
        "": "Find out what the repeated rows have in common, such as a customer or "
        "a day, and ask for an audit that is split by it. In the config, set "
        "`split: {method: group, column: NAME}`.",
    },
    causes=("leakage.time",),
    in_periods=None,
)
