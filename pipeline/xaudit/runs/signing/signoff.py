"""A reviewer's decision, signed with an SSH key and stored beside the run, never inside it."""

import subprocess
import sys
import tempfile
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from xaudit.core.errors import ConfigError, StorageError, suggest
from xaudit.core.records import Record
from xaudit.core.store import hashing
from xaudit.core.store.run_folder import file_stems
from xaudit.models.production.served import suffix_of
from xaudit.runs.folder import MANIFEST, RunFolder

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
    # Older statements lack these.
    model: str | None = None  # a rejection without one is of the whole run
    model_hash: str | None = None
    verdict: str | None = None
    findings: dict[str, str] = {}  # the open ones' statuses, by id
    reason: str = ""
    previous: dict[str, str] = {}  # the hashes of the sign-offs before it, by file name


def folder_of(run: Path) -> Path:
    run = run.resolve()
    return run.with_name(f"{run.name}.signoffs")


def ssh_keygen(
    *arguments: str | Path, content: bytes | None = b""
) -> subprocess.CompletedProcess[bytes]:
    """Without `content` it keeps the terminal, to ask for a passphrase or a touch."""
    said = None if content is None and sys.stderr.isatty() else subprocess.PIPE
    try:
        command = ["ssh-keygen", "-Y", *arguments]
        return subprocess.run(command, input=content, stdout=subprocess.PIPE, stderr=said)
    except FileNotFoundError:
        raise ConfigError("Signatures need ssh-keygen from OpenSSH 8.7 or later.") from None


def model_hashes(run: RunFolder, name: str) -> list[str]:
    """Of the model's file in the run, and of the one that was supplied."""
    model, manifest = run.results.models[name], run.manifest
    stored = f"models/{model.file}.{suffix_of(model.fit.card)}" if model.fit else ""
    found = manifest.inputs.get(f"models.{name}.path"), manifest.hashes.get(stored)
    return list(filter(None, found))


def sign(
    run: RunFolder,
    key: Path,
    role: str,
    decision: Literal["approve", "reject"],
    conditions: list[str],
    expires: date | None,
    model: str | None = None,
    reason: str = "",
) -> Path:
    now = datetime.now(UTC)
    if expires and expires < now.date():
        raise ConfigError(f"--expires: {expires} has passed.")
    if expires and decision == "reject":
        raise ConfigError("--expires is for an approval. A rejection stands until you sign again.")
    if not role.strip():
        raise ConfigError("--role cannot be empty.")
    models = run.results.models
    if model is not None and model not in models:
        raise ConfigError(f"--model: the run has no model {model!r}. {suggest(model, models)}")
    name = model or run.results.decisive[0]
    statement = Statement(
        model=name if decision == "approve" else model,
        model_hash=next(iter(model_hashes(run, name)), None),
        verdict=models[name].verdict,
        findings={one.id: one.status for one in models[name].findings if one.counts},
        reason=reason.strip(),
        previous={
            p.name: hashing.of_file(p) for p in sorted(folder_of(run.path).glob("[!.]*.json"))
        },
        fingerprint=run.manifest.fingerprint,
        manifest=hashing.of_file(run.path / MANIFEST),
        role=role,
        decision=decision,
        conditions=conditions,
        expires=expires,
        signed=now.isoformat(timespec="seconds"),
    )
    content = statement.model_dump_json(indent=1).encode() + b"\n"
    signature = _signature(key, content)
    file = f"{now:%Y%m%d-%H%M%S-%f}-{file_stems([role])[0]}-{checksum(signature)}.json"
    path = folder_of(run.path) / file
    try:
        path.parent.mkdir(exist_ok=True)
        signature_of(path).write_bytes(signature)
        path.write_bytes(content)
    except OSError as error:
        for written in (signature_of(path), path):
            written.unlink(missing_ok=True)
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _signature(key: Path, content: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "statement")).write_bytes(content)
        arguments = "sign", "-q", "-f", key.expanduser().absolute(), "-n", NAMESPACE, path
        if (signed := ssh_keygen(*arguments, content=None)).returncode:
            said = (signed.stderr or b"see above").decode(errors="replace").strip()
            raise ConfigError(f"Cannot sign with {key}: {said}")
        return signature_of(path).read_bytes()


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
