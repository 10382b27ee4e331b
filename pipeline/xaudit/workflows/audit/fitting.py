"""The stages that lead to one model's audited fit: select, fit, and keep or revert."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from xaudit.data.workspace import Workspace
from xaudit.engine.stage import Stage
from xaudit.metrics.scorer import Metric
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD, ThresholdSource
from xaudit.models import fits
from xaudit.models.control import ControlRows
from xaudit.models.fits import Audited, Fitted
from xaudit.models.records import Candidate, Fit, Retraining, Selection
from xaudit.production import loading
from xaudit.store import hashing
from xaudit.store.cache import Arrays
from xaudit.workflows.audit.opening import Inputs


class Fitting:
    def __init__(self, name: str, inputs: Inputs, space: Workspace, metric: Metric) -> None:
        self.name, self.config, self.space, self.metric = name, inputs.config, space, metric
        self.spec = spec = inputs.config.models[name]
        self.code = inputs.code[name].cache_key
        self.candidates: list[Stage[Candidate]] = []
        self.fits: dict[tuple[str, ...], Stage[Fit]] = {}
        if supplied := inputs.supplied.get(name):
            given = name, supplied, inputs.config.threshold_of(name)
            reads_other_files = bool(supplied.form.path or spec.python)
            self.fits[space.seen] = Stage(
                "load", name, loading.stage, Fit, lambda: given, (), self.code, reads_other_files
            )
        else:
            self._plan_training()
        needs: list[Stage] = [*self.fits.values(), *self.candidates]
        self.retraining = Stage(
            "retraining", name, fits.retraining, Retraining, self._both_fits, needs
        )
        self.stages: list[Stage] = [*needs, self.retraining]

    @property
    def selection(self) -> Selection | None:
        if not (scored := [stage.result for stage in self.candidates if stage.result]):
            return None
        best = int(np.argmax([self.metric.gain * candidate.score for candidate in scored]))
        return Selection.by(
            self.metric, method=self.config.selection.method, candidates=scored, best=best
        )

    @property
    def draws(self) -> list[Arrays]:
        """By candidate of `selection`: its score on resamples that all models share."""
        return [stage.arrays for stage in self.candidates if stage.result]

    @property
    def train_only(self) -> Fitted | None:
        """A fit that has not seen the validation rows, if there are any."""
        return fitted(self.fits["train",]) if len(self.fits) > 1 else None

    @property
    def threshold(self) -> float | None:
        if selection := self.selection:
            return selection.winner.threshold
        loaded = self.fits[self.space.seen].result
        return loaded.card.threshold if loaded else None

    @property
    def threshold_source(self) -> ThresholdSource | None:
        """Return where the threshold came from, if the model has one."""
        if self.threshold is None:
            return None
        stated = self.config.threshold_of(self.name)
        if stated is None:
            return "default" if round(self.threshold, 6) == DEFAULT_THRESHOLD else "model_file"
        if not isinstance(stated, float):
            return "rule"
        return "config" if self.spec.threshold is None else "model_key"

    @cached_property
    def audited(self) -> Audited | None:
        """Once its stages have ended. None if they failed."""
        reverted = self.retraining.result and self.retraining.result.reverted
        kept = fitted(self.fits[("train",) if reverted else self.space.seen])
        return (
            Audited(kept, self.threshold)
            if kept and (self.selection or not self.spec.type)
            else None
        )

    def fit_arguments(self, parts: tuple[str, ...]) -> tuple | None:
        winner = selection.winner if (selection := self.selection) else None
        return (
            (self.spec.type, winner.params, winner.rounds, parts, self.spec.shaping)
            if winner
            else None
        )

    def _plan_training(self) -> None:
        name, spec, code = self.name, self.spec, self.code
        # With nothing to choose, a model is fitted at once, and scored without fitting it again.
        settled = len(spec.candidates) == 1 and not spec.early_stopping

        def fit(parts: tuple[str, ...]) -> tuple | None:
            return (
                (spec.type, spec.candidates[0], None, parts, spec.shaping)
                if settled
                else self.fit_arguments(parts)
            )

        def candidate(params: dict[str, Any]) -> tuple | None:
            how = self.config.selection.model_copy(
                update={"prefer": "best"}
            )  # no score rests on it
            made = [fitted(stage) for stage in self.fits.values()]
            ready = made[-1] if settled and how.method == "validation" else None
            alone = spec.model_copy(update={"params": params, "grid": {}})
            return (
                (
                    alone,
                    how,
                    self.metric,
                    self.config.threshold_of(name) or DEFAULT_THRESHOLD,
                    ready,
                )
                if made[-1] or not settled
                else None
            )

        for parts in dict.fromkeys([self.space.seen, ("train",)]):
            title, needs = f"fit on {' + '.join(parts)}", () if settled else self.candidates
            self.fits[parts] = Stage(title, name, fits.fit, Fit, partial(fit, parts), needs, code)
        for number, params in enumerate(spec.candidates, 1):
            title, given = f"candidate {number}", partial(candidate, params)
            first = [self.fits["train",]] * settled
            self.candidates.append(
                Stage(title, name, fits.candidate, Candidate, given, first, code)
            )

    def _both_fits(self) -> tuple | None:
        both = list(filter(None, map(fitted, reversed(self.fits.values()))))
        if len(both) < 2 or not self.selection:
            return None
        return self.metric, self.threshold, self.config.resamples, *both


def fitted(stage: Stage[Fit]) -> Fitted | None:
    if stage.result is None:
        return None
    content, predictions = stage.arrays["model"].tobytes(), stage.arrays["predictions"]
    control = ControlRows.from_arrays(stage.arrays)
    key = stage.key
    if stage.fresh:  # The stage's key cannot cover all that this model reads.
        key += hashing.of_bytes(predictions.tobytes() + control.predictions.tobytes())
    return Fitted(key, stage.result, content, predictions, control)
