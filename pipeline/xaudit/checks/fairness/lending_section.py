"""Shows the review of fair lending: the gaps, their sources, and two columns' intersections."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Table, Text, long_table
from xaudit.analysis.display.page import Page
from xaudit.checks.fairness.records import Fairness, Group, Protected
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, listing, p_value, percent, signed

_UNFOLDED_GROUPS = 12


def of_column(page: Page, name: str, column: Protected, controls: list[str]) -> Iterator[Block]:
    """Yield the table of one column's gaps, and sentences on where the largest comes from."""
    judged = [group for group in column.groups if group.judged]
    if column.lowest is None or page.setup.adverse_or_positive is None:
        return
    decision = page.quoted(page.data.classes[page.setup.adverse_or_positive])
    cells_by_heading = {
        "Gap": [_in_points(group.difference) for group in judged],
        "p": ["" if group.p_value is None else p_value(group.p_value) for group in judged],
        "Gap after controls": [_in_points(group.adjusted_difference) for group in judged],
        "Odds ratio after controls": [_cell(group.adjusted_odds_ratio) for group in judged],
        "Gap in scores, in standard deviations": [
            _cell(group.score_difference) for group in judged
        ],
        "Observed over predicted": [_cell(group.calibration) for group in judged],
    }
    filled = {heading: cells for heading, cells in cells_by_heading.items() if any(cells)}
    rows = [list(cells) for cells in zip((group.name for group in judged), *filled.values())]
    caption = (
        f"The gap in deciding {decision}, in percentage points, by {page.label(name)} against "
        f"{column.reference}"
    )
    table = Table([page.label(name), *filled], rows, figures_from=1, caption=caption)
    yield from long_table(table, _UNFOLDED_GROUPS, "groups")
    if text := " ".join(_sentences(page, page.label(name), column, judged, controls, decision)):
        yield Text(text)


def _cell(estimate: Estimate | None) -> str:
    return interval(estimate, 3) if estimate else ""


def _in_points(share: Estimate | None) -> str:
    if share is None:
        return ""
    value, low, high = (100 * part for part in (share.value, share.low, share.high))
    return f"{value:z.1f} ({low:z.1f} to {high:z.1f})"


def _sentences(
    page: Page,
    label: str,
    column: Protected,
    judged: list[Group],
    controls: list[str],
    decision: str,
) -> Iterator[str]:
    lowest = next(group for group in judged if group.name == column.lowest)
    if controls and lowest.adjusted_difference is None:
        yield (
            f"The gap where {label} is {lowest.name} cannot be adjusted: the rows are too few, or "
            "the controls alone tell the two groups apart."
        )
    if sources := column.sources:
        yield (
            f"The group “{lowest.name}” gets the decision {decision} most often. Its average score "
            f"differs from that of “{column.reference}” by {signed(sources.total, 2)} in "
            f"{page.scale_name(sources.unit)}, where plus means towards {decision}."
        )
        for effect, is_towards in (("raised", True), ("lowered", False)):
            parts = [
                f"{page.label(name)} ({signed(gap, 2)})"
                for name, gap in sources.by_feature.items()
                if (gap > 0) == is_towards
            ]
            if parts:
                yield f"In SHAP values, that difference is {effect} by {listing(parts)}."
    if column.predictability:
        yield (
            f"Even without {label}, the other inputs tell these two groups apart with a ROC AUC of "
            f"{interval(column.predictability, 2)}, where 0.5 would be chance."
        )


def of_all_columns(page: Page, fairness: Fairness) -> Iterator[Block]:
    """Yield a table for each pair of protected columns, and a note on the tables of gaps."""
    for pair in fairness.intersections:
        groups = sorted(pair.groups, key=lambda group: group.outcome)
        rows = [
            [group.name, f"{group.rows:,}", percent(group.outcome), _cell(group.ratio)]
            for group in groups
        ]
        head = [page.labels(pair.features), "Rows", f"Decided {fairness.counted_decision}"]
        caption = f"The groups of {page.labels(pair.features)} together that have enough rows"
        table = Table([*head, "Ratio to the highest"], rows, figures_from=1, caption=caption)
        yield from long_table(table, _UNFOLDED_GROUPS, "groups")
    if not any(column.lowest for column in fairness.columns.values()):
        return
    controls = "To see what is left after legitimate factors, name those under `checks.controls`."
    if fairness.controls:
        controls = f"The controls are {page.labels(fairness.controls)}."
    yield Text(
        f"In brackets are 95% intervals. {controls} The check also compares each group's rate of "
        "favourable decisions with the highest. "
        "The usual limit for that ratio, 0.8, is a convention from employment law.",
        "note",
    )
