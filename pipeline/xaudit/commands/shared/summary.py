"""The few lines in which the terminal tells how a run went."""

from collections.abc import Iterator

from xaudit.commands.shared.publishing import FinishedRun
from xaudit.core import wording
from xaudit.metrics.catalog import metric_title


def lines(finished: FinishedRun) -> Iterator[str]:
    """Yield the verdict, each model's score and report, and what was mailed."""
    results = finished.results
    seconds = finished.manifest.seconds
    yield f"{results.name}: {results.verdict} ({seconds:.1f} s; {_work(finished)})"
    if results.monitoring:
        for sentence in results.monitoring.not_tested:
            yield f"  {sentence}"
    for name in results.models:
        yield from _model_lines(finished, name)
    if results.monitoring:
        yield f"  {results.monitoring.approval.text}"
    else:
        yield f"  All models: {finished.folder / 'index.html'}"
    if finished.sent == 1:
        yield "  The email was sent."
    elif finished.sent:
        yield f"  {finished.sent} emails were sent, with those that earlier runs could not deliver."


def _work(finished: FinishedRun) -> str:
    """Return how many rows were monitored, or how much of an audit came from the cache."""
    if finished.results.monitoring:
        return wording.count(finished.results.data.rows, "row")
    stages = finished.manifest.stages
    return f"{sum(stage.cached for stage in stages)} of {len(stages)} stages from the cache"


def _model_lines(finished: FinishedRun, name: str) -> Iterator[str]:
    """Yield a model's verdict and score, its failed stages, its news and its report's path."""
    results = finished.results
    model = results.models[name]
    title = f"{name} (champion)" if name == results.champion else name
    heading = f"  {title}: {model.verdict}"
    metric = results.data.rules.headline[0]
    if score := model.metrics.get(metric):
        heading += f", {metric_title(metric)} {wording.interval(score)}"
    yield heading
    for stage, error in model.failures.items():
        yield f"    stage {stage} failed: {error}"
    if model.watch:
        for change in model.watch.changes:
            yield f"    {change.state}: {change.after.summary if change.after else change.id}"
    yield f"    {finished.folder / model.file}.html"
