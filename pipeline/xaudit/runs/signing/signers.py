"""Who a signature's key is, by an OpenSSH allowed-signers file."""

import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import CompletedProcess

from xaudit.runs.signing.signoff import NAMESPACE, ssh_keygen


@dataclass(frozen=True)
class Signature:
    allowed: Path
    path: Path
    content: bytes
    signed: str  # a key's validity is judged at this time

    def principals(self) -> list[str]:
        """Line by line, since ssh-keygen stops at the first that has the key."""
        found = []
        with tempfile.TemporaryDirectory() as folder:
            for line in self.allowed.read_bytes().splitlines():
                if line.strip() and not line.lstrip().startswith(b"#"):
                    (alone := Path(folder, "line")).write_bytes(line + b"\n")
                    listed = self._ask("find-principals", "-f", alone, "-s", self.path)
                    found += listed.stdout.decode(errors="replace").splitlines()
        return [name for name in dict.fromkeys(found) if self.may_be(name)]

    def may_be(self, principal: str) -> bool:
        given = "-f", self.allowed.absolute(), "-I", principal, "-n", NAMESPACE, "-s", self.path
        return not self._ask("verify", *given, content=self.content).returncode

    def _ask(self, *arguments: str | Path, content: bytes = b"") -> CompletedProcess[bytes]:
        """Run ssh-keygen as at the time of signing."""
        signed = datetime.fromisoformat(self.signed).astimezone(UTC)
        answer = ssh_keygen(*arguments, f"-Overify-time={signed:%Y%m%d%H%M%S}Z", content=content)
        if b'Invalid "verify-time"' not in answer.stderr:
            return answer
        # OpenSSH before 9.1 takes only local time, and reads that as standard time all year.
        standard = signed - timedelta(seconds=time.timezone)
        return ssh_keygen(*arguments, f"-Overify-time={standard:%Y%m%d%H%M%S}", content=content)
