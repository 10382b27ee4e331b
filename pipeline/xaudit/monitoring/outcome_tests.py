"""The tests of a period's decisions, and of its outcomes as far as they are known."""

from collections.abc import Iterator

from xaudit.checks.base import Draft, found
from xaudit.checks.bounds import Bound, gravest
from xaudit.checks.decay import loss
from xaudit.checks.fairness.judge import whichever_is_favourable
from xaudit.checks.floors import worded
from xaudit.metrics import change
from xaudit.metrics.catalog import METRICS, metric_title
from xaudit.monitoring.measuring import Evidence
from xaudit.records import Estimate
from xaudit.schema.monitoring import GroupRate
from xaudit.wording import interval, number, percent


def fairness(seen: Evidence) -> Iterator[Draft]:
    """Yield a finding for each protected column. Without `adverse`, it holds both ways round."""
    data, period = seen.audit.data, seen.period
    for name in seen.audit.config.checks.protected if period.groups else ():
        if not period.groups_other_way:
            yield _selection(seen, name, period.groups.get(name, []), "the favourable decision")
            continue
        decisions = [data.class_name(label) for label in data.classes]
        drafts = [
            _selection(seen, name, by_column.get(name, []), f"the decision “{decision}”")
            for by_column, decision in zip((period.groups, period.groups_other_way), decisions)
        ]
        yield whichever_is_favourable(drafts, decisions)


def _selection(seen: Evidence, name: str, groups: list[GroupRate], decision: str) -> Draft:
    """Return the gravest finding on the groups' rates of one decision."""
    limit = seen.limits.selection_ratio
    best = next((group.name for group in groups if group.ratio is None), "")
    ratios = sorted(((g.ratio, g.name) for g in groups if g.ratio), key=lambda r: r[0].high)
    drafts = [
        _conclusive(
            Bound(limit, -1, "fail"),
            ratio,
            f"where {seen.named(name)} is {group}, {decision} is made {interval(ratio, 2)} times "
            f"as often as where it is {best}; the limit is {limit:g}.",
            "selection",
            [name],
        )
        for ratio, group in ratios
    ]
    unknown = f"{seen.named(name)} has no two groups that can be compared."
    return [*gravest(drafts), found("too_little_data", unknown, "selection", [name])][0]


def floors(seen: Evidence) -> Iterator[Draft]:
    for name, limit in dict(seen.audit.config.checks)["floors"].items():
        if now := seen.period.metrics.get(name):
            gain = METRICS[name].gain
            bound = Bound(limit, -gain, "fail", limit, seen.stretch)
            yield _conclusive(bound, now, worded(name, now, gain, limit), name, [])


def decay(seen: Evidence) -> Iterator[Draft]:
    audit, limit = seen.audit, seen.limits.decay
    metric = audit.data.rules.headline[0]
    now, then = seen.period.metrics.get(metric), audit.model.metrics.get(metric)
    if now and then and (lost := change.lost_skill(audit.data, now, then)):
        summary = (
            f"{metric_title(metric)} is {interval(now)}, where the audit had {interval(then)}: "
            f"{loss(lost.value)}, limit {percent(limit)} less."
        )
        yield Bound(limit, ideal=0, stretch=seen.stretch).judge(lost, summary, "")


def calibration(seen: Evidence) -> Iterator[Draft]:
    audit, period, drafts = seen.audit, seen.period, []
    for name, now in period.levels.items():
        if then := audit.levels.get(name):
            what = f"the event rate of “{audit.data.class_name(name)}”"
            said = (
                f"{what if audit.data.classes else 'the actual total'} is {interval(now)} times "
                "what was predicted"
            )
            drafts.append(_level(seen, now, then, 1, seen.limits.calibration_level, said))
    measured = audit.model.performance
    if period.bias and measured and measured.residuals:
        arm = seen.limits.bias * measured.baseline["rmse"].value
        said = f"actual minus predicted is {interval(period.bias)} on average"
        drafts.append(_level(seen, period.bias, measured.residuals.mean, 0, arm, said))
    yield from gravest(drafts)[:1]


def _level(
    seen: Evidence, now: Estimate, then: Estimate, ideal: float, arm: float, said: str
) -> Draft:
    """It must be clearly off, and have moved that way since the audit."""
    bound, step = Bound.around(ideal, arm, now.value, seen.stretch), change.difference(now, then)
    summary = (
        f"{said}, where the audit had {interval(then)}; it should lie within {number(arm, 2)} of "
        f"{ideal}."
    )
    if bound.way * step.value <= arm:
        return found("pass", summary, "level")
    draft = bound.judge(now, summary, "level")
    unclear = draft["status"] == "warn" and step.low * step.high <= 0
    return draft | {"status": "too_little_data"} if unclear else draft


def _conclusive(bound: Bound, now: Estimate, summary: str, kind: str, names: list[str]) -> Draft:
    """An inconclusive test would raise a sound model in some month of every year."""
    draft = bound.judge(now, summary, kind, names)
    unclear = {"status": "too_little_data", "summary": summary}
    return draft | unclear if draft["status"] == "warn" else draft
