"""The audited model, and what its audit measured, as the reference for later periods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.results import ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks import reference
from xaudit.checks.context import Sample
from xaudit.checks.drift.records import ScoreDrift
from xaudit.checks.levels import Level, Levels
from xaudit.checks.reference import Reference
from xaudit.checks.screening.stability import ColumnSummary
from xaudit.core.records import Estimate
from xaudit.data.records import DataSummary
from xaudit.data.rows import PARTS, Rows
from xaudit.metrics.by_period import PeriodScorer, probability_of, watched_classes
from xaudit.metrics.clusters import Measured, effective_count
from xaudit.metrics.records import Performance
from xaudit.runs.folder import ROWS, RunFolder
from xaudit.runs.migrate import monitoring as old_monitoring


@dataclass(frozen=True)
class AuditedModel:
    run: RunFolder
    name: str
    config: Config  # the run's, with any overrides

    @property
    def model(self) -> ModelResults:
        """Return what the audit stored about the model."""
        return self.run.results.models[self.name]

    @cached_property
    def data(self) -> DataSummary:
        """Return the description of the audited data."""
        return self.run.results.data_for(self.model)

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

    @property
    def date(self) -> str | None:
        """Return the column that dates the rows. A split by a mere counter gives none."""
        is_split_by_date = isinstance(self.data.parts["test"].last, str)
        return self.config.data.date or (self.data.date_column if is_split_by_date else None)

    @cached_property
    def calendar(self) -> list[str]:
        """Return the features that only tell the time. Overrides may date an undated audit."""
        data = self.data
        dates = [feature.name for feature in data.columns if feature.kind == "date"]
        parts_of_the_date = self.config.data.dates.get(self.date or "", ())
        names = data.with_derived([*data.calendar, *dates, *parts_of_the_date])
        return [name for name in data.names if name in names]

    @property
    def takes_the_calendar(self) -> bool:
        """Return whether the model's scores move with the time, whoever is scored."""
        assert self.model.fit is not None
        return any(spec.feature in self.calendar for spec in self.model.fit.card.inputs)

    @cached_property
    def rows(self) -> Rows | None:
        """Return the rows that the model learnt from, or None if the run does not keep them."""
        if ROWS not in self.run.manifest.hashes:
            return None
        assert self.model.fit is not None
        return Rows.from_arrays(self.run.arrays(ROWS)).of(*(self.model.fit.parts or PARTS))

    @property
    def has_memorised_its_rows(self) -> bool:
        """Return whether the model's scores on `rows` are unlike those on new rows."""
        score_drift = self.model.find(ScoreDrift)
        if score_drift is None:
            return "train" in self.data.parts
        return score_drift.memorised or score_drift.audited_fit_memorised

    @cached_property
    def reference(self) -> Reference:
        """Return the summary of the training rows that a period's inputs are held against."""
        if self.rows is not None:
            return reference.of_columns(self.data, self.rows, self.run.config.checks.protected)
        file = reference.file_of(self.model.file)
        old_monitoring.require_reference(self.run.manifest, file)
        return self.run.record(Reference, file)

    @cached_property
    def tested(self) -> dict[str, np.ndarray]:
        """Return the arrays that the run keeps of the external test."""
        return self.run.arrays(f"models/{self.model.file}.test.npz")

    @property
    def has_test_weights(self) -> bool:
        """Return whether the run keeps its external test's weights, which a mask may hide."""
        return "weights" in self.tested

    @cached_property
    def scores(self) -> list[ColumnSummary]:
        """Return the external test's scores by output, since training scores are overconfident."""
        by_output = self.tested["predictions"].T
        return [ColumnSummary.of(scores, self._test_weights) for scores in by_output]

    @cached_property
    def external_test(self) -> Sample:
        """Return the sample that a period's outcomes are held against."""
        sample = Sample.of_external_test(self.run.results, self.model)
        performance = self.model.performance
        if performance is None or not self.data.probabilities:
            return sample
        bias = performance.residuals.mean if performance.residuals else None
        return sample.with_records(self.levels(self._test_ratios(performance), bias))

    def levels(self, ratios: dict[str, Estimate], bias: Estimate | None) -> Levels:
        """Return a period's figures as the calibration check reads them.

        A bias is measured in the standard deviations that the target had in the external test.
        """
        levels = [Level(outcome=name, estimate=ratio) for name, ratio in ratios.items()]
        residuals = self.model.performance.residuals if self.model.performance else None
        if bias and residuals and residuals.spread:
            levels.append(Level.of_bias(self.data.target, bias, residuals.spread))
        return Levels(levels=levels)

    @property
    def _test_weights(self) -> np.ndarray:
        """Return the external test's weights, or ones."""
        return self.tested.get("weights", np.ones(len(self.tested["predictions"])))

    def _test_ratios(self, performance: Performance) -> dict[str, Estimate]:
        """Return the external test's observed over predicted, for what a period measures it of."""
        data = self.data
        if data.amounts:
            return {data.target: performance.metrics["actual_to_expected"]}
        return {
            data.classes[code]: self._test_ratio_of_class(performance, code)
            for code in watched_classes(data)
        }

    def _test_ratio_of_class(self, performance: Performance, code: int) -> Estimate:
        """Return one class's observed over predicted in the external test."""
        predictions = self.tested["predictions"]
        output = performance.classes[code if predictions.shape[1] > 1 else 0]
        is_the_outputs_class = output.name == self.data.classes[code]
        curve = output.calibration
        if curve and curve.level and curve.rarer == is_the_outputs_class:
            return curve.level
        # The audit has the level of the other side only, so this one comes from the prevalence.
        prevalence = output.prevalence if is_the_outputs_class else 1 - output.prevalence
        observed = Measured(prevalence, np.zeros(1), effective_count(self._test_weights)).share()
        predicted = np.average(probability_of(predictions, code), weights=self._test_weights)
        return Estimate(**{end: share / (predicted or np.nan) for end, share in observed})
