"""Puts the claims about a feature's effect into sentences, with the cautions that go with them.

`name` is always the feature's name, and `output` the class that is spoken of, or 0.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Text
from xaudit.analysis.display.page import Page
from xaudit.core.wording import apart, count, from_to, listing, number, percent, sentence
from xaudit.data.records import Value, show
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects.claims import Claims, Course, Differs, Driver
from xaudit.explainers.effects.records import Effect, PartialDependence
from xaudit.explainers.regions.records import Region
from xaudit.explainers.shap.records import Shap

_MIN_OBSERVED_ROWS = 20  # The actual outcome of fewer rows is too noisy to quote.
_MAX_VALUE_LENGTH = 5  # A longer number is rounded.
_MAX_NAMED_PARTNERS = 4
_MAX_NAMED_PEAKS = 3
_NEARLY_ALL = 0.995
_VERBS = {"rising": "rises", "falling": "falls"}


def claims_of(page: Page) -> Claims:
    """Return what makes the claims about this page's model."""
    return Claims(page.data, page.model)


def describe_drivers(page: Page) -> list[str]:
    """Return page one's sentences on what makes most of the model."""
    drivers = claims_of(page).drivers(page.ranked_features, page.plotted_outputs)
    sentences = [_describe_driver(page, driver) for driver in drivers if driver.is_described]
    if decomposition := page.find(Decomposition):
        text = describe_shares(page, decomposition)
        named = [
            f"{term_label(page, driver.features)} "
            f"({percent(round(driver.share or 0, 2))} of the variance)"
            for driver in drivers
            if not driver.is_described
        ]
        if named:
            verb = "is" if len(named) == 1 else "are"
            text += f" Also important {verb} {listing(named, most=len(named))}."
        sentences.append(text)
    return sentences


def describe_shares(page: Page, decomposition: Decomposition) -> str:
    """Return a sentence on how much of the model the curves describe."""
    unit = page.scale_name(decomposition.unit)
    if decomposition.main > _NEARLY_ALL and not decomposition.leading_pairs:
        return f"The features' effects simply add up, in {unit}, so their curves describe it all."
    scale = f" (in {unit})" if page.data.classes or page.data.amounts else ""
    main = round(100 * decomposition.main)
    rest = round(100 * decomposition.rest)
    return (
        f"Features on their own explain {main}% of the variance in the model's scores{scale}. "
        f"Pairs that act together explain {100 - main - rest}%, and more complex effects {rest}%."
    )


def term_label(page: Page, features: list[str]) -> str:
    """Return what a feature or a pair is called."""
    return " with ".join(map(page.label, features))


def _describe_driver(page: Page, driver: Driver) -> str:
    if driver.effect:
        return describe(page, driver.effect)
    labels = page.labels(driver.features)
    if len(driver.features) > 1:
        return f"{labels} act together: the effect of each depends on the other."
    partners = page.labels(claims_of(page).goes_together_with(driver.features[0]), 2)
    if not partners:
        return f"The prediction depends on {labels}."
    return f"The prediction depends on {labels}, which goes together with {partners}."


def describe(page: Page, effect: Course | Differs) -> str:
    """Return a feature's effect in one or two sentences."""
    label = page.label(effect.feature)
    if effect.feature in page.withheld:
        return f"The prediction depends on {label}, whose values could name people."
    if isinstance(effect, Course):
        return _describe_course(page, effect)
    if effect.courses and page.withheld.isdisjoint(effect.partners):
        return describe_sides(page, effect.courses)
    partners = page.labels(effect.partners, 2) or "the other features"
    return f"The effect of {label} depends on {partners}, so its average curve says little."


def describe_sides(page: Page, courses: list[Course]) -> str:
    """Return the sentences on a feature's effect on the two sides of its first split."""
    first, second = courses
    assert first.region and second.region
    label = page.label(first.feature)
    opening = f"The effect of {label} depends on {page.labels(first.region.features)}."
    along = "" if page.data.features[first.feature].has_levels else f"as {label} grows, "
    return (
        f"{opening} Where {region_label(page, first.region)}, {along}the "
        f"{page.quantity(first.output)} {in_brief(page, first)}; elsewhere it "
        f"{in_brief(page, second)}."
    )


def region_label(page: Page, region: Region) -> str:
    """Return a region's conditions, with the user's labels."""
    return " and ".join(page.relabel(clause.feature, clause.text) for clause in region.clauses)


def in_brief(page: Page, course: Course) -> str:
    """Return a course as a predicate, such as "rises until 14, and then falls"."""
    digits = _digits(page)
    if course.shape == "flat":
        return "hardly moves"
    if course.peaks:
        return f"peaks at {_peaks(course)}"
    if not course.parts:
        highest, lowest = _extremes(course)
        top, bottom = apart(course.heights.max(), course.heights.min(), digits)
        return f"is highest ({top}) at {highest} and lowest ({bottom}) at {lowest}"
    if len(course.parts) == 1:
        (part,) = course.parts
        change = from_to(course.heights[part.first], course.heights[part.last], digits)
        return f"{_VERBS[part.kind]} {change}"
    clauses = [_VERBS.get(part.kind, "is flat") for part in course.parts]
    for position, part in enumerate(course.parts[:-1]):
        clauses[position] += f" until {short_value(course.values[part.last])}"
    lowest, highest = apart(course.heights.min(), course.heights.max(), digits)
    return f"{_in_turn(clauses)} (lowest {lowest}, highest {highest})"


def _describe_course(page: Page, course: Course) -> str:
    """Return one sentence on the course of an effect on all rows."""
    label = page.label(course.feature)
    digits = _digits(page)
    quantity = f"the average {page.quantity(course.output)}"
    heights = course.heights
    highest, lowest = _extremes(course)
    top, bottom = apart(heights.max(initial=-1e300), heights.min(initial=1e300), digits)
    if course.shape == "flat":
        text = (
            f"whatever number {label} is"
            if course.if_missing is not None
            else f"whatever {label} is"
        )
        text += f", {quantity} hardly moves"
    elif len(course.parts) == 1:
        span = f"from {short_value(course.values[0])} to {short_value(course.values[-1])}"
        (part,) = course.parts
        manner = " about linearly" if course.shape == "linear" else ""
        change = from_to(heights[part.first], heights[part.last], digits)
        text = f"as {label} goes {span}, {quantity} {_VERBS[part.kind]}{manner} {change}"
    elif course.parts:
        text = f"{quantity} {_parts_in_words(course, label, digits)}"
    elif len(course.peaks) > 1:
        text = (
            f"{quantity} peaks where {label} is {_peaks(course)}. It is highest ({top}) at "
            f"{highest}, and lowest ({bottom}) at {lowest}"
        )
    else:
        turns = "" if course.shape == "by level" else " rises and falls. It"
        text = (
            f"{quantity}{turns} is highest ({top}) where {label} is {highest}, and lowest "
            f"({bottom}) where it is {lowest}"
        )
    if not course.has_every_level:
        text += ", among the commonest levels"
    if course.if_missing is not None:
        text += f"; with a missing value it is {number(course.if_missing, digits)}"
    return f"{sentence(text)}{' (from its ALE curve)' if course.method == 'ALE' else ''}."


def _parts_in_words(course: Course, label: str, digits: int) -> str:
    """Return a predicate such as "is 0.1 where Age is 18, rises to 0.3 at 40, and then ..."."""
    clauses: list[str] = []
    for part in course.parts:
        first, last = (short_value(course.values[point]) for point in (part.first, part.last))
        start, end = apart(course.heights[part.first], course.heights[part.last], digits)
        if part.kind == "flat":
            level = number(course.heights[part.first : part.last + 1].mean(), digits)
            opening = f"is about {level} where {label} is from {first} to {last}"
            clauses.append(f"stays near {level} up to {last}" if clauses else opening)
            continue
        if not clauses:
            clauses.append(f"is {start} where {label} is {first}")
        clauses.append(f"{_VERBS[part.kind]} to {end} at {last}")
    return _in_turn(clauses)


def _in_turn(clauses: list[str]) -> str:
    *earlier, last = clauses
    return ", ".join([*earlier, f"and then {last}"])


def _peaks(course: Course) -> str:
    values = [short_value(course.values[point]) for point in course.peaks]
    return listing(values, most=_MAX_NAMED_PEAKS)


def _extremes(course: Course) -> tuple[str, str]:
    """Return the values at which a course is highest and lowest. An empty one has neither."""
    if not course.values:
        return "", ""
    highest, lowest = course.heights.argmax(), course.heights.argmin()
    return short_value(course.values[highest]), short_value(course.values[lowest])


def _digits(page: Page) -> int:
    return 2 if page.data.classes and page.data.probabilities else 3


def conclusion(page: Page, name: str, output: int) -> str:
    """Return a feature's effect, for whom it differs, and whether the two methods agree.

    The text is empty if the feature has no curve that can be trusted.
    """
    claims = claims_of(page)
    effect = claims.effect(name, output)
    if effect is None:
        return ""
    sentences = [describe(page, effect)]
    if isinstance(effect, Course):
        if claims.curves_agree(name):
            sentences.append("ALE agrees.")
        sides = claims.by_side(name, output)
        if sides and sides[0].region and page.withheld.isdisjoint(sides[0].region.features):
            sentences.append(describe_sides(page, sides))
    return " ".join(sentences)


def short_value(value: Value) -> str:
    """Return a feature's value as text, with a long number rounded to four digits."""
    if isinstance(value, float) and len(show(value)) > _MAX_VALUE_LENGTH:
        return number(value, 4)
    return show(value)


def describe_observed(page: Page, name: str, curve: Effect, output: int) -> str:
    """Return a sentence on the actual outcome at the level where partial dependence is highest.

    The text is empty for a number, for a flat curve, and for a level with too few rows.
    """
    if curve.observed is None or curve.shapes[output] == "flat":
        return ""
    highest = int(curve.mean[:, output].argmax())
    if curve.mass[highest] * page.data.parts["test"].rows < _MIN_OBSERVED_ROWS:
        return ""
    observed = curve.observed[highest, output]
    rows = f"Test rows where {page.label(name)} is {show(curve.values[highest])}"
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
    claims = claims_of(page)
    partners = claims.goes_together_with(name)
    if partners and has_curve and page.find(PartialDependence) and not claims.curves_agree(name):
        yield (
            f"It goes together with {page.labels(partners, _MAX_NAMED_PARTNERS)}, so partial "
            "dependence and ICE, which change it alone, partly describe rows that would not occur."
        )
    agreement = page.model.agreement
    if agreement and name in agreement.curve_gaps:
        yield (
            f"ALE and partial dependence disagree by {number(agreement.curve_gaps[name], 2)} on "
            "average; ALE stays closer to real rows."
        )
    shap = page.find(Shap)
    if shap and any(name in page.data.features[other].made_of for other in shap.features):
        yield "Its SHAP values leave out those of the features derived from it."
