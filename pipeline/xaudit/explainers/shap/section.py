"""SHAP in the report, over all rows: which features matter, and which pairs interact.

A SHAP value is a feature's share of the gap between a row's prediction and a base value. Each
output of the model gets two charts: bars of the features' mean absolute values, and a beeswarm, in
which each sampled row is a dot for each feature, coloured by the feature's value.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Key, Section, Table, Text
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide
from xaudit.analysis.display.colours import DIVERGING, GREY, INK, shades
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.core.wording import count, number, percent, sentence
from xaudit.data.records import Feature
from xaudit.explainers.shap.records import Shap, ShapPoints

_MAX_FEATURES = 12
_MAX_PAIRS = 5
_SMALLEST_STATED_ERROR = 1e-5  # A smaller error in a sum comes from rounding, as in float32.

_SWARM_WIDTH = 0.76  # Neighbouring swarms are 1 apart.
_SWARM_BIN_EDGES = 30  # A swarm's width follows a histogram with this many edges.
# The fractional parts of this number's multiples spread evenly over [0, 1), without being random.
_GOLDEN_RATIO_CONJUGATE = 0.618034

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
    """Return the section on SHAP, which says why if the stage has no result."""
    shap = page.find(Shap)
    content = list(_content(page, shap)) if shap else page.why_absent("shap")
    return [Section("shap", "SHAP", content, stays_open=True)]


def _content(page: Page, shap: Shap) -> Iterator[Block]:
    """Yield the figures, the interactions, a note on the method, and its fact sheet."""
    for output in page.plotted_outputs:
        yield _importance_figure(page, shap, output)
    if shap.interactions:
        yield _interactions_table(page, shap)
    elif shap.path == "closed form":
        yield Text(f"In {page.scale_name(shap.unit)}, this model has no interactions.")
    yield Text(_describe_method(page, shap), "note")
    yield fact_sheets(SHEET)


def _importance_figure(page: Page, shap: Shap, output: int) -> Figure:
    """Return the bars and the beeswarm of the leading features, for one output."""
    names = list(shap.points)[:_MAX_FEATURES]
    labels = [page.label(name) for name in names]
    unit = page.scale_name(shap.unit)
    for_class = f" for {page.data.outputs[output]}" if page.data.task == "multiclass" else ""
    mean_sizes = dict(zip(shap.features, shap.mean_absolute[:, output]))

    bar_chart = bars(
        "Mean absolute SHAP value by feature",
        labels,
        [mean_sizes[name] for name in names],
        f"Mean absolute SHAP value ({unit})",
        title=f"Average size{for_class}",
    )
    swarms = [
        _swarm(page.data.features[name], shap.points[name], output, position)
        for position, name in enumerate(names)
    ]
    beeswarm = Chart(
        alt="SHAP values of sampled rows",
        x=Axis(kind="levels", levels=labels),
        y=Axis(f"SHAP value ({unit})"),
        marks=[Guide(0), *swarms],
        title=f"Row by row{for_class}",
    )

    total_size = sum(mean_sizes.values())
    if total_size > 0:
        leader = max(names, key=lambda name: mean_sizes[name])
        caption = (
            f"{page.label(leader)} contributes most{for_class}: {number(mean_sizes[leader])} on "
            f"average, {percent(mean_sizes[leader] / total_size)} of the total. "
            f"Each dot is one of {count(len(shap.points[leader].shap), 'row')}; to the right, it "
            f"adds to the {page.quantity(output)}."
        )
    else:
        caption = "No feature contributes anything."

    has_masked_feature = any(not shap.points[name].values for name in names)
    keys = [
        Key("low to high value", DIVERGING, "box"),
        Key("a level, or a hidden value" if has_masked_feature else "a level", GREY, "dot"),
        Key("missing", INK, "dot"),
    ]
    return Figure([bar_chart, beeswarm], caption, keys)


def _swarm(feature: Feature, points: ShapPoints, output: int, position: int) -> Dots:
    """Return one feature's dots, which fan out from its position on the axis where they crowd."""
    shap = points.shap[:, output]
    bins = np.digitize(shap, np.linspace(shap.min(), shap.max(), _SWARM_BIN_EDGES))
    dots_per_bin = np.bincount(bins)
    crowding = np.sqrt(dots_per_bin[bins] / dots_per_bin.max())
    offsets = (np.arange(len(shap)) * _GOLDEN_RATIO_CONJUGATE) % 1 - 0.5
    places = position + _SWARM_WIDTH * offsets * crowding

    # The points are sorted by value. They are drawn in a scrambled order, or else the colour of the
    # high values would always lie on top.
    order = np.argsort((offsets * 7) % 1, kind="stable")
    colours = _dot_colours(feature, points)
    return Dots(places[order], shap[order], [colours[dot] for dot in order], size=2.8, alpha=0.8)


def _dot_colours(feature: Feature, points: ShapPoints) -> list[str]:
    """Return each dot's colour: by the rank of its value, or grey for a level or a hidden value."""
    is_masked = not points.values
    if is_masked:
        return shades(np.zeros(len(points.shap)), (GREY, GREY))
    ranks = _relative_ranks(np.array([feature.code(value) for value in points.values]))
    return shades(ranks, (GREY, GREY) if feature.kind == "categorical" else DIVERGING)


def _relative_ranks(codes: np.ndarray) -> np.ndarray:
    """Return ranks from 0 for the lowest code to 1 for the highest, and NaN for a missing one.

    Equal codes share their mean rank. If all are equal, that is 0.5.
    """
    is_missing = np.isnan(codes)
    if is_missing.all():
        return codes
    known = np.sort(codes[~is_missing])
    count_below = np.searchsorted(known, codes, "left")
    count_up_to = np.searchsorted(known, codes, "right")
    ranks = np.where(is_missing, np.nan, (count_below + count_up_to) / (2 * len(known)))
    lowest = np.nanmin(ranks)
    highest = np.nanmax(ranks)
    if lowest == highest:
        return ranks
    return (ranks - lowest) / (highest - lowest)


def _interactions_table(page: Page, shap: Shap) -> Table:
    """Return a table of the pairs of features that interact most."""
    rows = [
        (page.labels(pair.features), number(pair.strength, 2))
        for pair in shap.interactions[:_MAX_PAIRS]
    ]
    method = (
        "estimated, so weak ones are overstated" if shap.path == "general" else "path-dependent"
    )
    caption = (
        "Strongest interactions among the leading features, on "
        f"{count(shap.interaction_rows, 'row')} ({method})"
    )
    head = ("Pair", f"Mean absolute joint effect ({page.scale_name(shap.unit)})")
    return Table(head, rows, figures_from=1, caption=caption)


def _describe_method(page: Page, shap: Shap) -> str:
    """Return the sentences on what kind of values these are, and how exact they are."""
    if shap.exact:
        accuracy = "They are exact"
    else:
        standard_error = number(shap.standard_error, 2)
        accuracy = f"They are estimates with a typical standard error of {standard_error}"
    remainder = "apart from rounding"
    if shap.additivity_error > _SMALLEST_STATED_ERROR:
        remainder = f"within {number(shap.additivity_error, 1)}"
    text = (
        f"{sentence(shap.value_function.replace('_', '-'))} values; the base value is "
        f"{shap.base_meaning}. {accuracy}, and add up to "
        f"every row's prediction, {remainder}. "
        f"{page.basis(shap, shap.rows, 'Their average size', shap.sampling_error)}"
    )
    if any(page.data.features[name].formula for name in shap.features):
        text += (
            " Derived features get shares of their own here; the other methods credit their inputs."
        )
    return text
