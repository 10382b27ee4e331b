"""Weak segment: rows, told by one feature or two, on which the model does worse than it could."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Fold, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import BOOSTED, Remedy
from xaudit.checks.weak_segment.records import Segment, Segments, Weakness
from xaudit.core.config.fields import Positive
from xaudit.core.wording import count, interval, number, percent
from xaudit.data.records import Schema
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.catalog import metric_title

_MOST_RIVALS = 3
_FEWEST_ROWS = 4 * MIN_ROWS  # With fewer, a quarter of them cannot be judged.


class SegmentLimits(Limits):
    weak_segment: Positive = Field(
        0.2,
        description="A segment's bias in residual SDs (for amounts, as a share of what is "
        "expected), or the error a rival saves.",
    )


def _measure(subject: ModelUnderAudit, *arguments: Any) -> Segments:
    """Return the weakest segments. The import waits until it is needed."""
    from xaudit.checks.weak_segment.measure import measure

    return measure(subject, *arguments)


def _rivals(situation: PlanningContext) -> tuple:
    """Return the argument of `measure`: the other models whose squared errors compare."""
    comparable = {
        name: rival.fitted
        for name, rival in situation.rivals.items()
        if rival.fitted.fit.card.probabilities
    }
    if situation.name not in comparable:
        return ([],)
    others = [(name, fitted) for name, fitted in comparable.items() if name != situation.name]
    return (others[:_MOST_RIVALS],)


def judge(context: CheckContext, limits: SegmentLimits) -> Iterator[Finding]:
    """Yield the finding on the worst segment that is past the limit, or that there is none."""
    segments = context.find(Segments)
    limit = limits.weak_segment
    if segments is None:
        yield NOT_MEASURED
        return
    if not segments.error:
        yield Finding(status="pass", summary="The model makes no error on the external test.")
        return
    for segment in segments.worst:
        weakness = segment.weakness
        if weakness and weakness.likely and weakness.size.value > limit:
            yield _judge_segment(context, segment, weakness, limit)
            return
    if context.sample.rows < _FEWEST_ROWS:
        summary = "The external test is too small to divide."
        yield Finding(status="too_little_data", summary=summary, kind="small")
    summary = f"Of {count(segments.searched, 'segment')}, none is clearly biased or served better."
    yield Finding(status="pass", summary=summary, limit=limit)


def _judge_segment(
    context: CheckContext, segment: Segment, weakness: Weakness, limit: float
) -> Finding:
    """Return a warning if other rows have confirmed the weakness, and otherwise a doubt."""
    conditions = _conditions_in_words(segment, lambda name: context.named([name]))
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


def _conditions_in_words(segment: Segment, label_of: Callable[[str], str]) -> str:
    """Return the clause that says which rows a segment has."""
    return " and ".join(f"{label_of(name)} is {text}" for name, text in segment.conditions)


def _weakness_in_words(data: Schema, weakness: Weakness, limit: float) -> str:
    """Return the clause that says what is wrong in a segment."""
    if weakness.rival:
        return (
            f"the model “{weakness.rival}” saves {percent(weakness.size.value)} of the squared "
            f"error; the limit is {percent(limit)}"
        )
    predicted = number(weakness.predicted)
    observed = number(weakness.observed)
    means = f"the mean prediction is {predicted} and the mean outcome {observed}"
    if data.classes:
        name = data.class_name(data.outputs[weakness.output])
        means = f"the share of {name} is {observed}, and the {data.score_name} implies {predicted}"
    return f"{means}: a bias of {interval(weakness.size, 2)} {_unit_of_bias(data)}, limit {limit:g}"


def _unit_of_bias(data: Schema) -> str:
    """Return what a segment's bias is measured in."""
    return "times the prediction" if data.amounts else "residual SDs"


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a chart of the confirmed segments, and a table of all the candidates."""
    yield from page.why_absent("segments")
    segments = page.find(Segments)
    if segments is None:
        return
    rows = []
    confirmed = []
    for segment in segments.worst:
        name = _conditions_in_words(segment, page.label)
        rows.append((name, f"{segment.rows:,}", number(segment.error), interval(segment.ratio)))
        if segment.weakness and segment.weakness.confirmed:
            confirmed.append((name, segment.weakness.size))
    table = Table(("Segment", "Rows", metric_title(segments.metric), "Times the whole"), rows, 1)
    text = f"The search covered {count(segments.searched, 'segment')}."
    if confirmed:
        chart = bars(
            "The weakest segments",
            [name for name, _ in confirmed],
            [size.value for _, size in confirmed],
            f"Bias ({_unit_of_bias(page.data)}), or error saved",
            [(size.low, size.high) for _, size in confirmed],
        )
        yield Figure([chart], f"{text} These stood out again on rows that did not pick them.")
        yield Fold("Their rows and errors", [table])
        return
    if any(segment.weakness for segment in segments.worst):
        text += " No segment stood out again on rows that did not pick it."
    yield Text(text)
    if rows:
        yield Fold("The nearest candidates", [table])


WEAK_SEGMENT = Check(
    name="weak_segment",
    title="Weak segment",
    why="The overall score does not hold for these rows.",
    judge=judge,
    limits=SegmentLimits,
    measurements=(Analysis("segments", Segments, _measure, _rivals, compares_models=True),),
    evidence="segments",
    charted=("",),
    remedies=lambda *_: [Remedy("Use boosted trees, which can follow a segment", BOOSTED)],
    advice={
        "": "Find out whether these rows have changed since training. If not, give the model a "
        "feature for them, or let it be more flexible."
    },
    causes=("data_quality.target_marker", "drift", "overfit", "baseline", "calibration"),
    in_periods=None,
    section=ReportSection("segments", "Segments", _blocks),
)
