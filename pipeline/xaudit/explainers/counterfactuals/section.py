"""A row's counterfactuals as sentences, and its what-if plots."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Key, Table, Text
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide, Mark, span
from xaudit.analysis.display.colours import BLUE, GREY, INK, ORANGE
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.analysis.schema.cases import Case
from xaudit.core.wording import listing, number, sentence
from xaudit.explainers.counterfactuals.records import (
    Counterfactual,
    Counterfactuals,
    CounterfactualSettings,
    WhatIf,
)
from xaudit.explainers.tree import with_tree_steps

_UNMET = {
    "proven_impossible": "It is proven that no allowed change reaches the goal",
    "none_found": "The search found no allowed change that reaches the goal, though one may exist",
}


SHEET = LocalSheet(
    name="counterfactuals",
    compatibility="any model; proven for trees and linear models",
    form="cheapest change, and what-if curves",
    caveats="Changes the model's output, not necessarily the real outcome. Cheap by our cost may "
    "be hard in life. Proofs hold for the stated constraints and the data's precision.",
)


def note(page: Page) -> str:
    found = page.record(Counterfactuals)
    return (
        "A counterfactual costs its distance in standard deviations (1 for another level), plus "
        f"{found.change_cost:g} per changed feature; each was re-scored "
        f"by the model as printed. Real external-test rows typically lie "
        f"{number(found.usual_distance, 2)} from the nearest training row."
    )


def _terms(page: Page) -> str:
    """Every constraint that a proof assumed, and what the goal's number is."""
    settings, fixed = (
        page.config.explain.section(CounterfactualSettings),
        page.record(Counterfactuals).immutable,
    )
    rules = [f"{page.labels(fixed, len(fixed))} may not change"] * bool(fixed)
    rules += [f"{page.label(name)} may only {way}" for name, way in settings.direction.items()]
    rules += [f"{page.label(n)} stays from {a} to {b}" for n, (a, b) in settings.bounds.items()]
    rules.append(
        f"{'other ' * bool(settings.bounds)}new values lie within the training range, at the "
        "data's precision"
    )
    text = f"Allowed changes: {'; '.join(rules)}."
    if page.model.threshold is not None and settings.margin:
        text += (
            f" The goal lies {settings.margin:g} beyond the threshold of "
            f"{page.model.threshold:.4g}, so that it is no close call."
        )
    return text


def describe_change(page: Page, item: Counterfactual) -> str:
    changes = [
        f"{page.label(n)} from {page.cell(n, item.original[n])} to {page.cell(n, new)}"
        for n, new in item.changes.items()
    ]
    before, after = (page.prediction(p or 0) for p in (item.original_prediction, item.prediction))
    text = (
        f"Changing {listing(changes, most=50)} takes the {page.quantity(item.output)} from "
        f"{before} to {after}."
    )
    if item.rounded and item.rounded_prediction is not None:
        rounded = [
            f"{page.label(name)} at {page.cell(name, new)}"
            for name, new in item.rounded.items()
            if new != item.changes[name]
        ]
        if rounded:
            reached = page.prediction(item.rounded_prediction)
            text += f" Rounded, with {listing(rounded, most=50)}, it gives {reached}."
    return text


def blocks(page: Page, case: Case) -> Iterator[Block]:
    found = page.record(Counterfactuals)
    items = [item for item in found.items if item.row == case.row]
    first = items[0]
    if first.status in _UNMET:
        yield Text(f"{_UNMET[first.status]}: {first.goal}.")
    elif not first.changes:
        yield Text(f"The row already meets the goal: {first.goal}.")
    else:
        rows = [
            (
                describe_change(page, i),
                _status(i, i is first),
                number(i.cost, 2),
                number(i.distance_to_data, 2),
            )
            for i in items
        ]
        head = ("Counterfactual", "Status", "Cost", "Distance to real data")
        yield Table(head, rows, 2, f"Goal: {first.goal}")
    if first.status in _UNMET or first.changes:
        yield Text(_terms(page), "note")
    curves = [c for c in found.what_ifs if c.row == case.row and not page.is_masked(c.feature)]
    if curves:
        limits = span(*(curve.predictions for curve in curves), curves[0].goal)
        widest = max(curves, key=lambda curve: np.ptp(curve.predictions))
        yield Figure(
            [_what_if(page, curve, items, limits) for curve in curves],
            f"With everything else fixed, {page.label(widest.feature)} moves this row's "
            f"{page.quantity(widest.output)}{' furthest of these:' * (len(curves) > 1)} "
            f"between {number(widest.predictions.min())} and {number(widest.predictions.max())}.",
            [
                Key("this row", INK, "dot"),
                *[Key("the suggested value alone", ORANGE, "dot")] * bool(first.changes),
                *[Key("goal", GREY, "dashes")] * bool(widest.goal),
            ],
        )


def _status(item: Counterfactual, first: bool) -> str:
    if item.status == "proven_minimal":
        return "proven cheapest"
    if not first:
        return "alternative"
    return "best found" + (
        f"; none costs under {number(item.lower_bound, 2)}" if item.lower_bound else ""
    )


def _what_if(
    page: Page, curve: WhatIf, items: list[Counterfactual], limits: tuple[float, float]
) -> Chart:
    name, scale = curve.feature, with_tree_steps(page, Scale.of(page, curve.feature, curve.values))
    marks: list[Mark] = [
        *(Guide(end, dashed=True) for end in curve.goal),
        *scale.curves(curve.values, [curve.predictions], BLUE, 1.5),
    ]
    suggested = [item.changes[name] for item in items if name in item.changes][:1]
    for values, colour in (([items[0].original[name]], INK), (suggested, ORANGE)):
        heights = [curve.predictions[curve.values.index(value)] for value in values]
        marks.append(Dots(scale.place(values), heights, colour, 7.5))
    label = page.label(name)
    y = Axis(sentence(page.quantity(curve.output)), limits)
    return Chart(f"What-if curve for {label}", scale.axis, y, marks, 300, 190, f"What if: {label}")
