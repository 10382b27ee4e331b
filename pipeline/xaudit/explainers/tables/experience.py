"""The experience tables of a model of counts or amounts, such as insurance claims.

Actuaries call the comparison of actual with expected totals *experience*. It is made here for bands
of the test set: the deciles of the prediction, and the levels or ranges of each feature. The
Lorenz curve shows how well the predictions order the rows.

The target and the prediction are rates. A row's weight is its exposure (such as years insured)
times any sample weight, so that a rate times the weight is a total.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincinv

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Sheet, Table
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide, Line, Mark, join_lines
from xaudit.analysis.display.colours import BLUE, GREY, INK
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core import arrays
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import interval, number
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Lorenz
from xaudit.metrics.records import Curve

_MAX_LORENZ_POINTS = 150
_MAX_LEVEL_BANDS = 15
_MAX_RANGE_BANDS = 5
_CHARTED_FEATURES = 2
_TABLED_FEATURES = 30
# A chart cuts off intervals at this ratio, so that a band with few rows does not flatten the rest.
_RATIO_AXIS_END = 3


class ExperienceBand(Record):
    """The totals of one band. All but `rows` are weighted by `data.weight`, if it is set."""

    text: str  # the decile's number, or the feature's level or range
    rows: int
    exposure: float
    actual: float
    expected: float
    ratio: Estimate  # actual over expected


class Experience(Record):
    """Actual and expected totals on the test set."""

    by_decile: list[ExperienceBand]  # from the lowest predictions up
    by_feature: dict[str, list[ExperienceBand]]
    # From the lowest prediction up: x is the share of the exposure, and y that of the actual total.
    lorenz: Curve


class _BandTotals:
    """Sums up bands of the test. Intervals treat the rows of one group or date as one cluster."""

    def __init__(self, test: Rows, predictions: np.ndarray) -> None:
        self._test = test
        self._predictions = predictions
        self._clusters = Clusters(test)
        # An event is a cluster's actual total. The typical one is their mean weighted by size, so
        # totals of 1, 1 and 4 give (1 + 1 + 16) / 6 = 3.
        actual = self._clusters.sums(test.weights * test.y)
        self._typical_event = actual @ actual / actual.sum()

    def band(self, text: str, is_member: np.ndarray) -> ExperienceBand:
        """Return the totals of the rows that `is_member` marks."""
        weights = self._test.weights * is_member
        actual_by_cluster = self._clusters.sums(weights * self._test.y)
        expected_by_cluster = self._clusters.sums(weights * self._predictions)
        actual = actual_by_cluster.sum()
        expected = expected_by_cluster.sum()

        denominator = expected if expected > 0 else np.nan
        ratio = actual / denominator
        low, high = self._interval(actual, actual_by_cluster - ratio * expected_by_cluster)
        return ExperienceBand(
            text=text,
            rows=is_member.sum(),
            exposure=weights.sum(),
            actual=actual,
            expected=expected,
            ratio=Estimate(value=ratio, low=low / denominator, high=high / denominator),
        )

    def _interval(self, total: float, residuals: np.ndarray) -> tuple[float, float]:
        """Return Fay and Feuer's 95% gamma interval for a total, given each cluster's residual.

        A total of few, large events is skewed, and may have just missed one more. The upper end is
        therefore that of the total with one more large event.
        """
        variance = residuals @ residuals
        if total and variance:
            low = _gamma_quantile(total, variance, 0.025)
            # Fay and Feuer add the largest single event. The largest residual stands in for that.
            # It is taken to be at least the typical event, which for a total of independent events
            # is its variance over its mean: 1 for a Poisson count.
            further_event = max(variance / total, np.abs(residuals).max())
        else:  # The band has no event, or no spread, from which to judge an event's size.
            low = 0.0
            further_event = self._typical_event
        high = _gamma_quantile(total + further_event, variance + further_event**2, 0.975)
        return low, high


def _gamma_quantile(mean: float, variance: float, probability: float) -> float:
    """Return a quantile of the gamma distribution that has this mean and variance."""
    return gammaincinv(mean**2 / variance, probability) * variance / mean


def measure(subject: ModelUnderAudit) -> Experience:
    """Return actual and expected totals by decile and by feature, and the Lorenz curve."""
    test = subject.test
    predictions = subject.predictions[:, 0]
    totals = _BandTotals(test, predictions)

    _, decile_of_row = arrays.quantile_bands(predictions, test.weights, 10)
    by_decile = [
        totals.band(str(decile + 1), decile_of_row == decile)
        for decile in range(decile_of_row.max() + 1)
    ]
    by_feature = {}
    for column, feature in enumerate(subject.data.columns):
        max_bands = _MAX_LEVEL_BANDS if feature.has_levels else _MAX_RANGE_BANDS
        bins = Bins.learn(feature, test.distribution(column), max_bands)
        bin_of_row = bins.of(test.X[:, column])
        by_feature[feature.name] = [
            totals.band(bins.text(index), bin_of_row == index) for index in np.unique(bin_of_row)
        ]
    lorenz = _lorenz_curve(test, predictions)
    return Experience(by_decile=by_decile, by_feature=by_feature, lorenz=lorenz)


def _lorenz_curve(test: Rows, predictions: np.ndarray) -> Curve:
    """Return the Lorenz curve from the origin on, thinned to as many points as a chart needs."""
    exposure_shares, actual_shares = Lorenz(test.y, predictions).curve(test.weights[None])
    x = np.append(0, exposure_shares)
    y = np.append(0, actual_shares)
    kept = np.unique(np.linspace(0, len(x) - 1, _MAX_LORENZ_POINTS).round().astype(int))
    return Curve(x=x[kept], y=y[kept])


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a figure by decile, a figure by the leading features, and the folded tables."""
    yield from page.why_absent("experience")
    experience = page.find(Experience)
    if experience is None:
        return
    yield _decile_figure(page, experience)

    names = [name for name in page.ranked_features if name in experience.by_feature]
    charts = [
        _ratio_chart(f"By {page.label(name)}", experience.by_feature[name])
        for name in names[:_CHARTED_FEATURES]
    ]
    yield Figure(
        charts,
        "The actual total over the expected one, by the leading features, with 95% intervals. "
        "Even for a perfect model, about one interval in twenty will miss 1 by chance.",
    )

    tables = [_table("Decile", experience.by_decile)]
    for name in names[:_TABLED_FEATURES]:
        tables.append(_table(page.label(name), experience.by_feature[name]))
    yield Fold("Actual and expected totals, by decile and by feature", tables)


def _decile_figure(page: Page, experience: Experience) -> Figure:
    """Return the chart of actual over expected by decile, beside the Lorenz curve."""
    title = "Actual over expected, by decile of the prediction"
    charts = [_ratio_chart(title, experience.by_decile), _lorenz_chart(page, experience.lorenz)]
    lowest = experience.by_decile[0]
    highest = experience.by_decile[-1]
    caption = (
        f"The actual {page.label(page.data.target)} is {number(lowest.actual / lowest.exposure)} "
        f"in the lowest decile and {number(highest.actual / highest.exposure)} in the highest. "
        "The further the Lorenz curve sags, the better the model orders the rows."
    )
    return Figure(
        charts,
        caption,
        [
            Key(
                "where actual equals expected, or for the Lorenz curve a random order",
                GREY,
                "dashes",
            )
        ],
    )


def _lorenz_chart(page: Page, lorenz: Curve) -> Chart:
    """Return the Lorenz curve, with the diagonal that a model without any order would give."""
    exposure = page.label(page.data.exposure) if page.data.exposure else "rows"
    # `page.label` would name the target's rate, but this axis is a share of its total.
    target = page.config.report.labels.get(page.data.target, page.data.target)
    limits = (-0.02, 1.02)
    diagonal = Line([0, 1], [0, 1], GREY, width=0.9, dashed=True)
    return Chart(
        alt="Lorenz curve",
        x=Axis(f"Share of {exposure}, from the lowest prediction up", limits),
        y=Axis(f"Share of {target}", limits),
        marks=[diagonal, Line(lorenz.x, lorenz.y)],
        height=270,
        title="Lorenz curve",
    )


def _ratio_chart(title: str, bands: list[ExperienceBand]) -> Chart:
    """Return a chart of each band's actual over expected, with its interval."""
    positions = list(range(len(bands)))
    ratios = [band.ratio.value for band in bands]
    interval_lines = join_lines(
        [[position, position] for position in positions],
        [[band.ratio.low, band.ratio.high] for band in bands],
    )
    marks: list[Mark] = [
        Guide(1, dashed=True),
        Line(*interval_lines, INK, width=1.1),
        Dots(positions, ratios, BLUE, size=7),
    ]
    axis_end = max(_RATIO_AXIS_END, np.nanmax([0, *ratios]) * 1.05)  # No dot is ever cut off.
    is_cut = any(band.ratio.high > axis_end for band in bands)
    return Chart(
        alt=title,
        x=Axis(kind="levels", levels=[band.text for band in bands]),
        y=Axis("Actual over expected", limits=(-0.05, axis_end) if is_cut else None),
        marks=marks,
        title=title,
    )


def _table(title: str, bands: list[ExperienceBand]) -> Table:
    """Return a table with a row for each band."""
    head = (title, "Rows", "Exposure", "Actual", "Expected", "Actual over expected")
    return Table(head, [_table_row(band) for band in bands], figures_from=1)


def _table_row(band: ExperienceBand) -> list[str]:
    # A count that is summed as rates times exposures is whole only up to rounding.
    is_whole = abs(band.actual - round(band.actual)) < 1e-6
    return [
        band.text,
        f"{band.rows:,}",
        number(band.exposure),
        f"{band.actual:,.0f}" if is_whole else number(band.actual),
        number(band.expected),
        interval(band.ratio),
    ]


def _sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet, with a row for each band of the deciles and of every feature."""
    experience = page.find(Experience)
    if experience is None:
        return
    rows = [_sheet_row("(decile)", band) for band in experience.by_decile]
    for name, bands in experience.by_feature.items():
        rows.extend(_sheet_row(name, band) for band in bands)
    yield Sheet("Actual and expected", rows)


def _sheet_row(grouping: str, band: ExperienceBand) -> dict[str, object]:
    return {
        "by": grouping,
        "band": band.text,
        "rows": band.rows,
        "exposure": band.exposure,
        "actual": band.actual,
        "expected": band.expected,
        "ratio": band.ratio.value,
        "low": band.ratio.low,
        "high": band.ratio.high,
    }


def _arguments(context: PlanningContext) -> tuple | None:
    """Return no further arguments, or None if the target is not a count or an amount."""
    return () if context.data.amounts else None


EXPERIENCE = Analysis(
    name="experience",
    record=Experience,
    compute=measure,
    arguments=_arguments,
    section=ReportSection(
        id="calibration",
        title="",
        blocks=_blocks,
        sheets=_sheets,
        stays_open=lambda page: bool(page.data.amounts),
    ),
)
