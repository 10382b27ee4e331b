"""Weak segment: rows, told by one feature or two, on which the model does worse than it could."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.model_under_audit import Subject
from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.bounds import ends
from xaudit.checks.remedies import BOOSTED, Remedy
from xaudit.checks.weak_segment.records import Segment, Segments, Weakness
from xaudit.config.fields import Positive
from xaudit.data.bins import MIN_ROWS
from xaudit.data.records import Schema
from xaudit.metrics.catalog import metric_title
from xaudit.report.blocks import Block, Figure, Fold, Table, Text
from xaudit.report.page import Page
from xaudit.report.plots import bars
from xaudit.schema.config import Limits
from xaudit.wording import count, interval, number, percent

_RIVALS = 3
_FEWEST_ROWS = 4 * MIN_ROWS  # so that a quarter can be judged


class SegmentLimits(Limits):
    weak_segment: Positive = Field(
        0.2,
        description="A segment's bias in residual SDs (for amounts, as a share of what is "
        "expected), or the error a rival saves.",
    )


def _measure(subject: Subject, *arguments: Any) -> Segments:
    from xaudit.checks.weak_segment.measure import measure

    return measure(subject, *arguments)


def _arguments(s: Situation) -> tuple:
    alike = [name for name, one in s.rivals.items() if one.fitted.fit.card.probabilities]
    others = [name for name in alike if name != s.name and s.name in alike]
    return [(name, s.rivals[name].fitted) for name in others[:_RIVALS]], s.train_only


def judge(c: Context, limits: SegmentLimits) -> Iterator[Draft]:
    segments, limit = c.find(Segments), limits.weak_segment
    if segments is None:
        yield NOT_MEASURED
        return
    if not segments.error:
        yield found("pass", "The model makes no error on the external test.")
        return
    for segment in segments.worst:
        weakness = segment.weakness
        if weakness and weakness.likely and weakness.size.value > limit:
            sure = weakness.confirmed and weakness.size.low > limit
            summary = (
                f"Where {_where(segment, lambda name: c.named([name]))} "
                f"({count(segment.rows, 'row')}), {_what(c.data, weakness, limit)}."
            ) + " That is too close to call." * (not sure)
            features = [name for name, _ in segment.conditions] * sure
            draft = found("warn" if sure else "too_little_data", summary, "", features, limit=limit)
            yield draft | ends(weakness.size)
            return
    if c.tested_rows < _FEWEST_ROWS:
        yield found("too_little_data", "The external test is too small to divide.", "small")
    summary = f"Of {count(segments.searched, 'segment')}, none is clearly biased or served better."
    yield found("pass", summary, limit=limit)


def _where(segment: Segment, label: Callable[[str], str]) -> str:
    return " and ".join(f"{label(name)} is {text}" for name, text in segment.conditions)


def _what(data: Schema, weakness: Weakness, limit: float) -> str:
    if weakness.rival:
        return (
            f"the model “{weakness.rival}” saves {percent(weakness.size.value)} of the squared "
            f"error; the limit is {percent(limit)}"
        )
    predicted, observed = number(weakness.predicted), number(weakness.observed)
    said = f"the mean prediction is {predicted} and the mean outcome {observed}"
    if data.classes:
        name = data.class_name(data.outputs[weakness.output])
        said = f"the share of {name} is {observed}, and the {data.score_name} implies {predicted}"
    return f"{said}: a bias of {interval(weakness.size, 2)} {_unit(data)}, limit {limit:g}"


def _unit(data: Schema) -> str:
    return "times the prediction" if data.amounts else "residual SDs"


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.absent("segments")
    if not (found := page.find(Segments)):
        return
    metric = metric_title(found.metric)
    rows = [
        (_where(s, page.label), f"{s.rows:,}", number(s.error), interval(s.ratio))
        for s in found.worst
    ]
    table = Table(("Segment", "Rows", metric, "Times the whole"), rows, 1)
    text = f"The search covered {count(found.searched, 'segment')}."
    shown = [(_where(s, page.label), s.weakness) for s in found.worst if s.weakness]
    if not (sure := [(name, one.size) for name, one in shown if one.confirmed]):
        yield Text(text + " No segment stood out again on rows that did not pick it." * bool(shown))
        yield from [Fold("The nearest candidates", [table])] * bool(rows)
        return
    chart = bars(
        "The weakest segments",
        [name for name, _ in sure],
        [size.value for _, size in sure],
        f"Bias ({_unit(page.data)}), or error saved",
        [(size.low, size.high) for _, size in sure],
    )
    yield Figure([chart], f"{text} These stood out again on rows that did not pick them.")
    yield Fold("Their rows and errors", [table])


SEGMENTS = Analysis("segments", Segments, _measure, _arguments, compares_models=True)
WEAK_SEGMENT = Check(
    "weak_segment",
    "Weak segment",
    "The overall score does not hold for these rows.",
    judge,
    SegmentLimits,
    (SEGMENTS,),
    "segments",
    charted=("",),
    remedies=lambda *_: [Remedy("Use boosted trees, which can follow a segment", BOOSTED)],
    advice={
        "": "Find out whether these rows have changed since training. If not, give the model a "
        "feature for them, or let it be more flexible."
    },
    causes=("data_quality.target_marker", "drift", "overfit", "baseline", "calibration"),
    section=ReportSection("segments", "Segments", _blocks),
)
