"""Metrics with intervals for one of many sets of rows, each of any size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaudit import seeds
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics import bootstrap
from xaudit.metrics.by_row import decide
from xaudit.metrics.catalog import measurable
from xaudit.metrics.clusters import Clusters, critical_value
from xaudit.metrics.performance import draws_of, never_certain
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import Costs
from xaudit.records import Estimate

FEWEST_LABELS = 30
_RESAMPLES, _MOST_RESAMPLED = 100, 5000
_SECTIONS, _FEWEST_PER_SECTION = range(15, 31), 10


@dataclass(frozen=True)
class Judge:
    """Measures predictions [row, output]. `output` is the one that means and rates are about."""

    schema: DataSummary
    threshold: float | None
    costs: Costs | None
    output: int
    seed: int

    def metrics(self, rows: Rows, predictions: np.ndarray) -> dict[str, Estimate]:
        """For rows that all have a label."""
        if len(rows) < FEWEST_LABELS or np.ptp(rows.y) == 0:
            return {}
        metrics = measurable(self.schema, self.costs)
        classifies = bool(self.schema.classes)
        rarest = np.unique(rows.y, return_counts=True)[1].min() if classifies else len(rows)
        sections = min(rarest // _FEWEST_PER_SECTION, rows.unit_of.max() + 1, _SECTIONS[-1])
        by_sections = len(rows) > _MOST_RESAMPLED and sections in _SECTIONS
        way = partial(self._by_sections, sections) if by_sections else self._by_resampling
        found = way(metrics, rows, predictions)
        return {m.name: never_certain(m, one, rows) for m, one in zip(metrics, found)}

    def calibration(self, rows: Rows, predictions: np.ndarray) -> dict[str, Any]:
        """A period's `levels`, or for a regression without a distribution its `bias`."""
        schema = self.schema
        if len(rows) < FEWEST_LABELS or not schema.probabilities:
            return {}
        clusters = Clusters(rows)
        if not schema.classes:
            if not schema.amounts:
                return {"bias": clusters.mean(rows.y - predictions[:, 0]).estimate()}
            level = clusters.mean(rows.y) / clusters.mean(predictions[:, 0])
            return {"levels": {schema.target: level.estimate()}}
        levels = {}
        for code in watched_classes(schema):
            seen, said = clusters.mean(rows.y == code), clusters.mean(of_class(predictions, code))
            if said.value > 0:
                level_ = (seen / said).estimate()
                if seen.value in (0, 1):  # that would look certain
                    level_ = Estimate(**{end: x / said.value for end, x in seen.share()})
                levels[schema.classes[code]] = level_
        return {"levels": levels}

    def flagged(self, rows: Rows, predictions: np.ndarray) -> Estimate | None:
        if not self.schema.classes:
            return None
        code = self.schema.classes.index(self.schema.outputs[self.output])
        return Clusters(rows).mean(decide(predictions, self.threshold) == code).share()

    def _by_resampling(
        self, metrics: list[Metric], rows: Rows, predictions: np.ndarray
    ) -> Iterator[Estimate]:
        scorer = Scorer(rows.y, predictions, self.threshold)
        (draws,) = draws_of(metrics, [scorer], rows, _RESAMPLES, seeds.generator(self.seed, "time"))
        units = bootstrap.effective_clusters(rows, bool(self.schema.classes))
        for metric, own in zip(metrics, draws.values()):
            yield bootstrap.estimate(own[0], own[1:], units, metric.range)

    def _by_sections(
        self, sections: int, metrics: list[Metric], rows: Rows, predictions: np.ndarray
    ) -> Iterator[Estimate]:
        """The error from how random sections differ: one pass, where resamples take a hundred."""

        def values(own: np.ndarray | slice) -> np.ndarray:
            weights, scorer = (
                rows.weights[own],
                Scorer(rows.y[own], predictions[own], self.threshold),
            )
            return np.ravel(list(scorer.values(metrics, weights[None], weights).values()))

        places = np.resize(np.arange(sections, dtype=np.int8), rows.unit_of.max() + 1)
        section = seeds.generator(self.seed, "sections").permuted(places)[rows.unit_of]
        parts = [values(np.flatnonzero(section == at)) for at in range(sections)]
        arms = critical_value(sections) * np.std(parts, axis=0) / np.sqrt(sections)
        for metric, value, arm in zip(metrics, values(slice(None)), arms):
            low, high = np.clip([value - arm, value + arm], *metric.range)
            yield Estimate(value=value, low=low, high=high)


def watched_classes(data: DataSummary) -> list[int]:
    """All, but of two the one that is rarer in the external test: its ratio moves most."""
    rows = data.parts["test"].class_rows
    return [int(rows[1] <= rows[0])] if len(rows) == 2 else list(range(len(rows)))


def of_class(predictions: np.ndarray, code: int) -> np.ndarray:
    if predictions.shape[1] > 1:
        return predictions[:, code]
    return predictions[:, 0] if code else 1 - predictions[:, 0]
