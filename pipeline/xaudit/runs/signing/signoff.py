"""Writes a sign-off: a reviewer's decision on a run, signed with an SSH key.

A run never changes, so its sign-offs lie beside it, in the folder RUN.signoffs. Each is a JSON
statement called TIME-ROLE-CHECKSUM.json, with its signature under the same name plus ".sig".

A run may hold several models. Its main model, `results.decisive[0]`, is the first that the user
supplied, or else the champion, which is the best of the trained ones.
"""

from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from xaudit.core.errors import ConfigError, StorageError, suggest
from xaudit.core.records import Record
from xaudit.core.store import hashing
from xaudit.core.store.run_folder import file_stems
from xaudit.data.records import if_set
from xaudit.models.production.served import suffix_of
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import ssh

Decision = Literal["approve", "reject"]
# An approval of a model with one of these verdicts counts for deployment only if it gives a reason.
VERDICTS_THAT_NEED_A_REASON = ("fail", "incomplete")
STATEMENT_FILES = "[!.]*.json"  # This skips hidden files, such as those that macOS adds.
_CHECKSUM_DIGITS = 8


class SignedDocument(Record):
    """A file outside the run, such as an edited validation, that a statement covers too."""

    name: str
    sha256: str

    @classmethod
    def at(cls, path: Path) -> "SignedDocument":
        """Return the name and the hash of a file, or raise a ConfigError."""
        if not path.is_file():
            raise ConfigError(f"--document: there is no file {path}.")
        return cls(name=path.name, sha256=hashing.of_file(path))


class Statement(Record):
    """What a reviewer signs. The fields with a default are optional in a stored statement."""

    format: Literal[1] = 1  # Statements are numbered apart from the format of runs.
    manifest: str  # This is the SHA-256 of the run's manifest, which covers every file of the run.
    fingerprint: str  # This is the run's fingerprint, which its reports print.
    role: str  # This is the capacity in which the reviewer signs, such as "validator".
    decision: Decision
    conditions: list[str]
    expires: date | None  # This is an approval's last day, or None if it has no end.
    signed: str  # This is the time of signing, in ISO format and in UTC.
    model: str | None = None  # A rejection that names no model is of the whole run.
    # The next three fields describe `model`. In a rejection of the whole run, they describe the
    # run's main model.
    model_hash: str | None = None  # This is the SHA-256 of the model's file, if it has a file.
    verdict: str | None = None  # This is the model's automated verdict.
    findings: dict[str, str] = {}  # By id: the status of each finding that bears on that verdict.
    reason: str = ""  # This is the reviewer's justification of the decision.
    previous: dict[str, str] = {}  # This has the hash of each earlier statement, by its file name.
    document: SignedDocument | None = if_set()

    @property
    def day(self) -> str:
        """Return the day of signing, as in "2027-03-31"."""
        return self.signed.partition("T")[0]

    def has_role(self, role: str) -> bool:
        """Return whether the statement was made in this role, in any letter case."""
        return self.role.casefold() == role.casefold()

    def has_expired(self, today: date) -> bool:
        """Return whether the statement's last day has passed."""
        return self.expires is not None and self.expires < today


def folder_of(run_path: Path) -> Path:
    """Return the folder that holds a run's sign-offs, which need not exist."""
    run_path = run_path.resolve()
    return run_path.with_name(f"{run_path.name}.signoffs")


def checksum(signature: bytes) -> str:
    """Return the short hash of a signature with which its statement's file name ends.

    ssh-keygen still accepts a signature file in which certain bytes have been changed. Such a file
    no longer matches the checksum in its name, so `verify` notices the change.
    """
    return hashing.of_bytes(signature)[:_CHECKSUM_DIGITS]


def model_hashes(run: RunFolder, name: str) -> list[str]:
    """Return the hashes of a model's file as it was supplied, and as the run stores it.

    A model that xaudit trained has only the second hash. A column of scores has no model file.
    """
    model = run.results.models[name]
    hashes = [run.manifest.inputs.get(f"models.{name}.path")]
    if model.fit:
        hashes.append(run.manifest.hashes.get(f"models/{model.file}.{suffix_of(model.fit.card)}"))
    return [digest for digest in hashes if digest]


def sign(
    run: RunFolder,
    key: Path,
    role: str,
    decision: Decision,
    conditions: list[str],
    expires: date | None,
    model: str | None = None,
    reason: str = "",
    document: Path | None = None,
) -> Path:
    """Write a signed statement beside the run, and return its path.

    Without `model`, an approval is of the run's main model, and a rejection is of the whole run.
    """
    now = datetime.now(UTC)
    _check_arguments(run, role, decision, expires, model, now.date())
    model_name = model or run.results.decisive[0]
    model_results = run.results.models[model_name]
    open_findings = [finding for finding in model_results.findings if finding.counts]
    folder = folder_of(run.path)
    earlier_statements = sorted(folder.glob(STATEMENT_FILES))
    statement = Statement(
        manifest=run.manifest_hash,
        fingerprint=run.manifest.fingerprint,
        role=role,
        decision=decision,
        conditions=conditions,
        expires=expires,
        signed=now.isoformat(timespec="seconds"),
        model=model_name if decision == "approve" else model,
        model_hash=next(iter(model_hashes(run, model_name)), None),
        verdict=model_results.verdict,
        findings={finding.id: finding.status for finding in open_findings},
        reason=reason.strip(),
        previous={path.name: hashing.of_file(path) for path in earlier_statements},
        document=SignedDocument.at(document) if document else None,
    )
    content = statement.model_dump_json(indent=1).encode() + b"\n"
    signature = ssh.sign(key, content)
    (role_stem,) = file_stems([role])
    path = folder / f"{now:%Y%m%d-%H%M%S-%f}-{role_stem}-{checksum(signature)}.json"
    _write(path, content, signature)
    return path


def _check_arguments(
    run: RunFolder,
    role: str,
    decision: Decision,
    expires: date | None,
    model: str | None,
    today: date,
) -> None:
    """Raise a ConfigError for a flag of `xaudit sign` that cannot be used."""
    if expires and expires < today:
        raise ConfigError(f"--expires: {expires} has passed.")
    if expires and decision == "reject":
        raise ConfigError("--expires is for an approval. A rejection stands until you sign again.")
    if not role.strip():
        raise ConfigError("--role cannot be empty.")
    models = run.results.models
    if model is not None and model not in models:
        raise ConfigError(f"--model: the run has no model {model!r}. {suggest(model, models)}")


def _write(path: Path, statement: bytes, signature: bytes) -> None:
    """Write a statement to `path` and its signature beside it, or else neither."""
    signature_file = ssh.signature_path(path)
    try:
        path.parent.mkdir(exist_ok=True)
        signature_file.write_bytes(signature)
        path.write_bytes(statement)
    except OSError as error:
        for unfinished in (signature_file, path):
            with suppress(OSError):  # It may never have been made.
                unfinished.unlink()
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def latest_decision(run: RunFolder) -> str | None:
    """Return the latest decision on a run in a few words, or None if it has no sign-off.

    This reports what the statement says, and does not check its signature. Statements that cannot
    be read, or that are about another run, are skipped.
    """
    for path in sorted(folder_of(run.path).glob(STATEMENT_FILES), reverse=True):
        try:
            statement = Statement.model_validate_json(path.read_bytes())
        except (ValidationError, OSError):
            continue
        if statement.manifest == run.manifest_hash:
            return f"{statement.decision}, by {statement.role}, on {statement.day}"
    return None
