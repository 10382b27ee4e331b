"""Turns the records of an audit's finished stages into its results.

The stages only measure. Here each check judges those measurements and makes its findings, the
findings give each model its verdict, and the run is compared with its baseline. This is cheap and
is never cached, so a changed limit or waiver needs no stage to be computed again.
"""

from collections.abc import Collection
from datetime import date

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.checks import finalising, verdict
from xaudit.checks.catalog import CHECKS, MEASUREMENTS
from xaudit.checks.context import CheckContext, Sample
from xaudit.checks.decisions import Decisions
from xaudit.commands.run import stored_scores
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.explainers.agreement import compute as agreement
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.explainers.tables.catalog import VALIDATION_TABLES
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.records import Scores
from xaudit.runs import comparing, finding_changes, formats
from xaudit.runs.folder import RunFolder
from xaudit.runs.plugins.checks import PluginFindings


def conclude(plan: AuditPlan, baseline: RunFolder | None, today: date) -> Results:
    """Return the results of an audit whose stages have ended, with its masks applied.

    `baseline` is an earlier run to compare with. `today` decides which waivers have expired.
    """
    results = results_without_models(plan)
    results = results.model_copy(update={"models": _judge_models(plan, results, today)})
    if not results.failed:  # After a failed stage, the verdict stays "incomplete".
        # The decisive models are the loaded ones, or else the champion.
        worst = verdict.worst(results.models[name].verdict for name in results.decisive)
        results = results.model_copy(update={"verdict": worst})
    if baseline:
        results = _with_comparison(plan, results, baseline)
    return masks.applied(results, masks.mask_of(plan.config, results.data))


def results_without_models(plan: AuditPlan) -> Results:
    """Return the part of the results that is about the data and the run as a whole."""
    deployments = [stage.result for stage in plan.deployment_stages if stage.result]
    results: Results = formats.Results(
        name=plan.config.name,
        verdict="incomplete",
        champion=plan.champion,
        data=plan.space.data,
        models={},
        deployment=deployments[0] if deployments else None,
        **{stage.name: stage.result for stage in plan.data_stages},
    )
    return results


def _judge_models(plan: AuditPlan, results: Results, today: date) -> dict[str, ModelResults]:
    """Return every model's complete results, in the config's order.

    The simplest model is judged first, so that no check advises a simpler model that fails.
    """

    def complexity(name: str) -> int:
        audited = plan.audited.get(name)
        return audited.fitted.fit.card.complexity if audited else 0

    judged: dict[str, ModelResults] = {}
    for name in sorted(plan.fittings, key=complexity):
        failed = [other for other, model in judged.items() if model.verdict == "fail"]
        judged[name] = judge_model(plan, results, name, today, failed)
    return {name: judged[name] for name in plan.fittings}


def judge_model(
    plan: AuditPlan, results: Results, name: str, today: date, failed_models: Collection[str] = ()
) -> ModelResults:
    """Return one model's complete results, with the findings of every check and its verdict.

    `results` need hold no more than `results_without_models` gives. `failed_models` are the run's
    other models that are known to fail.
    """
    model = _model_without_findings(plan, results, name)
    plugins = plan.inputs.plugins
    records = plan.records(name).values()
    plugin_findings = [record for record in records if isinstance(record, PluginFindings)]
    context = CheckContext(
        data=results.data_for(model),
        model=model,
        sample=Sample.of_external_test(results, model).with_records(*plugin_findings),
        setup=plan.setups[name],
        settings=NO_SETTINGS,  # Each check gets its own settings as it is judged.
        failed_models=failed_models,
        metrics=METRICS | plugins.metrics,
    )
    checks = [*CHECKS.values(), *(check.as_check() for check in plugins.checks.values())]
    judgements = [finalising.judge(check, context, plan.config) for check in checks]
    decisions = Decisions.about(name, plan.config.checks, today)
    findings, unsettled = finalising.finalise(judgements, context, decisions)
    return model.model_copy(
        update={
            "findings": findings,
            "unsettled": unsettled,
            "verdict": verdict.verdict(findings, model.failures),
        }
    )


def _model_without_findings(plan: AuditPlan, results: Results, name: str) -> ModelResults:
    """Return a model's records, with what can be said only once every stage has ended."""
    context = plan.context(name)
    model = context.model
    performance = model.performance
    for record in plan.records(name).values():
        # Each plug-in's metric is computed by a stage of its own, and is listed with the others.
        # The type must match exactly, since the record of performance is a subclass of Scores.
        if performance and type(record) is Scores:
            performance = performance.including(record)
    switched_off = _switched_off(plan, context)
    return model.model_copy(
        update={
            "selection": plan.contest.selection_of(name),
            "performance": performance,
            "agreement": agreement.compare(results.data, model),
            "left_out": switched_off,
            "impossible": _impossible_analyses(plan, context, switched_off),
        }
    )


def _switched_off(plan: AuditPlan, context: PlanningContext) -> list[str]:
    """Return the explainers that apply to a model, and that the config or --only switched off."""
    if not context.model.fit:
        return []
    names = []
    for explainer in EXPLAINERS.values():
        is_on = explainer.is_on(plan.config, plan.inputs.only)
        if not is_on and explainer.arguments_for(context, plan.config) is not None:
            names.append(explainer.name)
    return names


def _impossible_analyses(
    plan: AuditPlan, context: PlanningContext, switched_off: list[str]
) -> dict[str, str]:
    """Return why each analysis that was asked for cannot run on this kind of model, by its name.

    A column of scores, for example, cannot predict for changed rows, which most explainers need.
    """
    fit = context.model.fit
    if not fit:
        return {}
    reasons = {}
    for analysis in [*EXPLAINERS.values(), *VALIDATION_TABLES.values(), *MEASUREMENTS.values()]:
        reason = analysis.why_impossible(fit.card)
        if not reason or analysis.name in switched_off:
            continue
        if analysis.arguments_for(context, plan.config) is not None:
            reasons[analysis.name] = reason
    return reasons


def _with_comparison(plan: AuditPlan, results: Results, baseline: RunFolder) -> Results:
    """Return the results with what changed since the baseline, and with each finding's history."""
    scores = stored_scores.arrays_by_model(plan)
    comparison = comparing.compare(baseline, results, scores, plan.config)
    # The baseline's findings may quote a feature that names people, even if this run dropped it.
    comparison = anonymity.in_comparison(comparison, baseline.results, baseline.config)
    models = dict(results.models)
    changes = dict(comparison.models)
    for name, change in comparison.models.items():
        findings, changed = finding_changes.with_histories(
            models[name].findings, change.findings, baseline.day
        )
        models[name] = models[name].model_copy(update={"findings": findings})
        changes[name] = change.model_copy(update={"findings": changed})
    comparison = comparison.model_copy(update={"models": changes})
    return results.model_copy(update={"comparison": comparison, "models": models})
