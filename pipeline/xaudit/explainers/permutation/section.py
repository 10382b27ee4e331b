"""The report's section on permutation importance: the rise in loss when a feature is shuffled."""

from collections.abc import Iterable, Iterator

from xaudit.analysis.display.blocks import Block, Figure, Fold, Section, Table, Text, long_table
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.core.wording import count, from_to, interval, unless_negligible
from xaudit.explainers.permutation.compute import Permutation, Shuffled
from xaudit.metrics.catalog import metric_phrase

_MAX_BARS = 12
_UNFOLDED_FEATURES = 4
_ROUNDING_NOISE = 1e-9  # A rise below this share of the largest one is none at all.
_SHEET = FactSheet(
    name="permutation importance",
    form="rise in loss per feature or group",
    caveats="Measures what this model relies on, not what the data could tell. Correlated features "
    "hide each other, and shuffling them makes unreal rows.",
)


def blocks(page: Page) -> list[Block]:
    """Return a subsection with the results, or with the reason why there are none."""
    permutation = page.find(Permutation)
    content = list(_results(page, permutation)) if permutation else page.why_absent("permutation")
    return [Section("permutation", "Permutation importance", content)]


def _results(page: Page, permutation: Permutation) -> Iterator[Block]:
    """Yield a figure of the leading features, and tables of the groups and of all features."""
    names = [name for name in page.ranked_features if name in permutation.single]
    yield _figure(page, permutation, names)
    if dependent := [name for name in names if name in permutation.given_others]:
        table = _table_given_others(page, permutation, dependent)
        yield from long_table(table, _UNFOLDED_FEATURES, "features")
    if permutation.groups:
        yield Fold(
            "Features that go together, shuffled as one",
            [_table(page, permutation, permutation.groups)],
        )
    single_features = [permutation.single[name] for name in names]
    yield Fold("Every feature's rise and ratio", [_table(page, permutation, single_features)])
    repeats = len(single_features[0].repeats)
    basis = page.basis(permutation, permutation.rows)
    yield Text(f"Each figure is the mean of {repeats} shuffles. {basis}", "note")
    yield fact_sheets(_SHEET)


def _figure(page: Page, permutation: Permutation, names: list[str]) -> Figure:
    """Return bars for the features with the largest rises, in the order that `names` has."""
    rises = permutation.importances()
    leading = sorted(names, key=lambda name: -rises[name])[:_MAX_BARS]
    plotted = [name for name in names if name in leading]
    estimates = [permutation.single[name].difference for name in plotted]
    loss = metric_phrase(permutation.loss)
    chart = bars(
        "Rise in loss when a feature is shuffled",
        [page.label(name) for name in plotted],
        [estimate.value for estimate in estimates],
        f"Rise in {loss}, with 95% interval",
        intervals=[(estimate.low, estimate.high) for estimate in estimates],
    )

    largest_rise = rises[leading[0]]
    noise = _ROUNDING_NOISE * abs(largest_rise)
    clear_count = sum(result.difference.low > noise for result in permutation.single.values())
    caption = (
        f"Shuffling {page.label(leading[0])} matters most: it takes the {loss} "
        f"{from_to(permutation.original, permutation.original + largest_rise)}. The rise is "
        f"clearly above zero for {clear_count} of {count(len(names), 'feature')}."
    )
    return Figure([chart], caption)


def _rise(permutation: Permutation, result: Shuffled) -> str:
    """Return a rise in the loss with its interval. One that is tiny beside the loss reads 0."""
    rise = result.difference
    is_negligible = not any(
        unless_negligible(end, permutation.original) for end in (rise.low, rise.high)
    )
    return "0" if is_negligible else interval(rise, 2)


def _ratio(result: Shuffled) -> str:
    """Return the shuffled loss over the intact one. Its interval cannot reach below 0."""
    return interval(result.ratio.transformed(lambda ratio: max(ratio, 0)))


def _table_given_others(page: Page, permutation: Permutation, names: list[str]) -> Table:
    """Return a table that sets the plain shuffle beside the one among alike rows."""
    rows = [
        (
            page.label(name),
            _rise(permutation, permutation.single[name]),
            _rise(permutation, permutation.given_others[name]),
        )
        for name in names
    ]
    head = ("Rise in loss", "Shuffled among all rows", "Among rows alike in the others")
    caption = "What a feature adds, given those that it goes together with"
    return Table(head, rows, figures_from=1, caption=caption)


def _table(page: Page, permutation: Permutation, results: Iterable[Shuffled]) -> Table:
    """Return a table with a row for each shuffled feature or group."""
    head = ("Shuffled", "Rise in loss", "Permuted ÷ original")
    rows = [
        (page.labels(result.features), _rise(permutation, result), _ratio(result))
        for result in results
    ]
    return Table(head, rows, figures_from=1)
