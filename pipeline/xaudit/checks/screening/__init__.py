"""The measurement that leakage, overlap, drift and data quality share."""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.display.blocks import Block, Figure, Table, Text, long_table
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.checks.screening.records import Screening
from xaudit.core.wording import count, interval, number, percent
from xaudit.data.preparing.split import halves
from xaudit.data.workspace import Workspace

_SHOWN = 8


def _measure(space: Workspace) -> Screening:
    from xaudit.checks.screening.measure import screen

    earlier, test = space.background, space.part("test")
    if not space.training_parts:
        half = halves(test, space.seed)
        earlier, test = test.take(half), test.take(~half)
    return screen(space.data, earlier, test, space.seed)


SCREENING = Analysis("screening", Screening, _measure, of_data=True)


def blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("screening")
    if found := page.find(Screening):
        names = sorted(found.power, key=lambda name: -found.power[name].value)[:_SHOWN]
        power = [found.power[name] for name in names]
        chart = bars(
            "Predictive power of single features",
            [page.label(name) for name in names],
            [p.value for p in power],
            "Predictive power (1 is perfect)",
            [(p.low, p.high) for p in power],
        )
        how = "with classes weighted equally" if page.data.classes else "in ranks of the target"
        yield Figure(
            [chart],
            f"The strongest single feature is {page.label(names[0])}, with a predictive power of "
            f"{interval(power[0], 2)}: the share of the naive baseline's squared error that it "
            f"removes on its own, {how}.",
        )
        if found.formula:
            yield Text(
                f"A linear formula of {page.labels(found.formula)} settles the target.",
                "caution",
            )
        if "train" in page.data.parts:
            yield Text(
                f"Of the external test, {count(found.repeated_rows, 'row')} "
                f"({percent(found.repeated.value)}) match a train or validation row in every "
                "feature."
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
