"""The command line of `sign` and `verify`. `runs/signing/` explains sign-offs.

A docstring here is the command's help. Each command imports its work late, to keep `--help` quick.
"""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from xaudit.commands.cli import options
from xaudit.commands.cli.terminal import command, echo, echo_error
from xaudit.commands.shared.exit_codes import ExitCode

_SHOWN_FINGERPRINT_DIGITS = 16


@command
def sign(
    run: options.RunPath,
    key: Annotated[
        Path,
        typer.Option(
            help="Your SSH private key, or a public key whose private half is in ssh-agent."
        ),
    ],
    role: Annotated[
        str, typer.Option(help="The role in which you sign, such as validator or owner.")
    ],
    decision: Annotated[Literal["approve", "reject"], typer.Option(help="Your decision.")],
    condition: Annotated[
        list[str] | None, typer.Option(help="A condition of your approval. May be repeated.")
    ] = None,
    expires: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="The last day on which your approval holds."),
    ] = None,
    model: options.ModelName = None,
    reason: Annotated[
        str,
        typer.Option(help="Why you decide so. `verify --require` needs this if the model failed."),
    ] = "",
    document: Annotated[
        Path | None, typer.Option(help="A file that you sign too, such as the edited validation.")
    ] = None,
) -> int:
    """Sign a decision on a run with an SSH key."""
    from xaudit.runs.folder import RunFolder
    from xaudit.runs.signing import signoff
    from xaudit.runs.signing.verify import file_problems

    folder = RunFolder(run)
    # Reading the manifest first makes a folder that is no run an error in the arguments.
    fingerprint = folder.manifest.fingerprint[:_SHOWN_FINGERPRINT_DIGITS]
    problems = list(file_problems(folder))
    if problems:
        echo_error("\n".join(["Not signed, because the run has been altered:", *problems]))
        return ExitCode.FAILED

    last_day = expires.date() if expires else None
    path = signoff.sign(
        folder, key, role, decision, condition or [], last_day, model, reason, document
    )
    name = model or folder.results.decisive[0]  # This is the first loaded model, or the champion.
    verdict = folder.results.models[name].verdict
    echo(f"Signed the run {fingerprint}, whose automated result for {name} is {verdict}: {path}")
    needs_reason = decision == "approve" and verdict in signoff.VERDICTS_THAT_NEED_A_REASON
    if needs_reason and not reason.strip():
        echo_error("Without a --reason, `xaudit verify --require` will not take this.")
    return ExitCode.DONE


@command
def verify(
    run: options.RunPath,
    model_file: Annotated[
        Path | None,
        typer.Argument(help="With --require: a model file, which must be the approved one."),
    ] = None,
    allowed_signers: options.AllowedSigners = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE", help="Exit with code 6 unless this role has approved. May be repeated."
        ),
    ] = None,
    document: Annotated[
        Path | None, typer.Option(help="A file that must be the very one that was signed.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")] = False,
) -> int:
    """Check every file and signature of a run. Exits with 1 on a mismatch."""
    from xaudit.commands.verify import verify_run
    from xaudit.runs.folder import RunFolder

    outcome = verify_run(RunFolder(run), allowed_signers, require or (), model_file, document)
    echo(outcome.as_json() if as_json else outcome.as_text())
    return outcome.exit_code
