"""The deployment gate of `xaudit verify --require`: do the sign-offs let a model be deployed?

A model passes if the run is unaltered, no rejection is in force, and each required role has
approved that model. An approval counts if it has not expired, if its key may act in the role, and
if it gives a reason where the model's verdict is "fail" or "incomplete". No key may serve for two
roles.
"""

import itertools
from datetime import date
from pathlib import Path

from xaudit.core.records import Record
from xaudit.core.store import hashing
from xaudit.core.wording import listing
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import approval
from xaudit.runs.signing.signoff import VERDICTS_THAT_NEED_A_REASON, model_hashes
from xaudit.runs.signing.verify import ValidSignoff, Verification


class GateDecision(Record):
    """Whether a model may be deployed. `xaudit verify --json` prints these keys."""

    approved: bool
    model: str | None = None  # This is None if the gate did not get as far as judging a model.
    keys: dict[str, str] = {}  # This has the key whose approval counts, for each role.
    reasons: list[str] = []  # These say why the model is not approved.


def decide(
    run: RunFolder,
    verification: Verification,
    roles: list[str],
    model_file: Path | None,
    today: date,
) -> GateDecision:
    """Return whether all the roles have approved one and the same model of the run.

    With `model_file`, the approved model must be the one in that file. If no model passes, the
    reasons are those of the first model that was tried.
    """
    if verification.problems:
        return GateDecision(approved=False, reasons=verification.problems)
    if model_file:
        file_hash = hashing.of_path(model_file)
        models = [name for name in run.results.models if file_hash in model_hashes(run, name)]
        if not models:
            return GateDecision(approved=False, reasons=[f"{model_file} is no model of this run."])
    else:
        # The candidates are the models that sign-offs name, and the run's main model.
        statements = [signoff.statement for signoff in verification.signoffs]
        named_models = [statement.model for statement in statements if statement.model]
        models = list(dict.fromkeys([*named_models, run.results.decisive[0]]))
    decisions = [_decide_on_model(run, verification, roles, model, today) for model in models]
    return next((decision for decision in decisions if decision.approved), decisions[0])


def _decide_on_model(
    run: RunFolder, verification: Verification, roles: list[str], model: str, today: date
) -> GateDecision:
    """Return whether one model passes the gate, with every reason why it does not."""
    verdict = run.results.models[model].verdict
    approvals = []
    reasons = []
    for signoff in approval.in_force(run, model, verification.signoffs):
        statement = signoff.statement
        if statement.decision == "approve":
            approvals.append(signoff)
        else:
            reasons.append(f"A rejection by {statement.role} of {statement.day} stands.")

    usable_keys: dict[str, list[str]] = {role: [] for role in roles}
    for role in roles:
        flaws_in_role = []
        for signoff in approvals:
            if not signoff.statement.has_role(role):
                continue
            flaws = _flaws(signoff, role, verdict, today)
            flaws_in_role += flaws
            if not flaws:
                usable_keys[role].append(signoff.key)
        if not usable_keys[role]:
            reasons += flaws_in_role or [f"No one has approved “{model}” as {role}."]

    key_by_role = _assign_distinct_keys(usable_keys)
    every_role_has_a_key = all(usable_keys.values())
    if every_role_has_a_key and not key_by_role:
        reasons.append(f"The roles {listing(roles)} need a key each.")
    return GateDecision(approved=not reasons, model=model, keys=key_by_role, reasons=reasons)


def _flaws(signoff: ValidSignoff, role: str, verdict: str, today: date) -> list[str]:
    """Return the reasons why an approval does not count for a role, which are none if it does."""
    statement = signoff.statement
    signer = signoff.signer
    flaws = []
    # The required role and the signed one may differ in letter case. The allowed-signers file is
    # case-sensitive, so both spellings are tried.
    spellings = {role, statement.role}
    if signer is None or not any(signer.may_sign_as(spelling) for spelling in spellings):
        advice = "To allow that, add the role to its names in the allowed-signers file."
        flaws.append(f"The key {signoff.key} may not act as {role}. {advice}")
    if statement.has_expired(today):
        flaws.append(f"The approval by {role} ended on {statement.expires}.")
    if verdict in VERDICTS_THAT_NEED_A_REASON and not statement.reason:
        flaws.append(f"The result is {verdict}, and the approval by {role} gives no --reason.")
    return flaws


def _assign_distinct_keys(usable_keys: dict[str, list[str]]) -> dict[str, str]:
    """Return a different key for each role, or an empty dictionary if that is not possible."""
    for keys in itertools.product(*usable_keys.values()):
        if len(set(keys)) == len(keys):
            return dict(zip(usable_keys, keys))
    return {}
