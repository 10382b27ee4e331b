"""Plans the stage that gives a model's checks further rows, where the test set is small.

A trained model is refitted on folds, unless its selection has done just that. A loaded model cannot
be refitted, and predicts the rows itself. `checks/all_rows.py` says what the rows are used for.
"""

from xaudit.analysis.model_under_audit import subject_of
from xaudit.checks import all_rows
from xaudit.commands.run.fitting import Fitting
from xaudit.core.engine.stage import Stage
from xaudit.core.store.cache import Arrays
from xaudit.data.workspace import Workspace
from xaudit.models import refits
from xaudit.models.fits import AuditedFit, FurtherPredictions
from xaudit.models.records import FurtherRows


class FurtherRowsPlan:
    """One model's stage for further rows, and its predictions once the stages have run."""

    def __init__(self, fitting: Fitting, space: Workspace) -> None:
        self._fitting = fitting
        self._space = space
        is_trained = fitting.settings.is_trained
        self.stage: Stage[FurtherRows] = Stage(
            "refits" if is_trained else "further rows",
            fitting.name,
            refits.predict_by_folds if is_trained else _own_predictions,
            FurtherRows,
            self._refit_arguments if is_trained else self._loaded_arguments,
            needs=list(fitting.stages),
            code=fitting.code_hash if is_trained else "",
        )

    @property
    def predictions(self) -> FurtherPredictions | None:
        """Return the predictions for the further rows, or None if there are none."""
        if not refits.has_small_test(self._space.data):
            return None
        if winner := self._fitting.cross_validated_winner:
            stage: Stage = winner
            folds = refits.FOLDS
        elif self.stage.result and self.stage.result.rows:
            stage = self.stage
            folds = self.stage.result.folds
        else:
            return None
        arrays = stage.arrays
        return FurtherPredictions(stage.key, folds, arrays["positions"], arrays["predictions"])

    def _refit_arguments(self) -> tuple | None:
        """Return the arguments of `refits.predict_by_folds`, or None if no refit is needed."""
        fitting = self._fitting
        if not refits.has_small_test(self._space.data) or fitting.cross_validated_winner:
            return None
        if fitting.audited is None or not refits.folds_of(self._space):
            return None
        return (fitting.recipe,)

    def _loaded_arguments(self) -> tuple | None:
        """Return the arguments of `_own_predictions`, or None if no check could use them."""
        audited = self._fitting.audited
        if not refits.has_small_test(self._space.data) or audited is None:
            return None
        # The predictions are those for `subject.fitted`, which must be all the rows outside the
        # test.
        has_all_rows = audited.fitted.fit.parts in ([], list(self._space.training_parts))
        return (audited,) if audited.fitted.fit.card.can_predict and has_all_rows else None


def _own_predictions(space: Workspace, audited: AuditedFit) -> tuple[FurtherRows, Arrays]:
    """Return a loaded model's predictions for the further rows. This runs on a worker."""
    return all_rows.own_predictions(subject_of(space, audited, None))
