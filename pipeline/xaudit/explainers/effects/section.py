"""How each feature moves the prediction: partial dependence, ALE, ICE and SHAP side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section, Text
from xaudit.analysis.display.chart import (
    Axis,
    Boxes,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    Numbers,
    Ribbon,
    join_lines,
    span,
)
from xaudit.analysis.display.colours import BLUE, GREEN, GREY, INK, ORANGE, PALE
from xaudit.analysis.display.fact_sheet import FactSheet, LocalSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.core.wording import count, listing, number, percent, sentence
from xaudit.explainers.effects import effect_words, pairs
from xaudit.explainers.effects.records import (
    Effect,
    Ice,
    IceCurves,
    LocalEffects,
    PartialDependence,
)
from xaudit.explainers.shap.records import Shap
from xaudit.explainers.tree import with_tree_steps

_FOLDED_FEATURES, _MOST_FEATURE_FIGURES = 30, 120
_STRIP = 0.1  # of the height, for the data's density
_KEYS = [
    Key("partial dependence", BLUE),
    Key("ALE, with 95% band", ORANGE),
    Key("share of rows", PALE, "box"),
    Key("one row's ICE curve", GREY),
    Key("its own value", INK, "dot"),
    Key("SHAP value", GREEN, "dot"),
]
_SHEETS = (
    FactSheet(
        name="partial dependence",
        form="average curve per feature or pair",
        caveats="Gives every row the same value, so with correlated features it scores rows that "
        "cannot exist. Opposite effects cancel out in the average.",
    ),
    FactSheet(
        name="accumulated local effects (ALE)",
        form="centred curve per feature",
        caveats="Only differences between neighbouring values mean anything. Thin bins are noisy, "
        "and for levels the result depends on their order.",
    ),
    LocalSheet(
        name="individual conditional expectation (ICE)",
        form="one curve per row",
        caveats="Far from a row's own value, the curve may describe a row that cannot exist. A few "
        "curves do not show how common a pattern is.",
    ),
)


@dataclass(frozen=True)
class _Limits:
    """Shared by all features, so that their effects can be compared by eye."""

    average: tuple[float, float]
    rows: tuple[float, float]
    centred: tuple[float, float]
    shap: tuple[float, float]


def blocks(page: Page) -> Iterator[Block]:
    pdp, ale, ice = page.find(PartialDependence), page.find(LocalEffects), page.find(Ice)
    for stage in ("pdp", "ale", "ice"):
        yield from page.why_absent(stage)
    if "pdp" in page.model.impossible:
        return
    names = [
        name for name in page.ranked_features if name not in page.withheld and _scale(page, name)
    ]
    room = _MOST_FEATURE_FIGURES // len(page.plotted_outputs)
    leading = names[: min(page.config.report.features, room)]
    tail = names[len(leading) : min(len(leading) + _FOLDED_FEATURES, room)]
    notes = [
        "Panels of one kind share their scale, so a flat one means a small effect. Where a "
        "feature has many values, its axis leaves out the outer 1%."
    ]
    if pdp:
        error = max((curve.sampling_error or 0 for curve in pdp.effects.values()), default=0)
        notes.append(page.basis(pdp, pdp.rows, "Partial dependence", error))
    if ale:
        notes.append(page.basis(ale, ale.rows, "ALE"))
    if ice:
        notes.append(
            f"ICE shows the external-test rows {listing(map(str, ice.rows), most=10)}, "
            "counted from 0."
        )
    if len(page.plotted_outputs) < len(page.data.outputs):
        notes.append(
            f"The {len(page.plotted_outputs)} commonest classes are plotted; results.json has all."
        )
    if page.withheld:
        notes.append(
            f"The values of {page.labels(sorted(page.withheld))} could name people, so those "
            "curves are in results.json alone."
        )
    yield Text(" ".join(notes), "note")
    limits = {output: _limits(page, leading + tail, output) for output in page.plotted_outputs}

    def parts(chosen: list[str], in_full: bool) -> Iterator[Section]:
        for name in chosen:
            curve = next(filter(None, _records(page, name)[:2]), None)
            outputs = page.most_moved(curve.mean) if curve else page.plotted_outputs
            figures = [_figure(page, name, output, limits[output], in_full) for output in outputs]
            others = [Fold("The other classes", figures[1:])] if len(figures) > 1 else []
            yield Section(
                f"feature-{page.ranked_features.index(name)}",
                page.label(name),
                [figures[0], *others, *effect_words.cautions(page, name, curve)],
                lead=effect_words.conclusion(page, name, outputs[0]),
            )

    yield from parts(leading, True)
    if tail:
        yield Fold(f"{count(len(tail), 'less important feature')}", list(parts(tail, False)))
    if unplotted := len(names) - len(leading) - len(tail):
        yield Text(
            f"The curves of {count(unplotted, 'further feature')} are in results.json.", "note"
        )
    if (curves := pdp or ale) and (skipped := curves.skipped):
        yield Text(
            f"No curve for {page.labels(skipped)}: there is a single value in the explained rows.",
            "note",
        )
    if pdp and pdp.surfaces:
        yield pairs.section(page, pdp)
    yield fact_sheets(*_SHEETS)


def _records(page: Page, name: str) -> tuple[Effect | None, Effect | None, IceCurves | None]:
    pdp, ale, ice = page.find(PartialDependence), page.find(LocalEffects), page.find(Ice)
    return (
        pdp.effects.get(name) if pdp else None,
        ale.effects.get(name) if ale else None,
        ice.features.get(name) if ice else None,
    )


def _scale(page: Page, name: str) -> Scale | None:
    pdp, ale, ice = _records(page, name)
    points = shap.points.get(name) if (shap := page.find(Shap)) else None
    varied = points and len(set(points.values)) > 1 and not page.data.features[name].has_levels
    found = pdp or ice or ale or (points if varied else None)
    return with_tree_steps(page, Scale.of(page, name, found.values)) if found else None


def _centred(curves: np.ndarray) -> np.ndarray:
    return curves - curves[:, :1]


def _limits(page: Page, names: list[str], output: int) -> _Limits:
    average: list[Numbers] = []
    rows, centred = [], []
    for name in names:
        (pdp, ale, ice), scale = _records(page, name), _scale(page, name)
        assert scale is not None
        if pdp:
            average.append(pdp.mean[:, output])
            rows.append(pdp.mean[:, output])
            centred.append(_centred(pdp.mean[None, :, output]))
        if ale:
            average += [
                mark.y
                for mark in scale.curves(ale.values, [ale.mean[:, output]], ORANGE)
                if isinstance(mark, Line | Dots)
            ]
        if ice:
            rows.append(ice.curves[..., output])
            centred.append(_centred(ice.curves[..., output]))
    low, high = span(*average)
    shap = [p.shap[:, output] for p in found.points.values()] if (found := page.find(Shap)) else []
    return _Limits((low - _STRIP * (high - low), high), span(*rows), span(*centred), span(*shap))


def _figure(page: Page, name: str, output: int, limits: _Limits, in_full: bool) -> Figure:
    (pdp, ale, ice), scale = _records(page, name), _scale(page, name)
    assert scale is not None
    label, quantity, charts, text = page.label(name), sentence(page.quantity(output)), [], []

    def add(title: str, y: Axis, marks: list[Mark]) -> None:
        charts.append(Chart(f"{title} for {label}", scale.axis, y, marks, height=200, title=title))

    if pdp or ale:
        marks = _averages(scale, pdp, ale, output)
        add("Partial dependence and ALE", Axis(quantity, limits.average), marks)
    if pdp:
        lead = output == page.most_moved(pdp.mean)[0]  # then the section opens with it
        text += [effect_words.describe_average(page, name, output)] * (not lead)
        text += effect_words.observed(page, pdp, output)
        if pdp.sampling_error:
            text.append(f"Sampling may move the curve by {number(pdp.sampling_error, 2)}.")
    elif ale:
        text.append(
            f"The accumulated effect of {label} spans "
            f"{number(float(np.ptp(ale.mean[:, output])), 2)}."
        )
    shap = page.find(Shap)
    has_points = shap and name in shap.points and shap.points[name].values
    if shap and has_points and (in_full or not (charts or ice)):
        values, x = shap.points[name].shap[:, output], scale.place(shap.points[name].values)
        x = x + ((np.arange(len(x)) * 0.618034) % 1 - 0.5) * 0.6 * scale.feature.has_levels
        axis = Axis(f"SHAP value ({page.scale_name(shap.unit)})", limits.shap)
        add("SHAP dependence", axis, [Guide(0), Dots(x, values, GREEN, 3.2, 0.5)])
        if (on_axis := values[~np.isnan(x)]).any():
            text.append(
                f"Its SHAP values run from {number(on_axis.min(), 2)} to "
                f"{number(on_axis.max(), 2)}."
            )
    if ice and (shown := page.find(Ice)):
        curves = ice.curves[..., output]
        own = [Dots(scale.place(ice.own), shown.predictions[:, output], INK, 4.5)] * (
            not page.is_masked(name)
        )
        mean = scale.curves(pdp.values, [pdp.mean[:, output]], BLUE) if pdp else []
        add("ICE", Axis(quantity, limits.rows), [*_row_curves(scale, ice, curves), *mean, *own])
        if in_full:
            aligned = pdp is not None and pdp.values[0] == ice.values[0]
            mean = (
                scale.curves(pdp.values, _centred(pdp.mean[None, :, output]), BLUE)
                if pdp and aligned
                else []
            )
            axis = Axis(f"Change from {effect_words.rounded(ice.values[0])}", limits.centred)
            add("Centred ICE", axis, [Guide(0), *_row_curves(scale, ice, _centred(curves)), *mean])
        if ice.spread[output] > 1e-12 * np.abs(curves).max():
            text.append(
                f"Over {count(shown.spread_rows, 'row')}, "
                f"{percent(ice.interaction_share[output])} of the effect's variance differs from "
                "row to row."
            )
    shows_shap = any(chart.title.startswith("SHAP") for chart in charts)
    used = [pdp, ale, pdp or ale, ice, ice and not page.is_masked(name), shows_shap]
    keys = [key for key, drawn in zip(_KEYS, used) if drawn]
    return Figure(charts, " ".join(text) or f"The prediction along {label}.", keys)


def _row_curves(scale: Scale, ice: IceCurves, curves: np.ndarray) -> list[Mark]:
    if not scale.feature.has_levels:
        return scale.curves(ice.values, curves, GREY, 0.8, 0.8)
    # Levels have no order, but only a line shows which dots belong to one row.
    return [
        Line(*join_lines([scale.place(ice.values)] * len(curves), curves), GREY, 0.8, alpha=0.7)
    ]


def _averages(scale: Scale, pdp: Effect | None, ale: Effect | None, output: int) -> list[Mark]:
    marks: list[Mark] = []
    if weighed := pdp or ale:
        x, heights = scale.place(weighed.values), _STRIP * weighed.mass / weighed.mass.max()
        half = 0.3 if scale.feature.has_levels else 0.007 * (scale.ends[1] - scale.ends[0])
        corners = [(at - half, at + half, 0, h) for at, h in zip(x, heights) if not np.isnan(at)]
        marks.append(Boxes(corners, PALE, strip=True))
    if ale and ale.low is not None and ale.high is not None:
        low, high = ale.low[:, output], ale.high[:, output]
        apart = [
            at for at, value in enumerate(ale.values) if scale.feature.has_levels or value is None
        ]
        x = scale.place([ale.values[at] for at in apart]) + 0.17 * scale.feature.has_levels
        marks.append(Line(*join_lines(np.c_[x, x], np.c_[low[apart], high[apart]]), ORANGE, 1.1))
        if not scale.feature.has_levels:
            marks.append(
                Ribbon(*scale.clip(ale.values, low), scale.clip(ale.values, high)[1], ORANGE)
            )
        marks += replace(scale, cuts=None).curves(  # ALE spreads a step over its bin
            ale.values, [ale.mean[:, output]], ORANGE, 1.4, shift=0.17, marker="D"
        )
    if pdp:
        marks += scale.curves(pdp.values, [pdp.mean[:, output]], BLUE, shift=-0.17 * bool(ale))
    return marks
