"""The report's section on fairness: the outcomes and errors of each protected column's groups.

A group's *outcome* is its rate of one decision, or its mean prediction if no decision is counted.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from xaudit.analysis.display.blocks import Block, Figure, Fold, Table, Text, long_table
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.checks import limit_chart
from xaudit.checks.fairness import lending_section
from xaudit.checks.fairness.records import (
    LEAST_STORED_ASSOCIATION,
    NONE_PROTECTED,
    Fairness,
    Group,
    Protected,
)
from xaudit.core.wording import count, interval, listing, number, percent, sentence

CHARTED_KINDS = ("selection", "errors")
_MOST_CHARTED_GROUPS = 25
_MEAN_CONFIDENCE = "Mean confidence"
_UNFOLDED_GROUPS = 12
_CHART_WIDTH = 310  # Three charts of this width fit side by side.


def blocks(page: Page) -> Iterator[Block]:
    """Yield the figures, tables and sentences on each protected column, or why there are none."""
    fairness = page.find_as_judged(Fairness, "fairness")
    if fairness is None:
        note = Text(f"{NONE_PROTECTED} Name any under `checks.protected`.", "note")
        yield from page.why_absent("fairness") or [note]
        return
    yield from limit_chart.figures(page, "fairness", CHARTED_KINDS)
    if fairness is not page.find(Fairness):
        yield Text(page.further_rows_in_words(), "note")
    for name, column in fairness.columns.items():
        yield from _groups(page, name, column, fairness.counted_decision)
        yield from lending_section.of_column(page, name, column, fairness.controls)
        yield Text(_flips_and_proxies(page, name, column))
    yield from lending_section.of_all_columns(page, fairness)
    yield Text(
        "A difference between groups is not proof of unfair treatment, nor is its absence proof "
        "of fairness.",
        "note",
    )


def _groups(page: Page, name: str, column: Protected, decision: str | None) -> Iterator[Block]:
    """Yield charts and a table of one column's groups, or the table alone if all are too small."""
    outcome_title = _outcome_title(page, decision)
    table = _table(page, name, column, outcome_title)
    charts = _charts(page, name, column, outcome_title)
    if not charts:
        yield from long_table(table, _UNFOLDED_GROUPS, "groups")
        return
    caption = f"These are the groups of {page.label(name)}, with the number of rows in brackets."
    if decision and page.setup.adverse is not None:
        caption += f" The favourable decision is “{decision}”."
    yield Figure(charts, caption)
    yield Fold("The same as a table, with intervals", [table])


def _outcome_title(page: Page, decision: str | None) -> str:
    """Return the heading for the groups' outcomes, which are rates of `decision` if it is given."""
    if decision:
        return f"Decided {decision}"
    return _MEAN_CONFIDENCE if page.data.classes else "Mean prediction"


def _table(page: Page, name: str, column: Protected, outcome_title: str) -> Table:
    """Return a table of each group's rows, outcome, ratio to the reference group, and errors."""
    head = [page.label(name), "Rows", outcome_title]
    if column.reference:
        head.append(f"Ratio to the group “{column.reference}”")
    head += [sentence(error_name) for error_name in column.groups[0].errors]
    rows = [_table_row(page, group, column.reference) for group in column.groups]
    return Table(head, rows, figures_from=1)


def _table_row(page: Page, group: Group, reference: str | None) -> list[str]:
    """Return one group's cells. There is none for a ratio if there is no `reference` group."""
    as_text = percent if page.data.classes else number
    name = group.name if group.judged else f"{group.name} (too few to judge)"
    cells = [name, f"{group.rows:,}", as_text(group.outcome)]
    if group.name == reference:
        cells.append("1")
    elif reference:
        cells.append(interval(group.ratio, 2) if group.ratio else "")
    for error in group.errors.values():
        cells.append("" if math.isnan(error) else as_text(error))
    return cells


def _charts(page: Page, name: str, column: Protected, outcome_title: str) -> list[Chart]:
    """Return bar charts of the judged groups: one of their outcomes, and one for each error."""
    groups = [group for group in column.groups if group.judged]
    if not groups:
        return []
    if len(groups) > _MOST_CHARTED_GROUPS:
        # The groups with the lowest outcomes are kept, and for comparison the one with the highest.
        groups.sort(key=lambda group: group.outcome)
        groups = [*groups[: _MOST_CHARTED_GROUPS - 1], groups[-1]]
    values_by_title = {outcome_title: [group.outcome for group in groups]}
    for error_name in groups[0].errors:
        values_by_title[sentence(error_name)] = [group.errors[error_name] for group in groups]

    bar_names = [f"{group.name} ({group.rows:,})" for group in groups]
    charts = []
    for title, values in values_by_title.items():
        is_share = page.data.classes and title != _MEAN_CONFIDENCE
        unit = "Share of rows" if is_share else "Mean"
        chart = bars(f"{title} by {page.label(name)}", bar_names, values, unit, title=title)
        charts.append(replace(chart, width=_CHART_WIDTH))
    return charts


def _flips_and_proxies(page: Page, name: str, column: Protected) -> str:
    """Return sentences on how the column itself, or other features, can reach the model."""
    label = page.label(name)
    sentences = []
    if name not in page.data.features:
        sentences.append(f"{label} is not a feature.")
    if column.flips:
        outcomes = count(column.probed_rows, "decision" if page.data.classes else "prediction")
        sentences.append(
            f"Giving a row another group's {label}, and changing nothing else, changes "
            f"{column.flipped_rows:,} of {outcomes}."
        )
    if column.proxies:
        proxies = listing(
            f"{page.label(proxy)} ({number(association, 2)})"
            for proxy, association in column.proxies.items()
        )
        sentences.append(f"On a scale from 0 to 1, {label} is associated with {proxies}.")
    else:
        least = f"{LEAST_STORED_ASSOCIATION:g}"
        sentences.append(f"No feature has an association of {least} or more with it.")
    return " ".join(sentences)
