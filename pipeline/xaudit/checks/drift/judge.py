"""The drift check. A shift's size sets its status, and its effect whether it counts."""

from collections.abc import Iterator, Sequence

from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.drift.records import REPAIR_THE_FEED, DriftLimits, ScoreDrift, ShiftEffects
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift
from xaudit.core.wording import listing, number, sentence
from xaudit.data.summaries.bins import MIN_ROWS

_FAULTS_IN_WORDS = {
    "unit": "is about {factor} times what it was in training, as if its unit had changed",
    "constant": "has collapsed to one value in {sample}",
    "empty": "is empty in {sample}",
    "gaps": "is missing far more often in {sample} than in training",
}
_SURE_FAULTS = ("unit", "empty", "constant")  # No change of the population brings these about.
_BY_DESIGN = "Make sure that the model is meant to carry these on into times that it has not seen."
_HARMLESS = "Nothing now; watch whether it grows."
_NAMED_MOVERS = 3


def judge(context: CheckContext, limits: DriftLimits) -> Iterator[Finding]:
    """Yield the findings on the inputs and the score that have shifted, and then on the rest."""
    comparison = context.find(InputComparison)
    if comparison is None:
        yield NOT_MEASURED
    elif not context.sample.has_earlier_rows:
        yield not_applicable("Every row is tested, so there are none to compare with.")
    else:
        yield from _Shifts(context, limits, comparison).findings()


def under_the_weightiest(context: CheckContext, findings: list[Finding]) -> list[Finding]:
    """Return the findings with the inputs that merely moved, and the score, following the first.

    A new population shifts many inputs at once, and should be reported once.
    """
    unexplained = [finding for finding in findings if finding.counts and not finding.follows]
    moved_inputs = [finding for finding in unexplained if finding.features and not finding.kind]
    if not (context.policy.finding_per_input and moved_inputs):
        return findings
    leader = min(moved_inputs, key=lambda finding: finding.status != "fail")
    others = [finding.features[0] for finding in moved_inputs if finding is not leader]
    regrouped = []
    for finding in findings:
        if finding is leader and others:
            regrouped.append(finding.with_sentence(f"Also: {context.named(others)}."))
        elif finding is not leader and finding in unexplained and finding.kind in ("", "score"):
            regrouped.append(finding.with_cause(leader.id))
        else:
            regrouped.append(finding)
    return regrouped


class _Shifts:
    """The shifts of one sample's inputs and score."""

    def __init__(
        self, context: CheckContext, limits: DriftLimits, comparison: InputComparison
    ) -> None:
        self._context = context
        self._policy = context.policy
        self._limits = limits
        self._effects = context.find(ShiftEffects) or ShiftEffects(moves={})
        self._faults = context.find(FeedFaults)
        # A lost input is the data quality check's to report.
        lost = context.data.with_derived(self._faults.lost) if self._faults else set()
        self._shifts = {
            name: shift
            for name, shift in comparison.drift.items()
            if name in context.inputs and name not in lost
        }
        score_drift = context.find(ScoreDrift)
        self._score = score_drift.shift if score_drift and not score_drift.memorised else None

    def findings(self) -> Iterator[Finding]:
        """Yield the raised findings, grouped as the policy says, and then the others."""
        moved = [name for name, shift in self._shifts.items() if self._limits.exceeded_by(shift)]
        moved.sort(key=lambda name: -self._shifts[name].psi)
        moved_score = self._score if self._score and self._limits.exceeded_by(self._score) else None
        if self._policy.finding_per_input:
            raised = list(self._input_by_input(moved, moved_score))
        else:
            raised = list(self._by_kind_of_shift(moved, moved_score))
        yield from raised
        yield from self._unmoved(moved, None if moved_score else self._score, bool(raised))

    def _by_kind_of_shift(self, moved: list[str], score: Shift | None) -> Iterator[Finding]:
        """Yield a finding for each broken input, and one each for the other kinds of shift."""
        calendar = [name for name in moved if name in self._context.data.calendar]
        broken = [
            name
            for name in moved
            if name not in calendar and self._is_broken(name) and self._effects.relies_on(name)
        ]
        drifted = [name for name in moved if name not in calendar and name not in broken]
        weighty = [name for name in drifted if self._is_weighty(name)]
        harmless = [name for name in drifted if name not in weighty]
        for name in broken:
            yield self._broken_input(name, kind="")
        if weighty or (score and not broken):
            yield self._drifted(weighty, score)
        if harmless:
            yield self._harmless(harmless)
        if calendar:
            names = self._context.named(calendar)
            yield Finding(
                status="warn",
                summary=f"{names} moved with the time, as the split intends.",
                features=calendar,
                value=self._shifts[calendar[0]].psi,
                limit=self._limits.drift,
                advisory=True,
                advice=_BY_DESIGN,
            )

    def _input_by_input(self, moved: list[str], score: Shift | None) -> Iterator[Finding]:
        """Yield a finding for each input, with the largest effect first, and one for the score."""
        for name in sorted(moved, key=lambda name: -self._effects.moves.get(name, 0)):
            cause = self._shifts[name].cause
            # A date moves by design, and within a period a month has one value.
            if name in self._context.data.calendar and cause not in ("empty", "gaps"):
                continue
            if self._is_broken(name):
                finding = self._broken_input(name, kind=cause)
                finding = finding.as_advisory(not self._effects.relies_on(name))
            elif self._is_weighty(name):
                finding = self._drifted([name])
            else:
                yield self._harmless([name])
                continue
            yield finding.with_sentence(self._effects.mean_move_in_words(name))
        if score:
            finding = self._raised([score], "The score differs from the audit's", [], "score")
            if movers := self._effects.score_movers[:_NAMED_MOVERS]:
                names = self._context.named(movers)
                finding = finding.with_sentence(f"It was moved most by {names}.")
            yield finding

    def _is_broken(self, name: str) -> bool:
        """Return whether an input's shift looks like a fault in its feed."""
        shift = self._shifts[name]
        if shift.factor:
            return max(shift.factor, 1 / shift.factor) >= self._policy.least_unit_factor
        if shift.cause == "constant" and self._faults:
            return name not in self._faults.nearly_constant
        return bool(shift.cause)

    def _is_weighty(self, name: str) -> bool:
        """Return whether an input's shift moves the predictions enough to count."""
        return self._effects.of(name) > self._limits.drift_effect

    def _fault_in_words(self, name: str) -> str:
        """Return the clause that says what seems to be wrong with an input."""
        shift = self._shifts[name]
        fault = _FAULTS_IN_WORDS[shift.cause].format(
            factor=number(shift.factor, 2), sample=self._policy.sample_name
        )
        return f"{self._context.named([name])} {fault}"

    def _broken_input(self, name: str, kind: str) -> Finding:
        """Return the finding on an input whose feed looks broken."""
        shift = self._shifts[name]
        finding = self._raised([shift], self._fault_in_words(name), [name], kind)
        if self._policy.broken_feed_fails and shift.cause in _SURE_FAULTS:
            finding = finding.with_status("fail")
        return finding.with_advice(REPAIR_THE_FEED)

    def _drifted(self, names: list[str], score: Shift | None = None) -> Finding:
        """Return one finding on these inputs, and on the score if it is given."""
        shifts = [self._shifts[name] for name in names]
        if self._policy.finding_per_input and shifts[0].cause:
            return self._raised(shifts, self._fault_in_words(names[0]), names)
        subjects = [self._context.named(names)] if names else []
        if score:
            shifts.append(score)
            subjects.append("the model's score")
        sample = sentence(self._policy.sample_name)
        clause = f"{sample} differs from the training rows in {listing(subjects, 'and in')}"
        return self._raised(shifts, clause, names)

    def _harmless(self, names: list[str]) -> Finding:
        """Return one advisory finding on inputs whose shifts hardly move the predictions."""
        move = max(self._effects.of(name) for name in names)
        excuse = f"That moves the predictions by only {number(move, 2)} of their spread."
        return self._drifted(names).with_sentence(excuse).with_advice(_HARMLESS).as_advisory()

    def _raised(
        self, shifts: Sequence[Shift], clause: str, names: list[str], kind: str = ""
    ) -> Finding:
        """Return a warning or a failure on the surest of some shifts that exceed the limits."""
        limits = self._limits
        surest = max(shifts, key=lambda shift: shift.estimate.low)
        estimate = surest.estimate
        may_fail = estimate.low if self._policy.conclusive_only else surest.psi - surest.noise
        if may_fail > limits.drift_fail:
            bound = Bound(limits.drift_fail, status="fail")
        elif estimate.low > limits.drift:
            bound = Bound(limits.drift)
        else:  # It rests on few rows, so it is raised for its cause or its size, and no interval.
            finding = Finding(
                status="warn", summary=f"{clause}.", kind=kind, features=names, limit=0
            )
            return finding.with_estimate(estimate)
        index = f"up to {number(surest.psi)}" if len(shifts) > 1 else number(surest.psi)
        summary = f"{clause}: stability index {index}, limit {bound.limit:g}."
        return bound.judge(estimate, summary, kind, names, self._context.sample.rows)

    def _unmoved(
        self, moved: list[str], score: Shift | None, has_raised: bool
    ) -> Iterator[Finding]:
        """Yield unlisted findings on what is within the limits, and a line if none is raised."""
        unmoved = {name: shift for name, shift in self._shifts.items() if name not in moved}
        for name, shift in unmoved.items():
            yield self._within_limits(shift, "Its index", [name]).unlisted()
        shifts = list(unmoved.values())
        if score:
            kind = "score" if self._policy.finding_per_input else ""
            yield self._within_limits(score, "The score's index", [], kind).unlisted()
            shifts.append(score)
        if has_raised:
            return
        if shifts:
            largest = max(shifts, key=lambda shift: shift.psi)
            yield self._within_limits(largest, "The largest stability index", [])
        elif self._context.sample.rows < MIN_ROWS:
            yield not_applicable("There are too few rows.")
        else:
            yield not_applicable("Its earlier scores look memorised, so none compare.")

    def _within_limits(
        self, shift: Shift, subject: str, names: list[str], kind: str = ""
    ) -> Finding:
        """Return a pass, unless noise could hide a shift that is past the limits."""
        limits = self._limits
        is_noisy = shift.psi - shift.noise > limits.drift or shift.noise_ceiling > limits.drift_fail
        ending = ", which sampling may account for." if shift.psi > limits.drift else "."
        return Finding(
            status="too_little_data" if is_noisy else "pass",
            summary=f"{subject} is {number(shift.psi)}{ending}",
            kind=kind,
            features=names,
            limit=limits.drift,
        ).with_estimate(shift.estimate)
