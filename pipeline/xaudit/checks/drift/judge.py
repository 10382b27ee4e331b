"""Judges the shifts in the distributions of a sample's inputs and score.

A shift's size is its population stability index. It is past the limit only if sampling does not
explain it, and if it is larger than development's own periods lead one to expect. Its *effect* is
how far it moves the predictions. An input that has shifted is one of these:

- A *calendar* feature, such as the month, which moves with the time by design.
- *Broken*: its `cause` says that it is in another unit, stuck, empty or often missing. That is a
  fault in its feed, which can fail, and counts if the model uses the input at all.
- *Drifted*: the population has changed. That warns at most, since only outcomes can show that it
  hurts. It counts if its effect is over `drift_effect`, and is otherwise *harmless*.

An audit reports the drifted inputs and the score in one finding. Monitoring gives each its own
finding, so that a history can follow it, and then groups them under the one that matters most.
"""

from collections.abc import Iterator

from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks.base import NEW_SEASON, NOT_MEASURED, not_applicable
from xaudit.checks.context import CheckContext
from xaudit.checks.drift import broken
from xaudit.checks.drift.records import (
    INDEX_AXIS,
    SCORE_LABEL,
    DriftLimits,
    ScoreDrift,
    shift_effects_in,
)
from xaudit.checks.limit_chart import MOST_BARS
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift
from xaudit.core.wording import interval, number
from xaudit.data.summaries.bins import MIN_ROWS

# These are kinds of finding. In monitoring, a broken input's kind is its shift's `cause`.
_DRIFTED = ""
_SCORE = "score"

_MOST_NAMED_MOVERS = 3
_MOST_NOISE = 0.25  # Where sampling alone may give a larger index, a pass would mean nothing.
_CALENDAR_ADVICE = (
    "Ask whether the model is meant to use these inputs for dates that it has never seen."
)
_HARMLESS_ADVICE = "Nothing needs to be done now. Watch whether the shift grows."


def judge(context: CheckContext, limits: DriftLimits) -> Iterator[Finding]:
    """Yield the findings on the inputs and the score that have shifted, and then on the rest."""
    comparison = context.find(InputComparison)
    if comparison is None:
        yield NOT_MEASURED
    elif not context.sample.has_earlier_rows:
        yield not_applicable("Every row is tested, so there are none to compare with.")
    else:
        yield from _ShiftJudge(context, limits, comparison).findings()


def group_under_largest_effect(context: CheckContext, findings: list[Finding]) -> list[Finding]:
    """Return a period's findings, with those on drifted inputs and the score following one leader.

    A new population shifts many inputs at once, and should be reported once. Broken inputs stay
    apart, and so do findings that have a cause already. An audit's findings need no grouping.
    """
    if not context.policy.finding_per_input:
        return findings

    def belongs_to_group(finding: Finding) -> bool:
        return finding.counts and not finding.follows and finding.kind in (_DRIFTED, _SCORE)

    inputs = [finding for finding in findings if belongs_to_group(finding) and finding.features]
    if not inputs:
        return findings
    # The findings come with the largest effect first, but a failure leads before any warning.
    failures = [finding for finding in inputs if finding.status == "fail"]
    leader = failures[0] if failures else inputs[0]
    other_inputs = [finding.features[0] for finding in inputs if finding is not leader]

    grouped = []
    for finding in findings:
        if finding is leader:
            if other_inputs:
                names = context.listing_of(other_inputs)
                finding = finding.with_sentence(f"There is also drift in {names}.")
        elif belongs_to_group(finding):
            finding = finding.with_cause(leader.id)
        grouped.append(finding)
    return grouped


class _ShiftJudge:
    """Makes the findings on the shifts of one sample."""

    def __init__(
        self, context: CheckContext, limits: DriftLimits, comparison: InputComparison
    ) -> None:
        self._context = context
        self._policy = context.policy
        self._limits = limits
        self._effects = shift_effects_in(context)

        judged_inputs = context.inputs
        if feed_faults := context.find(FeedFaults):
            # The data quality check reports a lost input, which covers those derived from it.
            judged_inputs = judged_inputs - context.data.with_derived(feed_faults.lost)
        self._shifts = {
            name: shift for name, shift in comparison.drift.items() if name in judged_inputs
        }

        score_drift = context.find(ScoreDrift)
        self._scores_are_memorised = score_drift is not None and score_drift.memorised
        self._score: Shift | None = None  # It stays None if the scores cannot be compared.
        if score_drift and not score_drift.memorised:
            self._score = score_drift.shift

    def findings(self) -> Iterator[Finding]:
        """Yield the warnings and failures, and then unlisted findings on the other shifts.

        If nothing warns or fails, one overall finding follows, as the check's line in the report.
        """
        shifted = [name for name, shift in self._shifts.items() if self._limits.exceeded_by(shift)]
        shifted.sort(key=lambda name: -self._shifts[name].psi)
        shifted_score = None
        steady_score = None
        if self._score and self._limits.exceeded_by(self._score):
            shifted_score = self._score
        else:
            steady_score = self._score

        if self._policy.finding_per_input:
            raised = list(self._raise_input_by_input(shifted, shifted_score))
        else:
            raised = list(self._raise_in_groups(shifted, shifted_score))
        yield from raised

        calendar = self._context.data.calendar if self._context.is_period else []
        steady = {
            name: shift
            for name, shift in self._shifts.items()
            if name not in shifted and name not in calendar
        }
        yield from self._unlisted_findings(steady, steady_score)
        if not raised:
            yield self._overall_finding(steady, steady_score)

    def _raise_in_groups(self, shifted: list[str], score: Shift | None) -> Iterator[Finding]:
        """Yield a finding for each broken input, and one for each other sort of input.

        `score` is the score's shift if that exceeds the limits, and otherwise None.
        """
        calendar = []
        broken_inputs = []
        drifted = []
        harmless = []
        for name in shifted:
            if self._is_broken(name) and self._effects.relies_on(name):
                broken_inputs.append(name)
            elif name in self._context.data.calendar:
                calendar.append(name)
            elif self._has_large_effect(name):
                drifted.append(name)
            else:
                harmless.append(name)

        for name in broken_inputs:
            yield broken.judge(self._context, name, self._shifts[name], kind=_DRIFTED)
        # A broken input explains a shift of the score, which then needs no finding of its own.
        if drifted or (score and not broken_inputs):
            yield self._drifted_inputs(drifted, score)
        if harmless:
            yield self._harmless_inputs(harmless)
        if calendar:
            yield self._calendar_inputs(calendar)

    def _raise_input_by_input(self, shifted: list[str], score: Shift | None) -> Iterator[Finding]:
        """Yield a finding for each input, the largest effect first, and then one for the score.

        `score` is the score's shift if that exceeds the limits, and otherwise None.
        """
        for name in sorted(shifted, key=lambda name: -self._effects.moves.get(name, 0)):
            shift = self._shifts[name]
            mean_move = self._effects.in_words(name, self._context.data)
            if self._is_broken(name):
                finding = broken.judge(self._context, name, shift, kind=shift.cause)
                yield finding.with_sentence(mean_move).as_advisory(self._effects.excuses(finding))
            elif name in self._context.data.calendar:  # It moves by design.
                continue
            elif self._has_large_effect(name):
                yield self._drifted_inputs([name]).with_sentence(mean_move)
            else:
                yield self._harmless_inputs([name])
        if score:
            finding = self._warning(
                "The distribution of the scores has shifted since development", [], score, _SCORE
            )
            movers = self._effects.score_movers[:_MOST_NAMED_MOVERS]
            if movers:
                names = self._context.listing_of(movers)
                finding = finding.with_sentence(f"The shift comes mostly from {names}.")
            yield finding

    def _is_broken(self, name: str) -> bool:
        return broken.is_broken(self._context.data, name, self._shifts[name])

    def _has_large_effect(self, name: str) -> bool:
        """Return whether an input's shift moves the predictions enough to count."""
        return self._effects.of(name) > self._limits.drift_effect

    def _drifted_inputs(self, names: list[str], score: Shift | None = None) -> Finding:
        """Return one finding on these inputs, and on the score if its shift is given."""
        if self._policy.finding_per_input:
            return self._warning(
                f"{self._context.listing_of(names)} has shifted since development", names
            )

        shifts = [self._shifts[name] for name in names]
        subjects = [self._context.listing_of(names)] if names else []
        if score:
            shifts.append(score)
            subjects.append("the model's score")
        clause = f"The test set differs from the training rows in {', and in '.join(subjects)}"
        finding = self._warning(clause, names, score)
        if names and self._has_large_effect(names[0]):
            finding = finding.with_sentence(self._largest_effect_in_words(names))
        if any(shift.precedent and not shift.precedent.is_season_known for shift in shifts):
            finding = finding.with_sentence(NEW_SEASON)
        return finding

    def _largest_effect_in_words(self, names: list[str]) -> str:
        """Return a sentence on the largest effect among these inputs, or "" if it is unknown."""
        name = max(names, key=self._effects.of)
        effect = self._effects.with_interval(name, self._shifts[name])
        if effect is None:
            return ""
        return (
            f"The shift in {self._context.label_of(name)} moves the predictions by "
            f"{interval(effect, 2)} standard deviations. A shift counts if that is over "
            f"{self._limits.drift_effect:g}."
        )

    def _harmless_inputs(self, names: list[str]) -> Finding:
        """Return one advisory finding on inputs whose shifts hardly move the predictions."""
        finding = self._drifted_inputs(names).with_sentence(self._largest_effect_in_words(names))
        mean_move = self._effects.in_words(max(names, key=self._effects.of), self._context.data)
        finding = finding.with_sentence(mean_move)
        return finding.with_advice(_HARMLESS_ADVICE).as_advisory()

    def _calendar_inputs(self, names: list[str]) -> Finding:
        """Return one advisory finding on calendar features. `names` has the largest shift first."""
        return Finding(
            status="warn",
            summary=f"The test set has other values of {self._context.listing_of(names)} than the "
            "training rows. That is expected, since these values follow the date and the test set "
            "is from other dates.",
            features=names,
            value=self._shifts[names[0]].psi,
            limit=self._limits.drift,
            advisory=True,
            advice=_CALENDAR_ADVICE,
            quantity=INDEX_AXIS,
            readings=[
                Reading(
                    subject=self._context.label_of(name),
                    estimate=self._shifts[name].estimate,
                    limit=self._limits.drift,
                )
                for name in names[:MOST_BARS]
            ],
        )

    def _warning(
        self, clause: str, names: list[str], score: Shift | None = None, kind: str = _DRIFTED
    ) -> Finding:
        """Return the finding on the shifts of these inputs and of any `score`, all past the limits.

        Its evidence is the shift that is furthest past its limit. `clause` opens the summary. It
        fails only if the config sets `drift_fail`.
        """
        limits = self._limits
        shifts = [(self._context.label_of(name), self._shifts[name]) for name in names]
        if score:
            shifts.append((SCORE_LABEL, score))
        label, surest = max(shifts, key=lambda pair: pair[1].judged.low / limits.limit_for(pair[1]))
        subject = "Its stability index"
        if len(shifts) > 1:
            subject = f"The stability index of {'the score' if surest is score else label}"
        summary = f"{clause}. {subject} {self._index_in_words(surest)}."
        # If there are too many for one chart, those that the summary speaks of are kept.
        shifts.sort(key=lambda pair: (pair[1] is not surest, pair[1] is not score))
        readings = [limits.reading_of(*pair) for pair in shifts[:MOST_BARS]]
        fails = limits.drift_fail is not None and surest.judged.low > limits.drift_fail
        finding = Finding(
            status="fail" if fails else "warn",
            summary=summary,
            kind=kind,
            features=names,
            limit=limits.limit_for(surest),
            ideal=0,
            worse="higher",
        )
        return finding.with_estimate(surest.judged).with_readings(INDEX_AXIS, readings)

    def _index_in_words(self, shift: Shift) -> str:
        """Return the rest of a sentence whose subject is an index: its value and its limit."""
        index = number(shift.judged.value, 2)
        limit = f"{round(self._limits.limit_for(shift), 2):g}"
        precedent = shift.precedent
        if precedent is None:
            return f"is {index}, and the limit is {limit}"
        like = "same season" if precedent.is_season_known else f"most similar {precedent.every}"
        return (
            f"is {index} against the {like}. The limit is {limit}, given that development's own "
            f"{precedent.every}s reached {number(precedent.usual, 2)}"
        )

    def _unlisted_findings(
        self, steady: dict[str, Shift], score: Shift | None
    ) -> Iterator[Finding]:
        """Yield an unlisted finding for each shift within the limits, for later comparisons."""
        for name, shift in steady.items():
            subject = f"The stability index of {self._context.label_of(name)}"
            yield self._within_limits(shift, subject, [name]).unlisted()
        if score:
            kind = _SCORE if self._policy.finding_per_input else _DRIFTED
            subject = "The stability index of the score"
            yield self._within_limits(score, subject, [], kind).unlisted()

    def _overall_finding(self, steady: dict[str, Shift], score: Shift | None) -> Finding:
        """Return the check's line in the report for a sample in which nothing is raised."""
        shifts = list(steady.values())
        if score and self._context.is_period:
            # The page's grid shows an undecided test of the score, so this line must not pass.
            of_score = self._within_limits(score, "The stability index of the score", [])
            if of_score.status != "pass":
                return of_score
        if score:
            shifts.append(score)
        if shifts:
            limit_for = self._limits.limit_for
            nearest = max(shifts, key=lambda shift: shift.judged.value / limit_for(shift))
            feed_faults = self._context.find(FeedFaults)
            opening = "Nothing has clearly drifted."
            if feed_faults and feed_faults.lost:
                opening = "No input that is present has clearly drifted."
            subject = f"{opening} The worst stability index"
            return self._within_limits(nearest, subject, [])
        if self._context.sample.rows < MIN_ROWS:
            return not_applicable("There are too few rows.")
        if self._scores_are_memorised:
            return not_applicable("The earlier scores look memorised, so they cannot be compared.")
        return not_applicable("There is no input or score that can be compared.")

    def _within_limits(
        self, shift: Shift, subject: str, names: list[str], kind: str = _DRIFTED
    ) -> Finding:
        """Return a pass, or an inconclusive finding if sampling may explain or hide a shift.

        `subject` opens the summary, and `names` are the finding's features.
        """
        limit = self._limits.limit_for(shift)
        is_past_limit = self._limits.is_past_limit(shift)
        could_hide_a_shift = shift.noise_ceiling > max(_MOST_NOISE, limit)
        finding = Finding(
            status="too_little_data" if is_past_limit or could_hide_a_shift else "pass",
            summary=f"{subject} {self._index_in_words(shift)}.",
            kind=kind,
            features=names,
            limit=limit,
            inconclusive=is_past_limit,
        )
        if is_past_limit:
            finding = finding.with_sentence("That is over the limit, but may be chance.")
        elif shift.judged.value > limit:
            summary = (
                f"{subject} is {number(shift.psi, 2)}, of which {number(shift.noise, 2)} is "
                f"expected by chance. The remaining {number(max(shift.psi - shift.noise, 0), 2)} "
                f"is within the limit of {self._limits.drift:g}."
            )
            finding = finding.model_copy(update={"summary": summary})
        elif could_hide_a_shift:
            finding = finding.with_sentence("So few rows could hide a shift.")
        return finding.with_estimate(shift.judged)
