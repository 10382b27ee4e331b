"""Makes and checks SSH signatures, by calling `ssh-keygen -Y` as git does.

Anyone can make a key, so a valid signature alone does not say who signed. That is the job of an
OpenSSH allowed-signers file. Each of its lines lists a public key with its principals, which are
the names under which the key may sign. xaudit takes both people and roles as principals.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import CompletedProcess

from xaudit.core.errors import ConfigError

# A signature is valid only in its namespace, so one that was made for git cannot pass for ours.
NAMESPACE = "xaudit"


def signature_path(signed_file: Path) -> Path:
    """Return where the signature of a file lies, by ssh-keygen's convention."""
    return signed_file.with_name(f"{signed_file.name}.sig")


def sign(key: Path, content: bytes) -> bytes:
    """Return the signature of `content` by an SSH key, or raise a ConfigError."""
    with tempfile.TemporaryDirectory() as folder:
        # The content goes in a file, so that standard input stays free for a passphrase.
        path = Path(folder, "statement")
        path.write_bytes(content)
        key_file = key.expanduser().absolute()
        outcome = _ssh_keygen("sign", "-q", "-f", key_file, "-n", NAMESPACE, path, stdin=None)
        if outcome.returncode != 0:
            reason = (outcome.stderr or b"see above").decode(errors="replace").strip()
            raise ConfigError(f"Cannot sign with {key}: {reason}")
        return signature_path(path).read_bytes()


def signing_key(signature_file: Path, content: bytes) -> str | None:
    """Return the fingerprint of the key that signed `content`, or None if the signature is bad."""
    outcome = _ssh_keygen("check-novalidate", "-n", NAMESPACE, "-s", signature_file, stdin=content)
    if outcome.returncode != 0:
        return None
    # The output reads: Good "xaudit" signature with ED25519 key SHA256:...
    return outcome.stdout.decode(errors="replace").split()[-1]


@dataclass(frozen=True)
class Signer:
    """Whoever made one signature, as far as an allowed-signers file knows them."""

    allowed_signers: Path
    signature_file: Path
    content: bytes  # This is what was signed.
    signed_at: str  # A key may be valid for a limited period, which must include this ISO time.

    def principals(self) -> list[str]:
        """Return every name under which the key may sign, which is none for an unknown key."""
        listed = []
        # ssh-keygen stops at the first line that has the key, so it is given one line at a time.
        with tempfile.TemporaryDirectory() as folder:
            one_line_file = Path(folder, "line")
            for line in self.allowed_signers.read_bytes().splitlines():
                if not line.strip() or line.lstrip().startswith(b"#"):
                    continue
                one_line_file.write_bytes(line + b"\n")
                outcome = self._ssh_keygen_at_signing_time("find-principals", "-f", one_line_file)
                listed += outcome.stdout.decode(errors="replace").splitlines()
        return [principal for principal in dict.fromkeys(listed) if self.may_sign_as(principal)]

    def may_sign_as(self, principal: str) -> bool:
        """Return whether the allowed-signers file lets the key sign under this name."""
        options: list[str | Path] = ["-f", self.allowed_signers.absolute()]
        options += ["-I", principal, "-n", NAMESPACE]
        outcome = self._ssh_keygen_at_signing_time("verify", *options, stdin=self.content)
        return outcome.returncode == 0

    def _ssh_keygen_at_signing_time(
        self, *arguments: str | Path, stdin: bytes = b""
    ) -> CompletedProcess[bytes]:
        """Run ssh-keygen on the signature, and have it judge the key as at the time of signing."""
        arguments = (*arguments, "-s", self.signature_file)
        utc_time = datetime.fromisoformat(self.signed_at).astimezone(UTC)
        outcome = _ssh_keygen(*arguments, f"-Overify-time={utc_time:%Y%m%d%H%M%S}Z", stdin=stdin)
        if b'Invalid "verify-time"' not in outcome.stderr:
            return outcome
        # OpenSSH before 9.1 takes only local time, and reads that as standard time all year.
        local_time = utc_time - timedelta(seconds=time.timezone)
        return _ssh_keygen(*arguments, f"-Overify-time={local_time:%Y%m%d%H%M%S}", stdin=stdin)


def _ssh_keygen(*arguments: str | Path, stdin: bytes | None) -> CompletedProcess[bytes]:
    """Run `ssh-keygen -Y` with these arguments, and return its exit code and its output.

    With None as `stdin`, ssh-keygen keeps the terminal, so that it can ask for a passphrase or for
    the touch of a hardware token.
    """
    is_interactive = stdin is None and sys.stderr.isatty()
    try:
        return subprocess.run(
            ["ssh-keygen", "-Y", *arguments],
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=None if is_interactive else subprocess.PIPE,
        )
    except FileNotFoundError:
        raise ConfigError("Signatures need ssh-keygen from OpenSSH 8.7 or later.") from None
