"""Every stage of an audit, with what it needs. The engine finds the order."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import subject_of
from xaudit.analysis.performance import FAST_PATH, PERFORMANCE
from xaudit.analysis.situation import Situation
from xaudit.checks.catalog import MEASUREMENTS
from xaudit.config.fields import NO_SETTINGS
from xaudit.data.workspace import Workspace
from xaudit.engine.progress import StageTime
from xaudit.engine.stage import Stage
from xaudit.engine.workers import Runtime
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.measures.catalog import MEASURES
from xaudit.metrics.catalog import metrics_for
from xaudit.models import fits
from xaudit.models.fits import Audited
from xaudit.models.libraries.catalog import load_libraries
from xaudit.models.records import Fit
from xaudit.monitoring.reference import REFERENCE
from xaudit.plugins import metrics as own_metrics
from xaudit.records import Record
from xaudit.report import masks
from xaudit.runs import formats
from xaudit.schema.config import Picking
from xaudit.schema.results import ModelResults
from xaudit.schema.setup import ModelSetup
from xaudit.store import hashing, user_code
from xaudit.store.run_folder import file_stems
from xaudit.workflows.audit.contest import Contest
from xaudit.workflows.audit.fitting import Fitting
from xaudit.workflows.audit.opening import Inputs


class AuditPlan:
    def __init__(self, inputs: Inputs, space: Workspace, read: Stage) -> None:
        self.inputs, self.config, self.space, self.read = inputs, inputs.config, space, read
        plugins, chosen = inputs.plugins, inputs.config.selection.metric
        self.setups = {
            name: ModelSetup.resolve(self.config, space.data, name) for name in self.config.models
        }
        costs = next(iter(self.setups.values())).costs
        self.metric = (metrics_for(space.data, costs) | plugins.metrics)[
            space.data.rules.selects_by if chosen == "auto" else chosen
        ]
        self.fittings = {
            name: Fitting(name, inputs, space, self.metric) for name in self.config.models
        }
        self.fitting = [stage for one in self.fittings.values() for stage in one.stages]
        every = [FAST_PATH, PERFORMANCE, *MEASURES.values(), *MEASUREMENTS.values()]
        # Where the rows are stored as they are, monitoring reads those in place of a summary.
        if not self.config.store_rows or masks.in_stored_rows(self.config, space.data):
            every.append(REFERENCE)
        every += map(own_metrics.measurement, plugins.metrics.values())
        every += (check.measurement() for check in plugins.checks.values())
        # The first explainers use every thread, so with these last, the workers finish together.
        every += (
            one for one in reversed(EXPLAINERS.values()) if one.is_on(self.config, inputs.only)
        )
        self.of_data = [
            Stage(one.name, None, one.compute, one.record) for one in every if one.of_data
        ]
        self.analyses = {name: self._analyses(name, every) for name in self.fittings}
        self.deployments = [
            Stage(
                "deployment",
                name,
                fits.fit,
                Fit,
                partial(self._deployment, name),
                self.fitting,
                one.code,
            )
            for name, one in self.fittings.items()
            if self.config.deployment_model
        ]
        analysing = (stage for stages in self.analyses.values() for stage in stages)
        self.stages = [*self.fitting, *self.of_data, *self.deployments, *analysing]
        modules = [module for spec in self.config.models.values() for module in spec.modules]
        self.runtime = Runtime(load_libraries, partial(_environment, modules))

    @property
    def audited(self) -> dict[str, Audited]:
        return {name: one.audited for name, one in self.fittings.items() if one.audited}

    @property
    def times(self) -> list[StageTime]:
        return [stage.time for stage in (self.read, *self.stages) if stage.time]

    @cached_property
    def contest(self) -> Contest:
        """Once every fit has ended."""
        return Contest(self.fittings, self.config.selection.prefer)

    @property
    def champion(self) -> str | None:
        return self.contest.champion

    def records(self, model: str) -> dict[str, Any]:
        return {stage.name: stage.result for stage in self.analyses[model] if stage.result}

    def results(self, model: str) -> ModelResults:
        """As far as its stages have come."""
        fitting, records = self.fittings[model], self.records(model)
        audited, own = fitting.audited, (s for s in self.stages if s.model in (None, model))
        return formats.ModelResults(
            type=fitting.spec.type or "loaded",
            file=file_stems(self.fittings)[list(self.fittings).index(model)],
            selection=fitting.selection,
            retraining=fitting.retraining.result,
            fit=audited and audited.fitted.fit,
            threshold=audited and audited.threshold,
            threshold_source=audited and fitting.threshold_source,
            explanations=formats.Explanations(**records),
            failures={s.name: s.time.error for s in own if s.time and s.time.error},
            **records,
        )

    def situation(self, model: str, rivals: bool = False) -> Situation:
        """Return what a model's analyses are told, as yet without any settings of their own."""
        situation = Situation(
            self.setups[model],
            NO_SETTINGS,
            model=self.results(model),
            metric=self.metric,
            of_data={stage.name: stage.result for stage in self.of_data if stage.result},
        )
        if not rivals:
            return situation
        loaded = (name for name in self.audited if not self.config.models[name].type)
        return replace(
            situation,
            rivals=self.audited,
            train_only=self.fittings[model].train_only,
            incumbent=next(loaded, self.champion),
        )

    def _analyses(self, model: str, every: list[Analysis]) -> list[Stage]:
        def arguments(one: Analysis) -> tuple | None:
            audited, picking = self.fittings[model].audited, self.config.explain.rows
            if (
                not audited
                or one.cannot(audited.fitted.fit.card)
                or (
                    given := one.arguments_for(
                        self.situation(model, one.compares_models), self.config
                    )
                )
                is None
            ):
                return None
            return audited, picking if one.local else None, one.compute, *given

        stages = {
            one: Stage(one.name, model, _analyse, one.record, partial(arguments, one))
            for one in every
            if not one.of_data
        }
        for one, stage in stages.items():
            first = self.fitting if one.compares_models else self.fittings[model].stages
            stage.needs = [*first, *(stages[need] for need in one.needs if need in stages)]
            if one is not FAST_PATH:  # where a model hangs or dies there, it would in each again
                stage.basis = stages[FAST_PATH]
                stage.needs.append(stage.basis)
            stage.needs += [s for s in self.of_data if s.name in {need.name for need in one.needs}]
        return list(stages.values())

    def _deployment(self, model: str) -> tuple | None:
        every_part = (*self.space.seen, "test")
        return self.fittings[model].fit_arguments(every_part) if model == self.champion else None


def _analyse(
    space: Workspace, audited: Audited, picking: Picking | None, compute: Callable, *arguments: Any
) -> Record:
    return compute(subject_of(space, audited, picking), *arguments)


def _environment(modules: list[str]) -> tuple:
    return hashing.of_code(), hashing.versions(), user_code.trace(modules)
