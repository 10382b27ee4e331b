"""The fairness check, for each protected column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, not_applicable, not_run
from xaudit.checks.bounds import Bound, gravest_first, gravity
from xaudit.checks.context import CheckContext
from xaudit.checks.fairness.records import Fairness, FairnessLimits, Protected
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, listing, number, percent


def judge(context: CheckContext, limits: FairnessLimits) -> Iterator[Finding]:
    """Yield the findings on each protected column, and last the one on an unset `adverse`."""
    fairness = context.find(Fairness)
    if fairness is None and "fairness" in context.model.failures:
        yield NOT_MEASURED
        return
    if fairness is None:
        yield not_applicable("No column is listed under checks.protected.")
        return
    columns = [
        _ProtectedColumn(context, limits, fairness, name, column)
        for name, column in fairness.columns.items()
    ]
    for column in columns:
        yield from column.findings()
    for name in context.setup.protected:
        if name not in fairness.columns:
            yield not_run("selection", [name])
    is_unstated = context.data.classes and context.setup.adverse is None
    if is_unstated and context.policy.judges_development:
        yield _unstated_adverse(context, fairness, columns)


def _unstated_adverse(
    context: CheckContext, fairness: Fairness, columns: Sequence["_ProtectedColumn"]
) -> Finding:
    """Return a warning that `adverse` is missing, which counts if it would settle a disparity."""
    if fairness.decisions is None:
        summary = "No class is set as adverse, so the groups' rates of decisions are not compared."
        return Finding(status="warn", summary=summary, kind="adverse", advisory=True)
    unsettled = [
        column.name
        for column in columns
        if sum(finding.raised for finding in column.each_decision(fairness.decisions)) == 1
    ]
    summary = "`adverse` is not set, so the groups' rates of both decisions were compared."
    if unsettled:
        names = context.named(unsettled)
        summary += f" Whether a group of {names} is at a disadvantage depends on it."
    return Finding(status="warn", summary=summary, kind="adverse", advisory=not unsettled)


def _whichever_is_favourable(findings: Sequence[Finding], decisions: Sequence[str]) -> Finding:
    """Return one finding that holds whichever of two decisions is the favourable one.

    `findings` judge the groups' rates of each decision in turn. A failure stands only if both fail.
    A disparity in the rates of one decision alone is a warning that states its condition.
    """
    worst, mildest = gravest_first(findings)
    if not worst.raised:
        return worst
    if mildest.raised:
        return mildest.with_sentence("The other decision's rates are past the limit too.")
    decision = decisions[findings.index(worst)]
    condition = (
        f"That is a disadvantage only if “{decision}” is the favourable decision, and `adverse` "
        "does not say."
    )
    advice = "Name the unfavourable class under `adverse`, which settles this."
    return worst.with_status("warn").with_sentence(condition).with_advice(advice)


def _gravest_naming_the_rest(by_group: list[tuple[str, Finding]]) -> Finding | None:
    """Return the gravest of some groups' findings, which names the others that are raised too."""
    if not by_group:
        return None
    (_, worst), *others = sorted(by_group, key=lambda pair: gravity(pair[1]))
    also_raised = [group for group, finding in others if finding.raised]
    return worst.with_sentence(f"Also: {listing(also_raised)}.") if also_raised else worst


@dataclass(frozen=True)
class _ProtectedColumn:
    """Judges what was measured for one protected column."""

    context: CheckContext
    limits: FairnessLimits
    fairness: Fairness
    name: str
    measured: Protected

    @property
    def label(self) -> str:
        """Return the column's name in the report."""
        return self.context.named([self.name])

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each kind of test that has something to say."""
        selection = self._selection()
        errors = self._errors()
        small_groups = self._small_groups()
        yield from filter(None, [selection, self._flips(), errors, self._proxies(), small_groups])
        if not (selection or errors or small_groups):
            yield self._too_small(f"{self.label} has no two groups that can be compared.")
        if selection is None and (self.fairness.favourable or self.fairness.decisions):
            yield not_run("selection", [self.name])

    def each_decision(self, decisions: tuple[str, str]) -> list[Finding]:
        """Return a finding for each of two decisions, or none if no groups can be compared."""
        first = self._rates_of(decisions[0])
        second = None
        if self.measured.other_way and self.measured.other_way_groups:
            group, reference = self.measured.other_way_groups
            second = self._ratio(decisions[1], self.measured.other_way, group, reference)
        if not (first or second):
            return []
        # A decision that no group ever gets is equally rare in all of them.
        summary = f"Every group of {self.label} gets the same decision."
        alike = Finding(status="pass", summary=summary, kind="selection", features=[self.name])
        return [first or alike, second or alike]

    def _selection(self) -> Finding | None:
        """Return the finding on the groups' rates of decisions, if two can be compared."""
        decisions = self.fairness.decisions
        if decisions is None:
            return self._rates_of(str(self.fairness.favourable))
        findings = self.each_decision(decisions)
        return _whichever_is_favourable(findings, decisions) if findings else None

    def _rates_of(self, decision: str) -> Finding | None:
        """Return the finding on the decision whose rates the groups hold."""
        reference = str(self.measured.reference)
        ratios = [(group.name, group.ratio) for group in self.measured.groups if group.ratio]
        ratios.sort(key=lambda pair: pair[1].value)
        return _gravest_naming_the_rest(
            [(group, self._ratio(decision, ratio, group, reference)) for group, ratio in ratios]
        )

    def _ratio(self, decision: str, ratio: Estimate, group: str, reference: str) -> Finding:
        """Return the finding on one group's rate over that of the reference group."""
        limit = self.limits.selection_ratio
        summary = (
            f"Where {self.label} is {group}, the decision “{decision}” is made "
            f"{interval(ratio, 2)} times as often as where it is {reference}; the limit is "
            f"{limit:g}."
        )
        # The interval allows for the number of tests already.
        conclusive_only = self.context.policy.conclusive_only
        bound = Bound(limit, -1, "fail", ideal=1, conclusive_only=conclusive_only)
        return bound.judge(ratio, summary, "selection", [self.name], self.context.sample.rows)

    def _flips(self) -> Finding | None:
        """Return the finding on flips. What was seen to flip is a fact, so it has no interval."""
        if self.measured.flips is None:
            return None
        share = self.measured.flips.value
        rows = f"{self.measured.flipped_rows:,} of {self.measured.probed_rows:,}"
        effect = f"moves {rows} predictions"
        if self.context.data.classes:
            effect = f"flips {rows} decisions"
        summary = (
            f"Changing {self.label} alone {effect} ({percent(share)}); the limit is "
            f"{percent(self.limits.flips)}."
        )
        return Finding(
            status="fail" if share > self.limits.flips else "pass",
            summary=summary,
            kind="flips",
            features=[self.name],
            value=share,
            limit=self.limits.flips,
        )

    def _errors(self) -> Finding | None:
        """Return the finding on the group whose errors most exceed those of the other rows."""
        limit = self.limits.error_gap
        gaps = [
            (group.name, error, gap)
            for group in self.measured.groups
            for error, gap in group.gaps.items()
        ]
        by_group = []
        for group, error, gap in sorted(gaps, key=lambda entry: -entry[2].value):
            summary = (
                f"Where {self.label} is {group}, the {error} exceeds the other rows' by "
                f"{interval(gap, 2)}; the limit is {limit:g}."
            )
            finding = Bound(limit, ideal=0).judge(gap, summary, "errors", [self.name])
            by_group.append((f"{group} ({error})", finding))
        return _gravest_naming_the_rest(by_group)

    def _proxies(self) -> Finding | None:
        """Return a warning if some of the model's inputs can stand in for the column."""
        limit = self.limits.proxy
        strengths = self.measured.proxies
        proxies = [
            name for name in strengths if strengths[name] > limit and name in self.context.inputs
        ]
        if not proxies:
            return None
        strongest = strengths[proxies[0]]
        summary = (
            f"{self.context.named(proxies)} can stand in for {self.label}: association "
            f"{number(strongest)}, limit {limit:g}."
        )
        return Finding(
            status="warn",
            summary=summary,
            kind="proxy",
            features=[self.name, *proxies],
            value=strongest,
            limit=limit,
        )

    def _small_groups(self) -> Finding | None:
        """Return the finding that names the groups that were not judged, if there are any."""
        small = [group for group in self.measured.groups if not group.judged]
        if not small:
            return None
        sizes = listing(f"{group.name} ({count(group.rows, 'row')})" for group in small)
        return self._too_small(f"Too few rows to judge where {self.label} is {sizes}.")

    def _too_small(self, summary: str) -> Finding:
        """Return a finding that some of the column's groups cannot be judged."""
        return Finding(
            status="too_little_data", summary=summary, kind="small", features=[self.name]
        )
