"""Measures a model on the rows of one period, such as a month, with confidence intervals.

A period may have thirty rows or millions. Small periods get bootstrap intervals. A large one is cut
into random sections, and the spread of a metric between those gives its interval. This method of
batch means costs one more pass over the rows, whereas the bootstrap costs a hundred.
"""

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
from xaudit.metrics.clusters import Clusters, Measured, critical_value
from xaudit.metrics.performance import draws_of, rows_of_rarest_class, with_interval_at_a_bound
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import Costs

FEWEST_LABELS = 30
# More resamples make an interval depend less on the seed, and a small period can afford them.
_FEWEST_RESAMPLES = 100
_MOST_RESAMPLES = 400
_RESAMPLED_CELLS = 400_000
_MOST_RESAMPLED_ROWS = 5000
_FEWEST_SECTIONS = 15
_MOST_SECTIONS = 30
_FEWEST_PER_SECTION = 10  # rows of the rarest class


@dataclass(frozen=True)
class PeriodScorer:
    """The measurements of one model's predictions, which are given as [row, output].

    Every method but `flagged` needs a label in every row.
    """

    schema: DataSummary
    threshold: float | None
    costs: Costs | None
    output: int  # the column of the predictions that `flagged` is about
    seed: int

    def metrics(
        self, rows: Rows, predictions: np.ndarray, only: Sequence[Metric] = ()
    ) -> dict[str, Estimate]:
        """Return every metric that suits the task, or `only` these. Too few labels give none."""
        if len(rows) < FEWEST_LABELS or np.ptp(rows.y) == 0:
            return {}
        metrics = list(only) or measurable(self.schema, self.costs)
        limiting_rows = rows_of_rarest_class(rows.y) if self.schema.classes else len(rows)
        cluster_count = rows.cluster_codes.max() + 1
        sections = min(limiting_rows // _FEWEST_PER_SECTION, cluster_count, _MOST_SECTIONS)
        if len(rows) > _MOST_RESAMPLED_ROWS and sections >= _FEWEST_SECTIONS:
            estimates = self._by_sections(sections, metrics, rows, predictions)
        else:
            estimates = self._by_resampling(metrics, rows, predictions)
        return {
            metric.name: with_interval_at_a_bound(metric, estimate, rows)
            for metric, estimate in zip(metrics, estimates)
        }

    def levels(self, rows: Rows, predictions: np.ndarray) -> dict[str, Estimate]:
        """Return the mean outcome over the mean prediction, which is 1 for a calibrated model.

        A classifier has a ratio for each of the `watched_classes`, by the class's name. A model of
        counts or amounts has one, by the target's name. There is none with too few rows, or if the
        scores are not probabilities.
        """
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
            if predicted.value > 0:
                levels[schema.classes[code]] = _observed_over_predicted(observed, predicted)
        return levels

    def bias(self, rows: Rows, predictions: np.ndarray) -> Estimate | None:
        """Return the mean of actual minus predicted for a plain regression, and else None."""
        if len(rows) < FEWEST_LABELS or self.schema.classes or self.schema.amounts:
            return None
        return Clusters(rows).mean(rows.y - predictions[:, 0]).estimate()

    def flagged(self, rows: Rows, predictions: np.ndarray) -> Estimate | None:
        """Return the share of rows decided for the class of `output`, or None for a regression."""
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
        resamples = min(max(_RESAMPLED_CELLS // len(rows), _FEWEST_RESAMPLES), _MOST_RESAMPLES)
        (draws,) = draws_of(metrics, [scorer], rows, resamples, generator)
        clusters = bootstrap.effective_clusters(rows, bool(self.schema.classes))
        for metric, values in zip(metrics, draws.values()):
            yield bootstrap.estimate(values[0], values[1:], clusters, metric.range)

    def _by_sections(
        self, sections: int, metrics: list[Metric], rows: Rows, predictions: np.ndarray
    ) -> Iterator[Estimate]:
        """Yield each metric with an interval from its spread between random sections of rows."""

        def values_in(members: np.ndarray | slice) -> np.ndarray:
            """Return each metric's value on the rows that `members` selects."""
            weights = rows.weights[members]
            scorer = Scorer(rows.y[members], predictions[members], self.threshold)
            return np.ravel(list(scorer.values(metrics, weights[None], weights).values()))

        # Whole clusters are dealt out, so that each section gets equally many.
        in_turn = np.resize(np.arange(sections, dtype=np.int8), rows.cluster_codes.max() + 1)
        section_of_cluster = seeds.generator(self.seed, "sections").permuted(in_turn)
        section_of_row = section_of_cluster[rows.cluster_codes]
        by_section = [
            values_in(np.flatnonzero(section_of_row == section)) for section in range(sections)
        ]
        half_widths = critical_value(sections) * np.std(by_section, axis=0) / np.sqrt(sections)
        for metric, value, half_width in zip(metrics, values_in(slice(None)), half_widths):
            low, high = np.clip([value - half_width, value + half_width], *metric.range)
            yield Estimate(value=value, low=low, high=high)


def _observed_over_predicted(observed: Measured, predicted: Measured) -> Estimate:
    """Return the ratio of a class's observed share to its mean probability."""
    if observed.value in (0, 1):
        # The delta method would give an interval without any width, so Wilson's is scaled.
        return observed.share().transformed(lambda share: share / predicted.value)
    return (observed / predicted).estimate()


def watched_classes(data: DataSummary) -> list[int]:
    """Return the positions of the classes whose observed and predicted shares are compared.

    Of two classes, only the one that is rarer in the test set is compared, since its ratio
    moves most.
    """
    class_rows = data.parts["test"].class_rows
    if len(class_rows) == 2:
        return [1 if class_rows[1] <= class_rows[0] else 0]
    return list(range(len(class_rows)))


def probability_of(predictions: np.ndarray, code: int) -> np.ndarray:
    """Return each row's probability of one class, from predictions [row, output]."""
    if predictions.shape[1] > 1:
        return predictions[:, code]
    return predictions[:, 0] if code else 1 - predictions[:, 0]
