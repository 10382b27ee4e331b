"""From finished stages to results: agreement, findings, verdicts and changes."""

from datetime import date

import numpy as np

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.checks import finalising, verdict
from xaudit.checks.catalog import CHECKS, MEASUREMENTS
from xaudit.checks.context import CheckContext, Sample
from xaudit.checks.decisions import Decisions
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.explainers.agreement import compute as agreement
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.explainers.tables.catalog import VALIDATION_TABLES
from xaudit.metrics.by_row import decide
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.records import Scores
from xaudit.runs import comparing, finding_changes, formats, row_keys
from xaudit.runs.folder import RunFolder
from xaudit.runs.plugins.checks import PluginFindings


def conclude(plan: AuditPlan, baseline: RunFolder | None, today: date) -> Results:
    results = without_models(plan)
    results.models.update({name: judged(plan, results, name, today) for name in plan.fittings})
    if not results.failed:
        worst = verdict.worst(results.models[name].verdict for name in results.decisive)
        results = results.model_copy(update={"verdict": worst})
    if baseline:
        comparison = comparing.compare(baseline, results, scores(plan), plan.config)
        # The earlier findings may quote a feature that this run has rightly dropped.
        comparison = anonymity.in_comparison(comparison, baseline.results, baseline.config)
        results = results.model_copy(update={"comparison": comparison})
        for name, change in comparison.models.items():
            day, model = baseline.manifest.started[:10], results.models[name]
            findings = finding_changes.with_histories(model.findings, change.findings, day)
            results.models[name] = model.model_copy(update={"findings": findings})
    return masks.applied(results, masks.mask_of(plan.config, results.data))


def without_models(plan: AuditPlan) -> Results:
    results: Results = formats.Results(
        name=plan.config.name,
        verdict="incomplete",
        champion=plan.champion,
        data=plan.space.data,
        models={},
        deployment=next((stage.result for stage in plan.deployments if stage.result), None),
        **{stage.name: stage.result for stage in plan.of_data},
    )
    return results


def scores(plan: AuditPlan) -> dict[str, dict[str, np.ndarray]]:
    """Return each model's predictions for the external test, by row key, as a run stores them."""
    data = plan.space.data
    test = plan.space.part("test")
    mask = masks.mask_of(plan.config, data)
    keys = row_keys.disguised(test.keys) if mask else test.keys
    outcomes = {}
    revealed = {data.target, data.weight_column, data.exposure}
    if data.split_column != data.id_column:
        revealed.add(data.split_column)
    if plan.config.store_rows and mask.columns.isdisjoint(revealed):  # for paired comparisons
        outcomes = {"y": test.y, "mass": test.weights, "units": test.clusters}
    return {
        name: {
            **outcomes,
            "keys": keys,
            "predictions": one.fitted.predictions,
            "decisions": decide(one.fitted.predictions, one.threshold) * bool(data.classes),
        }
        for name, one in plan.audited.items()
    }


def judged(plan: AuditPlan, results: Results, name: str, today: date) -> ModelResults:
    config, situation, records = plan.config, plan.situation(name), plan.records(name)
    model, performance = situation.model, situation.model.performance
    for added in records.values():
        if performance and type(added) is Scores:
            performance = performance.including(added)
    off = [
        one for one in EXPLAINERS.values() if model.fit and not one.is_on(config, plan.inputs.only)
    ]
    possible = (
        one for one in (EXPLAINERS | VALIDATION_TABLES | MEASUREMENTS).values() if one not in off
    )
    impossible = {
        one.name: reason
        for one in possible
        if model.fit
        and (reason := one.why_impossible(model.fit.card))
        and one.arguments_for(situation, config) is not None
    }
    model = model.model_copy(
        update={
            "selection": plan.contest.shown(name),
            "performance": performance,
            "impossible": impossible,
            "agreement": agreement.compare(results.data, model),
            "left_out": [
                one.name for one in off if one.arguments_for(situation, config) is not None
            ],
        }
    )
    checks = [*CHECKS.values(), *(rule.as_check() for rule in plan.inputs.plugins.checks.values())]
    of_plugins = [record for record in records.values() if isinstance(record, PluginFindings)]
    context = CheckContext(
        data=results.data_for(model),
        model=model,
        sample=Sample.of_external_test(results, model).with_records(*of_plugins),
        setup=situation.setup,
        settings=NO_SETTINGS,
        metrics=METRICS | plan.inputs.plugins.metrics,
    )
    judgements = [finalising.judge(check, context, config) for check in checks]
    decisions = Decisions.about(name, config.checks, today)
    findings, unsettled = finalising.finalise(judgements, context, decisions)
    judgement = verdict.verdict(findings, model.failures)
    return model.model_copy(
        update={"findings": findings, "unsettled": unsettled, "verdict": judgement}
    )
