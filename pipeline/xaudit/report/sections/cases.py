"""Single rows, each with every local explanation."""

from collections.abc import Iterator

import numpy as np

from xaudit.report.chart import BLUE, ORANGE, Axis, Boxes, Chart, Guide, Mark
from xaudit.report.document import Block, Figure, Fold, Key, Section, Table, Text
from xaudit.report.fact_sheets import fact_sheets
from xaudit.report.page import HIDDEN, Page, path_name
from xaudit.report.plots import bars, side_notes
from xaudit.report.sections import counterfactuals
from xaudit.results.data import show
from xaudit.results.explanations import Case, Exemplar, LimeCase, Shap, TreeCase
from xaudit.wording import count, listing, number, percent, signed

_STEPS, _EXEMPLAR_FEATURES, _LISTED_VALUES = 8, 6, 100
_STAGES = ("cases", "shap", "lime", "counterfactuals", "reasons", "exemplars", "tree_cases")


def section(page: Page) -> Section:
    methods = page.methods
    blocks = [block for stage in _STAGES for block in page.absent(stage)]
    for case in methods.cases.cases if methods.cases else []:
        title = f"Row {case.row} ({page.row_id(case.id)}): {listing(case.reasons)}"
        blocks.append(Section(f"row-{case.row}", title, list(explained(page, case))))
    return Section("cases", "Single cases", [*blocks, *closing_notes(page)])


def closing_notes(page: Page) -> list[Block]:
    methods = page.methods
    named = {
        "SHAP": methods.shap,
        "LIME": methods.lime,
        "counterfactuals": methods.counterfactuals,
        "reasons": methods.reasons,
        "exemplars": methods.exemplars,
    }
    paths = listing(
        f"{name} by {path_name(record.path)}" for name, record in named.items() if record
    )
    notes = [f"Computed: {paths}." * bool(paths), *counterfactuals.notes(page)]
    if methods.lime:
        notes.append(
            f"LIME fits {methods.lime.samples:,} neighbours, under {methods.lime.seeds} seeds."
        )
    sheets = [
        name
        for name in ("shap", "lime", "counterfactuals", "reasons", "exemplars")
        if getattr(methods, name)
    ]
    return [Text(" ".join(notes), "note"), fact_sheets(*sheets)] if sheets else []


def explained(page: Page, case: Case) -> Iterator[Block]:
    methods, target = page.methods, page.data.target
    text = f"The {page.quantity(case.output)} is {page.prediction(case.prediction[case.output])}"
    text += f", so the decision is {page.quoted(case.decision)}." if case.decision else "."
    yield Text(
        text
        + (
            ""
            if case.actual is None
            else f" The actual {page.label(target)} is {page.cell(target, case.actual)}."
        )
    )
    yield from _reasons(page, case)
    for output in sorted(
        page.outputs if case.output in page.outputs else [case.output],
        key=lambda at: at != case.output,
    ):
        figures = list(_attributions(page, case, output))
        yield from (
            figures
            if output == case.output
            else [Fold(f"The same for {page.data.outputs[output]}", figures)] * bool(figures)
        )
    yield from counterfactuals.blocks(page, case)
    if methods.tree_cases:
        yield from _in_tree(
            page,
            case,
            next(c for c in methods.tree_cases.cases if c.row == case.row),
            methods.tree_cases.surrogate,
        )
    if methods.exemplars:
        sides = next(c.sides for c in methods.exemplars.cases if c.row == case.row)
        caption = (
            "What the model treats most alike, of "
            f"{count(methods.exemplars.searched, 'training row')} searched"
        )
        yield _exemplars(
            page, case, [(side, one) for side, found in sides.items() for one in found], caption
        )
    values = [
        (page.with_unit(name), page.cell(name, case.values[name]))
        for name in page.order[:_LISTED_VALUES]
    ]
    yield Fold("The row's values", [Table((), values)])


def _reasons(page: Page, case: Case) -> Iterator[Block]:
    found = page.methods.reasons
    for own in (c for c in found.cases if c.row == case.row) if found else ():
        assert found is not None
        words = [
            f"{page.label(r.feature)} is {page.cell(r.feature, r.value)} "
            f"({signed(r.contribution, 2)})"
            for r in own.reasons
        ]
        yield Text(
            f"Principal reasons, in {found.unit} against {found.reference}: "
            f"{'; '.join(words) or 'none counts against this row'}."
        )


def _attributions(page: Page, case: Case, output: int) -> Iterator[Block]:
    charts, text, methods = [], [], page.methods
    if methods.shap:
        chart, words = _waterfall(page, case, methods.shap, output)
        charts.append(chart)
        text.append(words)
    local = (
        next((c for c in methods.lime.cases if (c.row, c.output) == (case.row, output)), None)
        if methods.lime
        else None
    )
    if local:
        charts.append(_lime(page, case, local))
        text.append(
            f"LIME's fit gives {number(local.local_prediction)} where the model gives "
            f"{number(case.prediction[output])}; its local R² is "
            f"{number(local.r2, 2)}, and {percent(local.stability)} of its top conditions' weight "
            "recurs across seeds." + " Do not rely on it." * (not local.reliable)
        )
    if charts:
        yield Figure(
            charts,
            " ".join(text),
            [
                Key(f"raises the {page.quantity(output)}", ORANGE, "box"),
                Key("lowers it", BLUE, "box"),
            ],
        )


def _waterfall(page: Page, case: Case, shap: Shap, output: int) -> tuple[Chart, str]:
    own = next(found for found in shap.cases if found.row == case.row)
    values, base, total = own.contributions[:, output], shap.base[output], own.total[output]
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = (
        (order, []) if len(order) <= _STEPS + 1 else (order[:_STEPS], list(order[_STEPS:]))
    )
    names = [
        f"{page.label(shap.features[at])} = "
        f"{page.cell(shap.features[at], case.values[shap.features[at]])}"
        for at in shown
    ]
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
    marks: list[Mark] = [
        Guide(base, dashed=True),
        Guide(total),
        Boxes(corners, [ORANGE if step > 0 else BLUE for step in steps]),
        *notes,
    ]
    chart = Chart(
        "SHAP waterfall",
        Axis(kind="levels", levels=names),
        axis,
        marks,
        title="SHAP",
    )

    def end(value: float, prediction: float) -> str:
        word = "probability" if page.data.classes else "prediction"
        return number(value) + (
            ""
            if abs(value - prediction) < 1e-6 * (1 + abs(value))
            else f" ({word} {number(prediction)})"
        )

    text = (
        f"SHAP ({shap.value_function.replace('_', '-')}) leads from "
        f"{end(base, shap.base_prediction[output])} to {end(total, case.prediction[output])}"
    )
    return chart, text + (f"; the largest step is {names[0]}." if values.any() else ".")


def _lime(page: Page, case: Case, local: LimeCase) -> Chart:
    names = []
    for condition in local.conditions:
        name, value = condition.feature, case.values[condition.feature]
        text = page.relabel(name, condition.text)
        exact = condition.text.endswith(f" = {show(value)}")
        names.append(
            f"{page.label(name)} {HIDDEN}"
            if page.masked(name)
            else text
            if exact
            else f"{text} (is {page.cell(name, value)})"
        )
    title = "LIME" if local.reliable else "LIME (unreliable)"
    return bars(
        "LIME conditions",
        names,
        [c.weight for c in local.conditions],
        f"Weight on the {page.quantity(local.output)}",
        signed=True,
        title=title,
    )


def _in_tree(page: Page, case: Case, found: TreeCase, surrogate: bool) -> Iterator[Block]:
    tree = "surrogate tree" if surrogate else "tree"
    steps = [
        f"{page.label(s.feature)} {HIDDEN}"
        if page.masked(s.feature)
        else page.relabel(s.feature, s.text)
        for s in found.steps
    ]
    inside: list[Block] = [Text(f"Path through the {tree}: {' → '.join([*steps, found.outcome])}.")]
    what_ifs = [
        (page.label(w.feature), page.cell(w.feature, w.value), w.outcome) for w in found.what_ifs
    ]
    if what_ifs:
        inside.append(
            Table(
                ("What if", "were", f"The {tree} would say"),
                what_ifs,
                caption="Just across each split on the path",
            )
        )
    inside += [
        Text(f"Into another leaf: {counterfactuals.advice(page, item)}")
        for item in found.counterfactuals.values()
    ]
    inside.append(
        _exemplars(
            page,
            case,
            [("Same leaf", one) for one in found.exemplars],
            "The nearest rows in its leaf",
        )
    )
    yield from [Fold("In the surrogate tree", inside)] if surrogate else inside


def _exemplars(page: Page, case: Case, others: list[tuple[str, Exemplar]], caption: str) -> Table:
    target = page.data.target
    rows = [
        [
            page.label(n),
            *(page.cell(n, v[n]) for v in (case.values, *(o.values for _, o in others))),
        ]
        for n in page.order[:_EXEMPLAR_FEATURES]
    ]
    rows.append(
        [
            "Prediction",
            *map(number, (case.prediction[case.output], *(o.prediction for _, o in others))),
        ]
    )
    rows.append(
        [
            "Actual",
            *(
                "" if v is None else page.cell(target, v)
                for v in (case.actual, *(o.actual for _, o in others))
            ),
        ]
    )
    return Table(
        ["", "This row", *(f"{side} ({page.row_id(one.id)})" for side, one in others)],
        rows,
        1,
        caption,
    )
