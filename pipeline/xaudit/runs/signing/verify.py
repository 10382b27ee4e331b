"""Checks a run's files and signatures, offline, and names whatever differs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing
from xaudit.core.wording import listing
from xaudit.runs.folder import MANIFEST, RunFolder, is_inside
from xaudit.runs.migrate.signoffs import saw_unnamed_rejection
from xaudit.runs.signing import signoff
from xaudit.runs.signing.signers import Signature
from xaudit.runs.signing.signoff import NAMESPACE, Statement, ssh_keygen

_LITTER = (".DS_Store", "Thumbs.db")  # that file managers leave


@dataclass(frozen=True)
class Signed:
    """A statement whose signature holds."""

    statement: Statement
    key: str
    signature: Signature | None  # to ask who the key may be, if there is an allowed-signers file


@dataclass
class Verification:
    problems: list[str] = field(default_factory=list)
    signoffs: list[str] = field(default_factory=list)
    signed: list[Signed] = field(default_factory=list)  # oldest first
    notes: list[str] = field(default_factory=list)
    # The hashes of the sign-offs that hold, and of those that monitoring runs saw, by file name.
    known_signoffs: dict[str, str] = field(default_factory=dict)


def file_problems(run: RunFolder) -> Iterator[str]:
    try:
        hashes = run.manifest.hashes
    except ConfigError as error:
        yield f"{MANIFEST}: {error}"
        return
    for name, expected in hashes.items():
        if not is_inside(name) or not (run.path / name).is_file():
            yield f"{name}: missing"
        elif hashing.of_file(run.path / name) != expected:
            yield f"{name}: changed"
    present = {
        path.relative_to(run.path).as_posix() for path in run.path.rglob("*") if path.is_file()
    }
    added = (name for name in present - {*hashes, MANIFEST} if Path(name).name not in _LITTER)
    yield from (f"{name}: not part of the run" for name in sorted(added))


def verify(
    run: RunFolder,
    allowed_signers: Path | None,
    expected: bool = True,
    monitored_in: Path | None = None,
) -> Verification:
    """Return what is wrong with a run's files and sign-offs, and the sign-offs that hold.

    With `allowed_signers`, a sign-off is `expected`: to have none is a problem. A sign-off that a
    monitoring run has seen must still exist. Those runs are looked for beside this one, and in
    the folder `monitored_in`.
    """
    if not run.path.is_dir():
        raise ConfigError(f"There is no folder {run.path}.")
    if allowed_signers and not allowed_signers.is_file():
        raise ConfigError(f"There is no file {allowed_signers}.")
    found, folder = Verification(list(file_problems(run))), signoff.folder_of(run.path)
    statements = {
        *folder.glob("*.json"),
        *(path.with_suffix("") for path in folder.glob("*.json.sig")),
    }
    litter = sorted(path for name in _LITTER for path in run.path.rglob(name))
    found.notes = [
        f"{path.relative_to(run.path)}: a file manager's, and ignored" for path in litter
    ]
    for path in sorted(statements):
        _check_statement(run, path, allowed_signers, found)
    if (run.path / MANIFEST).is_file():
        _check_none_deleted(run, {run.path.absolute().parent, monitored_in}, found)
    if allowed_signers and expected and not statements:
        found.problems.append(f"{folder.name}: there is no sign-off")
    found.problems = list(dict.fromkeys(found.problems))
    return found


def _check_none_deleted(run: RunFolder, parents: set[Path | None], found: Verification) -> None:
    """Name each sign-off that is gone. No later sign-off can vouch for the latest one."""
    folder, audit_hash = signoff.folder_of(run.path), hashing.of_file(run.path / MANIFEST)
    has_rejection = any(signed.statement.decision == "reject" for signed in found.signed)
    for parent in sorted(filter(None, parents)):
        for later in RunFolder.find(parent):
            if not later.has_manifest or later.manifest.inputs.get("run") != audit_hash:
                continue
            path = later.path
            manifest = later.manifest
            for name, digest in manifest.signoffs.items():
                if name not in found.known_signoffs:
                    found.known_signoffs[name] = digest
                    found.problems.append(
                        f"{folder.name}/{name}: missing, though the run {path.name} saw it"
                    )
            if saw_unnamed_rejection(manifest) and not has_rejection:
                found.problems.append(
                    f"{folder.name}: a rejection is missing, though the run {path.name} saw it"
                )


def _check_statement(run: RunFolder, path: Path, allowed: Path | None, found: Verification) -> None:
    signature, name = signoff.signature_of(path), f"{path.parent.name}/{path.name}"
    if not (path.is_file() and signature.is_file()):
        found.problems.append(f"{name}{'.sig' if path.is_file() else ''}: missing")
        return
    content = path.read_bytes()
    checked = ssh_keygen("check-novalidate", "-n", NAMESPACE, "-s", signature, content=content)
    if checked.returncode or not path.stem.endswith(signoff.checksum(signature.read_bytes())):
        found.problems.append(f"{name}: does not match its signature {signature.name}")
        return
    try:
        statement = Statement.model_validate_json(content)
    except ValidationError:
        found.problems.append(f"{name}: is not a sign-off that this version can read")
        return
    manifest = run.path / MANIFEST
    if not manifest.is_file() or hashing.of_file(manifest) != statement.manifest:
        found.problems.append(f"{MANIFEST}: is not the one that {name} signs")
        return
    for earlier, digest in statement.previous.items():
        before = path.with_name(Path(earlier).name)
        if not before.is_file() or hashing.of_file(before) != digest:
            found.problems.append(
                f"{path.parent.name}/{earlier}: missing, though {path.name} names it"
            )
    found.known_signoffs[path.name] = hashing.of_bytes(content)
    key = checked.stdout.decode(errors="replace").split()[-1]
    who = f"the key {key}, whose owner was not checked (pass --allowed-signers)"
    whose = Signature(allowed, signature, content, statement.signed) if allowed else None
    if whose:
        if not (principals := whose.principals()):
            found.problems.append(f"{name}: the key {key} is not an allowed signer")
            return
        who = f"{next((one for one in principals if '@' in one), principals[0])}, a trusted signer"
    found.signed.append(Signed(statement, key, whose))
    line = f"{statement.decision} as {statement.role!r} on {statement.signed[:10]}, by {who}"
    if statement.expires:
        lapsed = statement.expires < datetime.now(UTC).date()
        line += f"; {'EXPIRED after' if lapsed else 'valid until'} {statement.expires}"
    line += "".join(f"; condition: {text!r}" for text in statement.conditions)
    line += f"; model {statement.model!r}" * bool(statement.model)
    line += f"; open findings: {listing(statement.findings)}" * bool(statement.findings)
    found.signoffs.append(line + f"; reason: {statement.reason!r}" * bool(statement.reason))
