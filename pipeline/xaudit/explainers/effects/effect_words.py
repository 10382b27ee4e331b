"""Puts a feature's effect into sentences for the report, with the cautions that go with it.

The sentences rest on the partial dependence curve, which is the mean prediction at each value of
the feature. `name` is always the feature's name, and `output` the class that is spoken of, or 0.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Text
from xaudit.analysis.display.page import Page
from xaudit.core.wording import apart, count, from_to, listing, number, percent, sentence
from xaudit.data.records import Feature, Value, show
from xaudit.explainers.effects.records import Effect, LocalEffects, PartialDependence
from xaudit.explainers.shap.records import Shap

# SHAP agrees with a curve if its values correlate this much with the curve at the rows' values.
_MIN_SHAP_CORRELATION = 0.7
# A curve that rises and falls still has a trend if its ends are this share of its range apart.
_MIN_TREND_SHARE = 0.85
_MIN_OBSERVED_ROWS = 20  # The actual outcome of fewer rows is too noisy to quote.
_MAX_VALUE_LENGTH = 7  # A longer number is rounded.
_MAX_NAMED_PARTNERS = 4
_MANNER_BY_SHAPE = {"linear": " about linearly", "complex": " unevenly"}


def describe_average(page: Page, name: str, output: int) -> str:
    """Return the feature's partial dependence in one sentence. The page must have that curve."""
    label = page.label(name)
    if name in page.withheld:
        return f"The prediction depends on {label}, whose values could name people."

    curve = page.record(PartialDependence).effects[name]
    values = curve.values
    means = curve.mean[:, output]
    # A missing number is the curve's last point. It is described apart from the shape.
    has_missing_number = values[-1] is None and not page.data.features[name].has_levels
    if has_missing_number:
        values = values[:-1]
        means = means[:-1]

    quantity = f"the average {page.quantity(output)}"
    digits = 2 if page.data.classes else 3
    text = _describe_shape(curve.shapes[output], values, means, label, quantity, digits)
    if curve.levels_left_out:
        text += ", among the commonest levels"
    if has_missing_number:
        text += f"; with a missing value it is {number(curve.mean[-1, output], digits)}"
    return f"{text}."


def _describe_shape(
    shape: str, values: list[Value], means: np.ndarray, label: str, quantity: str, digits: int
) -> str:
    """Return a sentence, without its full stop, on how `means` change along the `values`.

    `label` names the feature, and `quantity` names what the means are.
    """
    if shape == "flat":
        return f"Whatever {label} is, {quantity} stays near {number(means[0], digits)}"

    has_trend = abs(means[-1] - means[0]) >= _MIN_TREND_SHARE * np.ptp(means)
    if shape == "by level" or (shape == "complex" and not has_trend):
        opening = sentence(quantity)
        if shape == "complex":
            opening += " rises and falls. It"
        highest, lowest = apart(means.max(), means.min(), digits)
        return (
            f"{opening} is highest ({highest}) where {label} is "
            f"{short_value(values[means.argmax()])}, and lowest ({lowest}) where it is "
            f"{short_value(values[means.argmin()])}"
        )

    verb = "rises" if means[-1] > means[0] else "falls"
    manner = _MANNER_BY_SHAPE.get(shape, "")
    return (
        f"As {label} goes from {short_value(values[0])} to {short_value(values[-1])}, {quantity} "
        f"{verb}{manner} {from_to(means[0], means[-1], digits)}"
    )


def conclusion(page: Page, name: str, output: int) -> str:
    """Return the effect's direction and size, and whether ALE and SHAP show the same shape.

    The text is empty if the feature has no partial dependence curve.
    """
    pdp = page.find(PartialDependence)
    if pdp is None or name not in pdp.effects:
        return ""
    agrees_by_method = {
        "ALE": _ale_agrees(page, name),
        "SHAP": _shap_agrees(page, name, pdp.effects[name], output),
    }
    agreeing = [method for method, agrees in agrees_by_method.items() if agrees is True]
    differing = [method for method, agrees in agrees_by_method.items() if agrees is False]

    sentences = [describe_average(page, name, output)]
    if agreeing:
        verb = "agrees" if len(agreeing) == 1 else "agree"
        sentences.append(f"{listing(agreeing)} {verb}.")
    if differing:
        verb = "shows" if len(differing) == 1 else "show"
        sentences.append(f"{listing(differing)} {verb} another shape.")
    return " ".join(sentences)


def _ale_agrees(page: Page, name: str) -> bool | None:
    """Return whether the ALE curve is close to partial dependence, or None if that is unknown."""
    ale = page.find(LocalEffects)
    agreement = page.model.agreement
    if ale is None or name not in ale.effects or agreement is None:
        return None
    return name not in agreement.curve_gaps


def _shap_agrees(page: Page, name: str, curve: Effect, output: int) -> bool | None:
    """Return whether the rows' SHAP values follow the curve, or None if that cannot be told."""
    shap = page.find(Shap)
    points = shap.points.get(name) if shap else None
    if points is None or not points.values or curve.shapes[output] == "flat":
        return None
    curve_heights = _curve_at(page.data.features[name], curve, output, points.values)
    is_on_curve = np.isfinite(curve_heights)
    curve_heights = curve_heights[is_on_curve]
    shap_values = points.shap[is_on_curve, output]
    if len(shap_values) <= 2 or np.ptp(curve_heights) == 0 or np.ptp(shap_values) == 0:
        return None
    return bool(np.corrcoef(curve_heights, shap_values)[0, 1] >= _MIN_SHAP_CORRELATION)


def _curve_at(feature: Feature, curve: Effect, output: int, values: list[Value]) -> np.ndarray:
    """Return the curve's height at each value. Numbers are interpolated; unknown levels get NaN."""
    means = curve.mean[:, output]
    mean_by_value = dict(zip(curve.values, means))
    looked_up = np.array([mean_by_value.get(value, np.nan) for value in values])
    grid_codes = np.array([feature.code(value) for value in curve.values])
    is_number = np.isfinite(grid_codes)
    if feature.has_levels or not is_number.any():
        return looked_up
    codes = np.array([feature.code(value) for value in values])
    interpolated = np.interp(codes, grid_codes[is_number], means[is_number])
    return np.where(np.isnan(codes), looked_up, interpolated)


def short_value(value: Value) -> str:
    """Return a feature's value as text, with a long number rounded to four digits."""
    if isinstance(value, float) and len(show(value)) > _MAX_VALUE_LENGTH:
        return number(value, 4)
    return show(value)


def describe_observed(page: Page, curve: Effect, output: int) -> str:
    """Return a sentence on the actual outcome at the level where partial dependence is highest.

    The text is empty for a number, for a flat curve, and for a level with too few rows.
    """
    if curve.observed is None or curve.shapes[output] == "flat":
        return ""
    highest = int(curve.mean[:, output].argmax())
    if curve.mass[highest] * page.data.parts["test"].rows < _MIN_OBSERVED_ROWS:
        return ""
    observed = curve.observed[highest, output]
    rows = f"External-test rows where it is {show(curve.values[highest])}"
    if page.data.classes:
        class_name = page.quoted(page.data.outputs[output])
        return f"{rows} are actually {class_name} {percent(observed)} of the time."
    return f"{rows} have an actual average of {number(observed)}."


def cautions(page: Page, name: str, curve: Effect | None) -> Iterator[Block]:
    """Yield paragraphs on what could mislead in the feature's figure.

    `curve` is its partial dependence or else its ALE curve, or None if it has neither.
    """
    formula = page.data.features[name].formula
    if formula:
        yield Text(f"It is derived as {formula}, so it cannot be set on its own.", "note")
        return
    warnings = list(_warnings(page, name, has_curve=curve is not None))
    if warnings:
        yield Text(" ".join(warnings), "caution")
    if curve and curve.levels_left_out:
        left_out_share = 1 - curve.mass.sum()
        verb = "is" if curve.levels_left_out == 1 else "are"
        yield Text(
            f"{count(curve.levels_left_out, 'rarer level')}, with {percent(left_out_share)} "
            f"of the rows, {verb} left out.",
            "note",
        )


def _warnings(page: Page, name: str, has_curve: bool) -> Iterator[str]:
    """Yield a sentence for each reason to doubt the feature's curves or its SHAP values."""
    features = page.data.features
    correlated = [partner for partner, _ in page.data.correlated_with(name)]
    # A derived feature is recomputed when this one is set, so it makes no row unlikely.
    partners = [partner for partner in correlated if not features[partner].formula]
    if partners and has_curve and page.find(PartialDependence):
        yield (
            f"It goes together with {page.labels(partners, _MAX_NAMED_PARTNERS)}, so partial "
            "dependence and ICE score unlikely rows."
        )
    agreement = page.model.agreement
    if agreement and name in agreement.curve_gaps:
        yield (
            f"ALE and partial dependence disagree by {number(agreement.curve_gaps[name], 2)} on "
            "average; ALE stays closer to real rows."
        )
    shap = page.find(Shap)
    if shap and any(name in features[other].made_of for other in shap.features):
        yield "Its SHAP values leave out those of the features derived from it."
