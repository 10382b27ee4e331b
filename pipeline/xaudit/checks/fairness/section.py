"""Each protected column's groups in the report."""

import math
from collections.abc import Iterator
from dataclasses import replace

from xaudit.analysis.display.blocks import Block, Figure, Fold, Table, Text, long_table
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.checks.fairness.records import Fairness, Protected
from xaudit.core.wording import count, interval, listing, number, percent, sentence

_CHARTED = 25


def blocks(page: Page) -> Iterator[Block]:
    found = page.find(Fairness)
    if found is None:
        yield from page.why_absent("fairness") or [
            Text("No column is listed under checks.protected.", "note")
        ]
        return
    decision = found.decisions[0] if found.decisions else found.favourable
    for name, column in found.columns.items():
        yield from _protected(page, name, column, decision)
    yield Text(
        "A difference between groups is not proof of unfair treatment, nor is its absence proof "
        "of fairness.",
        "note",
    )


def _protected(page: Page, name: str, column: Protected, decision: str | None) -> Iterator[Block]:
    errors = list(column.groups[0].errors)
    style = percent if page.data.classes else number
    outcome = "Mean confidence" if page.data.classes else "Mean prediction"
    rows = []
    for group in column.groups:
        ratio = (
            "1"
            if group.name == column.reference
            else interval(group.ratio, 2)
            if group.ratio
            else ""
        )
        rates = ["" if math.isnan(rate) else style(rate) for rate in group.errors.values()]
        who = [group.name + " (too few to judge)" * (not group.judged), f"{group.rows:,}"]
        rows.append([*who, style(group.outcome), *[ratio] * bool(column.reference), *rates])
    head = [page.label(name), "Rows", f"Decided {decision}" if decision else outcome]
    head += [*[f"Ratio to {column.reference}"] * bool(column.reference), *map(sentence, errors)]
    if charts := _charts(page, name, column, head[2]):
        caption = f"By {page.label(name)}, with each group's rows in brackets."
        if decision and page.config.adverse is not None:
            caption += f" The favourable decision is “{decision}”."
        yield Figure(charts, caption)
        yield Fold("The same as a table, with intervals", [Table(head, rows, 1)])
    else:
        yield from long_table(Table(head, rows, 1), 12, "groups")
    text = "" if name in page.data.features else f"{page.label(name)} is not a feature. "
    if column.flips:
        text += (
            f"Giving a row another group's {page.label(name)}, and changing nothing else, changes "
            f"{column.flipped_rows:,} of "
            f"{count(column.probed_rows, 'decision' if page.data.classes else 'prediction')}. "
        )
    proxies = [
        f"{page.label(proxy)} ({number(strength, 2)})" for proxy, strength in column.proxies.items()
    ]
    none = "No feature has an association of 0.3 or more with it."
    yield Text(text + (f"It is associated with {listing(proxies)}." if proxies else none))


def _charts(page: Page, name: str, column: Protected, outcome: str) -> list[Chart]:
    """Of very many groups, those with the lowest outcomes and the highest."""
    groups = [group for group in column.groups if group.judged]
    if len(groups) > _CHARTED:
        groups.sort(key=lambda group: group.outcome)
        groups = [*groups[: _CHARTED - 1], groups[-1]]
    names = [f"{group.name} ({group.rows:,})" for group in groups]
    series = {outcome: [group.outcome for group in groups]}
    series |= {sentence(e): [g.errors[e] for g in groups] for e in column.groups[0].errors}
    return [
        replace(bars(f"{title} by {page.label(name)}", names, values, "", title=title), width=310)
        for title, values in series.items()
        if groups
    ]
