"""The report's section "How each feature moves the prediction".

Each feature gets a subsection, whose figure shows partial dependence, accumulated local effects
(ALE), individual conditional expectation (ICE) and SHAP values side by side. The leading features
are shown in full. The next ones are folded away, and the rest are only in results.json.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Text
from xaudit.analysis.display.fact_sheet import FactSheet, LocalSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, listing
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects import effect_words, figures, overview, pairs
from xaudit.explainers.effects.figures import AxisLimits, FeatureCurves
from xaudit.explainers.effects.records import Ice, LocalEffects, PartialDependence

# These limits keep the report of a model with many features or classes to a size that can be sent.
_MAX_FOLDED_FEATURES = 30
_MAX_FIGURES = 120
_MAX_LISTED_ICE_ROWS = 10

_OPEN_FEATURES = 2  # The figures of this many leading features are never folded.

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
    FactSheet(
        name="decomposition and regional effects",
        form="shares of the variance, and a curve for each region",
        caveats="Both rest on partial dependence, and so on unlikely rows where features go "
        "together. A region's border may stand for a gradual change.",
    ),
    LocalSheet(
        name="individual conditional expectation (ICE)",
        form="one curve per row",
        caveats="Far from a row's own value, the curve may describe a row that cannot exist. A few "
        "curves do not show how common a pattern is.",
    ),
)


def blocks(page: Page) -> Iterator[Block]:
    """Yield the section's content: notes, the features' subsections, and the pairs of features."""
    for stage in ("pdp", "ale", "ice"):
        yield from page.why_absent(stage)
    if "pdp" in page.model.impossible:
        return  # The model cannot predict new rows, so none of the methods has a curve.
    for stage in ("decomposition", "regional_effects", "stability"):
        if stage in page.model.failures:
            yield from page.why_absent(stage)
    yield from overview.blocks(page)
    yield Text(" ".join(_opening_notes(page)), "note")
    yield from _feature_sections(page)

    pdp = page.find(PartialDependence)
    curves = pdp or page.find(LocalEffects)
    if curves and curves.skipped:
        skipped = page.labels(curves.skipped)
        yield Text(
            f"No curve for {skipped}: there is a single value in the explained rows.", "note"
        )
    if pdp and pdp.surfaces:
        yield pairs.section(page, pdp)
    yield fact_sheets(*_SHEETS)


def lead(page: Page) -> str:
    """Return how much of the model the curves describe, or else which curve is the strongest."""
    if decomposition := page.find(Decomposition):
        return effect_words.describe_shares(page, decomposition)
    pdp = page.find(PartialDependence)
    if pdp is None or not pdp.effects:
        return ""
    curves = pdp.effects
    strongest = max(curves, key=lambda name: curves[name].importance)
    flat_count = sum(set(curve.shapes) == {"flat"} for curve in curves.values())
    verb = "are" if flat_count > 1 else "is"
    return (
        f"On average, {page.label(strongest)} moves the prediction most. Of "
        f"{count(len(curves), 'curve')}, {flat_count or 'none'} {verb} flat."
    )


def _opening_notes(page: Page) -> Iterator[str]:
    """Yield sentences on how to read the figures, what they rest on, and what they leave out."""
    yield (
        "Panels of one kind share their scale, so a flat one means a small effect. Where a "
        "feature has many values, its axis leaves out the outer 1%."
    )
    if pdp := page.find(PartialDependence):
        errors = [curve.sampling_error or 0 for curve in pdp.effects.values()]
        yield page.basis(pdp, pdp.rows, "Partial dependence", max(errors, default=0))
    if ale := page.find(LocalEffects):
        yield page.basis(ale, ale.rows, "ALE")
    if ice := page.find(Ice):
        rows = listing(map(str, ice.rows), most=_MAX_LISTED_ICE_ROWS)
        yield f"ICE shows the test rows {rows}, counted from 0, each with its number."
    plotted_classes = len(page.plotted_outputs)
    if plotted_classes < len(page.data.outputs):
        yield f"The {plotted_classes} commonest classes are plotted; results.json has all."
    if page.withheld:
        yield (
            f"The values of {page.labels(sorted(page.withheld))} could name people, so those "
            "curves are in results.json alone."
        )


def _feature_sections(page: Page) -> Iterator[Block]:
    """Yield the leading features as subsections, the next in a fold, and a note on the rest."""
    features = list(_features_with_curves(page))
    max_features = _MAX_FIGURES // len(page.plotted_outputs)
    leading_count = page.config.report.features
    plotted = features[: min(leading_count + _MAX_FOLDED_FEATURES, max_features)]
    limits = {output: figures.axis_limits(page, plotted, output) for output in page.plotted_outputs}

    for curves in plotted[:leading_count]:
        yield _feature_section(page, curves, limits, in_full=True)
    folded = [
        _feature_section(page, curves, limits, in_full=False) for curves in plotted[leading_count:]
    ]
    if folded:
        yield Fold(count(len(folded), "less important feature"), folded)
    unplotted_count = len(features) - len(plotted)
    if unplotted_count:
        further_features = count(unplotted_count, "further feature")
        yield Text(f"The curves of {further_features} are in results.json.", "note")


def _features_with_curves(page: Page) -> Iterator[FeatureCurves]:
    """Yield the curves of each feature that has something to plot, from the most important."""
    for name in page.ranked_features:
        if name in page.withheld:
            continue
        if curves := figures.gather_curves(page, name):
            yield curves


def _feature_section(
    page: Page, curves: FeatureCurves, limits: dict[int, AxisLimits], in_full: bool
) -> Section:
    """Return a feature's subsection. `limits` are by output, and `in_full` adds further panels.

    Of several classes, the one that the feature moves most is shown, and the others are folded.
    """
    name = curves.name
    average_curve = curves.pdp or curves.ale
    outputs = page.most_moved(average_curve.mean) if average_curve else page.plotted_outputs
    leading = effect_words.claims_of(page).most_moved(name, outputs)
    outputs = sorted(outputs, key=lambda output: output != leading)
    first_figure, *other_figures = [
        figures.feature_figure(page, curves, output, limits[output], in_full) for output in outputs
    ]
    content: list[Block] = [first_figure]
    if curves.regions:
        content.append(figures.table_of_regions(page, curves, leading))
    if other_figures:
        content.append(Fold("The other classes", other_figures))
    content.extend(effect_words.cautions(page, name, average_curve))
    rank = page.ranked_features.index(name)
    return Section(
        id=f"feature-{rank}",
        title=page.label(name),
        blocks=content,
        lead=effect_words.conclusion(page, name, outputs[0]),
        stays_open=rank < _OPEN_FEATURES,
    )
