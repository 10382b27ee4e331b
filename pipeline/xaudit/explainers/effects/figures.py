"""Draws the figure of one feature's effect, as up to four panels that share their x axis.

1. Partial dependence and accumulated local effects (ALE), over a strip that shows the data.
2. The SHAP values of a sample of rows.
3. The individual conditional expectation (ICE) curves of a few rows.
4. The feature's curve in each of its regions, or else the ICE curves, each shifted to start at 0.

A figure shows one output of the model, which is a class if there are more than two.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xaudit.analysis.display.blocks import Figure, Key, Table
from xaudit.analysis.display.chart import (
    Axis,
    Boxes,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    Note,
    Numbers,
    Ribbon,
    join_lines,
    span,
)
from xaudit.analysis.display.colours import AMBER, BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, SKY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.core.wording import number, percent, sentence
from xaudit.data.records import Value
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects import effect_words
from xaudit.explainers.effects.records import (
    Effect,
    Ice,
    IceCurves,
    LocalEffects,
    PartialDependence,
    Stability,
)
from xaudit.explainers.regions.records import FeatureRegions, RegionalEffects
from xaudit.explainers.shap.records import Shap, ShapPoints
from xaudit.explainers.tree import with_tree_steps

_PANEL_HEIGHT = 200  # in pixels
_STRIP_HEIGHT = 0.1  # as a share of the panel's height
_NUMBER_BAR_HALF_WIDTH = 0.007  # as a share of the x axis
# The next three lengths are on an axis of levels, where neighbouring levels are 1 apart.
_LEVEL_BAR_HALF_WIDTH = 0.3
_LEVEL_SHIFT = 0.17  # This sets ALE's dots to one side, and partial dependence's to the other.
_JITTER_WIDTH = 0.6
# The fractional parts of its multiples spread evenly, which gives jitter without random numbers.
_INVERSE_GOLDEN_RATIO = 0.618034
_LEAST_TOLD_INTERACTION = 0.001  # as a share of the model's variance
_REGION_COLOURS = (PURPLE, SKY, AMBER, INK)
_MOST_NUMBERED_ROWS = 15
_NUMBER_HEIGHT = 0.062  # as a share of the y axis
_ROOM_PER_DIGIT = 0.016  # as a share of the x axis


@dataclass(frozen=True)
class FeatureCurves:
    """What the methods have stored about one feature. A method that has nothing gives None."""

    name: str
    scale: Scale  # the x axis of all its panels
    pdp: Effect | None
    ale: Effect | None
    ice: IceCurves | None
    shap: ShapPoints | None
    regions: FeatureRegions | None
    refit_band: np.ndarray | None  # its half-width around partial dependence, [point, output]


@dataclass(frozen=True)
class AxisLimits:
    """The y limits of each kind of panel. All features share them, to show relative sizes."""

    averages: tuple[float, float]
    ice: tuple[float, float]
    centred_ice: tuple[float, float]
    shap: tuple[float, float]


class _Panel(NamedTuple):
    """One chart of the figure, with what it adds to the figure's caption."""

    title: str
    y_axis: Axis
    marks: list[Mark]
    sentences: list[str]
    x_axis: Axis | None = None  # By default it is the one that all the panels share.


def gather_curves(page: Page, name: str) -> FeatureCurves | None:
    """Return all that is stored about the named feature, or None if there is nothing to plot."""
    pdp_record = page.find(PartialDependence)
    ale_record = page.find(LocalEffects)
    ice_record = page.find(Ice)
    shap_record = page.find(Shap)
    pdp = pdp_record.effects.get(name) if pdp_record else None
    ale = ale_record.effects.get(name) if ale_record else None
    ice = ice_record.features.get(name) if ice_record else None
    shap = shap_record.points.get(name) if shap_record else None

    if curve := pdp or ice or ale:
        axis_values = curve.values
    elif shap and len(set(shap.values)) > 1 and not page.data.features[name].has_levels:
        axis_values = shap.values  # A derived feature has SHAP values, but no curve.
    else:
        return None
    scale = with_tree_steps(page, Scale.of(page, name, axis_values))
    regional = page.find(RegionalEffects)
    regions = regional.features.get(name) if regional and pdp else None
    if regions and any(page.withheld.intersection(region.features) for region in regions.regions):
        regions = None
    stability = page.find(Stability)
    refit_band = stability.half_widths.get(name) if stability else None
    return FeatureCurves(name, scale, pdp, ale, ice, shap, regions, refit_band)


def axis_limits(page: Page, features: list[FeatureCurves], output: int) -> AxisLimits:
    """Return y limits that hold the curves of all these features."""
    average_heights: list[Numbers] = []
    ice_heights = []
    centred_heights = []
    for curves in features:
        if curves.pdp:
            # Partial dependence is drawn in the ICE panels too.
            mean = curves.pdp.mean[:, output]
            average_heights.append(mean)
            ice_heights.append(mean)
            centred_heights.append(_from_first_point(mean))
        if curves.regions:
            ice_heights += [region.mean[:, output] for region in curves.regions.regions]
        if curves.ale:
            # ALE reaches beyond the ends of the x axis, and only the part that is drawn counts.
            marks = curves.scale.curves(curves.ale.values, [curves.ale.mean[:, output]], ORANGE)
            average_heights.extend(mark.y for mark in marks if isinstance(mark, Line | Dots))
        if curves.ice:
            row_curves = curves.ice.curves[..., output]
            ice_heights.append(row_curves)
            centred_heights.append(_from_first_point(row_curves))

    shap = page.find(Shap)
    shap_values = [points.shap[:, output] for points in shap.points.values()] if shap else []
    low, high = span(*average_heights)
    room_for_strip = _STRIP_HEIGHT * (high - low)
    return AxisLimits(
        averages=(low - room_for_strip, high),
        ice=span(*ice_heights),
        centred_ice=span(*centred_heights),
        shap=span(*shap_values),
    )


def feature_figure(
    page: Page, curves: FeatureCurves, output: int, limits: AxisLimits, in_full: bool
) -> Figure:
    """Return the feature's figure for one output.

    Unless `in_full` is set, centred ICE is left out, and so is SHAP if there is any other panel.
    """
    has_curve = bool(curves.pdp or curves.ale or curves.ice)
    has_shap_values = bool(curves.shap and curves.shap.values)
    shows_shap = has_shap_values and (in_full or not has_curve)

    panels = []
    if curves.pdp or curves.ale:
        panels.append(_averages_panel(page, curves, output, limits))
    if shows_shap:
        panels.append(_shap_panel(page, curves, output, limits))
    if curves.ice:
        panels.append(_ice_panel(page, curves, output, limits))
    if curves.regions:
        panels.append(_regions_panel(page, curves, output, limits))
    elif curves.ice and in_full:
        panels.append(_centred_ice_panel(curves, output, limits))

    label = page.label(curves.name)
    charts = []
    sentences = []
    for panel in panels:
        chart = Chart(
            alt=f"{panel.title} for {label}",
            x=panel.x_axis or curves.scale.axis,
            y=panel.y_axis,
            marks=panel.marks,
            height=_PANEL_HEIGHT,
            title=panel.title,
        )
        charts.append(chart)
        sentences.extend(panel.sentences)
    caption = " ".join(sentences) or f"The prediction along {label}."
    return Figure(charts, caption, _legend(page, curves, shows_shap))


def _legend(page: Page, curves: FeatureCurves, shows_shap: bool) -> list[Key]:
    """Return a key for each kind of mark that the figure has."""
    keys = []
    if curves.pdp:
        band = "" if curves.refit_band is None else ", with 95% band of refits"
        keys.append(Key(f"partial dependence{band}", BLUE))
    if curves.ale:
        keys.append(Key("ALE, with 95% band of test rows", ORANGE))
    if curves.pdp or curves.ale:
        keys.append(Key("share of rows", PALE, "box"))
    if curves.ice:
        keys.append(Key("one row's ICE curve", GREY))
        if not page.is_masked(curves.name):
            keys.append(Key("its own value", INK, "dot"))
    if shows_shap:
        keys.append(Key("SHAP value", GREEN, "dot"))
    if curves.regions:
        for region, colour in zip(curves.regions.regions, _REGION_COLOURS):
            keys.append(Key(f"where {effect_words.region_label(page, region)}", colour))
    return keys


def _averages_panel(page: Page, curves: FeatureCurves, output: int, limits: AxisLimits) -> _Panel:
    """Return the panel of partial dependence and ALE, of which the feature needs at least one."""
    scale = curves.scale
    curve = curves.pdp or curves.ale
    assert curve is not None
    marks: list[Mark] = [_data_strip(scale, curve)]
    if curves.ale:
        marks += _ale_marks(scale, curves.ale, output)
    if curves.pdp:
        shift = -_LEVEL_SHIFT if curves.ale else 0
        mean = curves.pdp.mean[:, output]
        if curves.refit_band is not None:
            band = curves.refit_band[:, output]
            marks += _band_marks(scale, curves.pdp.values, mean - band, mean + band, BLUE, shift)
        marks += scale.curves(curves.pdp.values, [mean], BLUE, shift=shift)
        sentences = _describe_pdp(page, curves.name, curves.pdp, output)
    else:
        ale_range = number(float(np.ptp(curve.mean[:, output])), 2)
        sentences = [f"The accumulated effect of {page.label(curves.name)} spans {ale_range}."]
    y_axis = Axis(sentence(page.quantity(output)), limits.averages)
    return _Panel("Partial dependence and ALE", y_axis, marks, sentences)


def _describe_pdp(page: Page, name: str, pdp: Effect, output: int) -> list[str]:
    """Return the caption's sentences on partial dependence."""
    sentences = []
    # For the output that moves most, the feature's subsection already opens with the average.
    claims = effect_words.claims_of(page)
    effect = claims.effect(name, output)
    if effect and output != claims.most_moved(name, page.most_moved(pdp.mean)):
        sentences.append(effect_words.describe(page, effect))
    if observed := effect_words.describe_observed(page, name, pdp, output):
        sentences.append(observed)
    if pdp.sampling_error:
        sentences.append(f"Sampling may move the curve by {number(pdp.sampling_error, 2)}.")
    return sentences


def _data_strip(scale: Scale, curve: Effect) -> Boxes:
    """Return bars along the bottom of a panel, which show the share of the rows at each point."""
    if scale.feature.has_levels:
        half_width = _LEVEL_BAR_HALF_WIDTH
    else:
        axis_start, axis_end = scale.ends
        half_width = _NUMBER_BAR_HALF_WIDTH * (axis_end - axis_start)
    heights = _STRIP_HEIGHT * curve.mass / curve.mass.max()
    corners = []
    for x, height in zip(scale.place(curve.values), heights):
        if not np.isnan(x):  # A point that lies off the axis has no position.
            corners.append((x - half_width, x + half_width, 0, height))
    return Boxes(corners, PALE, strip=True)


def _band_marks(
    scale: Scale, values: list[Value], low: np.ndarray, high: np.ndarray, colour: str, shift: float
) -> list[Mark]:
    """Return a curve's band, which is an error bar at a level or a missing value."""
    if scale.feature.has_levels:
        barred_points = list(range(len(values)))
        bar_x = scale.place(values) + shift
    else:
        barred_points = [point for point, value in enumerate(values) if value is None]
        bar_x = scale.place([values[point] for point in barred_points])
    bar_ends = np.column_stack([low[barred_points], high[barred_points]])
    error_bars = join_lines(np.column_stack([bar_x, bar_x]), bar_ends)
    marks: list[Mark] = [Line(*error_bars, colour, width=1.1)]
    if not scale.feature.has_levels:
        band_x, band_low = scale.clip(values, low)
        _, band_high = scale.clip(values, high)
        marks.append(Ribbon(band_x, band_low, band_high, colour))
    return marks


def _ale_marks(scale: Scale, ale: Effect, output: int) -> list[Mark]:
    """Return the ALE curve with its band."""
    assert ale.low is not None and ale.high is not None
    low = ale.low[:, output]
    marks = _band_marks(scale, ale.values, low, ale.high[:, output], ORANGE, _LEVEL_SHIFT)
    # ALE spreads a tree's jump over a whole bin, so its curve is never drawn as steps.
    smooth_scale = replace(scale, cuts=None)
    marks += smooth_scale.curves(
        ale.values, [ale.mean[:, output]], ORANGE, width=1.4, shift=_LEVEL_SHIFT, marker="D"
    )
    return marks


def _shap_panel(page: Page, curves: FeatureCurves, output: int, limits: AxisLimits) -> _Panel:
    """Return the panel with a dot for each sampled row's SHAP value."""
    assert curves.shap is not None
    shap_values = curves.shap.shap[:, output]
    x = curves.scale.place(curves.shap.values)
    if curves.scale.feature.has_levels:
        jitter = (np.arange(len(x)) * _INVERSE_GOLDEN_RATIO) % 1 - 0.5
        x = x + jitter * _JITTER_WIDTH

    sentences = []
    plotted_values = shap_values[~np.isnan(x)]
    if plotted_values.any():
        sentences.append(
            f"Its SHAP values run from {number(plotted_values.min(), 2)} to "
            f"{number(plotted_values.max(), 2)}."
        )
    y_axis = Axis(f"SHAP value ({page.scale_name(page.record(Shap).unit)})", limits.shap)
    marks: list[Mark] = [Guide(0), Dots(x, shap_values, GREEN, size=3.2, alpha=0.5)]
    return _Panel("SHAP dependence", y_axis, marks, sentences)


def _ice_panel(page: Page, curves: FeatureCurves, output: int, limits: AxisLimits) -> _Panel:
    """Return the panel with the rows' curves, their mean, and a dot at each row's actual value."""
    ice = curves.ice
    assert ice is not None
    ice_record = page.record(Ice)
    scale = curves.scale
    row_curves = ice.curves[..., output]
    marks = _row_marks(scale, ice, row_curves)
    if curves.pdp:
        marks += scale.curves(curves.pdp.values, [curves.pdp.mean[:, output]], BLUE)
    if not page.is_masked(curves.name):
        marks.append(Dots(scale.place(ice.own), ice_record.predictions[:, output], INK, size=4.5))

    x_axis = None
    if not scale.feature.has_levels:
        x_axis, numbers = _row_numbers(scale, ice, row_curves, ice_record.rows, limits.ice)
        marks += numbers
    y_axis = Axis(sentence(page.quantity(output)), limits.ice)
    return _Panel("ICE", y_axis, marks, _describe_interaction(page, curves.name), x_axis)


def _row_numbers(
    scale: Scale,
    ice: IceCurves,
    row_curves: np.ndarray,
    rows: list[int],
    limits: tuple[float, float],
) -> tuple[Axis | None, list[Mark]]:
    """Return an axis with room on its left, and there each row's number beside its curve."""
    if len(rows) > _MOST_NUMBERED_ROWS or scale.axis.limits is None:
        return None, []
    low, high = scale.axis.limits
    room = _ROOM_PER_DIGIT * (len(str(max(rows))) + 1) * (high - low)
    # Numbers are pushed apart from the bottom up, and then from the top down, so that none overlap.
    order = np.argsort(row_curves[:, 0], kind="stable")
    gap = _NUMBER_HEIGHT * (limits[1] - limits[0])
    steps = gap * np.arange(len(rows))
    lowest_first = np.maximum.accumulate(
        np.maximum(row_curves[order, 0], limits[0] + gap / 2) - steps
    )
    heights = np.minimum(lowest_first, limits[1] - gap / 2 - steps[-1]) + steps
    start = scale.place(ice.values[:1])[0]
    leaders = join_lines(
        [[low, start]] * len(rows), np.column_stack([heights, row_curves[order, 0]])
    )
    notes = [
        Note(low, height, str(rows[position]), "right", GREY, size=8)
        for position, height in zip(order, heights)
    ]
    return replace(scale.axis, limits=(low - room, high)), [Line(*leaders, PALE, width=0.6), *notes]


def _describe_interaction(page: Page, name: str) -> list[str]:
    """Return a sentence on how much of a feature's effect differs between rows, if any does."""
    decomposition = page.find(Decomposition)
    together = decomposition.interaction.get(name, 0) if decomposition else 0
    if decomposition is None or together < _LEAST_TOLD_INTERACTION:
        return []
    share = together / (together + decomposition.single(name).size)
    unit = page.scale_name(decomposition.unit)
    amount = percent(round(share, 2))
    return [f"Of its effect in {unit}, {amount} depends on other features. The curve hides that."]


def _regions_panel(page: Page, curves: FeatureCurves, output: int, limits: AxisLimits) -> _Panel:
    """Return the panel with the feature's partial dependence in each of its regions."""
    assert curves.regions is not None
    marks: list[Mark] = []
    for region, colour in zip(curves.regions.regions, _REGION_COLOURS):
        marks += curves.scale.curves(region.values, [region.mean[:, output]], colour, width=1.6)
    y_axis = Axis(sentence(page.quantity(output)), limits.ice)
    return _Panel("By region", y_axis, marks, sentences=[])


def table_of_regions(page: Page, curves: FeatureCurves, output: int) -> Table:
    """Return a table that says in words what the feature does in each of its regions."""
    assert curves.regions is not None
    claims = effect_words.claims_of(page)
    rows = []
    for region in curves.regions.regions:
        course = effect_words.in_brief(page, claims.in_region(curves.name, output, region))
        rows.append([effect_words.region_label(page, region), course, f"{region.rows:,}"])
    head = ["Where", f"Along {page.label(curves.name)}, the {page.quantity(output)}", "Rows"]
    caption = (
        f"These groups account for {percent(round(curves.regions.explained, 2))} of the "
        "differences between the rows' curves, measured on held-out rows"
    )
    return Table(head, rows, figures_from=2, caption=caption)


def _centred_ice_panel(curves: FeatureCurves, output: int, limits: AxisLimits) -> _Panel:
    """Return the panel in which each row's curve starts at 0."""
    ice = curves.ice
    assert ice is not None
    pdp = curves.pdp
    centred_curves = _from_first_point(ice.curves[..., output])
    marks = [Guide(0), *_row_marks(curves.scale, ice, centred_curves)]
    # Partial dependence can be compared with these curves only if it starts at the same value.
    if pdp and pdp.values[0] == ice.values[0]:
        marks += curves.scale.curves(pdp.values, [_from_first_point(pdp.mean[:, output])], BLUE)
    y_axis = Axis(f"Change from {effect_words.short_value(ice.values[0])}", limits.centred_ice)
    return _Panel("Centred ICE", y_axis, marks, sentences=[])


def _row_marks(scale: Scale, ice: IceCurves, row_curves: np.ndarray) -> list[Mark]:
    """Return a thin line for each of `row_curves` [row, point]."""
    if not scale.feature.has_levels:
        return scale.curves(ice.values, row_curves, GREY, width=0.8, alpha=0.8)
    # Levels have no order, but only a line shows which points belong to one row.
    x_by_row = [scale.place(ice.values)] * len(row_curves)
    return [Line(*join_lines(x_by_row, row_curves), GREY, width=0.8, alpha=0.7)]


def _from_first_point(heights: np.ndarray) -> np.ndarray:
    """Return curves [..., point] as their change from the first point."""
    return heights - heights[..., :1]
