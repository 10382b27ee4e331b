"""The fairness check, for each protected column."""

from collections.abc import Iterator

from xaudit.checks.base import NOT_MEASURED, Context, Draft, above, found
from xaudit.checks.fairness.records import Fairness, FairnessLimits, Protected
from xaudit.wording import count, interval, listing, number, percent


def findings(c: Context, limits: FairnessLimits) -> Iterator[Draft]:
    if (measured := c.find(Fairness)) is None:
        absent = found("not_applicable", "No column is listed under checks.protected.")
        yield NOT_MEASURED if "fairness" in c.model.failures else absent
        return
    for name, column in measured.columns.items():
        for draft in _column(c, limits, c.named([name]), column, measured.favourable):
            yield draft | {"features": [name, *draft["features"]]}


def _column(
    c: Context, limits: FairnessLimits, name: str, column: Protected, favourable: str | None
) -> Iterator[Draft]:
    if ratios := [(group.name, group.ratio) for group in column.groups if group.ratio]:
        group, ratio = min(
            ratios, key=lambda entry: (entry[1].high >= limits.selection_ratio, entry[1].value)
        )
        summary = (
            f"Where {name} is {group}, the decision “{favourable}” is made {interval(ratio, 2)} "
            f"times as often as where it is {column.reference}; the limit is "
            f"{limits.selection_ratio:g}."
        )
        status = above(-ratio.value, -ratio.high, -limits.selection_ratio, "fail")
        yield found(status, summary, "selection", (), ratio.value, limits.selection_ratio)
    if column.flips:
        summary = (
            f"Changing {name} alone flips {column.flipped_rows:,} of "
            f"{count(column.probed_rows, 'decision')} "
            f"({percent(column.flips.value)}); the limit is {percent(limits.flips)}."
        )
        status = above(column.flips.value, column.flips.low, limits.flips, "fail")
        yield found(status, summary, "flips", (), column.flips.value, limits.flips)
    if gaps := [(g.name, error, gap) for g in column.groups for error, gap in g.gaps.items()]:
        group, error, gap = max(
            gaps, key=lambda entry: (entry[2].low > limits.error_gap, entry[2].value)
        )
        summary = (
            f"Where {name} is {group}, the {error} exceeds the other rows' by {interval(gap, 2)}; "
            f"the limit is {limits.error_gap:g}."
        )
        status = above(gap.value, gap.low, limits.error_gap)
        yield found(status, summary, "errors", (), gap.value, limits.error_gap)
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
    if not (ratios or gaps or small):
        yield found("too_little_data", f"{name} has no two groups that can be compared.", "small")
