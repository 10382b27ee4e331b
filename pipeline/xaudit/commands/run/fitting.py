"""Plans the stages that lead to one model's audited fit, and reads their results.

A loaded model has a single stage, which opens it. A model that xaudit trains has these:

- A candidate stage scores one set of parameters from the grid on held-out rows.
- The best candidate, the winner, has two fits: on the train rows alone, which its candidate stage
  may have made already, and on the train and validation rows together.
- The retraining stage compares those two fits. The one on more rows is audited, unless it is
  clearly worse, in which case the audit reverts to the train-only fit.

A stage's arguments are given as a function, which the engine calls once the stages that it needs
have ended. If that function returns None, the stage is skipped.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from xaudit.analysis.schema.config import Config
from xaudit.commands.run.opening import Inputs
from xaudit.core.engine.stage import Stage
from xaudit.core.store import hashing
from xaudit.core.store.cache import Arrays
from xaudit.data.workspace import Workspace
from xaudit.metrics.scorer import Metric
from xaudit.metrics.thresholds import Threshold
from xaudit.models import fits, refits
from xaudit.models.control import ControlRows
from xaudit.models.fits import AuditedFit, Fitted, KeptFit
from xaudit.models.production import loading
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.records import Candidate, Fit, Retraining, Selection
from xaudit.models.refits import Recipe
from xaudit.models.settings import SelectionSettings

_TRAIN_ONLY = ("train",)


class Fitting:
    """The stages that train or load one model, and their results once they have run."""

    def __init__(self, name: str, inputs: Inputs, space: Workspace, metric: Metric) -> None:
        self.name = name
        self.settings = inputs.config.models[self.name]
        self.code_hash = inputs.code[self.name].cache_key  # This covers the user's own code.
        self._selection_settings = _with_method_chosen(inputs.config, space)
        self._stated_threshold = inputs.config.threshold_of(name)
        self._resamples = inputs.config.resamples
        self._space = space
        self._metric = metric
        self._candidates: list[Stage[Candidate]] = []
        # The key of a fit is the parts of the data that it is fitted on.
        self._fits: dict[tuple[str, ...], Stage[Fit]] = {}
        if supplied := inputs.supplied.get(self.name):
            self._plan_loading(supplied)
        else:
            self._plan_training()
        needs: list[Stage] = [*self._fits.values(), *self._candidates]
        self.retraining = Stage(
            "retraining",
            self.name,
            fits.compare_retraining,
            Retraining,
            self._retraining_arguments,
            needs,
        )
        self.stages: list[Stage] = [*needs, self.retraining]

    @property
    def selection(self) -> Selection | None:
        """Return the candidates that could be scored, or None if there are none."""
        candidates = [stage.result for stage in self._candidates if stage.result]
        if not candidates:
            return None
        # A metric's gain is 1 if higher is better, and -1 if lower is.
        best = int(np.argmax([self._metric.gain * candidate.score for candidate in candidates]))
        method = self._selection_settings.method
        return Selection.by(self._metric, method=method, candidates=candidates, best=best)

    @property
    def draws(self) -> list[Arrays]:
        """Return the arrays of each scored candidate, in the order of `selection.candidates`.

        They hold the candidate's score on the bootstrap resamples that all models share.
        """
        return [stage.arrays for stage in self._candidates if stage.result]

    @property
    def cross_validated_winner(self) -> Stage[Candidate] | None:
        """Return the best candidate's stage, if it has made the refits that the checks can use."""
        settings = self._selection_settings
        has_same_folds = settings.method == "cross_validation" and settings.folds == refits.FOLDS
        return self._winner if has_same_folds and self._space.data.split_method != "time" else None

    @property
    def _winner(self) -> Stage[Candidate] | None:
        selection = self.selection
        scored = [stage for stage in self._candidates if stage.result]
        return scored[selection.best] if selection else None

    @property
    def recipe(self) -> Recipe | None:
        """Return how to train the best candidate again, or None if the model has none."""
        if self.selection is None or self.settings.type is None:
            return None
        winner = self.selection.winner
        return Recipe(self.settings.type, winner.params, winner.rounds, self.settings.shaping)

    @property
    def train_only(self) -> Fitted | None:
        """Return a fit that has not seen the validation rows, if there are such rows."""
        return fitted_model(self._fits[_TRAIN_ONLY]) if len(self._fits) > 1 else None

    @property
    def threshold(self) -> Threshold | None:
        """Return the model's threshold, or None unless it decides between two classes."""
        if selection := self.selection:
            return selection.winner.resolved_threshold
        loaded = self._fits[self._space.training_parts].result
        return loaded.card.resolved_threshold if loaded else None

    @cached_property
    def audited(self) -> AuditedFit | None:
        """Return the fit to audit, if there is one. Ask only once the stages have ended."""
        is_reverted = self.retraining.result and self.retraining.result.reverted
        parts = _TRAIN_ONLY if is_reverted else self._space.training_parts
        kept = fitted_model(self._fits[parts])
        could_not_be_scored = self.settings.is_trained and not self.selection
        if kept is None or could_not_be_scored:
            return None
        return AuditedFit(kept, self._threshold_value)

    def winner_fit_arguments(self, parts: tuple[str, ...]) -> tuple | None:
        """Return the arguments of `fits.fit` for the best candidate, or None if there is none."""
        recipe = self.recipe
        if recipe is None:
            return None
        return recipe.type, recipe.params, recipe.rounds, parts, recipe.shaping

    @property
    def _threshold_value(self) -> float | None:
        threshold = self.threshold
        return threshold.value if threshold else None

    @cached_property
    def _has_one_candidate(self) -> bool:
        """Return whether nothing is left to choose. Such a model is fitted first, then scored."""
        return len(self.settings.candidates) == 1 and not self.settings.early_stopping

    def _plan_loading(self, supplied: SuppliedModel) -> None:
        """Plan the one stage of a loaded model, which takes the place of its final fit."""
        # No cache key can cover what a model in a folder or in another interpreter may read. Its
        # stage is therefore `fresh`, which means that it is never taken from the cache.
        reads_other_files = bool(supplied.serving.path or self.settings.python)
        self._fits[self._space.training_parts] = Stage(
            "load",
            self.name,
            loading.load_for_audit,
            Fit,
            lambda: (self.name, supplied, self._stated_threshold),
            code=self.code_hash,
            fresh=reads_other_files,
        )

    def _plan_training(self) -> None:
        """Plan the fits and the candidates of a trained model, and which of them come first."""
        # Without validation rows, the two tuples of parts are equal, and there is only one fit.
        for parts in dict.fromkeys([self._space.training_parts, _TRAIN_ONLY]):
            title = f"fit on {' + '.join(parts)}"
            arguments = partial(self._fit_arguments, parts)
            self._fits[parts] = Stage(
                title, self.name, fits.fit, Fit, arguments, code=self.code_hash
            )
        for number, params in enumerate(self.settings.candidates, 1):
            title = f"candidate {number}"
            arguments = partial(self._candidate_arguments, params)
            candidate = Stage(
                title, self.name, fits.score_candidate, Candidate, arguments, code=self.code_hash
            )
            self._candidates.append(candidate)
        if self._has_one_candidate:
            self._candidates[0].needs = [self._fits[_TRAIN_ONLY]]
        else:
            for stage in self._fits.values():
                stage.needs = self._candidates

    def _fit_arguments(self, parts: tuple[str, ...]) -> tuple | None:
        """Return the arguments of `fits.fit` on these parts, or None if no candidate was scored."""
        if self._has_one_candidate:
            settings = self.settings
            rounds = None  # Only early stopping sets the number of boosting rounds.
            return settings.type, settings.candidates[0], rounds, parts, settings.shaping
        arguments = self.winner_fit_arguments(parts)
        winner = self._winner
        if arguments and winner and parts == _TRAIN_ONLY:
            return *arguments, KeptFit.of(winner.key, winner.arrays)
        return arguments

    def _candidate_arguments(self, params: dict[str, Any]) -> tuple | None:
        """Return the arguments of `fits.score_candidate`, or None if its only fit has failed."""
        # No score depends on `prefer`, so a change of it must not change the stage's cache key.
        selection = self._selection_settings.model_copy(update={"prefer": "best"})
        finished_fit = None  # If there is one, the stage scores it and need not fit again.
        if self._has_one_candidate:
            train_only = fitted_model(self._fits[_TRAIN_ONLY])
            if train_only is None:
                return None
            if selection.method == "validation":
                finished_fit = train_only
        candidate = self.settings.model_copy(update={"params": params, "grid": {}})
        return candidate, selection, self._metric, self._stated_threshold, finished_fit

    def _retraining_arguments(self) -> tuple | None:
        """Return the arguments of `fits.compare_retraining`, or None unless there are two fits."""
        train_only = self.train_only
        retrained = fitted_model(self._fits[self._space.training_parts])
        if not (train_only and retrained and self.selection):
            return None
        return self._metric, self._threshold_value, self._resamples, train_only, retrained


def _with_method_chosen(config: Config, space: Workspace) -> SelectionSettings:
    """Return the settings with the method that `auto` stands for with this data.

    A small validation part would leave the choice of the champion to the seed. But folds by time
    learn from few rows at first, and so favour other models than all the rows would.
    """
    settings = config.selection
    if settings.method != "auto":
        return settings
    data = space.data
    # A file of validation rows says that the user means them to choose the model.
    has_random_validation = data.split_method != "time" and config.data.validation is None
    takes_folds = has_random_validation and refits.has_small_test(data) and refits.folds_of(space)
    return settings.model_copy(
        update={"method": "cross_validation" if takes_folds else "validation"}
    )


def fitted_model(stage: Stage[Fit]) -> Fitted | None:
    """Return the model that a stage has fitted or loaded, or None if it has not."""
    if stage.result is None:
        return None
    predictions = stage.arrays["predictions"]
    control = ControlRows.from_arrays(stage.arrays)
    key = stage.key
    if stage.fresh:
        # The stage's key cannot cover all that this model reads. Later stages are cached under
        # this key, so the model's predictions go into it.
        key += hashing.of_bytes(predictions.tobytes() + control.predictions.tobytes())
    return Fitted(key, stage.result, stage.arrays["model"].tobytes(), predictions, control)
