"""SSH keys for the tests that sign a run."""

import shutil
import subprocess

import pytest

needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is absent")


def new_key(path):
    """Write a key pair at `path`, and return an allowed-signers file that trusts it."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    allowed = path.with_suffix(".allowed")
    allowed.write_text(f"{path.name}@example.org {path.with_suffix('.pub').read_text()}")
    return allowed
