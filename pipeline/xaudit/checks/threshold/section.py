"""The report's section and the workbook's sheet on what each threshold would do.

A row is *flagged* if its score reaches the threshold. A protected column's *lowest selection ratio*
is the lowest of its groups' rates of favourable decisions over the highest.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Sheet, Table
from xaudit.analysis.display.chart import Axis, Chart, Line, Mark, span
from xaudit.analysis.display.colours import BLUE, CLASSES, GREEN, GREY, INK, ORANGE
from xaudit.analysis.display.page import Page
from xaudit.checks import limit_chart
from xaudit.checks.threshold.measure import Cut, CutOffs
from xaudit.core.wording import exact, number, percent
from xaudit.metrics.thresholds import ThresholdRule

CHARTED_KINDS = ("one_sided", "cost")
_COLOUR_OF_RATE = {"flagged": INK, "precision": BLUE, "recall": GREEN}  # by the field of a `Cut`
# These differ from the rates' colours. Any further protected columns are left out of the chart.
_COLOURS_OF_PROTECTED_COLUMNS = (ORANGE, *CLASSES[3:6])
_LIMITS_OF_A_SHARE = (-0.02, 1.02)  # The margin keeps a line at 0 or at 1 visible.
_CHART_HEIGHT = 190
_WIDE_CHART = 440
_NARROW_CHART = 310  # Three charts of this width fit side by side.
_MOST_TABLED_GROUPS = 12
_LEAST_RATE = 1e-9  # A smaller rate is the rounding error of a rate of 0.


def blocks(page: Page) -> Iterator[Block]:
    """Yield the charts over all thresholds, and the same as tables."""
    yield from page.why_absent("cut_offs")
    cut_offs = page.find(CutOffs)
    if cut_offs is None:
        return
    ratios = _lowest_selection_ratios(page, cut_offs)
    yield _figure(page, cut_offs, ratios)
    yield from limit_chart.figures(page, "threshold", CHARTED_KINDS)
    tables = [_overall_table(page, cut_offs), *_group_tables(page, cut_offs, ratios)]
    yield Fold("What other thresholds would do", tables)


def _lowest_selection_ratios(page: Page, cut_offs: CutOffs) -> dict[str, np.ndarray]:
    """Return each protected column's lowest selection ratio at each threshold.

    There are none unless `adverse` says which decision is the favourable one. A ratio is NaN where
    no group gets that decision.
    """
    adverse = page.setup.adverse
    if adverse is None:
        return {}
    flagging_is_adverse = adverse == 1  # The positive class has the position 1.
    ratios = {}
    for name, flagged_by_group in cut_offs.by_group.items():
        if len(flagged_by_group) < 2:
            continue
        flagged = np.array(list(flagged_by_group.values()))  # [group, threshold]
        favoured = 1 - flagged if flagging_is_adverse else flagged
        highest = favoured.max(axis=0)
        ratios[name] = favoured.min(axis=0) / np.where(highest > _LEAST_RATE, highest, np.nan)
    return ratios


def _figure(page: Page, cut_offs: CutOffs, ratios: dict[str, np.ndarray]) -> Figure:
    """Return charts of the rates at each threshold, and of any costs and selection ratios."""
    cuts = cut_offs.cuts
    thresholds = [cut.threshold for cut in cuts]
    keys = []

    rate_lines = []
    for rate, colour in _COLOUR_OF_RATE.items():
        rate_lines.append(Line(thresholds, [getattr(cut, rate) for cut in cuts], colour))
        keys.append(Key(rate, colour))
    charts = [_chart("Rates", cut_offs, rate_lines, _LIMITS_OF_A_SHARE)]

    if cut_offs.in_use.cost is not None:
        costs = [cut.cost or 0 for cut in cuts]
        cost_line = Line(thresholds, costs, INK)
        charts.append(_chart("Cost per row", cut_offs, [cost_line], span(0, costs)))

    ratio_lines = []
    for name, colour in zip(ratios, _COLOURS_OF_PROTECTED_COLUMNS):
        ratio_lines.append(Line(thresholds, ratios[name], colour))
        keys.append(Key(f"by {page.label(name)}", colour))
    if ratio_lines:
        charts.append(_chart("Lowest selection ratio", cut_offs, ratio_lines, _LIMITS_OF_A_SHARE))

    keys.append(Key("the threshold", GREY, "dashes"))
    width = _NARROW_CHART if len(charts) == 3 else _WIDE_CHART
    charts = [replace(chart, width=width) for chart in charts]
    return Figure(charts, _caption(page, cut_offs.in_use), keys)


def _chart(
    title: str, cut_offs: CutOffs, lines: list[Line], y_limits: tuple[float, float]
) -> Chart:
    """Return a chart of these lines over the thresholds, with a dashed line at the one in use."""
    threshold = cut_offs.in_use.threshold
    marker = Line([threshold, threshold], y_limits, GREY, width=0.9, dashed=True)
    marks: list[Mark] = [marker, *lines]
    return Chart(
        f"{title} at each threshold",
        Axis("Threshold"),
        Axis("", y_limits),
        marks,
        height=_CHART_HEIGHT,
        title=title,
    )


def _caption(page: Page, in_use: Cut) -> str:
    """Return the sentences that say which threshold is in use, and what it does."""
    return (
        f"The decision is {page.decision_rule()}, {_origin_in_words(page)}. That flags "
        f"{percent(in_use.flagged)} of the test set, and {percent(in_use.recall)} of that class."
    )


def _origin_in_words(page: Page) -> str:
    """Return the clause that says where the model's threshold comes from."""
    setting = page.setup.threshold
    if page.model.is_loaded:
        return "as the model or the config has it"
    if setting is None:
        return "the default"
    if isinstance(setting, ThresholdRule) and setting.costs:
        return (
            f"for costs of {exact(setting.costs.false_positive)} per false positive and "
            f"{exact(setting.costs.false_negative)} per false negative"
        )
    if isinstance(setting, ThresholdRule) and setting.rate:
        return f"which flags at most {percent(setting.rate)} of the held-out rows"
    if isinstance(setting, str):
        return f"tuned on held-out training data by the {setting} rule"
    return "as configured"


def _overall_table(page: Page, cut_offs: CutOffs) -> Table:
    """Return a table with a line for each threshold, on all the rows."""
    has_costs = cut_offs.in_use.cost is not None
    head = ["Threshold", "Flagged", "Precision", "Recall", "Event rate among the rest"]
    if has_costs:
        head.append("Cost per row")
    rows = []
    for cut in cut_offs.cuts:
        shares = (cut.flagged, cut.precision, cut.recall, cut.rest)
        cells = [_threshold_cell(page, cut, cut_offs)]
        cells += [_share_cell(share) for share in shares]
        if has_costs:
            cells.append(number(cut.cost))
        rows.append(cells)
    return Table(head, rows, figures_from=1)


def _group_tables(page: Page, cut_offs: CutOffs, ratios: dict[str, np.ndarray]) -> Iterator[Table]:
    """Yield a table for each protected column, of the share of each group that is flagged."""
    thresholds = [_threshold_cell(page, cut, cut_offs) for cut in cut_offs.cuts]
    for name, flagged_by_group in cut_offs.by_group.items():
        if len(flagged_by_group) < 2:
            continue
        cells_by_heading = {}
        for group in list(flagged_by_group)[:_MOST_TABLED_GROUPS]:
            cells_by_heading[group] = [_share_cell(share) for share in flagged_by_group[group]]
        if name in ratios:
            cells_by_heading["Lowest selection ratio"] = [
                number(ratio, 2) for ratio in ratios[name]
            ]
        head = ["Threshold", *cells_by_heading]
        rows = [list(cells) for cells in zip(thresholds, *cells_by_heading.values())]
        caption = f"The share flagged, by {page.label(name)}"
        yield Table(head, rows, figures_from=1, caption=caption)


def _threshold_cell(page: Page, cut: Cut, cut_offs: CutOffs) -> str:
    """Return a threshold as the tables show it, with a remark on the model's own."""
    is_in_use = cut.threshold == cut_offs.in_use.threshold
    text = f"{cut.threshold:.4g}" if is_in_use else exact(cut.threshold)
    if page.model.fit and (points := page.model.fit.card.points_at(cut.threshold)) is not None:
        text += f", or {points:.0f} points"
    return f"{text} (in use)" if is_in_use else text


def _share_cell(share: float) -> str:
    """Return a share as a percentage, or "" if it is undefined."""
    if math.isnan(share):
        return ""
    # A sum of shares can fall short of 1 by a rounding error, and would read as "over 99.9%".
    return percent(round(share, 12))


def sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet with a line for each threshold, which covers every group."""
    cut_offs = page.find(CutOffs)
    if cut_offs is None:
        return
    rows = []
    for position, cut in enumerate(cut_offs.cuts):
        row = dict(cut)
        row["in use"] = cut is cut_offs.in_use
        for name, flagged_by_group in cut_offs.by_group.items():
            for group, flagged in flagged_by_group.items():
                row[f"flagged, {name}: {group}"] = flagged[position]
        rows.append(row)
    yield Sheet("Thresholds", rows)
