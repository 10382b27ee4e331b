"""The table of a scorecard's bins, with each feature's information value and stability.

An *event* is a row of the positive class. A bin's *weight of evidence* is the logarithm of its
share of the other rows over its share of the events. All figures but the shares in development are
of the test set.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Sheet, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.records import Number, Record
from xaudit.core.wording import count, exact, number, percent, signed
from xaudit.data.rows import Rows

_SIGNIFICANCE_LEVEL = 0.05
_ROWS_IN_AN_EMPTY_BIN = 0.5  # This keeps the stability index finite.


class Bin(Record):
    """One line of the scorecard. `rows` and `events` are counts, and all else is weighted."""

    bin: str  # as the scorecard writes it
    points: float
    rows: int
    events: int
    share: float  # of the test set
    development_share: float | None  # None if every row is in the test
    event_rate: Number
    weight_of_evidence: Number  # NaN unless the bin has rows of both classes
    # Whether its event rate is clearly on the wrong side of that of a bin with fewer points.
    is_reversed: bool = False


class BinnedFeature(Record):
    """One feature of the scorecard."""

    information_value: float  # from the bins that have rows of both classes
    stability: float | None  # the population stability index, from development to the test
    bins: list[Bin]


class ScorecardTable(Record):
    """All the features of a scorecard."""

    base_points: float
    features: dict[str, BinnedFeature]


def measure(subject: ModelUnderAudit) -> ScorecardTable:
    """Return the table of the audited model, which must be a scorecard."""
    model = subject.model
    assert model is not None
    exposed = model.exposed_estimator()
    assert exposed is not None
    scorecard = exposed.estimator
    development = subject.fitted if "train" in subject.data.parts else None
    now = scorecard.bins_of(exposed.prepare(subject.test.X))
    then = scorecard.bins_of(exposed.prepare(development.X)) if development else {}
    # More points mean fewer events if they stand for the other class.
    direction = -1 if model.card.class_order == [1, 0] else 1
    features = {}
    for model_input in model.card.inputs:
        name = str(model_input.name)
        lines = scorecard.lines[name]
        earlier = np.bincount(then[name], development.weights, len(lines)) if development else None
        feature = _feature(lines, now[name], subject.test, earlier)
        bins = _with_reversals(feature.bins, direction, len(model.card.inputs))
        features[model_input.feature] = feature.model_copy(update={"bins": bins})
    return ScorecardTable(base_points=scorecard.base_points, features=features)


def _feature(
    lines: list[tuple[str, float]], bin_of_row: np.ndarray, test: Rows, earlier: np.ndarray | None
) -> BinnedFeature:
    """Return one feature's figures. `earlier` has each bin's weight in development."""

    def totals(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(bin_of_row, values, len(lines))

    weights = totals(test.weights)
    events = totals(test.weights * test.y)
    others = totals(test.weights * (1 - test.y))
    with np.errstate(divide="ignore", invalid="ignore"):
        event_rates = events / weights
        event_shares = events / events.sum()
        other_shares = others / others.sum()
        evidence = np.where(events * others > 0, np.log(other_shares / event_shares), np.nan)
    shares = weights / weights.sum()
    earlier_shares = None if earlier is None else earlier / earlier.sum()
    stability = None
    if earlier_shares is not None:
        least = _ROWS_IN_AN_EMPTY_BIN / len(test)
        after, before = (np.where(side > 0, side, least) for side in (shares, earlier_shares))
        stability = (after - before) @ np.log(after / before)
    rows = totals(None)
    event_rows = totals(test.y)
    bins = [
        Bin(
            bin=text,
            points=points,
            rows=rows[at],
            events=event_rows[at],
            share=shares[at],
            development_share=None if earlier_shares is None else earlier_shares[at],
            event_rate=event_rates[at],
            weight_of_evidence=evidence[at],
        )
        for at, (text, points) in enumerate(lines)
    ]
    information_value = np.nansum((other_shares - event_shares) * evidence)
    return BinnedFeature(information_value=information_value, stability=stability, bins=bins)


def _with_reversals(bins: list[Bin], direction: int, feature_count: int) -> list[Bin]:
    """Return the bins with `is_reversed` set. `direction` is 1 if more points mean more events."""
    comparisons = max(math.comb(len(bins), 2), 1) * feature_count
    critical = -ndtri(_SIGNIFICANCE_LEVEL / comparisons)

    def contradicts(higher: Bin, lower: Bin) -> bool:
        if higher.points <= lower.points or not (higher.rows and lower.rows):
            return False
        pooled = (higher.events + lower.events) / (higher.rows + lower.rows)
        error = math.sqrt(pooled * (1 - pooled) * (1 / higher.rows + 1 / lower.rows))
        return direction * (lower.event_rate - higher.event_rate) > critical * error

    return [
        entry.model_copy(update={"is_reversed": any(contradicts(entry, other) for other in bins)})
        for entry in bins
    ]


def _arguments(context: PlanningContext) -> tuple | None:
    """Return no further arguments, or None unless the model is a scorecard for two classes."""
    fit = context.model.fit
    return () if fit and fit.card.is_scorecard and context.data.rules.has_threshold else None


def _blocks(page: Page) -> Iterator[Block]:
    """Yield the scaling in words, a table of the features, and one of the bins."""
    yield from page.why_absent("scorecard_table")
    table = page.find(ScorecardTable)
    if table is None:
        return
    assert page.model.fit is not None
    opening = f"Every row starts with {exact(table.base_points)} points."
    if scaling := page.model.fit.card.scaling:
        opening += (
            f" At {exact(scaling.points)} points the odds of good to bad are "
            f"{exact(scaling.odds)} to 1, and they double with every {exact(scaling.double)} more."
        )
    yield Text(opening)
    rows = []
    for name, feature in table.features.items():
        points = [entry.points for entry in feature.bins]
        stability = "" if feature.stability is None else number(feature.stability, 2)
        span = f"{exact(min(points))} to {exact(max(points))}"
        rows.append([page.label(name), span, number(feature.information_value), stability])
    head = ["Feature", "Points", "Information value", "Stability index"]
    yield Table(head, rows, figures_from=1, caption="The scorecard's features")
    yield _table_of_bins(page, table)
    yield Text(
        f"An event is a row of {page.quoted(page.data.classes[1])}. “Then” is the rows outside the "
        "test set, and all else is of the test. A bin is marked as reversed if its event rate "
        "clearly contradicts that of a bin with fewer points. A bin without rows of both classes "
        "has no weight of evidence, and adds nothing to the information value.",
        "note",
    )


def _table_of_bins(page: Page, table: ScorecardTable) -> Table:
    head = ["Feature", "Bin", "Points", "Share then", "Share now", "Rows", "Event rate"]
    head.append("Weight of evidence")
    rows = []
    for name, feature in table.features.items():
        if name in page.withheld:
            continue
        for entry in feature.bins:
            then = "" if entry.development_share is None else percent(entry.development_share)
            text = f"{entry.bin} (reversed)" if entry.is_reversed else entry.bin
            cells = [page.label(name), text, exact(entry.points), then, percent(entry.share)]
            cells += [f"{entry.rows:,}", percent(entry.event_rate) if entry.rows else ""]
            rows.append([*cells, signed(entry.weight_of_evidence, 2)])
    return Table(head, rows, figures_from=2, caption="The scorecard's bins")


def _lead(page: Page) -> str:
    """Return a sentence on the most informative feature, and on any reversed bins."""
    table = page.find(ScorecardTable)
    if table is None or not table.features:
        return ""
    features = table.features
    best = max(features, key=lambda name: features[name].information_value)
    reversed_in = [name for name in features if any(b.is_reversed for b in features[name].bins)]
    order = "In no bin do the points clearly contradict the outcomes."
    if reversed_in:
        order = f"The points of some bins of {page.labels(reversed_in)} contradict the outcomes."
    return (
        f"Of its {count(len(features), 'feature')}, {page.label(best)} has the highest information "
        f"value, {number(features[best].information_value)}. {order}"
    )


def _sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet, with a line for each bin."""
    if table := page.find(ScorecardTable):
        rows = [
            {"feature": name, **dict(entry), "information_value": feature.information_value}
            for name, feature in table.features.items()
            for entry in feature.bins
        ]
        yield Sheet("Scorecard", rows)


SCORECARD: Analysis = Analysis(
    name="scorecard_table",
    record=ScorecardTable,
    compute=measure,
    arguments=_arguments,
    section=ReportSection("scorecard", "The scorecard", _blocks, _sheets, _lead, lambda _: True),
)
