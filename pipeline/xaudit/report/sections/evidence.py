"""The measurements behind the findings."""

import math
from collections.abc import Iterator

from xaudit.report.document import Block, Figure, Section, Table, Text, long_table
from xaudit.report.page import Page, sentence
from xaudit.report.plots import bars
from xaudit.results.evidence import Protected
from xaudit.results.models import METRIC_NAMES
from xaudit.wording import count, interval, listing, number, percent

_SHOWN = 8


def section(page: Page) -> Section:
    parts = (
        ("screening", "Leakage, overlap and correlation", _screening),
        ("drift", "Drift", _drift),
        ("segments", "Segments", _segments),
        ("fairness", "Fairness", _fairness),
        ("direction", "Declared directions", _direction),
    )
    return Section(
        "evidence",
        "Evidence for the checks",
        [Section(key, title, list(make(page))) for key, title, make in parts],
    )


def _screening(page: Page) -> Iterator[Block]:
    yield from page.absent("screening")
    if found := page.results.screening:
        names = sorted(found.power, key=lambda name: -found.power[name].value)[:_SHOWN]
        power = [found.power[name] for name in names]
        chart = bars(
            "Predictive power of single features",
            [page.label(name) for name in names],
            [p.value for p in power],
            "Predictive power (1 is perfect)",
            [(p.low, p.high) for p in power],
        )
        yield Figure(
            [chart],
            f"The strongest single feature is {page.label(names[0])}, with a predictive power of "
            f"{interval(power[0], 2)}: the share of the naive baseline's squared error that it "
            "removes on its own.",
        )
        if found.formula:
            yield Text(
                f"A linear formula of {page.labels(found.formula)} gives the target exactly.",
                "caution",
            )
        yield Text(
            f"Of the external test, {count(found.repeated_rows, 'row')} "
            f"({percent(found.repeated.value)}) match a train or validation row in every feature."
        )
    pairs = [
        (page.labels(pair.features), pair.measure, number(pair.strength))
        for pair in page.data.associations[:100]
    ]
    if pairs:
        yield from long_table(
            Table(("Features that go together", "Measure", "Strength"), pairs, 2), 6, "pairs"
        )
    else:
        yield Text("No two features have an association of 0.5 or more.")


def _drift(page: Page) -> Iterator[Block]:
    yield from page.absent("screening")
    if found := page.results.screening:
        shifts = [(page.label(name), shift) for name, shift in found.drift.items()]
        shifts = sorted(shifts, key=lambda entry: -entry[1].psi)[:_SHOWN]
        if page.model.segments:
            shifts.insert(0, ("The model's score", page.model.segments.score_drift))
        yield Text(
            "The population stability index compares the external test with the earlier parts, "
            "in up to ten bins; 0 is no change."
        )
        rows = [(name, f"{shift.psi:.3f}", f"{shift.noise_ceiling:.3f}") for name, shift in shifts]
        yield Table(("Largest shifts", "Stability index", "Sampling alone rarely exceeds"), rows, 1)


def _segments(page: Page) -> Iterator[Block]:
    yield from page.absent("segments")
    if found := page.model.segments:
        metric = METRIC_NAMES[found.metric]
        yield Text(
            f"The search covered {count(found.searched, 'segment')}, each one level or quartile "
            f"of one feature. {metric} on the whole test is {number(found.error)}. The intervals "
            "allow for the size of the search."
        )
        rows = [
            (
                f"{page.label(s.feature)}: {s.text}",
                f"{s.rows:,}",
                number(s.error),
                interval(s.ratio),
            )
            for s in found.worst
        ]
        if rows:
            yield Table(("Most surely weak", "Rows", metric, "Times the whole"), rows, 1)


def _fairness(page: Page) -> Iterator[Block]:
    found = page.model.fairness
    if found is None:
        yield from page.absent("fairness") or [
            Text("No column is listed under checks.protected.", "note")
        ]
        return
    for name, column in found.columns.items():
        yield from _protected(page, name, column, found.favourable)
    yield Text(
        "A difference between groups is not proof of unfair treatment, nor is its absence proof "
        "of fairness.",
        "note",
    )


def _protected(page: Page, name: str, column: Protected, favourable: str | None) -> Iterator[Block]:
    errors = list(column.groups[0].errors)
    style = percent if page.data.classes else number
    outcome = (
        f"Decided {favourable}"
        if favourable
        else "Mean confidence"
        if page.data.classes
        else "Mean prediction"
    )
    rows = [
        [
            group.name + " (too few to judge)" * (not group.judged),
            f"{group.rows:,}",
            style(group.outcome),
            *[
                ""
                if group.ratio is None
                else "1"
                if group.name == column.reference
                else interval(group.ratio, 2)
            ]
            * bool(column.reference),
            *(
                "" if math.isnan(group.errors[error]) else style(group.errors[error])
                for error in errors
            ),
        ]
        for group in column.groups
    ]
    head = [
        page.label(name),
        "Rows",
        outcome,
        *[f"Ratio to {column.reference}"] * bool(column.reference),
        *map(sentence, errors),
    ]
    yield Table(head, rows, 1)
    text = "" if name in page.data.features else f"{page.label(name)} is not a feature. "
    if column.flips:
        text += (
            f"Giving a row another group's {page.label(name)}, and changing nothing else, flips "
            f"{column.flipped_rows:,} of {count(column.probed_rows, 'decision')}. "
        )
    proxies = [
        f"{page.label(proxy)} ({number(strength, 2)})" for proxy, strength in column.proxies.items()
    ]
    yield Text(
        text
        + (
            f"It is associated with {listing(proxies)}."
            if proxies
            else "No feature has an association of 0.3 or more with it."
        )
    )


def _direction(page: Page) -> Iterator[Block]:
    found = page.model.monotone
    if found is None:
        yield from page.absent("monotone") or [
            Text("No direction is declared under checks.monotone.", "note")
        ]
        return
    yield Text("Each row's ICE curve is followed from the feature's low values to its high ones.")
    yield Table(
        ("Feature", "The prediction must be", "Rows against it", "Tolerance", "Largest step back"),
        [
            (
                page.label(name),
                v.direction,
                f"{v.rows:,} of {v.probed_rows:,}",
                number(v.tolerance, 2),
                number(v.largest, 2),
            )
            for name, v in found.features.items()
        ],
        2,
    )
