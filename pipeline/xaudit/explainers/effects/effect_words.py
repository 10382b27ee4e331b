"""A feature's effect in sentences, and the cautions that go with it."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Text
from xaudit.analysis.display.page import Page
from xaudit.core.wording import apart, count, from_to, listing, number, percent, sentence
from xaudit.data.records import show
from xaudit.explainers.effects.records import Effect, LocalEffects, PartialDependence
from xaudit.explainers.shap.records import Shap

_AGREES = 0.7  # correlation of SHAP values with the curve at each row's own value
_TREND = 0.85  # of a curve's range, between its two ends


def describe_average(page: Page, name: str, output: int) -> str:
    """The partial dependence in one sentence."""
    curve, label = page.record(PartialDependence).effects[name], page.label(name)
    if name in page.withheld:
        return f"The prediction depends on {label}, whose values could name people."
    levelled = page.data.features[name].has_levels
    known = [at for at, value in enumerate(curve.values) if value is not None or levelled]
    y, shape = curve.mean[:, output], curve.shapes[output]
    subject = f"the average {page.quantity(output)}"

    digits = 2 if page.data.classes else 3

    def level(at: int) -> str:
        return number(y[at], digits)

    def where(at: int) -> str:
        return rounded(curve.values[at])

    first, last = known[0], known[-1]
    lowest, highest = min(known, key=y.__getitem__), max(known, key=y.__getitem__)
    trend = shape == "complex" and abs(y[last] - y[first]) >= _TREND * (y[highest] - y[lowest])
    if shape == "flat":
        text = f"Whatever {label} is, {subject} stays near {level(first)}"
    elif shape in ("by level", "complex") and not trend:
        opening = sentence(subject) + " rises and falls. It" * (shape == "complex")
        top, bottom = apart(y[highest], y[lowest], digits)
        text = (
            f"{opening} is highest ({top}) where {label} is {where(highest)}, and "
            f"lowest ({bottom}) where it is {where(lowest)}"
        )
    else:
        manner = {"linear": " about linearly", "complex": " unevenly"}.get(shape, "")
        verb = ("rises" if y[last] > y[first] else "falls") + manner
        text = (
            f"As {label} goes from {where(first)} to {where(last)}, {subject} {verb} "
            f"{from_to(y[first], y[last], digits)}"
        )
    if curve.levels_left_out:
        text += ", among the commonest levels"
    if len(known) < len(y):
        text += f"; with a missing value it is {level(-1)}"
    return f"{text}."


def conclusion(page: Page, name: str, output: int) -> str:
    """Direction and size, and whether the other methods agree."""
    pdp, ale, shap = page.find(PartialDependence), page.find(LocalEffects), page.find(Shap)
    if not (pdp and (curve := pdp.effects.get(name))):
        return ""
    agrees = {}
    if ale and name in ale.effects and page.model.agreement:
        agrees["ALE"] = name not in page.model.agreement.curve_gaps
    if (
        shap
        and (points := shap.points.get(name))
        and points.values
        and curve.shapes[output] != "flat"
    ):
        feature, mean = page.data.features[name], curve.mean[:, output]
        known = dict(zip(curve.values, mean))
        x = np.array([feature.code(value) for value in curve.values])
        along = np.array([known.get(value, np.nan) for value in points.values])
        if not feature.has_levels and np.isfinite(x).any():
            own = np.array([feature.code(value) for value in points.values])
            along = np.where(
                np.isnan(own), along, np.interp(own, x[np.isfinite(x)], mean[np.isfinite(x)])
            )
        pairs = np.c_[along, points.shap[:, output]][np.isfinite(along)]
        if len(pairs) > 2 and np.ptp(pairs, axis=0).all():
            agrees["SHAP"] = np.corrcoef(pairs.T)[0, 1] >= _AGREES
    same, other = ([method for method in agrees if agrees[method] == way] for way in (True, False))
    text = f" {listing(same)} agree{'s' * (len(same) == 1)}." * bool(same)
    text += f" {listing(other)} show{'s' * (len(other) == 1)} another shape." * bool(other)
    return describe_average(page, name, output) + text


def rounded(value: float | str | None) -> str:
    return number(value, 4) if isinstance(value, float) and len(show(value)) > 7 else show(value)


def observed(page: Page, pdp: Effect, output: int) -> list[str]:
    at = int(pdp.mean[:, output].argmax())
    if (
        pdp.observed is None
        or pdp.shapes[output] == "flat"
        or pdp.mass[at] * page.data.parts["test"].rows < 20
    ):
        return []
    seen, rows = pdp.observed[at, output], f"External-test rows where it is {show(pdp.values[at])}"
    if page.data.classes:
        return [
            f"{rows} are actually {page.quoted(page.data.outputs[output])} {percent(seen)} of the "
            "time."
        ]
    return [f"{rows} have an actual average of {number(seen)}."]


def cautions(page: Page, name: str, curve: Effect | None) -> Iterator[Block]:
    features, notes = page.data.features, []
    if features[name].formula:
        yield Text(
            f"It is derived as {features[name].formula}, so it cannot be set on its own.", "note"
        )
        return
    if (
        curve
        and page.find(PartialDependence)
        and (partners := [p for p, _ in page.data.correlated_with(name) if not features[p].formula])
    ):
        notes.append(
            f"It goes together with {page.labels(partners, 4)}, so partial dependence and ICE "
            "score unlikely rows."
        )
    if page.model.agreement and name in page.model.agreement.curve_gaps:
        notes.append(
            "ALE and partial dependence disagree by "
            f"{number(page.model.agreement.curve_gaps[name], 2)} on average; ALE stays closer to "
            "real rows."
        )
    shap = page.find(Shap)
    if shap and any(name in features[other].made_of for other in shap.features):
        notes.append("Its SHAP values leave out those of the features derived from it.")
    if notes:
        yield Text(" ".join(notes), "caution")
    if curve and curve.levels_left_out:
        yield Text(
            f"{count(curve.levels_left_out, 'rarer level')}, with {percent(1 - curve.mass.sum())} "
            "of the rows, are left out.",
            "note",
        )
