"""Judges the segments that `fixed.py` has measured.

A segment's bias is what is left once a wrong overall level and slope are taken out. In a period it
must also have grown since development, since the audit has judged what was there before.
"""

from collections.abc import Iterator
from itertools import groupby

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.context import CheckContext
from xaudit.checks.decay.lead import allowed_metric, loss_of
from xaudit.checks.decay.words import Score, change_in_words, name_of_lead
from xaudit.checks.weak_segment.records import FixedSegments
from xaudit.checks.weak_segment.words import (
    bias_in_words,
    difference_in_words,
    scale_of,
    with_bias_chart,
)
from xaudit.core.wording import count, interval, listing
from xaudit.metrics.change import difference

_FAILING_RATIO = 2  # A segment of a period fails if its outcomes are twice or half the predicted.
_FAILING_ERROR = 1  # Without such a ratio, it fails at this mean error, in standard deviations.
# A segment that nobody named can fail a period only if it is this large.
_FEWEST_FAILING_ROWS = 50
_LEAST_FAILING_SHARE = 0.1
_LOST_LEAD = 0.25  # A named segment warns once it has lost this share of its lead over chance.
_MOST_ALSO_NAMED = 3
_TESTS_PER_REPEAT = 10  # So many segments that nobody named weigh as much as one further test.


def judge(context: CheckContext, limit: float) -> Iterator[Finding]:
    """Yield a finding for each entry of `checks.segments`, and in a period one for all others."""
    measured = context.find(FixedSegments)
    if measured is None:
        return
    reference = context.reference.find(FixedSegments) if context.reference else None
    before = {segment.key: segment for segment in reference.segments} if reference else {}
    for entry, group in groupby(measured.segments, key=lambda segment: segment.entry):
        segments = list(group)
        repeats = len(segments) if entry else len(segments) // _TESTS_PER_REPEAT + 1
        judge_of = _SegmentJudge(context, limit, repeats)
        judged = [
            (segment, judge_of.gravest(segment, before.get(segment.key)))
            for segment in segments
            if segment.bias and (entry or segment.key in before)
        ]
        if entry:
            yield _for_entry(context, entry, segments, judged)
        elif judged:
            yield _merged(context, judged)


def _for_entry(
    context: CheckContext,
    entry: str,
    segments: list[FixedSegment],
    judged: list[tuple[FixedSegment, Finding]],
) -> Finding:
    """Return the finding on one named entry, which gets a line even if it passes."""
    if judged:
        finding = _merged(context, judged)
    else:
        rows = count(max(segment.rows for segment in segments), "labelled row")
        summary = f"The segment {entry} has only {rows}, which is too few to judge."
        finding = Finding(status="too_little_data", summary=summary)
    update = {"kind": f"named:{entry}", "features": segments[0].features, "listed": "always"}
    return finding.model_copy(update=update)


def _merged(context: CheckContext, judged: list[tuple[FixedSegment, Finding]]) -> Finding:
    """Return the gravest and surest finding, which names the other segments that are raised."""

    def sureness(pair: tuple[FixedSegment, Finding]) -> float:
        bias = pair[0].bias
        assert bias is not None
        return max(bias.low, -bias.high)

    surest_first = sorted(judged, key=sureness, reverse=True)
    gravest = gravest_first(finding for _, finding in surest_first)[0]
    others = [pair for pair in surest_first if pair[1].raised and pair[1] is not gravest]
    if others:
        names = dict.fromkeys(segment.in_words(context.label_of) for segment, _ in others)
        sentence = _others_in_words(list(names))
        named = [finding for _, finding in others[:_MOST_ALSO_NAMED]]
        return gravest.with_sentence(sentence).with_readings_of(named)
    if gravest.raised or len(judged) == 1:
        return gravest
    verb = "has become" if context.is_period else "is"
    opening = (
        f"Of {count(len(judged), 'segment')}, none {verb} clearly weaker than the rows as a whole."
    )
    # Among many segments, chance takes some estimate past the limit.
    if not judged[0][0].entry:
        return Finding(status="pass", summary=opening)
    return gravest.model_copy(update={"summary": f"{opening} {gravest.summary}"})


def _others_in_words(segments: list[str]) -> str:
    """Return a sentence that names some further weak segments, and counts the rest."""
    named = listing(f"where {segment}" for segment in segments[:_MOST_ALSO_NAMED])
    if len(segments) > _MOST_ALSO_NAMED:
        return f"The model is weak in {len(segments)} more segments, such as {named}."
    return f"The model is also weak {named}."


class _SegmentJudge:
    """Judges single segments, of which `repeats` are tested side by side."""

    def __init__(self, context: CheckContext, limit: float, repeats: int) -> None:
        self._context = context
        self._limit = limit
        self._factor = context.multiplicity_factor(repeats)

    def gravest(self, segment: FixedSegment, before: FixedSegment | None) -> Finding:
        """Return the graver of the findings on a segment's bias and on its ranking."""
        where = f"Where {segment.in_words(self._context.label_of)} ({count(segment.rows, 'row')})"
        findings = [self._bias(segment, before, where), *self._ranking(segment, before, where)]
        return gravest_first(findings)[0].model_copy(update={"features": segment.features})

    def _bias(self, segment: FixedSegment, before: FixedSegment | None, where: str) -> Finding:
        context = self._context
        bias = segment.bias
        assert bias is not None
        summary = f"{where}, {bias_in_words(context.data, segment, self._limit)}"
        bound = Bound.around(0, self._limit, bias.value, self._factor)
        # Only the part of the bias that development did not have is judged.
        earlier = before.bias if before else None
        if earlier and bound.direction * earlier.value > 0 and bound.status_of(bias) != "pass":
            bias = difference(bias, earlier)
            if bound.direction * bias.value > 0:
                new_part = difference_in_words(context.data, bias.value * scale_of(segment))
                summary += (
                    f" The difference has grown by {new_part} since development. Only that counts."
                )
            else:
                summary += " Development had as large a difference, so it is not judged again."
        name = segment.in_words(context.label_of)
        finding = with_bias_chart(bound.judge(bias, summary), context.data, segment, name)
        least_rows = max(_FEWEST_FAILING_ROWS, _LEAST_FAILING_SHARE * context.sample.labelled_rows)
        may_fail = context.policy.outcomes_fail and (segment.entry or segment.rows >= least_rows)
        # If the bias works against the overall error, the segment is nearer to its predictions than
        # other rows are, and its distance from them is the calibration check's to judge.
        adds_to_error = bound.direction * (segment.observed - segment.predicted) > 0
        if finding.raised and may_fail and adds_to_error and (failure := self._failure_of(segment)):
            return finding.model_copy(update={"status": "fail", "summary": f"{summary} {failure}"})
        return finding

    def _failure_of(self, segment: FixedSegment) -> str:
        """Return a sentence if a segment's outcomes are surely far from its predictions, or ""."""
        if segment.level:
            estimate = segment.level
            ideal = 1
            direction = 1 if estimate.value > ideal else -1
            limit = _FAILING_RATIO**direction
            what = f"Observed over predicted is {interval(estimate, 2)}"
        else:
            assert segment.error is not None
            estimate = segment.error
            ideal = 0
            direction = 1 if estimate.value > ideal else -1
            limit = direction * _FAILING_ERROR
            what = f"In standard deviations of the residuals, the error is {interval(estimate, 2)}"
        bound = Bound(limit, direction, ideal, fails_at=limit, multiplicity_factor=self._factor)
        if bound.status_of(estimate) != "fail":
            return ""
        return f"{what}. That is clearly past {limit:g}, and so it fails."

    def _ranking(
        self, segment: FixedSegment, before: FixedSegment | None, where: str
    ) -> Iterator[Finding]:
        """Yield the finding on a named segment's lead against development, if it is raised."""
        if not (segment.lead and before and before.lead):
            return
        loss = loss_of(segment.lead, before.lead)
        if loss is None:
            return
        data = self._context.data
        change = change_in_words(
            data,
            Score(before.lead.metric.value, "in development"),
            Score(segment.lead.metric.value, ""),
            loss.share.value,
            allowed_metric(data, before.lead, loss),
            _LOST_LEAD,
        )
        bound = Bound(_LOST_LEAD, ideal=0, multiplicity_factor=self._factor)
        finding = bound.judge(loss.share, f"{where}, {change}").with_percent_chart(
            f"Fall in {name_of_lead(data)}", segment.in_words(self._context.label_of)
        )
        if finding.raised:
            yield finding
