"""Metrics with intervals for one of many sets of rows, each of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics import bootstrap
from xaudit.metrics.by_row import decide
from xaudit.metrics.catalog import measurable
from xaudit.metrics.clusters import Clusters, critical_value
from xaudit.metrics.performance import draws_of, never_certain
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import Costs

FEWEST_LABELS = 30
_RESAMPLES = 100
_MOST_RESAMPLED_ROWS = 5000
_FEWEST_SECTIONS = 15
_MOST_SECTIONS = 30
_FEWEST_PER_SECTION = 10  # rows of the rarest class


@dataclass(frozen=True)
class PeriodScorer:
    """Measures predictions [row, output]. All but `flagged` need a label in every row."""

    schema: DataSummary
    threshold: float | None
    costs: Costs | None
    output: int  # the one that means and rates are about
    seed: int

    def metrics(
        self, rows: Rows, predictions: np.ndarray, only: Sequence[Metric] = ()
    ) -> dict[str, Estimate]:
        """Return every metric that suits the task, or `only` these. Too few labels give none."""
        if len(rows) < FEWEST_LABELS or np.ptp(rows.y) == 0:
            return {}
        metrics = list(only) or measurable(self.schema, self.costs)
        rarest = len(rows)
        if self.schema.classes:
            rarest = np.unique(rows.y, return_counts=True)[1].min()
        sections = min(rarest // _FEWEST_PER_SECTION, rows.cluster_codes.max() + 1, _MOST_SECTIONS)
        if len(rows) > _MOST_RESAMPLED_ROWS and sections >= _FEWEST_SECTIONS:
            estimates = self._by_sections(sections, metrics, rows, predictions)
        else:
            estimates = self._by_resampling(metrics, rows, predictions)
        return {
            metric.name: never_certain(metric, estimate, rows)
            for metric, estimate in zip(metrics, estimates)
        }

    def levels(self, rows: Rows, predictions: np.ndarray) -> dict[str, Estimate]:
        """Return observed over predicted: for each watched class, or for a count or amount."""
        schema = self.schema
        if len(rows) < FEWEST_LABELS or not schema.probabilities:
            return {}
        clusters = Clusters(rows)
        if schema.amounts:
            level = clusters.mean(rows.y) / clusters.mean(predictions[:, 0])
            return {schema.target: level.estimate()}
        levels = {}
        for code in watched_classes(schema):
            observed = clusters.mean(rows.y == code)
            predicted = clusters.mean(probability_of(predictions, code))
            if not predicted.value > 0:
                continue
            if observed.value in (0, 1):  # The delta method would call that certain.
                ends = {end: share / predicted.value for end, share in observed.share()}
                levels[schema.classes[code]] = Estimate(**ends)
            else:
                levels[schema.classes[code]] = (observed / predicted).estimate()
        return levels

    def bias(self, rows: Rows, predictions: np.ndarray) -> Estimate | None:
        """Return the mean of actual minus predicted, for a regression without a distribution."""
        if len(rows) < FEWEST_LABELS or self.schema.classes or self.schema.amounts:
            return None
        return Clusters(rows).mean(rows.y - predictions[:, 0]).estimate()

    def flagged(self, rows: Rows, predictions: np.ndarray) -> Estimate | None:
        """Return the share of rows that are decided for the output's class, if it is one."""
        if not self.schema.classes:
            return None
        code = self.schema.classes.index(self.schema.outputs[self.output])
        return Clusters(rows).mean(decide(predictions, self.threshold) == code).share()

    def _by_resampling(
        self, metrics: list[Metric], rows: Rows, predictions: np.ndarray
    ) -> Iterator[Estimate]:
        """Yield each metric with a bootstrap interval."""
        scorer = Scorer(rows.y, predictions, self.threshold)
        generator = seeds.generator(self.seed, "time")
        (draws,) = draws_of(metrics, [scorer], rows, _RESAMPLES, generator)
        clusters = bootstrap.effective_clusters(rows, bool(self.schema.classes))
        for metric, values in zip(metrics, draws.values()):
            yield bootstrap.estimate(values[0], values[1:], clusters, metric.range)

    def _by_sections(
        self, sections: int, metrics: list[Metric], rows: Rows, predictions: np.ndarray
    ) -> Iterator[Estimate]:
        """Yield each metric with an interval from how random sections of the rows differ.

        That takes one more pass over the rows, where the bootstrap takes a hundred.
        """

        def values_in(members: np.ndarray | slice) -> np.ndarray:
            weights = rows.weights[members]
            scorer = Scorer(rows.y[members], predictions[members], self.threshold)
            return np.ravel(list(scorer.values(metrics, weights[None], weights).values()))

        in_turn = np.resize(np.arange(sections, dtype=np.int8), rows.cluster_codes.max() + 1)
        section_of_row = seeds.generator(self.seed, "sections").permuted(in_turn)[
            rows.cluster_codes
        ]
        by_section = [values_in(np.flatnonzero(section_of_row == at)) for at in range(sections)]
        half_widths = critical_value(sections) * np.std(by_section, axis=0) / np.sqrt(sections)
        for metric, value, half_width in zip(metrics, values_in(slice(None)), half_widths):
            low, high = np.clip([value - half_width, value + half_width], *metric.range)
            yield Estimate(value=value, low=low, high=high)


def watched_classes(data: DataSummary) -> list[int]:
    """Return every class's position. Of two, only the external test's rarer, which moves most."""
    rows = data.parts["test"].class_rows
    if len(rows) == 2:
        return [1 if rows[1] <= rows[0] else 0]
    return list(range(len(rows)))


def probability_of(predictions: np.ndarray, code: int) -> np.ndarray:
    """Return each row's probability of one class, from predictions [row, output]."""
    if predictions.shape[1] > 1:
        return predictions[:, code]
    return predictions[:, 0] if code else 1 - predictions[:, 0]
