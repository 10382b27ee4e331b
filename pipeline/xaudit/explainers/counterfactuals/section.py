"""Counterfactuals in the report: a table of a row's changes, and its what-if curves.

A counterfactual is the cheapest change to a row with which its prediction reaches a goal. A what-if
curve shows the row's prediction as one feature varies, and all others stay as they are.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Key, Table, Text
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide, Mark, span
from xaudit.analysis.display.colours import BLUE, GREY, INK, ORANGE
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.analysis.schema.cases import Case
from xaudit.core.records import Value
from xaudit.core.wording import listing, number, percent, sentence
from xaudit.explainers.counterfactuals.records import (
    Counterfactual,
    Counterfactuals,
    CounterfactualSettings,
    WhatIf,
)
from xaudit.explainers.tree import with_tree_steps

_MAX_LISTED_CHANGES = 50  # Advice must be complete, so this limit is never meant to be reached.
_TEXT_IF_UNREACHED = {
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
    """Return the sentences that explain the cost and the distance, once for all rows."""
    counterfactuals = page.record(Counterfactuals)
    text = (
        "A counterfactual is the smallest change that would alter the outcome. Its cost is the "
        "size of its steps in standard deviations, where another level counts as 1, plus "
        f"{counterfactuals.change_cost:g} for each feature that changes. The model has scored each "
        "one exactly as it is printed."
    )
    if counterfactuals.usual_distance is None:
        return text
    return (
        f"{text} For comparison with its distance to real data, real test rows typically lie "
        f"{number(counterfactuals.usual_distance, 2)} from the nearest training row."
    )


def blocks(page: Page, case: Case) -> Iterator[Block]:
    """Yield one row's counterfactuals, their constraints, and the row's what-if curves."""
    counterfactuals = page.record(Counterfactuals)
    items = [item for item in counterfactuals.items if item.row == case.row]
    best = items[0]
    if best.status in _TEXT_IF_UNREACHED:
        yield Text(f"{_TEXT_IF_UNREACHED[best.status]}: {best.goal}.")
        yield Text(_describe_constraints(page), "note")
    elif best.changes:
        yield _table(page, items)
        yield Text(_describe_constraints(page), "note")
    else:
        yield Text(
            "No change is suggested, since the model already gives this row the wanted result."
        )

    row_curves = [curve for curve in counterfactuals.what_ifs if curve.row == case.row]
    shown_curves = [curve for curve in row_curves if not page.is_masked(curve.feature)]
    if shown_curves:
        yield _what_if_figure(page, shown_curves, items)


def describe_change(page: Page, item: Counterfactual) -> str:
    """Return a counterfactual as a sentence, with a second one for its rounder form, if any."""
    changes = []
    for name, new_value in item.changes.items():
        old_text = page.cell(name, item.original[name])
        changes.append(f"{page.label(name)} from {old_text} to {page.cell(name, new_value)}")
    before = page.prediction(item.original_prediction or 0)
    after = page.prediction(item.prediction or 0)
    text = (
        f"Changing {listing(changes, most=_MAX_LISTED_CHANGES)} takes the "
        f"{page.quantity(item.output)} from {before} to {after}."
    )

    rounded = []
    for name, value in (item.rounded or {}).items():
        if value != item.changes[name]:
            rounded.append(f"{page.label(name)} at {page.cell(name, value)}")
    if rounded and item.rounded_prediction is not None:
        reached = page.prediction(item.rounded_prediction)
        text += f" Rounded, with {listing(rounded, most=_MAX_LISTED_CHANGES)}, it gives {reached}."
    return text


def _table(page: Page, items: list[Counterfactual]) -> Table:
    """Return a table of one row's counterfactuals, of which the first is the best."""
    best = items[0]
    rows = []
    for item in items:
        status = _describe_status(item) if item is best else "alternative"
        cost = number(item.cost, 2)
        distance = number(item.distance_to_data, 2)
        rows.append(
            (describe_change(page, item), status + _describe_sturdiness(item), cost, distance)
        )
    head = ("Counterfactual", "Status", "Cost", "Distance to real data")
    return Table(head, rows, figures_from=2, caption=f"Goal: {best.goal}")


def _describe_status(best: Counterfactual) -> str:
    """Return what is known of whether a row's best counterfactual is the cheapest possible."""
    if best.status == "proven_minimal":
        return "proven cheapest"
    if best.lower_bound:
        return f"best found; none costs under {number(best.lower_bound, 2)}"
    return "best found"


def _describe_sturdiness(item: Counterfactual) -> str:
    """Return a clause on how often a change holds, or "" if that was not measured."""
    if item.holds_nearby is None:
        return ""
    shares = f"{percent(round(item.holds_nearby, 2))} of trials with slightly different values"
    if item.holds_in_refits is not None:
        shares += f", and in {percent(item.holds_in_refits)} of retrained models"
    return f", but fragile: it holds for {shares}" if item.is_fragile else f"; holds for {shares}"


def _describe_constraints(page: Page) -> str:
    """Return every constraint that the search kept to, and why the goal is past the threshold."""
    settings = page.config.explain.section(CounterfactualSettings)
    stored = page.record(Counterfactuals)
    immutable = stored.immutable  # These include the protected columns.
    rules = []
    if immutable:
        rules.append(f"{page.labels(immutable, most=len(immutable))} may not change")
    for name, direction in settings.direction.items():
        rules.append(f"{page.label(name)} may only {direction}")
    for name, (low, high) in settings.bounds.items():
        rules.append(f"{page.label(name)} stays from {low} to {high}")
    if stored.declared:
        rules.append(
            f"no step in {page.labels(stored.declared)} goes against its declared direction"
        )
    if stored.keeps_relations:
        rules.append("the changed row must be one that could exist, going by the training rows")
    if stored.min_step:
        rules.append(f"a number moves by at least {stored.min_step:g} of its spread")
    new_values = "other new values" if settings.bounds else "new values"
    rules.append(f"{new_values} lie within the training range, at the data's precision")

    text = f"Allowed changes: {'; '.join(rules)}."
    if page.model.threshold is not None and settings.margin:
        text += (
            f" The goal lies {settings.margin:g} beyond the threshold of "
            f"{page.model.threshold:.4g}, so that it is no close call."
        )
    return text


def _what_if_figure(page: Page, curves: list[WhatIf], items: list[Counterfactual]) -> Figure:
    """Return one row's what-if curves side by side, on a common axis."""
    y_limits = span(*(curve.predictions for curve in curves), curves[0].goal)
    charts = [_what_if_chart(page, curve, items, y_limits) for curve in curves]

    widest = max(curves, key=lambda curve: np.ptp(curve.predictions))
    label = page.label(widest.feature)
    caption = (
        f"Over the whole range of {label}, this row's {page.quantity(widest.output)} runs from "
        f"{number(widest.predictions.min())} to {number(widest.predictions.max())}."
    )
    if len(curves) > 1:
        caption += " No other chart here has a wider span."
    keys = [Key("this row", INK, "dot")]
    if items[0].changes:
        keys.append(Key("the suggested value alone", ORANGE, "dot"))
    if widest.goal:
        keys.append(Key("goal", GREY, "dashes"))
    return Figure(charts, caption, keys)


def _what_if_chart(
    page: Page, curve: WhatIf, items: list[Counterfactual], y_limits: tuple[float, float]
) -> Chart:
    """Return one curve, with dots at the row's own value and at the first suggested one."""
    name = curve.feature
    scale = with_tree_steps(page, Scale.of(page, name, curve.values))

    def dots_at(values: list[Value], colour: str) -> Dots:
        heights = [curve.predictions[curve.values.index(value)] for value in values]
        return Dots(scale.place(values), heights, colour, size=7.5)

    suggested = [item.changes[name] for item in items if name in item.changes]
    marks: list[Mark] = [Guide(end, dashed=True) for end in curve.goal]
    marks += scale.curves(curve.values, [curve.predictions], BLUE, width=1.5)
    marks.append(dots_at([items[0].original[name]], INK))
    marks.append(dots_at(suggested[:1], ORANGE))

    label = page.label(name)
    return Chart(
        alt=f"What-if curve for {label}",
        x=scale.axis,
        y=Axis(sentence(page.quantity(curve.output)), y_limits),
        marks=marks,
        width=300,
        height=190,
        title=f"What if: {label}",
    )
