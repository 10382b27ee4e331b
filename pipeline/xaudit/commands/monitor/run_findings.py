"""The findings on a monitoring run as a whole. They are reported under data quality."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from xaudit.analysis.schema.findings import Finding
from xaudit.core.wording import listing
from xaudit.data.settings import Every
from xaudit.data.summaries.periods import DAYS
from xaudit.runs.plugins.reloading import Reloaded

_PATIENCE = 1.5  # periods without new rows


def stale(since: str, started: str, every: Every) -> Iterator[Finding]:
    """Yield a warning if no run has brought later rows for too long."""
    waited = datetime.fromisoformat(started) - datetime.fromisoformat(since)
    if waited > timedelta(_PATIENCE * DAYS[every]):
        yield Finding(
            status="warn",
            summary=f"No later rows have arrived since the run of {since[:10]}.",
            kind="stale",
            advice="Check the job that delivers the data.",
        )


def damaged_history(names: list[str]) -> Iterator[Finding]:
    """Yield a warning if an earlier run is damaged, since it may have raised anything."""
    if names:
        summary = (
            f"The history is not whole, so an open finding may be missing here. These earlier "
            f"runs are damaged: {listing(names, most=5)}."
        )
        advice = "Restore them, or move them out of this folder and monitor their rows again."
        yield Finding(status="warn", summary=summary, kind="history", advice=advice)


def altered_plugins(plugins: Reloaded, is_advisory: bool) -> Iterator[Finding]:
    """Yield a warning if the user's rules are not those that the audit had."""
    if sentences := plugins.differences():
        yield Finding(
            status="warn",
            summary=" ".join(sentences),
            kind="plugin",
            advisory=is_advisory,
            advice="Restore the plug-in, give its new path with `--set plugins=…`, or audit again.",
        )
