"""The tests of a period that need no label: broken inputs and drift."""

from collections.abc import Iterator

from xaudit.checks.base import Draft, found
from xaudit.checks.bounds import Bound, ends
from xaudit.checks.drift.records import Effects
from xaudit.checks.screening.records import Shift
from xaudit.monitoring.measuring import Evidence
from xaudit.report.anonymity import identifying
from xaudit.report.masks import hidden
from xaudit.schema.findings import CheckStatus, Finding
from xaudit.wording import listing, number, percent, signed

_CAUSES = {
    "": "differs from training",
    "unit": "is about {factor} times what it was in training, as if its unit had changed",
    "constant": "has collapsed to one value",
    "empty": "is empty",
    "gaps": "is missing far more often than in training",
}
_REPAIR = "Check the feed that fills this column. Refitting would not cure it."
_SURE_FACTOR = 3  # prices can double with the season
_NEARLY_CONSTANT = 0.8


def quality(seen: Evidence) -> Iterator[Draft]:
    relied = _effects(seen).relies_on
    for name in seen.lost:
        summary = f"the column {name} is absent, and was scored as missing.{_moves(seen, name)}"
        yield found("fail", summary, "lost", [name], advice=_REPAIR, advisory=not relied(name))
    for name, unit in seen.new_units.items():
        usual = seen.audit.data.features[name].unit
        summary = f"{seen.named(name)} has the unit {unit}, where it had {usual}."
        yield found("fail", summary, "unit", [name], advice=_REPAIR)
    config, data = seen.audit.config, seen.audit.data
    unspoken = hidden(config, data) | identifying(config, data)
    for name, (share, examples) in seen.unseen.items():
        then, limit = seen.audit.reference.side(name), seen.limits.unseen
        mass = then.seen.mass / (then.seen.mass.sum() or 1)
        foretold = mass[mass <= 1.5 / then.size].sum()  # Good and Turing's chance of a new level
        such = "" if name in unspoken else f", such as {listing(examples)}"
        summary = (
            f"{percent(share.value)} of the rows have a new level of {seen.named(name)}{such}; the "
            f"limit is {percent(limit)}.{_moves(seen, name)}"
        )
        draft = Bound(limit + foretold).judge(share, summary, "unseen", [name])
        yield draft | {"advisory": not relied(name)}
    yield found("pass", "")


def drift(seen: Evidence) -> Iterator[Draft]:
    """A population moves in many inputs at once, so those follow the weightiest."""
    effects, lost = _effects(seen), seen.audit.data.resting_on(seen.lost)
    told = [Finding(check="data_quality", **draft) for draft in quality(seen)]
    causes = {one.features[0]: one.id for one in told if one.counts}
    moving = []
    for name in sorted(seen.shifts, key=lambda name: -effects.moves.get(name, 0)):
        shift = seen.shifts[name]
        # A date moves by design, and within a period a month is one value.
        if name in lost or name in seen.calendar and shift.cause not in ("empty", "gaps"):
            continue
        broken = _broken(seen, name, shift)
        what = _CAUSES[shift.cause].format(factor=number(shift.factor, 2))
        draft = _judged(seen, shift, f"{seen.named(name)} {what}", shift.cause * broken, [name])
        if seen.limits.exceeded_by(shift):
            weighty = effects.moves.get(name, 1) > seen.limits.drift_effect
            draft["summary"] += _moves(seen, name)
            draft |= {"advisory": not (effects.relies_on(name) if broken else weighty)}
            draft |= {"advice": _REPAIR * broken, "follows": causes.get(name)}
            if not (draft["advisory"] or draft["follows"]):
                causes |= {name: Finding(check="drift", **draft).id} if broken else {}
                moving += [draft] * (not broken)
        if not moving or moving[-1] is not draft:
            yield draft
    leader = None
    if moving:
        first, *rest = sorted(moving, key=lambda draft: draft["status"] != "fail")
        leader, others = Finding(check="drift", **first).id, [d["features"][0] for d in rest]
        first["summary"] += f" Also: {seen.named(*others)}." * bool(others)
        yield from [first, *(draft | {"follows": leader} for draft in rest)]
    if seen.score:
        draft = _judged(seen, seen.score, "the score differs from the external test's", "score", [])
        if seen.limits.exceeded_by(seen.score):
            draft["summary"] += _movers(seen)
            draft["follows"] = next(iter(causes.values()), leader)
        yield draft


def _broken(seen: Evidence, name: str, shift: Shift) -> bool:
    """Whether no change of the population could have done it."""
    if shift.factor:
        return max(shift.factor, 1 / shift.factor) >= _SURE_FACTOR
    usual = seen.audit.reference.side(name).seen.mass
    return bool(shift.cause) and not (
        shift.cause == "constant" and usual.max() > _NEARLY_CONSTANT * usual.sum()
    )


def _judged(seen: Evidence, shift: Shift, what: str, kind: str, names: list[str]) -> Draft:
    limits, sure = seen.limits, kind in ("unit", "empty", "constant")
    limit = limits.drift_fail if shift.estimate.low > limits.drift_fail else limits.drift
    summary = f"{what}: stability index {number(shift.psi)}, limit {limit:g}."
    status: CheckStatus = "fail" if sure or limit == limits.drift_fail else "warn"
    if not limits.exceeded_by(shift):
        status = "too_little_data" if shift.psi - shift.noise > limit else "pass"
    elif sure:
        summary, limit = f"{what}.", limit * (shift.psi > limit)
    return found(status, summary, kind, names, limit=limit) | ends(shift.estimate)


def _effects(seen: Evidence) -> Effects:
    moves = seen.period.moves.items()
    return Effects(moves={name: one.effect for name, one in moves if one.effect is not None})


def _moves(seen: Evidence, name: str) -> str:
    move = seen.period.moves.get(name)
    if move is None or move.prediction is None:
        return ""
    return f" That moves the mean prediction by {signed(move.prediction, 2)}."


def _movers(seen: Evidence) -> str:
    moves = {name: one.contribution for name, one in seen.period.moves.items() if one.contribution}
    clear = [name for name, one in moves.items() if one.low * one.high > 0]
    names = sorted(clear, key=lambda name: -abs(moves[name].value))[:3]
    return f" It was moved most by {seen.named(*names)}." * bool(names)
