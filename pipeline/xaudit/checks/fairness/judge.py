"""Judges the differences between the groups of each protected column.

These are the kinds of finding:

- selection: a group gets the favourable decision much less often than the best-treated group.
- flips: changing the protected column alone changes decisions, or a regression's predictions.
- errors: the model errs more for one group than for all the other rows.
- proxy: an input is so closely associated with the column that it can stand in for it.
- proxies: all the other inputs together tell two groups apart. This is advisory.
- intersection: a disparity that only two columns together show. This is advisory.
- small: a group has too few rows to be judged.
- unlisted: an input is named like a protected trait, and the config does not list it.
- adverse: the config does not say which decision is the unfavourable one.

The unfavourable decision is never guessed. With two classes and no `adverse`, the rates of both
decisions are judged, and `selection` fails only if both fail. The *counted decision* is the one
whose rates the groups' records hold: the favourable one, or without `adverse` the first class.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks.base import NOT_MEASURED, not_applicable, not_run
from xaudit.checks.bounds import Bound, gravest_first, gravity
from xaudit.checks.context import CheckContext
from xaudit.checks.fairness.records import (
    MOST_PROXY_ROWS,
    NONE_PROTECTED,
    Fairness,
    FairnessLimits,
    Group,
    Protected,
)
from xaudit.checks.words import percentage_points
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, listing, number, p_value, percent
from xaudit.data.summaries import association

_DECIMALS_OF_A_DIFFERENCE = 12  # A rounding error must not turn a rate of 0 into "under 0.1%".
_ADVICE_IN_A_PERIOD = (
    "See whether this lasts. If so, audit the model again on data that includes these rows. "
    "`xaudit remedy` can then search that audit for a model with less disparity."
)


class _GroupFinding(NamedTuple):
    """The finding on one group, before those of a column's groups are merged into one."""

    group: str  # the words by which another group's summary refers to it
    estimate: Estimate
    finding: Finding


def judge(context: CheckContext, limits: FairnessLimits) -> Iterator[Finding]:
    """Yield the findings on each protected column, and last the one on an unset `adverse`."""
    fairness = context.find(Fairness)
    if fairness is None:
        has_failed = "fairness" in context.model.failures
        yield NOT_MEASURED if has_failed else not_applicable(NONE_PROTECTED)
        return
    columns = [
        _ColumnJudge(context, limits, fairness, name, measured)
        for name, measured in fairness.columns.items()
    ]
    for column in columns:
        if column.name in context.setup.protected:
            yield from column.findings()
        else:
            yield from _tested_unasked(column)
    yield from _intersections(context, limits, fairness, columns)
    for name in context.setup.protected:
        if name not in fairness.columns:  # A monitored file may lack the column.
            yield not_run("selection", [name])
    lacks_adverse = context.data.classes and context.setup.adverse is None
    if lacks_adverse and context.setup.protected and context.policy.judges_development:
        listed = [column for column in columns if column.name in context.setup.protected]
        yield _unset_adverse(context, fairness, listed)


def _intersections(
    context: CheckContext,
    limits: FairnessLimits,
    fairness: Fairness,
    columns: Sequence["_ColumnJudge"],
) -> Iterator[Finding]:
    """Yield a finding for each pair of columns with a disparity that neither shows alone."""
    if fairness.favourable is None:
        return
    by_name = {column.name: column for column in columns}
    for pair in fairness.intersections:
        alone = [by_name[name].selection() for name in pair.features]
        if any(finding and finding.raised for finding in alone):
            continue
        both = Protected(groups=pair.groups, reference=pair.reference)
        label = context.listing_of(pair.features)
        finding = _ColumnJudge(context, limits, fairness, label, both, is_pair=True).selection()
        if finding and finding.raised:
            update = {"kind": "intersection", "features": list(pair.features), "status": "warn"}
            yield finding.model_copy(update=update).as_advisory().shown_on_page_one()


def _tested_unasked(column: "_ColumnJudge") -> Iterator[Finding]:
    """Yield the findings on an input that is named like a protected trait, and is not listed.

    Whether the law or the user's policy protects it is not known, so none of them counts. But page
    one says that the model takes it, with the gravest thing that the tests show.
    """
    findings = gravest_first(column.findings())
    summary = f"The model uses {column.label}, which may be a protected trait."
    if findings and findings[0].raised:
        summary += f" {findings[0].summary}"
    advice = (
        f"Decide whether {column.label} is protected in this use. If so, list it under "
        "`checks.protected`, so that its findings count, and under `data.drop`, so that the model "
        "does not use it."
    )
    notice = Finding(
        status="warn", summary=summary, kind="unlisted", features=[column.name], advice=advice
    )
    yield notice.as_advisory().shown_on_page_one()
    for finding in findings:
        yield finding.as_advisory() if finding.raised else finding.unlisted()


def _unset_adverse(
    context: CheckContext, fairness: Fairness, columns: Sequence["_ColumnJudge"]
) -> Finding:
    """Return a warning that `adverse` is unset, which counts only if a disparity depends on it."""
    if fairness.decisions is None:
        summary = "No class is set as adverse, so the groups' rates of decisions are not compared."
        return Finding(status="warn", summary=summary, kind="adverse", advisory=True)
    undetermined = []
    for column in columns:
        findings = column.findings_by_decision(fairness.decisions)
        # If both decisions show a disparity, or neither does, it does not matter which is adverse.
        if sum(finding.raised for finding in findings) == 1:
            undetermined.append(column.name)
    summary = (
        "The config does not say which decision is unfavourable, so the groups' rates of both "
        "were compared."
    )
    if undetermined:
        names = context.listing_of(undetermined)
        summary += f" Whether a group of {names} is at a disadvantage depends on it."
    return Finding(status="warn", summary=summary, kind="adverse", advisory=not undetermined)


def _whichever_is_favourable(findings: Sequence[Finding], decisions: Sequence[str]) -> Finding:
    """Return one finding that holds whichever of two decisions is the favourable one.

    `findings` judge the groups' rates of each decision in turn. A failure stands only if both fail.
    A disparity in the rates of one decision alone is a warning that states its condition.
    """
    graver, milder = gravest_first(findings)
    if not graver.raised:
        return graver
    if milder.raised:
        return milder.with_sentence(
            "There is a disparity whichever decision is the favourable one."
        )
    decision = decisions[findings.index(graver)]
    condition = (
        f"That is a disadvantage only if “{decision}” is the favourable decision, which the "
        "config does not say."
    )
    advice = "Decide which decision is the unfavourable one, and name its class under `adverse`."
    return graver.with_status("warn").with_sentence(condition).with_advice(advice)


def _too_high_or_low(overestimate: float) -> str:
    return f"{percent(abs(overestimate))} too {'low' if overestimate < 0 else 'high'}"


def _merged(by_group: list[_GroupFinding]) -> Finding | None:
    """Return the first of the gravest findings, naming the other groups that are raised too.

    It returns None if there are no findings.
    """
    if not by_group:
        return None
    gravest, *others = sorted(by_group, key=lambda entry: gravity(entry.finding))
    also_raised = [entry for entry in others if entry.finding.raised]
    if not also_raised:
        return gravest.finding
    groups = listing(entry.group for entry in also_raised)
    finding = gravest.finding.with_sentence(f"The same goes for {groups}.")
    return finding.with_readings_of([entry.finding for entry in also_raised])


@dataclass(frozen=True)
class _ColumnJudge:
    """Makes the findings on one protected column."""

    context: CheckContext
    limits: FairnessLimits
    fairness: Fairness
    name: str  # the column's name
    measured: Protected
    is_pair: bool = False  # If true, `name` names two columns, and each group has a value of both.

    @property
    def label(self) -> str:
        """Return what the report calls the column."""
        return self.context.label_of(self.name)

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each kind of test that has something to say."""
        selection = self.selection()
        errors = self._errors()
        small_groups = self._small_groups()
        proxies = self._proxies() or self._joint_proxies(selection)
        for finding in (selection, self._flips(), errors, proxies, small_groups):
            if finding is not None:
                yield finding
        if not (selection or errors or small_groups):
            yield self._too_little_data(f"{self.label} has no two groups that can be compared.")
        if selection is None and self.fairness.counted_decision:
            yield not_run("selection", [self.name])

    def findings_by_decision(self, decisions: tuple[str, str]) -> list[Finding]:
        """Return a finding on the rates of each of two decisions, or none without any rates."""
        counted_decision, other_decision = decisions
        counted = self._rates_of_counted_decision(counted_decision)
        other = None
        if self.measured.other_way and self.measured.other_way_groups:
            group, reference = self.measured.other_way_groups
            other = self._judge_ratio(
                other_decision, self.measured.other_way, group, reference, is_counted=False
            )
        if counted is None and other is None:
            return []
        # A decision that no group ever gets has no ratios, and is equally rare in all of them.
        summary = f"Every group of {self.label} gets the same decision."
        all_alike = Finding(status="pass", summary=summary, kind="selection", features=[self.name])
        return [counted or all_alike, other or all_alike]

    def selection(self) -> Finding | None:
        """Return the finding on the groups' rates of decisions, or None if none were compared."""
        if self.fairness.favourable is not None:
            return self._rates_of_counted_decision(self.fairness.favourable)
        decisions = self.fairness.decisions
        if decisions is None:
            return None
        findings = self.findings_by_decision(decisions)
        return _whichever_is_favourable(findings, decisions) if findings else None

    def _rates_of_counted_decision(self, decision: str) -> Finding | None:
        """Return the finding on the groups' rates of the counted decision, or None without any."""
        reference = self.measured.reference
        if reference is None:
            return None
        by_group = []
        for group in self.measured.groups:
            if group.ratio:
                finding = self._judge_ratio(decision, group.ratio, group.name, reference)
                if finding.raised:
                    finding = finding.with_sentence(self._adjusted_gap_in_words(group))
                by_group.append(_GroupFinding(f"the group “{group.name}”", group.ratio, finding))
        by_group.sort(key=lambda entry: entry.estimate.value)
        return _merged(by_group)

    def _adjusted_gap_in_words(self, group: Group) -> str:
        """Return a sentence on the difference after the controls, or "" if there are none."""
        if group.adjusted_difference is None:
            return ""
        points = interval(group.adjusted_difference.transformed(lambda share: 100 * share), 2)
        return f"Allowing for the controls, the two rates differ by {points} percentage points."

    def _joint_proxies(self, selection: Finding | None) -> Finding | None:
        """Return a note if the inputs together reveal the group of a disparity, or else None."""
        auc = self.measured.predictability
        limit = self.limits.joint_proxy
        if not (auc and auc.low > limit and selection and selection.raised):
            return None
        summary = (
            f"The other inputs together reveal whether {self.label} is {self.measured.lowest} or "
            f"{self.measured.reference}. They do so with a ROC AUC of {interval(auc, 2)}, and the "
            f"limit is {limit:g}."
        )
        finding = Bound(limit, ideal=0.5).judge(auc, summary, "proxies", [self.name])
        return finding.with_chart("ROC AUC of the other inputs", self.label).as_advisory()

    def _judge_ratio(
        self, decision: str, ratio: Estimate, group: str, reference: str, is_counted: bool = True
    ) -> Finding:
        """Return the finding on one group's rate of a decision over the `reference` group's.

        `is_counted` says whether it is the decision whose rates the groups' records hold.
        """
        limit = self.limits.selection_ratio
        what = f"the decision “{decision}”"
        if self.context.is_period and self.fairness.favourable:
            # A period's finding is read in a mail, far from the page that says which is favourable.
            what = f"the favourable decision “{decision}”"
        groups = {entry.name: entry for entry in self.measured.groups}
        rate, highest_rate = (
            percent(groups[name].outcome if is_counted else 1 - groups[name].outcome)
            for name in (group, reference)
        )
        digits = 2 if ratio.high < 1 and round(ratio.value, 2) != limit else 3
        significance = ""
        if is_counted and (p := groups[group].p_value) is not None and ratio.value < limit:
            significance = f" (p {p_value(p)})"
        here = f"{self.label} is {group}"
        there = f"it is {reference}"
        if self.is_pair:
            here = f"{self.label} are “{group}”"
            there = f"they are “{reference}”"
        summary = (
            f"Where {here}, {rate} get {what}, against {highest_rate} where {there}"
            f"{significance}. The ratio is {interval(ratio, digits)}, and must be at "
            f"least {limit:g}."
        )
        if group == reference:  # It has the lowest ratio only if all the rates are equal.
            summary = f"Every group of {self.label} that was compared gets {what} equally often."
        judged_groups = sum(entry.judged for entry in self.measured.groups)
        bound = self._bound(limit, direction=-1, ideal=1, comparisons=math.comb(judged_groups, 2))
        bound = replace(bound, fails_at=limit)
        finding = bound.judge(ratio, summary, "selection", [self.name], self.context.sample.rows)
        if self.context.is_period and finding.raised:
            finding = finding.with_advice(_ADVICE_IN_A_PERIOD)
        quantity = f"Rate of “{decision}”, as a ratio to the highest"
        return finding.with_chart(quantity, f"{self.label} is {group}")

    def _bound(self, limit: float, direction: int, ideal: float, comparisons: int) -> Bound:
        """Return a bound for an interval that was already widened for a column's `comparisons`."""
        allowed_for = max(comparisons, 1) * len(self.fairness.columns)
        factor = self.context.multiplicity_factor(already_allowed_for=allowed_for)
        return Bound(limit, direction, ideal, multiplicity_factor=factor)

    def _flips(self) -> Finding | None:
        """Return the finding on flips, or None if none could be tried.

        With the usual limit of 0, a single flip puts the whole interval past it.
        """
        if self.measured.flips is None:
            return None
        share = self.measured.flips.value
        limit = self.limits.flips
        rows = f"{self.measured.flipped_rows:,} of {self.measured.probed_rows:,}"
        if self.context.data.classes:
            effect = f"flips {rows} decisions"
        else:
            effect = f"moves {rows} predictions"
        if limit:
            rule = f"The limit is {percent(limit)}."
        elif not self.measured.flipped_rows:
            rule = "That is as required."
        elif self.name not in self.context.setup.protected:
            rule = "That would fail if it were listed as protected."
        else:
            noun = "decision" if self.context.data.classes else "prediction"
            rule = f"No {noun} is allowed to depend on a protected trait."
        summary = f"Changing {self.label} alone {effect} ({percent(share)}). {rule}"
        bound = Bound(limit, ideal=0, fails_at=limit)
        finding = bound.judge(self.measured.flips, summary, "flips", [self.name])
        return finding.with_percent_chart("Rows whose outcome changes", self.label)

    def _errors(self) -> Finding | None:
        """Return the finding on the group whose errors most exceed the other rows', or None."""
        limit = self.limits.error_gap
        comparisons = sum(len(group.gaps) for group in self.measured.groups)
        bound = self._bound(limit, direction=1, ideal=0, comparisons=comparisons)
        are_rates = bool(self.context.data.classes)
        by_group = []
        for group in self.measured.groups:
            for error_name, gap in group.gaps.items():
                summary = self._error_in_words(group, error_name)
                finding = bound.judge(gap, summary, "errors", [self.name]).with_chart(
                    f"Excess over the other rows{' (percentage points)' if are_rates else ''}",
                    f"{self.label} is {group.name}: {error_name}",
                    scale=100 if are_rates else 1,
                )
                by_group.append(
                    _GroupFinding(f"the {error_name} of the group “{group.name}”", gap, finding)
                )
        by_group.sort(key=lambda entry: -entry.estimate.value)
        return _merged(by_group)

    def _error_in_words(self, group: Group, error_name: str) -> str:
        """Return sentences on a group's error beside that of the other rows, and on the limit."""
        error = group.errors[error_name]
        error_of_others = round(error - group.gaps[error_name].value, _DECIMALS_OF_A_DIFFERENCE)
        limit = self.limits.error_gap
        as_text = percent if self.context.data.classes else number
        excess = percentage_points(limit) if self.context.data.classes else f"{limit:g}"
        here = f"{self.label} is {group.name}"
        others = as_text(error_of_others + 0.0)
        text = f"Where {here}, the {error_name} is {as_text(error)}, against {others} elsewhere."
        data = self.context.data
        if data.task == "binary":
            decided, actual = map(data.class_name, data.classes)
            if error_name == "false positive rate":
                decided, actual = actual, decided
            text += f" That is how often a row that is really “{actual}” is decided “{decided}”."
        elif data.amounts:
            text = (
                f"Where {here}, the predictions are {_too_high_or_low(error)}, and elsewhere "
                f"{_too_high_or_low(error_of_others)}, as a share of the overall mean prediction."
            )
            excess = percentage_points(limit)
        elif not data.classes:
            text += " Both are multiples of the mean absolute error of all rows."
        return f"{text} The limit is a gap of {excess}."

    def _proxies(self) -> Finding | None:
        """Return a warning if some of the model's inputs can stand in for the column, or None."""
        limit = self.limits.proxy
        proxies = {
            name: strength
            for name, strength in self.measured.proxies.items()
            if strength > limit and name in self.context.inputs
        }
        if not proxies:
            return None
        strongest = max(proxies.values())
        summary = (
            f"{self.context.listing_of(proxies)} can stand in for {self.label}. The association is "
            f"{'up to ' if len(proxies) > 1 else ''}{number(strongest)}, and the limit is "
            f"{limit:g}."
        )
        rows = min(self.context.data.rows, MOST_PROXY_ROWS)
        estimate = association.with_interval(strongest, rows)
        readings = [
            Reading(
                subject=self.context.listing_of([name, self.name]),
                estimate=association.with_interval(strength, rows),
                limit=limit,
            )
            for name, strength in proxies.items()
        ]
        finding = Bound(limit, ideal=0).judge(estimate, summary, "proxy", [self.name, *proxies])
        return finding.with_readings("Association (1 is perfect)", readings)

    def _small_groups(self) -> Finding | None:
        """Return the finding that names the groups that were not judged, or None if all were."""
        small = [group for group in self.measured.groups if not group.judged]
        if not small:
            return None
        sizes = listing(f"{group.name} ({count(group.rows, 'row')})" for group in small)
        return self._too_little_data(
            f"There are too few rows to judge where {self.label} is {sizes}."
        )

    def _too_little_data(self, summary: str) -> Finding:
        """Return a finding that some of the column's groups cannot be judged."""
        return Finding(
            status="too_little_data", summary=summary, kind="small", features=[self.name]
        )
