"""Checks a run's files and sign-offs, offline, and names whatever is not as it was written.

Three things are checked:

1. Each file has the hash that the manifest lists, and there is no other file.
2. Each sign-off has a valid signature, and its statement names the hash of this very manifest.
3. No sign-off was deleted. A later sign-off lists the earlier ones, and a monitoring run lists
   those that it saw, so either can show that one is gone.

Whether the sign-offs approve the run is another question, for `approval.py` and `gate.py`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing
from xaudit.core.wording import listing
from xaudit.runs.folder import MANIFEST, RunFolder, stays_inside
from xaudit.runs.migrate.signoffs import saw_unnamed_rejection
from xaudit.runs.signing import signoff, ssh
from xaudit.runs.signing.signoff import STATEMENT_FILES, Statement

# macOS and Windows leave these files in any folder that someone looks at.
_FILE_MANAGER_FILES = (".DS_Store", "Thumbs.db")


@dataclass(frozen=True)
class ValidSignoff:
    """A statement about this run whose signature holds."""

    statement: Statement
    key: str  # This is the fingerprint of the key that signed.
    # These two are None if no allowed-signers file was given, so that the signer is unknown.
    signer: ssh.Signer | None = None
    signer_name: str | None = None

    def describe(self) -> str:
        """Return one line that says who decided what, and on which terms."""
        statement = self.statement
        if self.signer_name is None:
            who = f"the key {self.key}, whose owner was not checked (pass --allowed-signers)"
        else:
            who = f"{self.signer_name}, a trusted signer"
        parts = [f"{statement.decision} as {statement.role!r} on {statement.day}, by {who}"]
        if statement.has_expired(datetime.now(UTC).date()):
            parts.append(f"EXPIRED after {statement.expires}")
        elif statement.expires:
            parts.append(f"valid until {statement.expires}")
        parts += [f"condition: {condition!r}" for condition in statement.conditions]
        if statement.model:
            parts.append(f"model {statement.model!r}")
        if statement.findings:
            parts.append(f"open findings: {listing(statement.findings)}")
        if statement.reason:
            parts.append(f"reason: {statement.reason!r}")
        if statement.document:
            parts.append(f"covers the document {statement.document.name!r}")
        return "; ".join(parts)


@dataclass
class Verification:
    """The outcome of checking a run. The run is as it was written if there are no problems."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # These are worth a mention, and harmless.
    signoffs: list[ValidSignoff] = field(default_factory=list)  # The oldest comes first.
    # This has the hash of every statement that the run is known to have had, by file name. Deleted
    # statements are included, so that the next monitoring run also reports them as missing.
    known_signoffs: dict[str, str] = field(default_factory=dict)


def verify(
    run: RunFolder,
    allowed_signers: Path | None,
    expects_signoff: bool = True,
    other_runs: Iterable[RunFolder] = (),
) -> Verification:
    """Return what is wrong with a run's files and sign-offs, and the sign-offs that hold.

    With an `allowed_signers` file, each key must be listed in it, and if `expects_signoff`, a run
    without any sign-off has a problem too. Monitoring runs, which may have seen a sign-off that is
    gone, are looked for beside this run and among `other_runs`.
    """
    if not run.path.is_dir():
        raise ConfigError(f"There is no folder {run.path}.")
    if allowed_signers and not allowed_signers.is_file():
        raise ConfigError(f"There is no file {allowed_signers}.")
    verification = Verification(problems=list(file_problems(run)), notes=_ignored_files(run))

    signoff_folder = signoff.folder_of(run.path)
    statement_files = _statement_files(signoff_folder)
    for path in statement_files:
        _check_signoff(run, path, allowed_signers, verification)

    if (run.path / MANIFEST).is_file():
        _check_none_deleted(run, _monitoring_runs(run, other_runs), verification)
    if allowed_signers and expects_signoff and not statement_files:
        verification.problems.append(f"{signoff_folder.name}: there is no sign-off")
    verification.problems = list(dict.fromkeys(verification.problems))
    return verification


def file_problems(run: RunFolder) -> Iterator[str]:
    """Yield a line for each file of a run that is missing, has changed, or was added."""
    try:
        expected_hashes = run.manifest.hashes
    except ConfigError as error:
        yield f"{MANIFEST}: {error}"
        return
    for name, expected_hash in expected_hashes.items():
        if not stays_inside(name) or not (run.path / name).is_file():
            yield f"{name}: missing"
        elif hashing.of_file(run.path / name) != expected_hash:
            yield f"{name}: changed"
    present = {
        path.relative_to(run.path).as_posix()
        for path in run.path.rglob("*")
        if path.is_file() and path.name not in _FILE_MANAGER_FILES
    }
    for name in sorted(present - {*expected_hashes, MANIFEST}):
        yield f"{name}: not part of the run"


def _ignored_files(run: RunFolder) -> list[str]:
    """Return a note for each file that a file manager has left in the run."""
    paths = sorted(path for path in run.path.rglob("*") if path.name in _FILE_MANAGER_FILES)
    return [f"{path.relative_to(run.path)}: a file manager's, and ignored" for path in paths]


def _statement_files(folder: Path) -> list[Path]:
    """Return the statements' paths, oldest first, even where only the signature is left."""
    paths = set(folder.glob(STATEMENT_FILES))
    paths.update(signature.with_suffix("") for signature in folder.glob(f"{STATEMENT_FILES}.sig"))
    return sorted(paths)


def _check_signoff(
    run: RunFolder, path: Path, allowed_signers: Path | None, verification: Verification
) -> None:
    """Add the sign-off whose statement is at `path` to the verification, or else its problem."""
    name = f"{path.parent.name}/{path.name}"
    problems = verification.problems
    signature_file = ssh.signature_path(path)
    for file in (path, signature_file):
        if not file.is_file():
            problems.append(f"{path.parent.name}/{file.name}: missing")
            return

    content = path.read_bytes()
    key = ssh.signing_key(signature_file, content)
    if key is None or not path.stem.endswith(signoff.checksum(signature_file.read_bytes())):
        problems.append(f"{name}: does not match its signature {signature_file.name}")
        return
    try:
        statement = Statement.model_validate_json(content)
    except ValidationError:
        problems.append(f"{name}: is not a sign-off that this version can read")
        return
    if not (run.path / MANIFEST).is_file() or run.manifest_hash != statement.manifest:
        problems.append(f"{MANIFEST}: is not the one that {name} signs")
        return
    problems += _missing_predecessors(statement, path)
    verification.known_signoffs[path.name] = hashing.of_bytes(content)

    if allowed_signers is None:
        verification.signoffs.append(ValidSignoff(statement, key))
        return
    signer = ssh.Signer(allowed_signers, signature_file, content, statement.signed)
    principals = signer.principals()
    if not principals:
        problems.append(f"{name}: the key {key} is not an allowed signer")
        return
    # The principals may be roles as well as people, so an email address is the better name.
    signer_name = next((principal for principal in principals if "@" in principal), principals[0])
    verification.signoffs.append(ValidSignoff(statement, key, signer, signer_name))


def _missing_predecessors(statement: Statement, path: Path) -> Iterator[str]:
    """Yield a problem for each earlier statement that this one lists and that is not intact."""
    for earlier_name, expected_hash in statement.previous.items():
        earlier_path = path.with_name(Path(earlier_name).name)
        if not earlier_path.is_file() or hashing.of_file(earlier_path) != expected_hash:
            yield f"{path.parent.name}/{earlier_name}: missing, though {path.name} names it"


def _monitoring_runs(audit: RunFolder, other_runs: Iterable[RunFolder]) -> Iterator[RunFolder]:
    """Yield those of these runs and of the audit's neighbours whose manifest names the audit."""
    audit_hash = audit.manifest_hash
    for run in sorted({*other_runs, *RunFolder.find(audit.path.absolute().parent)}, key=str):
        if run.has_manifest and run.manifest.inputs.get("run") == audit_hash:
            yield run


def _check_none_deleted(
    audit: RunFolder, monitoring_runs: Iterable[RunFolder], verification: Verification
) -> None:
    """Add a problem for each sign-off that a monitoring run saw, and that is gone.

    Nothing else can show that the latest sign-off was deleted, since no later one lists it. Each
    such sign-off is also added to `verification.known_signoffs`.
    """
    folder_name = signoff.folder_of(audit.path).name
    has_rejection = any(valid.statement.decision == "reject" for valid in verification.signoffs)
    for run in monitoring_runs:
        witness = f"though the run {run.path.name} saw it"
        for name, digest in run.manifest.signoffs.items():
            if name not in verification.known_signoffs:
                verification.known_signoffs[name] = digest
                verification.problems.append(f"{folder_name}/{name}: missing, {witness}")
        if saw_unnamed_rejection(run.manifest) and not has_rejection:
            verification.problems.append(f"{folder_name}: a rejection is missing, {witness}")
