"""What became of each finding from one run to the next."""

import math
from collections.abc import Iterator
from typing import get_args

from xaudit.checks.catalog import CHECKS
from xaudit.checks.floors import FLOORS
from xaudit.checks.verdict import passed_clearly
from xaudit.schema.comparison import FindingChange, State
from xaudit.schema.findings import Finding
from xaudit.schema.results import ModelResults, Results

_NOTABLE = 0.25  # relative change of a value that has no interval


def between(old: ModelResults, new: ModelResults) -> list[FindingChange]:
    return sorted(_changes(old, new), key=lambda change: get_args(State).index(change.state))


def alerts(results: Results) -> Iterator[FindingChange]:
    """The new and worse findings that count. With nothing to compare with, all are new."""
    for name in results.decisive:
        model, compared = results.models[name], results.comparison
        known = model.watch.changes if model.watch else None
        if compared and name in compared.models:
            known = compared.models[name].findings
        if known is None:
            known = [
                FindingChange(id=f.id, state="new", before=None, after=f) for f in model.findings
            ]
        yield from (c for c in known if c.state in ("new", "worse") and c.after and c.after.counts)


def _changes(old: ModelResults, new: ModelResults) -> Iterator[FindingChange]:
    earlier, later = ([f for f in model.findings if f.raised] for model in (old, new))
    for now in later:
        was = _match(now, earlier)
        state = moved(was, now) if was else "new"
        yield FindingChange(id=now.id, state=state, before=was, after=now)
    for was in earlier:
        if not _match(was, later):
            state, after = _fate(was, [*new.findings, *new.unsettled])
            yield FindingChange(id=was.id, state=state, before=was, after=after)


def _match(finding: Finding, others: list[Finding]) -> Finding | None:
    """The one with its id, or else the same test on some of the same features."""
    same_test = [o for o in others if (o.check, o.kind) == (finding.check, finding.kind)]
    matches = [o for o in same_test if o.id == finding.id and not _disjoint(o, finding)]
    matches += [o for o in same_test if set(o.features) & set(finding.features)]
    return next(iter(matches), None)


def _disjoint(first: Finding, second: Finding) -> bool:
    return bool(first.features and second.features) and not set(first.features) & set(
        second.features
    )


def moved(was: Finding, now: Finding) -> State:
    """A step that noise accounts for is no change, unless it moves the verdict up."""
    before, after = ((not f.advisory, f.status == "fail") for f in (was, now))
    step = _step(was, now)
    if after > before or step > 0 or set(now.features) > set(was.features):
        return "worse"
    return "better" if step < 0 or (after < before and was.low is None) else "unchanged"


def _step(was: Finding, now: Finding) -> int:
    """1 for the worse, -1 for the better, and 0 within noise."""
    if was.value is None or now.value is None:
        return 0
    if now.raised and now.way != was.way:  # it has crossed to the other limit
        return 1
    arms = [(f.high - f.low) / 2 for f in (was, now) if f.high is not None and f.low is not None]
    noise = math.hypot(*arms) if arms else _NOTABLE * abs(was.value)
    change = was.way * (now.value - was.value)
    return 0 if abs(change) <= noise else 1 if change > 0 else -1


def _fate(was: Finding, later: list[Finding]) -> tuple[State, Finding | None]:
    """Of one that is not raised again. It is resolved only if its test ran and passed clearly."""
    own = [f for f in later if f.check == was.check]
    same = [f for f in own if f.kind == was.kind and not _disjoint(f, was)]
    if doubt := next((f for f in same if not passed_clearly(f)), None):
        if doubt.status in ("not_applicable", "too_little_data"):
            return "no longer testable", doubt
        return "better" if _step(was, doubt) < 0 else "unchanged", doubt
    if was.check in CHECKS and CHECKS[was.check].settings.model_fields:
        # Such a check tests only what the config lists.
        own = [f for f in own if f.features[:1] == was.features[:1] or not was.features]
        own = same if was.check == FLOORS.name else own
    untested = [f for f in own if f.kind == "small" and not _disjoint(f, was)] * (not same)
    if untested or not any(f.raised or f.status == "pass" for f in own):
        return "no longer testable", next(iter(untested or own), None)
    return "resolved", next(iter(same), None)
