"""A reviewer's decision, signed with an SSH key and stored beside the run, never inside it."""

import subprocess
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from xaudit.errors import ConfigError, StorageError
from xaudit.records import Record
from xaudit.runs.folder import MANIFEST, RunFolder
from xaudit.store import hashing
from xaudit.store.run_folder import file_stems

NAMESPACE = "xaudit"


class Statement(Record):
    format: Literal[1] = 1
    manifest: str  # its SHA-256, which covers every file of the run
    fingerprint: str
    role: str
    decision: Literal["approve", "reject"]
    conditions: list[str]
    expires: date | None
    signed: str


def folder_of(run: Path) -> Path:
    run = run.resolve()
    return run.with_name(f"{run.name}.signoffs")


def ssh_keygen(*arguments: str | Path, content: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["ssh-keygen", "-Y", *arguments], input=content, capture_output=True)
    except FileNotFoundError:
        raise ConfigError("Signatures need ssh-keygen from OpenSSH 8.2 or later.") from None


def sign(
    run: RunFolder,
    key: Path,
    role: str,
    decision: Literal["approve", "reject"],
    conditions: list[str],
    expires: date | None,
) -> Path:
    now = datetime.now(UTC)
    if expires and expires < now.date():
        raise ConfigError(f"--expires: {expires} has passed.")
    if not role.strip():
        raise ConfigError("--role cannot be empty.")
    statement = Statement(
        fingerprint=run.manifest.fingerprint,
        manifest=hashing.of_file(run.path / MANIFEST),
        role=role,
        decision=decision,
        conditions=conditions,
        expires=expires,
        signed=now.isoformat(timespec="seconds"),
    )
    content = statement.model_dump_json(indent=1).encode() + b"\n"
    signed = ssh_keygen("sign", "-f", key.expanduser().absolute(), "-n", NAMESPACE, content=content)
    if signed.returncode:
        raise ConfigError(
            f"Cannot sign with {key}: {signed.stderr.decode(errors='replace').strip()}"
        )
    name = f"{now:%Y%m%d-%H%M%S-%f}-{file_stems([role])[0]}-{checksum(signed.stdout)}.json"
    path = folder_of(run.path) / name
    try:
        path.parent.mkdir(exist_ok=True)
        signature_of(path).write_bytes(signed.stdout)
        path.write_bytes(content)
    except OSError as error:
        for written in (signature_of(path), path):
            written.unlink(missing_ok=True)
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def checksum(signature: bytes) -> str:
    """Ends the file's name, since ssh-keygen overlooks changes to some bytes of a signature."""
    return hashing.of_bytes(signature)[:8]


def signature_of(statement: Path) -> Path:
    return statement.with_name(f"{statement.name}.sig")


def latest_decision(run: Path) -> str | None:
    """As its file says; only `verify` checks the signature."""
    for path in sorted(folder_of(run).glob("*.json"), reverse=True):
        try:
            statement = Statement.model_validate_json(path.read_bytes())
        except (ValidationError, OSError):
            continue
        if statement.manifest == hashing.of_file(run / MANIFEST):
            return f"{statement.decision}, by {statement.role}, on {statement.signed[:10]}"
    return None
