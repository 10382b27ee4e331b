"""Shows how far a run is: as log lines, or as a bar on a terminal.

A run consists of stages, each a cached piece of work. The engine tells a `Progress` of each event.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from xaudit.core.records import Record
from xaudit.core.wording import count

log = logging.getLogger("xaudit")
TICK_SECONDS = 0.2  # how often whoever waits for a stage calls `Progress.tick`
_SIGN_OF_LIFE_SECONDS = 30


class StageTime(Record):
    """How long a stage took, and how it ended."""

    name: str
    model: str | None  # None for a stage that serves all models
    seconds: float
    cached: bool  # whether its result came from the cache
    error: str | None = None  # why it failed, or None if it succeeded


def title(model: str | None, stage: str) -> str:
    """Return the name by which a stage is shown and told apart from other models' stages."""
    return f"{model}: {stage}" if model else stage


class Progress:
    """The receiver of a run's events. This one writes them to the log."""

    def __init__(self) -> None:
        self.running: dict[str, float] = {}  # when each stage began, by its title
        self._last_message_time = time.monotonic()

    def expect(self, stages: int) -> None:
        """Add `stages` to the number that will run. It is negative when stages are skipped."""

    def started(self, title: str) -> None:
        """Note that a worker has begun a stage."""
        self.running[title] = time.monotonic()
        self._say(f"{title}: started")

    def returned(self, title: str) -> None:
        """Note that a stage's worker is free, though its result is not yet stored."""
        self.running.pop(title, None)

    def finished(self, stage: StageTime) -> None:
        """Note that a stage has its result, or has failed."""
        name = title(stage.model, stage.name)
        if stage.error:
            self._say(f"{name} failed: {stage.error}", logging.ERROR)
        elif stage.cached:
            self._say(f"{name}: cached")
        else:
            self._say(f"{name}: {stage.seconds:.1f} s")

    def note(self, text: str) -> None:
        """Show a message."""
        self._say(text)

    def silent(self) -> "Progress":
        """Return a receiver for stages that are too many to name. It only gives signs of life."""
        return _SilentProgress(self)

    def drawing(self, figures: int) -> None:
        """Note that this number of figures is about to be drawn."""
        self._say(f"drawing {count(figures, 'figure')}")

    def tick(self) -> None:
        """Give a sign of life after a long silence. Whoever waits calls this often."""
        now = time.monotonic()
        if now - self._last_message_time < _SIGN_OF_LIFE_SECONDS:
            return
        busy = [f"{name} ({now - began:.0f} s)" for name, began in self.running.copy().items()]
        self._say(f"still working on {', '.join(busy)}" if busy else "still working")

    def _say(self, text: str, level: int = logging.INFO) -> None:
        self._last_message_time = time.monotonic()
        log.log(level, "%s", text)


class _SilentProgress(Progress):
    """A receiver that says nothing itself, and passes only the ticks on."""

    def __init__(self, outer: Progress) -> None:
        super().__init__()
        self._outer = outer

    def tick(self) -> None:
        self._outer.tick()

    def _say(self, text: str, level: int = logging.INFO) -> None:
        pass


class _BarProgress(Progress):
    """A receiver that moves a bar, beside the names of the running stages."""

    def __init__(self, display: rich.progress.Progress) -> None:
        super().__init__()
        self._display = display
        self._total = 1  # Writing the report counts as a stage.
        self._task = display.add_task("reading the data", total=self._total)

    def expect(self, stages: int) -> None:
        self._total += stages
        self._display.update(self._task, total=self._total)

    def finished(self, stage: StageTime) -> None:
        super().finished(stage)
        self._display.advance(self._task)

    def tick(self) -> None:
        self._display.refresh()

    def _say(self, text: str, level: int = logging.INFO) -> None:
        description = ", ".join(self.running.copy()) or text
        self._display.update(self._task, description=description, refresh=True)


@contextmanager
def bar() -> Iterator[Progress]:
    """Show a progress bar on standard error, and yield the receiver that moves it."""
    # The bar is redrawn at each tick, since a thread of its own would be unsafe beside a fork.
    display = rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=rich.console.Console(stderr=True),
        transient=True,
        auto_refresh=False,
    )
    progress = _BarProgress(display)
    with display:
        yield progress
