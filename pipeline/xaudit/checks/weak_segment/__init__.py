"""The weak segment check: a part of the rows on which the model does worse than it could.

A *segment* is the rows that meet a condition on one feature or two. A large error alone is no
weakness, since some rows are simply harder to predict. A segment is weak if its predictions are
biased, or if another model of the run, a *rival*, has a clearly smaller error there.
"""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import BOOSTED, Remedy, RemedyCase
from xaudit.checks.weak_segment import measure, section
from xaudit.checks.weak_segment.records import (
    Segment,
    SegmentLimits,
    Segments,
    Weakness,
    unit_of_bias,
)
from xaudit.core.wording import count, interval, number, percent
from xaudit.data.records import Schema
from xaudit.data.summaries.bins import MIN_ROWS

_MOST_RIVALS = 3
_FEWEST_TEST_ROWS = 4 * MIN_ROWS  # With fewer, a segment of a quarter of them is too small.


def judge(context: CheckContext, limits: SegmentLimits) -> Iterator[Finding]:
    """Yield the finding on the worst segment that is past the limit, or that there is none."""
    segments = context.find(Segments)
    limit = limits.weak_segment
    if segments is None:
        yield NOT_MEASURED
        return
    if segments.error == 0:
        yield Finding(status="pass", summary="The model makes no error on the external test.")
        return
    for segment in segments.worst:
        weakness = segment.weakness
        if weakness and weakness.likely and weakness.size.value > limit:
            yield _judge_segment(context, segment, weakness, limit)
            return
    if context.sample.rows < _FEWEST_TEST_ROWS:
        summary = "The external test is too small to divide."
        yield Finding(status="too_little_data", summary=summary, kind="small")
    # This pass is listed only if nothing was yielded before it.
    summary = f"Of {count(segments.searched, 'segment')}, none is clearly biased or served better."
    yield Finding(status="pass", summary=summary, limit=limit)


def _judge_segment(
    context: CheckContext, segment: Segment, weakness: Weakness, limit: float
) -> Finding:
    """Return a warning if a weakness is confirmed and clearly past the limit.

    Otherwise the finding has the status "too_little_data".
    """
    conditions = segment.in_words(context.label_of)
    summary = (
        f"Where {conditions} ({count(segment.rows, 'row')}), "
        f"{_weakness_in_words(context.data, weakness, limit)}."
    )
    if weakness.confirmed and weakness.size.low > limit:
        features = [name for name, _ in segment.conditions]
        finding = Finding(status="warn", summary=summary, features=features, limit=limit)
    else:
        summary += " That is too close to call."
        finding = Finding(status="too_little_data", summary=summary, limit=limit)
    return finding.with_estimate(weakness.size)


def _weakness_in_words(data: Schema, weakness: Weakness, limit: float) -> str:
    """Return the clause that says what is wrong in a segment."""
    if weakness.rival:
        return (
            f"the model “{weakness.rival}” saves {percent(weakness.size.value)} of the squared "
            f"error; the limit is {percent(limit)}"
        )
    predicted = number(weakness.predicted)
    observed = number(weakness.observed)
    if data.classes:
        name = data.class_name(data.outputs[weakness.output])
        means = f"the share of {name} is {observed}, and the {data.score_name} implies {predicted}"
    else:
        means = f"the mean prediction is {predicted} and the mean outcome {observed}"
    return f"{means}: a bias of {interval(weakness.size, 2)} {unit_of_bias(data)}, limit {limit:g}"


def _arguments(planning: PlanningContext) -> tuple:
    """Return the measurement's one argument, which is a list of the rivals' names and fits.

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
    return (rivals[:_MOST_RIVALS],)


def _remedies(_case: RemedyCase, _finding: Finding) -> Iterator[Remedy]:
    """Yield the switch to a more flexible model."""
    yield Remedy("Use boosted trees, which can follow a segment", BOOSTED)


_MEASUREMENT = Analysis(
    name="segments",
    record=Segments,
    compute=measure.measure,
    arguments=_arguments,
    compares_models=True,
)
WEAK_SEGMENT = Check(
    name="weak_segment",
    title="Weak segment",
    why="The overall score does not hold for these rows.",
    judge=judge,
    limits=SegmentLimits,
    measurements=(_MEASUREMENT,),
    evidence="segments",
    charted=("",),
    remedies=_remedies,
    advice={
        "": "Find out whether these rows have changed since training. If not, give the model a "
        "feature for them, or let it be more flexible."
    },
    causes=("data_quality.target_marker", "drift", "overfit", "baseline", "calibration"),
    in_periods=None,
    section=ReportSection("segments", "Segments", section.blocks),
)
