"""Says how far a run is: as log lines, or as a bar on a terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from xaudit.records import Record


class StageTime(Record):
    name: str
    model: str | None
    seconds: float
    cached: bool
    error: str | None = None


log = logging.getLogger("xaudit")


class Progress:
    def expect(self, stages: int) -> None:
        """So many more stages are about to start."""

    def finished(self, stage: StageTime) -> None:
        if stage.error:
            log.error("%s failed: %s", title(stage), stage.error)
        else:
            log.info("%s: %s", title(stage), "cached" if stage.cached else f"{stage.seconds:.1f} s")

    def drawing(self, figures: int) -> None:
        log.info("drawing %d figures", figures)


def title(stage: StageTime) -> str:
    return f"{stage.model}: {stage.name}" if stage.model else stage.name


@contextmanager
def bar() -> Iterator[Progress]:
    from rich import console, progress

    columns = (
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as shown:
        task = shown.add_task("reading the data", total=1)  # the 1 is the report

        class Bar(Progress):
            def expect(self, stages: int) -> None:
                shown.update(task, total=(shown.tasks[0].total or 0) + stages)

            def finished(self, stage: StageTime) -> None:
                shown.update(task, advance=1, description=title(stage))

            def drawing(self, figures: int) -> None:
                shown.update(task, description=f"drawing {figures} figures")

        yield Bar()
