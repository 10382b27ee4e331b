"""For counts and amounts: actual over expected, by decile and by feature, and the Lorenz curve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Sheet, Table
from xaudit.analysis.display.chart import Axis, Chart, Dots, Guide, Line, Mark, join_lines
from xaudit.analysis.display.colours import BLUE, GREY, INK
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import interval, number
from xaudit.data.summaries.bins import Bins
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Lorenz
from xaudit.metrics.records import Curve

_POINTS, _LEVELS, _RANGES = 150, 15, 5
_CHARTED, _TABLED = 2, 30


class Band(Record):
    """Totals carry `data.weight`, if there is one."""

    text: str
    rows: int
    exposure: float
    actual: float
    expected: float
    ratio: Estimate


class Experience(Record):
    by_decile: list[Band]
    by_feature: dict[str, list[Band]]
    lorenz: Curve


def measure(subject: ModelUnderAudit) -> Experience:
    test, predicted = subject.test, subject.predictions[:, 0]
    _, decile = arrays.quantile_bands(predicted, test.weights, 10)
    bands, by_feature = _Bands(subject), {}
    for at, feature in enumerate(subject.data.columns):
        seen = test.distribution(at)
        bins = Bins.learn(feature, seen, _LEVELS if feature.has_levels else _RANGES)
        member = bins.of(test.X[:, at])
        by_feature[feature.name] = [bands(bins.text(b), member == b) for b in np.unique(member)]
    x, y = (np.append(0, v) for v in Lorenz(test.y, predicted).curve(test.weights[None]))
    shown = np.unique(np.linspace(0, len(x) - 1, _POINTS).round().astype(int))
    return Experience(
        by_decile=[bands(str(at + 1), decile == at) for at in range(decile.max() + 1)],
        by_feature=by_feature,
        lorenz=Curve(x=x[shown], y=y[shown]),
    )


class _Bands:
    def __init__(self, subject: ModelUnderAudit) -> None:
        self._test, self._predicted = subject.test, subject.predictions[:, 0]
        self._clusters = Clusters(subject.test)
        actual = self._clusters.sums(subject.test.weights * subject.test.y)
        self._event = actual @ actual / actual.sum()  # the size of one, as it counts for variance

    def __call__(self, text: str, own: np.ndarray) -> Band:
        weights = self._test.weights * own
        actual, expected = (
            self._clusters.sums(weights * v) for v in (self._test.y, self._predicted)
        )
        total = expected.sum() if expected.sum() > 0 else np.nan
        ratio = actual.sum() / total
        return Band(
            text=text,
            rows=own.sum(),
            exposure=weights.sum(),
            actual=actual.sum(),
            expected=expected.sum(),
            ratio=Estimate(value=ratio, **self._ends(actual, actual - ratio * expected, total)),
        )

    def _ends(self, actual: np.ndarray, residuals: np.ndarray, expected: float) -> dict[str, float]:
        """Fay and Feuer's gamma interval: a total is skewed, and may miss its next large event."""
        from scipy.special import gammaincinv

        def quantile(mean: float, variance: float, share: float) -> float:
            return gammaincinv(mean**2 / variance, share) * variance / mean / expected

        total, variance = actual.sum(), residuals @ residuals
        more = max(variance / total, np.abs(residuals).max()) if total and variance else self._event
        low = quantile(total, variance, 0.025) if total and variance else 0
        return {"low": low, "high": quantile(total + more, variance + more**2, 0.975)}


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("experience")
    if not (found := page.find(Experience)):
        return
    first, last = found.by_decile[0], found.by_decile[-1]
    what = page.label(page.data.exposure) if page.data.exposure else "rows"
    target = page.config.report.labels.get(page.data.target, page.data.target)
    unit = (-0.02, 1.02)
    lorenz = Chart(
        "Lorenz curve",
        Axis(f"Share of {what}, from the lowest prediction up", unit),
        Axis(f"Share of {target}", unit),
        [Line([0, 1], [0, 1], GREY, 0.9, dashed=True), Line(found.lorenz.x, found.lorenz.y)],
        height=270,
        title="Lorenz curve",
    )
    yield Figure(
        [_chart("Actual over expected, by decile of the prediction", found.by_decile), lorenz],
        f"The actual {page.label(page.data.target)} is {number(first.actual / first.exposure)} in "
        f"the lowest decile and {number(last.actual / last.exposure)} in the highest. The further "
        "the Lorenz curve sags, the better the model orders the rows.",
        [Key("as expected; no order", GREY, "dashes")],
    )
    names = [name for name in page.ranked_features if name in found.by_feature][:_TABLED]
    yield Figure(
        [_chart(f"By {page.label(name)}", found.by_feature[name]) for name in names[:_CHARTED]],
        "Actual over expected by the leading features, with 95% intervals. One in twenty leaves "
        "out 1 by chance.",
    )
    tables = {"Decile": found.by_decile} | {page.label(n): found.by_feature[n] for n in names}
    head = ("Rows", "Exposure", "Actual", "Expected", "Actual over expected")
    yield Fold(
        "Actual and expected totals, by decile and by feature",
        [Table((title, *head), list(map(_row, bands)), 1) for title, bands in tables.items()],
    )


def _row(band: Band) -> list[str]:
    actual = f"{band.actual:,.0f}" if abs(band.actual - round(band.actual)) < 1e-6 else ""
    totals = [number(band.exposure), actual or number(band.actual), number(band.expected)]
    return [band.text, f"{band.rows:,}", *totals, interval(band.ratio)]


def _chart(title: str, bands: list[Band]) -> Chart:
    """The axis is cut at 3, so that a band with few rows does not flatten the rest."""
    places, ratios = list(range(len(bands))), [band.ratio for band in bands]
    ends = join_lines([[at, at] for at in places], [[one.low, one.high] for one in ratios])
    values = [one.value for one in ratios]
    marks: list[Mark] = [
        Guide(1, dashed=True),
        Line(*ends, INK, 1.1),
        Dots(places, values, BLUE, 7),
    ]
    along, most = Axis("Actual over expected"), max(3, np.nanmax([0, *values]) * 1.05)
    if any(one.high > most for one in ratios):
        along = replace(along, limits=(-0.05, most))
    levels = Axis(kind="levels", levels=[band.text for band in bands])
    return Chart(title, levels, along, marks, title=title)


def _sheets(page: Page) -> Iterator[Sheet]:
    if found := page.find(Experience):
        groups = [("(decile)", found.by_decile), *found.by_feature.items()]
        rows = [
            {"by": by, "band": one.text, **one.model_dump(exclude={"text", "ratio"})}
            | {"ratio": one.ratio.value, "low": one.ratio.low, "high": one.ratio.high}
            for by, bands in groups
            for one in bands
        ]
        yield Sheet("Actual and expected", rows)


EXPERIENCE = Analysis(
    "experience",
    Experience,
    measure,
    lambda s: () if s.data.amounts else None,
    section=ReportSection("calibration", "", _blocks, _sheets),
)
