"""The report's evidence on the data: strong features, repeated rows and associated features."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Figure, Table, Text, long_table
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Reading
from xaudit.checks import limit_chart
from xaudit.checks.screening.records import Screening
from xaudit.core.wording import count, interval, number, percent

_CHARTED_FEATURES = 8
_MOST_PAIRS = 100
_UNFOLDED_PAIRS = 6


def blocks(page: Page) -> Iterator[Block]:
    """Yield the screening's results, or why there are none, and then the associated features."""
    yield from page.why_absent("screening")
    if screening := page.find(Screening):
        yield _power_figure(page, screening)
        if screening.formula:
            features = page.labels(screening.formula)
            yield Text(f"A linear formula of {features} settles the target.", "caution")
        if "train" in page.data.parts:
            yield Text(
                f"Of the test set, {count(screening.repeated_rows, 'row')} "
                f"({percent(screening.repeated.value)}) match a train or validation row in every "
                "feature."
            )
    yield from _associations(page)


def _power_figure(page: Page, screening: Screening) -> Figure:
    """Return the chart of the features that predict the target best on their own."""
    strongest_first = sorted(screening.power, key=lambda name: -screening.power[name].value)
    leaking = {
        name
        for finding in page.model.findings
        if (finding.check, finding.kind) == ("leakage", "feature")
        for name in finding.features
    }
    names = [
        name
        for rank, name in enumerate(strongest_first)
        if rank < _CHARTED_FEATURES or name in leaking
    ]
    # The leakage check's module imports this one, so its limit is read by name.
    limit = dict(page.config.checks.limits)["leakage"]
    readings = [
        Reading(subject=page.label(name), estimate=screening.power[name], limit=limit)
        for name in names
    ]
    chart = limit_chart.chart(
        "Predictive power of single features", "Predictive power (1 is perfect)", readings
    )
    scale = "with classes weighted equally" if page.data.classes else "in ranks of the target"
    caption = (
        f"The strongest single feature is {page.label(names[0])}, with a predictive power of "
        f"{interval(readings[0].estimate)}. That is the share of the naive baseline's squared "
        f"error that it removes on its own, {scale}."
    )
    inputs = set(page.model.input_features)
    if inputs and (unused := [name for name in names if name not in inputs]):
        caption += f" This model does not take {page.labels(unused)}."
    return Figure([chart], caption, [limit_chart.LIMIT_KEY])


def _associations(page: Page) -> list[Block]:
    """Return the table of the pairs of features that go together, or a sentence if none do."""
    pairs = [
        (page.labels(pair.features), pair.measure, number(pair.strength))
        for pair in page.data.associations[:_MOST_PAIRS]
    ]
    if not pairs:
        return [Text("No two features have an association of 0.5 or more.")]
    table = Table(("Features that go together", "Measure", "Strength"), pairs, figures_from=2)
    return long_table(table, _UNFOLDED_PAIRS, "pairs")
