"""SHAP in the report: over all rows, and as a waterfall for one."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Key, Section, Table, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Guide, Mark
from xaudit.analysis.display.colours import BLUE, DIVERGING, GREY, INK, ORANGE, shades
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars, side_notes
from xaudit.analysis.schema.cases import Case
from xaudit.core.wording import count, number, percent, sentence, signed
from xaudit.explainers.shap.records import Shap, ShapPoints

_BARS, _STEPS = 12, 8
SHEET = FactSheet(
    name="SHAP",
    compatibility="any model; exact for trees and linear models",
    scope="global and local",
    target="model and prediction",
    form="additive contribution per feature",
    caveats="Contributions are relative to the base value, and depend on the value function. They "
    "say what the model uses, not what causes the outcome or what to change.",
)


def blocks(page: Page) -> list[Block]:
    shap = page.find(Shap)
    return [Section("shap", "SHAP", list(_shap(page, shap)) if shap else page.why_absent("shap"))]


def _shap(page: Page, shap: Shap) -> Iterator[Block]:
    names = list(shap.points)[:_BARS]
    labels, unit = [page.label(name) for name in names], page.scale_name(shap.unit)
    keys = [Key("low to high value", DIVERGING, "box"), Key("a level", GREY, "dot")]
    if not all(shap.points[name].values for name in names):
        keys[1] = Key("a level, or a hidden value", GREY, "dot")
    keys.append(Key("missing", INK, "dot"))
    for output in page.plotted_outputs:
        means = dict(zip(shap.features, shap.mean_absolute[:, output]))
        first, total = max(names, key=means.__getitem__), sum(means.values())
        swarms = [
            _swarm(page, name, shap.points[name], output, at) for at, name in enumerate(names)
        ]
        of_class = f" for {page.data.outputs[output]}" * (page.data.task == "multiclass")
        sizes, along = [means[name] for name in names], f"Mean absolute SHAP value ({unit})"
        alt, axes = (
            "Mean absolute SHAP value by feature",
            (Axis(kind="levels", levels=labels), Axis(f"SHAP value ({unit})")),
        )
        charts = [
            bars(alt, labels, sizes, along, title=f"Average size{of_class}"),
            Chart(
                "SHAP values of sampled rows",
                *axes,
                [Guide(0), *swarms],
                title=f"Row by row{of_class}",
            ),
        ]
        caption = (
            f"{page.label(first)} contributes most{of_class}: {number(means[first])} on average, "
            f"{percent(means[first] / (total or 1))} of the total. "
            f"Each dot is one of {count(len(shap.points[first].shap), 'row')}; to the right, it "
            f"adds to the {page.quantity(output)}."
        )
        yield Figure(charts, caption if total > 0 else "No feature contributes anything.", keys)
    if shap.interactions:
        rows = [
            (page.labels(pair.features), number(pair.strength, 2)) for pair in shap.interactions[:5]
        ]
        how = (
            "estimated, so weak ones are overstated" if shap.path == "general" else "path-dependent"
        )
        caption = (
            "Strongest interactions among the leading features, on "
            f"{count(shap.interaction_rows, 'row')} ({how})"
        )
        yield Table(("Pair", f"Mean absolute joint effect ({unit})"), rows, 1, caption)
    elif shap.path == "closed form":
        yield Text(f"In {page.scale_name(shap.unit)}, this model has no interactions.")
    accuracy = (
        "They are exact"
        if shap.exact
        else f"They are estimates with a typical standard error of {number(shap.standard_error, 2)}"
    )
    derived = [name for name in shap.features if page.data.features[name].formula]
    yield Text(
        f"{sentence(shap.value_function.replace('_', '-'))} values; the base value is "
        f"{shap.base_meaning}. {accuracy}, and add up to "
        f"every row's prediction within {max(shap.additivity_error, 1e-16):.0e}. "
        f"{page.basis(shap, shap.rows, 'Their average size', shap.sampling_error)}"
        + " Derived features get shares of their own here; the other methods credit their inputs."
        * bool(derived),
        "note",
    )
    yield fact_sheets(SHEET)


def _swarm(page: Page, name: str, points: ShapPoints, output: int, at: int) -> Dots:
    feature, values = page.data.features[name], points.shap[:, output]
    codes = np.array([feature.code(value) for value in points.values])
    if not points.values:  # The feature is masked.
        codes = np.zeros(len(values))
    known = np.sort(codes[~np.isnan(codes)])
    ranks = (np.searchsorted(known, codes) + np.searchsorted(known, codes, "right")) / (
        2 * max(len(known), 1)
    )
    if len(known) and (reach := np.ptp(ranks[~np.isnan(codes)])):
        ranks = (ranks - ranks[~np.isnan(codes)].min()) / reach
    colours = shades(
        np.where(np.isnan(codes), np.nan, ranks),
        (GREY, GREY) if feature.kind == "categorical" or not points.values else DIVERGING,
    )
    # Dots fan out where they crowd.
    slot = np.digitize(values, np.linspace(values.min(), values.max(), 30))
    crowding = np.sqrt(np.bincount(slot)[slot] / np.bincount(slot).max())
    fan = (np.arange(len(values)) * 0.618034) % 1 - 0.5
    order = np.argsort(fan * 7 % 1, kind="stable")  # so that no colour is always on top
    return Dots(
        (at + 0.76 * fan * crowding)[order], values[order], [colours[n] for n in order], 2.8, 0.8
    )


def waterfall(page: Page, case: Case, output: int) -> tuple[Chart, str]:
    shap = page.record(Shap)
    own = next(found for found in shap.cases if found.row == case.row)
    values, base, total = own.contributions[:, output], shap.base[output], own.total[output]
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = (
        (order, []) if len(order) <= _STEPS + 1 else (order[:_STEPS], list(order[_STEPS:]))
    )
    features = [shap.features[at] for at in shown]
    names = [f"{page.label(name)} = {page.cell(name, case.values[name])}" for name in features]
    steps, texts = list(values[shown]), [signed(values[at], 2) for at in shown]
    if own.standard_errors is not None:
        texts = [
            f"{text} ±{number(own.standard_errors[at, output], 1)}"
            for text, at in zip(texts, shown)
        ]
    if rest:
        names.append(count(len(rest), "other feature"))
        steps.append(values[rest].sum())
        texts.append(signed(steps[-1], 2))
    ends = base + np.cumsum([0, *steps])
    corners = [(at - 0.34, at + 0.34, ends[at], ends[at + 1]) for at in range(len(steps))]
    label = f"From base value (dashed) to prediction, in {page.scale_name(shap.unit)}"
    axis, notes = side_notes(label, texts, ends)
    boxes = Boxes(corners, [ORANGE if step > 0 else BLUE for step in steps])
    marks: list[Mark] = [Guide(base, dashed=True), Guide(total), boxes, *notes]
    chart = Chart("SHAP waterfall", Axis(kind="levels", levels=names), axis, marks, title="SHAP")

    def end(value: float, prediction: float) -> str:
        word = page.data.score_name if page.data.classes else "prediction"
        differs = abs(value - prediction) >= 1e-6 * (1 + abs(value))
        return number(value) + f" ({word} {number(prediction)})" * bool(differs)

    text = (
        f"SHAP ({shap.value_function.replace('_', '-')}) leads from "
        f"{end(base, shap.base_prediction[output])} to {end(total, case.prediction[output])}"
    )
    return chart, text + (f"; the largest step is {names[0]}." if values.any() else ".")
