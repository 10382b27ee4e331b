"""What the commands that make a run folder share: options, the summary and the exit code."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from xaudit import api, wording
from xaudit.cli.terminal import say

if TYPE_CHECKING:
    from xaudit.workflows.publishing import Finished

Out = Annotated[Path | None, typer.Option(help="By default a new dated folder under reports/.")]
FailOn = Annotated[Literal["warn", "fail"] | None, typer.Option(help="Exit 3 from this verdict.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop and fail a stage after this.")
]
Outcome = tuple[api.Run, str, str | None]  # with its summary, and why its email was not delivered
_GATES = {"warn": ("warn", "fail"), "fail": ("fail",), None: ()}


def outcome_of(finished: "Finished") -> Outcome:
    return api.summarise(finished), "\n".join(_summary(finished)), finished.undelivered


def announce(outcome: Outcome, fail_on: str | None) -> int:
    """Returns the exit code."""
    finished, summary, undelivered = outcome
    say(summary)
    if undelivered:
        advice = f"The next run will send it. To send this run now: xaudit send {finished.folder}"
        say(f"{undelivered} {advice}", error=True)
    return finished.exit_code or 3 * (finished.verdict in _GATES[fail_on])


def _summary(finished: "Finished") -> Iterator[str]:
    from xaudit.metrics.catalog import metric_title

    results, stages = finished.results, finished.manifest.stages
    metric, monitoring = results.data.rules.headline[0], results.monitoring
    work = f"{sum(stage.cached for stage in stages)} of {len(stages)} stages from the cache"
    work = wording.count(results.data.rows, "row") if monitoring else work
    yield f"{results.name}: {results.verdict} ({finished.manifest.seconds:.1f} s; {work})"
    if monitoring:
        yield from (f"  {sentence}" for sentence in monitoring.not_tested)
    for name, model in results.models.items():
        score = model.metrics.get(metric)
        measured = f", {metric_title(metric)} {wording.interval(score)}" if score else ""
        yield f"  {name}{' (champion)' * (name == results.champion)}: {model.verdict}{measured}"
        for stage, error in model.failures.items():
            yield f"    stage {stage} failed: {error}"
        for change in model.watch.changes if model.watch else ():
            yield f"    {change.state}: {change.after.summary if change.after else change.id}"
        yield f"    {finished.folder / model.file}.html"
    index = f"All models: {finished.folder / 'index.html'}"
    yield f"  {monitoring.approval.text if monitoring else index}"
    if finished.sent == 1:
        yield "  The email was sent."
    elif finished.sent:
        yield f"  {finished.sent} emails were sent, with those that earlier runs could not deliver."
