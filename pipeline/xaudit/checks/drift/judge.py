"""Judges the shifts in the distributions of a sample's inputs and score.

A shift's size, its population stability index, decides whether it warns or fails. Its *effect*,
which is how far it moves the predictions, decides whether it counts towards the verdict or is only
advisory. An input whose shift exceeds the limits is one of these:

- A *calendar* feature, such as the month, which moves with the time by design.
- *Broken*: its `cause` says that it is in another unit, constant, empty or often missing. That
  points to a fault in its feed, and counts if the model uses the input at all.
- *Drifted*: the population has changed. That counts if its effect is over `drift_effect`, and is
  otherwise *harmless*.

An audit reports the drifted inputs and the score in one finding. Monitoring gives each its own
finding, so that a history can follow it, and then groups them under the one that matters most.
"""

from collections.abc import Iterator, Sequence

from xaudit.analysis.schema.findings import CheckStatus, Finding
from xaudit.checks.base import NOT_MEASURED, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.drift.records import REPAIR_THE_FEED, DriftLimits, ScoreDrift, shift_effects_in
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift
from xaudit.core.wording import listing, number, signed
from xaudit.data.summaries.bins import MIN_ROWS

# These are kinds of finding. In monitoring, a broken input's kind is its shift's `cause`.
_DRIFTED = ""
_SCORE = "score"

_SURE_FAULTS = ("unit", "empty", "constant")  # No change of the population has these causes.
_MISSING_VALUE_FAULTS = ("empty", "gaps")
_MOST_NAMED_MOVERS = 3
_CALENDAR_ADVICE = (
    "Make sure that the model is meant to carry these on into times that it has not seen."
)
_HARMLESS_ADVICE = "Nothing now; watch whether it grows."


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
                finding = finding.with_sentence(f"Also: {context.listing_of(other_inputs)}.")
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
        self._feed_faults = context.find(FeedFaults)

        judged_inputs = context.inputs
        if self._feed_faults:
            # The data quality check reports a lost input, which covers those derived from it.
            judged_inputs = judged_inputs - context.data.with_derived(self._feed_faults.lost)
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

        steady = {name: shift for name, shift in self._shifts.items() if name not in shifted}
        yield from self._unlisted_findings(steady, steady_score)
        if not raised:
            yield self._overall_finding(steady, steady_score)

    def _raise_in_groups(self, shifted: list[str], score: Shift | None) -> Iterator[Finding]:
        """Yield a finding for each broken input, and one for each other sort of input.

        `score` is the score's shift if that exceeds the limits, and otherwise None.
        """
        calendar = []
        broken = []
        drifted = []
        harmless = []
        for name in shifted:
            if name in self._context.data.calendar:
                calendar.append(name)
            elif self._is_broken(name) and self._effects.relies_on(name):
                broken.append(name)
            elif self._has_large_effect(name):
                drifted.append(name)
            else:
                harmless.append(name)

        for name in broken:
            yield self._broken_input(name, kind=_DRIFTED)
        # A broken input explains a shift of the score, which then needs no finding of its own.
        if drifted or (score and not broken):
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
            cause = self._shifts[name].cause
            # A date moves by design, and a feature such as the month is constant within a period.
            # Only missing values are a fault in these.
            if name in self._context.data.calendar and cause not in _MISSING_VALUE_FAULTS:
                continue
            mean_move = self._effects.mean_move_in_words(name)
            if self._is_broken(name):
                finding = self._broken_input(name, kind=cause).with_sentence(mean_move)
                yield finding.as_advisory(not self._effects.relies_on(name))
            elif self._has_large_effect(name):
                yield self._drifted_inputs([name]).with_sentence(mean_move)
            else:
                yield self._harmless_inputs([name])
        if score:
            finding = self._warn_or_fail([score], "The score differs from the audit's", [], _SCORE)
            movers = self._effects.score_movers[:_MOST_NAMED_MOVERS]
            if movers:
                names = self._context.listing_of(movers)
                finding = finding.with_sentence(f"It was moved most by {names}.")
            yield finding

    def _is_broken(self, name: str) -> bool:
        """Return whether an input's shift looks like a fault in its feed."""
        shift = self._shifts[name]
        if shift.factor:  # Only a shift that looks like a change of unit has a factor.
            return max(shift.factor, 1 / shift.factor) >= self._policy.least_unit_factor
        if shift.cause == "constant" and self._feed_faults:
            # An input that was nearly constant in training can be constant in a period by chance.
            return name not in self._feed_faults.nearly_constant
        return bool(shift.cause)

    def _has_large_effect(self, name: str) -> bool:
        """Return whether an input's shift moves the predictions enough to count."""
        return self._effects.of(name) > self._limits.drift_effect

    def _cause_in_words(self, name: str) -> str:
        """Return the clause that says what has happened to an input whose shift has a cause."""
        shift = self._shifts[name]
        label = self._context.label_of(name)
        # A period's sentence opens with the period's name, so it need not say where.
        where = "" if self._context.is_period else " in the external test"
        if shift.cause == "unit":
            return (
                f"{label} is about {number(shift.factor, 2)} times what it was in training, as if "
                "its unit had changed"
            )
        if shift.cause == "constant":
            return f"{label} has collapsed to one value{where}"
        if shift.cause == "empty":
            return f"{label} is empty{where}"
        return f"{label} is missing far more often{where} than in training"

    def _broken_input(self, name: str, kind: str) -> Finding:
        """Return the finding on an input whose feed looks broken."""
        shift = self._shifts[name]
        finding = self._warn_or_fail([shift], self._cause_in_words(name), [name], kind)
        if self._policy.broken_feed_fails and shift.cause in _SURE_FAULTS:
            finding = finding.with_status("fail")
        return finding.with_advice(REPAIR_THE_FEED)

    def _drifted_inputs(self, names: list[str], score: Shift | None = None) -> Finding:
        """Return one finding on these inputs, and on the score if its shift is given."""
        shifts = [self._shifts[name] for name in names]
        if self._policy.finding_per_input:
            (name,) = names
            if self._shifts[name].cause:
                clause = self._cause_in_words(name)
            else:
                clause = f"{self._context.listing_of(names)} differs from training"
            return self._warn_or_fail(shifts, clause, names)

        subjects = [self._context.listing_of(names)] if names else []
        if score:
            shifts.append(score)
            subjects.append("the model's score")
        what = listing(subjects, joiner="and in")
        clause = f"The external test differs from the training rows in {what}"
        return self._warn_or_fail(shifts, clause, names)

    def _harmless_inputs(self, names: list[str]) -> Finding:
        """Return one advisory finding on inputs whose shifts hardly move the predictions."""
        name = max(names, key=self._effects.of)
        effect = number(self._effects.of(name), 2)
        clause = f"That moves the predictions by only {effect} of their spread"
        if name in self._effects.mean_moves:
            clause += f", and their mean by {signed(self._effects.mean_moves[name], 2)}"
        finding = self._drifted_inputs(names).with_sentence(f"{clause}.")
        return finding.with_advice(_HARMLESS_ADVICE).as_advisory()

    def _calendar_inputs(self, names: list[str]) -> Finding:
        """Return one advisory finding on calendar features. `names` has the largest shift first."""
        return Finding(
            status="warn",
            summary=f"{self._context.listing_of(names)} moved with the time, as the split intends.",
            features=names,
            value=self._shifts[names[0]].psi,
            limit=self._limits.drift,
            advisory=True,
            advice=_CALENDAR_ADVICE,
        )

    def _warn_or_fail(
        self, shifts: Sequence[Shift], clause: str, names: list[str], kind: str = _DRIFTED
    ) -> Finding:
        """Return a warning or a failure on some shifts, all of which exceed the limits.

        Its evidence is the shift whose interval has the highest low end. `clause` opens the
        summary, and `names` are the finding's features.
        """
        surest = max(shifts, key=lambda shift: shift.estimate.low)
        bound = self._exceeded_bound(surest)
        if bound is None:
            # Its interval is too wide to clear a limit, but its cause or its size still warrants a
            # warning. The limit is given as 0, so that the value lies past it as in any warning.
            finding = Finding(
                status="warn", summary=f"{clause}.", kind=kind, features=names, limit=0
            )
            return finding.with_estimate(surest.estimate)
        index = number(surest.psi)
        if len(shifts) > 1:
            index = f"up to {index}"
        summary = f"{clause}: stability index {index}, limit {bound.limit:g}."
        return bound.judge(surest.estimate, summary, kind, names, self._context.sample.rows)

    def _exceeded_bound(self, shift: Shift) -> Bound | None:
        """Return the graver limit that a shift is past, or None if its interval clears neither."""
        # If the policy allows inconclusive findings, the limit that fails applies as soon as the
        # index less its average noise is past it. Otherwise the whole interval must be past it.
        conclusive_only = self._policy.conclusive_only
        index = shift.estimate.low if conclusive_only else shift.psi - shift.noise
        if index > self._limits.drift_fail:
            return Bound(self._limits.drift_fail, status="fail")
        if shift.estimate.low > self._limits.drift:
            return Bound(self._limits.drift)
        return None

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
        if score:
            shifts.append(score)
        if shifts:
            largest = max(shifts, key=lambda shift: shift.psi)
            if self._context.is_period:
                subject = "Nothing has clearly drifted: the largest stability index"
                return self._within_limits(largest, subject, [])
            return self._within_limits(largest, "The largest stability index", [], says_limit=False)
        if self._context.sample.rows < MIN_ROWS:
            return not_applicable("There are too few rows.")
        if self._scores_are_memorised:
            return not_applicable("The earlier scores look memorised, so they cannot be compared.")
        return not_applicable("There is no input or score that can be compared.")

    def _within_limits(
        self,
        shift: Shift,
        subject: str,
        names: list[str],
        kind: str = _DRIFTED,
        says_limit: bool = True,
    ) -> Finding:
        """Return a pass, or "too little data" if noise could hide a shift past the limits.

        `subject` opens the summary, and `names` are the finding's features.
        """
        limit = self._limits.drift
        may_be_past_limit = shift.psi - shift.noise > limit
        could_hide_a_failure = shift.noise_ceiling > self._limits.drift_fail
        status: CheckStatus = "pass"
        if may_be_past_limit or could_hide_a_failure:
            status = "too_little_data"
        summary = f"{subject} is {number(shift.psi)}"
        if shift.psi > limit:
            summary += ", which sampling may account for"
        if says_limit:
            summary += f"; the limit is {limit:g}"
        finding = Finding(
            status=status, summary=f"{summary}.", kind=kind, features=names, limit=limit
        )
        return finding.with_estimate(shift.estimate)
