"""The findings on a monitoring run as a whole, and not on one of its periods.

They have no check of their own, and are reported under the check of data quality.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from xaudit.analysis.schema.findings import Finding
from xaudit.core.wording import listing
from xaudit.data.settings import Every
from xaudit.data.summaries.periods import DAYS
from xaudit.runs.plugins.reloading import Reloaded

_MOST_PERIODS_WITHOUT_ROWS = 1.5  # A delivery may be half a period late.


def stale_rows(last_arrival: str, run_started: str, every: Every) -> Iterator[Finding]:
    """Yield a warning if no run has brought later rows for too long.

    `last_arrival` is the start of the last run with later rows. `every` is the length of a period.
    """
    waited = datetime.fromisoformat(run_started) - datetime.fromisoformat(last_arrival)
    if waited > timedelta(days=_MOST_PERIODS_WITHOUT_ROWS * DAYS[every]):
        yield Finding(
            status="warn",
            summary=f"No later rows have arrived since the run of {last_arrival[:10]}.",
            kind="stale",
            advice="Have the job that delivers the data checked.",
        )


def damaged_history(damaged_runs: list[str]) -> Iterator[Finding]:
    """Yield a warning if an earlier run is damaged, since its findings are then unknown."""
    if damaged_runs:
        summary = (
            "The history is incomplete, so an open finding may be missing here. These earlier "
            f"runs are damaged: {listing(damaged_runs, most=5)}."
        )
        advice = "Have them restored, or moved out of this folder and their rows monitored again."
        yield Finding(status="warn", summary=summary, kind="history", advice=advice)


def altered_plugins(plugins: Reloaded, is_advisory: bool) -> Iterator[Finding]:
    """Yield a warning if a plug-in is gone, broken or not the one that the audit had."""
    if sentences := plugins.differences():
        yield Finding(
            status="warn",
            summary=" ".join(sentences),
            kind="plugin",
            advisory=is_advisory,
            advice="Have the plug-in restored, or the model audited again. If the plug-in has only "
            "moved, give its new path with `--set plugins=…`.",
        )
