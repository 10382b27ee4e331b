"""Where a run's sign-offs leave it."""

from datetime import date
from pathlib import Path

from xaudit.analysis.schema.monitoring import Approval
from xaudit.core.wording import listing
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import verify
from xaudit.runs.signing.signoff import Statement
from xaudit.runs.signing.verify import Signed


def standing(signed: list[Signed]) -> list[Signed]:
    """Each key's last word in each role, on each model."""
    last: list[Signed] = []
    for one in signed:
        mine = [
            o
            for o in last
            if (o.key, o.statement.role.casefold()) == (one.key, one.statement.role.casefold())
        ]
        ended = [
            o
            for o in mine
            if None in (o.statement.model, one.statement.model)
            or o.statement.model == one.statement.model
        ]
        last = [*(o for o in last if o not in ended), one]
    return last


def about(model: str, signed: list[Signed], run: RunFolder) -> list[Signed]:
    """An approval that names no model is of the run's own; such a rejection is of all."""
    usual = {"approve": run.results.decisive[0], "reject": model}
    return [
        o for o in standing(signed) if (o.statement.model or usual[o.statement.decision]) == model
    ]


def is_current(statement: Statement, today: date) -> bool:
    return statement.decision == "approve" and (statement.expires or today) >= today


def assess(run: RunFolder, model: str, today: date, monitored_in: Path | None = None) -> Approval:
    """Return where the model's sign-offs leave it. Whose keys they are is not checked.

    `monitored_in` is a folder of monitoring runs, which may have seen a sign-off that is gone.
    """
    found = verify.verify(run, None, monitored_in=monitored_in)
    if found.problems:
        return Approval(state="altered", text=f"The audit is not as it was: {found.problems[0]}.")
    last = [one.statement for one in about(model, found.signed, run)]
    if not last:
        return Approval(state="unsigned", text="The audit has no sign-off for this model.")
    if rejections := [one for one in last if one.decision == "reject"]:
        who = listing(f"{one.role} on {one.signed[:10]}" for one in rejections)
        return Approval(state="rejected", text=f"The audit was rejected by {who}.")
    current = [one for one in last if is_current(one, today)]
    roles = {one.role.casefold() for one in current}
    if lapsed := [one for one in last if one.role.casefold() not in roles]:
        who = listing(f"{one.role} ended on {one.expires}" for one in lapsed)
        return Approval(state="expired", text=f"The approval by {who}.")
    who = listing(
        f"{one.role} {f'until {one.expires}' if one.expires else 'with no end'}" for one in current
    )
    return Approval(state="approved", text=f"Approved by {who}.")
