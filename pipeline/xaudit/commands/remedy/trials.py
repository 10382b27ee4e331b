"""Audits a candidate on folds of the train and validation rows. The external test stays out."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.remedy import TriedCandidate
from xaudit.analysis.schema.results import ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.fairness.records import Fairness
from xaudit.checks.remedies import RemedyCase
from xaudit.checks.screening.records import Screening
from xaudit.commands.remedy.recipes import Recipe, Tree
from xaudit.commands.run import concluding, opening, reading
from xaudit.commands.run.opening import Inputs
from xaudit.commands.run.plan import AuditPlan
from xaudit.core import seeds
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, DataError
from xaudit.data.preparing import split
from xaudit.data.preparing.parts import describe_parts
from xaudit.data.rows import TEST, TRAIN, VALIDATION, Rows
from xaudit.data.summaries import association
from xaudit.data.workspace import Workspace
from xaudit.metrics import bootstrap
from xaudit.metrics.performance import resampled
from xaudit.metrics.scorer import Metric, Scorer

FOLDS = 3
_RESAMPLES, _ASSOCIATED_ROWS = 100, 5000
_FAILURE = 3  # in warnings. A leak weighs as much, since it flatters every other check.


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    tried: TriedCandidate
    findings: list[Finding] = field(default_factory=list)  # that count in most folds
    case: RemedyCase | None = None
    metric: Metric | None = None
    draws: np.ndarray = field(default_factory=lambda: np.empty(0))  # its score, then resampled
    units: float = 0

    @property
    def merit(self) -> float:
        return self.metric.gain * self.tried.score if self.metric else -np.inf


@dataclass
class Bench:
    engine: Engine
    rivals: dict[str, Tree]  # the run's simpler models, which the baseline check needs
    today: date
    trials: dict[str, Trial] = field(default_factory=dict)
    _tested: np.ndarray | None = None

    def trial(self, recipe: Recipe) -> Trial:
        if (key := recipe.key) not in self.trials:
            steps = [step.text for step in recipe.steps]
            self.engine.progress.note(f"trying: {'; '.join(steps) or 'the model as it is'}")
            try:
                self.trials[key] = self._run(recipe, steps)
            except (ConfigError, DataError) as error:
                if not self.trials:
                    raise
                said = str(error).splitlines()[0].rpartition(": ")[2]
                self.trials[key] = Trial(recipe, TriedCandidate(steps=steps, error=said))
        return self.trials[key]

    def _run(self, recipe: Recipe, steps: list[str]) -> Trial:
        engine = replace(self.engine, progress=self.engine.progress.silent())
        inputs = opening.open_inputs(Source(self._quick(recipe), "remedy", Path.cwd()), engine)
        space, read = reading.read(inputs, engine)
        inputs = replace(inputs, only=["permutation" if space.data.id_like else "coefficients"])
        tested = space.rows.lines[space.rows.part == TEST]
        self._tested = tested if self._tested is None else self._tested
        if not np.isin(tested, self._tested).all():
            raise DataError("It would change which rows are the external test.")
        models, draws, units = [], [], 0.0
        for at, inner in enumerate(_folds(space)):
            plan = AuditPlan(inputs, inner, read)
            others = {
                s
                for name in inputs.config.models
                if name != recipe.name
                for s in plan.analyses[name]
            }
            engine.run([s for s in plan.stages if s not in others], inner, plan.runtime)
            results = concluding.without_models(plan)
            models.append(model := concluding.judged(plan, results, recipe.name, self.today))
            for stage, error in model.failures.items():
                raise DataError(f"The stage {stage} failed ({error.replace(': ', ', ')}).")
            audited, test = plan.audited[recipe.name], inner.part("test")
            scorer = Scorer(test.y, audited.fitted.predictions, audited.threshold)
            draws.append(resampled(plan.metric, scorer, test, _RESAMPLES, at))
            units += bootstrap.effective_clusters(test, bool(space.data.classes))
        counted = [f for model in models for f in model.findings if f.counts]
        folds, mean = Counter(f.id for f in counted), np.nanmean(draws, axis=0)
        case = self._case(recipe, inputs, space, model, model.find(Screening, results))
        inputs_ = {spec.feature for spec in case.card.inputs}
        usual = list({f.id: f for f in counted if 2 * folds[f.id] > FOLDS}.values())
        tried = TriedCandidate(
            steps=steps,
            findings=folds,
            burden=sum(
                _FAILURE if f.status == "fail" or f.check == "leakage" else 1 for f in counted
            )
            / FOLDS,
            score=mean[0],
            lowest_ratio=_lowest_ratio(models),
            eligible=inputs_.isdisjoint(space.data.with_derived(inputs.config.checks.protected))
            and not any(f.check == "leakage" for f in usual),
        )
        return Trial(recipe, tried, usual, case, plan.metric, mean, units)

    def _quick(self, recipe: Recipe) -> Tree:
        """A rival has no feature that the candidate must do without."""
        tree = recipe.tree
        dropped = tree["models"][recipe.name].get("drop", [])
        for name, entry in self.rivals.items():
            tree["models"][name] = entry | {"drop": list({*entry.get("drop", []), *dropped})}
            tree["models"][name]["drop"].sort()
        for key in ("deployment_model", "baseline", "email", "report", "explain", "stress"):
            tree.pop(key, None)
        return tree | {"resamples": _RESAMPLES}

    def _case(
        self,
        recipe: Recipe,
        inputs: Inputs,
        space: Workspace,
        model: ModelResults,
        screening: Screening | None,
    ) -> RemedyCase:
        assert model.fit is not None
        data, card, pool = space.data, model.fit.card, space.part(*space.training_parts)
        taken = [name for name in data.names if name in {spec.feature for spec in card.inputs}]

        def associated(name: str) -> list[str]:
            rows = pool.take(seeds.sample(len(pool), _ASSOCIATED_ROWS, space.seed, "association"))
            feature, column = column_of(data, rows, name)
            strengths = association.matrix(np.c_[rows.X, column], [*data.columns, feature])[-1]
            ranked = sorted(taken, key=lambda one: -strengths[data.names.index(one)])
            return [one for one in ranked if one != name]

        markers = {name: one.value for name, one in screening.markers.items()} if screening else {}
        spec = inputs.config.models[recipe.name]
        setup = ModelSetup.resolve(inputs.config, data, recipe.name)
        return RemedyCase(
            setup, inputs.config.checks, data, spec, card, markers, self.rivals, associated
        )


def _folds(space: Workspace) -> list[Workspace]:
    """Each fold is the test of an audit whose other rows are split into train and validation."""
    data, pool, spaces = space.data, space.part(*space.training_parts), []
    advice = "remedies need more rows outside the external test"
    for at, (fitting, scoring) in enumerate(
        split.class_folds(data, pool, FOLDS, space.seed, advice)
    ):
        held_out = split.class_folds(data, pool.take(fitting), 4, space.seed, advice)[-1][1]
        part = np.full(len(pool), TEST, np.int8)
        part[fitting] = np.where(held_out, VALIDATION, TRAIN)
        rows = Rows.from_arrays(pool.arrays() | {"part": part}).take(fitting | scoring)
        inner = data.model_copy(update={"parts": describe_parts(rows, len(data.classes), None)})
        spaces.append(
            Workspace(f"{space.cache_key} fold {at}", inner, rows, space.seed, space.threads)
        )
    return spaces


def _lowest_ratio(models: list[ModelResults]) -> float | None:
    """Of the groups' favourable rates, pooled over the folds."""
    rates: dict[str, dict[str, list[tuple[float, int]]]] = {}
    for found in filter(None, (model.find(Fairness) for model in models)):
        for name, column in found.columns.items() if found.favourable else ():
            for group in (one for one in column.groups if one.judged):
                rates.setdefault(name, {}).setdefault(group.name, []).append(
                    (group.outcome, group.rows)
                )
    pooled = [
        [np.average(pairs[:, 0], weights=pairs[:, 1]) for pairs in map(np.array, groups.values())]
        for groups in rates.values()
    ]
    return min(
        (float(min(own) / max(own)) for own in pooled if max(own) > 0 and own[1:]), default=None
    )
