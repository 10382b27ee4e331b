"""From finished stages to results: agreement, findings, verdicts and changes."""

from datetime import date

import numpy as np

from xaudit.checks import compare, verdict
from xaudit.checks.context import Context
from xaudit.config.schema import Config
from xaudit.evaluate.metrics import decide
from xaudit.explain import agreement
from xaudit.job.graph import Graph, Track
from xaudit.results.run import ModelResults, Results
from xaudit.store.run_folder import RunFolder


def conclude(config: Config, graph: Graph, baseline: RunFolder | None, today: date) -> Results:
    results = Results(
        name=config.name,
        verdict="incomplete",
        champion=graph.champion,
        data=graph.space.data,
        screening=graph.screening,
        models={name: _judge(config, graph, track, today) for name, track in graph.tracks.items()},
        deployment=graph.deployment.fit if graph.deployment else None,
    )
    update: dict = {}
    if not results.failed:
        update["verdict"] = verdict.worst(results.models[name].verdict for name in results.decisive)
    if baseline:
        before, after = (
            compare.Side(baseline.results, baseline.scores()),
            compare.Side(results, scores(graph)),
        )
        update["comparison"] = compare.compare(before, after, baseline.manifest.fingerprint)
    return results.model_copy(update=update)


def scores(graph: Graph) -> dict[str, dict[str, np.ndarray]]:
    """Each model's predictions for the external test, by row key."""
    keys = graph.space.part("test").keys
    return {
        name: {
            "keys": keys,
            "predictions": track.audited.fitted.predictions,
            "decisions": decide(track.audited.fitted.predictions, track.audited.threshold)
            * bool(graph.space.data.classes),
        }
        for name, track in graph.tracks.items()
        if track.audited
    }


def _judge(config: Config, graph: Graph, track: Track, today: date) -> ModelResults:
    data, model = graph.space.data, track.results()
    model = model.model_copy(update={"agreement": agreement.compare(data, model.explanations)})
    context = Context(data, graph.screening, model, config.checks.limits, config.report.labels)
    waivers = [waiver for waiver in config.checks.waivers if waiver.model in (None, track.name)]
    findings = verdict.findings(context, waivers, today)
    return model.model_copy(
        update={"findings": findings, "verdict": verdict.verdict(findings, model.failures)}
    )
