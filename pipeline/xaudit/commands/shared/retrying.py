"""Makes it safe to give the same command again, as a scheduler does after a doubtful end.

A run's manifest has its *request*: a hash of the input files and the settings. If `--out` holds the
finished run of the same request, the job gives that run's outcome again, and sends only what was
not delivered. A folder with anything else in it is refused, since a run is never overwritten.
"""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xaudit.commands.shared.messenger import Messenger
from xaudit.commands.shared.publishing import FinishedRun, announce
from xaudit.core.errors import ConfigError, FolderTaken
from xaudit.core.store import run_folder
from xaudit.report.pages.html import Site
from xaudit.runs.folder import RunFolder, looks_like_a_run

log = logging.getLogger("xaudit")


def check_usable(out: Path | None) -> None:
    """Raise an error unless `out` is free, or holds a run that this job may be a retry of."""
    if out and not looks_like_a_run(out):
        run_folder.check_free(out)


def resume(out: Path | None, request: str, messenger: Messenger) -> FinishedRun | None:
    """Return the finished run in `out`, with its waiting news sent, or None if there is no run.

    It raises FolderTaken if that run answers another request, or is damaged.
    """
    if out is None or not looks_like_a_run(out):
        return None
    run = RunFolder(out.resolve())
    refusal = "A run is never overwritten, so choose another --out."
    try:
        run.check_intact()
    except ConfigError:
        raise FolderTaken(f"{out} is not empty: it holds a damaged run. {refusal}") from None
    if run.manifest.request != request:
        raise FolderTaken(
            f"{out} is not empty: it holds the run of other data or settings. {refusal}"
        )
    site = Site(run.results, run.manifest, run.config)
    return announce(run.path, site, run.manifest, messenger, is_retry=True)


@contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Wait until no other job holds the lock on a file, and hold it for the block.

    A retry may start while the first attempt is still at work, and must see what that one writes.
    The system releases the lock when its holder ends, in whatever way.
    """
    with path.open("rb") as file:
        with suppress(OSError):  # Some network file systems cannot lock a file that is only read.
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log.info("waiting for another job that uses %s", path)
                fcntl.flock(file, fcntl.LOCK_EX)
        yield
