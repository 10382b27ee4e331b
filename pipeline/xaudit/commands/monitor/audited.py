"""The audited model, and what its audit stored, as the standard for the monitored periods.

A period's inputs are held against the rows that the model learnt from. Its scores and outcomes are
held against the audit's test set, since a model is overconfident on its training rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.results import ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks import development, reference
from xaudit.checks.backtest.measure import Backtest
from xaudit.checks.context import Sample
from xaudit.checks.development import Development
from xaudit.checks.drift.records import ScoreDrift
from xaudit.checks.levels import Level, Levels
from xaudit.checks.reference import Reference
from xaudit.checks.weak_segment.named import NamedSegments
from xaudit.core.records import Estimate
from xaudit.data.records import DataSummary, Feature
from xaudit.data.rows import PARTS, Rows
from xaudit.explainers.tables.grades import Grading
from xaudit.metrics.by_period import PeriodScorer, probability_of, watched_classes
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Measured, effective_count
from xaudit.metrics.records import Performance
from xaudit.models.records import ModelCard
from xaudit.runs.folder import ROWS, RunFolder
from xaudit.runs.migrate import monitoring as old_monitoring


@dataclass(frozen=True)
class AuditedModel:
    """One model of a finished audit. Its files are read when they are first needed."""

    run: RunFolder  # the audit
    name: str  # the model's name in it
    config: Config  # the audit's config, with the overrides of the monitoring run

    @property
    def model(self) -> ModelResults:
        """Return what the audit stored about the model."""
        return self.run.results.models[self.name]

    @property
    def card(self) -> ModelCard:
        """Return the description of the fitted model."""
        assert self.model.fit is not None
        return self.model.fit.card

    @property
    def day(self) -> str:
        """Return the day on which the audit started, as an ISO date."""
        return self.run.manifest.started[:10]

    @cached_property
    def data(self) -> DataSummary:
        """Return the description of the audited data."""
        return self.run.results.data_for(self.model)

    @cached_property
    def columns(self) -> dict[str, Feature]:
        """Return the features and the other columns that the audit read, by name."""
        return self.data.extras | self.data.features

    @cached_property
    def setup(self) -> ModelSetup:
        """Return what the config settles for the model."""
        return ModelSetup.resolve(self.config, self.data, self.name)

    @cached_property
    def scorer(self) -> PeriodScorer:
        """Return what measures a period in the way in which the audit measured its own."""
        setup = self.setup
        threshold = self.model.threshold
        return PeriodScorer(self.data, threshold, setup.costs, setup.leading_output, setup.seed)

    @cached_property
    def backtest(self) -> Backtest | None:
        """Return the audit's grades and ranking, or None unless the target has two classes."""
        grading = self.model.find(Grading)
        if grading is None:
            return None
        return Backtest(grading.edges, self.data.probabilities, self.model.metrics.get("roc_auc"))

    @property
    def date_column(self) -> str | None:
        """Return the column that dates the rows: `data.date`, or else that of a split by time.

        A split by time may also use a plain number, such as a counter, which dates nothing.
        """
        if self.config.data.date:
            return self.config.data.date
        test_ends_on_a_date = isinstance(self.data.parts["test"].last, str)
        return self.data.date_column if test_ends_on_a_date else None

    @cached_property
    def calendar(self) -> list[str]:
        """Return the features that are expected to move with time, and are not tested for drift.

        These are all dates, and the features that only tell the rows' time, such as the month.
        """
        dates = [feature.name for feature in self.data.columns if feature.kind == "date"]
        names = self.data.with_derived([*self._time_features, *dates])
        return [name for name in self.data.names if name in names]

    @cached_property
    def time_inputs(self) -> list[str]:
        """Return the features that only tell the rows' time, and that the scores depend on.

        If there are any, the scores move with the season even when the population does not.
        """
        taken = {spec.feature for spec in self.card.inputs}
        time_features = self.data.with_derived(self._time_features)
        if taken.isdisjoint(time_features):
            return []
        used = taken.union(*(self.data.features[name].made_of for name in taken))
        return [name for name in self.data.names if name in time_features and name in used]

    @cached_property
    def training_rows(self) -> Rows | None:
        """Return the rows that the model learnt from, or None if the audit did not store them.

        A loaded model may have learnt from none of the audit's rows. All stored rows then stand in.
        """
        if ROWS not in self.run.manifest.hashes:
            return None
        assert self.model.fit is not None
        parts = self.model.fit.parts or PARTS
        return Rows.from_arrays(self.run.arrays(ROWS)).of(*parts)

    @property
    def has_memorised_its_rows(self) -> bool:
        """Return whether the model's scores on `training_rows` are unlike those on new rows."""
        score_drift = self.model.find(ScoreDrift)
        if score_drift is None:
            # The audit did not measure this. The model is taken to have memorised its rows, unless
            # all of them were test rows.
            return "train" in self.data.parts
        return score_drift.memorised or score_drift.audited_fit_memorised

    @cached_property
    def reference(self) -> Reference:
        """Return the summary of the training rows that a period's inputs are held against."""
        if self.training_rows is not None:
            audited_as_protected = self.run.config.checks.protected
            return reference.summarise_columns(self.data, self.training_rows, audited_as_protected)
        file = reference.file_of(self.model.file)
        old_monitoring.require_reference(self.run.manifest, file)
        return self.run.record(Reference, file)

    @property
    def named_segments(self) -> list[str]:
        """Return the entries of `checks.segments`."""
        return self.config.checks.narrowed_to(NamedSegments).segments

    @cached_property
    def development(self) -> Development | None:
        """Return the audit's summary of development, or None if an older release kept none."""
        file = development.file_of(self.model.file)
        return self.run.record(Development, file) if file in self.run.manifest.hashes else None

    @cached_property
    def test_arrays(self) -> dict[str, np.ndarray]:
        """Return what the audit stored of each test row, such as "predictions"."""
        return self.run.arrays(f"models/{self.model.file}.test.npz")

    @property
    def has_test_weights(self) -> bool:
        """Return whether the audit stored weights for its test set. A mask may hide them."""
        return "weights" in self.test_arrays

    @property
    def test_weights(self) -> np.ndarray:
        """Return the test set's weights without their exposure, or ones if there are none."""
        return self.test_arrays.get("weights", np.ones(len(self.test_arrays["predictions"])))

    @property
    def rate_of_decisions(self) -> float | None:
        """Return the share of the test that is decided for the periods' class, if any."""
        if not self.data.classes:
            return None
        decisions = decide(self.test_arrays["predictions"], self.model.threshold)
        position = self.data.classes.index(self.data.outputs[self.scorer.output])
        return float(np.average(decisions == position, weights=self.test_weights))

    @cached_property
    def external_test(self) -> Sample:
        """Return the records of the test set, which a period's outcomes are held against."""
        sample = Sample.of_external_test(self.run.results, self.model)
        performance = self.model.performance
        if performance is None or not self.data.probabilities:
            return sample
        bias = performance.residuals.mean if performance.residuals else None
        return sample.with_records(self.as_levels(self._test_ratios(performance), bias))

    def as_levels(self, ratios: dict[str, Estimate], bias: Estimate | None) -> Levels:
        """Return a sample's figures in the form in which the calibration check reads them.

        `ratios` has observed over predicted, by class or under the target's name. `bias` is a
        regression's mean error, which is judged in the target's standard deviations in the audit.
        """
        levels = [Level(outcome=name, estimate=ratio) for name, ratio in ratios.items()]
        residuals = self.model.performance.residuals if self.model.performance else None
        if bias and residuals and residuals.spread:
            levels.append(Level.of_bias(self.data.target, bias, residuals.spread))
        return Levels(levels=levels)

    @property
    def _time_features(self) -> list[str]:
        """Return the columns that only tell the rows' time.

        An audit with dates has listed them. The date column and its year, month and day are added,
        since an override may name a date column that the audit did not have.
        """
        if self.date_column is None:
            return self.data.calendar
        parts_of_the_date = self.config.data.dates.get(self.date_column, ())
        return [*self.data.calendar, self.date_column, *parts_of_the_date]

    def _test_ratios(self, performance: Performance) -> dict[str, Estimate]:
        """Return the test set's observed over predicted, by the names that a period uses."""
        data = self.data
        if data.amounts:
            return {data.target: performance.metrics["actual_to_expected"]}
        return {
            data.classes[code]: self._test_ratio_of_class(performance, code)
            for code in watched_classes(data)
        }

    def _test_ratio_of_class(self, performance: Performance, code: int) -> Estimate:
        """Return the test set's observed over predicted for the class at position `code`."""
        predictions = self.test_arrays["predictions"]
        # With two classes there is a single output, which is about one of them.
        output = performance.classes[code if predictions.shape[1] > 1 else 0]
        is_class_of_output = output.name == self.data.classes[code]
        # The audit stored one ratio for each output. If `rarer` is true, it is the ratio of the
        # output's class, and otherwise that of not having the class.
        calibration = output.calibration
        if calibration and calibration.level and calibration.rarer == is_class_of_output:
            return calibration.level

        # The wanted ratio was not stored, so it is computed from the class's share of the rows.
        # Given an error of zero, `share` bases its interval on the effective number of rows.
        prevalence = output.prevalence if is_class_of_output else 1 - output.prevalence
        observed = Measured(prevalence, np.zeros(1), effective_count(self.test_weights)).share()
        predicted = np.average(probability_of(predictions, code), weights=self.test_weights)
        predicted = predicted or np.nan  # A class that is never predicted has no ratio.
        return Estimate(
            value=observed.value / predicted,
            low=observed.low / predicted,
            high=observed.high / predicted,
        )
