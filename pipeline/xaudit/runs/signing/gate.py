"""Whether a run's sign-offs let a model be deployed."""

import itertools
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from xaudit.core.records import Record
from xaudit.core.store import hashing
from xaudit.core.wording import listing
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import approval, signoff
from xaudit.runs.signing.verify import Signed, Verification

EXIT_CODE = 6


class Gate(Record):
    approved: bool
    model: str | None = None
    keys: dict[str, str] = {}  # by role: the key whose approval counts
    reasons: list[str] = []  # why it is closed


def decide(
    run: RunFolder, found: Verification, roles: list[str], file: Path | None, today: date
) -> Gate:
    """All the roles must have approved one and the same model."""
    if found.problems:
        return Gate(approved=False, reasons=found.problems)
    named = [one.statement.model for one in found.signed if one.statement.model]
    models = list(dict.fromkeys([*named, run.results.decisive[0]]))
    if file:
        digest = hashing.of_path(file)
        models = [name for name in run.results.models if digest in signoff.model_hashes(run, name)]
        if not models:
            return Gate(approved=False, reasons=[f"{file} is no model of this run."])
    gates = [_for_model(run, found, roles, name, today) for name in models]
    return next((gate for gate in gates if gate.approved), gates[0])


def _for_model(
    run: RunFolder, found: Verification, roles: list[str], model: str, today: date
) -> Gate:
    last, verdict = approval.about(model, found.signed, run), run.results.models[model].verdict
    reasons = [
        f"A rejection by {one.statement.role} of {one.statement.signed[:10]} stands."
        for one in last
        if one.statement.decision == "reject"
    ]
    keys = {}
    for role in roles:
        own = [
            one
            for one in last
            if one.statement.decision == "approve"
            and one.statement.role.casefold() == role.casefold()
        ]
        flaws = [list(_flaws(one, role, verdict, today)) for one in own]
        keys[role] = [one.key for one, wrong in zip(own, flaws) if not wrong]
        if not keys[role]:
            reasons += [*itertools.chain(*flaws)] or [f"No one has approved “{model}” as {role}."]
    distinct = (one for one in itertools.product(*keys.values()) if len(set(one)) == len(one))
    chosen = next(distinct, None)
    if chosen is None and all(keys.values()):
        reasons.append(f"The roles {listing(roles)} need a key each.")
    return Gate(
        approved=not reasons, model=model, keys=dict(zip(roles, chosen or ())), reasons=reasons
    )


def _flaws(one: Signed, role: str, verdict: str, today: date) -> Iterator[str]:
    statement = one.statement
    if not (one.signature and any(map(one.signature.may_be, {role, statement.role}))):
        yield f"The key {one.key} may not act as {role}."
    if not approval.is_current(statement, today):
        yield f"The approval by {role} ended on {statement.expires}."
    if verdict in ("fail", "incomplete") and not statement.reason:
        yield f"The result is {verdict}, and the approval by {role} gives no --reason."
