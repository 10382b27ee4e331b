"""What the audit found, in the terms in which later periods are measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit.checks.screening.stability import Side
from xaudit.data.records import DataSummary
from xaudit.data.rows import PARTS, Rows
from xaudit.errors import ConfigError
from xaudit.metrics.by_period import Judge, of_class, watched_classes
from xaudit.metrics.clusters import Measured, effective_count
from xaudit.monitoring import reference
from xaudit.monitoring.reference import Reference
from xaudit.records import Estimate
from xaudit.runs.folder import ROWS, RunFolder
from xaudit.schema.config import Config
from xaudit.schema.results import ModelResults
from xaudit.schema.setup import ModelSetup


@dataclass(frozen=True)
class Audit:
    run: RunFolder
    name: str  # of the model
    config: Config  # the run's, with any overrides

    @property
    def model(self) -> ModelResults:
        return self.run.results.models[self.name]

    @cached_property
    def data(self) -> DataSummary:
        return self.run.results.data_for(self.model)

    @cached_property
    def setup(self) -> ModelSetup:
        return ModelSetup.resolve(self.config, self.data, self.name)

    @cached_property
    def judge(self) -> Judge:
        s = self.setup
        return Judge(self.data, self.model.threshold, s.costs, s.leading_output, self.config.seed)

    @property
    def date(self) -> str | None:
        """The column that dates the rows. An older run does not name its own."""
        timed = self.data.split_method == "time" and isinstance(self.data.parts["test"].last, str)
        return self.config.data.date or (self.data.split_column if timed else None)

    @cached_property
    def rows(self) -> Rows | None:
        """Those that the model learnt from, if they were kept."""
        if ROWS not in self.run.manifest.hashes:
            return None
        return Rows(**self.run.arrays(ROWS)).of(*(self.model.fit and self.model.fit.parts or PARTS))

    @cached_property
    def reference(self) -> Reference:
        if self.rows is not None:
            return reference.of_columns(self.data, self.rows, self.run.config.checks.protected)
        if (file := reference.file_of(self.model.file)) not in self.run.manifest.hashes:
            raise ConfigError(
                "This run has neither its rows nor a summary of them, as an older one with "
                "`store_rows: false` does not. Audit the model again, and monitor that run."
            )
        return self.run.record(Reference, file)

    @cached_property
    def tested(self) -> dict[str, np.ndarray]:
        return self.run.arrays(f"models/{self.model.file}.test.npz")

    @property
    def _test_weights(self) -> np.ndarray:
        return self.tested.get("weights", np.ones(len(self.tested["predictions"])))

    @cached_property
    def scores(self) -> list[Side]:
        """On the external test, by output. Those on its own training rows would be too bold."""
        return [Side.of(own, self._test_weights) for own in self.tested["predictions"].T]

    @cached_property
    def levels(self) -> dict[str, Estimate]:
        """Observed over predicted."""
        data, measured, found = self.data, self.model.performance, {}
        if not (measured and data.probabilities):
            return {}
        if data.amounts:
            return {data.target: measured.metrics["actual_to_expected"]}
        predictions, weights = self.tested["predictions"], self._test_weights
        for code in watched_classes(data):
            own = measured.classes[code if predictions.shape[1] > 1 else 0]
            same = own.name == data.classes[code]
            if own.calibration and own.calibration.level and own.calibration.rarer == same:
                found[data.classes[code]] = own.calibration.level
                continue
            share = own.prevalence if same else 1 - own.prevalence
            said = np.average(of_class(predictions, code), weights=weights) or np.nan
            seen = Measured(share, np.zeros(1), effective_count(weights)).share()
            found[data.classes[code]] = Estimate(**{end: x / said for end, x in seen})
        return found
