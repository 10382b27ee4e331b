"""The trend from the earlier runs beside this one, and where each finding stands in it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from xaudit.checks.base import found
from xaudit.data.periods import DAYS
from xaudit.data.settings import Every
from xaudit.errors import ConfigError
from xaudit.monitoring.judging import BY_LABELS
from xaudit.runs.finding_changes import moved
from xaudit.runs.folder import RunFolder
from xaudit.schema.comparison import FindingChange, State
from xaudit.schema.findings import Finding
from xaudit.schema.monitoring import Registered, Replaced, Watch, Watched
from xaudit.wording import listing

_QUIET_PERIODS = 3  # without being raised, after which its return is news again
_GROWTH = 1.5  # of its distance past the limit, from which a finding is worse
_PATIENCE = 1.5  # periods without new rows
_Outcome = Literal["raised", "untested", "quiet", "passed"]


def earlier(parent: Path, audit: str, model: str) -> tuple[list[Watch], list[str]]:
    """Return the earlier runs of this audit and model, oldest first, and the damaged runs' names.

    `audit` is the hash of the audit's manifest.
    """
    watches, damaged = [], []
    for run in RunFolder.find(parent):
        if not run.may_monitor(audit):
            continue
        try:
            run.check_intact()
            results = run.results.models.get(model)
        except ConfigError:
            damaged.append(run.path.name)
            continue
        if results and results.watch:
            watches.append(results.watch)
    return sorted(watches, key=lambda watch: watch.seen), damaged


def damaged_history(names: list[str]) -> Iterator[Finding]:
    """Yield a warning if an earlier run is damaged, since it may have raised anything."""
    if names:
        summary = (
            f"The history is not whole, so an open finding may be missing here. These earlier "
            f"runs are damaged: {listing(names, most=5)}."
        )
        advice = "Restore them, or move them out of this folder and monitor their rows again."
        yield Finding(check="data_quality", **found("warn", summary, "history", advice=advice))


def merged(watches: list[Watch], own: list[Watched]) -> list[Watched]:
    """Later figures replace earlier ones for the same rows, and keep a record of them."""
    known = {(one.seen, one.first): one for watch in watches for one in watch.periods}
    timeline: list[Watched] = []
    for new in [*(known[key] for key in sorted(known)), *own]:
        same = [old for old in timeline if _overlap(old, new)]
        if any(_part_of(new, old) for old in same):  # the end of a window that has moved on
            continue
        records = [*new.replaced, *(r for old in same for r in (*old.replaced, _record(old)))]
        kept = {
            (r.rows, r.labelled, str(r.metrics)): r
            for r in sorted(records, key=lambda r: r.seen, reverse=True)
        }
        kept.pop((new.rows, new.labelled, str(new.metrics)), None)
        update: dict = {"replaced": sorted(kept.values(), key=lambda record: record.seen)}
        if same and not new.every:  # rows without dates keep their place
            update |= {key: getattr(same[0], key) for key in ("start", "first", "last")}
        timeline = [old for old in timeline if not _overlap(old, new)]
        timeline.append(new.model_copy(update=update))
    return sorted(timeline, key=lambda one: one.first)


def _overlap(old: Watched, new: Watched) -> bool:
    if old.every and new.every:
        return old.first <= new.last and new.first <= old.last
    return old.digest == new.digest


def _part_of(new: Watched, old: Watched) -> bool:
    inside = new.every and old.first < new.first and new.last <= old.last
    return bool(inside and new.rows < old.rows and new.labelled <= old.labelled)


def _record(period: Watched) -> Replaced:
    return Replaced(**{key: getattr(period, key) for key in Replaced.model_fields})


def standing(timeline: list[Watched], seen: str) -> Iterator[Finding]:
    """Each finding as the latest period that could decide it has it. `seen` marks this run's."""
    latest = {f.id: (at, f) for at, one in enumerate(timeline) for f in one.findings if f.raised}
    for at, finding in latest.values():
        if all(_outcome(later, finding) == "untested" for later in timeline[at + 1 :]):
            note = " No later period has settled it." * (at + 1 < len(timeline))
            yield finding.model_copy(update={"summary": finding.summary + note})
        elif timeline[at].seen == seen:
            note = " A later period no longer shows it."
            yield finding.model_copy(update={"summary": finding.summary + note, "advisory": True})


def _outcome(period: Watched, finding: Finding) -> _Outcome:
    same = [
        one
        for one in period.findings
        if one.id == finding.id
        or set(one.features) & set(finding.features)
        and {one.check, finding.check} <= {"drift", "data_quality"}
    ]
    if any(one.raised and one.id == finding.id for one in same):
        return "raised"
    doubtful = any(one.status == "too_little_data" and one.id == finding.id for one in same)
    by_labels = finding.check in BY_LABELS
    if doubtful or finding.check not in period.tested or by_labels and not period.fair_labels:
        return "untested"
    return "quiet" if same else "passed"


def registered(
    before: dict[str, Registered], findings: list[Finding], timeline: list[Watched], today: str
) -> tuple[dict[str, Registered], list[FindingChange]]:
    """The findings that are open now, and what became of each since the run before."""
    now, changes = {}, []
    counting = {one.id: one for one in findings if one.counts}
    for key in dict.fromkeys([*counting, *before]):
        was, finding = before[key].announced if key in before else None, counting.get(key)
        state: State = "new"
        if was and finding:
            state = moved(was, finding)
            if state == "worse" and was.status == finding.status and not _grown(was, finding):
                state = "unchanged"
        elif was:
            recent = [_outcome(one, was) for one in timeline[-_QUIET_PERIODS:]]
            own_test = was.check == "approval" or was.kind in ("stale", "left_out", "history")
            waived = any(one.id == key and one.waived for one in findings)
            state = "resolved" if own_test or recent[-1] == "passed" else "better"
            state = "unchanged" if waived else state
            if state != "resolved" and "raised" in recent and not waived:
                now[key] = before[key]
        if finding:
            announced = was if was and state != "worse" else finding
            now[key] = Registered(since=before[key].since if was else today, announced=announced)
        changes.append(FindingChange(id=key, state=state, before=was, after=finding))
    return now, changes


def _grown(was: Finding, now: Finding) -> bool:
    """With many rows, every wobble of a lasting shift would be beyond noise."""
    if was.value is None or now.value is None or was.limit is None or was.way != now.way:
        return True
    return abs(now.value - was.limit) > _GROWTH * abs(was.value - was.limit)


def newest(watches: list[Watch], timeline: list[Watched], seen: str) -> str:
    """When a run last brought later rows. Rows of the past are no fault, so dates alone cannot."""
    same = watches and max(p.last for p in watches[-1].periods) >= max(p.last for p in timeline)
    return watches[-1].newest if same else seen


def stale(since: str, seen: str, every: Every) -> Iterator[Finding]:
    waited = datetime.fromisoformat(seen) - datetime.fromisoformat(since)
    if waited > timedelta(_PATIENCE * DAYS[every]):
        summary = f"No later rows have arrived since the run of {since[:10]}."
        advice = "Check the job that delivers the data."
        yield Finding(check="data_quality", **found("warn", summary, "stale", advice=advice))
