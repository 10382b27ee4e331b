"""The order of work: select, fit, keep or revert, then measure and explain."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from xaudit.config import schema
from xaudit.config.schema import Config
from xaudit.evaluate.metrics import DEFAULT_METRIC
from xaudit.job import warm_up
from xaudit.job.methods import METHODS, Situation
from xaudit.job.stages import Outcome, Runner, Stage
from xaudit.job.workspace import Audited, Blob, Fitted, Workspace
from xaudit.results import evidence, models
from xaudit.results.run import Explanations, ModelResults
from xaudit.store.run_folder import file_stems

# A stage, and what to do with its outcome if it succeeds.
Step = tuple[Stage, Callable[[Outcome], None]]


@dataclass(eq=False)
class Track:
    """One configured model on its way through the stages."""

    name: str
    spec: schema.Model
    found: dict[str, Any]
    candidates: dict[int, models.Candidate] = field(default_factory=dict)
    fits: dict[tuple[str, ...], Fitted] = field(default_factory=dict)
    explained: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    audited: Audited | None = None

    def results(self) -> ModelResults:
        explanations = Explanations(**self.explained)
        return ModelResults(**self.found, explanations=explanations, failures=self.failures)


class Graph:
    def __init__(
        self, config: Config, space: Workspace, runner: Runner, only: Collection[str]
    ) -> None:
        self.config, self.space, self.runner, self.only = config, space, runner, only
        chosen = config.selection.metric
        self.metric = DEFAULT_METRIC[space.data.task] if chosen == "auto" else chosen
        self.seen = tuple(part for part in ("train", "validation") if part in space.data.parts)
        stems = dict(zip(config.models, file_stems(config.models)))
        self.tracks = {
            name: Track(
                name, spec, {"type": spec.type or "loaded", "file": stems[name], "left_out": []}
            )
            for name, spec in config.models.items()
        }
        self.screening: evidence.Screening | None = None
        self.champion: str | None = None
        self.deployment: Fitted | None = None

    def run(self) -> None:
        # With nothing to choose, a model is fitted at once, and scored without fitting it again.
        settled = [track for track in self.tracks.values() if self._settled(track.spec)]
        searched = [track for track in self.tracks.values() if not self._settled(track.spec)]
        screening = Stage("screening", None, "screening", evidence.Screening)
        self._wave(
            [
                *self._each(self._fits, settled),
                *self._each(self._candidates, searched),
                (screening, lambda outcome: setattr(self, "screening", outcome.record)),
            ]
        )
        self._select(searched)
        # A comparison of the two fits waits for the scoring only if that tunes the threshold.
        early = [] if isinstance(self.config.threshold, str) else settled
        likely = [track.fits[self.seen] for track in early if self.seen in track.fits]
        self.runner.later_needs += [partial(warm_up.fast_path, self.space, fit) for fit in likely]
        self._wave(
            [
                *self._each(self._fits, [track for track in searched if track.candidates]),
                *self._each(self._retraining, early),
                *self._each(self._candidates, [track for track in settled if track.fits]),
            ]
        )
        self._select(settled)
        late = [t for t in self.tracks.values() if t.candidates and t not in early]
        self._wave(list(self._each(self._retraining, late)))
        for track in self.tracks.values():
            self._keep(track)
        audited = [track for track in self.tracks.values() if track.audited]
        self.champion = self._champion(audited)
        self._wave(
            [
                *self._deployment(),
                *self._each(self._measurements, audited),
                *self._each(lambda track: self._explainers(track, late=False), audited),
            ]
        )
        self._wave(list(self._each(lambda track: self._explainers(track, late=True), audited)))

    def _settled(self, spec: schema.Model) -> bool:
        return len(spec.candidates) == 1 and not spec.early_stopping

    @staticmethod
    def _each(steps: Callable[[Track], Iterable[Step]], tracks: Iterable[Track]) -> Iterator[Step]:
        return (step for track in tracks for step in steps(track))

    def _wave(self, steps: list[Step]) -> None:
        outcomes = self.runner.run(self.space, [stage for stage, _ in steps])
        for (stage, keep), outcome in zip(steps, outcomes):
            if outcome.error is None:
                keep(outcome)
                continue
            for track in self.tracks.values():
                if stage.model in (None, track.name):
                    track.failures[stage.name] = outcome.error

    def _candidates(self, track: Track) -> Iterator[Step]:
        how = self.config.selection.model_copy(update={"metric": self.metric})
        ready = track.fits.get(("train",)) if how.method == "validation" else None
        for at, params in enumerate(track.spec.candidates if track.spec.type else []):
            spec = track.spec.model_copy(update={"params": params, "grid": {}})
            arguments = (spec, how, self.config.threshold, ready)
            stage = Stage(
                f"candidate {at + 1}", track.name, "candidate", models.Candidate, arguments
            )
            yield stage, _into(track.candidates, at)

    def _select(self, tracks: list[Track]) -> None:
        for track in tracks:
            if candidates := list(track.candidates.values()):
                scores = [models.gain(self.metric) * candidate.score for candidate in candidates]
                track.found["selection"] = models.Selection(
                    metric=self.metric,
                    method=self.config.selection.method,
                    candidates=candidates,
                    best=int(np.argmax(scores)),
                )

    def _fit_stage(self, name: str, track: Track, parts: tuple[str, ...]) -> Stage:
        winner = track.found["selection"].winner if "selection" in track.found else None
        params, rounds = (
            (winner.params, winner.rounds) if winner else (track.spec.candidates[0], None)
        )
        return Stage(name, track.name, "fit", models.Fit, (track.spec.type, params, rounds, parts))

    def _fits(self, track: Track) -> Iterator[Step]:
        if track.spec.path:
            spec = track.spec.model_copy(update={"path": None})  # its content counts, not its place
            arguments = (track.name, spec, Blob(track.spec.path.read_bytes()))
            yield (
                Stage("load", track.name, "load", models.Fit, arguments),
                _into(track.fits, self.seen, _fitted),
            )
            return
        for parts in dict.fromkeys([self.seen, ("train",)]):
            stage = self._fit_stage(f"fit on {' + '.join(parts)}", track, parts)
            yield stage, _into(track.fits, parts, _fitted)

    def _threshold(self, track: Track) -> float | None:
        if "selection" in track.found:
            return track.found["selection"].winner.threshold
        return float(self.config.threshold) if self.space.data.task == "binary" else None

    def _retraining(self, track: Track) -> Iterator[Step]:
        if len(track.fits) == 2:
            fits = track.fits["train",], track.fits[self.seen]
            arguments = (self.metric, self._threshold(track), *fits, self.config.resamples)
            stage = Stage("retraining", track.name, "retrain", models.Retraining, arguments)
            yield stage, _into(track.found, "retraining")

    def _keep(self, track: Track) -> None:
        reverted = "retraining" in track.found and track.found["retraining"].reverted
        fitted = track.fits.get(("train",) if reverted else self.seen)
        if fitted and (track.candidates or track.spec.path):
            track.audited = Audited(fitted, self._threshold(track))
            track.found |= {"fit": fitted.fit, "threshold": track.audited.threshold}

    def _champion(self, audited: list[Track]) -> str | None:
        """By validation score. A loaded model may have seen those rows, so it cannot compete."""
        scores = {
            track.name: models.gain(self.metric) * track.found["selection"].winner.score
            for track in audited
            if track.candidates
        }
        return max(scores, key=scores.__getitem__, default=audited[0].name if audited else None)

    def _deployment(self) -> Iterator[Step]:
        if self.config.deployment_model and self.champion and self.tracks[self.champion].spec.type:
            stage = self._fit_stage("deployment", self.tracks[self.champion], (*self.seen, "test"))
            yield stage, lambda outcome: setattr(self, "deployment", _fitted(outcome))

    def _measurements(self, track: Track) -> Iterator[Step]:
        config, checks, audited = self.config, self.config.checks, track.audited
        adverse = Situation(config, self.space.data, track.results()).adverse
        wanted: list[tuple[str, str, Any, tuple]] = [
            ("performance", "performance", models.Performance, (audited, config.resamples)),
            ("fast_path", "fast_path", models.FastPath, (audited,)),
            ("segments", "segments", evidence.Segments, (audited,)),
        ]
        if checks.protected:
            arguments = ("evidence.fairness:measure", checks.protected, checks.bands, adverse)
            wanted.append(("fairness", "method", evidence.Fairness, (audited, *arguments)))
        if checks.monotone:
            output = adverse if self.space.data.task == "multiclass" else 0
            directions = ("evidence.monotone:measure", checks.monotone, output)
            wanted.append(("monotone", "method", evidence.Monotone, (audited, *directions)))
        others = sorted((t for t in self.tracks.values() if t.audited), key=_complexity)
        if simpler := [other for other in others if _complexity(other) < _complexity(track)]:
            names, rivals = [t.name for t in simpler], [t.audited for t in simpler]
            contest = (self.metric, config.resamples, names, audited, *rivals)
            wanted.append(("challenge", "challenge", evidence.Challenge, contest))
        for name, function, record, given in wanted:
            yield Stage(name, track.name, function, record, given), _into(track.found, name)

    def _explainers(self, track: Track, late: bool) -> Iterator[Step]:
        assert track.audited is not None
        situation = Situation(self.config, self.space.data, track.results())
        for method in METHODS:
            if method.late != late or (arguments := method.arguments_for(situation)) is None:
                continue
            if settings := method.settings(self.config):
                asked = not self.only or (method.switch or method.name) in self.only
                if not (settings.enabled and asked):
                    track.found["left_out"].append(method.name)
                    continue
            picking = self.config.explain.rows if method.local else None
            audited = Audited(track.audited.fitted, track.audited.threshold, picking)
            given = (audited, f"explain.{method.module}:explain", *arguments)
            yield (
                Stage(method.name, track.name, "method", method.record, given),
                _into(track.explained, method.name),
            )


def _complexity(track: Track) -> int:
    assert track.audited is not None
    return track.audited.fitted.fit.card.complexity


def _fitted(outcome: Outcome) -> Fitted:
    return Fitted(
        outcome.key,
        outcome.record,
        outcome.arrays["model"].tobytes(),
        outcome.arrays["predictions"],
    )


def _into(
    place: dict, key: object, value: Callable[[Outcome], Any] = lambda outcome: outcome.record
) -> Callable[[Outcome], None]:
    return lambda outcome: place.update({key: value(outcome)})
