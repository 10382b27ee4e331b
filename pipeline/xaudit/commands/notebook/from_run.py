"""The source of an explainer that comes from a finished audit."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.commands.explain import audited_model, training_rows
from xaudit.core.config.fields import NO_SETTINGS, ConfigSection
from xaudit.core.errors import DataError
from xaudit.data.columns.target import find_class
from xaudit.data.later import new_rows
from xaudit.data.reading.saved_frames import save_frame
from xaudit.explainers.catalog import COUNTERFACTUALS, EXPLAINERS
from xaudit.explainers.counterfactuals import search_arguments
from xaudit.runs import saved_model
from xaudit.runs.folder import FRAME, RunFolder


class FromRun:
    """An audited model with its test set, which is read again from the audited data."""

    has_outcomes = True

    def __init__(self, run: RunFolder, model: str | None, threads: int) -> None:
        name = saved_model.choose_model(run, model)
        space = training_rows.read_audited_data(run)
        if space is None:
            raise DataError(
                "The run does not keep its test set, and the audited data has changed or is "
                "gone. Restore it, or give your own rows to xaudit.Explainer."
            )
        self._run = run
        self._audited = audited_model.AuditedModel(run, name, space.background, threads)
        test = space.part("test")
        self.subject = self._audited.on_test(space.data, test)
        id_column = space.data.id_column
        self.index = pd.Index(test.ids if id_column else test.lines, name=id_column or "line")
        self.columns = {name: name for name in space.data.names}
        setup = ModelSetup.resolve(run.config, space.data, name)
        self._context = PlanningContext(setup, NO_SETTINGS, run.results.models[name])

    def with_rows(self, rows: pd.DataFrame) -> ModelUnderAudit:
        """Return the model with a test that begins with these rows, read as the audit would."""
        with tempfile.TemporaryDirectory() as folder:
            save_frame(rows.reset_index(drop=True), Path(folder, FRAME))
            data, read, _ = new_rows.read(
                Path(folder, FRAME), self._run.config.data, self._run.results.data, hidden=set()
            )
        if len(read) != len(rows):
            raise DataError("Some of the rows are empty, or hold totals. Leave those out.")
        return self._audited.on_new_rows(data, read)

    def outcomes(self, y: pd.Series) -> np.ndarray:
        """Return the codes of the caller's targets."""
        classes = self.subject.data.classes
        if classes:
            y = y.map(
                {label: find_class(str(label), classes, "y") for label in y.dropna().unique()}
            )
        elif self.subject.data.exposure:
            raise DataError("This model predicts a rate. Leave out `y`, to use the audit's own.")
        return pd.to_numeric(y, errors="coerce").to_numpy(float, na_value=np.nan)

    def settings(self, method: str) -> ConfigSection:
        """Return the settings with which the audit ran the named explainer."""
        config = self._run.config
        if method == COUNTERFACTUALS.name:  # Protected columns and directions bind these too.
            return search_arguments(self._context, COUNTERFACTUALS.settings_in(config))[0]
        return EXPLAINERS[method].settings_in(config)
