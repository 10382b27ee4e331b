"""The chart and table of thresholds."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Sheet, Table
from xaudit.analysis.display.chart import Axis, Chart, Line, Mark, span
from xaudit.analysis.display.colours import BLUE, CLASSES, GREEN, GREY, INK, ORANGE
from xaudit.analysis.display.page import Page
from xaudit.checks.threshold.measure import Cut, CutOffs
from xaudit.core.wording import exact, number, percent
from xaudit.metrics.thresholds import ThresholdRule

_RATES = {"flagged": INK, "precision": BLUE, "recall": GREEN}
_GROUP_COLOURS = (ORANGE, *CLASSES[3:6])
_TABLED_GROUPS = 12


def blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("cut_offs")
    if not (found := page.find(CutOffs)):
        return
    x, own = [cut.threshold for cut in found.cuts], found.in_use
    rates = [Line(x, [getattr(cut, name) for cut in found.cuts], _RATES[name]) for name in _RATES]
    charts = [_chart("Rates", found, rates, (-0.02, 1.02))]
    keys = [Key(name, colour) for name, colour in _RATES.items()]
    if own.cost is not None:
        costs = [cut.cost or 0 for cut in found.cuts]
        charts.append(_chart("Cost per row", found, [Line(x, costs, INK)], span(0, costs)))
    ratios = list(zip(_ratios(page, found).items(), _GROUP_COLOURS))
    if ratios:
        lines = [Line(x, values, colour) for (_, values), colour in ratios]
        charts.append(_chart("Lowest selection ratio", found, lines, (-0.02, 1.02)))
        keys += [Key(f"by {page.label(name)}", colour) for (name, _), colour in ratios]
    width = 310 if len(charts) > 2 else 440
    yield Figure(
        [replace(chart, width=width) for chart in charts],
        f"The decision is {page.quoted(page.data.classes[1])} from a {page.data.score_name} of "
        f"{own.threshold:.4g}, {_source(page)}. That flags {percent(own.flagged)} of the rows, and "
        f"{percent(own.recall)} of that class.",
        [*keys, Key("the threshold", GREY, "dashes")],
    )
    yield Fold("What other thresholds would do", list(_tables(page, found)))


def _source(page: Page) -> str:
    rule = page.setup.threshold
    if page.model.type == "loaded":
        return "as the model or the config has it"
    if isinstance(rule, ThresholdRule) and rule.costs:
        return (
            f"for costs of {exact(rule.costs.false_positive)} per false positive and "
            f"{exact(rule.costs.false_negative)} per false negative"
        )
    if isinstance(rule, ThresholdRule) and rule.rate:
        return f"which flags at most {percent(rule.rate)} of the held-out rows"
    if isinstance(rule, str):
        return f"tuned on held-out training data by the {rule} rule"
    return "the default" if rule is None else "as configured"


def _chart(title: str, found: CutOffs, lines: list[Line], limits: tuple[float, float]) -> Chart:
    marks: list[Mark] = [Line([found.in_use.threshold] * 2, limits, GREY, 0.9, dashed=True), *lines]
    axes = Axis("Threshold"), Axis("", limits)
    return Chart(f"{title} at each threshold", *axes, marks, height=190, title=title)


def _ratios(page: Page, found: CutOffs) -> dict[str, np.ndarray]:
    """Return by column the lowest group's rate of favourable decisions over the highest's.

    There are none unless `adverse` says which decision is the favourable one.
    """
    adverse = page.setup.adverse
    if adverse is None:
        return {}
    ratios = {}
    for name, groups in found.by_group.items():
        if len(groups) > 1:
            rates = np.abs(np.array(list(groups.values())) - adverse)
            ratios[name] = rates.min(axis=0) / np.where(
                rates.max(axis=0) > 1e-9, rates.max(axis=0), np.nan
            )
    return ratios


def _tables(page: Page, found: CutOffs) -> Iterator[Table]:
    def named(cut: Cut) -> str:
        return f"{cut.threshold:.4g} (in use)" if cut is found.in_use else exact(cut.threshold)

    def share(value: float) -> str:
        return "" if math.isnan(value) else percent(round(value, 12))

    priced = found.in_use.cost is not None
    head = ["Threshold", "Flagged", "Precision", "Recall", "Event rate among the rest"]
    rows = [
        [named(cut), *map(share, (cut.flagged, cut.precision, cut.recall, cut.rest))]
        + [number(cut.cost)] * priced
        for cut in found.cuts
    ]
    yield Table(head + ["Cost per row"] * priced, rows, 1)
    ratios = _ratios(page, found)
    for name, flagged_by_group in found.by_group.items():
        if len(flagged_by_group) < 2:
            continue
        columns = {
            group: [share(rate) for rate in flagged]
            for group, flagged in list(flagged_by_group.items())[:_TABLED_GROUPS]
        }
        if name in ratios:
            columns["Lowest selection ratio"] = [number(ratio, 2) for ratio in ratios[name]]
        rows = [[named(cut), *cells] for cut, *cells in zip(found.cuts, *columns.values())]
        yield Table(["Threshold", *columns], rows, 1, f"The share flagged, by {page.label(name)}")


def sheets(page: Page) -> Iterator[Sheet]:
    if found := page.find(CutOffs):
        rows = [
            {**dict(cut), "in use": cut is found.in_use}
            | {
                f"flagged, {name}: {group}": own[at]
                for name, groups in found.by_group.items()
                for group, own in groups.items()
            }
            for at, cut in enumerate(found.cuts)
        ]
        yield Sheet("Thresholds", rows)
