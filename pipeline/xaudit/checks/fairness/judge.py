"""The fairness check, for each protected column."""

from collections.abc import Iterator, Sequence

from xaudit.checks.base import NOT_MEASURED, Context, Draft, found
from xaudit.checks.bounds import Bound, gravest
from xaudit.checks.fairness.records import Fairness, FairnessLimits, Protected
from xaudit.records import Estimate
from xaudit.schema.findings import CheckStatus
from xaudit.wording import count, interval, listing, number, percent


def findings(c: Context, limits: FairnessLimits) -> Iterator[Draft]:
    measured = c.find(Fairness)
    if measured is None:
        absent = found("not_applicable", "No column is listed under checks.protected.")
        yield NOT_MEASURED if "fairness" in c.model.failures else absent
    else:
        for name, column in measured.columns.items():
            for draft in _column(c, limits, c.named([name]), column, measured):
                yield draft | {"features": [name, *draft["features"]]}
    if c.data.classes:
        yield from _unstated_adverse(c, limits, measured)


def _selection(limits: FairnessLimits) -> Bound:
    return Bound(limits.selection_ratio, -1, "fail", ideal=1)  # its intervals are widened already


def whichever_is_favourable(drafts: Sequence[Draft], decisions: Sequence[str]) -> Draft:
    """Return one finding that holds whichever of two decisions is the favourable one.

    `drafts` judge the groups' rates of each decision in turn. A failure stands only if both fail.
    A disparity in the rates of one decision alone is a warning that states its condition.
    """
    worst, mildest = gravest(drafts)
    if worst["status"] not in ("warn", "fail"):
        return worst
    if mildest["status"] in ("warn", "fail"):
        summary = f"{mildest['summary']} The other decision's rates are past the limit too."
        return mildest | {"summary": summary}
    decision = decisions[drafts.index(worst)]
    summary = (
        f"{worst['summary']} That is a disadvantage only if “{decision}” is the favourable "
        "decision, and `adverse` does not say."
    )
    advice = "Name the unfavourable class under `adverse`, which settles this."
    return worst | {"status": "warn", "summary": summary, "advice": advice}


def _unstated_adverse(
    c: Context, limits: FairnessLimits, measured: Fairness | None
) -> Iterator[Draft]:
    """Yield a warning that `adverse` is missing, which counts if it would settle a disparity."""
    if c.setup.adverse_label is not None or measured is None:
        return
    if measured.decisions is None:
        summary = "No class is set as adverse, so the groups' rates of decisions are not compared."
        yield found("warn", summary, "adverse", advisory=True)
        return
    unsettled = []
    for name, column in measured.columns.items():
        drafts = _both_ways(c, limits, c.named([name]), column, measured.decisions)
        if sum(draft["status"] in ("warn", "fail") for draft in drafts) == 1:
            unsettled.append(name)
    summary = "`adverse` is not set, so the groups' rates of both decisions were compared."
    if unsettled:
        summary += f" Whether a group of {c.named(unsettled)} is at a disadvantage depends on it."
    yield found("warn", summary, "adverse", advisory=not unsettled)


def _judge_ratio(
    c: Context, limits: FairnessLimits, name: str, decision: str, ratio: Estimate, *groups: str
) -> Draft:
    """Return the finding on a ratio of two groups' rates. The reference group comes second."""
    group, reference = groups
    summary = (
        f"Where {name} is {group}, the decision “{decision}” is made {interval(ratio, 2)} "
        f"times as often as where it is {reference}; the limit is {limits.selection_ratio:g}."
    )
    draft = _selection(limits).judge(ratio, summary, "selection", rows=c.tested_rows)
    return draft | {"who": group}


def _selections(
    c: Context, limits: FairnessLimits, name: str, column: Protected, decision: str
) -> list[Draft]:
    """Return the one finding on the groups' rates of `decision`, or none without two groups."""
    ratios = [(group.ratio, group.name) for group in column.groups if group.ratio]
    drafts = [
        _judge_ratio(c, limits, name, decision, ratio, group, str(column.reference))
        for ratio, group in sorted(ratios, key=lambda entry: entry[0].value)
    ]
    return list(_worst(drafts))


def _both_ways(
    c: Context, limits: FairnessLimits, name: str, column: Protected, decisions: tuple[str, str]
) -> list[Draft]:
    """Return a finding for each of two decisions, or none if no groups can be compared."""
    first = _selections(c, limits, name, column, decisions[0])
    second = []
    if column.other_way and column.other_way_groups:
        groups = column.other_way_groups
        second.append(_judge_ratio(c, limits, name, decisions[1], column.other_way, *groups))
    if not (first or second):
        return []
    # A decision that no group ever gets is equally rare in all of them.
    alike = [found("pass", f"Every group of {name} gets the same decision.", "selection")]
    return [*(first or alike), *(second or alike)]


def _column(
    c: Context, limits: FairnessLimits, name: str, column: Protected, measured: Fairness
) -> Iterator[Draft]:
    if measured.decisions is None:
        selections = _selections(c, limits, name, column, str(measured.favourable))
    else:
        both = _both_ways(c, limits, name, column, measured.decisions)
        selections = [whichever_is_favourable(both, measured.decisions)] if both else []
    yield from selections
    if column.flips:  # what was seen to flip is a fact, so it has no interval
        did = "flips {} decisions" if c.data.classes else "moves {} predictions"
        did = did.format(f"{column.flipped_rows:,} of {column.probed_rows:,}")
        share = column.flips.value
        summary = (
            f"Changing {name} alone {did} ({percent(share)}); the limit is {percent(limits.flips)}."
        )
        status: CheckStatus = "fail" if share > limits.flips else "pass"
        yield found(status, summary, "flips", (), share, limits.flips)
    gaps = [(g.name, error, gap) for g in column.groups for error, gap in g.gaps.items()]
    errors = [
        Bound(limits.error_gap, ideal=0).judge(
            gap,
            f"Where {name} is {group}, the {error} exceeds the other rows' by {interval(gap, 2)}; "
            f"the limit is {limits.error_gap:g}.",
            "errors",
        )
        | {"who": f"{group} ({error})"}
        for group, error, gap in sorted(gaps, key=lambda entry: -entry[2].value)
    ]
    yield from _worst(errors)
    if proxies := [
        p for p, strength in column.proxies.items() if strength > limits.proxy and p in c.inputs
    ]:
        strength = column.proxies[proxies[0]]
        summary = (
            f"{c.named(proxies)} can stand in for {name}: association {number(strength)}, limit "
            f"{limits.proxy:g}."
        )
        yield found("warn", summary, "proxy", proxies, strength, limits.proxy)
    if small := [group for group in column.groups if not group.judged]:
        sizes = listing(f"{group.name} ({count(group.rows, 'row')})" for group in small)
        yield found("too_little_data", f"Too few rows to judge where {name} is {sizes}.", "small")
    if not (selections or gaps or small):
        yield found("too_little_data", f"{name} has no two groups that can be compared.", "small")


def _worst(drafts: list[Draft]) -> Iterator[Draft]:
    """One finding, which names every other group that is raised too."""
    ranked = gravest(drafts)
    also = [draft["who"] for draft in ranked[1:] if draft["status"] in ("warn", "fail")]
    for worst in ranked[:1]:
        yield worst | {"summary": worst["summary"] + f" Also: {listing(also)}." * bool(also)}
