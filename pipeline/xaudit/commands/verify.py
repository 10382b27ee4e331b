"""`xaudit verify`: checks a run's files and sign-offs, and may act as a gate for deployment.

The checks themselves are in `runs/signing/`. This module puts their outcome into words or JSON.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from xaudit.commands.shared.exit_codes import ExitCode
from xaudit.core.errors import ConfigError
from xaudit.core.wording import listing
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import gate, verify
from xaudit.runs.signing.gate import GateDecision
from xaudit.runs.signing.signoff import SignedDocument
from xaudit.runs.signing.verify import Verification


@dataclass(frozen=True)
class VerifyOutcome:
    """All that the command has found out about a run."""

    run: RunFolder
    verification: Verification
    gate_decision: GateDecision | None  # This is None if no role was required.

    @property
    def exit_code(self) -> ExitCode:
        """Return the command's exit code. A mismatch comes before a missing approval."""
        if self.verification.problems:
            return ExitCode.FAILED
        if self.gate_decision and not self.gate_decision.approved:
            return ExitCode.NOT_APPROVED
        return ExitCode.DONE

    def as_json(self) -> str:
        """Return the outcome as one JSON object, for scripts."""
        signoffs = [
            valid.statement.model_dump(mode="json") | {"key": valid.key}
            for valid in self.verification.signoffs
        ]
        outcome = {
            "exit_code": int(self.exit_code),
            "problems": self.verification.problems,
            "notes": self.verification.notes,
            "signoffs": signoffs,
        }
        if self.gate_decision:
            outcome |= self.gate_decision.model_dump()
        return json.dumps(outcome)

    def as_text(self) -> str:
        """Return the outcome as lines for the terminal."""
        verification = self.verification
        if verification.problems:
            return "\n".join(["MISMATCH", *verification.problems])
        lines = [f"All {len(self.run.manifest.hashes)} files match the manifest."]
        lines += verification.notes
        lines += [valid.describe() for valid in verification.signoffs]
        if not verification.signoffs:
            lines.append("There is no sign-off, so nothing vouches for the manifest itself.")
        if self.gate_decision and self.gate_decision.approved:
            lines.append(f"APPROVED: {self.gate_decision.model}")
        elif self.gate_decision:
            lines += ["NOT APPROVED", *self.gate_decision.reasons]
        return "\n".join(lines)


def verify_run(
    run: RunFolder,
    allowed_signers: Path | None,
    required_roles: Sequence[str],
    model_file: Path | None,
    document: Path | None = None,
) -> VerifyOutcome:
    """Verify a run, and with `required_roles` decide whether its model may be deployed.

    `model_file` is the file that is about to be deployed, which must be the approved model.
    `document` must be a file that some sign-off covers.
    """
    if (required_roles and not allowed_signers) or (model_file and not required_roles):
        raise ConfigError("A model file needs --require, and --require needs --allowed-signers.")
    if model_file and not model_file.exists():
        raise ConfigError(f"There is no file {model_file}.")
    # With required roles, a run without a sign-off is reported as not approved, and not as altered.
    verification = verify.verify(run, allowed_signers, expects_signoff=not required_roles)
    if document:
        _check_document(SignedDocument.at(document), verification)
    if not required_roles:
        return VerifyOutcome(run, verification, None)
    # A role that is given twice, in any letter case, must not call for two keys.
    distinct_roles = list({role.casefold(): role for role in required_roles}.values())
    today = datetime.now(UTC).date()
    decision = gate.decide(run, verification, distinct_roles, model_file, today)
    return VerifyOutcome(run, verification, decision)


def _check_document(document: SignedDocument, verification: Verification) -> None:
    """Add a note on who has signed this very file, whatever it was called, or else a problem."""
    statements = [valid.statement for valid in verification.signoffs]
    covered = [(statement, statement.document) for statement in statements if statement.document]
    signers = [
        f"{statement.role} on {statement.day} ({statement.decision})"
        for statement, signed in covered
        if signed.sha256 == document.sha256
    ]
    if signers:
        verification.notes.append(f"{document.name} is the file signed by {listing(signers)}.")
    elif covered:
        names = listing(dict.fromkeys(signed.name for _, signed in covered))
        verification.problems.append(f"{document.name}: differs from the signed file {names}")
    else:
        verification.problems.append(f"{document.name}: no sign-off covers any document")
