"""Works out which of a run's sign-offs are in force, and whether they leave a model approved.

A reviewer changes their mind by signing again. For each model, a sign-off is therefore in force
until the same key signs in the same role about that model. So a rejection of the whole run goes on
standing for every model that its signer has not approved since. Nobody can end another person's
sign-off.
"""

from collections.abc import Iterable
from datetime import date

from xaudit.analysis.schema.monitoring import Approval
from xaudit.core.wording import listing
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import verify
from xaudit.runs.signing.signoff import Statement
from xaudit.runs.signing.verify import ValidSignoff


def assess(
    run: RunFolder, model: str, today: date, other_runs: Iterable[RunFolder] = ()
) -> Approval:
    """Return the state of a model's approval, with a sentence about it.

    Whose keys have signed is not checked; the deployment gate does that. Among `other_runs` are
    monitoring runs, which may have seen a sign-off that has since been deleted.
    """
    verification = verify.verify(run, None, other_runs=other_runs)
    if verification.problems:
        text = f"The audit is not as it was: {verification.problems[0]}."
        return Approval(state="altered", text=text)
    statements = [signoff.statement for signoff in in_force(run, model, verification.signoffs)]
    if not statements:
        return Approval(state="unsigned", text="The audit has no sign-off for this model.")

    rejections = [statement for statement in statements if statement.decision == "reject"]
    if rejections:
        who = listing(f"{rejection.role} on {rejection.day}" for rejection in rejections)
        return Approval(state="rejected", text=f"The audit was rejected by {who}.")

    # An expired approval does not matter if another key has a current one in the same role.
    current = [statement for statement in statements if not statement.has_expired(today)]
    current_roles = {statement.role.casefold() for statement in current}
    lapsed = [
        statement for statement in statements if statement.role.casefold() not in current_roles
    ]
    if lapsed:
        endings = listing(f"{statement.role} ended on {statement.expires}" for statement in lapsed)
        return Approval(state="expired", text=f"The approval by {endings}.")
    who = listing(_role_and_term(statement) for statement in current)
    return Approval(state="approved", text=f"Approved by {who}.")


def in_force(run: RunFolder, model: str, signoffs: list[ValidSignoff]) -> list[ValidSignoff]:
    """Return the sign-offs about a model that no later one has replaced, even if expired.

    `signoffs` are all those of the run, oldest first.
    """
    latest: list[ValidSignoff] = []
    for signoff in signoffs:
        if _is_about(signoff.statement, model, run):
            latest = [earlier for earlier in latest if not _has_same_signer(signoff, earlier)]
            latest.append(signoff)
    return latest


def _has_same_signer(later: ValidSignoff, earlier: ValidSignoff) -> bool:
    """Return whether two sign-offs were made with the same key and in the same role."""
    return later.key == earlier.key and later.statement.has_role(earlier.statement.role)


def _is_about(statement: Statement, model: str, run: RunFolder) -> bool:
    """Return whether a statement applies to a model.

    A rejection that names no model applies to all. An approval that names none applies only to the
    run's main model, which is the first that the user supplied, or else the champion.
    """
    if statement.model:
        return statement.model == model
    return statement.decision == "reject" or model == run.results.decisive[0]


def _role_and_term(approval: Statement) -> str:
    """Return words such as "validator until 2027-06-30"."""
    if approval.expires:
        return f"{approval.role} until {approval.expires}"
    return f"{approval.role} with no expiry date"
