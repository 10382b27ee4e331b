"""Each protected column's groups in the report."""

import math
from collections.abc import Iterator

from xaudit.checks.fairness.records import Fairness, Protected
from xaudit.report.blocks import Block, Table, Text
from xaudit.report.page import Page
from xaudit.wording import count, interval, listing, number, percent, sentence


def blocks(page: Page) -> Iterator[Block]:
    found = page.find(Fairness)
    if found is None:
        yield from page.absent("fairness") or [
            Text("No column is listed under checks.protected.", "note")
        ]
        return
    for name, column in found.columns.items():
        yield from _protected(page, name, column, found.favourable)
    yield Text(
        "A difference between groups is not proof of unfair treatment, nor is its absence proof "
        "of fairness.",
        "note",
    )


def _protected(page: Page, name: str, column: Protected, favourable: str | None) -> Iterator[Block]:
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
    head = [page.label(name), "Rows", f"Decided {favourable}" if favourable else outcome]
    head += [*[f"Ratio to {column.reference}"] * bool(column.reference), *map(sentence, errors)]
    yield Table(head, rows, 1)
    text = "" if name in page.data.features else f"{page.label(name)} is not a feature. "
    if column.flips:
        text += (
            f"Giving a row another group's {page.label(name)}, and changing nothing else, flips "
            f"{column.flipped_rows:,} of {count(column.probed_rows, 'decision')}. "
        )
    proxies = [
        f"{page.label(proxy)} ({number(strength, 2)})" for proxy, strength in column.proxies.items()
    ]
    none = "No feature has an association of 0.3 or more with it."
    yield Text(text + (f"It is associated with {listing(proxies)}." if proxies else none))
