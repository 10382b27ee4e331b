"""Lists every stage of an audit, with the stages that it needs. The engine finds the order.

A stage is one cached call of a function. An audit has these:

- the fitting stages of each model, which `fitting.py` plans;
- a stage for each analysis of the data alone, such as the screening for leaks;
- a stage for each analysis of each model: its performance, each explainer, and what each check
  measures;
- where the test set is small, a stage for further rows, which `further_rows.py` plans, and a
  second stage for each analysis that is also made on all rows;
- with `deployment_model`, a last fit of the champion on all rows.

No stage judges anything. `concluding.py` makes the findings once all the stages have ended.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.display import masks
from xaudit.analysis.model_under_audit import subject_of
from xaudit.analysis.performance import FAST_PATH, PERFORMANCE
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Picking
from xaudit.analysis.schema.results import AllRows, ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import MEASUREMENTS
from xaudit.checks.development import DEVELOPMENT
from xaudit.checks.reference import REFERENCE
from xaudit.commands.run.contest import Contest
from xaudit.commands.run.fitting import Fitting
from xaudit.commands.run.further_rows import FurtherRowsPlan
from xaudit.commands.run.opening import Inputs
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.engine.progress import StageTime
from xaudit.core.engine.stage import Stage
from xaudit.core.engine.workers import Runtime
from xaudit.core.records import Record
from xaudit.core.store import hashing, user_code
from xaudit.core.store.run_folder import file_stems
from xaudit.data.workspace import Workspace
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.explainers.tables.catalog import VALIDATION_TABLES
from xaudit.metrics.catalog import metrics_for
from xaudit.metrics.scorer import Metric
from xaudit.models import fits
from xaudit.models.fits import AuditedFit
from xaudit.models.libraries.catalog import load_libraries
from xaudit.models.records import Fit
from xaudit.runs import formats
from xaudit.runs.plugins import metrics as plugin_metrics


class AuditPlan:
    """The stages of one audit. Once the engine has run them, it also gives their results."""

    def __init__(self, inputs: Inputs, space: Workspace, read: Stage) -> None:
        """Plan the stages that follow the stage `read`, which has put the data into `space`."""
        self.inputs = inputs
        self.config = inputs.config
        self.space = space
        self.read = read
        names = list(self.config.models)
        self.setups = {name: ModelSetup.resolve(self.config, space.data, name) for name in names}
        self.file_stems = dict(zip(names, file_stems(names)))
        self.metric = self._selection_metric()
        self.fittings = {name: Fitting(name, inputs, space, self.metric) for name in names}
        self.fitting_stages = [stage for name in names for stage in self.fittings[name].stages]
        self._further = {name: FurtherRowsPlan(self.fittings[name], space) for name in names}
        analyses = self._wanted_analyses()
        self.data_stages = [
            Stage(analysis.name, None, analysis.compute, analysis.record)
            for analysis in analyses
            if analysis.of_data
        ]
        self.analysis_stages = {name: self._plan_analyses(name, analyses) for name in names}
        self._stages_on_all_rows = {name: self._plan_on_all_rows(name, analyses) for name in names}
        self.deployment_stages = []
        if self.config.deployment_model:
            self.deployment_stages = [self._plan_deployment(name) for name in names]

        self.stages: list[Stage] = [
            *self.fitting_stages,
            *self.data_stages,
            *self.deployment_stages,
        ]
        for name in names:
            self.stages.append(self._further[name].stage)
            self.stages += self._stages_on_all_rows[name].values()
            self.stages += self.analysis_stages[name]
        modules = [module for model in self.config.models.values() for module in model.modules]
        # The runtime says how a worker gets ready, and what must match this process there.
        self.runtime = Runtime(load_libraries, partial(_environment, modules))

    @property
    def audited(self) -> dict[str, AuditedFit]:
        """Return the models whose fitting has succeeded, by name."""
        return {name: fitting.audited for name, fitting in self.fittings.items() if fitting.audited}

    @property
    def times(self) -> list[StageTime]:
        """Return how each stage ended that was not skipped."""
        return [stage.time for stage in (self.read, *self.stages) if stage.time]

    @cached_property
    def contest(self) -> Contest:
        """Return the ranking of the models. Ask for it only once every fit has ended."""
        return Contest(self.fittings, self.config.selection.prefer)

    @property
    def champion(self) -> str | None:
        """Return the name of the selected model, or None if no model could be fitted."""
        return self.contest.champion

    def records(self, model: str) -> dict[str, Any]:
        """Return the records of a model's finished analyses, by their names."""
        return {stage.name: stage.result for stage in self.analysis_stages[model] if stage.result}

    def results(self, model: str) -> ModelResults:
        """Return a model's results as far as its stages have come, without any findings."""
        fitting = self.fittings[model]
        audited = fitting.audited
        threshold = fitting.threshold if audited else None
        records = self.records(model)
        failures = {
            stage.name: stage.time.error
            for stage in self.stages
            if stage.model in (None, model) and stage.time and stage.time.error
        }
        return formats.ModelResults(
            type=fitting.settings.type or "loaded",
            file=self.file_stems[model],
            selection=fitting.selection,
            retraining=fitting.retraining.result,
            fit=audited.fitted.fit if audited else None,
            threshold=threshold.value if threshold else None,
            threshold_source=threshold.source if threshold else None,
            all_rows=self._records_on_all_rows(model),
            explanations=formats.Explanations(**records),
            failures=failures,
            **records,
        )

    def context(self, model: str, with_rivals: bool = False) -> PlanningContext:
        """Return what an analysis of this model may know, as yet without its own settings.

        `with_rivals` adds the other models, for an analysis that compares them. It also names the
        incumbent, which is the model to beat: the first loaded model, or else the champion.
        """
        context = PlanningContext(
            self.setups[model],
            NO_SETTINGS,
            model=self.results(model),
            metric=self.metric,
            recipe=self.fittings[model].recipe,
            of_data={stage.name: stage.result for stage in self.data_stages if stage.result},
        )
        if not with_rivals:
            return context
        loaded = (name for name in self.audited if not self.config.models[name].type)
        return replace(
            context,
            rivals=self.audited,
            train_only=self.fittings[model].train_only,
            incumbent=next(loaded, self.champion),
        )

    def _records_on_all_rows(self, model: str) -> AllRows | None:
        """Return what has been measured on all rows so far, or None if nothing has."""
        stages = self._stages_on_all_rows[model]
        records = {name: stage.result for name, stage in stages.items() if stage.result}
        further = self._further[model].predictions if records else None
        if further is None:
            return None
        all_rows: AllRows = formats.AllRows(
            rows=len(further.positions), folds=further.folds, **records
        )
        return all_rows

    def _with_further_rows(self, model: str) -> AuditedFit | None:
        """Return a model's audited fit with its further rows, if it has any."""
        audited = self.fittings[model].audited
        return audited and replace(audited, further=self._further[model].predictions)

    def _selection_metric(self) -> Metric:
        """Return the metric by which candidates and models are compared."""
        data = self.space.data
        metrics = metrics_for(data, self.config.common_costs) | self.inputs.plugins.metrics
        name = self.config.selection.metric
        return metrics[data.rules.selects_by if name == "auto" else name]

    def _wanted_analyses(self) -> list[Analysis]:
        """Return the analyses that the config asks for, in the order in which to start them."""
        plugins = self.inputs.plugins
        analyses = [FAST_PATH, PERFORMANCE, *VALIDATION_TABLES.values(), *MEASUREMENTS.values()]
        analyses.append(DEVELOPMENT)
        # REFERENCE summarises the training rows for monitoring. That is needed only if the run
        # stores no rows, or stores them with masked columns.
        if not self.config.store_rows or masks.in_stored_rows(self.config, self.space.data):
            analyses.append(REFERENCE)
        analyses += [plugin_metrics.measurement(metric) for metric in plugins.metrics.values()]
        analyses += [check.measurement() for check in plugins.checks.values()]
        # The catalogue's first explainers can use every thread. Started last, they keep all the
        # cores busy at the end, when no other stage is left.
        for explainer in reversed(EXPLAINERS.values()):
            if explainer.is_on(self.config, self.inputs.only):
                analyses.append(explainer)
        return analyses

    def _plan_analyses(self, model: str, analyses: list[Analysis]) -> list[Stage]:
        """Return a model's stage for each analysis, linked to the stages that it waits for."""
        stages = {}
        for analysis in analyses:
            if not analysis.of_data:
                arguments = partial(self._analysis_arguments, model, analysis)
                stages[analysis] = Stage(analysis.name, model, _analyse, analysis.record, arguments)
        for analysis, stage in stages.items():
            if analysis.compares_models:
                needs = list(self.fitting_stages)
            else:
                needs = list(self.fittings[model].stages)
            needs += [stages[needed] for needed in analysis.needs if needed in stages]
            if analysis is not FAST_PATH:
                # The fast-path stage, which looks for a quicker way to predict, is the first to
                # call the model. A model that hangs or crashes there would do so in every other
                # stage too. So it is their `basis`: a stage whose failure makes them fail as well.
                stage.basis = stages[FAST_PATH]
                needs.append(stage.basis)
            if analysis.uses_further_rows:
                needs.append(self._further[model].stage)
            needed_names = {needed.name for needed in analysis.needs}
            needs += [other for other in self.data_stages if other.name in needed_names]
            stage.needs = needs
        return list(stages.values())

    def _analysis_arguments(self, model: str, analysis: Analysis) -> tuple | None:
        """Return the arguments of `_analyse`, or None if the analysis is to be skipped."""
        audited = self.fittings[model].audited
        if analysis.uses_further_rows:
            audited = self._with_further_rows(model)
        if not audited or analysis.why_impossible(audited.fitted.fit.card):
            return None
        context = self.context(model, with_rivals=analysis.compares_models)
        arguments = analysis.arguments_for(context, self.config)
        if arguments is None:
            return None
        # Only a local explainer, which explains single rows, is told which rows are picked. So
        # picking other rows leaves the cache keys of all other analyses as they are.
        picking = self.config.explain.rows if analysis.local else None
        return audited, picking, analysis.compute, *arguments

    def _plan_on_all_rows(self, model: str, analyses: list[Analysis]) -> dict[str, Stage]:
        """Return a model's second stage for each analysis that has one, by the analysis's name."""
        (fast_path,) = (
            stage for stage in self.analysis_stages[model] if stage.name == FAST_PATH.name
        )
        stages = {}
        for analysis in analyses:
            if not analysis.on_all_rows:
                continue
            models = list(self.fittings) if analysis.compares_models else [model]
            stages[analysis.name] = Stage(
                f"{analysis.name} on all rows",
                model,
                _analyse_all_rows,
                analysis.record,
                partial(self._arguments_on_all_rows, model, analysis),
                needs=[fast_path, *(self._further[name].stage for name in models)],
                basis=fast_path,
            )
        return stages

    def _arguments_on_all_rows(self, model: str, analysis: Analysis) -> tuple | None:
        """Return the arguments of `_analyse_all_rows`, or None if the stage is to be skipped."""
        audited = self._with_further_rows(model)
        if not audited or not audited.further or analysis.why_impossible(audited.fitted.fit.card):
            return None
        if analysis.on_all_rows == "labelled" and not audited.further.folds:
            return None
        context = self.context(model)
        if analysis.compares_models:
            # Only trained models can be rivals here, since only they have the same refitted rows.
            rivals = {}
            for name in self.audited:
                rival = self._with_further_rows(name)
                if rival and rival.further and rival.further.folds:
                    rivals[name] = rival.on_all_rows()
            context = replace(context, rivals=rivals)
        arguments = analysis.arguments_for(context, self.config)
        return None if arguments is None else (audited, analysis.compute, *arguments)

    def _plan_deployment(self, model: str) -> Stage[Fit]:
        """Return the stage that fits a model on all rows, if it turns out to be the champion."""
        fitting = self.fittings[model]

        def arguments() -> tuple | None:
            if model != self.champion:
                return None
            return fitting.winner_fit_arguments((*self.space.training_parts, "test"))

        needs = self.fitting_stages
        return Stage("deployment", model, fits.fit, Fit, arguments, needs, code=fitting.code_hash)


def _analyse(
    space: Workspace,
    audited: AuditedFit,
    picking: Picking | None,
    compute: Callable,
    *arguments: Any,
) -> Record:
    """Compute one analysis of one model. This runs on a worker."""
    return compute(subject_of(space, audited, picking), *arguments)


def _analyse_all_rows(
    space: Workspace, audited: AuditedFit, compute: Callable, *arguments: Any
) -> Record:
    """Compute one analysis on the test set and the further rows. This runs on a worker."""
    return compute(subject_of(space, audited, None).with_further_rows(), *arguments)


def _environment(modules: list[str]) -> tuple:
    """Return what must be the same on every worker: our code, the libraries and the user's code."""
    return hashing.of_code(), hashing.versions(), user_code.trace(modules)
