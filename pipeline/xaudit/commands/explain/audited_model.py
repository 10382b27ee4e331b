"""Opens a finished run's model, to explain other rows than those that the audit picked."""

from dataclasses import dataclass, replace

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Picking
from xaudit.core import seeds
from xaudit.core.errors import ConfigError
from xaudit.data.records import DataSummary
from xaudit.data.rows import PARTS, Rows
from xaudit.models import fast_path
from xaudit.models.production.served import open_stored
from xaudit.runs import saved_model
from xaudit.runs.folder import RunFolder

# This many training rows are put after the new ones, to give the explainers each feature's range.
_PADDING_ROWS = 1000


@dataclass(frozen=True)
class AuditedModel:
    """The model `name` of a run, with the rows that it may have learnt from."""

    run: RunFolder
    name: str
    training: Rows
    threads: int = 1

    def on_new_rows(self, data: DataSummary, rows: Rows) -> ModelUnderAudit:
        """Return the model, set up so that the explainers pick exactly the new rows.

        Explainers take their grids and scales from the test rows, and a few new rows are too few
        for that. So the test here is the new rows, followed by a sample of the training rows.
        """
        fitted = self._fitted()
        sampled = seeds.sample(len(fitted), _PADDING_ROWS, self.run.config.seed, "behind")
        subject = self.on_test(data, rows.followed_by(fitted.take(sampled)))
        return replace(subject, picking=Picking.only(range(len(rows))))

    def on_test(self, data: DataSummary, test: Rows) -> ModelUnderAudit:
        """Return the model with these test rows. `data` may have more levels than the audit's."""
        audited = self.run.results.models[self.name]
        assert audited.fit is not None
        card = audited.fit.card
        if not card.can_predict:
            raise ConfigError("That model is a column of scores, which cannot score new rows.")
        data = data.scored(card.probabilities, card.is_negated)
        content = saved_model.read_model_file(self.run, self.name)
        model = open_stored(data, card, content, saved_model.control_rows(self.run, self.name))
        fitted = self._fitted()
        predictions = model.predict(test.X, self.threads)
        every_row = np.vstack([test.X, fitted.X])
        predictor, _ = fast_path.choose(model, test.X, predictions, self.threads, every_row)
        return ModelUnderAudit(
            data=data,
            predictor=predictor,
            test=test,
            predictions=predictions,
            fitted=fitted,
            threshold=audited.threshold,
            seed=self.run.config.seed,
            model=model,
        )

    def _fitted(self) -> Rows:
        """Return the model's training rows. Those of a loaded one are unknown, so all stand in."""
        fit = self.run.results.models[self.name].fit
        assert fit is not None
        return self.training.of(*(fit.parts or PARTS))
