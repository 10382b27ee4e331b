"""sign and verify."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from xaudit.commands.cli.terminal import AllowedSigners, Model, RunPath, command, say
from xaudit.core.errors import ConfigError


@command
def sign(
    run: RunPath,
    key: Annotated[
        Path, typer.Option(help="An SSH private key, or a public one held by the agent.")
    ],
    role: Annotated[str, typer.Option(help="In which capacity you sign.")],
    decision: Annotated[Literal["approve", "reject"], typer.Option(help="Your decision.")],
    condition: Annotated[
        list[str] | None, typer.Option(help="A condition; may be repeated.")
    ] = None,
    expires: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Its last day.")
    ] = None,
    model: Model = None,
    reason: Annotated[str, typer.Option(help="Why; the gate needs one for a failing run.")] = "",
) -> int:
    """Sign a decision on a run with an SSH key."""
    from xaudit.runs.folder import RunFolder
    from xaudit.runs.signing import signoff, verify

    folder = RunFolder(run)
    fingerprint = folder.manifest.fingerprint
    if problems := list(verify.file_problems(folder)):
        say("\n".join(["Not signed, because the run has been altered:", *problems]), error=True)
        return 1
    last_day = expires.date() if expires else None
    path = signoff.sign(folder, key, role, decision, condition or [], last_day, model, reason)
    name = model or folder.results.decisive[0]
    verdict = folder.results.models[name].verdict
    say(
        f"Signed the run {fingerprint[:16]}, whose automated result for {name} is {verdict}: {path}"
    )
    if decision == "approve" and verdict in ("fail", "incomplete") and not reason.strip():
        say("Without a --reason, `xaudit verify --require` will not take this.", error=True)
    return 0


@command
def verify(
    run: RunPath,
    model_file: Annotated[
        Path | None, typer.Argument(help="With --require: must be the approved model.")
    ] = None,
    allowed_signers: AllowedSigners = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE", help="Exit 6 unless this role approves; may be repeated."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")] = False,
) -> int:
    """Check every file and signature of a run. Exits with 1 on a mismatch."""
    from xaudit.runs.folder import RunFolder
    from xaudit.runs.signing import gate
    from xaudit.runs.signing import verify as verifying

    if (require and not allowed_signers) or (model_file and not require):
        raise ConfigError("A model file needs --require, and --require needs --allowed-signers.")
    if model_file and not model_file.exists():
        raise ConfigError(f"There is no file {model_file}.")
    folder, decided = RunFolder(run), None
    found = verifying.verify(folder, allowed_signers, expected=not require)
    if require:
        roles = list({role.casefold(): role for role in require}.values())
        decided = gate.decide(folder, found, roles, model_file, datetime.now(UTC).date())
    code = 1 if found.problems else gate.EXIT_CODE if decided and not decided.approved else 0
    if as_json:
        signoffs = [
            one.statement.model_dump(mode="json") | {"key": one.key} for one in found.signed
        ]
        said = {"exit_code": code, "problems": found.problems, "notes": found.notes}
        say(json.dumps(said | {"signoffs": signoffs} | (decided.model_dump() if decided else {})))
    elif found.problems:
        say("\n".join(["MISMATCH", *found.problems]))
    else:
        none = "There is no sign-off, so nothing vouches for the manifest itself."
        lines = [f"All {len(folder.manifest.hashes)} files match the manifest.", *found.notes]
        lines += found.signoffs or [none]
        if decided:
            lines += (
                [f"APPROVED: {decided.model}"]
                if decided.approved
                else ["NOT APPROVED", *decided.reasons]
            )
        say("\n".join(lines))
    return code
