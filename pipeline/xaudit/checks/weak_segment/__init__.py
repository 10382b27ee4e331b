"""The weak segment check: a part of the rows on which the model does worse than it could.

A *segment* is the rows that meet a condition on one feature or two. A large error alone is no
weakness, since some rows are simply harder to predict. A segment is weak if its predictions are
biased, or if another model of the run, a *rival*, has a clearly smaller error there.

An audit searches for such segments with `measure`. Those that the user names are fixed beforehand,
and so are all the segments of a monitored period. `fixed` measures these, and `judge_fixed` judges
them.
"""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import BROKEN_FEEDS, NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.remedies import BOOSTED, Remedy, RemedyCase
from xaudit.checks.weak_segment import judge_fixed, measure, named, section
from xaudit.checks.weak_segment.records import (
    FixedSegments,
    Segment,
    SegmentLimits,
    Segments,
    Weakness,
)
from xaudit.checks.weak_segment.search import FEWEST_SEGMENT_ROWS
from xaudit.checks.weak_segment.words import bias_in_words, with_bias_chart
from xaudit.core.wording import count, percent
from xaudit.data.records import Schema

_MOST_RIVALS = 3
_FEWEST_TEST_ROWS = 4 * FEWEST_SEGMENT_ROWS  # With fewer, a quarter of them is too small a segment.


def judge(context: CheckContext, limits: SegmentLimits) -> Iterator[Finding]:
    """Yield the finding on the segments that were searched, and those on the fixed ones."""
    on_fixed = list(judge_fixed.judge(context, limits.weak_segment))
    if not context.is_period:
        has_weak_named_segment = any(finding.raised for finding in on_fixed)
        yield from _judge_search(context, limits.weak_segment, has_weak_named_segment)
    if context.is_period and not on_fixed:
        yield not_applicable("It needs enough labels, and the audit's figures by segment.")
    yield from on_fixed


def _judge_search(
    context: CheckContext, limit: float, has_weak_named_segment: bool
) -> Iterator[Finding]:
    """Yield the finding on the worst segment that is past the limit, or that there is none."""
    segments = context.find(Segments)
    if segments is None:
        yield NOT_MEASURED
        return
    if segments.error == 0:
        yield Finding(status="pass", summary="The model makes no error on the test set.")
        return
    for segment in segments.worst:
        weakness = segment.weakness
        if weakness and weakness.likely and weakness.size.value > limit:
            yield _judge_segment(context, segment, weakness, limit)
            return
    if context.sample.rows < _FEWEST_TEST_ROWS:
        summary = "The test set is too small to divide into segments."
        yield Finding(status="too_little_data", summary=summary, kind="small")
    # This pass is listed only if nothing was yielded before it.
    summary = (
        f"A search of {count(segments.searched, 'segment')} finds no "
        f"{'further one' if has_weak_named_segment else 'segment'} that is clearly weaker than the "
        "rows as a whole."
    )
    if context.setup.protected:
        summary += " Protected columns are left to the fairness check."
    yield Finding(status="pass", summary=summary, limit=limit)


def _judge_segment(
    context: CheckContext, segment: Segment, weakness: Weakness, limit: float
) -> Finding:
    """Return a warning on a weakness that is past the limit, or else that it is inconclusive."""
    conditions = segment.in_words(context.label_of)
    summary = (
        f"Where {conditions} ({count(segment.rows, 'row')}), "
        f"{_weakness_in_words(context.data, weakness, limit)}"
    )
    # The segment was picked for looking weak, so its own interval flatters the evidence. Only the
    # rows that did not pick it can show that the weakness is no chance.
    bound = Bound(limit, ideal=0)
    if context.sample.is_all_rows and context.data.split_method == "time":
        bound = Bound(limit)  # A refit on the earlier rows alone has small biases of its own.
    finding = bound.judge(weakness.size, summary)
    if weakness.confirmed and finding.raised:
        if weakness.rival:
            quantity = f"Squared error that “{weakness.rival}” saves"
            finding = finding.with_percent_chart(quantity, conditions)
        else:
            finding = with_bias_chart(finding, context.data, weakness, conditions)
        return finding.model_copy(update={"features": [name for name, _ in segment.conditions]})
    summary += " Many segments were searched, so this may be chance, and is inconclusive."
    update = {"status": "too_little_data", "summary": summary, "inconclusive": True}
    return finding.model_copy(update=update)


def _weakness_in_words(data: Schema, weakness: Weakness, limit: float) -> str:
    """Return the clause that says what is wrong in a segment, and a sentence on the limit."""
    if weakness.rival:
        return (
            f"the model “{weakness.rival}” saves {percent(weakness.size.value)} of the squared "
            f"error. The limit is {percent(limit)}."
        )
    return bias_in_words(data, weakness, limit)


def _arguments(planning: PlanningContext) -> tuple:
    """Return a list of the rivals' names and fits, and the features that are not to be searched.

    Squared errors can be compared only between models that predict on the target's own scale.
    Those have `card.probabilities` set, which a regression has too.
    """
    comparable = {
        name: model.fitted
        for name, model in planning.rivals.items()
        if model.fitted.fit.card.probabilities
    }
    rivals = []
    if planning.name in comparable:
        rivals = [(name, fitted) for name, fitted in comparable.items() if name != planning.name]
    # The cure for a weak segment is to use its feature, which a protected column rules out. The
    # fairness check compares those groups.
    return rivals[:_MOST_RIVALS], planning.setup.protected


def _arguments_of_named(planning: PlanningContext[named.NamedSegments]) -> tuple | None:
    """Return the entries of `checks.segments`, or None if there are none."""
    return (planning.settings.segments,) if planning.settings.segments else None


def _remedies(_case: RemedyCase, _finding: Finding) -> Iterator[Remedy]:
    """Yield the switch to a more flexible model."""
    yield Remedy("Use boosted trees, which can follow a segment", BOOSTED)


_MEASUREMENT = Analysis(
    name="segments",
    record=Segments,
    compute=measure.measure,
    arguments=_arguments,
    compares_models=True,
    on_all_rows="labelled",
)
_NAMED = Analysis(
    name="named_segments",
    record=FixedSegments,
    compute=measure.measure_named,
    arguments=_arguments_of_named,
    settings=named.NamedSegments,
    settings_at=("checks",),
    on_all_rows="labelled",
)
_DESCRIPTION = Description(
    tests="This check looks for rows for which the overall performance does not hold. A segment "
    "is a level, a quarter or a half of one feature, or a combination of two such. "
    "Protected columns are left to `fairness`.",
    example="For one agent's bookings without special requests, the model predicts 34% "
    "cancellations where 5% occur.",
    rules=(
        "It **warns** if a segment's predictions are biased by {weak_segment:g} of the "
        "residuals' standard deviation, or if another model saves {weak_segment:.0%} of its "
        "squared error (`weak_segment`). The report turns that limit into the unit of the "
        "predictions. Write a waiver's `ceiling` in standard deviations, like the stored "
        "`value`.",
        "A monitored period **fails** if a biased segment has twice or half its predicted "
        "outcomes, or for a regression a mean error of one standard deviation. The segment "
        "must be named, or hold a tenth of the rows.",
    ),
    fix="Give the model a feature for these rows, or let it be more flexible.",
    details=(
        "xaudit first corrects the predictions for the model's overall miscalibration, so the "
        "gap that it judges can differ a little from the printed one. The residuals' "
        "standard deviation counts as at least a fifth of the target's. Segments are found on "
        "the training rows and on each half of the test set, and must be confirmed on rows "
        "that did not find them. A segment of one feature may also be confirmed on the whole "
        "test set, with an allowance for every such segment. Monitoring tests each input's "
        "quarters or commonest levels, and judges only the part of a bias that development "
        "did not have.",
        "The segments under `checks.segments` are always tested and shown, in audits and in "
        "monitoring. In monitoring they also warn once they have lost a quarter of their Gini "
        "or R². Their columns may be features or dropped.",
        "```yaml\n"
        "data: {path: loans.csv, target: Status}\n"
        "checks:\n"
        "  segments:\n"
        "    - Job  # each of its levels; a number gives its quarters\n"
        "    - Income < 100 and Home = rent\n"
        "```",
    ),
)
WEAK_SEGMENT = Check(
    name="weak_segment",
    title="Weak segment",
    description=_DESCRIPTION,
    why="The model's overall performance does not hold for the rows of a weak segment.",
    judge=judge,
    limits=SegmentLimits,
    measurements=(_MEASUREMENT, _NAMED),
    evidence="segments",
    charted=("",),
    remedies=_remedies,
    advice={
        "": "Treat the predictions for these rows with caution, and ask whether "
        "such rows have changed since training. If not, ask for a feature that "
        "describes them, or for a more flexible model.",
    },
    causes=("data_quality.target_marker", "drift", "overfit", "baseline"),
    on_all_rows=Segments,
    in_periods=InPeriods(needs_rows=False, causes=(*BROKEN_FEEDS, "decay"), may_be_seasonal=True),
    settings=named.NamedSegments,
    problems=named.problems,
    columns=lambda settings: named.columns_of(settings.narrowed_to(named.NamedSegments).segments),
    section=ReportSection(
        "segments",
        "Segments",
        section.blocks,
        stays_open=lambda page: bool(page.find(FixedSegments)),
    ),
)
